"""Guards a model's reply on its way back, whole or streamed."""

from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager
from copy import deepcopy
from functools import cached_property
from itertools import groupby
from time import perf_counter

from msgspec.structs import replace

from handrail.content.judge import judge
from handrail.content.passages import PASSAGE_ID
from handrail.content.plan import Plan
from handrail.content.quoting import needs_quoting
from handrail.content.restoring import restore_answer
from handrail.content.scanning import apply
from handrail.content.stream import StreamGate
from handrail.content.types import Segment
from handrail.content.vault import PLACEHOLDER, Vault
from handrail.content.verdict import Report
from handrail.errors import GuardError, unreadable
from handrail.steps import Steps
from handrail.wire.codec import Codec, StreamCodec, TextKind
from handrail.wire.exchange import Exchange
from handrail.wire.history import ProposedCall
from handrail.wire.json_answers import JsonAnswers
from handrail.wire.offsets import follow_edit
from handrail.wire.slots import Json, Slot, SlotTexts
from handrail.wire.sse import Frame, FrameReader
from handrail.wire.transcript import Transcript


class _Channel:
    """One text that arrives in pieces."""

    def __init__(self, gate: StreamGate, kind: TextKind) -> None:
        self.gate, self.kind = gate, kind
        # As bytes, because a string for each token would take ten times the memory.
        self.written, self.shown = bytearray(), bytearray()


