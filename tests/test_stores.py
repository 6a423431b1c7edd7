"""The contract that every store keeps, and what is particular to SQLite."""

import os
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from calling import attempt, code_of

from handrail import Guard, GuardError
from handrail.store import MemoryStore, SqliteStore, WouldBlock, sqlite


@pytest.fixture(params=["memory", "sqlite"])
def store(request):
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


def test_a_caller_that_cannot_wait_is_told_so(store):
    with pytest.raises(WouldBlock):
        store.write(lambda _: store.write(bool, wait=False))


def test_expired_rows_do_not_pile_up():
    store = SqliteStore("state.db")
    for number in range(2100):
        store.write(lambda rows, key=str(number): rows.put(key, b"v", 0))
    with closing(sqlite3.connect("state.db")) as db:
        assert db.execute("SELECT count(*) FROM state").fetchone()[0] < 100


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
