import asyncio
import hmac
import json
import os
import pty
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import pytest
from calling import attempt, code_of, guard_with
from samples import EMAIL, KEY

from handrail import Approval, ApprovalPending, Guard, GuardError, GuardrailTripwireError
from handrail.calls import approvals, approvers

ASKING = {
    "loop": {"enabled": False},
    "tools": {"shell": {"capability": "shell.execute"}, "bash": {"capability": "shell.execute"}},
    "rules": [
        {"tools": "refund", "args": {"amount": {"min": 5000}}, "effect": "deny"},
        {"tools": "*", "effect": "ask"},
    ],
}


def refund(surface, amount=900):
    return surface.run("refund", {"amount": amount}, lambda args: f"paid {args['amount']}")


def pass_time(monkeypatch, seconds):
    later = time.time() + seconds
    monkeypatch.setattr(time, "time", lambda: later)


def test_an_approval_permits_the_exact_call_once():
    events = []
    guard = Guard(ASKING, on_event=events.append)
    first, again = refund(guard).error, refund(guard).error
    assert isinstance(first, ApprovalPending) and first.request_id == again.request_id
    assert "handrail approve" not in json.dumps(first.to_dict())
    Guard(ASKING).approve(first.request_id, by="ana")
    assert refund(guard, 900.5).outcome == "pending"
    allowed = refund(guard)
    assert (allowed.value, allowed.entry["approved_by"]) == ("paid 900", "ana")
    assert refund(guard).error.request_id != first.request_id
    assert [event.type for event in events] == ["APPROVAL_REQUIRED"] * 3


def test_an_approval_is_bound_to_agent_run_and_place(tmp_path):
    guard = Guard(ASKING)
    guard.approve(refund(guard.new_session("a", "r1")).error.request_id, by="ana")
    elsewhere = [
        Guard(ASKING, context=c).new_session("a", "r1")
        for c in ({"environment": "test"}, {"working_directory": "/"})
    ]
    assert not any(
        refund(s).ok
        for s in (guard.new_session("b", "r1"), guard.new_session("a", "r2"), *elsewhere)
    )
    assert refund(guard.new_session("a", "r1")).ok


def test_only_the_edited_call_runs_and_the_model_is_told():
    guard = guard_with(ASKING)
    guard.approve(refund(guard).error.request_id, by="ana", edits={"amount": 90})
    result = refund(guard)
    assert (result.value["result"], result.value["edited_by_reviewer"], result.entry["args"]) == (
        "paid 90",
        {"amount": 90},
        {"amount": 90},
    )
    assert "settles the request" in result.value["note"]
    guard.approve(refund(guard).error.request_id, by="ana", edits={"amount": 9000})
    assert code_of(refund(guard)) == "TOOL_DENIED"


def test_a_rejection_is_final_until_it_expires(monkeypatch):
    guard = guard_with(ASKING)
    guard.deny(refund(guard).error.request_id, by="ana", note="Too much")
    for error in (refund(guard).error, refund(guard).error):
        assert (error.code, error.retryable, error.details["note"]) == (
            "APPROVAL_DENIED",
            False,
            "Too much",
        )
        assert "final" in error.fix
    assert guard.approvals() == []
    pass_time(monkeypatch, 3601)
    assert refund(guard).outcome == "pending"


@pytest.mark.parametrize(("listed", "expected"), [([], "pending"), (["refund"], "ok")])
def test_how_long_an_approval_waits_for_its_retry(listed, expected, monkeypatch):
    guard = guard_with({**ASKING, "approval": {"tools": listed}})
    guard.approve(refund(guard).error.request_id, by="ana")
    pass_time(monkeypatch, 16 * 60)
    assert refund(guard).outcome == expected


def test_an_expired_anonymous_or_repeated_decision_fails(monkeypatch):
    guard = guard_with(ASKING)
    request_id = refund(guard).error.request_id
    with pytest.raises(GuardError, match="anonymous"):
        guard.approve(request_id, by=" ")
    pass_time(monkeypatch, 3601)
    with pytest.raises(GuardError, match="already expired"):
        guard.approve(request_id, by="ana")


def test_a_cap_does_not_use_up_the_approval():
    guard = guard_with({**ASKING, "caps": {"per_run": {"writes": 0}}})
    guard.approve(refund(guard).error.request_id, by="ana")
    assert (code_of(refund(guard)), len(guard.approvals("approved"))) == ("CAP_EXCEEDED", 1)


