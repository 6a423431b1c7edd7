"""The contract that every store keeps, and what is particular to SQLite."""

import os
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from calling import attempt, code_of

from handrail import Guard, GuardError
from handrail.store import MemoryStore, SqliteStore, WouldBlock, sqlite


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def store(request):
    if request.param == "postgres":
        return Guard({}, store=request.getfixturevalue("postgres_url")).store
    return MemoryStore() if request.param == "memory" else SqliteStore("state.db")


def get(store, *keys):
    return list(store.read(lambda rows: rows.get(*keys)))


def test_rows_are_put_replaced_scanned_and_deleted(store):
    def work(rows):
        for key in ("a/2", "a/é😀", "a/1", "a%", "b"):
            rows.put(key, b"old")
        rows.put("a/1", b"\0new")
        rows.delete("a/2")
        rows.delete("absent")
        return rows.scan("a/")

    assert store.write(work, durable=True) == [("a/1", b"\0new"), ("a/é😀", b"old")]
    assert get(store, "b", "a/2", "b") == [b"old", None, b"old"]


def test_an_expired_row_is_absent(store):
    store.write(
        lambda rows: [
            rows.put(key, b"v", time.time() + life) for key, life in (("old", -1), ("new", 60))
        ]
    )
    assert (get(store, "old", "new"), store.read(lambda rows: rows.scan(""))) == (
        [None, b"v"],
        [("new", b"v")],
    )


def test_a_failed_transaction_leaves_nothing(store):
    store.write(lambda rows: (rows.put("kept", b"1"), rows.put("gone", b"1")))
    with pytest.raises(ZeroDivisionError):
        store.write(
            lambda rows: (rows.put("kept", b"2"), rows.put("new", b"2"), rows.delete("gone"), 1 / 0)
        )
    assert get(store, "kept", "new", "gone") == [b"1", None, b"1"]


def test_writers_do_not_interleave(store):
    def increment(rows):
        count = int(rows.get("n")[0] or 0)
        time.sleep(0)
        rows.put("n", b"%d" % (count + 1))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: store.write(increment), range(300)))
    assert get(store, "n") == [b"300"]


def test_keys_are_told_apart_by_every_byte(store):
    keys = ["k", "K", "k ", "k\0a", "k?1", "k'", "ké", "ke\u0301", "1", "1.0"]
    store.write(lambda rows: [rows.put(key, key.encode()) for key in keys])
    assert get(store, *keys) == [key.encode() for key in keys]
    assert [key for key, _ in store.read(lambda rows: rows.scan(""))] == sorted(keys)


def test_one_write_may_use_many_keys_and_large_values(store):
    keys, large = [f"k{number}" for number in range(600)], os.urandom(3 << 20)

    def work(rows):
        for key in keys:
            rows.put(key, large if key == "k7" else key.encode())
        return list(rows.get(*keys))

    assert store.write(work) == [large if key == "k7" else key.encode() for key in keys]


def test_a_write_that_scans_misses_no_other(store):
    def append(rows):
        count = len(rows.scan("item/"))
        time.sleep(0)
        rows.put(f"item/{count}", b"")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: store.write(append), range(40)))
    assert len(store.read(lambda rows: rows.scan("item/"))) == 40


def test_a_caller_that_cannot_wait_is_told_so(store):
    with pytest.raises(WouldBlock):
        store.write(lambda _: store.write(bool, wait=False))


def test_expired_rows_do_not_pile_up():
    store = SqliteStore("state.db")
    for number in range(2100):
        store.write(lambda rows, key=str(number): rows.put(key, b"v", 0))
    with closing(sqlite3.connect("state.db")) as db:
        assert db.execute("SELECT count(*) FROM state").fetchone()[0] < 100


def crashed_after_writes(count):
    """The journal as a killed process leaves it."""
    store = SqliteStore("live/state.db")
    for number in range(count):
        store.write(lambda rows, value=b"%d" % number: rows.put("n", value))
    shutil.copytree("live", "crashed")
    return Path("crashed/state.db-wal")


@pytest.mark.parametrize("offset", [0, 9, 17, 30, 41, 100, 9000])
def test_a_damaged_journal_is_refused_until_its_loss_is_accepted(offset):
    journal = crashed_after_writes(10)
    data = bytearray(journal.read_bytes())
    data[offset] ^= 0x40
    journal.write_bytes(data)
    for _ in range(2):
        with pytest.raises(GuardError, match=r"journal .* is damaged"):
            get(SqliteStore("crashed/state.db"), "n")
    with closing(sqlite3.connect("crashed/state.db")) as db:
        db.execute("SELECT * FROM sqlite_master")
    assert get(SqliteStore("crashed/state.db"), "n") != [b"9"]


@pytest.mark.parametrize(("writes", "cut"), [(10, 0), (10, 100), (1100, 0)])
def test_what_a_crash_leaves_is_not_damage(writes, cut):
    journal = crashed_after_writes(writes)
    os.truncate(journal, journal.stat().st_size - cut)
    assert get(SqliteStore("crashed/state.db"), "n") == [b"%d" % (writes - 1 - bool(cut))]


def test_an_older_schema_is_migrated_and_a_newer_one_refused(monkeypatch):
    SqliteStore("state.db").write(lambda rows: rows.put("k", b"v"))
    with monkeypatch.context() as patch:
        patch.setattr(sqlite, "MIGRATIONS", [*sqlite.MIGRATIONS, ["CREATE TABLE later (a)"]])
        assert get(SqliteStore("state.db"), "k") == [b"v"]
    with pytest.raises(GuardError, match="newer Handrail"):
        get(SqliteStore("state.db"), "k")


@pytest.mark.parametrize("remove", [lambda: shutil.rmtree("s"), lambda: os.remove("s/state.db")])
def test_a_deleted_database_is_left_for_its_successor(remove):
    first, second = SqliteStore("s/state.db"), SqliteStore("s/state.db")
    first.write(lambda rows: rows.put("old", b"1"))
    remove()
    second.write(lambda rows: rows.put("second", b"1"))
    with pytest.raises(WouldBlock):
        first.read(bool, wait=False)
    first.write(lambda rows: rows.put("first", b"1"))
    for store in (first, second, SqliteStore("s/state.db")):
        assert get(store, "old", "first", "second") == [None, b"1", b"1"]


def test_a_live_guard_sees_a_halt_after_its_folder_is_removed():
    guard = Guard({})
    attempt(guard, "get_a")
    shutil.rmtree(".handrail")
    assert attempt(guard, "get_b").ok
    Guard({}).halt("stop")
    assert code_of(attempt(guard, "get_c")) == "KILLED"


def test_a_call_looks_at_the_database_file_once(monkeypatch):
    guard, looks, look = Guard({}), [], SqliteStore._inode_now
    monkeypatch.setattr(sqlite, "_TRUST_A_READ_S", 60)
    attempt(guard, "get_a")
    monkeypatch.setattr(SqliteStore, "_inode_now", lambda self: looks.append(1) or look(self))
    assert attempt(guard, "get_b").ok and looks == [1]
