"""A conversation as a flat list of pieces, so that no framework's messages need a codec of their own.

It is Chat Completions with `pieces` in place of `messages` and `choices`. Those cannot say that
reasoning is signed, or keep the order of a reply's texts, calls and hosted tools' results.
"""

from collections.abc import Hashable

from handrail.steps import Steps
from handrail.wire.bodies import dump, load
from handrail.wire.chat import Chat
from handrail.wire.codec import Codec, StreamCodec, mark_turn
from handrail.wire.slots import Collector, Json, Origin, Slot
from handrail.wire.sse import Frame


def _slots(pieces: list[Json]) -> list[Slot]:
    found, speaker = Collector(lambda *_: ()), Origin()
    for piece in pieces:
        kind, role = piece["kind"], piece["role"]
        if role != speaker.source:
            speaker = Origin(source=role)
        if kind == "call":
            found.add(piece, "text", found.call(piece["tool"], piece["id"]), "json")
        elif kind == "result":
            found.add(piece, "text", found.result(piece["id"], piece["tool"]))
        elif kind == "answer":
            found.add(piece, "text", speaker, "json")
        elif kind in ("text", "media"):
            found.add(piece, "text", speaker, kind)
        else:
            origin = Origin("reasoning", role) if role == "assistant" else Origin("setting")
            found.add(piece, "text", origin, "signed" if kind == "signed" else "text")
    return found.slots


class _Stream(StreamCodec):
    """Each frame is answered by one frame, in order."""

    def rewrite(self, frame: Frame) -> Steps[list[Frame]]:
        body = load(frame.data or b"")
        channel: Hashable = body.get("channel")
        if "kind" in body:
            body = {"text": (yield from self.guard.text(channel, body["text"], body["kind"]))}
        elif "channel" in body:
            body = {"text": (yield from self.guard.flush(channel))}
        elif "pieces" in body:
            yield from self.guard.check(_slots(body["pieces"]))
        else:
            self.summary, self.is_complete = body, True
        return [Frame(b"", dump(body))]

    def end(self) -> Steps[list[Frame]]:
        yield from ()
        return []


class PiecesCodec(Chat):
    stream_codec = _Stream

    def request_slots(self, body: Json) -> list[Slot]:
        spoken = _slots(body["pieces"])
        mark_turn(spoken)
        return super().request_slots({"tools": body.get("tools")}) + spoken

    def response_slots(self, body: Json) -> list[Slot]:
        return _slots(body["pieces"])

    def drop_slots(self, body: Json, slots: list[Slot]) -> None:
        for slot in slots:
            slot.holder["text"] = None

    def refuse(self, reply: Json, message: str) -> Json:
        return {"refusal": message}

    def refusal_frames(self, sent: list[Json], message: str) -> list[Frame]:
        has_spoken = any(body.get("text") for body in sent)
        return [Frame(b"", dump({"refusal": "\n\n" * has_spoken + message}))]


PIECES: Codec = PiecesCodec()
PIECES_COUNT: Codec = PiecesCodec("count_tokens")
"""For requests that only count tokens."""
