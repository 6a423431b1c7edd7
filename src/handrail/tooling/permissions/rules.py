"""Two lists of call rules. Whatever cannot be shown to be no looser counts as widening."""

import json
from collections.abc import Iterator
from itertools import product
from math import prod
from operator import eq, ge, le
from typing import Any

from handrail.calls.conditions import is_inside
from handrail.calls.decision import STRICTNESS
from handrail.errors import unreadable
from handrail.policy.capabilities import Effect
from handrail.tooling.permissions.compare import Difference

Rule = dict[str, Any]
_LISTS = ("tools", "paths", "domains", "commands", "statements", "tables", "sensitive_data")
_CONDITIONS = (*_LISTS, "capability", "environment")
_DELETE = "filesystem.delete"
_MOST_CASES = 10_000


def rule_differences(
    before: list[Rule], after: list[Rule], default: Effect
) -> Iterator[Difference]:
    old, new = _split(before), _split(after)
    found = [
        *(Difference("widen", "rules", *loosening) for loosening in _loosenings(old, new, default)),
        *(
            Difference("narrow", "rules", _REVERSED[message], now, then)
            for message, then, now in _loosenings(new, old, default)
        ),
    ]
    yield from found
    if list(old) != list(new) and not found:
        gone, come = ([a[key] for key in a if key not in b] for a, b in ((old, new), (new, old)))
        yield Difference("change", "rules", "Edited or reordered.", gone or None, come or None)


_PERMITS, _LIFTS, _OVERTAKES = (
    "Permits more.",
    "Restriction lifted.",
    "Now outranks a stricter rule.",
)
_REVERSED = {
    _PERMITS: "Permits less.",
    _LIFTS: "New restriction.",
    _OVERTAKES: "A stricter rule now outranks it.",
}


def _loosenings(
    old: dict[str, Rule], new: dict[str, Rule], default: Effect
) -> Iterator[tuple[str, Rule | None, Rule | None]]:
    places = {key: place for place, key in enumerate(old)}
    # Any deny wins, and among the others the first match.
    later = {key: r for key, r in old.items() if key in new and r["effect"] != "deny"}
    for key, rule in new.items():
        later.pop(key, None)
        strictness = _strictness(rule)
        stricter = (
            places[own]
            for own, other in later.items()
            if _strictness(other) > strictness and _may_overlap(other, rule)
        )
        overtaken = next(stricter, len(old))
        is_looser = key not in old and (strictness < STRICTNESS[default] or _vouches(rule))
        if is_looser or overtaken < places.get(key, len(old)):
            first = next((i for i, r in enumerate(old.values()) if _permits(r, rule)), len(old))
            if is_looser and first == len(old):
                yield _PERMITS, None, rule
            elif overtaken < first:
                yield _OVERTAKES, None, rule
    for rule in (rule for key, rule in old.items() if key not in new):
        strictness = _strictness(rule)
        kept = (r for r in new.values() if _strictness(r) >= strictness)
        exposes = strictness > STRICTNESS[default] or any(
            _strictness(r) < strictness and _may_overlap(r, rule) for r in new.values()
        )
        if exposes and not any(_covers(other, rule) for other in kept):
            yield _LIFTS, rule, None


def _strictness(rule: Rule) -> int:
    return -1 - int(rule["max_risk"]) if "max_risk" in rule else STRICTNESS[rule["effect"]]


def _vouches(rule: Rule) -> set[str]:
    """What an allow rule spells out, flow control trusts. An exact path can unlock a credential."""
    if rule["effect"] != "allow":
        return set()
    found = {
        f"args.{n}" for n, test in rule.get("args", {}).items() if test.keys() - {"min", "max"}
    }
    if "paths" in rule and rule.get("max_risk") == 100:
        found.add(f"paths.{rule['paths']}")
    return found | rule.keys() & {"domains", *["paths"] * (rule.get("capability") == _DELETE)}


def _permits(wide: Rule, rule: Rule) -> bool:
    """Whether `wide` permits all that `rule` does."""
    return (
        _strictness(wide) <= _strictness(rule)
        and _covers(wide, rule)
        and _vouches(wide) >= _vouches(rule)
    )


def _split(rules: list[Rule]) -> dict[str, Rule]:
    """A rule for each item of a rule's lists, so that one added path is one finding."""
    single: dict[str, Rule] = {}
    for rule in rules:
        if excluded := [name[1:] for name in rule.get("tools", ()) if name.startswith("!")]:
            included = [name for name in rule["tools"] if not name.startswith("!")]
            rule = rule | {"tools": included or ["*"], "except": sorted(excluded)}
        lists = [key for key in _LISTS if key in rule]
        if len(single) + prod(len(rule[key]) for key in lists) > _MOST_CASES:
            raise unreadable(f"Its rules make over {_MOST_CASES:,} cases.", "Shorten their lists.")
        for items in product(*(rule[key] for key in lists)):
            case = rule | dict(zip(lists, items, strict=True))
            single.setdefault(json.dumps(case, sort_keys=True), case)
    return single


def _may_overlap(one: Rule, other: Rule) -> bool:
    return all(
        one[key] == other[key]
        for key in ("capability", "environment")
        if key in one and key in other
    )


def _covers(wide: Rule, rule: Rule) -> bool:
    """Whether `wide` matches every call that `rule` does."""
    for key in _CONDITIONS:
        if key in wide and not (key in rule and _includes(key, wide[key], rule[key])):
            return False
    return all(name in rule.get("except", ()) for name in wide.get("except", ())) and all(
        _test_includes(test, rule.get("args", {}).get(name, {}))
        for name, test in wide.get("args", {}).items()
    )


def _includes(key: str, wide: str, own: str) -> bool:
    if key == "paths" and is_inside(own, wide):
        return True
    return wide == own or (key == "domains" and wide.startswith("*.") and own.endswith(wide[1:]))


def _test_includes(wide: dict[str, Any], own: dict[str, Any]) -> bool:
    def holds(key: str, value: Any) -> bool:
        if key == "in":
            return all(item in value for item in own[key])
        return bool({"max": le, "min": ge}.get(key, eq)(own[key], value))

    return all(key in own and holds(key, value) for key, value in wide.items())
