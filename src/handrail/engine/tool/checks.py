"""The steps that judge a call without changing anything."""

import time
from typing import Any

from msgspec.structs import replace

from handrail.audit.entries import masked
from handrail.calls import agents
from handrail.calls.action import Action
from handrail.calls.approvals import Origin
from handrail.calls.arguments import encoded, json_arguments
from handrail.calls.caps import Budget, RateWindow, rate_key
from handrail.calls.judge import consult
from handrail.calls.risk import Assessment
from handrail.calls.roles import invalid, targets_of
from handrail.calls.spend import estimate
from handrail.calls.state import Run, parse
from handrail.content.judge import judge
from handrail.content.restoring import restore_answer
from handrail.content.scanning import apply
from handrail.content.structured import Strings, edit_strings
from handrail.content.vault import ONE_WAY, PLACEHOLDER
from handrail.content.verdict import Report
from handrail.detect import PiiDetector
from handrail.engine.kill import KILL_KEY
from handrail.engine.tool.call import Call
from handrail.errors import GuardDenied, denied
from handrail.steps import Steps

_ARGUMENT_BYTES = 8 << 20


def wait_for_turn(call: Call) -> Steps[None]:
    """A session's mutations run in order. The default one serves many users, so few need wait."""
    is_verified = call.registered and call.registered.verifier
    if is_verified or (call.is_mutation and not call.scope.is_default):
        call.turn = call.scope.turns.join()
        if call.turn:
            gate = call.gate
            # The call ahead may spend this long on its approval before its tool starts.
            asking = gate.approval_timeout if gate.approval else gate.runtime.policy.approval.wait_s
            yield from call.turn.wait(gate.turn_timeout + asking)


def check_standing(call: Call) -> Steps[None]:
    runtime, run_id = call.gate.runtime, call.scope.id
    policy = runtime.policy
    call.mode = runtime.mode
    keys = (
        KILL_KEY,
        agents.agent_key(run_id.agent),
        call.scope.key,
        rate_key(policy.limits.rate_limit_scope, run_id),
    )
    kill, record, run, rate = yield from runtime.read(lambda rows: rows.get(*keys))
    if killed := runtime.kill.state(kill):
        raise killed.refusal()
    agent = agents.identify(run_id.agent, policy, parse(record, agents.KeyRecord))
    call.mode = (agent and agent.mode) or runtime.mode
    call.budget = Budget.of(policy.caps, agent)
    call.refuse(agents.scope_refusal(call.tool, agent, call.upstream))
    if not (call.registered or call.execute or call.is_handed_over):
        raise denied(
            f"There is no tool called '{call.tool.name}'.",
            "Call one of the tools on offer.",
            "UNKNOWN_TOOL",
        )
    call.run = parse(run, Run) or call.run
    check_live(call, call.run)
    if runtime.is_strict:
        call.refuse(RateWindow(rate, time.time()).refusal(policy.limits.max_calls_per_minute))


def check_live(call: Call, run: Run) -> None:
    if run.cancelled or call.is_abandoned:
        raise denied("The run was cancelled.", "Stop here.", "CANCELLED")
    if run.halted:
        raise denied(f"This session is halted, because {run.halted}.", "Stop, and tell the user.")


def check_arguments(call: Call) -> Steps[None]:
    arguments = json_arguments(call.given)
    if not call.scope.is_default:
        call.vault = yield from call.gate.texts.load_vault(call.scope)
    if restores := call.vault.values and call.tool.restores:
        trusted = call.gate.runtime.assessor.rules.allows_host
        arguments = edit_strings(
            arguments, lambda text, _: restore_answer(text, call.vault, trusted)
        )
    _accept(call, arguments)
    if call.is_mutation or restores or call.targets.hosts:
        _refuse_placeholders(call, arguments)


def _accept(call: Call, arguments: dict[str, Any]) -> None:
    runtime, tool, registered = call.gate.runtime, call.tool, call.registered
    limits = runtime.policy.limits if runtime.is_strict else None
    data = encoded(arguments, limits.max_argument_bytes if limits else _ARGUMENT_BYTES)
    call.arguments = arguments
    if registered:
        call.keywords = registered.signature.validate(data)
        arguments = registered.signature.defaults | arguments
    call.targets = targets_of(
        tool.roles, arguments, limits.max_recipients_per_action if limits else None
    )
    canonical = tool.roles.renamed(arguments)
    run_id = call.scope.id
    call.action = Action(
        tool.name, tool.capability, canonical, runtime.context, run_id.agent, run_id.run
    )


