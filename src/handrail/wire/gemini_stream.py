"""Gemini's generateContent: streamed replies, in which every chunk is shaped like a whole one."""

from handrail.steps import Steps
from handrail.wire.bodies import Pieces, dump, load
from handrail.wire.codec import ReplyGuard, StreamCodec
from handrail.wire.gemini_parts import claim, drop_offsets
from handrail.wire.slots import Json, Origin, objects, slots_in, text_at
from handrail.wire.sse import Frame

_ENVELOPE = frozenset({"candidates", "usageMetadata", "modelVersion", "responseId", "createTime"})
_CANDIDATE = frozenset({"content", "index", "finishReason", "logprobsResult"})
_BARE_PART = frozenset({"text", "thought"})
_TEXT_PART = frozenset({"text", "thought", "thoughtSignature"})


class GeminiStream(StreamCodec):
    def __init__(self, guard: ReplyGuard) -> None:
        super().__init__(guard)
        self._open: set[tuple[int, bool]] = set()
        """Texts under way, by candidate and whether they are thoughts."""
        self._is_finished: dict[int, bool] = {}
        self._arguments = Pieces()
        self._tools: dict[int, str] = {}

    def rewrite(self, frame: Frame) -> Steps[list[Frame]]:
        if not frame.data:
            return [frame]
        chunk = load(frame.data)
        self.summary = chunk if "usageMetadata" in chunk else self.summary
        if not _ENVELOPE.issuperset(chunk):
            yield from self._check(chunk, _ENVELOPE, Origin("setting", "assistant"))
        for candidate in objects(chunk.get("candidates")):
            index = int(candidate.get("index") or 0)
            parts: list[Json] = []
            for part in objects((candidate.get("content") or {}).get("parts")):
                parts += yield from self._rewrite_part(index, part)
            self._is_finished.setdefault(index, False)
            if candidate.get("finishReason"):
                self._is_finished[index] = True
                parts += yield from self._drain(index, (True, False))
            if (
                not parts
                and candidate.keys() <= {"content", "index"}
                and len(chunk["candidates"]) == 1
                and _ENVELOPE.issuperset(chunk)
            ):
                # Its text is being held, and the last chunk has the usage too.
                return []
            if parts or candidate.get("content"):
                candidate["content"] = {
                    "role": "model",
                    **(candidate.get("content") or {}),
                    "parts": parts or [{"text": ""}],
                }
            if self.guard.edits_answers:
                candidate.pop("logprobsResult", None)
            if self.guard.has_edited:
                drop_offsets(candidate)
            if not _CANDIDATE.issuperset(candidate):
                yield from self._check(candidate, _CANDIDATE, Origin("reasoning", "assistant"))
        return [Frame(frame.head, dump(chunk))]

    def end(self) -> Steps[list[Frame]]:
        # There is no closing event.
        self.is_complete = bool(self._is_finished) and all(self._is_finished.values())
        frames = []
        for index in self._is_finished:
            if parts := (yield from self._drain(index, (True, False))):
                candidate = {"index": index, "content": {"role": "model", "parts": parts}}
                frames.append(Frame(b"", dump({"candidates": [candidate]})))
        return frames

    def _rewrite_part(self, index: int, part: Json) -> Steps[list[Json]]:
        is_thought = part.get("thought") is True
        if "text" not in part:
            before = yield from self._drain(index, (True, False))
            if isinstance(part.get("functionCall"), dict):
                self._join_arguments(index, part["functionCall"])
            slots = slots_in(claim, part, Origin(source="assistant"))
            for slot in slots if "functionCall" in part else ():
                slot.origin.tool = self._tools.get(index)
            yield from self.guard.check(slots)
            return [*before, part]
        ends_a_thought = not is_thought and (index, True) in self._open
        before = (yield from self._drain(index, (True,))) if ends_a_thought else []
        if not _TEXT_PART.issuperset(part):
            yield from self._check(part, _TEXT_PART, Origin("reasoning", "assistant"))
        self._open.add((index, is_thought))
        part["text"] = yield from self.guard.text(
            (index, is_thought), part["text"], "aside" if is_thought else "answer"
        )
        return [*before, part] if part["text"] or not _BARE_PART.issuperset(part) else before

    def _join_arguments(self, index: int, call: Json) -> None:
        """A string that arrives in pieces is sent whole, with its last piece."""
        self._tools[index] = text_at(call, "name") or self._tools.get(index, "")
        complete = []
        for piece in objects(call.get("partialArgs")):
            where = index, piece.get("jsonPath")
            if "stringValue" in piece or where in self._arguments:
                self._arguments.add(where, piece.get("stringValue", ""))
                if piece.get("willContinue"):
                    continue
                piece["stringValue"] = self._arguments.take(where)
            complete.append(piece)
        if "partialArgs" in call:
            call["partialArgs"] = complete

    def _drain(self, index: int, thoughts: tuple[bool, ...]) -> Steps[list[Json]]:
        parts: list[Json] = []
        for is_thought in thoughts:
            if (index, is_thought) not in self._open:
                continue
            self._open.remove((index, is_thought))
            if rest := (yield from self.guard.flush((index, is_thought))):
                parts.append({"text": rest, "thought": True} if is_thought else {"text": rest})
        return parts

    def _check(self, node: Json, known: frozenset[str], origin: Origin) -> Steps[None]:
        found = slots_in(claim, node, origin, known)
        return self.guard.check([s for s in found if s.holder is not node or s.key not in known])
