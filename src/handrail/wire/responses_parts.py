"""The items and parts of OpenAI Responses. A reply's items come back as input, so one walk serves both."""

from collections.abc import Iterable

from handrail.policy.content import Source
from handrail.wire.slots import Collector, Json, Origin, text_at

_SOURCES: dict[str | None, Source] = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
}
_MEDIA = ("input_image", "input_file", "input_audio", "input_video", "computer_screenshot")
_MEDIA_FIELDS = ("image_url", "file_data", "input_audio", "video_url")
# What a hosted tool found, inside the item of the call that found it.
_FINDINGS = ("output", "outputs", "error", "results")


def claim(found: Collector, node: Json, origin: Origin) -> Iterable[str]:
    kind = text_at(node, "type")
    if kind in _MEDIA:
        found.add(node, "type", origin, "media")
        inline = (key for key in _MEDIA_FIELDS if not (text_at(node, key) or "").startswith("http"))
        return tuple(inline)
    if kind == "mcp":
        # The provider needs these to reach the user's own MCP server.
        return "authorization", "headers"
    if kind == "image_generation_call":
        return ("result",)
    return ("logprobs", "name") if "parameters" in node else ("logprobs", "partial_image_b64")


def walk_item(found: Collector, item: Json) -> None:
    kind, name = text_at(item, "type") or "message", text_at(item, "name")
    call_id = text_at(item, "call_id") or text_at(item, "id")
    if kind == "message":
        found.walk(item, Origin(source=_SOURCES.get(text_at(item, "role"), "user")))
    elif kind in ("reasoning", "compaction", "image_generation_call"):
        found.walk(item, Origin("reasoning", "assistant"))
    elif "tools" in item or kind == "configuration_update":
        found.walk(item, Origin("setting", "system"))
    elif kind.endswith("_call") or kind in ("program", "mcp_approval_request"):
        call = found.call(name or kind.removesuffix("_call"), call_id)
        found.add(item, "arguments", call, "json")
        found.walk(item, call, skip=["name", "arguments", *_FINDINGS])
        result = found.result(call_id)
        for key in _FINDINGS:
            found.add(item, key, result)
    else:
        # Whatever else is in the input came from outside, as tool output does.
        found.walk(item, found.result(call_id))
