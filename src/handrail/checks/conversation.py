"""A prompt as checks read it: one entry for each piece of text, tool call and tool result."""

import json
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any, Literal

from handrail.checks.base import Conversation
from handrail.wire.chat import Chat
from handrail.wire.slots import Slot

InputScope = Literal["latest-user", "all-messages"]
Prompt = str | Iterable[Mapping[str, Any]]

_TEXT_PARTS = ("text", "input_text", "output_text")


def conversation_of(slots: Iterable[Slot]) -> Conversation:
    entries: Conversation = []
    for origin, own in groupby(
        (slot for slot in slots if slot.is_spoken), lambda slot: slot.origin
    ):
        texts = [slot.segment.text for slot in own]
        called = {"tool_name": origin.tool, "call_id": origin.call_id}
        if origin.kind == "call":
            entries.append({"type": "function_call", **called, "arguments": "\n".join(texts)})
        elif origin.kind == "result":
            entries.append({"type": "function_call_output", **called, "output": "\n".join(texts)})
        else:
            entries += [{"role": origin.source, "content": text} for text in texts]
    return entries


def text_in_scope(slots: Iterable[Slot], scope: InputScope) -> str:
    spoken = [
        s for s in slots if s.is_spoken and s.origin.kind != "call" and s.origin.source != "system"
    ]
    if scope != "all-messages":
        latest = next((s.origin for s in reversed(spoken) if s.origin.source == "user"), None)
        spoken = [slot for slot in spoken if slot.origin is latest]
    return "\n".join(slot.segment.text for slot in spoken)


def to_guardrail_conversation(prompt: Prompt) -> Conversation:
    """The history that checks read, from a string, chat messages or entries already in that form."""
    return conversation_of(_slots(prompt))


def extract_prompt_text(prompt: Prompt, scope: InputScope = "latest-user") -> str:
    """The text that the `pre_flight` and `input` stages read."""
    return text_in_scope(_slots(prompt), scope)


def extract_content_text(content: str | Iterable[Mapping[str, Any]] | None) -> str:
    """A message's text parts, with nothing between them."""
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content or () if part.get("type") in _TEXT_PARTS)


def _slots(prompt: Prompt) -> list[Slot]:
    messages = (
        [{"role": "user", "content": prompt}]
        if isinstance(prompt, str)
        else map(_as_message, prompt)
    )
    return Chat().request_slots({"messages": list(messages)})


def _as_message(entry: Mapping[str, Any]) -> dict[str, Any]:
    name, call_id = entry.get("tool_name") or entry.get("name"), entry.get("call_id")
    if entry.get("type") == "function_call":
        function = {"name": name, "arguments": entry.get("arguments") or "{}"}
        return {"role": "assistant", "tool_calls": [{"id": call_id, "function": function}]}
    if entry.get("type") == "function_call_output":
        output = entry.get("output")
        content = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
        return {"role": "tool", "tool_call_id": call_id, "name": name, "content": content}
    return dict(entry)
