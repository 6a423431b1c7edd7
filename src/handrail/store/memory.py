"""State for one process, with nothing on disk."""

import math
import time
from collections.abc import Callable
from threading import Lock
from typing import TypeVar

from handrail.calls.state import Rows, Store
from handrail.steps import WouldBlock

T = TypeVar("T")
_Table = dict[str, tuple[bytes, float]]


class _Rows:
    def __init__(self, table: _Table) -> None:
        self._table, self._now = table, time.time()
        self.undo: dict[str, tuple[bytes, float] | None] = {}

    def get(self, *keys: str) -> list[bytes | None]:
        rows = map(self._table.get, keys)
        return [row[0] if row and row[1] > self._now else None for row in rows]

    def put(self, key: str, value: bytes, expires: float | None = None) -> None:
        self.undo.setdefault(key, self._table.get(key))
        self._table[key] = value, math.inf if expires is None else expires

    def delete(self, key: str) -> None:
        self.undo.setdefault(key, self._table.pop(key, None))

    def scan(self, prefix: str) -> list[tuple[str, bytes]]:
        rows = self._table.items()
        return sorted(
            (k, v) for k, (v, expires) in rows if k.startswith(prefix) and expires > self._now
        )


class MemoryStore(Store):
    """A store for one process, with nothing on disk."""

    def __init__(self) -> None:
        self._table: _Table = {}
        self._lock = Lock()
        self._purge_at = 1024

    def read(self, work: Callable[[Rows], T], wait: bool = True) -> T:
        return self.write(work, wait)

    def write(self, work: Callable[[Rows], T], wait: bool = True, durable: bool = False) -> T:
        if not self._lock.acquire(wait):
            raise WouldBlock
        rows = _Rows(self._table)
        try:
            result = work(rows)
            if len(self._table) >= self._purge_at:
                now = time.time()
                self._table = {key: row for key, row in self._table.items() if row[1] > now}
                self._purge_at = max(2 * len(self._table), 1024)
        except BaseException:
            for key, row in rows.undo.items():
                self._table[key] = row or (b"", 0)
            raise
        finally:
            self._lock.release()
        return result
