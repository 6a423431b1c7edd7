"""OpenAI embeddings: text goes in, and only numbers come back."""

from handrail.wire.chat import Chat
from handrail.wire.chat_parts import claim
from handrail.wire.slots import Collector, Json, Origin, Slot


class Embeddings(Chat):
    def request_slots(self, body: Json) -> list[Slot]:
        found, given = Collector(claim), body.get("input")
        # Tokens are text that cannot be read.
        is_text = isinstance(given, str) or all(isinstance(item, str) for item in given or ())
        found.add(body, "input", Origin(source="user"), "text" if is_text else "media")
        found.walk(body, Origin("setting", "system"), skip=["input"])
        return found.slots
