"""A fleet on one real PostgreSQL server. The contracts of stores and readers are tested elsewhere."""

import asyncio
import json
import logging
import multiprocessing
import os
import signal
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import pytest
from calling import attempt, code_of
from postgres import PASSWORD, VAULT_KEY, sql
from samples import EMAIL

from handrail import Guard, GuardError, PolicyError
from handrail.audit import StaleCursor, build_report
from handrail.audit.outbox import Outbox
from handrail.audit.postgres import PostgresLog
from handrail.calls.flow.ledger import ledger_of
from handrail.store import postgres_schema
from handrail.store.postgres import PostgresStore
from handrail.store.postgres_link import Link

FORK = multiprocessing.get_context("fork")
CAPPED = {"caps": {"per_day": {"writes": 50}}, "loop": {"enabled": False}}
HANG_UP = (
    "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
    "WHERE datname = current_database() AND pid <> pg_backend_pid()"
)
ASKING = {"approval": {"tools": ["refund"]}}


def in_processes(work, count=3, meanwhile=bool):
    """Their results. They begin together."""
    ready, results = FORK.Barrier(count + 1), FORK.Queue()

    def child():
        ready.wait()
        try:
            results.put(work())
        except Exception:
            results.put(AssertionError(traceback.format_exc()))

    children = [FORK.Process(target=child, daemon=True) for _ in range(count)]
    for process in children:
        process.start()
    ready.wait()
    meanwhile()
    found = [results.get(timeout=60) for _ in children]
    for process in children:
        process.join()
    assert not [result for result in found if isinstance(result, Exception)]
    return found


def today(url):
    rows = PostgresStore(url).read(lambda rows: rows.scan("day/"))
    return sum(json.loads(value)["writes"] for _, value in rows)


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def postgres_url(postgres, monkeypatch):
    """One database, emptied for each test, since a new one takes longer than most of them."""
    monkeypatch.setenv("HANDRAIL_VAULT_KEY", VAULT_KEY)
    url = _database(postgres)
    sql(url, f"{HANG_UP}; DROP SCHEMA IF EXISTS handrail CASCADE")
    return url


@cache
def _database(server):
    return server.new_database()


@pytest.fixture(autouse=True, scope="module")
def _warm():
    """Or each forked replica would compile the detectors for itself."""
    attempt(Guard(ASKING, store="memory"), "refund", amount=1)
    attempt(Guard({}, store="memory"), "create_a")


def test_replicas_that_start_together_share_one_cap_exactly(postgres_url):
    def replica():
        guard = Guard(CAPPED, store=postgres_url)
        with ThreadPoolExecutor(4) as pool:
            calls = pool.map(lambda _: attempt(guard.new_session(), "create_a"), range(40))
            return list(map(code_of, calls))

    codes = [code for own in in_processes(replica) for code in own]
    assert (codes.count("ok"), codes.count("CAP_EXCEEDED"), today(postgres_url)) == (50, 70, 50)
    log = Guard({}, store=postgres_url).audit
    chain, report = log.verify(), build_report(log.entries())
    assert (chain.ok, chain.entries, len(chain.heads) > 2) == (True, 170, True)
    assert report["by_outcome"] == {"ok": 50, "blocked": 70}
    assert not Path(".handrail").exists()


def test_counts_that_no_cap_reads_are_exact_beside_those_that_one_does(postgres_url):
    def replica():
        session = Guard(CAPPED | {"caps": {"per_day": {"deletes": 10}}}, store=postgres_url)
        for _ in range(8):
            session.spend(0.1, "search")
            attempt(session, "create_a")
            attempt(session, "delete_a")

    in_processes(replica)
    ((_, day),) = PostgresStore(postgres_url).read(lambda rows: rows.scan("day/"))
    assert json.loads(day) == {"spend_usd": 2.4, "tool_calls": 34, "writes": 34, "deletes": 10}


