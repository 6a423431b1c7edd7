import hashlib
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import jsonschema
import pytest
from calling import attempt, code_of, codes, finished, guard_with

from handrail import Guard, GuardDenied, GuardError

NO_LOOPS = {"loop": {"enabled": False}}


@pytest.mark.parametrize("source", ["api", "env", "file"])
def test_the_kill_switch_outranks_everything_until_resumed(source, tmp_path, monkeypatch):
    guard = Guard({"mode": "observe", "kill": {"file": "STOP"}})
    {
        "api": lambda: Guard({}).halt("Incident"),
        "env": lambda: monkeypatch.setenv("HANDRAIL_KILL", "1"),
        "file": lambda: (tmp_path / "STOP").write_text("Incident\nmore", encoding="utf-8-sig"),
    }[source]()
    result = guard.run("get_x", "not even arguments", print)
    assert (result.outcome, result.error.code, result.error.details["source"]) == (
        "halted",
        "KILLED",
        source,
    )
    assert source == "env" or result.error.details["reason"] == "Incident"
    guard.resume()
    monkeypatch.setenv("HANDRAIL_KILL", "False")
    assert attempt(guard, "get_x").ok


def test_agent_scopes_and_keys():
    key = "hrk_" + "0" * 40
    reader = {
        "name": "reader",
        "key_hash": hashlib.sha256(key.encode()).hexdigest(),
        "allow": ["GET_*", "!get_pay*"],
        "upstreams": ["crm"],
    }
    guard = guard_with(
        {"deny": ["*_secret"], "agents": [reader, {"name": "trial", "mode": "dry-run"}]}
    )
    session = guard.new_session(key=key)
    assert [
        code_of(attempt(session, name)) for name in ("get_x", "get_payroll", "save_x", "get_secret")
    ] == ["ok", *["TOOL_DENIED"] * 3]
    assert [session.run("get_x", {}, bool, upstream=name).ok for name in ("crm", "bank")] == [
        True,
        False,
    ]
    assert [
        guard.run("save_x", {}, bool, agent=name).outcome for name in ("trial", "stranger")
    ] == ["faked", "blocked"]
    with pytest.raises(GuardDenied, match="unknown"):
        guard.new_session(key="hrk_wrong")


@pytest.mark.parametrize(
    ("name", "hints", "expected"),
    [
        ("get_order", {}, "read read"),
        ("read_email", {}, "read read"),
        ("crm_delete_contact", {}, "write delete"),
        ("get_or_create_user", {}, "write create"),
        ("get_and_delete_user", {}, "write delete"),
        ("search_index_delete", {}, "write delete"),
        ("load_balancer_delete", {"readOnlyHint": True}, "write delete"),
        ("search_replace", {}, "write update"),
        ("search_for_update", {}, "read read"),
        ("search_blog_post", {}, "read read"),
        ("get_status_update", {}, "read read"),
        ("sendEmail", {}, "write send"),
        ("order_pizza", {}, "spend spend"),
        ("stripe_list_charges", {}, "read read"),
        ("stripe_create_charge", {}, "spend spend"),
        ("mail__list_open", {}, "read read"),
        ("chat_postMessage", {}, "write send"),
        ("frobnicate", {}, "unknown unknown"),
        ("crm_peek_and_poke", {}, "write update"),
        ("frobnicate", {"readOnlyHint": True}, "read read"),
        ("delete_all", {"readOnlyHint": True}, "write delete"),
        ("get_x", {"readOnlyHint": False}, "write update"),
        ("pay_x", {"readOnlyHint": False}, "spend spend"),
    ],
)
def test_classification(name, hints, expected):
    entry = attempt(
        guard_with({"classify": {"write": ["*poke"]}}), {"name": name, "annotations": hints}
    ).entry
    assert f"{entry['class']} {entry['verb']}" == expected