def _refuse_placeholders(call: Call, arguments: dict[str, Any]) -> None:
    """Or an agent would write `[REDACTED_...]` over the value that it stands for."""
    for name, value in arguments.items():
        for match in PLACEHOLDER.finditer(value if type(value) is str else str(value)):
            if _stands_for_a_value(call, match[0], match[1]):
                raise invalid(
                    masked(name, 64),
                    f"holds {match[0]}, which stands for a hidden value "
                    "that cannot be put back here",
                    "Leave that part untouched or out, or ask the user to do this step.",
                )


def _stands_for_a_value(call: Call, placeholder: str, label: str) -> bool:
    """A read may look for a one-way placeholder, but a URL left unrestored is a wrong URL."""
    if not call.scope.is_default:
        vault = call.vault
        return vault.has_issued(placeholder) and (call.is_mutation or placeholder in vault.values)
    # There is no vault to ask. A file may well mention [EMAIL_1], but nobody means to send it.
    if label.startswith(ONE_WAY):
        return call.is_mutation
    goes_out = call.tool.is_outbound or bool(call.targets.hosts)
    return goes_out and call.tool.restores and label.lower() in PiiDetector.types


def check_class(call: Call) -> None:
    tool = call.tool
    call.is_faked = tool.is_always_faked or (call.mode == "dry-run" and call.is_mutation)
    if tool.kind == "unknown" and not call.is_faked:
        reason = (
            f"Nothing says whether '{tool.name}' reads or writes, and the policy blocks such tools."
        )
        call.refuse(denied(reason, "Use another tool, or ask the operator to classify this one."))


def check_content(call: Call) -> Steps[None]:
    texts = call.gate.texts
    ctx = texts.runtime.content_context(call.scope, "tool_args", call.tool.name)
    plan = yield from texts.engine.plan(ctx)
    if not plan.rules:
        return
    started, strings = time.perf_counter(), Strings(call.arguments)
    verdict = yield from judge(plan, ctx, strings.segments, ask=False)
    if not verdict.firings:
        return
    # Redactions hold even for a call that goes on to be approved, or is only observed.
    result = apply(plan, replace(verdict, refusal=None), strings.segments, call.vault, started)
    call.reports.append(Report(ctx, verdict, result.redactions, result.latency_ms))
    if (error := verdict.error()) and verdict.refusal:
        rule, segment = verdict.refusal.rule, verdict.refusal.segment
        where = strings.segments[segment].label if rule.detectors and strings.segments else ""
        named = f" in argument '{masked(where, 64)}'" if where else ""
        found = ", ".join(verdict.categories)
        reason = f"{error.cause} Rule '{rule.name}' matched {found}{named}."
        if error.code == "CHECK_FAILED":
            call.refuse(denied(error.cause, error.fix, error.code, retryable=True))
        elif verdict.action == "block":
            call.refuse(denied(reason, "Call again without that content."))
        else:
            call.content_doubts.append(reason)
    if result.redactions:
        _accept(call, strings.replaced(result.texts))


def _check_flow(call: Call, found: Assessment) -> Steps[tuple[Origin, ...]]:
    flow = call.gate.flow
    if not flow or found.policy_result == "deny":
        return ()
    doubts = yield from flow.check(
        call.scope, call.run.tainted, call.tool, call.arguments or {}, found.matched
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


def check_policy(call: Call) -> Steps[None]:
    gate, tool = call.gate, call.tool
    found = gate.runtime.assessor.assess(tool, call.action, call.targets)
    found.doubts += call.content_doubts
    origins = yield from _check_flow(call, found)
    decision = found.decide(call.run.saw_secret, call.run.denials)
    if gate.judge and decision.policy_result != "deny" and not decision.is_hard_denial:
        yield from consult(gate.judge, call.action, found)
        decision = found.decide(call.run.saw_secret, call.run.denials)
    call.decision = replace(decision, origins=origins) if origins else decision
    if decision.effect == "deny":
        refusal = GuardDenied(
            "TOOL_DENIED",
            " ".join(decision.reasons),
            "Do not retry or work around this. Change what is named, or tell the user.",
            details={"reasons": list(decision.reasons)},
        )
        if decision.is_hard_denial:
            raise refusal
        call.refuse(refusal)
    try:
        call.usd = estimate(
            tool, call.arguments or {}, gate.runtime.policy.spend, call.budget.caps_spend
        )
    except GuardDenied as refusal:
        call.refuse(refusal)
