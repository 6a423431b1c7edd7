"""Tool definitions are pinned when first seen, so that none can change unnoticed."""

import json
from difflib import unified_diff
from typing import Literal

import msgspec

from handrail.audit.canonical import digest
from handrail.audit.entries import masked
from handrail.audit.rendering import printable
from handrail.calls.state import Rows, dump, load, load_all
from handrail.engine.operator import Operator
from handrail.errors import GuardError
from handrail.policy.proxy import Upstream
from handrail.server.proxy.peer import log
from handrail.server.proxy.protocol import Json
from handrail.steps import Steps

_PREFIX = "proxy/v1/pin/"
# What a model reads or the policy relies on. Icons and the like come and go with the revision.
_PINNED = ("name", "title", "description", "inputSchema", "outputSchema", "annotations")


class Hold(msgspec.Struct):
    """A definition in quarantine."""

    kind: Literal["poisoned", "changed"]
    reason: str
    definition: Json
    digest: str


class Pin(msgspec.Struct):
    upstream: str
    tool: str
    definition: Json | None = None
    """The one accepted last."""
    digests: list[str] = []
    """All that were accepted: a server may describe a tool differently to different clients."""
    excused: list[str] = []
    """Those that a person accepted although they failed screening."""
    hold: Hold | None = None

    @property
    def key(self) -> str:
        return f"{_PREFIX}{self.upstream}/{digest(self.tool)}"

    def difference(self) -> list[str]:
        after = self.hold.definition if self.hold else self.definition
        before = _lines(self.definition if self.definition != after else None)
        return list(unified_diff(before, _lines(after), "accepted", "offered", lineterm=""))


def _lines(definition: Json | None) -> list[str]:
    text = json.dumps(definition, indent=2, sort_keys=True, ensure_ascii=False)
    return text.split("\n") if definition else []


def _pinned(definition: Json) -> Json:
    return {key: definition[key] for key in _PINNED if definition.get(key) is not None}


def check(
    operator: Operator, upstream: str, screened: list[tuple[Json, str | None]]
) -> Steps[list[Hold | None]]:
    """Takes definitions, each with why it failed screening, and gives why each is quarantined."""

    def work(rows: Rows) -> list[tuple[Hold | None, bool]]:
        return [_check_one(rows, upstream, *pair) for pair in screened]

    found = yield from operator.write(work)
    for hold, is_new in found:
        if hold and is_new:
            tool = masked(hold.definition["name"], 128)
            log.warning("%r of '%s' is quarantined. See `handrail tools`.", tool, upstream)
            yield from operator.note("quarantine", tool=tool, upstream=upstream, reason=hold.reason)
    return [hold for hold, _ in found]


def _check_one(
    rows: Rows, upstream: str, definition: Json, poison: str | None
) -> tuple[Hold | None, bool]:
    pin, pinned = Pin(upstream, definition["name"]), _pinned(definition)
    pin = load(rows, pin.key, Pin) or pin
    own, whole = digest(pinned), digest(definition)
    if poison and whole not in pin.excused:
        hold = Hold("poisoned", poison, definition, whole)
    elif pin.digests and own not in pin.digests:
        hold = Hold("changed", "Its definition changed after it was pinned.", pinned, own)
    else:
        if not pin.digests:
            pin.definition, pin.digests, pin.hold = pinned, [own], None
            rows.put(pin.key, dump(pin))
        return None, False
    if is_new := hold != pin.hold:
        pin.hold = hold
        rows.put(pin.key, dump(pin))
    return hold, is_new


def held(rows: Rows) -> list[Pin]:
    """This includes what a server showed only to the proxy, and not to whoever is looking now."""
    return [pin for pin in load_all(rows, _PREFIX, Pin) if pin.hold]


def named(name: str, quarantined: list[Pin], served: list[Upstream]) -> Pin:
    """The one pin that a person means by TOOL, UPSTREAM/TOOL or the name that agents see."""
    prefixes = {u.name: u.prefix if isinstance(u.prefix, str) else u.name for u in served}
    found = [
        pin
        for pin in quarantined
        if pin.upstream in prefixes
        for tool in [printable(pin.tool)]
        if name in (tool, f"{pin.upstream}/{tool}", f"{prefixes[pin.upstream]}__{tool}")
    ]
    if len(found) != 1:
        cause = f"{'More than one' if found else 'No'} tool in quarantine is called '{name}'."
        raise GuardError(
            "INVALID_ARGUMENTS", cause, "Give UPSTREAM/TOOL, as `handrail tools` does."
        )
    return found[0]


def accept(operator: Operator, shown: Pin, by: str) -> Steps[None]:
    """Accepts exactly what was shown."""

    def work(rows: Rows) -> None:
        pin = load(rows, shown.key, Pin)
        if not (pin and pin.hold and pin.hold == shown.hold):
            raise GuardError(
                "INVALID_ARGUMENTS", "The definition has changed again.", "Look at it once more."
            )
        pin.definition = _pinned(pin.hold.definition)
        pin.digests.append(digest(pin.definition))
        pin.excused += [pin.hold.digest] * (pin.hold.kind == "poisoned")
        pin.hold = None
        rows.put(pin.key, dump(pin))

    tool = masked(shown.tool, 128)
    yield from operator.note("accept_tool", tool=tool, upstream=shown.upstream, by=by)
    yield from operator.write(work, durable=True)
