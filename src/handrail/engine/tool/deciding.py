"""The steps that decide on a call: its class, rules and risk, flow control, the judge and its price."""

from typing import Any

from msgspec.structs import replace

from handrail.calls.approvals import Origin
from handrail.calls.decision import Decision
from handrail.calls.judge import consult
from handrail.calls.risk import Assessment
from handrail.calls.spend import estimate
from handrail.calls.sql.arguments import sql_of
from handrail.calls.state import Run
from handrail.calls.tool import acting_as, running_sql
from handrail.engine.tool.call import Call, Enforcer, Progress
from handrail.engine.tool.running import Arguments
from handrail.errors import GuardDenied, denied
from handrail.steps import Steps


def classify_by_sql(call: Call, progress: Progress, arguments: Any) -> None:
    """A call that holds SQL is of that SQL's class. A reviewer's edit may change it."""
    before = progress.sql
    sql = progress.sql = sql_of(call.tool.sql, arguments, before)
    if not (sql or before):
        return
    policy, enforcer = call.services.runtime.policy, progress.enforcer
    call.tool = (
        running_sql(call.tool, sql, policy) if sql else acting_as(call.tool, "write", policy)
    )
    enforcer.is_faked |= enforcer.standing.mode == "dry-run" and call.is_mutation


def check_class(call: Call, enforcer: Enforcer) -> None:
    if call.tool.kind == "unknown" and not enforcer.is_faked:
        name = call.tool.name
        reason = f"Nothing says whether '{name}' reads or writes, and the policy blocks such tools."
        enforcer.refuse(
            denied(reason, "Use another tool, or ask the operator to classify this one.")
        )


def decide(
    call: Call, arguments: Arguments, progress: Progress, doubts: list[str]
) -> Steps[Decision]:
    """`doubts` are the reasons for asking that earlier steps found."""
    services, state, assessor = call.services, progress.state, call.services.runtime.assessor
    found = assessor.assess(call.tool, arguments.action, arguments.targets, progress.sql)
    found.doubts += doubts
    origins = yield from _check_flow(call, arguments, state, found)
    decision = found.decide(state.saw_secret, state.denials)
    if services.judge and decision.policy_result != "deny" and not decision.is_hard_denial:
        yield from consult(services.judge, arguments.action, found)
        decision = found.decide(state.saw_secret, state.denials)
    return replace(decision, origins=origins) if origins else decision


def enforce(decision: Decision, enforcer: Enforcer) -> None:
    if decision.effect == "deny":
        refusal = GuardDenied(
            "TOOL_DENIED",
            " ".join(decision.reasons),
            "Do not retry or work around this. Change what is named, or tell the user.",
            details={"reasons": list(decision.reasons)},
        )
        if decision.is_hard_denial:
            raise refusal
        enforcer.refuse(refusal)


def price(call: Call, arguments: Arguments, enforcer: Enforcer) -> float | None:
    settings, is_capped = call.services.runtime.policy.spend, enforcer.standing.budget.caps_spend
    try:
        return estimate(call.tool, arguments.values, settings, is_capped)
    except GuardDenied as refusal:
        enforcer.refuse(refusal)
        return None


def _check_flow(
    call: Call, arguments: Arguments, state: Run, found: Assessment
) -> Steps[tuple[Origin, ...]]:
    flow = call.services.flow
    if not flow or found.policy_result == "deny":
        return ()
    doubts = yield from flow.check(
        call.run, state.tainted, call.tool, arguments.values, found.matched
    )
    reasons = list(dict.fromkeys(doubt.reason for doubt in doubts))
    match flow.settings.action:
        case "log":
            found.notes += reasons
            return ()
        case "ask":
            found.doubts += reasons
        case "deny":
            for reason in reasons:
                found.rule("deny", reason)
    return tuple(doubt.origin for doubt in doubts)
