"""Where shared state lives: counters, loop windows, approvals, keys and the kill switch."""

from handrail.calls.state import Rows, Store
from handrail.steps import WouldBlock
from handrail.store.memory import MemoryStore
from handrail.store.sqlite import SqliteStore

__all__ = ["MemoryStore", "Rows", "SqliteStore", "Store", "WouldBlock"]