def test_the_server_adds_as_a_budget_does(postgres_url):
    store = PostgresStore(postgres_url)
    store.write(lambda rows: rows.put("k", b'{"old":1}', 0))
    for amounts in ({}, {"é": 1, "usd": 0.1}, {"é": -3, "usd": 0.2000004}, {"é": 2, "n": 1e-6}):
        store.write(lambda rows, own=amounts: rows.add("k", own, time.time() + 60))
    total = json.loads(store.read(lambda rows: rows.get("k")[0]))
    assert (total, type(total["é"])) == ({"é": 2, "usd": 0.3, "n": 1e-6}, int)


@pytest.mark.parametrize(("capped", "trips"), [("writes", 4), ("tool_calls", 5)])
def test_a_read_takes_few_round_trips(postgres_url, monkeypatch, capped, trips):
    guard = Guard(
        {"caps": {"per_day": {capped: 9}}, "loop": {"enabled": False}}, store=postgres_url
    )
    attempt(guard, "get_a")
    sql(postgres_url, "UPDATE handrail.audit_heads SET used_at = now() + interval '1 hour'")
    sent, run = [], Link.run
    monkeypatch.setattr(PostgresStore, "purge", lambda _: None)
    monkeypatch.setattr(Link, "run", lambda *batch: sent.append(batch) or run(*batch))
    assert attempt(guard, "get_b").ok and len(sent) == trips


def test_a_count_outlasts_a_crash_just_after_it(postgres, postgres_url):
    guard = Guard({}, audit="audit.jsonl", store=postgres_url)
    attempt(guard, "create_a")
    # With the server's own flusher stopped, only a commit that waits for the disk gets there.
    ((flusher,),) = sql(
        postgres_url, "SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'"
    )
    os.kill(flusher, signal.SIGSTOP)
    try:
        guard.spend(2, "search")
    finally:
        os.kill(flusher, signal.SIGKILL)
        postgres.stop()
    postgres.start()
    ((_, day),) = PostgresStore(postgres_url).read(lambda rows: rows.scan("day/"))
    assert json.loads(day)["spend_usd"] == 2


def test_an_approval_that_is_undone_is_not_exported(postgres_url):
    exported = []
    guard = Guard(ASKING, store=postgres_url, exporters=[outbox := Outbox(exported.append)])
    request_id = attempt(guard, "refund").error.request_id
    sql(postgres_url, "ALTER TABLE handrail.state ADD CONSTRAINT broken CHECK (false) NOT VALID")
    with pytest.raises(GuardError, match="cannot be used"):
        guard.approve(request_id, "ana")
    sql(postgres_url, "ALTER TABLE handrail.state DROP CONSTRAINT broken")
    guard.deny(request_id, "ana")
    outbox.flush()
    assert exported == list(guard.audit.entries())
    assert [entry.get("act") for entry in exported] == [None, "deny"]


def test_replicas_share_a_rate_limit(postgres_url):
    limits = {"max_calls_per_minute": 10, "rate_limit_scope": "global"}
    guard = Guard({"defaults": {"effect": "allow"}, "limits": limits}, store=postgres_url)
    assert attempt(guard, "get_a").ok
    counts = in_processes(lambda: sum(attempt(guard.new_session(), "get_a").ok for _ in range(9)))
    assert sum(counts) == 9
    assert "rate limit" in attempt(guard, "get_a").error.cause


def test_no_call_that_begins_after_a_kill_runs_anywhere(postgres_url):
    busy, killed_at = FORK.Barrier(4), []

    def replica():
        guard, last_ran = Guard({"loop": {"enabled": False}}, store=postgres_url), None
        assert attempt(guard, "get_a").ok
        busy.wait()
        for _ in range(100_000):
            began = time.time()
            if code_of(attempt(guard, "get_a")) == "KILLED":
                return last_ran or 0, time.time()
            last_ran = began
        return None

    def kill():
        busy.wait()
        Guard({}, store=postgres_url).halt("stop")
        killed_at.append(time.time())

    for last_ran, noticed in in_processes(replica, meanwhile=kill):
        assert last_ran < killed_at[0] and noticed < killed_at[0] + 1


