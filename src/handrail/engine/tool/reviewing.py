"""The end of the pipeline alone, for the result of a call that somebody else ran."""

from typing import Any

from handrail.audit.entries import hit_records, shown_name
from handrail.calls.action import Action
from handrail.calls.arguments import json_arguments
from handrail.calls.loops import loop_key
from handrail.engine.tool import admission
from handrail.engine.tool.call import Call
from handrail.engine.tool.result_rules import take_in
from handrail.steps import Steps


def review(call: Call, value: Any) -> Steps[Any]:
    runtime, tool, run_id = call.gate.runtime, call.tool, call.scope.id
    call.arguments = json_arguments(call.given)
    canonical = tool.roles.renamed(call.arguments)
    call.action = Action(tool.name, tool.capability, canonical, runtime.context)
    call.is_handed_over, call.has_run = False, True
    if not call.scope.is_default:
        call.vault = yield from call.gate.texts.load_vault(call.scope)
    if runtime.breaks_loops:
        call.loop_key = loop_key(tool.name, canonical, runtime.policy.loop)
        call.run = yield from runtime.read(run_id.load)
    call.value = yield from take_in(call, value)
    yield from admission.settle(call)
    if call.error:
        raise call.error
    if hits := hit_records((tool.name, report.verdict) for report in call.reports):
        is_withheld = any(report.verdict.decisive for report in call.reports)
        entry = {"kind": "content", "tool": shown_name(tool.name), "hits": hits}
        entry["outcome"] = "blocked" if is_withheld else "ok"
        yield from runtime.record(run_id.agent, run_id.run, entry)
        yield from call.gate.texts.tell(call.reports)
    return call.value
