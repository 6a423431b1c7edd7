"""Guards a model's reply on its way back, whole or streamed."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby

from handrail.content.plan import Plan
from handrail.content.restoring import restore_answer
from handrail.content.stream import StreamGate
from handrail.content.types import Segment
from handrail.content.vault import Vault
from handrail.content.verdict import Report
from handrail.errors import GuardError, unreadable
from handrail.steps import Steps
from handrail.wire.codec import Codec
from handrail.wire.exchange import Exchange
from handrail.wire.slots import Json, Slot, SlotTexts
from handrail.wire.sse import FrameReader


class Reply:
    """The rules as one reply meets them. `plan` is for the stage `llm_response`."""

    def __init__(self, exchange: Exchange, codec: Codec, plan: Plan) -> None:
        self.edits_answers = bool(plan.rules)
        self._exchange, self._codec, self._plan = exchange, codec, plan
        self._ctx = exchange.at("llm_response")
        self._gates: dict[Hashable, StreamGate] = {}
        self._frames = FrameReader()
        self.stream = codec.stream(self)

    def whole(self, body: Json) -> Steps[None]:
        """Guard a complete reply, in place."""
        if self.edits_answers:
            self._codec.strip_copies(body)
        yield from self.check(self._codec.response_slots(body))

    def error_text(self, text: str) -> Steps[str]:
        """A provider's error, which may quote a key. Nothing is restored into it."""
        result = yield from self._exchange.engine.scan(self._ctx, [Segment(text)], Vault())
        self._exchange.note(Report(self._ctx, result.verdict, result.redactions))
        return result.decisive.message if result.decisive else result.text

    def push(self, chunk: bytes | None) -> Steps[bytes]:
        """The bytes to forward for this part of an event stream. None marks its end."""
        frames = []
        with well_formed():
            for frame in self._frames.end() if chunk is None else self._frames.push(chunk):
                frames += yield from self.stream.rewrite(frame)
            if chunk is None:
                frames += yield from self.stream.end()
        return b"".join(map(bytes, frames))

    def text(self, channel: Hashable, delta: str) -> Steps[str]:
        if channel not in self._gates:
            self._gates[channel] = StreamGate(
                self._plan, self._ctx, self._exchange.vault, "assistant"
            )
        return self._gates[channel].feed(delta)

    def flush(self, channel: Hashable) -> Steps[str]:
        if channel not in self._gates:
            return ""
        rest = yield from self._gates[channel].close()
        self._retire(channel)
        return rest

    def abandon(self) -> None:
        """Report what was found in texts that will never be finished."""
        for channel in list(self._gates):
            self._retire(channel)

    def check(self, slots: Sequence[Slot]) -> Steps[None]:
        calls = [slot for slot in slots if slot.origin.kind == "call"]
        for origin, own in groupby(calls, key=lambda slot: slot.origin):
            yield from self._check_call(origin.tool or "", SlotTexts(own))
        answer = SlotTexts(s for s in slots if s.origin.kind != "call" and s.form != "media")
        if answer.segments:
            exchange = self._exchange
            result = yield from exchange.engine.scan(self._ctx, answer.segments, exchange.vault)
            exchange.enforce(
                Report(self._ctx, result.verdict, result.redactions, result.latency_ms)
            )
            answer.write(result.texts)

    def _check_call(self, tool: str, arguments: SlotTexts) -> Steps[None]:
        exchange, facts = self._exchange, self._exchange.tools
        if facts.restores(tool):
            for segment in arguments.segments:
                segment.text = restore_answer(segment.text, exchange.vault, facts.trusts_host)
        ctx, is_gated = exchange.at("tool_args", tool), facts.is_gated(tool)
        # Our own gate redacts for itself, and would refuse a placeholder made here.
        vault = Vault() if is_gated else exchange.vault
        result = yield from exchange.engine.scan(ctx, arguments.segments, vault, ask=not is_gated)
        if not is_gated or result.action == "block":
            exchange.enforce(Report(ctx, result.verdict, result.redactions, result.latency_ms))
        arguments.write([s.text for s in arguments.segments] if is_gated else result.texts)

    def _retire(self, channel: Hashable) -> None:
        gate = self._gates.pop(channel)
        self._exchange.note(Report(self._ctx, gate.verdict, gate.redactions, gate.seconds * 1000))


@contextmanager
def well_formed() -> Iterator[None]:
    """A field of the wrong type makes a body unreadable, wherever a codec trips on it."""
    try:
        yield
    except GuardError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise unreadable(
            f"The body does not have its format's shape ({type(error).__name__}).",
            "Check it against the provider's API reference.",
        ) from None
