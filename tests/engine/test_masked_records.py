"""What one call masks in its arguments shows nowhere else in the log or in events."""

import json
from pathlib import Path
from urllib.parse import quote

import pytest
from calling import attempt

from handrail import Guard
from handrail.content import Rule
from handrail.detect import CustomDetector, KeywordDetector, RegexDetector
from handrail.errors import ToolError

PASSWORD = "C0rrectHorse!9"


def names(text, _):
    start = text.find("Gina Moss")
    return [{"start": start, "end": start + 9}] if start >= 0 else []


def watched(policy=None):
    """A guard, and a function that returns all that it has logged and announced."""
    events = []
    rules = [
        Rule(
            id="a", action="redact", stages=["llm_request"], detectors=[KeywordDetector(["wren"])]
        ),
        Rule(id="b", action="block", stages=["llm_response"], detectors=[RegexDetector(r"E-\d+x")]),
        Rule(
            id="c",
            action="redact",
            stages=["llm_request", "tool_result"],
            detectors=[CustomDetector("names", names)],
        ),
    ]
    policy = {"audit": {"include_results": True}, **(policy or {})}
    guard = Guard(policy, rules=rules, on_event=events.append)
    return guard, lambda: Path(".handrail/audit.jsonl").read_text() + repr(events)


def failing(error):
    def tool(_):
        raise error

    return tool


@pytest.mark.parametrize("tool", ["get_account", "update_account"])
@pytest.mark.parametrize(
    ("arguments", "error", "secret"),
    [
        ({"password": PASSWORD}, ValueError(f"login failed for gina with {PASSWORD}"), "Horse"),
        ({"pwd": PASSWORD}, ToolError(f"GET /{quote(PASSWORD)}", f"Not {PASSWORD}."), "Horse"),
        ({"ssn": "536-22-8727"}, KeyError("536228727"), "228727"),
        ({"body": json.dumps({"pass": "plum tree"})}, KeyError("plum tree"), "plum"),
        ({"password": {"new": "plum"}}, ValueError("plum is weak"), "plum"),
        ({"password": 481516234}, KeyError(481516234), "481516234"),
        ({"project": "Wren", "staff": "E-77x"}, KeyError("wren/E-77x"), "ren"),
        ({"staff": "E-77x"}, KeyError("E-77x"), "77x"),
    ],
)
def test_an_error_does_not_repeat_what_the_entry_masked(tool, arguments, error, secret):
    guard, records = watched()
    result = guard.run(tool, arguments, failing(error))
    assert result.outcome == "error" and "[REDACTED_" in result.entry["reason"]
    assert secret not in records() + result.error.cause + result.error.fix


def test_errors_are_masked_even_where_arguments_are_not():
    guard, _ = watched({"audit": {"redact": False}})
    entry = guard.run("get_x", {"pwd": PASSWORD}, failing(KeyError(PASSWORD))).entry
    assert entry.pop("args") == {"pwd": PASSWORD} and PASSWORD not in str(entry)


def test_a_result_and_a_target_are_masked_in_the_log_and_whole_for_the_caller():
    guard, records = watched()
    echo = {"saved": PASSWORD, "cvv was": 7373}
    result = attempt(guard, "update_user", echo, id=PASSWORD, password=PASSWORD, cvv=7373)
    assert result.value == echo and "Horse" not in records()
    assert result.entry["result"] == dict.fromkeys(echo, "[REDACTED_SECRET]")


def test_what_a_slow_detector_found_in_the_error_is_masked_in_the_arguments_too():
    guard, records = watched()
    guard.run("get_user", {"who": "Gina Moss"}, failing(KeyError("Gina Moss")))
    assert "Moss" not in records()


def test_the_sessions_hidden_values_stay_out_of_errors_and_spend_labels():
    guard, records = watched()
    with guard.new_session() as session:
        assert "Moss" not in session.scan("I am Gina Moss", stage="llm_request").text
        session.run("update_user", {"who": "Gina Moss"}, failing(KeyError("Gina%20Moss")))
        session.spend(1, "for Gina Moss of wren")
        session.run("get_x", {"pwd": PASSWORD}, lambda _: session.spend(1, f"as {PASSWORD}"))
    assert not any(value in records() for value in ("Moss", "wren", "Horse"))


@pytest.mark.parametrize("mode", ["enforce", "observe"])
def test_a_refusal_does_not_name_a_masked_value(mode):
    deny = {"effect": "deny", "capability": "shell.execute", "commands": ["wren *"]}
    guard, records = watched({"mode": mode, "rules": [deny]})

    @guard.tool(capability="shell.execute")
    def shell(cmd: str):
        return ""

    (result,) = guard.call_many([("shell", {"cmd": "wren --all"})])
    assert result.entry.get("error") or result.entry["would_refuse"]
    assert "wren" not in records()


def test_an_approver_sees_no_secret_and_a_note_leaks_nothing():
    guard, records = watched({"approval": {"tools": ["update_user"]}})
    arguments = {"ssn": "536228727", "cvv": 737, "body": '{"pwd": "plum"}'}
    attempt(guard, "update_user", **arguments)
    (request,) = guard.approvals()
    hidden = "[REDACTED_SECRET]"
    assert request.arguments == {
        "ssn": "536228727",
        "cvv": hidden,
        "body": f'{{"pwd": "{hidden}"}}',
    }
    guard.deny(request.id, by="ana", note="Not 536228727.")
    assert attempt(guard, "update_user", **arguments).error.code == "APPROVAL_DENIED"
    assert "536228727" not in records() and "plum" not in records()
