"""The tool calls that a guarded reply asks its client to make, whole, in each format.

They are read from what the client is about to get, after every edit, and in a stream each has
already been put together from its pieces.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgspec

from handrail.errors import GuardError, unreadable
from handrail.wire.anthropic import Anthropic
from handrail.wire.bodies import dump, load
from handrail.wire.chat import Chat
from handrail.wire.codec import Codec
from handrail.wire.gemini import Gemini
from handrail.wire.gemini_parts import field
from handrail.wire.responses import Responses
from handrail.wire.slots import Json, objects, picked, text_at

_ITSELF = ""
"""For a call whose arguments are fields of its own."""
# For each kind of Responses item that the client runs, the fields that may hold its arguments.
_ITEMS = {
    "function_call": ("arguments",),
    "mcp_approval_request": ("arguments",),
    "custom_tool_call": ("input",),
    "local_shell_call": ("action",),
    "shell_call": ("action",),
    "apply_patch_call": ("operation",),
    "computer_call": ("actions", "action"),
    "tool_search_call": ("arguments",),
    "video_metadata_call": (_ITSELF,),
    "video_read_call": (_ITSELF,),
}
_ENVELOPE = ("type", "id", "call_id", "status", "execution")
_CHAT_PARTS = {"function": "arguments", "custom": "input"}
_JSON_TEXT = ("arguments", "partial_json")


class ToolCall(msgspec.Struct):
    """Its arguments are `holder[key]`. A stream may spell them again in `copies`."""

    name: str
    id: str | None
    holder: Json
    key: str
    copies: list[tuple[Json, str]] = []

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and isinstance(self.id, str | None)):
            raise unreadable("A tool call's name or id is not text.", "Ask again.")

    @property
    def arguments(self) -> Json:
        """Free text, and anything else that is not an object, goes under its field's name."""
        if self.key == _ITSELF:
            return {key: value for key, value in self.holder.items() if key not in _ENVELOPE}
        value = self.holder.get(self.key)
        if self._is_json_text:
            try:
                return load(value.strip().encode() or b"{}")  # type: ignore[union-attr]
            except GuardError:
                raise GuardError(
                    "INVALID_ARGUMENTS",
                    "The model wrote a tool call whose arguments are not a JSON object.",
                    "Ask again. If the reply was cut short, raise its token limit.",
                ) from None
        return value if isinstance(value, dict) else {} if value is None else {self.key: value}

    @property
    def has_other_spellings(self) -> bool:
        """If so, a client that reads a copy would run something else than was judged."""
        return any(holder.get(key) != self.holder.get(self.key) for holder, key in self.copies)

    def set(self, arguments: Json) -> None:
        if self.key == _ITSELF:
            for holder, _ in self.copies:
                envelope = picked(holder, _ENVELOPE)
                holder.clear()
                holder.update(arguments | envelope)
            return
        value: Any = arguments
        if self._is_json_text:
            value = dump(arguments).decode()
        elif not isinstance(self.holder.get(self.key), dict | None):
            value = arguments[self.key]
        for holder, key in ((self.holder, self.key), *self.copies):
            holder[key] = value

    @property
    def _is_json_text(self) -> bool:
        return self.key in _JSON_TEXT and isinstance(self.holder.get(self.key), str)


def _chat(events: list[Json]) -> Iterator[ToolCall]:
    for choice in (choice for event in events for choice in objects(event.get("choices"))):
        for message in filter(None, (choice.get("message"), choice.get("delta"))):
            legacy = [{"function": old}] if (old := message.get("function_call")) else []
            for call in (*objects(message.get("tool_calls")), *legacy):
                for part in [part for part in _CHAT_PARTS if call.get(part)] or ["function"]:
                    yield ToolCall(
                        call[part]["name"], call.get("id"), call[part], _CHAT_PARTS[part]
                    )


def _anthropic(events: list[Json]) -> Iterator[ToolCall]:
    calls: list[ToolCall] = []
    # Some servers give every block the same index.
    begun: dict[int, ToolCall] = {}
    for event in events:
        started = event.get("content_block")
        for block in (*objects((event.get("message") or event).get("content")), started):
            if block and block.get("type") == "tool_use":
                calls.append(ToolCall(block["name"], block.get("id"), block, "input"))
                if block is started:
                    begun[int(event["index"])] = calls[-1]
        if text_at(event, "delta", "partial_json") and (call := begun.get(int(event["index"]))):
            if call.key != "input" or call.holder.get("input"):
                raise unreadable("A tool call has its arguments twice.", "Ask again.")
            call.holder, call.key = event["delta"], "partial_json"
        elif started and started.get("type") != "tool_use":
            begun.pop(int(event["index"]), None)
    return iter(calls)


def _gemini(events: list[Json]) -> Iterator[ToolCall]:
    for candidate in (one for event in events for one in objects(event.get("candidates"))):
        for part in objects((candidate.get("content") or {}).get("parts")):
            if (call := field(part, "functionCall")) is None:
                continue
            if "partialArgs" in call or call.get("willContinue"):
                raise unreadable(
                    "A tool call's arguments were streamed in parts, which cannot be judged.",
                    "Leave streamFunctionCallArguments off.",
                )
            yield ToolCall(call["name"], call.get("id"), call, "args")


def _responses(events: list[Json]) -> Iterator[ToolCall]:
    calls: dict[tuple[Any, str, bytes], ToolCall] = {}
    begun: set[Any] = set()
    pieces: dict[Any, list[tuple[Json, str]]] = {}
    for event in events:
        kind = text_at(event, "type") or ""
        if kind.startswith(("response.function_call_arguments", "response.custom_tool_call_input")):
            own = pieces.setdefault(event.get("output_index"), [])
            own += [(event, key) for key in ("delta", "arguments", "input") if key in event]
        items = (
            objects((event.get("response") or event).get("output")) if "delta" not in event else []
        )
        for item in [event["item"]] if "item" in event else items:
            if not (keys := _ITEMS.get(item.get("type", ""))) or item.get("execution") == "server":
                continue
            call_id = item.get("call_id") or item.get("id")
            if kind == "response.output_item.added":
                begun.add(call_id)
                continue
            key = next((key for key in keys if item.get(key)), keys[-1])
            name = item.get("name") or item["type"].removesuffix("_call")
            found = ToolCall(name, call_id, item, key)
            call = calls.setdefault((call_id, name, dump(found.arguments)), found)
            call.copies += [(item, key), *pieces.pop(event.get("output_index"), ())]
    if begun - {call.id for call in calls.values()}:
        raise GuardError(
            "UPSTREAM_ERROR", "The reply ends in the middle of a tool call.", "Ask again."
        )
    return iter(calls.values())


class CallFinder(NamedTuple):
    sign: re.Pattern[bytes]
    """Is in any JSON of ours that holds a call. In a string, its quotes would be escaped."""
    calls: Callable[[list[Json]], Iterator[ToolCall]]
    """Takes a whole reply, or a stream's events from the first with the sign."""


_FINDERS: dict[type[Codec], CallFinder] = {
    Chat: CallFinder(re.compile(rb'_calls?":(?!null|\[\])'), _chat),
    Anthropic: CallFinder(re.compile(rb'"type":"tool_use"'), _anthropic),
    Gemini: CallFinder(re.compile(rb'"function(?:C|_c)all":\{'), _gemini),
    Responses: CallFinder(re.compile(rb'"type":"(?:%b)"' % "|".join(_ITEMS).encode()), _responses),
}


def call_finder(codec: Codec) -> CallFinder | None:
    """None where the model writes nothing."""
    return _FINDERS[type(codec)] if codec.generates else None
