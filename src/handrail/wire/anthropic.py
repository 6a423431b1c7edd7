"""Anthropic Messages: requests and whole replies."""

from handrail.errors import GuardError
from handrail.policy.content import Source
from handrail.wire.anthropic_parts import claim
from handrail.wire.anthropic_stream import AnthropicStream, block_event
from handrail.wire.codec import (
    Codec,
    Definition,
    ToolChoice,
    Usage,
    count,
    error_body,
    event,
    mark_turn,
)
from handrail.wire.slots import Collector, Json, Origin, Slot, objects, picked, text_at
from handrail.wire.sse import Frame

_SOURCES: dict[str | None, Source] = {"system": "system", "assistant": "assistant"}


class Anthropic(Codec):
    provider = "anthropic"
    stream_codec = AnthropicStream

    def request_slots(self, body: Json) -> list[Slot]:
        found, settings = Collector(claim), Origin("setting", "system")
        for definition in self.definitions(body):
            found.add(definition.item, "input_examples", settings, "data")
            found.walk(definition.item, settings, skip=["name", "input_examples"])
        found.add(body, "system", Origin(source="system"))
        for message in objects(body.get("messages")):
            found.walk(message, Origin(source=_SOURCES.get(text_at(message, "role"), "user")))
        mark_turn(found.slots)
        found.walk(body, settings, skip=["tools", "system", "messages"])
        return found.slots

    def response_slots(self, body: Json) -> list[Slot]:
        found = Collector(claim)
        found.add(body, "content", Origin(source="assistant"))
        found.walk(body, Origin("setting", "assistant"), skip=["content", "usage"])
        return found.slots

    def definitions(self, body: Json) -> list[Definition]:
        tools = objects(body.get("tools"))
        return [
            Definition(tools, item, text_at(item, "name") or text_at(item, "type") or "")
            for item in tools
        ]

    def drop_slots(self, body: Json, slots: list[Slot]) -> None:
        blocks = {id(slot.holder) for slot in slots}
        for message in body["messages"]:
            if isinstance(message.get("content"), list):
                message["content"] = [
                    block for block in message["content"] if id(block) not in blocks
                ]
        body["messages"] = [message for message in body["messages"] if message.get("content") != []]
        if any(
            slot.form == "signed" and id(slot.holder) in blocks for slot in self.request_slots(body)
        ):
            super().drop_slots(body, slots)

    def usage(self, reply: Json) -> Usage | None:
        if not (usage := reply.get("usage")):
            return None
        read, written = (
            count(usage, "cache_read_input_tokens"),
            count(usage, "cache_creation_input_tokens"),
        )
        return Usage(
            count(usage, "input_tokens") + read + written,
            count(usage, "output_tokens"),
            read,
            written,
        )

    def output_limit(self, body: Json) -> tuple[int | None, int]:
        return count(body, "max_tokens") or None, 1

    def held_references(self, body: Json) -> list[str]:
        return list(filter(None, [text_at(body, "thread", "previous_message_id")]))

    def history_ids(self, body: Json, reply: Json) -> list[str]:
        own = text_at(reply, "id")
        return [own] if own and body.get("thread") else []

    def wants_json(self, body: Json) -> bool:
        return bool(text_at(body, "output_config", "format", "type") or body.get("output_format"))

    def tool_choice(self, body: Json) -> ToolChoice:
        kind, name = (text_at(body, "tool_choice", key) for key in ("type", "name"))
        return ToolChoice(kind in ("any", "tool"), [name])

    def refuse(self, reply: Json, message: str) -> Json:
        blank = {"id": "msg_handrail", "type": "message", "role": "assistant", "model": ""}
        blank |= picked(reply, blank)
        usage = reply.get("usage") or {"input_tokens": 0, "output_tokens": 0}
        content = [{"type": "text", "text": message}]
        return {
            **blank,
            "content": content,
            "stop_reason": "refusal",
            "stop_sequence": None,
            "usage": usage,
        }

    def refusal_frames(self, sent: list[Json], message: str) -> list[Frame]:
        started = {
            e["index"]: e["content_block"]["type"]
            for e in sent
            if e.get("type") == "content_block_start"
        }
        unfinished = started.keys() - {
            e["index"] for e in sent if e.get("type") == "content_block_stop"
        }
        frames = []
        if not any(e.get("type") == "message_start" for e in sent):
            empty: Json = {**self.refuse({}, ""), "content": [], "stop_reason": None}
            frames.append(event({"type": "message_start", "message": empty}))
        index = next((i for i in unfinished if started[i] == "text"), len(started))
        frames += [block_event("stop", i) for i in sorted(unfinished - {index})]
        if index in unfinished:
            message = f"\n\n{message}"
        else:
            frames.append(block_event("start", index, content_block={"type": "text", "text": ""}))
        stop = {"stop_reason": "refusal", "stop_sequence": None}
        return [
            *frames,
            block_event("delta", index, delta={"type": "text_delta", "text": message}),
            block_event("stop", index),
            event({"type": "message_delta", "delta": stop, "usage": {"output_tokens": 0}}),
            event({"type": "message_stop"}),
        ]

    def error_frame(self, error: GuardError) -> Frame:
        return event({"type": "error", "error": error_body(error)})