def test_an_approval_given_on_one_replica_is_used_once(postgres_url):
    def refund():
        return attempt(Guard(ASKING, store=postgres_url), "refund", amount=5)

    (request_id,) = set(in_processes(lambda: refund().error.request_id))
    Guard(ASKING, store=postgres_url).approve(request_id, "ana")
    codes = in_processes(lambda: code_of(refund()), count=4)
    assert sorted(codes) == ["APPROVAL_REQUIRED"] * 3 + ["ok"]
    assert Guard({}, store=postgres_url).audit.verify().ok


def test_a_crash_under_load_refuses_calls_loses_no_count_and_passes(postgres, postgres_url):
    ran, refused, is_back = FORK.Value("i"), FORK.Value("i"), FORK.Event()

    def count(value):
        with value.get_lock():
            value.value += 1

    def replica():
        guard = Guard({"loop": {"enabled": False}}, store=postgres_url)
        for _ in range(5000):
            was_back = is_back.is_set()
            try:
                result = guard.new_session().run("create_a", {}, lambda _: count(ran))
                if result.ok and was_back:
                    return True
            except GuardError as error:
                assert error.code == "INTERNAL" and PASSWORD not in str(error)
                count(refused)
                time.sleep(0.01)
        return False

    def crash():
        until(lambda: ran.value > 60)
        postgres.stop()
        until(lambda: refused.value > 10)
        before = ran.value
        until(lambda: refused.value > 40)
        assert ran.value == before
        postgres.start()
        is_back.set()

    assert in_processes(replica, meanwhile=crash) == [True] * 3
    log = Guard({}, store=postgres_url).audit
    started = sum("stage" in entry for entry in log.entries())
    assert ran.value <= started <= today(postgres_url) <= ran.value + 3
    assert log.verify().ok and not log.verify().warnings


def test_a_silent_server_holds_up_no_call_and_no_event_loop(postgres, postgres_url):
    guard = Guard({}, store=PostgresStore(postgres_url, timeout=1))
    assert attempt(guard, "get_a").ok

    async def load():
        calls = (guard.arun("get_b", {}, pytest.fail) for _ in range(60))
        outcomes, ticks = asyncio.gather(*calls, return_exceptions=True), 0
        while not outcomes.done():
            ticks += 1
            await asyncio.sleep(0.01)
        return outcomes.result(), ticks

    with postgres.frozen():
        outcomes, ticks = asyncio.run(asyncio.wait_for(load(), 30))
    assert {type(outcome) for outcome in outcomes} == {GuardError} and ticks > 20
    assert attempt(guard, "get_c").ok


def test_a_restart_between_calls_goes_unnoticed(postgres, postgres_url):
    guard = Guard({}, store=postgres_url)
    assert attempt(guard, "get_a").ok
    sql(postgres_url, HANG_UP)
    assert attempt(guard, "get_b").ok


def test_writers_on_other_keys_do_not_wait_and_a_stalled_one_is_cut_off(postgres_url):
    store, other = PostgresStore(postgres_url, timeout=2), PostgresStore(postgres_url)

    def stall(rows):
        rows.get("kill", "a")
        rows.put("a", b"stalled")
        other.write(lambda rows: (rows.get("kill", "b"), rows.put("b", b"1")))
        assert rows.get("b")[0] == b"1"
        other.write(lambda rows: rows.put("a", b"went on"))

    with pytest.raises(GuardError, match="cannot be used"):
        store.write(stall)
    assert list(store.read(lambda rows: rows.get("a", "b"))) == [b"went on", b"1"]


