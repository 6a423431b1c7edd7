"""The step that admits a call: the loop breaker, the caps and its approval, in one transaction."""

import time

from handrail.calls.approvals import Grant, Queue
from handrail.calls.caps import RateWindow, rate_key
from handrail.calls.loops import is_copy, loop_key, note_call
from handrail.calls.state import Rows, Run, parse
from handrail.engine.kill import KILL_KEY
from handrail.engine.tool.call import Admission, Call, Progress
from handrail.engine.tool.running import Arguments
from handrail.engine.tool.standing import check_live
from handrail.errors import GuardDenied, GuardError
from handrail.steps import Steps

_A_MOMENT_S = 0.002
_MOST_PUT_TO_USER = 16


class _ApprovalGone(GuardError):
    """Undoes the transaction in which it is raised."""

    def __init__(self) -> None:
        super().__init__("INTERNAL", "The approval was used by another call.", "Ask again.")


def _loop_key(call: Call, arguments: Arguments) -> tuple[str | None, bool]:
    """The call's key, and whether it counts as another occurrence."""
    runtime, tool, turns = call.services.runtime, call.tool, call.run.user_turns
    if not runtime.breaks_loops:
        return None, False
    turn, copies, values = "", call.earlier_copies, arguments.action.arguments
    if turns and turns.expected:
        turn, in_reply = turns.take(tool.name, arguments.values, call.run.is_session)
        copies = in_reply if turn else copies
    counts = not (copies and is_copy(tool, values, copies, runtime.policy.loop))
    return loop_key(runtime.key, tool.name, values, runtime.policy.loop, turn), counts


def call_hash(call: Call, values: dict[str, object]) -> str:
    """The same for a call that a host was permitted, and for the result that it reports."""
    return call.services.runtime.key.digest(repr((call.tool.name, sorted(values.items()))))[:32]


def admit(call: Call, arguments: Arguments, progress: Progress) -> Steps[Admission | None]:
    """Check and reserve atomically. None if the call's approval is no longer there to use."""
    (key, counts), now = _loop_key(call, arguments), time.time()
    try:
        outcome = yield from call.services.runtime.write(
            lambda rows: _admit(call, progress, key, counts, rows, now),
            durable=progress.consent.permit is not None,
        )
    except _ApprovalGone:
        return None
    if isinstance(outcome, GuardDenied):
        raise outcome
    return Admission(now, outcome, key)


def _admit(
    call: Call, progress: Progress, key: str | None, counts: bool, rows: Rows, now: float
) -> Run | GuardDenied:
    """A refusal is returned, not raised, because the loop window keeps refused calls too."""
    runtime, run_id, tool, enforcer = (
        call.services.runtime,
        call.run.id,
        call.tool,
        progress.enforcer,
    )
    limits = runtime.policy.limits
    rate = rate_key(limits.rate_limit_scope, run_id)
    kill, stored_run, stored_rate = rows.get(KILL_KEY, call.run.key, rate)
    # Time has passed since these were first checked, perhaps waiting for a person.
    if (kill or now - progress.began_at > _A_MOMENT_S) and (killed := runtime.kill.state(kill)):
        return killed.refusal()
    state = parse(stored_run, Run) or Run()
    check_live(call, state)
    if call.is_resumed:
        return state
    window = RateWindow(stored_rate, now) if runtime.is_strict else None
    if window:
        enforcer.refuse(window.refusal(limits.max_calls_per_minute))

    refusal, observes = None, enforcer.observes
    if key:
        past = call.loop_window or state
        refusal = note_call(past, tool.name, key, tool.max_repeats, runtime.policy.loop, counts)
    if observes or not refusal:
        amounts = (
            tool.counters if progress.usd is None else {**tool.counters, "spend_usd": progress.usd}
        )
        excess = enforcer.standing.budget.charge(
            rows, state, run_id, amounts, now, faked=enforcer.is_faked, force=observes
        )
        refusal = refusal or excess
    if not refusal:
        _note_consent(call, progress, rows, state)
    run_id.save(rows, state, now)
    if refusal and not observes:
        return refusal
    enforcer.refuse(refusal)

    if (permit := progress.consent.permit) and not Queue(rows, runtime.key).consume(permit):
        raise _ApprovalGone
    if window:
        window.count(rows, rate)
    return state


def _note_consent(call: Call, progress: Progress, rows: Rows, state: Run) -> None:
    """Flow control does not ask twice about what a person has approved in a run."""
    flow, consent, read, decision = (
        call.services.flow,
        progress.consent,
        progress.arguments,
        progress.decision,
    )
    if not (flow and call.run.is_session and read and decision and decision.effect == "ask"):
        return
    # Whoever gave a grant for a whole tool has not seen this call.
    is_blanket = isinstance(consent.permit, Grant) and consent.permit.scope != "action"
    if consent.by and not is_blanket:
        flow.add(rows, call.run, state, flow.approval(call.tool, read.values))
    elif (
        call.host_asks
        and decision.origins
        and not (progress.enforcer.observes or progress.enforcer.is_faked)
    ):
        state.put_to_user = [
            *state.put_to_user[1 - _MOST_PUT_TO_USER :],
            call_hash(call, read.values),
        ]
