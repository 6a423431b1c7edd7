"""The one bounded cache. To remember what a function returned, use `functools.lru_cache`."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import RLock
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class BoundedCache(Generic[Key, Value]):
    """Keeps the items that were used last, up to a total weight. Threads may share it."""

    def __init__(self, capacity: int) -> None:
        self._values: dict[Key, Value] = {}
        self._weights: OrderedDict[Key, int] = OrderedDict()
        """In order of use."""
        self._room = capacity
        self._lock = RLock()
        self.peek: Callable[[Key], Value | None] = self._values.get
        """A `get` for hot paths: it is as quick as a dict's, and does not count as a use."""

    def get(self, key: Key) -> Value | None:
        """The value under `key`, if it is still kept."""
        with self._lock:
            if key in self._values:
                self._weights.move_to_end(key)
            return self._values.get(key)

    def put(self, key: Key, value: Value, weight: int = 1) -> None:
        """Keep `value`, in place of any other under `key`."""
        with self._lock:
            self._room += self._weights.pop(key, 0) - weight
            self._values[key], self._weights[key] = value, weight
            while self._room < 0:
                oldest, freed = self._weights.popitem(last=False)
                del self._values[oldest]
                self._room += freed

    def setdefault(self, key: Key, value: Value) -> Value:
        """The value under `key`, which becomes `value` if there is none."""
        with self._lock:
            value = self._values.get(key, value)
            self.put(key, value, self._weights.get(key, 1))
            return value

    def pop(self, key: Key) -> Value | None:
        """Forget the value under `key`, and return it."""
        with self._lock:
            self._room += self._weights.pop(key, 0)
            return self._values.pop(key, None)

    def items(self) -> list[tuple[Key, Value]]:
        """A copy of what is kept, in the order in which it came."""
        with self._lock:
            return list(self._values.items())

    def __len__(self) -> int:
        return len(self._values)
