"""The `tool_result` rules, applied to what a tool returned or raised."""

from typing import Any

from handrail.content.judge import judge
from handrail.content.redaction import marked_by_segment, redact
from handrail.content.spans import Marked
from handrail.content.structured import Strings
from handrail.content.types import Segment
from handrail.content.verdict import Report
from handrail.guard.call import Call
from handrail.steps import Steps


def apply_result_rules(call: Call, value: Any) -> Steps[tuple[Any, list[Segment]]]:
    """What may be shown of `value`, and the texts in that. A blocked value becomes the refusal.

    Only blocking and one-way rules act here. Restorable redaction waits for the model's edge.
    """
    texts = call.gate.texts
    ctx = texts.runtime.content_context(call.scope, "tool_result", call.tool.name)
    plan = yield from texts.engine.plan(ctx)
    strings = Strings(value, source="tool")
    shown = strings.segments
    if not plan.rules:
        return value, shown
    verdict = yield from judge(plan, ctx, shown)
    if decisive := verdict.decisive:
        call.reports.append(Report(ctx, verdict))
        return decisive.message, []
    if not verdict.firings:
        return value, shown
    marked: list[list[Marked]] = [[] for _ in shown]
    marked_by_segment(verdict, marked)
    one_way = [[span for span in spans if not span[1]] for spans in marked]
    edited, count = redact(shown, one_way, call.vault)
    verdict.firings = [f for f in verdict.firings if f.action != "redact" or one_way[f.segment]]
    call.reports.append(Report(ctx, verdict, count))
    yield from texts.save_vault(call.scope, call.vault)
    shown = [Segment(text, label=old.label) for text, old in zip(edited, shown, strict=True)]
    return strings.replaced(edited) if count else value, shown
