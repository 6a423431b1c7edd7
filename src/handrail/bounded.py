"""The one bounded cache. To remember what a function returned, use `functools.lru_cache`."""

from collections.abc import Hashable
from threading import Lock
from typing import Generic, TypeVar

from cachetools import LRUCache

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class BoundedCache(Generic[Key, Value]):
    """Keeps the `capacity` items that were used last. Threads may share it."""

    def __init__(self, capacity: int) -> None:
        self._items: LRUCache[Key, Value] = LRUCache(capacity)
        self._lock = Lock()

    def get(self, key: Key) -> Value | None:
        with self._lock:
            return self._items.get(key)

    def put(self, key: Key, value: Value) -> None:
        with self._lock:
            self._items[key] = value

    def setdefault(self, key: Key, value: Value) -> Value:
        with self._lock:
            return self._items.setdefault(key, value)

    def pop(self, key: Key) -> Value | None:
        with self._lock:
            return self._items.pop(key, None)

    def __len__(self) -> int:
        return len(self._items)