@pytest.mark.parametrize(
    ("mode", "unknown", "expected"),
    [("enforce", "block", "blocked"), ("dry-run", "block", "faked"), ("dry-run", "read", "ok")],
)
def test_unknown_tools(mode, unknown, expected):
    assert (
        attempt(guard_with({"mode": mode, "classify": {"unknown": unknown}}), "frobnicate").outcome
        == expected
    )


def test_observe_runs_and_records_what_would_be_refused():
    guard = guard_with(
        {
            "mode": "observe",
            "deny": ["save_*"],
            "approval": {"tools": "*"},
            "caps": {"per_run": {"writes": 0}},
        }
    )
    result = attempt(guard, "save_x")
    assert (result.value, guard.approvals()) == ("done", [])
    assert [error["code"] for error in result.entry["would_refuse"]] == [
        "TOOL_DENIED",
        "APPROVAL_REQUIRED",
        "CAP_EXCEEDED",
    ]
    assert not attempt(guard, "read_file", path="~/.ssh/id_rsa").ok


def test_a_repeat_is_halted_whatever_its_noise_but_other_calls_go_on():
    guard = guard_with({"loop": {"ignore_args": ["meta.try"]}})
    results = [
        attempt(
            guard,
            "save_x",
            text=text,
            at=datetime.now(UTC).isoformat(),
            timestamp=f"2020-01-02T10:00:0{n}Z",
            trace=str(uuid.uuid4()),
            meta={"try": n},
            id=7,
        )
        for n, text in enumerate(["Hi there", " hi  THERE", "hi there"])
    ]
    assert list(map(code_of, results)) == ["ok", "ok", "LOOP_DETECTED"]
    assert results[2].error.details == {
        "kind": "repeat",
        "repeats": 3,
        "cycleLength": 1,
        "pattern": ["A"],
    }
    assert all(attempt(guard, "delete_x", id=str(uuid.uuid4())).ok for _ in range(5))
    assert codes(guard, "get_x", 10).count("ok") == 9


def test_a_cycle_of_reads_and_writes_is_caught():
    guard = guard_with()
    results = [attempt(guard, name) for name in ["get_x", "save_x"] * 3]
    assert [result.ok for result in results] == [True] * 5 + [False]
    assert (results[-1].error.details["kind"], results[-1].error.details["cycleLength"]) == (
        "cycle",
        2,
    )


def test_polling_and_editing_are_work_but_the_same_error_is_not():
    guard = guard_with({"loop": {"max_read_repeats": 3, "tools": {"*_status": 6}}})
    assert all(attempt(guard, "get_progress", returns=percent).ok for percent in range(40))
    assert codes(guard, "job_status", 6).count("ok") == 5
    assert all(
        attempt(guard, "edit_file", text=str(n)).ok and attempt(guard, "run_tests").ok
        for n in range(20)
    )
    failures = [code_of(guard.run("get_export", {}, lambda args: 1 / 0)) for _ in range(3)]
    assert failures == ["UPSTREAM_ERROR", "UPSTREAM_ERROR", "LOOP_DETECTED"]


@pytest.mark.parametrize(
    ("tool", "result"),
    [
        ("stripe_charge", lambda n: {"id": str(uuid.uuid4()), "balance": n}),
        ("send_email", lambda n: f"queued as number {n}"),
        ("create_ticket", lambda n: n),
        ("update_row", lambda n: {"id": n, "updated_at": 1700000000 + n, "ok": True}),
        ("run_job", lambda n: f"Job {uuid.uuid4()} began at 2020-01-02T10:00:0{n}Z"),
    ],
)
def test_a_fresh_receipt_does_not_excuse_a_repeated_mutation(tool, result):
    guard = guard_with()
    results = [code_of(attempt(guard, tool, result(n), amount=5)) for n in range(5)]
    assert results == ["ok"] * 2 + ["LOOP_DETECTED"] * 3


