"""The end of the pipeline alone, for the result of a call that somebody else ran."""

from functools import partial
from typing import Any

from handrail.audit.entries import hit_records, shown_name
from handrail.calls.action import Action
from handrail.calls.arguments import json_arguments
from handrail.calls.loops import loop_key
from handrail.calls.roles import Targets
from handrail.engine.tool.admission import call_hash
from handrail.engine.tool.call import Admission, Call, Execution, Result
from handrail.engine.tool.failures import after_running
from handrail.engine.tool.pipeline import begin
from handrail.engine.tool.results import screen_result
from handrail.engine.tool.running import Arguments
from handrail.engine.tool.settling import settle
from handrail.steps import Steps


def review(call: Call, value: Any) -> Steps[Result]:
    services, tool, run_id, progress = call.services, call.tool, call.run.id, begin(call)
    runtime, values = services.runtime, json_arguments(call.given)
    yield from runtime.unlock()
    action = Action(tool.name, tool.capability, tool.roles.renamed(values), runtime.context)
    progress.arguments, progress.execution = (
        Arguments(values, {}, action, Targets([], [], [])),
        Execution(has_run=True),
    )
    progress.vault = yield from services.vaults.load(call.run)
    state = yield from runtime.read(run_id.load)
    if runtime.breaks_loops:
        turns = call.run.user_turns
        key_in = partial(loop_key, runtime.key, tool.name, action.arguments, runtime.policy.loop)
        # A call that a reply asked for was admitted under its turn's key.
        key = key_in(turns.latest) if turns else ""
        key = key if key in state.window else key_in()
        progress.admission = Admission(progress.began_at, state, key)
    progress.result = yield from screen_result(call, values, progress, value)
    if services.flow and state.put_to_user and call_hash(call, values) in state.put_to_user:
        progress.result.flow_records += services.flow.approval(tool, values)
    if failure := (yield from settle(call, progress, None)).failure:
        raise after_running(tool.name, failure)
    if hits := hit_records((tool.name, report.verdict) for report in progress.reports):
        entry = {"kind": "content", "tool": shown_name(tool.name), "hits": hits}
        entry["outcome"] = "blocked" if progress.result.is_withheld else "ok"
        yield from runtime.record(run_id.agent, run_id.run, entry)
        yield from services.screener.tell(progress.reports)
    return progress.result
