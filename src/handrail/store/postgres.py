"""State in PostgreSQL, shared by any number of machines.

A write locks each key that it reads or writes, present or not, until it ends. So two writers wait
for each other only over a key that both use, and the outcome is that of one after the other. A
write that scans, or that lost a deadlock, is run again with every other writer shut out.

The whole fleet takes turns on the day's counters, so a write to them lets go of its locks before
it waits for the disk. It still returns only once it is there. The server's log is synced in order,
so no write that builds on it can outlast it in a crash.
"""

import hashlib
import itertools
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from handrail.calls.state import (
    Counters,
    Rows,
    Store,
    SummingRows,
    dump,
    is_busy,
    is_seldom_written,
    lock_name,
)
from handrail.extras import needs
from handrail.steps import WouldBlock
from handrail.store import sql

with needs("postgres"):
    from handrail.store.postgres_link import Link, Statement
    from handrail.store.postgres_pool import Deadlock, Pool
    from handrail.store.postgres_schema import LOCK_CLASS

T = TypeVar("T")

_AMONG_OTHERS = (f"SELECT pg_advisory_xact_lock_shared({LOCK_CLASS}, 1)",)
_ALONE = (f"SELECT pg_advisory_xact_lock({LOCK_CLASS}, 1)",)
_LOCK, _SHARE = "SELECT pg_advisory_xact_lock(?1)", "SELECT pg_advisory_xact_lock_shared(?1)"
_COMMIT_THEN_SYNC = (
    ("SET LOCAL synchronous_commit = off",),
    ("COMMIT",),
    # Any write would do. This row has expired already, and no other session uses it.
    (
        "INSERT INTO state VALUES (convert_to('sync/' || pg_backend_pid(), 'UTF8'), '', 0) "
        "ON CONFLICT (key) DO UPDATE SET expires = 0",
    ),
)
_ADD = (
    "WITH parts AS (SELECT value FROM state WHERE key = ?1 AND expires > ?4 UNION ALL SELECT ?2), "
    "sums AS (SELECT name, trim_scale(greatest(round(sum(amount::numeric), 6), 0)) AS total "
    "FROM parts, json_each_text(convert_from(value, 'UTF8')::json) AS own (name, amount) GROUP BY name) "
    "INSERT INTO state SELECT ?1, convert_to(coalesce(json_object_agg(name, total), '{}')::text, 'UTF8'), "
    "?3 FROM sums ON CONFLICT (key) DO UPDATE SET value = excluded.value, expires = excluded.expires"
)
# The server's table of locks is small, and shared with everything else that runs there.
_MOST_LOCKS = 256
_ATTEMPTS = 3


class _MustBeAlone(Exception):
    pass


class _Reading(sql.SqlRows):
    def __init__(self, link: Link) -> None:
        super().__init__(lambda statement, values: self._send((statement, *values)))
        self._link = link

    def _send(self, statement: Statement) -> list[Any]:
        return self._link.run(statement)

    def scan(self, prefix: str) -> list[tuple[str, bytes]]:
        rows: list[Any] = super().scan(prefix)
        return [(key.decode(errors="surrogatepass"), value) for key, value in rows]


class _Writing(_Reading, SummingRows):
    """What needs no answer waits, and goes with the next read or the commit."""

    def __init__(self, link: Link, is_alone: bool) -> None:
        super().__init__(link)
        self._is_alone = is_alone
        self._queued: list[Statement] = [("BEGIN",), _ALONE if is_alone else _AMONG_OTHERS]
        self._locks: dict[str, str] = {}

    def _send(self, statement: Statement) -> list[Any]:
        self._queued.append(statement)
        if statement[0] in (sql.PUT, sql.DELETE):
            return []
        queued, self._queued = self._queued, []
        return self._link.run(*queued)

    def _lock(self, key: str, how: str) -> None:
        key = lock_name(key)
        if self._is_alone or self._locks.get(key) in (how, _LOCK):
            return
        if len(self._locks) >= _MOST_LOCKS:
            raise _MustBeAlone
        self._locks[key] = how
        digest = hashlib.blake2b(key.encode(errors="surrogatepass"), digest_size=8).digest()
        self._queued.append((how, int.from_bytes(digest, signed=True)))

    def get(self, *keys: str) -> Sequence[bytes | None]:
        for key in keys:
            self._lock(key, _SHARE if is_seldom_written(key) else _LOCK)
        return super().get(*keys)

    def put(self, key: str, value: bytes, expires: float | None = None) -> None:
        self._lock(key, _LOCK)
        super().put(key, value, expires)

    def delete(self, key: str) -> None:
        self._lock(key, _LOCK)
        super().delete(key)

    def add(self, key: str, amounts: Counters, expires: float) -> None:
        """The server does the sum, so the key is not held for a round trip."""
        self._lock(key, _LOCK)
        self._queued.append((_ADD, key, dump(amounts), expires, self._now))

    def scan(self, prefix: str) -> list[tuple[str, bytes]]:
        if not self._is_alone:
            raise _MustBeAlone
        return super().scan(prefix)

    def commit(self) -> None:
        ending = _COMMIT_THEN_SYNC if any(map(is_busy, self._locks)) else [("COMMIT",)]
        self._link.run(*self._queued, *ending)


class PostgresStore(Store):
    """It connects, and makes its tables, on first use. No answer is waited for past `timeout` seconds."""

    def __init__(self, url: str, connections: int = 8, timeout: float = 5) -> None:
        self.pool = Pool(url, connections, timeout)
        self._writes = itertools.count()

    def read(self, work: Callable[[Rows], T], wait: bool = True) -> T:
        if not wait:
            raise WouldBlock
        with self.pool.link() as link:
            return work(_Reading(link))

    def write(self, work: Callable[[Rows], T], wait: bool = True, durable: bool = False) -> T:
        """Every write is durable."""
        if not wait:
            raise WouldBlock
        # The first write too, so that short-lived processes do their share.
        if next(self._writes) % sql.WRITES_BETWEEN_PURGES == 0:
            self.purge()
        for attempt in range(_ATTEMPTS - 1):
            with suppress(Deadlock, _MustBeAlone):
                return self._write(work, is_alone=attempt > 0)
        return self._write(work, is_alone=True)

    def _write(self, work: Callable[[Rows], T], is_alone: bool) -> T:
        with self.pool.transaction() as link:
            rows = _Writing(link, is_alone)
            result = work(rows)
            rows.commit()
        return result

    def purge(self) -> None:
        """Delete the expired rows of the next slice."""
        with suppress(Deadlock), self.pool.link() as link:
            _Reading(link).purge()

    def close(self) -> None:
        """Hang up the idle connections. A later use connects again."""
        self.pool.close()