def test_a_long_conversation_does_not_shut_out_the_fleet(postgres_url):
    store, other = PostgresStore(postgres_url), PostgresStore(postgres_url, timeout=1)

    def store_pages(rows):
        for number in range(300):
            rows.put(f"{ledger_of('long')}{number}", b"")
        rows.get("k")
        other.write(lambda rows: rows.put(f"{ledger_of('short')}0", b""))

    store.write(store_pages)
    assert len(store.read(lambda rows: rows.scan("flow/"))) == 301


def test_the_loser_of_a_deadlock_goes_again(postgres_url):
    store, both, met = PostgresStore(postgres_url), threading.Barrier(2), set()

    def work(keys, rows):
        for key in keys:
            rows.put(key, (rows.get(key)[0] or b"") + b"x")
            if keys not in met:
                met.add(keys)
                both.wait()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda keys: store.write(partial(work, keys)), ["ab", "ba"]))
    assert list(store.read(lambda rows: rows.get("a", "b"))) == [b"xx", b"xx"]


def test_a_refusal_keeps_its_connection_and_frees_its_locks(postgres_url):
    guard = Guard({}, store=postgres_url)
    ours = "SELECT pid, state FROM pg_stat_activity WHERE application_name = 'handrail' "
    ours += "AND datname = current_database()"
    guard.approvals()
    before = sql(postgres_url, ours)
    with pytest.raises(GuardError, match="no request"):
        guard.approve("apr_0", "ana")
    with pytest.raises(GuardError, match="unknown"):
        guard.new_session(key="hrk_0")
    assert sql(postgres_url, ours) == before == [(before[0][0], "idle")]


def test_expired_rows_are_purged(postgres_url):
    store = PostgresStore(postgres_url)
    store.write(lambda rows: [rows.put(f"k{n}", b"", None if n < 5 else 0) for n in range(3000)])
    store.purge()
    store.purge()
    assert sql(postgres_url, "SELECT count(*) FROM handrail.state WHERE key < 'l'") == [(5,)]


def test_replicas_migrate_together_and_an_older_one_refuses(postgres_url, monkeypatch):
    def look():
        return PostgresStore(postgres_url).read(lambda rows: rows.get("k")[0])

    PostgresStore(postgres_url).write(lambda rows: rows.put("k", b"v"))
    with monkeypatch.context() as patch:
        later = [*postgres_schema.MIGRATIONS, ["CREATE TABLE later (a INT)"]]
        patch.setattr(postgres_schema, "MIGRATIONS", later)
        assert in_processes(look, count=4) == [b"v"] * 4
    with pytest.raises(GuardError, match="newer Handrail"):
        look()


def test_a_run_resumes_elsewhere_with_its_placeholders(postgres_url, monkeypatch):
    def session():
        return Guard(store=postgres_url).new_session(run_id="r")

    assert in_processes(lambda: session().scan(EMAIL).text, count=1) == ["[EMAIL_1]"]
    assert session().restore("[EMAIL_1]") == EMAIL
    stored = sql(postgres_url, "SELECT value FROM handrail.state")
    assert stored and not any(EMAIL.encode() in value for (value,) in stored)
    monkeypatch.delenv("HANDRAIL_VAULT_KEY")
    with pytest.raises(PolicyError, match="HANDRAIL_VAULT_KEY is unset"):
        session()


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://handrail:hush9hush@127.0.0.1:{port}/postgres", "authentication failed"),
        ("postgres://127.0.0.1:{port}/postgres?user=handrail&password=hush9hush", "authentication"),
        ("postgresql://handrail:hush9%zzhush9@127.0.0.1:{port}/postgres", "malformed"),
        ("postgresql://handrail:a@hush9@127.0.0.1:{port}/postgres", "malformed"),
        ("postgresql://127.0.0.1:{port}/hush9@127.0.0.1/postgres", "malformed"),
        ("postgresql://127.0.0.1:hush9", "malformed"),
        ("postgresql://handrail:hush9@127.0.0.1:{port}/postgres?nonsense=1", "unknown option"),
        ("postgresql://handrail:hush9@127.0.0.1:{port}/postgres?sslmode=x", "sslmode"),
        ("mysql://handrail:hush9@127.0.0.1:{port}/postgres", "malformed"),
    ],
)
def test_no_error_holds_the_password(postgres, cli, caplog, url, cause):
    caplog.set_level(logging.DEBUG)
    policy = {"state": {"url": url.format(port=postgres.port)}}
    with pytest.raises(GuardError, match=cause) as caught:
        attempt(Guard(policy), "get_a")
    Path("handrail.yaml").write_text(json.dumps(policy))
    shown = [*traceback.format_exception(caught.value), caplog.text, cli("status").output]
    assert "hush9" not in "".join(shown)


