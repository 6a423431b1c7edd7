"""OpenAI Responses: requests and whole replies."""

from handrail.errors import GuardError
from handrail.wire.codec import (
    Codec,
    Definition,
    ToolChoice,
    Usage,
    count,
    error_body,
    event,
    mark_turn,
    openai_usage,
)
from handrail.wire.responses_parts import claim, walk_item
from handrail.wire.responses_stream import ResponsesStream, reply_slots, strip_logprobs
from handrail.wire.slots import Collector, Json, Origin, Slot, objects, picked, text_at
from handrail.wire.sse import Frame


class Responses(Codec):
    provider = "openai"
    stream_codec = ResponsesStream

    def request_slots(self, body: Json) -> list[Slot]:
        found, settings = Collector(claim), Origin("setting", "system")
        found.add(body, "tools", settings)
        found.add(body, "instructions", Origin(source="system"))
        if isinstance(body.get("input"), str):
            found.add(body, "input", Origin(source="user"))
        for item in _items(body):
            walk_item(found, item)
        mark_turn(found.slots)
        found.add(body, "metadata", settings, "data")
        if isinstance(prompt := body.get("prompt"), dict):
            for name in prompt.get("variables") or ():
                is_text = isinstance(prompt["variables"][name], str)
                found.add(prompt["variables"], name, Origin(source="user") if is_text else settings)
        found.walk(
            body,
            settings,
            skip=["tools", "instructions", "input", "metadata", "prompt", "conversation"],
        )
        return found.slots

    def response_slots(self, body: Json) -> list[Slot]:
        return reply_slots(body)

    def definitions(self, body: Json) -> list[Definition]:
        return [
            Definition(owner["tools"], item, _tool_name(item))
            for owner in (body, *_items(body))
            for item in objects(owner.get("tools"))
        ]

    def strip_copies(self, reply: Json) -> None:
        strip_logprobs(reply)

    def usage(self, reply: Json) -> Usage | None:
        return openai_usage(reply, "input_tokens", "output_tokens")

    def output_limit(self, body: Json) -> tuple[int | None, int]:
        return count(body, "max_output_tokens") or None, 1

    def held_references(self, body: Json) -> list[str]:
        items = (text_at(item, "id") for item in _items(body) if _is_reference(item))
        whole = text_at(body, "previous_response_id"), _conversation(body)
        # The newest item first, since what is known of it covers the turns before it.
        return list(filter(None, [*whole, *reversed(list(items))]))

    def names_a_reply(self, body: Json) -> bool:
        return self.held_references(body) != [_conversation(body)]

    def history_ids(self, body: Json, reply: Json) -> list[str]:
        made = [] if body.get("store") is False else [reply, *objects(reply.get("output"))]
        return list(filter(None, [*(text_at(own, "id") for own in made), _conversation(body)]))

    def wants_json(self, body: Json) -> bool:
        return text_at(body, "text", "format", "type") in ("json_object", "json_schema")

    def tool_choice(self, body: Json) -> ToolChoice:
        choice = body.get("tool_choice")
        if not isinstance(choice, dict):
            return ToolChoice(choice == "required", [])
        return ToolChoice(
            False, [_tool_name(item) for item in objects(choice.get("tools")) or [choice]]
        )

    def refuse(self, reply: Json, message: str) -> Json:
        blank = {
            "id": "resp_handrail",
            "object": "response",
            "created_at": 0,
            "model": "",
            "usage": None,
        }
        part = {"type": "output_text", "text": message, "annotations": []}
        item = {
            "id": "msg_handrail",
            "type": "message",
            "role": "assistant",
            "status": "completed",
            "content": [part],
        }
        return {
            **blank,
            **picked(reply, blank),
            "status": "incomplete",
            "incomplete_details": {"reason": "content_filter"},
            "output": [item],
            "tools": [],
            "tool_choice": "auto",
            "parallel_tool_calls": False,
        }

    def refusal_frames(self, sent: list[Json], message: str) -> list[Frame]:
        created = next((e["response"] for e in sent if e.get("type") == "response.created"), None)
        reply = self.refuse(created or {}, message)
        (item,) = reply["output"]
        (part,) = item["content"]
        index = sum(e.get("type") == "response.output_item.added" for e in sent)
        where = {"output_index": index, "item_id": item["id"], "content_index": 0}
        opening = {"response": {**reply, "status": "in_progress", "output": []}}
        events: list[tuple[str, Json]] = [
            *([] if created else [("created", opening)]),
            ("output_item.added", {"output_index": index, "item": {**item, "content": []}}),
            ("content_part.added", {**where, "part": {**part, "text": ""}}),
            ("output_text.delta", {**where, "delta": message, "logprobs": []}),
            ("output_text.done", {**where, "text": message, "logprobs": []}),
            ("content_part.done", {**where, "part": part}),
            ("output_item.done", {"output_index": index, "item": item}),
            ("incomplete", {"response": reply}),
        ]
        numbered = enumerate(events, len(sent))
        return [
            event({"type": f"response.{kind}", "sequence_number": n, **rest})
            for n, (kind, rest) in numbered
        ]

    def error_frame(self, error: GuardError) -> Frame:
        # The SDK raises only if the error is also nested.
        body = error_body(error)
        return event(
            {"type": "error", "code": body["code"], "message": body["message"], "error": body}
        )


def _items(body: Json) -> list[Json]:
    return [] if isinstance(body.get("input"), str) else objects(body.get("input"))


def _is_reference(item: Json) -> bool:
    """Its type may be left out."""
    return item.get("type") == "item_reference" or not (item.get("type") or "role" in item)


def _tool_name(item: Json) -> str:
    return text_at(item, "name") or text_at(item, "type") or ""


def _conversation(body: Json) -> str | None:
    return text_at(body, "conversation") or text_at(body, "conversation", "id")
