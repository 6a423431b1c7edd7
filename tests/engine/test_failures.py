"""Races between processes, kills, and failing disks."""

import gc
import itertools
import multiprocessing
import os
import random
import resource
import signal
import sqlite3
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest
from calling import attempt, code_of

from handrail import Guard, GuardError
from handrail.audit import verify_audit_file
from handrail.store import SqliteStore

FORK = multiprocessing.get_context("fork")
LOG, DATABASE, EFFECTS = Path(".handrail/audit.jsonl"), Path(".handrail/state.db"), Path("effects")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def capped(writes):
    return {
        "caps": {"per_run": {"writes": writes}},
        "approval": {"tools": "refund"},
        "loop": {"enabled": False},
    }


def mutate(surface, tool, mark):
    def execute(args):
        with EFFECTS.open("a") as file:
            file.write(f"{tool}:{mark}\n")

    return surface.run(tool, {"mark": mark}, execute, run_id="shared")


def effects():
    return EFFECTS.read_text().split() if EFFECTS.exists() else []


def assert_every_effect_is_on_record(guard):
    started = Counter(
        f"{e['tool']}:{e['args']['mark']}" for e in guard.audit.entries() if "stage" in e
    )
    assert not Counter(effects()) - started
    assert verify_audit_file(LOG).ok


def race(work):
    """Eight processes, four threads each, all starting at once."""
    ready = FORK.Barrier(8)

    def process():
        ready.wait()
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))

    children = [FORK.Process(target=process) for _ in range(8)]
    for child in children:
        child.start()
    for child in children:
        child.join(120)
    assert [child.exitcode for child in children] == [0] * 8


def test_processes_racing_for_a_cap_get_exactly_the_cap():
    guard = Guard(capped(100))
    race(lambda thread: [mutate(guard, "save", f"{os.getpid()}-{thread}-{n}") for n in range(10)])
    assert (len(effects()), verify_audit_file(LOG).entries) == (100, 320 + 100)
    assert_every_effect_is_on_record(guard)


def test_processes_racing_for_an_approval_run_it_once():
    guard = Guard(capped(100))
    guard.approve(mutate(guard, "refund", "a").error.request_id, by="ana")
    race(lambda thread: mutate(guard, "refund", "a"))
    assert (
        effects(),
        len(guard.approvals()),
        guard.new_session(run_id="shared").counters["writes"],
    ) == (["refund:a"], 1, 1)
    assert_every_effect_is_on_record(guard)


def test_a_busy_process_killed_200_times():
    rng, cap = random.Random(3), 250
    guard = Guard({**capped(cap), "audit": {"max_bytes": 200_000}})

    def busy(life, ready):
        for n in itertools.count():
            mutate(guard, "refund", life)
            os.write(ready, b".") if n == 0 and life % 2 else None
            mutate(guard, "save", f"{life}-{n}")

    for life in range(200):
        # Each start, in this process and the next, must work with no repair.
        guard.approve(mutate(guard, "refund", life).error.request_id, by="ana")
        waiting, ready = os.pipe()
        child = FORK.Process(target=busy, args=[life, ready])
        child.start()
        os.close(ready)
        os.read(waiting, 1) if life % 2 else None
        time.sleep(rng.uniform(0, 0.006 if life % 2 else 0.015))
        child.kill()
        child.join()
        os.close(waiting)
        assert child.exitcode == -signal.SIGKILL
    assert 0 < len(effects()) <= guard.new_session(run_id="shared").counters["writes"] <= cap
    assert max(Counter(effects()).values()) == 1, "an approval was used twice"
    assert_every_effect_is_on_record(guard)


class Faults:
    """Fails the n-th input or output of the store and the log."""

    def __init__(self, monkeypatch):
        self.countdown, faults = -1, self

        class Connection(sqlite3.Connection):
            def execute(self, statement, *values):
                if statement != "ROLLBACK":
                    faults.tick(sqlite3.OperationalError("database or disk is full"))
                return super().execute(statement, *values)

        def failing(function):
            return lambda *args: (
                self.tick(OSError(28, "No space left on device")) or function(*args)
            )

        connect = sqlite3.connect
        monkeypatch.setattr(
            sqlite3,
            "connect",
            lambda *args, **options: connect(*args, factory=Connection, **options),
        )
        for name in ("write", "pwrite", "fsync", "ftruncate", "link"):
            monkeypatch.setattr(os, name, failing(getattr(os, name)))
        monkeypatch.setattr("handrail.audit.log._sync", failing(os.fsync))

    def tick(self, error):
        self.countdown -= 1
        if self.countdown == 0:
            raise error


@pytest.mark.parametrize("tool", ["save", "refund"])
def test_a_failure_at_each_step_loses_nothing_and_permits_nothing(tool, tmp_path, monkeypatch):
    faults = Faults(monkeypatch)
    for step in itertools.count(1):
        (tmp_path / str(step)).mkdir()
        monkeypatch.chdir(tmp_path / str(step))
        guard = Guard(capped(2))
        if tool == "refund":
            guard.approve(mutate(guard, tool, 0).error.request_id, by="ana")
        faults.countdown = step
        with suppress(GuardError):
            mutate(guard, tool, 0)
        was_injected, faults.countdown = faults.countdown <= 0, -1
        for surface in (guard, Guard(capped(2)), guard):
            mutate(surface, tool, 0)
        assert len(effects()) <= {"save": 2, "refund": 1}[tool]
        assert attempt(guard, "get_x").ok
        assert_every_effect_is_on_record(guard)
        if not was_injected:
            break
    assert step > 15


@pytest.mark.parametrize("limit", [0, 700, 5000, 30_000])
def test_a_disk_that_fills_up(limit):
    def fill():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        guard, ran = Guard(capped(1000)), []
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        with pytest.raises(GuardError, match=r"cannot be used|audit log failed"):
            for mark in range(500):
                guard.run("save", {"mark": mark}, ran.append)
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        EFFECTS.write_text("".join(f"save:{args['mark']}\n" for args in ran))

    child = FORK.Process(target=fill)
    child.start()
    child.join(60)
    guard = Guard(capped(1000))
    assert child.exitcode == 0 and mutate(guard, "save", "after").ok
    assert_every_effect_is_on_record(guard)


def test_a_locked_database_refuses_until_it_is_free():
    guard = Guard(capped(5), store=SqliteStore(DATABASE, timeout=0.05))
    mutate(guard, "save", 1)
    with closing(sqlite3.connect(DATABASE)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(GuardError, match="locked"):
            mutate(guard, "save", 2)
    assert mutate(guard, "save", 3).ok and effects() == ["save:1", "save:3"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"junk" * 999,
        lambda data: data[:3000],
        lambda data: data[:2048].ljust(len(data), b"\0"),
        lambda data: data.replace(b'{"counters"', b'{"counters '),
    ],
)
def test_a_corrupt_store_refuses_and_never_resets_the_counters(damage):
    assert mutate(Guard(capped(1)), "save", 1).ok
    gc.collect()
    whole = DATABASE.read_bytes()
    DATABASE.write_bytes(damage(whole))
    for _ in range(2):
        with pytest.raises(GuardError) as caught:
            mutate(Guard(capped(1)), "save", 2)
        assert caught.value.code == "INTERNAL"
    del caught
    gc.collect()
    DATABASE.write_bytes(whole)
    assert (code_of(mutate(Guard(capped(1)), "save", 3)), effects()) == ("CAP_EXCEEDED", ["save:1"])
