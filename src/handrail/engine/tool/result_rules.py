"""What a tool returned or raised: the `tool_result` rules, and what the session notes of it."""

from functools import lru_cache
from typing import Any

from handrail.calls.flow.history import Shown
from handrail.calls.flow.pages import Page
from handrail.content.exemptions import Exemptions
from handrail.content.judge import judge
from handrail.content.plan import Plan
from handrail.content.reader import Reader
from handrail.content.redaction import marked_by_segment, redact
from handrail.content.scanning import apply
from handrail.content.spans import Marked
from handrail.content.structured import Strings
from handrail.content.types import Segment
from handrail.content.verdict import Report, Verdict
from handrail.detect import SecretDetector
from handrail.engine.tool.call import Call
from handrail.steps import Steps

_SECRETS = SecretDetector()


class _Unstored:
    def __init__(self, shown: Shown) -> None:
        self._shown = shown

    def pages(self) -> Steps[list[Page]]:
        yield from ()
        return [self._shown.page]


def take_in(call: Call, value: Any) -> Steps[Any]:
    """What may be shown of `value`. The call keeps what its session must note."""
    flow, is_withheld, released = call.gate.flow, False, value
    if value is not None:
        value, released, is_withheld = yield from _apply_rules(call, value)
    if flow:
        is_own = call.is_faked or is_withheld
        seen = flow.shown(call.tool, call.arguments or {}, None if is_own else value)
        if seen.reading.taints or seen.reading.vouched or call.is_mutation:
            call.scope.remember(seen)
            if call.scope.stores_late:
                call.scope.unstored[_Unstored(seen)] = None
                call.scope.is_known_tainted |= seen.reading.taints
            elif not call.scope.is_default:
                call.page = seen.page
    return released


def _apply_rules(call: Call, value: Any) -> Steps[tuple[Any, Any, bool]]:
    """`value` after the blocking and one-way rules, what is released, and whether it was blocked.

    The first two differ only at a model's edge, where restorable redaction follows.
    """
    texts, scope = call.gate.texts, call.scope
    ctx = texts.runtime.content_context(scope, "tool_result", call.tool.name)
    plan = yield from texts.engine.plan(ctx)
    strings = Strings(value, source="tool")
    segments = strings.segments
    verdict = (yield from judge(plan, ctx, segments)) if plan.rules else Verdict(ctx.stage, (), [])
    if decisive := verdict.decisive:
        call.reports.append(Report(ctx, verdict))
        return decisive.message, decisive.message, True
    edited, count = [segment.text for segment in segments], 0
    hidden = apply(plan, verdict, segments, call.vault, 0) if scope.is_edge else None
    if verdict.firings:
        marked: list[list[Marked]] = [[] for _ in segments]
        marked_by_segment(verdict, marked)
        one_way = [[span for span in spans if not span[1]] for spans in marked]
        edited, count = redact(segments, one_way, call.vault)
        if not hidden:
            verdict.firings = [
                f for f in verdict.firings if f.action != "redact" or one_way[f.segment]
            ]
        call.reports.append(Report(ctx, verdict, hidden.redactions if hidden else count))
    if not (hidden and hidden.redactions):
        hidden = None
    shown = hidden.texts if hidden else edited
    if (count or hidden) and (renames := (yield from texts.share_vault(scope, call.vault))):
        edited, shown = list(map(renames.apply, edited)), list(map(renames.apply, shown))
    call.saw_secret = _shows_secret(plan, verdict, segments, shown)
    value = strings.replaced(edited) if count else value
    return value, strings.replaced(shown) if hidden else value, False


def _shows_secret(plan: Plan, verdict: Verdict, segments: list[Segment], shown: list[str]) -> bool:
    read = _secret_reader(plan.exemptions).read
    # Text in which the rules' own search found no secret need not be searched again.
    place = plan.reader.place_of(_SECRETS)
    return any(
        (reading := read(Segment(text, label=segments[index].label))) and reading[0]
        for index, text in enumerate(shown)
        if place is None or (verdict.readings[index] and verdict.readings[index][place])
    )


@lru_cache(maxsize=8)
def _secret_reader(exemptions: Exemptions | None) -> Reader:
    return Reader([_SECRETS], exemptions)
