"""OpenAI Chat Completions: requests and whole replies."""

from typing import ClassVar

from handrail.errors import GuardError
from handrail.policy.content import Source
from handrail.wire.bodies import dump
from handrail.wire.chat_parts import claim
from handrail.wire.chat_stream import ChatStream
from handrail.wire.codec import (
    Codec,
    Definition,
    StreamCodec,
    ToolChoice,
    Usage,
    count,
    error_body,
    mark_turn,
    openai_usage,
)
from handrail.wire.slots import Collector, Json, Origin, Slot, objects, picked, text_at
from handrail.wire.sse import Frame

_SOURCES: dict[str | None, Source] = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}


class Chat(Codec):
    provider = "openai"
    stream_codec: ClassVar[type[StreamCodec]] = ChatStream

    def request_slots(self, body: Json) -> list[Slot]:
        found = Collector(claim)
        settings = Origin("setting", "system")
        for definition in self.definitions(body):
            found.walk(definition.item, settings)
        for message in objects(body.get("messages")):
            objects(message.get("tool_calls"))
            source = _SOURCES.get(text_at(message, "role"), "user")
            if source == "tool":
                result = found.result(text_at(message, "tool_call_id"), text_at(message, "name"))
                found.walk(message, result, skip=["name"])
            else:
                found.walk(message, Origin(source=source))
        mark_turn(found.slots)
        found.add(body, "metadata", settings, "data")
        found.walk(body, settings, skip=["messages", "tools", "functions", "metadata", "audio"])
        return found.slots

    def response_slots(self, body: Json) -> list[Slot]:
        found = Collector(claim)
        for choice in objects(body.get("choices")):
            found.walk(choice, Origin(source="assistant"), skip=["logprobs"])
        found.walk(body, Origin("setting", "assistant"), skip=["choices", "usage"])
        return found.slots

    def definitions(self, body: Json) -> list[Definition]:
        return [
            Definition(body[key], item, _tool_name(item) or text_at(item, "name") or "")
            for key in ("tools", "functions")
            for item in objects(body.get(key))
        ]

    def tidy_tools(self, body: Json) -> None:
        super().tidy_tools(body)
        for key in ("functions", "function_call") if body.get("functions") == [] else ():
            body.pop(key, None)

    def strip_copies(self, reply: Json) -> None:
        for choice in objects(reply.get("choices")):
            if choice.get("logprobs"):
                choice["logprobs"] = None

    def usage(self, reply: Json) -> Usage | None:
        return openai_usage(reply, "prompt_tokens", "completion_tokens")

    def output_limit(self, body: Json) -> tuple[int | None, int]:
        return count(body, "max_completion_tokens") or count(body, "max_tokens") or None, count(
            body, "n"
        ) or 1

    def ask_for_usage(self, body: Json) -> bool:
        options = body.get("stream_options") or {}
        body["stream_options"] = {**options, "include_usage": True}
        return not options.get("include_usage")

    def wants_json(self, body: Json) -> bool:
        return text_at(body, "response_format", "type") in ("json_object", "json_schema")

    def tool_choice(self, body: Json) -> ToolChoice:
        choice = body.get("tool_choice")
        if not isinstance(choice, dict):
            return ToolChoice(choice == "required", [text_at(body, "function_call", "name")])
        allowed = objects((choice.get("allowed_tools") or {}).get("tools"))
        return ToolChoice(False, [_tool_name(item) for item in allowed or [choice]])

    def refuse(self, reply: Json, message: str) -> Json:
        answer = {
            "message": {"role": "assistant", "content": message},
            "finish_reason": "content_filter",
        }
        indexes = range(len(objects(reply.get("choices"))) or 1)
        return {
            **_envelope(reply, "chat.completion"),
            "choices": [{"index": i, **answer} for i in indexes],
        }

    def refusal_frames(self, sent: list[Json], message: str) -> list[Frame]:
        choices = [choice for chunk in sent for choice in objects(chunk.get("choices"))]
        unfinished = {c.get("index", 0) for c in choices} - {
            c.get("index", 0) for c in choices if c.get("finish_reason")
        }
        envelope = _envelope(sent[0] if sent else {}, "chat.completion.chunk")
        delta = (
            {"content": f"\n\n{message}"} if choices else {"role": "assistant", "content": message}
        )
        chunks = [
            {**envelope, "choices": [{"index": index, **ending}]}
            for index in sorted(unfinished or {0})
            for ending in (
                {"delta": delta, "finish_reason": None},
                {"delta": {}, "finish_reason": "content_filter"},
            )
        ]
        return [*(Frame(b"", dump(chunk)) for chunk in chunks), Frame(b"", b"[DONE]")]

    def error_frame(self, error: GuardError) -> Frame:
        return Frame(b"", dump({"error": error_body(error)}))


def _envelope(reply: Json, kind: str) -> Json:
    kept = picked(reply, ("id", "created", "model", "usage", "system_fingerprint"))
    return {"id": "chatcmpl-handrail", "object": kind, "created": 0, "model": "", **kept}


def _tool_name(item: Json) -> str | None:
    return text_at(item, "function", "name") or text_at(item, "custom", "name")