def two_chains(url, key):
    logs = [PostgresLog(PostgresStore(url).pool, key) for _ in range(2)]
    for number in range(3):
        # However slow the machine, neither chain counts as idle.
        for log in logs:
            log.append({"n": number})
            sql(url, "UPDATE handrail.audit_heads SET used_at = now() + interval '1 hour'")
    assert [head.seq for head in logs[0].verify().heads.values()] == [3, 3]
    return logs


LAST_CHAIN = "DELETE FROM audit WHERE writer = 2; DELETE FROM audit_heads WHERE writer = 2"
LAST_ENTRY = "DELETE FROM audit WHERE writer = 2 AND seq = 3"
EARLIER_HEAD = (
    "UPDATE audit_heads SET seq = 2, hash = (SELECT line::json->>'hash' FROM audit "
    "WHERE writer = 2 AND seq = 2) WHERE writer = 2"
)


@pytest.mark.parametrize(
    ("damage", "key", "reason"),
    [
        ("""UPDATE audit SET line = replace(line, '"n":1', '"n":7')""", None, "match its hash"),
        ("DELETE FROM audit WHERE writer = 2 AND seq = 2", None, "writer 2, it is missing"),
        (LAST_ENTRY, None, "writer 2, the log ends early"),
        ("DELETE FROM audit WHERE writer = 1", None, "writer 1, the log ends early"),
        (LAST_CHAIN, None, "whole chain of writer 2"),
        ("DELETE FROM audit_heads WHERE writer = 1", None, "head of writer 1 has been deleted"),
        (EARLIER_HEAD, None, "head of writer 2 has been changed"),
        (f"{LAST_ENTRY}; {EARLIER_HEAD}", b"key", "head of writer 2 has been changed"),
        (f"{LAST_CHAIN}; UPDATE audit_roster SET writers = 1", b"key", "roster"),
        (f"{LAST_CHAIN}; DELETE FROM audit_roster", b"key", "roster"),
        ("INSERT INTO audit (writer, seq, line) VALUES (2, 0, '{}')", b"key", "before the chain"),
    ],
)
def test_damage_shows_and_later_writers_do_not_hide_it(postgres_url, damage, key, reason):
    log = two_chains(postgres_url, key)[0]
    sql(postgres_url, f"SET search_path = handrail; {damage}")
    assert reason in log.verify().reason
    sql(postgres_url, "UPDATE handrail.audit_heads SET used_at = now() - interval '1 hour'")
    for _ in range(3):
        PostgresLog(PostgresStore(postgres_url).pool, key).append({})
    assert not log.verify().ok


def test_a_live_writer_notices_that_the_whole_log_is_gone(postgres_url):
    log = two_chains(postgres_url, b"key")[0]
    cursor = list(log.batches())[-1].cursor
    sql(postgres_url, "TRUNCATE handrail.audit, handrail.audit_heads, handrail.audit_roster")
    assert "no entries" in log.verify().reason
    log.append({})
    assert "may have been cut" in log.verify().reason
    with pytest.raises(StaleCursor):
        list(log.batches(cursor))


