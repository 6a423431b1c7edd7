"""Gemini's generateContent: requests and whole replies."""

from handrail.errors import GuardError
from handrail.wire.bodies import dump
from handrail.wire.codec import (
    Codec,
    Definition,
    ToolChoice,
    Usage,
    count,
    error_body,
    mark_turn,
)
from handrail.wire.gemini_parts import candidate_slots, claim, drop_offsets, field, key_in
from handrail.wire.gemini_stream import GeminiStream
from handrail.wire.slots import Collector, Json, Origin, Slot, objects, picked, text_at
from handrail.wire.sse import Frame


class Gemini(Codec):
    provider = "google"
    stream_codec = GeminiStream

    def request_slots(self, body: Json) -> list[Slot]:
        found, settings = Collector(claim), Origin("setting", "system")
        system = key_in(body, "systemInstruction")
        found.add(body, "tools", settings)
        found.add(body, system, Origin(source="system"))
        for content in objects(body.get("contents")):
            found.walk(
                content, Origin(source="assistant" if content.get("role") == "model" else "user")
            )
        mark_turn(found.slots)
        found.walk(
            body, settings, skip=["tools", system, "contents", key_in(body, "cachedContent")]
        )
        return found.slots

    def response_slots(self, body: Json) -> list[Slot]:
        found = Collector(claim)
        for candidate in objects(body.get("candidates")):
            candidate_slots(found, candidate)
        found.walk(
            body, Origin("setting", "assistant"), skip=["candidates", "usageMetadata", "createTime"]
        )
        return found.slots

    def definitions(self, body: Json) -> list[Definition]:
        found = []
        for tool in objects(body.get("tools")):
            functions = objects(field(tool, "functionDeclarations"))
            found += [
                Definition(functions, item, text_at(item, "name") or "") for item in functions
            ]
            if tool and not functions:
                found.append(Definition(body["tools"], tool, next(iter(tool))))
        return found

    def tidy_tools(self, body: Json) -> None:
        body["tools"][:] = [
            t for t in body["tools"] if field(t, "functionDeclarations") != [] or len(t) > 1
        ]
        for key in ("tools", key_in(body, "toolConfig")) if not body["tools"] else ():
            body.pop(key, None)

    def strip_copies(self, reply: Json) -> None:
        for candidate in objects(reply.get("candidates")):
            candidate.pop("logprobsResult", None)

    def after_edits(self, reply: Json) -> None:
        for candidate in objects(reply.get("candidates")):
            drop_offsets(candidate)

    def usage(self, reply: Json) -> Usage | None:
        if not (usage := reply.get("usageMetadata")):
            return None
        return Usage(
            count(usage, "promptTokenCount") + count(usage, "toolUsePromptTokenCount"),
            count(usage, "candidatesTokenCount") + count(usage, "thoughtsTokenCount"),
            count(usage, "cachedContentTokenCount"),
        )

    def output_limit(self, body: Json) -> tuple[int | None, int]:
        config = field(body, "generationConfig") or {}
        limit, answers = (
            count(config, key_in(config, name)) for name in ("maxOutputTokens", "candidateCount")
        )
        return limit or None, answers or 1

    def held_references(self, body: Json) -> list[str]:
        return list(filter(None, [text_at(body, key_in(body, "cachedContent"))]))

    def names_a_reply(self, body: Json) -> bool:
        return False

    def wants_json(self, body: Json) -> bool:
        kind: str | None = field(field(body, "generationConfig"), "responseMimeType")
        return kind == "application/json"

    def tool_choice(self, body: Json) -> ToolChoice:
        config = field(field(body, "toolConfig"), "functionCallingConfig")
        return ToolChoice(
            field(config, "mode") == "ANY", field(config, "allowedFunctionNames") or []
        )

    def refuse(self, reply: Json, message: str) -> Json:
        envelope = picked(reply, ("usageMetadata", "modelVersion", "responseId"))
        content = {"role": "model", "parts": [{"text": message}]}
        return {
            "candidates": [{"index": 0, "content": content, "finishReason": "SAFETY"}],
            **envelope,
        }

    def refusal_frames(self, sent: list[Json], message: str) -> list[Frame]:
        return [Frame(b"", dump(self.refuse({}, f"\n\n{message}" if sent else message)))]

    def error_frame(self, error: GuardError) -> Frame:
        # The SDK raises only if `error` is the first key, and its code is a number.
        return Frame(
            b"", dump({"error": {**error_body(error), "code": 400, "status": "INVALID_ARGUMENT"}})
        )
