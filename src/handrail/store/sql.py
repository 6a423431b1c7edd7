"""The schema and the statements, in SQL that is not particular to one database."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

NEVER = 1e18
# Expired rows go a slice at a time, because an index on `expires` would tax every write.
WRITES_BETWEEN_PURGES = 1024
_PURGED_TO = "purged_to"
_PURGE = (
    "DELETE FROM state WHERE key IN (SELECT key FROM state WHERE key > ?1 ORDER BY key LIMIT 2048) "
    "AND expires <= ?2"
)
_PURGE_CURSOR = "SELECT key FROM state WHERE key > ?1 ORDER BY key LIMIT 1 OFFSET 2047"
PUT = (
    "INSERT INTO state VALUES (?1, ?2, ?3) "
    "ON CONFLICT (key) DO UPDATE SET value = excluded.value, expires = excluded.expires"
)
DELETE = "DELETE FROM state WHERE key = ?1"
_SCAN = "SELECT key, value FROM state WHERE key >= ?1 AND key < ?2 AND expires > ?3 ORDER BY key"


def migrations(key: str, blob: str) -> list[list[str]]:
    """Each entry takes the schema up one version, and is never edited once released.

    The arguments are a database's types for text that sorts by its bytes, and for bytes.
    """
    return [
        [
            f"CREATE TABLE state (key {key} PRIMARY KEY, value {blob} NOT NULL, "
            "expires DOUBLE PRECISION NOT NULL)"
        ],
        # The layout of rows changes, which needs a key that a store does not have.
        [],
    ]


@cache
def _select(count: int) -> str:
    lookup = "(SELECT value FROM state WHERE key = ?{} AND expires > ?1)"
    return "SELECT " + ", ".join(lookup.format(index + 2) for index in range(count))


class SqlRows:
    def __init__(self, execute: Callable[..., Any]) -> None:
        self._execute, self._now = execute, time.time()

    def get(self, *keys: str) -> Sequence[bytes | None]:
        found: Iterable[Sequence[bytes | None]] = self._execute(
            _select(len(keys)), (self._now, *keys)
        )
        (values,) = found
        return values

    def put(self, key: str, value: bytes, expires: float | None = None) -> None:
        self._execute(PUT, (key, value, NEVER if expires is None else expires))

    def delete(self, key: str) -> None:
        self._execute(DELETE, (key,))

    def scan(self, prefix: str) -> list[tuple[str, bytes]]:
        return list(self._execute(_SCAN, (prefix, prefix + "\U0010ffff", self._now)))

    def purge(self) -> None:
        """Delete the expired rows of the next slice, going on from where any process stopped."""
        start = (self.get(_PURGED_TO)[0] or b"").decode(errors="surrogatepass")
        following = next(iter(self._execute(_PURGE_CURSOR, (start,))), [b""])[0]
        self._execute(_PURGE, (start, self._now))
        if following:
            self.put(_PURGED_TO, following.encode() if isinstance(following, str) else following)
        elif start:
            self.delete(_PURGED_TO)
