"""A searchable copy of the audit log. It can be deleted at any time, and is built again."""

import fcntl
import itertools
import os
import sqlite3
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from handrail.private import make_private_folder
from handrail.server.dashboard.digest import Digest, RunSummary

VERSION = 2
_SCHEMA = f"""
BEGIN;
CREATE TABLE position (value BLOB NOT NULL);
CREATE TABLE entries (id INTEGER PRIMARY KEY, ts TEXT NOT NULL, body BLOB NOT NULL);
CREATE INDEX entries_by_time ON entries (ts);
CREATE VIRTUAL TABLE terms USING fts5 (text, content='', columnsize=0, detail=none, tokenize=ascii);
CREATE VIRTUAL TABLE words USING fts5vocab (terms, instance);
CREATE TABLE started (key TEXT PRIMARY KEY, id INTEGER NOT NULL, terms TEXT NOT NULL);
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, agent TEXT, run_id TEXT,
    refused INTEGER, findings INTEGER, faked INTEGER, summary BLOB, UNIQUE (agent, run_id));
CREATE TABLE sums (
    series TEXT, span TEXT, name TEXT, amount REAL, PRIMARY KEY (series, span, name)) WITHOUT ROWID;
PRAGMA user_version = {VERSION};
COMMIT;
"""
RUN_FLAGS = ("refused", "findings", "faked")
FIND_RUN = "SELECT summary FROM runs WHERE agent = ? AND run_id = ?"
_ADD_SUM = (
    "INSERT INTO sums VALUES (?, ?, ?, ?) "
    "ON CONFLICT (series, span, name) DO UPDATE SET amount = amount + excluded.amount"
)
_encode = msgspec.json.encode
decode_run = msgspec.json.Decoder(RunSummary).decode


class Position(msgspec.Struct, frozen=True):
    """How far the log has been read."""

    cursor: str | None = None
    size: int = 0
    entries: int = 0
    ts: str | None = None
    is_tainted: bool = False
    """Whether the log has been seen broken, so that this copy may hold what a repair removes."""


class Index:
    """Threads may share one. With no `folder` it is kept in memory."""

    def __init__(self, folder: Path | None) -> None:
        self._lock = threading.Lock()
        self._path: Path | None = None
        self._claim: int | None = None
        if folder:
            self._path, self._claim = _claim_file(folder)
        try:
            self._open()
        except (sqlite3.DatabaseError, msgspec.DecodeError):
            self.clear()

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._lock:
            return self._db.execute(sql, parameters).fetchall()

    def first_word(self, lowest: str) -> str:
        found = self.query("SELECT term FROM words WHERE term >= ? LIMIT 1", [lowest])
        return str(found[0][0]) if found else ""

    def add(self, digest: Digest, position: Position) -> None:
        first = self.position.entries + 1
        with self._lock, self._db as db:
            numbered = list(enumerate(digest.rows, first))
            db.executemany(
                "INSERT INTO entries VALUES (?, ?, ?)", [(n, r.ts, r.body) for n, r in numbered]
            )
            db.executemany(
                "INSERT INTO terms (rowid, text) VALUES (?, ?)", [(n, r.terms) for n, r in numbered]
            )
            self._pair_starts(digest, first)
            self._add_runs(digest)
            db.executemany(_ADD_SUM, [(*key, amount) for key, amount in digest.sums.items()])
            db.execute("DELETE FROM position")
            db.execute("INSERT INTO position VALUES (?)", [_encode(position)])
        self.position: Position = position

    def clear(self) -> None:
        with self._lock:
            self._db.close()
            for suffix in ("", "-wal", "-shm") if self._path else ():
                Path(f"{self._path}{suffix}").unlink(missing_ok=True)
            self._open()

    def close(self) -> None:
        with self._lock:
            self._db.close()
        if self._claim is not None:
            os.close(self._claim)

    def _open(self) -> None:
        if self._path and not self._path.exists():
            make_private_folder(self._path.parent)
            self._path.touch(0o600)
        db = self._db = sqlite3.connect(self._path or ":memory:", check_same_thread=False)
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if version == 0:
            db.executescript(_SCHEMA)
        elif version != VERSION:
            raise sqlite3.DatabaseError("another version made it")
        stored = db.execute("SELECT value FROM position").fetchone()
        self.position = msgspec.json.decode(stored[0], type=Position) if stored else Position()

    def _pair_starts(self, digest: Digest, first: int) -> None:
        """A call's start is listed only until its outcome takes its place."""
        db = self._db
        for key in digest.finished:
            for own, terms in db.execute(
                "SELECT id, terms FROM started WHERE key = ?", [key]
            ).fetchall():
                db.execute(
                    "INSERT INTO terms (terms, rowid, text) VALUES ('delete', ?, ?)", (own, terms)
                )
                db.execute("DELETE FROM entries WHERE id = ?", [own])
                db.execute("DELETE FROM started WHERE key = ?", [key])
        db.executemany(
            "REPLACE INTO started VALUES (?, ?, ?)",
            [
                (key, first + place, digest.rows[place].terms)
                for key, place in digest.started.items()
            ],
        )

    def _add_runs(self, digest: Digest) -> None:
        """A replaced row gets a new id, so ids run in order of latest activity."""
        for key, added in digest.runs.items():
            stored = self._db.execute(FIND_RUN, key).fetchone()
            run = decode_run(stored[0]).add(added) if stored else added
            flags = [flag in run.totals for flag in RUN_FLAGS]
            self._db.execute(
                "REPLACE INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?)", (*key, *flags, _encode(run))
            )


def _claim_file(folder: Path) -> tuple[Path, int]:
    """The first index that no other dashboard is using, and the descriptor that holds its lock."""
    make_private_folder(folder)
    for slot in itertools.count(1):
        claim = os.open(folder / f"index-{slot}.lock", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        except BlockingIOError:
            os.close(claim)
    return folder / f"index-{slot}.db", claim
