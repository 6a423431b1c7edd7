"""Content rules, the vault and exact streams. Nothing here needs a provider, store or server."""

from handrail.content.events import ContentEvent
from handrail.content.rules import Rule
from handrail.content.scanning import ScanResult, ascan, scan
from handrail.content.types import Context, Decisive, Hit, Segment
from handrail.content.vault import InMemoryVaultStore, Vault, VaultStore

__all__ = [
    "ContentEvent",
    "Context",
    "Decisive",
    "Hit",
    "InMemoryVaultStore",
    "Rule",
    "ScanResult",
    "Segment",
    "Vault",
    "VaultStore",
    "ascan",
    "scan",
]
