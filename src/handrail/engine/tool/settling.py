"""The step that settles a call: its spend, its result for the loop breaker, taint and halts."""

import time
from typing import NamedTuple

from handrail.calls.loops import note_result, result_key
from handrail.calls.state import Rows, Run
from handrail.engine.tool.call import Call, Progress
from handrail.errors import GuardError
from handrail.steps import Steps


class Settlement(NamedTuple):
    """What the call cost in the end, and the state that it left its run in."""

    usd: float | None
    state: Run
    failure: GuardError | None = None
    """The store's, which must not keep the entry from being written."""


def settle(call: Call, progress: Progress, error: GuardError | None) -> Steps[Settlement]:
    """A call with nothing to settle costs no second transaction."""
    admission, execution, result, tool = (
        progress.admission,
        progress.execution,
        progress.result,
        call.tool,
    )
    state = admission.state if admission else progress.state
    # A tool that was stopped midway keeps its spend, which a failed one gets back.
    error = None if execution.is_cut_short else error
    is_denial = bool(
        error and error.code == "TOOL_DENIED" and not (execution.has_run or error.retryable)
    )
    usd, corrections = None, dict[str, float]()
    if admission:
        if not execution.has_run:
            corrections = {name: -amount for name, amount in tool.counters.items()}
        elif error is None or execution.verification == "failed":
            usd = progress.usd if execution.reported_usd is None else execution.reported_usd
        if (usd or 0) != (progress.usd or 0):
            corrections["spend_usd"] = (usd or 0) - (progress.usd or 0)
    key = (
        admission.loop_key if admission and execution.has_run and not call.runs_elsewhere else None
    )
    # A read's first result matters only if its next repeat could be its last.
    if key and not (call.is_mutation or tool.max_repeats <= 3 or state.window.count(key) > 1):
        key = None
    is_news = result.flow_records or (result.shows_secret and not state.saw_secret)
    if not (corrections or key or is_denial or execution.halts or is_news):
        return Settlement(usd, state)

    runtime, run_id, enforcer, result_hash = (
        call.services.runtime,
        call.run.id,
        progress.enforcer,
        "",
    )
    if key and progress.arguments:
        outcome = error.cause if error else "" if enforcer.is_faked else result.value
        result_hash = result_key(runtime.key, tool, progress.arguments.action.arguments, outcome)

    def work(rows: Rows) -> Run:
        state = run_id.load(rows)
        if corrections and admission:
            enforcer.standing.budget.charge(
                rows, state, run_id, corrections, admission.at, faked=enforcer.is_faked, force=True
            )
        if key:
            note_result(state, key, result_hash, call.is_mutation and not error)
        state.denials += is_denial
        state.saw_secret |= result.shows_secret
        if result.flow_records and call.services.flow:
            call.services.flow.add(rows, call.run, state, result.flow_records)
        if execution.halts:
            state.halted = f"'{tool.name}' failed and may have left its work half done"
        run_id.save(rows, state, time.time())
        return state

    try:
        return Settlement(usd, (yield from runtime.write(work)))
    except GuardError as failure:
        return Settlement(usd, state, failure)
