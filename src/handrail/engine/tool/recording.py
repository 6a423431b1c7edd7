"""A call's audit entries, its result and its event."""

from contextlib import suppress
from typing import Any

import msgspec

from handrail.audit.chain import Entry
from handrail.audit.entries import (
    error_record,
    hit_records,
    loggable,
    masked,
    shown_name,
    valid_unicode,
)
from handrail.calls.arguments import encoded, json_arguments, json_form, plain_form
from handrail.calls.decision import Decision
from handrail.calls.dry_run import describe_target
from handrail.content.echoes import echoes_of
from handrail.engine.alerts import CallEvent
from handrail.engine.tool.call import Call, CallResult
from handrail.engine.tool.failures import after_running
from handrail.errors import ApprovalPending, GuardDenied, GuardError
from handrail.steps import Steps

_OUTCOMES = {
    "KILLED": "halted",
    "LOOP_DETECTED": "halted",
    "CANCELLED": "cancelled",
    "APPROVAL_REQUIRED": "pending",
    "UPSTREAM_ERROR": "error",
    "VERIFICATION_FAILED": "error",
    "INTERNAL": "error",
}
_OWN_EVENTS = ("LOOP_DETECTED", "CAP_EXCEEDED", "KILLED")
_LARGEST_REFUSED_ARGUMENTS = 1 << 20


def record_start(call: Call) -> Steps[None]:
    """On disk before a mutation runs, so that no crash can hide one."""
    run_id = call.scope.id
    entry = {**_describe(call), "stage": "executing"}
    yield from call.gate.runtime.record(run_id.agent, run_id.run, entry, durable=True)
    call.started_seq = entry.get("seq")


def record(call: Call, seconds: float) -> Steps[CallResult]:
    error, run_id, settings = call.error, call.scope.id, call.gate.runtime.policy.audit
    decision = _final_decision(call)
    call.scope.summary[decision.effect] += 1
    entry = _describe(call)
    entry["outcome"] = outcome = _outcome(call)
    entry["latency_ms"] = round(seconds * 1000, 3)
    entry["evaluated_decision"] = decision.effect
    entry["reason"] = (
        masked(error.cause)
        if error
        else " ".join(decision.reasons) or call.tool.classification.reason
    )
    if call.admitted_at:
        entry["counters"] = call.run.counters
    if call.admitted_at and call.usd:
        entry["usd"] = call.usd
    if call.started_seq:
        entry["started_seq"] = call.started_seq
    if decision.origins:
        entry["flow_doubted"] = sorted({masked(origin.argument, 64) for origin in decision.origins})
    if call.is_handed_over:
        entry["handed_over"] = True
    if call.verification:
        entry["verification"] = call.verification
    if error:
        entry["error"] = error_record(error)
    if call.would_refuse:
        entry["would_refuse"] = [error_record(refusal) for refusal in call.would_refuse]
    if call.reports:
        entry["hits"] = hit_records((None, report.verdict) for report in call.reports)
    if call.is_mutation and call.has_run:
        shown = entry["args"]
        target = describe_target(shown) if isinstance(shown, dict) else None
        what = {key: entry.get(key) for key in ("tool", "verb", "upstream", "args")}
        entry["mutation"] = {**what, "target": target, "usd": call.usd or 0}
    if settings.include_results and call.has_run and not (error or call.is_handed_over):
        entry["result"], entry["result_hash"] = _loggable(call, json_form(plain_form(call.value)))
    try:
        # A mutation that somebody else will run has only this entry, so it must be on disk first.
        durable = call.is_handed_over and call.is_mutation and outcome == "ok"
        yield from call.gate.runtime.record(run_id.agent, run_id.run, entry, durable)
    except GuardError as failure:
        raise after_running(call, failure) if call.has_run else failure from failure.__cause__
    is_reported = (
        error is not None and error.code == "UPSTREAM_ERROR" and call.verification != "failed"
    )
    value = call.value if not error or is_reported else None
    return CallResult(not error, value, error, outcome, outcome == "faked", entry, decision)


def announce(call: Call, result: CallResult) -> Steps[None]:
    if call.reports:
        yield from call.gate.texts.tell(call.reports)
    error, entry = call.error, result.entry
    # A request for approval is announced once, when it is made.
    if error and result.outcome in ("blocked", "halted"):
        kind = error.code if error.code in _OWN_EVENTS else "TOOL_DENIED"
        event = CallEvent(kind, entry["run_id"], entry["tool"], entry["ts"], entry, entry["error"])
        yield from call.gate.runtime.announce(event)


def _outcome(call: Call) -> str:
    error = call.error
    if error is None:
        return "suspended" if call.is_suspended else "faked" if call.is_faked else "ok"
    # A refusal from inside a running tool is that tool's failure, unless its executor refused.
    if call.has_run and not (isinstance(error, GuardDenied) and error.decision is call.decision):
        return "error"
    return _OUTCOMES.get(error.code, "blocked")


def _final_decision(call: Call) -> Decision:
    error, decision = call.error, call.decision
    is_refused = isinstance(error, GuardDenied) and error.decision is None
    if decision is None or (
        is_refused and decision.effect != "deny" and not isinstance(error, ApprovalPending)
    ):
        reasons = tuple(error.details.get("reasons") or [error.cause]) if error else ()
        base = decision or Decision("deny", "deny")
        decision = call.decision = msgspec.structs.replace(base, effect="deny", reasons=reasons)
    if isinstance(error, GuardDenied) and is_refused:
        error.decision = decision
    return decision


def _describe(call: Call) -> Entry:
    """The fields that a call's two entries share."""
    tool, decision = call.tool, call.decision
    if call.logged_arguments is None:
        call.logged_arguments = _loggable(call, _arguments(call))
    entry: Entry = {
        "kind": "call",
        "tool": shown_name(tool.name),
        "class": tool.classification.kind,
        "verb": tool.classification.verb,
        "mode": call.mode,
        "args": call.logged_arguments[0],
        "args_hash": call.logged_arguments[1],
    }
    if not call.scope.is_default:
        entry["session_id"] = shown_name(call.scope.id.run)
    if call.upstream:
        entry["upstream"] = shown_name(call.upstream)
    if tool.capability:
        entry["capability"] = tool.capability
    if decision and (tool.capability or decision.reasons):
        entry["risk_score"], entry["policy_result"] = decision.risk_score, decision.policy_result
        entry["reasons"] = list(decision.reasons)
    if call.approved_by:
        entry["approved_by"] = valid_unicode(call.approved_by)
    return entry


def _loggable(call: Call, value: Any) -> tuple[Any, str]:
    settings = call.gate.runtime.policy.audit
    return loggable(value, settings.max_chars, settings.redact, echoes_of(call.vault))


def _arguments(call: Call) -> dict[str, Any]:
    if call.action:
        return call.action.arguments
    with suppress(GuardDenied):
        arguments = json_arguments(call.given)
        encoded(arguments, _LARGEST_REFUSED_ARGUMENTS)
        return arguments
    return {"_unreadable": True}
