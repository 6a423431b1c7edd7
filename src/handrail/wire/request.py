"""Guards a request on its way to the model, in place."""

import logging
from collections import defaultdict
from collections.abc import Collection
from functools import partial
from itertools import compress, product
from time import perf_counter

from msgspec.structs import replace

from handrail.content.cutting import FileRead, cut_passages
from handrail.content.echoes import echoes_of
from handrail.content.judge import judge
from handrail.content.passages import ids_in
from handrail.content.plan import Plan
from handrail.content.redaction import marked_by_segment, redact, typed_placeholders
from handrail.content.repeats import mark_repeats
from handrail.content.spans import Marked
from handrail.content.types import Segment
from handrail.content.vault import PLACEHOLDER
from handrail.content.verdict import Report, Verdict
from handrail.detect import Finding, tool_text
from handrail.errors import GuardrailTripwireError, unreadable
from handrail.steps import Steps
from handrail.wire.codec import Codec, step_of
from handrail.wire.exchange import Exchange
from handrail.wire.json_results import JsonResults
from handrail.wire.passages import FilesRead, cut_from_own_writes
from handrail.wire.slots import Json, Origin, Slot, SlotTexts


def guard_request(exchange: Exchange, codec: Codec, body: Json) -> Steps[list[Slot]]:
    """Every verdict is reached before any edit, so placeholders number in order of appearance."""
    started = perf_counter()
    yield from _screen_definitions(exchange, codec, body)
    slots = codec.request_slots(body)
    exchange.ctx.step = step_of(slots)
    if exchange.history:
        exchange.history.add(slots)
    texts = SlotTexts(slots)
    ctx = exchange.at("llm_request")
    plan = yield from exchange.rules.plan(ctx)
    plans: dict[Origin, tuple[Plan, ...]] = {}
    for slot in texts.owners:
        if slot.origin.kind == "result" and slot.origin not in plans:
            plans[slot.origin] = (yield from _plan_for_result(exchange, slot.origin)), plan
    reading = JsonResults(texts, plans)
    segments, owners = reading.segments, reading.owners
    marked: list[list[Marked]] = [[] for _ in segments]

    results: dict[Origin, list[int]] = defaultdict(list)
    signed: list[int] = []
    for index, slot in enumerate(owners):
        if slot.origin.kind == "result":
            results[slot.origin].append(index)
        elif slot.form == "signed":
            signed.append(index)
    typed = (yield from _spare_signed(exchange, segments, signed)) if signed else {}
    judged: dict[int, Collection[str]] = {}
    files = FilesRead(exchange, slots)
    for origin, indexes in results.items():
        file_read = partial(files.read_for, origin)
        if ids := ids_in(segments[index].text for index in indexes):
            exchange.lookalikes.update(product([file_read()], ids))
        rules = yield from _judge_result(
            exchange, origin, plans[origin][0], indexes, reading, marked, file_read
        )
        judged |= dict.fromkeys(indexes, rules)

    if plan.rules and not exchange.passes_media and any(slot.form == "media" for slot in slots):
        raise unreadable(
            "The request holds an image, a sound, a file or tokens, "
            "which content rules cannot read.",
            "To send such parts unread, set passthrough.media to true in the policy.",
        )
    everything = range(len(segments))
    for index, spared in reading.spared(plan, everything).items():
        judged[index] = {*judged[index], *spared}
    verdict = yield from judge(plan, ctx, segments, remember=True, judged=judged, cut=False)
    if verdict.firings:
        reading.lift_orders(verdict, everything)
        yield from cut_passages(plan, ctx, segments, verdict)
    if exchange.history:
        exchange.history.note_findings(verdict.firings, owners)
    reading.drop_repeats(verdict, everything)
    if verdict.refusal:
        exchange.enforce(Report(ctx, verdict))
    marked_by_segment(verdict, marked)
    yield from cut_from_own_writes(exchange, reading, marked)
    reading.choose(marked)
    vault = exchange.vault
    mark_repeats(segments, marked, echoes_of(vault))
    edited, count = redact(segments, marked, vault, typed | typed_placeholders(verdict))
    edited = reading.joined(edited)
    texts.write(edited)
    exchange.sent = set(edited)
    # Signed text that we did not see arrive, and that holds a value, can only be left out.
    if unsendable := [
        s for s, spans in zip(owners, marked, strict=True) if spans and s.form == "signed"
    ]:
        codec.drop_slots(body, unsendable)
    exchange.note(Report(ctx, verdict, count, (perf_counter() - started) * 1000))
    return slots


def _spare_signed(
    exchange: Exchange, segments: list[Segment], indexes: list[int]
) -> Steps[dict[int, list[str]]]:
    """What we saw arrive goes back unread. Returns its placeholders, which must keep their meaning."""
    known = yield from exchange.signed.known([segments[index].text for index in indexes])
    typed = {}
    for index in compress(indexes, known):
        typed[index] = [match[0] for match in PLACEHOLDER.finditer(segments[index].text)]
        segments[index] = replace(segments[index], text="")
    return typed


def _plan_for_result(exchange: Exchange, origin: Origin) -> Steps[Plan]:
    origin.tool = origin.tool or exchange.called_earlier.get(origin.call_id or "")
    ctx, rules = exchange.at("tool_result", origin.tool), exchange.rules
    return rules.plan(ctx) if origin.tool else rules.plan_for_any_tool(ctx)


def _judge_result(
    exchange: Exchange,
    origin: Origin,
    plan: Plan,
    indexes: list[int],
    reading: JsonResults,
    marked: list[list[Marked]],
    file_read: FileRead,
) -> Steps[frozenset[str]]:
    """Mark or withhold one tool result. Returns the ids of the rules that have now read it."""
    ctx, segments = exchange.at("tool_result", origin.tool), reading.segments
    # Withholding ends nothing, so an old result is treated like a new one and reads the same.
    own = [replace(segments[index], fresh=True) for index in indexes]
    spared = reading.spared(plan, indexes)
    verdict = yield from judge(plan, ctx, own, remember=True, judged=spared, cut=False)
    if verdict.firings:
        reading.lift_orders(verdict, indexes)
        yield from cut_passages(plan, ctx, own, verdict, file_read, reading.values_among(indexes))
    if exchange.history:
        exchange.history.has_injection |= any(own.is_injection for own in verdict.firings)
    reading.drop_repeats(verdict, indexes)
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
        plan = yield from exchange.rules.plan(ctx)
        if not plan.rules:
            continue
        verdict = yield from judge(plan, ctx, [Segment(tool_text(item))], remember=True)
        exchange.note(Report(ctx, verdict))
        if verdict.refusal:
            choice = codec.tool_choice(body)
            holder.remove(item)
            codec.tidy_tools(body)
            if name in choice.names or (choice.is_required and not codec.definitions(body)):
                raise _needed_tool(name, verdict)
            logging.getLogger("handrail").warning(
                "Tool %r was not offered to the model: %s.",
                name[:64],
                ", ".join(verdict.categories),
            )


def _needed_tool(name: str, verdict: Verdict) -> GuardrailTripwireError:
    return GuardrailTripwireError(
        f"The request's tool choice needs the tool {name[:64]!r}, whose definition was refused.",
        f"It matched {', '.join(verdict.categories)}: reword it, or "
        "change the rule or the tool choice.",
        stage="tool_description",
        guardrail_names=[verdict.decisive.name] if verdict.decisive else [],
        categories=verdict.categories,
    )