def test_commands_and_web_requests_may_poll():
    guard = guard_with(
        {
            "tools": {"web": {"capability": "network.request"}},
            "defaults": {"effect": "allow"},
            "loop": {},
        }
    )
    url = "http://127.0.0.1/job"
    assert all(attempt(guard, "run_check", f"{n}% done").ok for n in range(6))
    assert all(attempt(guard, "web", n, url=url).ok for n in range(6))
    assert sum(attempt(guard, "web", n, url=url, method="POST").ok for n in range(6)) == 2


@pytest.mark.parametrize(
    ("tool", "name", "value", "runs"),
    [
        ("create_event", "start", "2020-01-0{}T09:00:00Z", 4),
        ("refund", "charge", "ch_3Nabc{}defgh", 4),
        ("delete_issue", "issue", "0000000{}-aaaa-bbbb-cccc-dddddddddddd", 4),
        ("cherry_pick", "sha", "a" * 39 + "{}", 4),
        ("approve_request", "request_id", "req_abcdefg{}", 4),
        ("refund", "request_id", "req_abcdefg{}", 2),
        ("http_request", "requestId", "{}", 2),
        ("refund", "Idempotency-Key", "try {}", 2),
        ("refund", "nonce", "{}", 2),
    ],
)
def test_a_batch_is_not_a_loop_but_a_retry_is(tool, name, value, runs):
    guard = guard_with()
    calls = [{name: value.format(n), "note": "same"} for n in range(1, 5)]
    assert sum(attempt(guard, tool, **arguments).ok for arguments in calls) == runs


def test_the_window_forgets():
    guard = guard_with({"loop": {"window": 3, "max_read_repeats": 3}})
    assert all(attempt(guard, name).ok for name in ["get_a", "get_b", "get_c"] * 5)


def test_counters_and_the_details_of_a_cap():
    guard = guard_with({"caps": {"per_run": {"deletes": 1}}, "counters": {"lookups": ["get_*"]}})
    session = guard.new_session(run_id="r1")
    results = [attempt(session, name) for name in ("get_email", "send_email", "remove_x", "drop_y")]
    assert session.counters == {
        "tool_calls": 3,
        "writes": 2,
        "emails": 1,
        "deletes": 1,
        "lookups": 1,
    }
    assert results[-1].error.details == {
        "scope": "run",
        "counter": "deletes",
        "limit": 1,
        "used": 1,
        "attempted": 1,
        "remaining": 0,
        "runId": "r1",
    }
    assert attempt(guard.new_session(), "drop_y").ok


def test_day_caps_bound_all_agents_and_faked_calls_apart(monkeypatch):
    agents = [
        {"name": "a", "caps": {"per_day": {"writes": 1}}},
        {"name": "b", "caps": {"per_day": {"writes": 9}}},
        {"name": "c", "mode": "dry-run"},
    ]
    guard = guard_with({**NO_LOOPS, "caps": {"per_day": {"writes": 3}}, "agents": agents})
    assert [
        4 - codes(guard.new_session(name), "save_x", 4).count("CAP_EXCEEDED") for name in "cab"
    ] == [3, 1, 2]
    tomorrow = time.time() + 86400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert attempt(guard.new_session("a"), "save_x").ok


PRICED = {
    **NO_LOOPS,
    "caps": {"per_run": {"spend_usd": 1}},
    "spend": {
        "tools": {
            "pay": {"amount_arg": "order.cents", "divisor": 100, "currency_arg": "currency"},
            "get_paid": {"fixed_usd": 0.3},
        }
    },
}


def test_concurrent_calls_reserve_before_they_run():
    guard = Guard(PRICED)
    with ThreadPoolExecutor(20) as pool:
        results = list(
            pool.map(lambda _: guard.run("get_paid", {}, lambda args: time.sleep(0.02)), range(20))
        )
    assert sum(result.ok for result in results) == 3