class Reply:
    """The rules as one reply meets them. `plan` is for the stage `llm_response`."""

    def __init__(
        self, exchange: Exchange, codec: Codec, plan: Plan, transcript: Transcript | None = None
    ) -> None:
        self.edits_answers = bool(plan.rules)
        self.has_edited = False
        self.characters = 0
        """Streamed so far, for an estimate if usage is never reported."""
        self._exchange, self._codec, self._plan, self._transcript = (
            exchange,
            codec,
            plan,
            transcript,
        )
        self._ctx = exchange.at("llm_response")
        # A plan that issues restorable placeholders needs the real vault to keep them in.
        escapes = exchange.wants_json and exchange.vault.values and not plan.restorable
        self._json = JsonAnswers(exchange.vault) if escapes else None
        self._vault = self._json.vault if self._json else exchange.vault
        self._channels: dict[Hashable, _Channel] = {}
        self._judged: dict[Hashable, list[str]] = {}
        """What each text or call became, so that its copies become the same."""
        self._frames = FrameReader()

    @cached_property
    def stream(self) -> StreamCodec:
        """Made on demand: it refers back to this, so only the garbage collector frees the two."""
        return self._codec.stream_codec(self)

    def whole(self, body: Json) -> Steps[None]:
        """Guard a complete reply, in place."""
        if self.edits_answers:
            self._codec.strip_copies(body)
        yield from self.check(self._codec.response_slots(body))
        if self.has_edited:
            self._codec.after_edits(body)

    def error_text(self, text: str) -> Steps[str]:
        """A provider's error, which may quote a key. Nothing is restored into it."""
        result = yield from self._exchange.rules.scan(
            self._ctx, [Segment(text)], Vault(), ask=False
        )
        self._exchange.note(Report(self._ctx, result.verdict, result.redactions))
        return result.decisive.message if result.decisive else result.text

    def push(self, chunk: bytes | None, into: list[Frame]) -> Steps[None]:
        """Add the frames to forward for this part of an event stream. None marks its end."""
        stream = self.stream
        try:
            for frame in self._frames.end() if chunk is None else self._frames.push(chunk):
                into += yield from stream.rewrite(frame)
            if chunk is None:
                into += yield from stream.end()
        except _SHAPE_ERRORS as error:
            raise _misshapen(error) from None

    def text(self, channel: Hashable, delta: str, kind: TextKind = "answer") -> Steps[str]:
        own = self._channels.get(channel)
        if own is None:
            plan, vault = self._rules_for(is_signed=kind == "signed")
            own = self._channels[channel] = _Channel(
                StreamGate(plan, self._ctx, vault, "assistant"), kind
            )
        own.written += delta.encode()
        self.characters += len(delta)
        released = yield from own.gate.feed(delta)
        return self._passed(channel, own, released) if released else released

    def flush(self, channel: Hashable) -> Steps[str]:
        if (own := self._channels.get(channel)) is None:
            return ""
        rest = self._passed(channel, own, (yield from own.gate.close()))
        written, shown = own.written.decode(), own.shown.decode()
        self.has_edited |= written != shown
        if own.kind == "signed":
            self._exchange.signed.add(written)
        else:
            self._judged[written] = [shown]
        if self._transcript:
            self._transcript.is_at_a_boundary = True
        self._retire(channel)
        return rest

    def abandon(self) -> None:
        """Report what was found in texts that will never be finished."""
        for channel in list(self._channels):
            self._retire(channel)

    def check(self, slots: Sequence[Slot]) -> Steps[None]:
        if not slots:
            return
        if of_tools := [slot for slot in slots if slot.origin.kind in ("call", "result")]:
            if history := self._exchange.history:
                history.add(of_tools)
            calls = [s for s in of_tools if s.origin.kind == "call" and s.form != "media"]
            for _, own in groupby(calls, key=lambda slot: slot.origin):
                yield from self._check_call(list(own))
            slots = [slot for slot in slots if slot.origin.kind != "call"]
        texts = SlotTexts(slots)
        outcomes: list[str] = []
        plain: list[int] = []
        signed: list[int] = []
        for index, (segment, slot) in enumerate(zip(texts.segments, texts.owners, strict=True)):
            if slot.origin.kind == "setting" and segment.text in self._exchange.sent:
                # The request's own words, echoed: no rule for answers is about them.
                outcomes.append(restore_answer(segment.text, self._exchange.vault))
            elif segment.text in self._judged and not segment.label:
                outcomes += self._judged[segment.text]
            else:
                outcomes.append("")
                (signed if slot.form == "signed" else plain).append(index)
        if plain:
            yield from self._check_texts(texts, plain, outcomes, is_signed=False)
        if signed:
            yield from self._check_texts(texts, signed, outcomes, is_signed=True)
        texts.write(outcomes)
        for segment, slot, outcome in zip(texts.segments, texts.owners, outcomes, strict=True):
            if outcome != segment.text and slot.is_spoken:
                self.has_edited = True
                follow_edit(slot.holder, segment.text, outcome)

    def _check_texts(
        self, texts: SlotTexts, chosen: list[int], outcomes: list[str], is_signed: bool
    ) -> Steps[None]:
        segments, started = [texts.segments[index] for index in chosen], perf_counter()
        for segment in segments:
            segment.source = "assistant"
        plan, vault = self._rules_for(is_signed)
        verdict = yield from judge(plan, self._ctx, segments)
        result = apply(plan, verdict, segments, vault, started)
        self._exchange.enforce(Report(self._ctx, verdict, result.redactions, result.latency_ms))
        for index, segment, text in zip(chosen, segments, result.texts, strict=True):
            slot = texts.owners[index]
            is_answer = slot.origin.kind == "message" and slot.is_spoken
            outcomes[index] = self._json.filled(text, is_answer) if self._json else text
            if is_signed:
                self._exchange.signed.add(text)
            elif not segment.label:
                self._judged[segment.text] = [outcomes[index]]
            if is_answer:
                self._transcribe(id(slot), segment.text)
            elif slot.origin.kind != "setting":
                self._transcribe(None, segment.text)

    def _rules_for(self, is_signed: bool) -> tuple[Plan, Vault]:
        if not is_signed:
            return self._plan, self._vault
        # Signed text cannot be edited, and is the model's own: what would be redacted goes on record.
        rules = [replace(r, action="log") if r.action == "redact" else r for r in self._plan.rules]
        return self._plan.with_rules(rules), Vault()

    def _check_call(self, slots: list[Slot]) -> Steps[None]:
        exchange, facts, arguments = self._exchange, self._exchange.tools, SlotTexts(slots)
        tool, written = slots[0].origin.tool or "", [segment.text for segment in arguments.segments]
        key = tool, *written
        call_id = slots[0].origin.call_id or ""
        # A stream may spell one call several times. Gemini's calls need have no id but their name.
        is_another = call_id == tool or call_id not in exchange.called
        if tool and call_id:
            exchange.called[call_id], exchange.call_slots[call_id] = tool, slots
        if is_new := key not in self._judged:
            if self._transcript:
                self._transcript.calls += [
                    Slot(deepcopy([s.holder[s.key]]), 0, s.origin, s.form) for s in slots
                ]
                self._transcribe(None, "\n".join(written))
                self._transcript.is_at_a_boundary = True
            if exchange.vault.values and any("[" in text for text in written):
                self._restore(tool, slots, arguments)
            ctx, is_gated = exchange.at("tool_args", tool), facts.is_gated(tool)
            # Our own gate redacts for itself, and would refuse a placeholder made here.
            vault = Vault() if is_gated else exchange.vault
            result = yield from exchange.rules.scan(
                ctx, arguments.segments, vault, ask=not is_gated
            )
            if not is_gated or result.action == "block":
                exchange.enforce(Report(ctx, result.verdict, result.redactions, result.latency_ms))
            self._judged[key] = [s.text for s in arguments.segments] if is_gated else result.texts
        arguments.write(self._judged[key])
        if (is_new or is_another) and exchange.on_each_call:
            exchange.on_each_call(ProposedCall.of(slots))
        if is_new and exchange.on_call:
            yield from exchange.on_call(ProposedCall.of(slots))
        if any(map(PASSAGE_ID.search, written)) and not facts.is_gated(tool):
            yield from self._put_passages_back(tool, slots)

    def _restore(self, tool: str, slots: list[Slot], arguments: SlotTexts) -> None:
        vault = self._exchange.vault
        restore = self._exchange.tools.restorer(tool, ProposedCall.of(slots).arguments, vault)
        for segment, slot in zip(arguments.segments, arguments.owners, strict=True):
            # In JSON that does not parse, no value's place is known. A lenient client may still run it.
            if slot.form == "json" and segment.text == slot.holder[slot.key]:
                tokens = PLACEHOLDER.finditer(segment.text)
                if any(needs_quoting(vault.values.get(token[0], "")) for token in tokens):
                    continue
            segment.text = restore(segment.text)

    def _put_passages_back(self, tool: str, slots: list[Slot]) -> Steps[None]:
        for_write, values = self._exchange.tools.for_write, ProposedCall.of(slots).arguments
        if for_write and (
            put_back := (yield from for_write(tool, values, self._exchange.lookalikes))
        ):
            arguments = SlotTexts(slots)
            arguments.write([put_back(segment.text) for segment in arguments.segments])

    def _passed(self, channel: Hashable, own: _Channel, released: str) -> str:
        if self._json:
            released = self._json.filled(released, own.kind == "answer")
        own.shown += released.encode()
        if self._transcript:
            self._transcribe(channel if own.kind == "answer" else None, own.gate.take_passed())
        return released

    def _transcribe(self, answer: Hashable | None, text: str) -> None:
        if transcript := self._transcript:
            (transcript.asides if answer is None else transcript.answers[answer]).append(text)
            transcript.unchecked += len(text)

    def _retire(self, channel: Hashable) -> None:
        gate = self._channels.pop(channel).gate
        self._exchange.note(Report(self._ctx, gate.verdict, gate.redactions, gate.seconds * 1000))


# A field of the wrong type makes a body unreadable, wherever a codec trips on it.
_SHAPE_ERRORS = (AttributeError, LookupError, TypeError, ValueError)


def _misshapen(error: Exception) -> GuardError:
    if isinstance(error, GuardError):
        return error
    return unreadable(
        f"The body does not have its format's shape ({type(error).__name__}).",
        "Check it against the provider's API reference.",
    )


class well_formed(AbstractContextManager[None]):
    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, _SHAPE_ERRORS):
            raise _misshapen(error) from None