@pytest.mark.parametrize("kills", [False, True])
@pytest.mark.parametrize("is_async", [False, True])
def test_a_call_can_wait_and_the_kill_switch_is_checked_again(is_async, kills):
    def review(event):
        if event.type == "APPROVAL_REQUIRED":
            decide = lambda: (kills and guard.halt(), guard.approve(event.approval["id"], by="ana"))  # noqa: E731
            threading.Timer(0.01, decide).start()

    guard = Guard({**ASKING, "approval": {"wait_s": 20}}, on_event=review)
    result = asyncio.run(guard.arun("refund", {}, bool)) if is_async else refund(guard)
    assert code_of(result) == ("KILLED" if kills else "ok")


@pytest.mark.parametrize(
    ("scope", "expected"),
    [("action", [1, 1, 0, 0, 0]), ("tool", [1, 1, 1, 0, 0]), ("capability", [1, 1, 1, 1, 0])],
)
def test_grants_cover_their_scope_until_revoked_or_expired(scope, expected, monkeypatch):
    guard = guard_with(ASKING)
    guard.approve(
        attempt(guard, "shell", cmd="ls").error.request_id, by="ana", scope=scope, minutes=5
    )
    calls = [
        ("shell", "ls"),
        ("shell", "ls"),
        ("shell", "pwd"),
        ("bash", "ls"),
        ("shell", "sudo ls"),
    ]
    assert [attempt(guard, tool, cmd=cmd).ok for tool, cmd in calls] == expected
    assert not attempt(guard.new_session("other"), "shell", cmd="ls").ok
    with monkeypatch.context() as patch:
        pass_time(patch, 301)
        assert not attempt(guard, "shell", cmd="ls").ok
    guard.store.write(
        lambda rows: (queue := approvals.Queue(rows, None)).revoke(queue.grants()[0].id)
    )
    assert not attempt(guard, "shell", cmd="ls").ok


def test_strong_approval_needs_a_strong_approvers_token():
    guard = guard_with(ASKING)
    weak, strong = (
        guard.store.write(lambda rows, n=n: approvers.add_approver(rows, n, n == "bo"))
        for n in ("ana", "bo")
    )
    request_id = attempt(guard, "shell", cmd="sudo ls").error.request_id
    for token in (None, weak, "hra_wrong"):
        with pytest.raises(GuardError):
            guard.approve(request_id, by="bo", token=token)
    guard.approve(request_id, by="anyone", token=strong)
    assert attempt(guard, "shell", cmd="sudo ls").entry["approved_by"] == "bo"


def test_approvers_see_the_destination_but_no_secret():
    guard = guard_with(ASKING)
    attempt(guard, "save_contact", email=EMAIL, note=KEY)
    assert guard.approvals()[0].arguments == {"email": EMAIL, "note": "[REDACTED_OPENAI_KEY]"}


async def agree(action, decision):
    await asyncio.sleep(0)
    return Approval(True, "ana")


@pytest.mark.parametrize(
    ("answer", "command", "expected"),
    [
        (lambda action, _: action.arguments.clear() or Approval(True, "ana"), "ls", "ok"),
        (agree, "ls", "ok"),
        (lambda *_: Approval(True, "ana", strong=True), "sudo ls", "ok"),
        (lambda *_: Approval(True, "ana"), "sudo ls", "APPROVAL_DENIED"),
        (lambda *_: Approval(True, "ana", edits={"cmd": "sudo ls"}), "ls", "APPROVAL_DENIED"),
        (lambda *_: Approval(True), "ls", "APPROVAL_DENIED"),
        (lambda *_: Approval("yes", "ana"), "ls", "APPROVAL_DENIED"),
        (lambda *_: True, "ls", "APPROVAL_DENIED"),
        (lambda *_: 1 / 0, "ls", "APPROVAL_DENIED"),
        (lambda *_: time.sleep(3) or Approval(True, "ana"), "ls", "APPROVAL_DENIED"),
        (lambda *_: Approval(False, pending_id="t1"), "ls", "APPROVAL_REQUIRED"),
    ],
)
def test_providers(answer, command, expected):
    guard = guard_with(ASKING, approval=SimpleNamespace(request=answer), approval_timeout=0.5)
    result = asyncio.run(guard.arun("shell", {"cmd": command}, bool))
    assert (code_of(result), bool(result.entry["args"])) == (expected, True)


def test_a_providers_rejection_is_not_asked_again():
    asked = []
    guard = guard_with(
        ASKING,
        approval=SimpleNamespace(request=lambda *_: asked.append(1) or Approval(False, "ana")),
    )
    assert ([code_of(refund(guard)) for _ in range(3)], asked) == (["APPROVAL_DENIED"] * 3, [1])


