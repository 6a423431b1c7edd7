"""The objects in Chat Completions that are more than text: tool calls and media."""

from collections.abc import Iterable

from handrail.wire.slots import Collector, Json, Origin, text_at

_MEDIA = ("image_url", "input_audio", "file", "video_url", "audio_url")


def claim(found: Collector, node: Json, origin: Origin) -> Iterable[str]:
    claimed: list[str] = []
    if origin.source == "assistant":
        for part in ("function", "custom", "function_call") if origin.kind == "message" else ():
            if isinstance(called := node.get(part), dict):
                call = found.call(text_at(called, "name"), text_at(node, "id"))
                found.add(called, "arguments", call, "json")
                found.walk(called, call, skip=["arguments", "name"])
                claimed.append(part)
        if origin.kind == "message" and "role" in node:
            # Servers put reasoning in fields of their own, whose names vary.
            asides = node.keys() - {"role", "content", "tool_calls", "function_call"}
            if asides:
                found.walk(node, Origin("reasoning", "assistant"), skip=node.keys() - asides)
            claimed += asides
    kind = node.get("type")
    if kind in _MEDIA and kind in node:
        media = node[kind]
        found.add(node, kind, origin, "media")
        if isinstance(media, dict):
            is_link = not (text_at(media, "url") or "data:").startswith("data:")
            for key in ["filename", "url"] if is_link else ["filename"]:
                found.add(media, key, origin)
        return (kind,)
    if "data" in node and origin.source == "assistant":
        # Sound, or encrypted reasoning.
        return [*claimed, "data"]
    return ("name",) if "parameters" in node else claimed
