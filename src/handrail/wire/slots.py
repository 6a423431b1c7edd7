"""Slots: the places in a provider's JSON that hold text, and how to find them."""

from collections.abc import Callable, Iterable
from typing import Any, Literal

import msgspec

from handrail.content.structured import MAX_DEPTH, Strings, edit_json, edit_strings
from handrail.content.types import Segment
from handrail.errors import GuardError, unreadable
from handrail.policy.content import Source

Json = dict[str, Any]
Form = Literal["text", "json", "data", "media"]
"""Plain text; text that is JSON; a JSON value; or an image, sound or file that cannot be read."""

# Protocol vocabulary and ids, which a provider must get back exactly.
_STRUCTURAL = frozenset(
    "type role id model object status finish_reason tool_call_id call_id format mime_type "
    "detail service_tier system_fingerprint obfuscation signature encrypted_content "
    "thought_signature $ref $schema".split()
)


class Origin(msgspec.Struct, eq=False):
    """The message, tool call or tool result that slots belong to."""

    kind: Literal["message", "call", "result"] = "message"
    source: Source | None = None
    tool: str | None = None
    fresh: bool = True


class Slot(msgspec.Struct):
    """`holder[key]`, to be read as `form`."""

    holder: Any
    key: str | int
    origin: Origin
    form: Form = "text"

    @property
    def json(self) -> bool:
        return self.form in ("json", "data")

    @property
    def segment(self) -> Segment:
        value = self.holder[self.key]
        text = msgspec.json.encode(value).decode() if self.form == "data" else value
        return Segment(text, self.origin.source, self.origin.fresh)

    def set(self, text: str) -> None:
        """Replace the text, in the payload itself."""
        self.holder[self.key] = msgspec.json.decode(text) if self.form == "data" else text


class SlotTexts:
    """The segments of some slots, JSON taken apart into its strings, and the way to put them back."""

    def __init__(self, slots: Iterable[Slot]) -> None:
        self.segments: list[Segment] = []
        self.origins: list[Origin] = []
        self._slots: list[tuple[Slot, Strings | None]] = []
        for slot in slots:
            origin, value, strings = slot.origin, slot.holder[slot.key], None
            if slot.form == "text":
                self.segments.append(Segment(value, origin.source, origin.fresh))
                self.origins.append(origin)
            else:
                walk = edit_json if slot.form == "json" else edit_strings
                strings = Strings(value, walk, origin.source, origin.fresh)
                self.segments += strings.segments
                self.origins += [origin] * len(strings.segments)
            self._slots.append((slot, strings))

    def write(self, texts: list[str]) -> None:
        done = 0
        for slot, strings in self._slots:
            if strings is None:
                slot.holder[slot.key] = texts[done]
                done += 1
                continue
            own = texts[done : done + len(strings.segments)]
            if own != strings.texts:
                slot.holder[slot.key] = strings.replaced(own)
            done += len(own)


class Collector:
    """Gathers slots. Fields that it has never heard of count as text, since servers add their own."""

    def __init__(self, claim: Callable[["Collector", Json, Origin], Iterable[str]]) -> None:
        self.slots: list[Slot] = []
        self._claim = claim
        """Adds slots for the fields of an object that need special care, and names them."""
        self._depth = 0

    def add(self, holder: Any, key: str | int, origin: Origin, form: Form = "text") -> None:
        value = holder.get(key) if isinstance(holder, dict) else holder[key]
        if value is None or value == "":
            return
        if form == "text" and not isinstance(value, str):
            self.walk(value, origin)
        else:
            is_parsed = form == "json" and not isinstance(value, str)
            self.slots.append(Slot(holder, key, origin, "data" if is_parsed else form))

    def walk(self, node: Any, origin: Origin, skip: Iterable[str] = ()) -> None:
        if isinstance(node, dict):
            claimed = {*self._claim(self, node, origin), *skip}
            items: Iterable[tuple[Any, Any]] = [
                (key, value) for key, value in node.items() if key not in claimed
            ]
        elif isinstance(node, list):
            items = enumerate(node)
        else:
            return
        if self._depth >= MAX_DEPTH:
            raise too_deep()
        self._depth += 1
        for key, value in items:
            if type(value) is str:
                if value and key not in _STRUCTURAL:
                    self.slots.append(Slot(node, key, origin))
            elif isinstance(value, dict | list):
                self.walk(value, origin)
        self._depth -= 1


def too_deep() -> GuardError:
    return unreadable(f"The body is nested over {MAX_DEPTH} levels deep.", "Flatten it.")


def objects(value: Any) -> list[Json]:
    """The objects in a list, which may be absent."""
    if value is None:
        return []
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise unreadable("A list of objects in the body is something else.", "Check its format.")
    return value


def text_at(node: Any, *path: str) -> str | None:
    for key in path:
        node = node.get(key) if isinstance(node, dict) else None
    return node if isinstance(node, str) else None
