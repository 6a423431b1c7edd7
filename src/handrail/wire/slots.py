"""Slots: the places in a provider's JSON that hold text, and how to find them."""

import base64
from collections.abc import Callable, Collection, Iterable
from typing import Any, Literal

import msgspec

from handrail.content.structured import MAX_DEPTH, Strings, edit_json, edit_strings
from handrail.content.types import Segment
from handrail.errors import GuardError, unreadable
from handrail.policy.content import Source

Json = dict[str, Any]
Form = Literal["text", "json", "data", "base64", "signed", "media"]
"""Plain text; text that is JSON; a JSON value; encoded text; text that may be read but not changed;
or an image, sound or file that cannot be read."""

# Protocol vocabulary and ids, which a provider must get back exactly.
_STRUCTURAL = frozenset(
    "type role id model object status finish_reason stop_reason tool_call_id tool_use_id call_id "
    "item_id file_id previous_response_id previous_message_id format mime_type media_type detail "
    "service_tier "
    "system_fingerprint obfuscation signature encrypted_content encrypted_index encrypted_stdout "
    "thought_signature thoughtSignature mimeType finishReason modelVersion responseId $ref $schema".split()
)
# Below these, in a tool or an answer format, the names of fields are the user's and not the protocol's.
_SCHEMAS = frozenset(
    "parameters input_schema output_schema schema properties "
    "$defs definitions parametersJsonSchema "
    "parameters_json_schema responseSchema response_schema responseJsonSchema response_json_schema".split()
)
_NESTED = (dict, list)
_SPOKEN = frozenset({"content", "text", "input", "instructions", "system"})


class Origin(msgspec.Struct, eq=False):
    """The message, tool call or tool result that slots belong to."""

    kind: Literal["message", "call", "result", "reasoning", "setting"] = "message"
    source: Source | None = None
    tool: str | None = None
    call_id: str | None = None
    fresh: bool = True


class Slot(msgspec.Struct):
    """`holder[key]`, to be read as `form`."""

    holder: Any
    key: str | int
    origin: Origin
    form: Form = "text"
    is_quoted: bool = False
    """Whether it is part of a document in a message, rather than its author's own words."""

    @property
    def json(self) -> bool:
        """Whether its text is JSON."""
        return self.form in ("json", "data")

    @property
    def is_spoken(self) -> bool:
        """Whether it is part of the conversation, rather than a name, a setting or a thought."""
        kind = self.origin.kind
        return self.form != "media" and (
            kind in ("call", "result") or (kind == "message" and self.key in _SPOKEN)
        )

    @property
    def segment(self) -> Segment:
        """Its text, with who wrote it."""
        text = self.holder[self.key]
        if self.form == "data":
            text = msgspec.json.encode(text).decode()
        elif self.form == "base64":
            text = base64.urlsafe_b64decode(f"{text}==").decode()
        return Segment(text, self.origin.source, self.origin.fresh)

    def set(self, text: str) -> None:
        """Replace the text, in the payload itself. Signed text stays as it is."""
        if self.form == "data":
            self.holder[self.key] = msgspec.json.decode(text)
        elif self.form == "base64":
            self.holder[self.key] = base64.b64encode(text.encode()).decode()
        elif self.form != "signed":
            self.holder[self.key] = text


class SlotTexts:
    """The segments of some slots, JSON taken apart into its strings, and the way to put them back."""

    def __init__(self, slots: Iterable[Slot]) -> None:
        self.segments: list[Segment] = []
        self.owners: list[Slot] = []
        """The slot that each segment comes from."""
        self._parts: list[tuple[Slot, Strings | None, list[str]]] = []
        for slot in slots:
            if slot.form == "media":
                continue
            origin, strings = slot.origin, None
            if slot.json:
                walk = edit_json if slot.form == "json" else edit_strings
                strings = Strings(slot.holder[slot.key], walk, origin.source, origin.fresh)
            own = strings.segments if strings else [slot.segment]
            self.segments += own
            self.owners += [slot] * len(own)
            self._parts.append((slot, strings, [segment.text for segment in own]))

    def write(self, texts: list[str]) -> None:
        done = 0
        for slot, strings, before in self._parts:
            after = texts[done : done + len(before)]
            done += len(before)
            if after != before and strings:
                slot.holder[slot.key] = strings.replaced(after)
            elif after != before:
                slot.set(after[0])


Claim = Callable[["Collector", Json, Origin], Iterable[str]]
"""Adds slots for the fields of an object that need special care, and names them."""


class Collector:
    """Gathers slots. Fields that it has never heard of count as text, since servers add their own."""

    def __init__(self, claim: Claim) -> None:
        self.slots: list[Slot] = []
        self._claim = claim
        self._depth = 0
        self._tools: dict[str | None, str | None] = {}

    def call(self, tool: str | None, call_id: str | None) -> Origin:
        self._tools[call_id] = tool
        return Origin("call", "assistant", tool, call_id)

    def result(self, call_id: str | None, tool: str | None = None) -> Origin:
        """It takes its tool's name from the call that it answers."""
        return Origin("result", "tool", (call_id and self._tools.get(call_id)) or tool, call_id)

    def add(self, holder: Any, key: str | int, origin: Origin, form: Form = "text") -> None:
        value = holder.get(key) if isinstance(holder, dict) else holder[key]
        if value is None or value == "":
            return
        if form == "text" and not isinstance(value, str):
            self.walk(value, origin)
        else:
            is_parsed = form == "json" and not isinstance(value, str)
            self.slots.append(Slot(holder, key, origin, "data" if is_parsed else form))

    def walk(
        self, node: Any, origin: Origin, skip: Collection[str] = (), in_schema: bool = False
    ) -> None:
        claimed: Collection[str] = ()
        if isinstance(node, dict):
            if not in_schema:
                own = self._claim(self, node, origin)
                claimed = {*own, *skip} if own else skip
            items: Iterable[tuple[Any, Any]] = node.items()
        elif isinstance(node, list):
            items = enumerate(node)
        else:
            return
        if self._depth >= MAX_DEPTH:
            raise too_deep()
        self._depth += 1
        for key, value in items:
            if type(value) is str:
                if value and key not in _STRUCTURAL and key not in claimed:
                    self.slots.append(Slot(node, key, origin))
            elif value and isinstance(value, _NESTED) and key not in claimed:
                is_schema = in_schema or (key in _SCHEMAS and origin.kind == "setting")
                self.walk(value, origin, (), is_schema)
        self._depth -= 1


def slots_in(claim: Claim, node: Any, origin: Origin, skip: Collection[str] = ()) -> list[Slot]:
    """The slots of one piece of a stream."""
    found = Collector(claim)
    found.walk(node, origin, skip)
    return found.slots


def too_deep() -> GuardError:
    return unreadable(f"The body is nested over {MAX_DEPTH} levels deep.", "Flatten it.")


def objects(value: Any) -> list[Json]:
    """The objects in a list, which may be absent."""
    if value is None:
        return []
    if isinstance(value, list):
        # A plain loop, because this runs for every chunk of a stream.
        for item in value:
            if not isinstance(item, dict):
                break
        else:
            return value
    raise unreadable("A list of objects in the body is something else.", "Check its format.")


def text_at(node: Any, *path: str) -> str | None:
    for key in path:
        node = node.get(key) if isinstance(node, dict) else None
    return node if isinstance(node, str) else None


def picked(node: Json, keys: Iterable[str]) -> Json:
    """The fields of `node` that have these keys."""
    return {key: node[key] for key in keys if key in node}
