"""Anthropic Messages: streamed replies."""

from handrail.steps import Steps
from handrail.wire.anthropic_parts import claim
from handrail.wire.bodies import Pieces, dump, load
from handrail.wire.codec import ReplyGuard, StreamCodec, TextKind, event, unknown_delta
from handrail.wire.slots import Json, Origin, Slot, slots_in, text_at
from handrail.wire.sse import Frame

# For each kind of block with running text: its delta, the field in both, and how it is treated.
_TEXTS: dict[str, tuple[str, str, TextKind]] = {
    "text": ("text_delta", "text", "answer"),
    "thinking": ("thinking_delta", "thinking", "signed"),
    "compaction": ("compaction_delta", "content", "signed"),
}
_DELTAS = {delta: (field, kind) for delta, field, kind in _TEXTS.values()}
_NO_FRAMES: list[Frame] = []


def block_event(phase: str, index: int, **fields: Json) -> Frame:
    """The start, a delta or the stop of a content block."""
    return event({"type": f"content_block_{phase}", "index": index, **fields})


class AnthropicStream(StreamCodec):
    def __init__(self, guard: ReplyGuard) -> None:
        super().__init__(guard)
        self._blocks: dict[int, Json] = {}
        self._texts: dict[int, str] = {}
        """The type of delta in which each block's text has been arriving."""
        self._inputs = Pieces()

    def rewrite(self, frame: Frame) -> Steps[list[Frame]]:
        if not frame.data:
            return [frame]
        payload = load(frame.data)
        kind, before = payload.get("type"), _NO_FRAMES
        if kind == "content_block_delta":
            index, delta = int(payload["index"]), payload["delta"]
            if delta["type"] == "text_delta":
                self._texts[index] = "text_delta"
                text = delta["text"] = yield from self.guard.text(index, delta["text"] or "")
                return [Frame(frame.head, dump(payload))] if text else []
            if delta["type"] in _DELTAS:
                yield from self._feed(index, delta["type"], delta)
            elif delta["type"] == "input_json_delta":
                self._inputs.add(index, delta["partial_json"])
                self.guard.characters += len(delta["partial_json"])
                return []
            elif delta["type"] == "signature_delta":
                before = yield from self._drain(index)
            elif delta["type"] == "citations_delta":
                yield from self._check(delta, Origin("setting", "assistant"))
            else:
                raise unknown_delta(delta["type"])
        elif kind == "content_block_start":
            block = self._blocks[int(payload["index"])] = payload["content_block"]
            delta_type, field, _ = _TEXTS.get(block["type"], ("", "", None))
            if field:
                yield from self._feed(int(payload["index"]), delta_type, block)
            # An input that is still to come is judged when it has.
            skip = [field] if block.get("input") != {} else list(block)
            rest = {key: block[key] for key in block if key not in skip}
            yield from self._check(rest, Origin(source="assistant"))
            block.update(rest)
        elif kind == "content_block_stop":
            before = yield from self._drain(int(payload["index"]), is_over=True)
        else:
            before = yield from self._note(payload)
        return [*before, Frame(frame.head, dump(payload))]

    def end(self) -> Steps[list[Frame]]:
        frames: list[Frame] = []
        for index in sorted({*self._blocks, *self._texts, *self._inputs}):
            frames += yield from self._drain(index, is_over=True)
        return frames

    def _note(self, payload: Json) -> Steps[list[Frame]]:
        kind = payload.get("type")
        if kind == "message_start":
            self.summary = {
                **payload["message"],
                "usage": dict(payload["message"].get("usage") or {}),
            }
        elif kind == "message_delta":
            counts = {key: n for key, n in (payload.get("usage") or {}).items() if n is not None}
            self.summary.setdefault("usage", {}).update(counts)
        yield from self._check(
            payload, Origin("message" if kind == "message_start" else "setting", "assistant")
        )
        self.is_complete = kind == "message_stop"
        return (yield from self.end()) if kind in ("message_delta", "message_stop") else []

    def _feed(self, index: int, delta_type: str, holder: Json) -> Steps[None]:
        field, kind = _DELTAS[delta_type]
        if holder.get(field):
            self._texts[index] = delta_type
            holder[field] = yield from self.guard.text(index, holder[field], kind)
            if delta_type == "compaction_delta":
                # It comes whole, and clients keep only the last piece.
                holder[field] += yield from self.guard.flush(index)

    def _drain(self, index: int, is_over: bool = False) -> Steps[list[Frame]]:
        deltas: list[Json] = []
        if (delta_type := self._texts.pop(index, None)) and (
            rest := (yield from self.guard.flush(index))
        ):
            deltas.append({"type": delta_type, _DELTAS[delta_type][0]: rest})
        block = self._blocks.pop(index, {}) if is_over else {}
        if is_over and (index in self._inputs or block.get("input") == {}):
            delta = {"type": "input_json_delta", "partial_json": self._inputs.take(index) or "{}"}
            call = Origin("call", "assistant", text_at(block, "name"), text_at(block, "id"))
            yield from self.guard.check([Slot(delta, "partial_json", call, "json")])
            deltas.append(delta)
        return [block_event("delta", index, delta=delta) for delta in deltas]

    def _check(self, node: Json, origin: Origin) -> Steps[None]:
        return self.guard.check(slots_in(claim, node, origin))
