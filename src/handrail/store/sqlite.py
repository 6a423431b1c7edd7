"""State in one SQLite file, shared by the processes of one machine."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from handrail.calls.state import Rows, Store
from handrail.errors import GuardError
from handrail.private import reset_after_fork
from handrail.steps import WouldBlock
from handrail.store.files import create_whole
from handrail.store.journal import lost_commits, mark_in_use
from handrail.store.sql import WRITES_BETWEEN_PURGES, SqlRows, migrations

T = TypeVar("T")

MIGRATIONS = migrations(key="TEXT", blob="BLOB")
_PAGE_BYTES = 2048
_LONGEST_WAL_PAGES = 16_384
_TRUST_A_READ_S = 0.005
# Closing a connection inherited from a parent process would drop this process's file locks.
_inherited: list[Any] = []


class SqliteStore(Store):
    """The file is made on first use. A writer waits up to `timeout` seconds for another."""

    def __init__(self, path: str | os.PathLike[str], timeout: float = 10) -> None:
        self.path = Path(path).absolute()
        self._name, self._timeout = str(self.path), timeout
        self._inode: int | None = None
        self._trusted_until = 0.0
        self.replacements = 0
        """How often the file has been found deleted or replaced."""
        self._open: list[Any] = []
        """Nothing, or the connection and the mark on its journal."""
        weakref.finalize(self, _close, self._open)
        self.reset()
        reset_after_fork(self)

    def reset(self) -> None:
        """Forget the connection, as a forked child must."""
        _inherited.extend(self._open)
        self._open.clear()
        self._lock = threading.Lock()
        self._writes = 0

    def read(self, work: Callable[[Rows], T], wait: bool = True) -> T:
        result = self._use(lambda db: work(SqlRows(db.execute)), wait, check_file=True)
        self._trusted_until = time.monotonic() + _TRUST_A_READ_S
        return result

    def write(self, work: Callable[[Rows], T], wait: bool = True, durable: bool = False) -> T:
        def transact(db: sqlite3.Connection) -> T:
            if self._writes >= WRITES_BETWEEN_PURGES:
                self._upkeep(db)
            if durable:
                db.execute("PRAGMA synchronous = FULL")
            try:
                db.execute("BEGIN IMMEDIATE")
                rows = SqlRows(db.execute)
                # The first write too, so that short-lived processes do their share.
                if not self._writes:
                    rows.purge()
                result = work(rows)
                db.execute("COMMIT")
            finally:
                if db.in_transaction:
                    db.execute("ROLLBACK")
                if durable:
                    db.execute("PRAGMA synchronous = NORMAL")
            self._writes += 1
            return result

        if not wait and (durable or self._writes >= WRITES_BETWEEN_PURGES):
            raise WouldBlock
        # A call begins with a read, whose look at the file also serves the writes just after it.
        return self._use(transact, wait, durable or time.monotonic() > self._trusted_until)

    def empty_journal(self) -> None:
        """Write all changes to the database's own file, so that no older copy of a row is left."""
        self._use(_empty_journal, True, True)

    def _use(self, use: Callable[[sqlite3.Connection], T], wait: bool, check_file: bool) -> T:
        # SQLite's own busy handler sleeps in long steps, and cannot be told not to wait for once.
        deadline, pause = time.monotonic() + self._timeout, 0.0002
        while True:
            if not (wait or self._open) or not self._lock.acquire(wait):
                raise WouldBlock
            try:
                if check_file and self._open and self._inode_now() != self._inode:
                    # Deleted or replaced: other processes no longer see what this connection does.
                    if not wait:
                        raise WouldBlock
                    self.replacements += 1
                    _close(self._open)
                return use(self._open[0] if self._open else self._connect())
            except (sqlite3.Error, OSError) as error:
                is_busy = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
                if is_busy and not wait:
                    raise WouldBlock from None
                if not is_busy or time.monotonic() > deadline:
                    # Connect afresh next time, in case the file has been mended or replaced.
                    _close(self._open)
                    raise self._failure(str(error)) from error
            finally:
                self._lock.release()
            time.sleep(pause)
            pause = min(pause * 1.5, 0.005)

    def _inode_now(self) -> int | None:
        try:
            return os.stat(self._name).st_ino
        except FileNotFoundError:
            return None

    def _connect(self) -> sqlite3.Connection:
        if not self.path.exists():
            self._create()
        # Taken first, so that a swap during the connect shows on the next use.
        self._inode = os.stat(self._name).st_ino
        journal = Path(self._name + "-wal")
        if lost := lost_commits(journal, _PAGE_BYTES):
            raise GuardError(
                "INTERNAL",
                f"The state database's journal {journal} is damaged, and SQLite would silently "
                f"drop its last {lost} updates, which may hold counts, approvals or a kill.",
                f"Restore the folder, or accept the loss with `sqlite3 {self.path} .tables`.",
                retryable=True,
            )
        db = sqlite3.connect(self.path, timeout=0, isolation_level=None, check_same_thread=False)
        try:
            version = db.execute("PRAGMA user_version").fetchone()[0]
            if not 1 <= version <= len(MIGRATIONS):
                raise self._failure(
                    "it comes from a newer Handrail" if version else "it was emptied"
                )
            # A killed process loses nothing this way; only `durable` writes outlast a power cut.
            db.execute("PRAGMA synchronous = NORMAL")
            db.execute("PRAGMA wal_autocheckpoint = 0")
            # Or a purged row would stay readable in the file.
            db.execute("PRAGMA secure_delete = ON")
            if version < len(MIGRATIONS):
                _migrate(db)
            self._open += db, mark_in_use(journal)
        except BaseException:
            db.close()
            raise
        return db

    def _create(self) -> None:
        """The file appears whole or not at all, so an empty one is damage, not a fresh start."""

        def fill(draft: Path) -> None:
            with closing(sqlite3.connect(draft, isolation_level=None)) as db:
                db.execute(f"PRAGMA page_size = {_PAGE_BYTES}")
                _migrate(db)
                db.execute("PRAGMA journal_mode = WAL")

        # SQLite would replay a deleted database's journal into the new one.
        create_whole(self.path, fill, [Path(self._name + end) for end in ("-wal", "-shm")])

    def _upkeep(self, db: sqlite3.Connection) -> None:
        """The work that waits for the disk, kept out of ordinary writes."""
        self._writes = 0
        if db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()[1] > _LONGEST_WAL_PAGES:
            # Busy writers can keep the log from ever starting over.
            _empty_journal(db)

    def _failure(self, why: str) -> GuardError:
        return GuardError(
            "INTERNAL",
            f"The state database {self.path} cannot be used: {why}.",
            "Free the disk or the lock, restore the file, or set state.dir to a folder that can be "
            "written. Deleting or leaving the file resets every counter.",
            retryable=True,
        )


def _empty_journal(db: sqlite3.Connection) -> None:
    db.execute("PRAGMA busy_timeout = 1000")
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    db.execute("PRAGMA busy_timeout = 0")


def _migrate(db: sqlite3.Connection) -> None:
    db.execute("BEGIN IMMEDIATE")
    for statements in MIGRATIONS[db.execute("PRAGMA user_version").fetchone()[0] :]:
        for statement in statements:
            db.execute(statement)
    db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
    db.execute("COMMIT")


def _close(handles: list[Any]) -> None:
    while handles:
        handles.pop().close()
