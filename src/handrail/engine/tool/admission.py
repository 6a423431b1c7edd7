"""The step that admits a call: the loop breaker, the caps and its approval, in one transaction."""

import time

from handrail.calls.approvals import Queue
from handrail.calls.caps import RateWindow, rate_key
from handrail.calls.loops import loop_key, note_call
from handrail.calls.state import Rows, Run, parse
from handrail.engine.kill import KILL_KEY
from handrail.engine.tool.call import Admission, Call, Progress
from handrail.engine.tool.running import Arguments
from handrail.engine.tool.standing import check_live
from handrail.errors import GuardDenied, GuardError
from handrail.steps import Steps

_A_MOMENT_S = 0.002


class _ApprovalGone(GuardError):
    """Undoes the transaction in which it is raised."""

    def __init__(self) -> None:
        super().__init__("INTERNAL", "The approval was used by another call.", "Ask again.")


def loop_key_of(call: Call, arguments: dict[str, object]) -> str | None:
    runtime = call.services.runtime
    return (
        loop_key(runtime.key, call.tool.name, arguments, runtime.policy.loop)
        if runtime.breaks_loops
        else None
    )


def admit(call: Call, arguments: Arguments, progress: Progress) -> Steps[Admission | None]:
    """Check and reserve atomically. None if the call's approval is no longer there to use."""
    key, now = loop_key_of(call, arguments.action.arguments), time.time()
    try:
        outcome = yield from call.services.runtime.write(
            lambda rows: _admit(call, progress, key, rows, now),
            durable=progress.consent.permit is not None,
        )
    except _ApprovalGone:
        return None
    if isinstance(outcome, GuardDenied):
        raise outcome
    return Admission(now, outcome, key)


def _admit(
    call: Call, progress: Progress, key: str | None, rows: Rows, now: float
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
        refusal = note_call(
            call.loop_window or state, tool.name, key, tool.max_repeats, runtime.policy.loop
        )
    if observes or not refusal:
        amounts = (
            tool.counters if progress.usd is None else {**tool.counters, "spend_usd": progress.usd}
        )
        excess = enforcer.standing.budget.charge(
            rows, state, run_id, amounts, now, faked=enforcer.is_faked, force=observes
        )
        refusal = refusal or excess
    run_id.save(rows, state, now)
    if refusal and not observes:
        return refusal
    enforcer.refuse(refusal)

    if (permit := progress.consent.permit) and not Queue(rows, runtime.key).consume(permit):
        raise _ApprovalGone
    if window:
        window.count(rows, rate)
    return state
