"""The schema and the statements, in SQL that is not particular to one database."""

import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

MIGRATIONS = [
    # Each entry takes the schema up one version, and is never edited once released.
    ["CREATE TABLE state (key TEXT PRIMARY KEY, value BLOB NOT NULL, expires REAL NOT NULL)"],
]
_NEVER = 1e18
# Expired rows go a slice at a time, because an index on `expires` would tax every write.
PURGE = (
    "DELETE FROM state WHERE key IN (SELECT key FROM state WHERE key > ? ORDER BY key LIMIT 2048) "
    "AND expires <= ?"
)
PURGE_CURSOR = "SELECT key FROM state WHERE key > ? ORDER BY key LIMIT 1 OFFSET 2047"

_PUT = (
    "INSERT INTO state VALUES (?, ?, ?) "
    "ON CONFLICT (key) DO UPDATE SET value = excluded.value, expires = excluded.expires"
)
_SCAN = "SELECT key, value FROM state WHERE key >= ? AND key < ? AND expires > ? ORDER BY key"


@cache
def _select(count: int) -> str:
    lookup = "(SELECT value FROM state WHERE key = ?{} AND expires > ?1)"
    return "SELECT " + ", ".join(lookup.format(index + 2) for index in range(count))


class SqlRows:
    def __init__(self, execute: Callable[..., Any]) -> None:
        self._execute, self._now = execute, time.time()

    def get(self, *keys: str) -> Sequence[bytes | None]:
        values: Sequence[bytes | None] = self._execute(
            _select(len(keys)), (self._now, *keys)
        ).fetchone()
        return values

    def put(self, key: str, value: bytes, expires: float | None = None) -> None:
        self._execute(_PUT, (key, value, _NEVER if expires is None else expires))

    def delete(self, key: str) -> None:
        self._execute("DELETE FROM state WHERE key = ?", (key,))

    def scan(self, prefix: str) -> list[tuple[str, bytes]]:
        return list(self._execute(_SCAN, (prefix, prefix + "\U0010ffff", self._now)))
