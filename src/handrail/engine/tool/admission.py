"""The two steps that change shared state: admitting a call, and settling it afterwards."""

import time

from handrail.calls import approvals
from handrail.calls.caps import RateWindow, rate_key
from handrail.calls.loops import loop_key, note_call, note_result, result_key
from handrail.calls.state import Rows, Run, parse
from handrail.engine.kill import KILL_KEY
from handrail.engine.tool.call import Call
from handrail.engine.tool.checks import check_live
from handrail.engine.tool.failures import after_running
from handrail.errors import GuardDenied, GuardError
from handrail.steps import Steps

_A_MOMENT_S = 0.002


class _ApprovalGone(GuardError):
    """Undoes the transaction in which it is raised."""

    def __init__(self) -> None:
        super().__init__("INTERNAL", "The approval was used by another call.", "Ask again.")


def admit(call: Call) -> Steps[bool]:
    """Check and reserve atomically. False if the call's approval is no longer there to use."""
    runtime, arguments = call.gate.runtime, call.action.arguments
    if runtime.breaks_loops:
        call.loop_key = loop_key(call.tool.name, arguments, runtime.policy.loop)
    now = time.time()
    try:
        refusal = yield from runtime.write(
            lambda rows: _admit(call, rows, now), durable=call.permit is not None
        )
    except _ApprovalGone:
        call.permit = call.approved_by = None
        return False
    if refusal:
        raise refusal
    call.admitted_at = now
    return True


def _admit(call: Call, rows: Rows, now: float) -> GuardDenied | None:
    """A refusal is returned, not raised, because the loop window keeps refused calls too."""
    runtime, run_id, tool = call.gate.runtime, call.scope.id, call.tool
    limits = runtime.policy.limits
    rate = rate_key(limits.rate_limit_scope, run_id)
    kill, stored_run, stored_rate = rows.get(KILL_KEY, call.scope.key, rate)
    # Time has passed since these were first checked, perhaps waiting for a person.
    if (kill or now - call.began_at > _A_MOMENT_S) and (killed := runtime.kill.state(kill)):
        return killed.refusal()
    run = call.run = parse(stored_run, Run) or Run()
    check_live(call, run)
    if call.is_resumed:
        return None
    window = RateWindow(stored_rate, now) if runtime.is_strict else None
    if window:
        call.refuse(window.refusal(limits.max_calls_per_minute))

    observes = call.mode == "observe"
    refusal = None
    if call.loop_key:
        refusal = note_call(
            call.history or run, tool.name, call.loop_key, tool.max_repeats, runtime.policy.loop
        )
    if observes or not refusal:
        amounts = tool.counters if call.usd is None else {**tool.counters, "spend_usd": call.usd}
        excess = call.budget.charge(
            rows, run, run_id, amounts, now, faked=call.is_faked, force=observes
        )
        refusal = refusal or excess
    run_id.save(rows, run, now)
    if refusal and not observes:
        return refusal
    call.refuse(refusal)
    if call.permit and not approvals.consume(rows, call.permit, now):
        raise _ApprovalGone
    if window:
        window.count(rows, rate)
    return None


def settle(call: Call) -> Steps[None]:
    """A call with nothing to settle costs no second transaction."""
    error, reserved = call.error, call.usd or 0
    is_denial = bool(
        error and error.code == "TOOL_DENIED" and not (call.has_run or error.retryable)
    )
    corrections: dict[str, float] = {}
    if call.admitted_at and not call.has_run:
        corrections = {name: -amount for name, amount in call.tool.counters.items()}
    if call.admitted_at:
        failed = not call.has_run or (error is not None and call.verification != "failed")
        call.usd = None if failed else call.usd if call.reported_usd is None else call.reported_usd
        if (call.usd or 0) != reserved:
            corrections["spend_usd"] = (call.usd or 0) - reserved
    key = call.loop_key if call.has_run and not call.is_handed_over else None
    # A read's first result matters only if its next repeat could be its last.
    notes_result = key and (
        call.is_mutation or call.tool.max_repeats <= 3 or call.run.window.count(key) > 1
    )
    is_news = call.page or (call.saw_secret and not call.run.saw_secret)
    if not (corrections or notes_result or is_denial or call.halts or is_news):
        return
    outcome = error.cause if error else "" if call.is_faked else call.value
    result_hash = result_key(call.tool, call.action.arguments, outcome) if notes_result else ""

    def work(rows: Rows) -> None:
        run_id = call.scope.id
        run = run_id.load(rows)
        if corrections and call.admitted_at:
            call.budget.charge(
                rows, run, run_id, corrections, call.admitted_at, faked=call.is_faked, force=True
            )
        if key and notes_result:
            note_result(run, key, result_hash, call.is_mutation and not error)
        run.denials += is_denial
        run.saw_secret |= call.saw_secret
        if call.page and call.gate.flow:
            call.gate.flow.add(rows, call.scope, [call.page], time.time())
            run.tainted |= call.page.taints
        if call.halts:
            run.halted = f"'{call.tool.name}' failed and may have left its work half done"
        run_id.save(rows, run, time.time())
        call.run = run

    try:
        yield from call.gate.runtime.write(work)
    except GuardError as failure:
        # The entry must still be written. A refusal stays a refusal; a result is withheld.
        if call.has_run:
            call.error = after_running(call, failure)
