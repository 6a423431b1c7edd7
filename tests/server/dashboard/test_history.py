"""The index: what it finds and sums, and how it follows a log that changes."""

import random
import shutil
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest
from calling import attempt, guard_with
from dashboards import POLICY, eventually, visit
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from handrail import Guard
from handrail.audit import FileLog, build_report, verify_audit_file
from handrail.server.dashboard import history
from handrail.server.dashboard.digest import Digest
from handrail.server.dashboard.index import Index, Position
from handrail.server.dashboard.words import words_in

LOG = Path(".handrail/audit.jsonl")
INDEX = Path(".handrail/dashboard/index-1.db")


def busy_day(guard, calls, seed=0):
    """Returns the last entry."""
    choose = random.Random(seed).choice
    tools = ["get_order", "update_order", "pay", "refund", "export_all"]
    for n in range(calls):
        session = guard.new_session(choose(["support", "billing"]), f"run-{choose(range(4))}")
        result = attempt(session, choose(tools), order=f"A{seed}x{n}", amount=choose([0.1, 7.25]))
    return result.entry


def index_of(*parts):
    index = Index(None)
    for entries in parts:
        digest = Digest(entries)
        index.add(digest, Position(entries=index.position.entries + len(digest.rows)))
    return index


def tools_of(events):
    return [event["tool"] for event in events]


@pytest.mark.parametrize("place", ["memory", "sqlite", "rotating", "postgres"])
def test_the_views_agree_with_the_report(place, request):
    store = request.getfixturevalue("postgres_url") if place == "postgres" else None
    policy = {**POLICY, "audit": {"max_bytes": 20_000}} if place == "rotating" else POLICY
    guard = Guard(policy, store="memory" if place == "memory" else store)
    busy_day(guard, 60)
    with visit(guard) as client:
        client.wait_for(busy_day(guard, 60, seed=1))
        entries = list(guard.audit.entries())
        report, usage = build_report(entries), client.read("report")
        assert usage["totals"]["calls"] == report["calls"] == 120
        assert usage["totals"]["refused"] == report["intervention_count"] > 0
        assert usage["totals"]["usd"] == report["actual"]["usd"] > 0
        assert dict(usage["top"]["tool"]) == report["busiest_tools"]
        denials = dict(usage["top"]["reason"])["Rule 2 denies … (export_all)"]
        assert denials == report["refusals"]["export_all"]["denials"]
        spend = usage["counters"][0]
        assert (spend["cap"], sum(spend["values"])) == (200, report["actual"]["usd"])
        assert sum(run["totals"]["calls"] for run in client.read("runs")["runs"]) == 120

        first = client.read("events")
        listed = first["events"] + client.events(cursor=first["next"])
        assert [e["hash"] for e in listed] == [e["hash"] for e in entries if "outcome" in e][::-1]
        own = [e for e in listed if (e["agent"], e["run_id"]) == ("billing", "run-2")]
        assert client.events(agent="billing", run="run-2", order="oldest") == own[::-1] != []
        assert len(client.events(outcome="refused")) == report["intervention_count"]
        assert client.chain()["state"] == ("memory" if place == "memory" else "verified")

        held = attempt(guard, "refund", amount=90).error.request_id
        assert client.read("approvals")["requests"][-1]["id"] == held
        client.post(f"approvals/{held}/decision", json={"decision": "approve"})
        assert attempt(guard, "refund", amount=90).entry["approved_by"] == "ana"
    assert place != "memory" or not Path(".handrail").exists()


def test_how_the_log_is_cut_into_batches_changes_nothing():
    guard = guard_with(POLICY)
    busy_day(guard, 40)
    entries = list(guard.audit.entries())

    def views(index):
        search = history.Search()
        runs = [history.decode_run(raw) for raw in history.runs(index, search)["runs"]]
        runs = [(run.agent, run.run_id, run.totals, run.counters) for run in runs]
        return history.events(index, search), runs, history.usage(index, 7), history.names(index)

    @settings(max_examples=20)
    @given(st.lists(st.integers(0, len(entries))).map(sorted))
    def check(cuts):
        parts = (entries[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True))
        assert views(index_of(*parts)) == views(index_of(entries))

    check()


@settings(max_examples=60)
@given(st.text(max_size=12))
def test_any_text_finds_the_entry_that_holds_it(text):
    index = index_of([{"reason": f"before\n{text}\tafter"}, {}])
    assume(0 < len(words_in(text)) <= 12)
    assert len(history.events(index, history.Search(q=text))["events"]) == 1


def test_a_start_that_many_words_share_is_matched_whole_only_in_a_long_log():
    index = index_of([{"reason": f"sku{n}"} for n in range(40)], [{"reason": "sku"}])
    found = history.events(index, history.Search(q="sku"))
    assert (len(found["events"]), found["notice"]) == (41, None)
    index.add(Digest([]), Position(entries=300_000))
    found = history.events(index, history.Search(q="sku"))
    assert len(found["events"]) == 1 and "whole word" in found["notice"]


def test_search_and_filters():
    guard = guard_with(POLICY)
    attempt(guard, "get_note", text="first\nCafé 退款订单 for ana@example.com")
    with visit(guard) as client:
        client.wait_for(attempt(guard.new_session("bot", "Job_7"), "export_all", id="A-12").entry)
        for words in ("cafe", "CAFÉ fir", "退款", "get_note", 'first" (*'):
            assert tools_of(client.events(q=words)) == ["get_note"]
        for query in ({"q": "a-12"}, {"agent": "bot"}, {"outcome": "blocked", "kind": "call"}):
            assert tools_of(client.events(**query)) == ["export_all"]
        for query in ({"q": "ana example"}, {"q": "a-1"}, {"until": "2001-01-01"}, {"tool": "get"}):
            assert client.events(**query) == []
        assert len(client.events(until=client.events()[0]["ts"][:10])) == 2
        for query in ({"q": "job_"}, {"having": "refused"}, {"agent": "bot"}):
            assert [run["run_id"] for run in client.read("runs", **query)["runs"]] == ["Job_7"]