@pytest.mark.parametrize(("typed", "expected"), [(b"y\n", b"ok"), (b"\n", b"blocked")])
def test_the_terminal_prompt(typed, expected):
    program = """
from handrail import CLIApproval, Guard
guard = Guard({"approval": {"tools": "*"}}, store="memory", approval=CLIApproval())
print(guard.run("save", {"text": "\\x1b[2J"}, bool).outcome)
"""
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-c", program], stdin=theirs, stderr=theirs, stdout=subprocess.PIPE
    ) as child:
        os.close(theirs)
        shown = b""
        while b"[y/N]" not in shown:
            shown += os.read(ours, 4096)
        os.write(ours, typed)
        assert child.stdout.read().strip() == expected
    os.close(ours)
    assert b"\x1b" not in shown


def test_content_waits_for_a_person_to_accept_that_exact_text(provider):
    guard = guard_with(
        {"content": {"pii": {"action": "approve", "stages": ["llm_request", "tool_args"]}}}
    )

    def send(text):
        return guard.wrap(provider.client()).chat.completions.create(
            model="m", messages=[{"role": "user", "content": text}]
        )

    with pytest.raises(GuardrailTripwireError) as caught:
        send(EMAIL)
    assert (caught.value.code, provider.received) == ("APPROVAL_REQUIRED", [])
    guard.approve(caught.value.details["approvalId"], by="ana")
    send(EMAIL)
    assert EMAIL in provider.everything
    assert guard.scan(f"{EMAIL}!").action == "approve"
    guard.approve(attempt(guard, "save_x", to=EMAIL).error.request_id, by="ana")
    assert attempt(guard, "save_x", to=EMAIL).ok


def test_alerts_are_signed_inert_and_sent_once(provider, monkeypatch):
    monkeypatch.setenv("HANDRAIL_WEBHOOK_SECRET", "shared")
    hooks = {"slack": f"{provider.url}/slack", "webhook": f"{provider.url}/hook"}
    guard = guard_with({"approval": {"tools": "*", "notify": hooks}, "alerts": hooks})
    for _ in range(2):
        attempt(guard, "<!channel>", to=EMAIL)
    guard.engine._services.runtime.alerts.outbox.flush(10)
    (_, headers, body), (_, _, slack) = sorted(provider.received, key=lambda item: item[0])
    signed = hmac.digest(
        b"shared", headers["X-Handrail-Timestamp"].encode() + b"." + body, "sha256"
    )
    assert headers["X-Handrail-Signature"] == f"sha256={signed.hex()}"
    assert b"handrail approve apr_" in slack and b"<" not in slack
    assert EMAIL not in provider.everything


def test_a_stuck_webhook_does_not_hold_up_a_call(provider):
    release = threading.Event()
    provider.reply, provider.status = lambda _: release.wait(10) and {}, 500
    guard = guard_with({"deny": "*", "alerts": {"webhook": provider.url, "on": ["TOOL_DENIED"]}})
    outbox = guard.engine._services.runtime.alerts.outbox
    assert (code_of(attempt(guard, "get_x")), outbox.dropped) == ("TOOL_DENIED", 0)
    release.set()
    outbox.flush(10)
    assert outbox.dropped == 1


@pytest.mark.parametrize("scope", ["once", "action", "tool"])
def test_an_approval_covers_one_upstream(scope):
    guard = guard_with(ASKING)

    def drop(upstream):
        return guard.run("drop_table", {"table": "t"}, bool, upstream=upstream)

    request = guard.approve(drop("staging").error.request_id, by="ana", scope=scope)
    assert request.upstream == "staging" and "'staging'" in request.reasons[-1]
    assert [drop(to).outcome for to in ("prod", None, "staging")] == ["pending", "pending", "ok"]


def test_an_edit_must_name_an_argument():
    guard = guard_with(ASKING)
    request_id = refund(guard).error.request_id
    with pytest.raises(GuardError, match=r"'amont'.*one of: amount"):
        guard.approve(request_id, by="ana", edits={"amont": 90})
    assert refund(guard).error.request_id == request_id
    careless = SimpleNamespace(request=lambda *_: Approval(True, "ana", edits={"amont": 90}))
    assert code_of(refund(guard_with(ASKING, approval=careless))) == "APPROVAL_DENIED"


def test_a_malformed_edit_goes_back_to_the_approver():
    guard = guard_with(ASKING)

    @guard.tool
    def repay(amount: int, memo: str = "") -> str:
        return f"{amount} {memo}"

    def ask():
        with pytest.raises(ApprovalPending) as caught:
            repay(900)
        return caught.value.request_id

    guard.approve(request_id := ask(), by="ana", edits={"amount": "ninety"})
    assert ask() == ask() == request_id
    assert "edit cannot be used" in guard.approvals()[0].reasons[-1]
    guard.approve(request_id, by="ana", edits={"amount": 90, "memo": "part"})
    assert repay(900)["result"] == "90 part"
