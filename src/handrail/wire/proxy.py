"""For people who write their own proxy: the text in each format, and a guard for event streams."""

from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from handrail.content.rules import Rules
from handrail.content.scanning import RuleSet
from handrail.content.types import Context
from handrail.content.vault import Vault
from handrail.errors import GuardError, GuardrailTripwireError
from handrail.policy.content import Content
from handrail.steps import Steps, arun, run
from handrail.wire.codec import Codec
from handrail.wire.ending import refusal_ending
from handrail.wire.exchange import Exchange
from handrail.wire.reply import Reply, well_formed
from handrail.wire.routes import CODECS
from handrail.wire.slots import Collector, Json, Origin, Slot, objects
from handrail.wire.sse import Frame

Api = Literal["openai", "responses", "anthropic", "gemini"]
Chunk = TypeVar("Chunk", str, bytes)


def _codec(api: Api) -> Codec:
    if api not in CODECS:
        raise GuardError(
            "INVALID_ARGUMENTS", f"There is no format {api!r}.", f"Use one of: {', '.join(CODECS)}."
        )
    return CODECS[api]


def request_slots(api: Api, body: Json) -> list[Slot]:
    """System text, and whatever follows the last assistant message, is fresh."""
    with well_formed():
        slots = [slot for slot in _codec(api).request_slots(body) if slot.form != "media"]
    last = max((i for i, slot in enumerate(slots) if slot.origin.source == "assistant"), default=-1)
    for index, slot in enumerate(slots):
        slot.origin.fresh = index > last or slot.origin.source == "system"
    return slots


def response_slots(api: Api, body: Json) -> list[Slot]:
    """List the places in a reply that hold text."""
    with well_formed():
        return [slot for slot in _codec(api).response_slots(body) if slot.form != "media"]


def tool_result_slots(result: Json) -> list[Slot]:
    """Of an MCP result: text items, embedded resources and the strings in `structuredContent`."""
    found, origin = Collector(lambda *_: ()), Origin("result", "tool")
    for item in objects(result.get("content")):
        found.walk(item, origin, skip=["data", "resource"])
        found.walk(item.get("resource"), origin, skip=["blob"])
    found.add(result, "structuredContent", origin, "data")
    return found.slots


def refuse_response(api: Api, body: Json, message: str) -> Json:
    """`body`'s envelope, with `message` as the whole answer and no tool calls."""
    with well_formed():
        return _codec(api).refuse(body, message)


class StreamGuard:
    """Takes a provider's event stream, split anywhere, and returns what to forward.

    A refusal ends the stream with the provider's error event, or with the message as an answer
    under `on_block="refusal"`. `blocked` then holds it, and the upstream request should be closed.
    """

    def __init__(
        self,
        api: Api,
        rules: Rules,
        ctx: Mapping[str, Any] | None = None,
        vault: Vault | None = None,
        *,
        on_block: Literal["error", "refusal"] = "error",
    ) -> None:
        context = Context.of({**(ctx or {}), "stage": "llm_response"})
        self.blocked: GuardError | None = None
        self._exchange = Exchange(RuleSet(Content(), rules), context, vault or Vault())
        self.active = bool(rules or self._exchange.vault.values)
        self._codec, self._refuses = _codec(api), on_block == "refusal"
        self._reply: Reply | None = None
        self._forwarded: list[Frame] = []
        self._is_text = False

    def push(self, chunk: Chunk) -> Chunk:
        """Return the events to forward, now that this chunk is in."""
        result: Chunk = run(self._step(chunk))
        return result

    def end(self) -> Any:
        """The rest, as text or bytes like the chunks."""
        return run(self._step(None))

    async def apush(self, chunk: Chunk) -> Chunk:
        """The async form of `push`."""
        result: Chunk = await arun(self._step(chunk))
        return result

    async def aend(self) -> Any:
        """The async form of `end`."""
        return await arun(self._step(None))

    def _step(self, chunk: str | bytes | None) -> Steps[Any]:
        self._is_text = self._is_text if chunk is None else isinstance(chunk, str)
        if not self.active and chunk is not None:
            return chunk
        frames: list[Frame] = []
        if not self.blocked:
            if self._reply is None:
                plan = yield from self._exchange.rules.plan(self._exchange.ctx)
                self._reply = Reply(self._exchange, self._codec, plan)
            try:
                yield from self._reply.push(
                    chunk.encode() if isinstance(chunk, str) else chunk, frames
                )
            except GuardError as error:
                self.blocked = error
            self._forwarded += frames if self._refuses else ()
            if self._refuses and isinstance(self.blocked, GuardrailTripwireError):
                frames += refusal_ending(self._codec, self._forwarded, self.blocked)
            elif self.blocked:
                frames.append(self._codec.error_frame(self.blocked))
        data = b"".join(map(bytes, frames))
        return data.decode(errors="replace") if self._is_text else data
