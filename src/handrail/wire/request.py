"""Guards a request on its way to the model, in place."""

import logging
from collections import defaultdict
from time import perf_counter

from msgspec.structs import replace

from handrail.content.judge import judge
from handrail.content.redaction import find_echoes, marked_by_segment, redact, typed_placeholders
from handrail.content.spans import Marked
from handrail.content.types import Segment
from handrail.content.verdict import Report
from handrail.detect import Finding, tool_text
from handrail.errors import unreadable
from handrail.steps import Steps
from handrail.wire.codec import Codec, step_of
from handrail.wire.exchange import Exchange
from handrail.wire.slots import Json, Origin, Slot, SlotTexts


def guard_request(exchange: Exchange, codec: Codec, body: Json) -> Steps[list[Slot]]:
    """Every verdict is reached before any edit, so placeholders number in order of appearance."""
    started = perf_counter()
    yield from _screen_definitions(exchange, codec, body)
    slots = codec.request_slots(body)
    exchange.ctx.step = step_of(slots)
    texts = SlotTexts(
        s for s in slots if s.form != "signed" or s.holder[s.key] not in exchange.signed
    )
    segments = list(texts.segments)
    marked: list[list[Marked]] = [[] for _ in segments]

    results: dict[Origin, list[int]] = defaultdict(list)
    for index, origin in enumerate(slot.origin for slot in texts.owners):
        if origin.kind == "result":
            results[origin].append(index)
    judged: dict[int, frozenset[str]] = {}
    for origin, indexes in results.items():
        rules = yield from _judge_result(exchange, origin, indexes, segments, marked)
        judged |= dict.fromkeys(indexes, rules)

    ctx = exchange.at("llm_request")
    plan = yield from exchange.engine.plan(ctx)
    if plan.rules and not exchange.passes_media and any(slot.form == "media" for slot in slots):
        raise unreadable(
            "The request holds an image, a sound, a file or tokens, "
            "which content rules cannot read.",
            "To send such parts unread, set passthrough.media to true in the policy.",
        )
    verdict = yield from judge(plan, ctx, segments, remember=True, judged=judged)
    if verdict.refusal:
        exchange.enforce(Report(ctx, verdict))
    marked_by_segment(verdict, marked)
    vault = exchange.vault
    echoes = find_echoes(segments, marked, vault)
    edited, count = redact(segments, marked, vault, typed_placeholders(verdict), echoes)
    texts.write(edited)
    exchange.sent = set(edited)
    # Signed text that this process did not see arrive, and that holds a value, can only be left out.
    if unsendable := [
        s for s, spans in zip(texts.owners, marked, strict=True) if spans and s.form == "signed"
    ]:
        codec.drop_slots(body, unsendable)
    exchange.note(Report(ctx, verdict, count, (perf_counter() - started) * 1000))
    return slots


def _judge_result(
    exchange: Exchange,
    origin: Origin,
    indexes: list[int],
    segments: list[Segment],
    marked: list[list[Marked]],
) -> Steps[frozenset[str]]:
    """Mark or withhold one tool result. Returns the ids of the rules that have now read it."""
    ctx = exchange.at("tool_result", origin.tool)
    plan = yield from exchange.engine.plan(ctx)
    # Withholding ends nothing, so an old result is treated like a new one and reads the same.
    own = [replace(segments[index], fresh=True) for index in indexes]
    verdict = yield from judge(plan, ctx, own, remember=True)
    if decisive := verdict.decisive:
        for index in indexes:
            segments[index] = replace(segments[index], text="", label="")
            message = decisive.message if index == indexes[0] else "[withheld]"
            marked[index].append((Finding("", "", 0, 0, spanned=False, replacement=message), False))
    else:
        marked_by_segment(verdict, [marked[index] for index in indexes])
    for firing in verdict.firings:
        firing.fresh = origin.fresh
    exchange.note(Report(ctx, verdict, sum(len(marked[index]) for index in indexes)))
    return frozenset(rule.id for rule in plan.rules if not rule.when)


def _screen_definitions(exchange: Exchange, codec: Codec, body: Json) -> Steps[None]:
    """A refused tool is left out, and the rest of the request goes on."""
    for holder, item, name in codec.definitions(body):
        ctx = exchange.at("tool_description", name)
        plan = yield from exchange.engine.plan(ctx)
        if not plan.rules:
            continue
        verdict = yield from judge(plan, ctx, [Segment(tool_text(item))], remember=True)
        exchange.note(Report(ctx, verdict))
        if verdict.refusal:
            holder.remove(item)
            codec.tidy_tools(body)
            logging.getLogger("handrail").warning(
                "Tool %r was not offered to the model: %s.",
                name[:64],
                ", ".join(verdict.categories),
            )