@pytest.mark.parametrize(
    ("arguments", "returns", "code", "spent"),
    [
        ({"order": {"cents": "100"}, "currency": "USD"}, None, "ok", 1),
        ({"order": {"cents": {"amount": 10}}}, {"usage": {"cost_usd": 0.25}}, "ok", 0.25),
        ({"order": {"cents": 10}}, {"content": [{"text": '{"cost_usd": 3}'}]}, "ok", 3),
        ({"order": {"cents": 10}}, {"cost_usd": -5}, "ok", 0.1),
        ({"order": {"cents": 10}}, {"isError": True}, "UPSTREAM_ERROR", 0),
        ({"order": {"cents": 101}}, None, "CAP_EXCEEDED", 0),
        ({"order": {"cents": -1}}, None, "INVALID_ARGUMENTS", 0),
        ({"order": {"cents": "nan"}}, None, "INVALID_ARGUMENTS", 0),
        ({}, None, "INVALID_ARGUMENTS", 0),
        ({"order": {"cents": 1}, "currency": "EUR"}, None, "INVALID_ARGUMENTS", 0),
    ],
)
def test_spend(arguments, returns, code, spent):
    session = guard_with(PRICED).new_session()
    assert code_of(attempt(session, "pay", returns, **arguments)) == code
    assert session.counters.get("spend_usd", 0) == spent


def test_outside_spending():
    events = []
    guard = guard_with(PRICED, on_event=events.append)
    guard.spend(0.9, "gpu")
    with pytest.raises(GuardDenied):
        guard.spend(0.2, "gpu")
    with pytest.raises(GuardError):
        guard.spend(-1, "refund")
    guard.spend(0.2, "gpu", force=True)
    assert (guard.default_session.counters, [e.type for e in events]) == (
        {"spend_usd": 1.1},
        ["CAP_EXCEEDED"] * 2,
    )
    assert [code_of(attempt(guard, name)) for name in ("buy_unpriced", "get_x")] == [
        "CAP_EXCEEDED",
        "ok",
    ]


def test_a_dry_run_fakes_mutations_skips_approval_and_still_reads():
    guard, ran = (
        guard_with(
            {"mode": "dry-run", "approval": {"tools": "delete_*"}, "dry_run": {"synthesize": False}}
        ),
        [],
    )
    faked = guard.run("delete_contacts", {"ids": [1, 2]}, ran.append, upstream="crm")
    assert (faked.ok, faked.faked, faked.value, ran) == (
        True,
        True,
        {"ok": True, "dry_run": True},
        [],
    )
    assert faked.entry["mutation"] == {
        "tool": "delete_contacts",
        "verb": "delete",
        "upstream": "crm",
        "args": {"ids": [1, 2]},
        "target": "ids=[2 items]",
        "usd": 0,
    }
    assert attempt(guard, "get_x").value == "done"
    assert len(finished(guard)) == len(list(guard.audit.entries())), "nothing was about to execute"


def test_a_faked_result_follows_the_output_schema():
    schema = {
        "type": "object",
        "$defs": {
            "Owner": {
                "properties": {"email": {"type": "string"}, "age": {"type": "integer"}},
                "required": ["email"],
            }
        },
        "properties": {
            "kind": {"const": "ticket"},
            "title": {"type": "string"},
            "state": {"enum": ["new", "old"]},
            "status": {"type": "string"},
            "owner": {"anyOf": [{"type": "null"}, {"$ref": "#/$defs/Owner"}]},
            "count": {"type": "integer"},
            "done": {"type": ["null", "boolean"]},
            "sizes": {"type": "array", "minItems": 2, "items": {"type": "number", "minimum": 3}},
            "id": {"type": "string"},
        },
    }
    value = attempt(
        guard_with({"dry_run": {"tools": "*"}}),
        {"name": "get_x", "outputSchema": schema},
        title="Hi",
        state="odd",
    ).value
    jsonschema.validate(value, schema)
    assert value.pop("id").startswith("dry_")
    assert value == {
        "kind": "ticket",
        "title": "Hi",
        "state": "new",
        "status": "ok",
        "owner": {"email": "dry-run@example.invalid"},
        "count": 1,
        "done": True,
        "sizes": [3, 3],
    }
