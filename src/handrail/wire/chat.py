"""OpenAI Chat Completions: requests and whole replies."""

from collections.abc import Iterable

from handrail.policy.content import Source
from handrail.wire.chat_parts import claim
from handrail.wire.chat_stream import ChatStream
from handrail.wire.codec import Codec, Definition, ReplyGuard, mark_turn
from handrail.wire.slots import Collector, Json, Origin, Slot, objects, text_at

_SOURCES: dict[str | None, Source] = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}


class Chat(Codec):
    name = "chat"

    def request_slots(self, body: Json) -> list[Slot]:
        found = Collector(claim)
        settings = Origin("setting", "system")
        for definition in self.definitions(body):
            found.walk(definition.item, settings)
        tools: dict[str | None, str | None] = {}
        origins: list[Origin] = []
        for message in objects(body.get("messages")):
            source = _SOURCES.get(text_at(message, "role"), "user")
            origin, first = Origin(source=source), len(found.slots)
            if source == "tool":
                call_id = text_at(message, "tool_call_id")
                origin = Origin(
                    "result", source, tools.get(call_id) or text_at(message, "name"), call_id
                )
            found.walk(message, origin, skip=["name"] if source == "tool" else [])
            origins += dict.fromkeys(slot.origin for slot in found.slots[first:])
            tools |= _called_tools(message)
        mark_turn(origins)
        found.add(body, "metadata", settings, "data")
        found.walk(body, settings, skip=["messages", "tools", "functions", "metadata", "audio"])
        return found.slots

    def response_slots(self, body: Json) -> list[Slot]:
        found = Collector(claim)
        for choice in objects(body.get("choices")):
            found.walk(choice, Origin(source="assistant"), skip=["logprobs"])
        found.walk(body, Origin(source="assistant"), skip=["choices", "usage"])
        return found.slots

    def definitions(self, body: Json) -> list[Definition]:
        return [
            Definition(body[key], item, _tool_name(item) or text_at(item, "name") or "")
            for key in ("tools", "functions")
            for item in objects(body.get(key))
        ]

    def tidy_tools(self, body: Json) -> None:
        for keys in (
            ("tools", "tool_choice", "parallel_tool_calls"),
            ("functions", "function_call"),
        ):
            for key in keys if body.get(keys[0]) == [] else ():
                body.pop(key, None)

    def strip_copies(self, body: Json) -> None:
        for choice in objects(body.get("choices")):
            if choice.get("logprobs"):
                choice["logprobs"] = None

    def stream(self, guard: ReplyGuard) -> ChatStream:
        return ChatStream(guard)


def _tool_name(item: Json) -> str | None:
    return text_at(item, "function", "name") or text_at(item, "custom", "name")


def _called_tools(message: Json) -> Iterable[tuple[str | None, str | None]]:
    return [(text_at(call, "id"), _tool_name(call)) for call in objects(message.get("tool_calls"))]