def test_an_idle_chain_is_taken_over_and_its_writer_moves_on(postgres_url):
    first = two_chains(postgres_url, b"key")[0]
    sql(postgres_url, "UPDATE handrail.audit_heads SET used_at = now() - interval '1 hour'")
    PostgresLog(PostgresStore(postgres_url).pool, b"key").append(newcomer := {})
    first.append({})
    assert (newcomer["writer"], newcomer["seq"], first.verify().ok) == (1, 4, True)


def test_a_reader_gets_an_entry_that_commits_after_later_ones(postgres_url):
    prompt, store = two_chains(postgres_url, None)[0], PostgresStore(postgres_url)
    read = []

    def slow(rows):
        rows.get("k")
        PostgresLog(store.pool).append({"n": "late"})
        prompt.append({"n": "prompt"})
        read.extend(prompt.batches())

    store.write(slow)
    assert [entry["n"] for entry in read[-1].entries][-2:] == [2, "prompt"]
    assert [e["n"] for batch in prompt.batches(read[-1].cursor) for e in batch.entries] == ["late"]


def test_every_command_works_on_it(postgres, postgres_url, cli, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", postgres_url)
    monkeypatch.setenv("AUDIT_KEY", "synthetic")
    policy = {**ASKING, "state": {"url": "${DATABASE_URL}"}, "audit": {"key_env": "AUDIT_KEY"}}
    policy |= {"dry_run": {"tools": ["delete_*"]}, "content": {"pii": "redact"}}
    Path("handrail.yaml").write_text(json.dumps(policy))
    guard = Guard("handrail.yaml")
    faked = attempt(guard, "delete_a", id=1).entry
    first, second = (attempt(guard, "refund", amount=n).error.request_id for n in (1, 2))
    # No operator needs the key to what agents have seen.
    monkeypatch.delenv("HANDRAIL_VAULT_KEY")
    for words, expected in [
        (["approvals"], first),
        (["approve", first], "Approved"),
        (["deny", second], "Denied"),
        (["inspect", first], "approved"),
        (["inspect", f"{faked['writer']}:{faked['seq']}"], "delete_a"),
        (["approvers", "add", "ana"], "Keep this"),
        (["approvers", "list"], "ana"),
        (["approvers", "remove", "ana"], "Removed"),
        (["key", "create", "bot"], "hrk_"),
        (["key", "revoke", "bot"], "Revoked"),
        (["key", "list"], "revoked"),
        (["kill", "why"], "share the database"),
        (["status"], "ON (api"),
        (["resume"], "again"),
        (["logs"], "1:1"),
        (["diff"], "#1:1"),
        (["report", "--all"], "verified"),
        (["report", "--suggest"], "${DATABASE_URL}"),
        (["report", "--html"], "is verified"),
        (["replay", "--policy", "handrail.yaml"], "0 would change"),
        (["verify"], "Verified"),
    ]:
        result = cli(*words)
        assert result.exit_code == 0 and expected in result.output, (words, result.output)
    monkeypatch.delenv("AUDIT_KEY")
    assert "not in the audit log" in cli("kill").stderr
    assert code_of(attempt(guard, "get_a")) == "KILLED" and not Path(".handrail/KILL").exists()
    postgres.stop()
    result = cli("kill")
    assert (result.exit_code, "NOT stopped" in result.stderr) == (2, True)


def test_kill_reaches_the_fleet_past_a_broken_policy_or_says_that_it_did_not(
    postgres_url, cli, monkeypatch
):
    Path("handrail.yaml").write_text("state:\n  url: ${DATABASE_URL}\ncpas: {}\n")
    monkeypatch.delenv("DATABASE_URL", raising=False)
    result = cli("kill")
    assert (result.exit_code, "NOT stopped" in result.stderr) == (2, True)
    monkeypatch.setenv("DATABASE_URL", postgres_url)
    assert cli("kill").exit_code == 0
    Path(".handrail/KILL").unlink()
    assert code_of(attempt(Guard({}, store=postgres_url), "get_a")) == "KILLED"
