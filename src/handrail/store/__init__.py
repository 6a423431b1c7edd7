"""Where shared state lives: counters, loop windows, approvals, keys and the kill switch."""

from handrail.calls.state import Rows, Store
from handrail.steps import WouldBlock
from handrail.store.memory import MemoryStore
from handrail.store.sqlite import SqliteStore
from handrail.store.vaults import StoredVaults

__all__ = [
    "MemoryStore",
    "Rows",
    "SqliteStore",
    "Store",
    "StoredVaults",
    "WouldBlock",
]
