"""A request's conversation as flow control reads it: who wrote each part, before any redaction."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from handrail.content.verdict import Firing
from handrail.wire.slots import Json, Origin, Slot

# The provider runs these, and the model reads results that never cross the wire.
_HOSTED_SEARCHES = ("web_search", "file_search")


class Result(NamedTuple):
    tool: str
    arguments: Json
    value: Any


class History:
    """It keeps references only, because most requests lead to no call that needs it."""

    def __init__(self) -> None:
        self.said: list[str] = []
        self.system: set[str] = set()
        """Those of the texts in `said` that are the system's."""
        self.has_injection = False
        """Whether the detector found one in a result or an attached document."""
        self.parts: list[tuple[Slot, Any]] = []

    def add(self, slots: Iterable[Slot]) -> None:
        for slot in slots:
            origin = slot.origin
            is_given = origin.kind == "message" and origin.source in ("user", "system")
            if origin.kind in ("call", "result") or (
                is_given and (slot.is_quoted or slot.form == "media")
            ):
                self.parts.append(
                    (
                        slot,
                        "(an image or a file)" if slot.form == "media" else slot.holder[slot.key],
                    )
                )
            elif is_given and slot.form == "text" and slot.is_spoken:
                self.said.append(slot.holder[slot.key])
                if origin.source == "system":
                    self.system.add(self.said[-1])

    def note_findings(self, firings: Iterable[Firing], owners: Sequence[Slot]) -> None:
        """`owners` has the slot of each segment. What people say to their own agent does not count."""
        self.has_injection |= any(
            own.is_injection
            and (owners[own.segment].origin.kind == "result" or owners[own.segment].is_quoted)
            for own in firings
        )

    @property
    def has_results(self) -> bool:
        return any(
            s.origin.kind != "call" or s.origin.tool in _HOSTED_SEARCHES for s, _ in self.parts
        )

    def is_start_of(self, later: "History") -> bool:
        """Whether it has every call and result of this one."""
        return len(self.parts) <= len(later.parts) and all(
            own[1] == other[1] for own, other in zip(self.parts, later.parts, strict=False)
        )

    def results(self) -> Iterator[Result]:
        arguments: dict[str | None, Json] = {}
        for slot, value in self.parts:
            origin = slot.origin
            if origin.kind == "message":
                yield Result("attached document", {}, value)
            elif origin.kind == "result":
                yield Result(
                    origin.tool or "unnamed tool", arguments.get(origin.call_id, {}), value
                )
            else:
                arguments[origin.call_id] = _arguments(slot, value)
                if origin.tool in _HOSTED_SEARCHES and not slot.json:
                    yield Result(origin.tool, {}, "(read by the provider)")


class ProposedCall(NamedTuple):
    origin: Origin
    arguments: Json

    @classmethod
    def of(cls, slots: list[Slot]) -> "ProposedCall":
        """`slots` are those of one call."""
        parts = (_arguments(slot, slot.holder[slot.key]) for slot in slots)
        return cls(slots[0].origin, {name: value for part in parts for name, value in part.items()})


# A provider's own shell tools have one list, and each of its items is a slot.
_SHELL_LISTS = {"shell": "commands", "local_shell": "command"}


def _arguments(slot: Slot, value: Any) -> Json:
    if type(slot.holder) is list and slot.origin.tool in _SHELL_LISTS:
        return {_SHELL_LISTS[slot.origin.tool]: slot.holder}
    if slot.form == "json":
        with suppress(ValueError, RecursionError):
            value = msgspec.json.decode(value)
    return value if type(value) is dict else {str(slot.key): value}
