"""OpenAI Responses: streamed replies, which send each text five times."""

from collections.abc import Hashable
from typing import Any

from handrail.steps import Steps
from handrail.wire.bodies import Pieces, dump, load
from handrail.wire.codec import ReplyGuard, StreamCodec, TextKind, event, unknown_delta
from handrail.wire.offsets import shift_annotations
from handrail.wire.responses_parts import claim, walk_item
from handrail.wire.slots import Collector, Json, Origin, Slot, objects, picked, slots_in, text_at
from handrail.wire.sse import Frame

_TEXTS: dict[str, TextKind] = {
    "response.output_text": "answer",
    "response.refusal": "aside",
    "response.reasoning_text": "aside",
    "response.reasoning_summary_text": "aside",
    "response.audio.transcript": "aside",
}
# These are judged whole, from the named field of their `.done` event.
_CALLS = {
    "response.function_call_arguments": "arguments",
    "response.mcp_call_arguments": "arguments",
    "response.custom_tool_call_input": "input",
    "response.code_interpreter_call_code": "code",
    "response.shell_call_command": "command",
    "response.shell_call_output_content": "output",
}
_PLACE = ("item_id", "output_index", "content_index", "summary_index", "command_index")
ENDINGS = ("response.completed", "response.incomplete", "response.failed")


def reply_slots(reply: Json) -> list[Slot]:
    found = Collector(claim)
    for item in objects(reply.get("output")):
        walk_item(found, item)
    found.walk(reply, Origin("setting", "assistant"), skip=["output", "usage", "conversation"])
    return found.slots


def strip_logprobs(node: Any) -> None:
    """In a reply, an event, an item or a part."""
    if isinstance(node, dict):
        if node.get("logprobs"):
            node["logprobs"] = []
        for key in ("response", "output", "item", "content", "part"):
            strip_logprobs(node.get(key))
    for item in node if isinstance(node, list) else ():
        strip_logprobs(item)


def _other_delta(family: str, payload: Json) -> list[Json]:
    if family in _CALLS:
        return []
    if family != "response.audio":
        raise unknown_delta(payload["type"])
    return [payload]


class ResponsesStream(StreamCodec):
    def __init__(self, guard: ReplyGuard) -> None:
        super().__init__(guard)
        self._open: dict[Hashable, Json] = {}
        """For each text under way, an event to send its remainder in."""
        self._items: dict[Any, Json] = {}
        self._annotations: dict[Hashable, list[Json]] = {}
        self._held = Pieces()
        self._sequence = 0

    def rewrite(self, frame: Frame) -> Steps[list[Frame]]:
        if not frame.data or frame.data == b"[DONE]":
            return [frame]
        payload = load(frame.data)
        get = payload.get
        family, _, phase = str(get("type")).rpartition(".")
        channel = family, get("output_index"), get("content_index"), get("summary_index")
        if phase == "delta" and family in _TEXTS:
            self._open[channel] = payload
            text = yield from self.guard.text(channel, payload["delta"], _TEXTS[family])
            payload["delta"] = text
            if self.guard.edits_answers and get("logprobs"):
                payload["logprobs"] = []
            return self._numbered([payload]) if text else []
        if self.guard.edits_answers:
            strip_logprobs(payload)
        if phase == "delta":
            events = _other_delta(family, payload)
            self.guard.characters += 0 if events else len(payload["delta"])
        elif family == "response.output_text.annotation":
            # Its offsets can be corrected only once the text is complete.
            self._held.count(len(frame.data))
            self._annotations.setdefault(("response.output_text", *channel[1:]), []).append(payload)
            return []
        elif phase == "done" and family in _CALLS:
            events = yield from self._finish_call(family, payload)
        elif phase == "done" and family in _TEXTS:
            events = yield from self._finish_text(channel, payload)
        else:
            events = yield from self._snapshot(payload, phase)
        return self._numbered(events)

    def end(self) -> Steps[list[Frame]]:
        return self._numbered((yield from self._drain(list(self._open))))

    def _drain(self, channels: list[Hashable]) -> Steps[list[Json]]:
        events = []
        for channel in channels:
            last = self._open.pop(channel, None)
            if last and (rest := (yield from self.guard.flush(channel))):
                events.append({**last, "delta": rest})
        return events

    def _finish_text(self, channel: Hashable, payload: Json) -> Steps[list[Json]]:
        events = yield from self._drain([channel])
        old = payload.get("text", "")
        kind = "message" if payload["type"] == "response.output_text.done" else "reasoning"
        yield from self._check(payload, Origin(kind, "assistant"))  # type: ignore[arg-type]
        kept = (
            e
            for e in self._annotations.pop(channel, ())
            if shift_annotations([e["annotation"]], old, payload["text"])
        )
        for index, annotation in enumerate(kept):
            yield from self._check(annotation, Origin("setting", "assistant"))
            events.append({**annotation, "annotation_index": index})
        return [*events, payload]

    def _finish_call(self, family: str, payload: Json) -> Steps[list[Json]]:
        field, item = _CALLS[family], self._items.get(payload.get("output_index"), {})
        found = Collector(claim)
        name = text_at(item, "name") or str(item.get("type")).removesuffix("_call")
        call_id = text_at(item, "call_id") or text_at(item, "id")
        origin = found.result(call_id) if field == "output" else found.call(name, call_id)
        found.add(payload, field, origin, "json" if field == "arguments" else "text")
        yield from self.guard.check(found.slots)
        place = picked(payload, _PLACE)
        deltas = payload[field] if field == "output" else [payload[field]]
        return [
            *({"type": f"{family}.delta", **place, "delta": delta} for delta in deltas),
            payload,
        ]

    def _snapshot(self, payload: Json, phase: str) -> Steps[list[Json]]:
        is_ending = payload.get("type") in ENDINGS
        index = payload.get("output_index")
        over = [
            c
            for c, last in self._open.items()
            if is_ending
            or (phase == "done" and "item" in payload and last.get("output_index") == index)
        ]
        events = yield from self._drain(over)
        if isinstance(reply := payload.get("response"), dict):
            self.summary, self.is_complete = reply, is_ending
            yield from self.guard.check(reply_slots(reply))
        if isinstance(item := payload.get("item"), dict):
            self._items[index] = item
            found = Collector(claim)
            walk_item(found, item)
            yield from self.guard.check(found.slots)
        is_answer = payload.get("type", "").startswith("response.content_part")
        yield from self._check(
            payload, Origin("message" if is_answer else "reasoning", "assistant")
        )
        return [*events, payload]

    def _check(self, payload: Json, origin: Origin) -> Steps[None]:
        return self.guard.check(slots_in(claim, payload, origin, skip=["response", "item"]))

    def _numbered(self, events: list[Json]) -> list[Frame]:
        frames = []
        for payload in events:
            payload["sequence_number"], self._sequence = self._sequence, self._sequence + 1
            frames.append(event(payload) if "type" in payload else Frame(b"", dump(payload)))
        return frames
