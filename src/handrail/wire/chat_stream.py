"""OpenAI Chat Completions: streamed replies."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

from handrail.steps import Steps
from handrail.wire.bodies import Pieces, dump, load
from handrail.wire.chat_parts import claim
from handrail.wire.codec import ReplyGuard, StreamCodec
from handrail.wire.slots import Json, Origin, objects, picked, slots_in
from handrail.wire.sse import Frame

_ENVELOPE = frozenset(
    "id object created model choices usage service_tier system_fingerprint obfuscation".split()
)
_CHOICE = frozenset({"index", "delta", "finish_reason", "logprobs"})
# Inside an object such as `audio` or `reasoning_details`, these fields arrive in pieces.
_STREAMED = frozenset({"transcript", "text", "summary", "thinking", "content"})


class _Choice:
    """What is held back for one choice."""

    def __init__(self) -> None:
        self.texts: dict[str, None] = {}
        self.nested: dict[tuple[str, str | int], Any] = {}
        """For each nested text, the value that its remainder will be sent in."""
        self.calls: dict[Hashable, Json] = {}
        self.pieces: dict[tuple[Hashable, str | None, str], list[str]] = defaultdict(list)


class ChatStream(StreamCodec):
    """Text flows through its gates. Tool calls wait, whole, for the end of their choice."""

    def __init__(self, guard: ReplyGuard) -> None:
        super().__init__(guard)
        self._choices: dict[int, _Choice] = defaultdict(_Choice)
        self._last: Json = {}
        self._held = Pieces()

    def rewrite(self, frame: Frame) -> Steps[list[Frame]]:
        if not (data := frame.data):
            return [frame]
        if data[:6] == b"[DONE]":
            self.is_complete = True
            return [*(yield from self.end()), Frame(frame.head, b"[DONE]")]
        chunk = load(data)
        frames: list[Frame] = []
        usage, choices = chunk.get("usage"), objects(chunk.get("choices"))
        if usage or not self.summary.get("model"):
            self.summary = chunk
            if self.hides_usage and usage and not choices:
                return []
        if not _ENVELOPE.issuperset(chunk):
            yield from self._check_whole(chunk, _ENVELOPE)
        for choice in choices:
            self._last = chunk
            index = int(choice.get("index") or 0)
            delta: Any = choice.get("delta")
            if choice.get("logprobs") and self.guard.edits_answers:
                choice["logprobs"] = None
            if not _CHOICE.issuperset(choice):
                yield from self._check_whole(choice, _CHOICE)
            is_last = choice.get("finish_reason")
            if delta and len(delta) == 1 and (text := delta.get("content")):
                self._choices[index].texts["content"] = None
                text = delta["content"] = yield from self.guard.text((index, "content"), text)
                if not (text or is_last or usage) and len(choices) == 1:
                    # Its text is being held, and an empty chunk would only cost the client time.
                    return []
            elif delta:
                yield from self._rewrite_delta(index, delta)
            if is_last:
                if delta:
                    frames.append(self._frame(index, delta))
                    choice["delta"] = {}
                frames += yield from self._drain(index)
        frames.append(Frame(frame.head, dump(chunk)))
        return frames

    def end(self) -> Steps[list[Frame]]:
        frames: list[Frame] = []
        for index in list(self._choices):
            frames += yield from self._drain(index)
        return frames

    def _rewrite_delta(self, index: int, delta: Json) -> Steps[None]:
        held = self._choices[index]
        for key, value in list(delta.items()):
            if not value or key == "role":
                continue
            if type(value) is str:
                held.texts[key] = None
                delta[key] = yield from self.guard.text(
                    (index, key), value, "answer" if key == "content" else "aside"
                )
            elif key == "tool_calls":
                for call in objects(delta.pop(key)):
                    self._hold_call(held, _call_key(held, call), call)
            elif key == "function_call":
                self._hold_call(held, key, delta.pop(key))
            else:
                yield from self._rewrite_nested(index, key, value)

    def _rewrite_nested(self, index: int, key: str, value: Any) -> Steps[None]:
        slots = slots_in(claim, value, Origin("reasoning", "assistant"))
        yield from self.guard.check([slot for slot in slots if slot.key not in _STREAMED])
        for slot in slots:
            if slot.key in _STREAMED:
                tags = picked(slot.holder, ("type", "index"))
                self._choices[index].nested[key, slot.key] = [tags] if type(value) is list else tags
                text = slot.holder[slot.key]
                slot.holder[slot.key] = yield from self.guard.text(
                    (index, key, slot.key), text, "aside"
                )

    def _hold_call(self, held: _Choice, which: Hashable, piece: Json) -> None:
        call = held.calls.setdefault(which, {})
        parts: list[tuple[str | None, Json]] = [(None, piece)]
        parts += [(name, piece.pop(name)) for name in ("function", "custom") if piece.get(name)]
        for part, fields in parts:
            target = call.setdefault(part, {}) if part else call
            for key, value in fields.items():
                if key in ("arguments", "input", "name") and isinstance(value, str):
                    held.pieces[which, part, key].append(value)
                    self._held.count(len(value))
                    self.guard.characters += len(value)
                elif value is not None and target.get(key) in (None, ""):
                    target[key] = value

    def _drain(self, index: int) -> Steps[list[Frame]]:
        held = self._choices.pop(index, None) or _Choice()
        text: Json = {}
        for key in held.texts:
            if rest := (yield from self.guard.flush((index, key))):
                text[key] = rest
        for (key, field), value in held.nested.items():
            if rest := (yield from self.guard.flush((index, key, field))):
                (value[0] if type(value) is list else value)[field] = rest
                text[key] = text.get(key, []) + value if type(value) is list else value
        for (which, part, key), pieces in held.pieces.items():
            call = held.calls[which]
            # Some servers repeat the whole name in every piece.
            (call[part] if part else call)[key] = "".join(
                dict.fromkeys(pieces) if key == "name" else pieces
            )
        calls = {"function_call": held.calls.pop("function_call", None)}
        calls["tool_calls"] = list(held.calls.values())  # type: ignore[assignment]
        calls = {key: value for key, value in calls.items() if value}
        yield from self.guard.check(slots_in(claim, calls, Origin(source="assistant")))
        return [self._frame(index, delta) for delta in (text, calls) if delta]

    def _check_whole(self, node: Json, known: frozenset[str]) -> Steps[None]:
        return self.guard.check(slots_in(claim, node, Origin("reasoning", "assistant"), known))

    def _frame(self, index: int, delta: Json) -> Frame:
        envelope = {key: self._last[key] for key in self._last if key in _ENVELOPE - {"usage"}}
        choice = {"index": index, "delta": delta, "finish_reason": None}
        return Frame(b"", dump({**envelope, "choices": [choice]}))


def _call_key(held: _Choice, call: Json) -> Hashable:
    """Some servers send no index: a new id then starts a new call."""
    if call.get("index") is not None:
        return int(call["index"])
    return str(call["id"]) if call.get("id") else next(reversed(held.calls), 0)