def test_a_mutation_is_unfinished_until_its_outcome_is_logged():
    guard = Guard(POLICY)
    with visit(guard) as client:
        result = guard.run(
            "update_x",
            {},
            lambda _: tools_of(eventually(lambda: client.events(outcome="unfinished"))),
        )
        client.wait_for(result.entry)
        assert result.value == tools_of(client.events()) == ["update_x"]
        assert client.events(outcome="unfinished") == []


class SlowLog(FileLog):
    """Stops after its first 2,000 entries until it is let go, and notes where readings began."""

    def __init__(self):
        super().__init__(LOG)
        self.go_on, self.cursors = threading.Event(), []

    def batches(self, after=None):
        self.cursors.append(after)
        count = 0
        for batch in super().batches(after):
            assert count < 2000 or self.go_on.wait(20)
            count += len(batch.entries)
            yield batch

    def verify(self, on_progress=None):
        return verify_audit_file(self.path)


def test_it_works_and_says_so_while_catching_up_and_resumes_after_a_restart():
    guard = Guard(POLICY, audit=(log := SlowLog()))
    entry = attempt(guard, "get_x", text="word " * 40).entry
    for _ in range(4000):
        log.append(dict(entry))
    last = attempt(guard, "refund").entry
    with visit(guard) as client:
        status = eventually(lambda: (s := client.read("status"))["index"]["percent"] and s)
        assert not status["index"]["is_current"] and status["index"]["percent"] < 100
        assert status["pending"] == 1 and client.events() and not client.events(q="refund")
        log.go_on.set()
        eventually(lambda: client.read("status")["index"]["is_current"])
        client.wait_for(last)
    log.cursors.clear()
    with visit(guard) as client:
        assert client.read("report")["totals"]["calls"] == 4002
    assert log.cursors and None not in log.cursors


@pytest.mark.parametrize("harm", ["deleted", "garbage", "cut", "other version", "other log"])
def test_the_index_is_built_again(harm):
    guard = Guard(POLICY)
    with visit(guard) as client:
        client.wait_for(last := busy_day(guard, 20))
    assert INDEX.stat().st_mode & 0o077 == 0
    if harm == "deleted":
        shutil.rmtree(INDEX.parent)
    elif harm == "other version":
        with closing(sqlite3.connect(INDEX)) as db:
            db.executescript("PRAGMA user_version = 99; DELETE FROM sums")
    elif harm == "other log":
        last = busy_day(guard := Guard(POLICY, audit="other.jsonl"), 20, seed=5)
    else:
        INDEX.write_bytes(b"garbage" * 999 if harm == "garbage" else INDEX.read_bytes()[:20_000])
    with visit(guard) as client:
        client.wait_for(last)
        assert client.read("report")["totals"]["calls"] == 20


def test_two_dashboards_do_not_count_twice():
    guard = Guard(POLICY)
    with visit(guard) as one, visit(guard) as two:
        last = busy_day(guard, 10)
        for client in (one, two):
            client.wait_for(last)
            assert client.read("report")["totals"]["calls"] == 10


def test_the_chain_is_missing_verified_broken_and_repaired():
    guard = Guard(POLICY)
    with visit(guard) as client:
        assert client.chain()["state"] == "missing"
    last = [attempt(guard, "get_x", name=name).entry for name in ("one", "two", "six")][-1]
    whole = LOG.read_bytes()
    LOG.write_bytes(whole.replace(b'"two"', b'"ten"'))
    with visit(guard) as client:
        assert client.chain()["broken_at"] == 2
        eventually(lambda: client.events(q="ten"))
        LOG.write_bytes(whole)
        assert client.chain()["head"] == last["hash"]
        eventually(lambda: client.events(q="two"))
        LOG.write_bytes(b"")
        assert client.chain()["state"] == "broken"


def test_malformed_entries_are_listed_and_spoil_no_sums():
    guard = Guard(POLICY)
    good = attempt(guard, "get_x").entry
    odd = [{**good, field: value} for field in good for value in (None, [[]], {"a": 1})]
    odd += [{**good, "hits": [3]}, {**good, "usd": "x"}, {**good, "counters": 1}, {}]
    for entry in odd:
        guard.audit.append(entry)
    with visit(guard) as client:
        client.wait_for(attempt(guard, "export_all").entry)
        assert len(client.events()) == len(odd) + 2
        assert client.read("report")["totals"]["refused"] == 1
        for run in client.read("runs")["runs"]:
            assert client.read("run", agent=run["agent"], run=run["run_id"])["run"]["caps"]


@pytest.mark.parametrize("cut", range(5))
def test_a_model_call_counts_once_wherever_a_reading_of_the_log_ends(provider, cut):
    guard = guard_with()
    for _ in range(3):
        guard.wrap(provider.client()).chat.completions.create(model="m", messages=[])
    entries = list(guard.audit.entries())[:-1]
    index = index_of(entries[:cut], entries[cut:])
    assert history.usage(index, 7)["totals"]["model_calls"] == 3
    listed = [history.events(index, history.Search(outcome=word)) for word in ("ok", "unfinished")]
    assert [len(page["events"]) for page in listed] == [2, 1]
