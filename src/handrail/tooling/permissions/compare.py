"""Walks two settings side by side. A table says, for each path, which way is looser."""

import json
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple

Severity = Literal["widen", "change", "narrow"]


class Difference(NamedTuple):
    severity: Severity
    path: str
    message: str
    before: Any
    after: Any


Judge = Callable[[str, Any, Any], Iterator[Difference]]
"""Takes a path and two values that differ. None stands for a value that is absent."""


def compare(
    table: Mapping[str, Judge], before: Any, after: Any, *keys: str
) -> Iterator[Difference]:
    """The table's keys are paths, with `*` for one key. A difference that it omits is a change."""
    if before == after:
        return
    judge = next((own for pattern, own in table.items() if _fits(pattern.split("."), keys)), None)
    if judge is None and all(isinstance(side, dict | None) for side in (before, after)):
        before, after = before or {}, after or {}
        for key in before | after:
            yield from compare(table, before.get(key), after.get(key), *keys, str(key))
    else:
        yield from (judge or changed)(".".join(keys), before, after)


def _fits(pattern: list[str], keys: tuple[str, ...]) -> bool:
    return len(pattern) == len(keys) and all(map(fnmatchcase, keys, pattern))


def loosens(is_looser: Callable[[Any, Any], bool], widened: str, narrowed: str) -> Judge:
    """One test, asked both ways round, so that reversing a widening narrows."""

    def judge(path: str, before: Any, after: Any) -> Iterator[Difference]:
        if is_looser(before, after):
            yield Difference("widen", path, widened, before, after)
        elif is_looser(after, before):
            yield Difference("narrow", path, narrowed, before, after)
        else:
            yield from changed(path, before, after)

    return judge


def changed(path: str, before: Any, after: Any) -> Iterator[Difference]:
    verb = "Added" if before is None else "Removed" if after is None else "Edited"
    yield Difference("change", path, f"{verb}.", before, after)


def hidden(judge: Judge) -> Judge:
    """For a value that may be a credential."""

    def without_values(path: str, before: Any, after: Any) -> Iterator[Difference]:
        for found in judge(path, before, after):
            yield found._replace(before=before and "(not shown)", after=after and "(not shown)")

    return without_values


def rising(*order: Any) -> Judge:
    """Tightest first. A tuple holds equals, and a value that is not listed is the loosest."""
    groups = [item if isinstance(item, tuple) else (item,) for item in order]

    def rank(value: Any) -> int:
        return next((i for i, group in enumerate(groups) if value in group), len(groups))

    return loosens(lambda a, b: rank(b) > rank(a), "Loosened.", "Tightened.")


on_loosens = rising((False, None), True)
off_loosens = rising(True, (False, None))
ceiling = loosens(
    lambda a, b: a is not None and (b is None or b > a), "Raised or removed.", "Lowered or added."
)
floor = loosens(
    lambda a, b: a is not None and (b is None or b < a), "Lowered or removed.", "Raised or added."
)
unshown = hidden(changed)
unproven = loosens(lambda *_: True, "Edited, and it may now permit more.", "")
"""For a setting that no edit can be shown to tighten."""
safeguard = loosens(lambda a, _: a is not None, "Removed or replaced.", "Added.")


def _items(value: Any) -> dict[str, Any]:
    listed = value if isinstance(value, list) else [] if value is None else [value]
    return {json.dumps(item, sort_keys=True, default=str): item for item in listed}


def listing(adding_widens: bool, has_exclusions: bool = False) -> Judge:
    """With `has_exclusions` the items are name patterns, where `!name` works the other way."""

    def judge(path: str, before: Any, after: Any) -> Iterator[Difference]:
        old, new = _items(before), _items(after)
        if has_exclusions:
            # Exclusions on their own mean "everything else".
            for side in (old, new):
                if side and all(str(item).startswith("!") for item in side.values()):
                    side['"*"'] = "*"
        for key, item in (old | new).items():
            if (key in old) != (key in new):
                is_added = key in new
                excludes = has_exclusions and str(item).startswith("!")
                yield Difference(
                    "widen" if (is_added == adding_widens) != excludes else "narrow",
                    path,
                    "Added." if is_added else "Removed.",
                    old.get(key),
                    new.get(key),
                )

    return judge


def or_everything(judge: Judge, everything: tuple[Any, ...] = (None, [])) -> Judge:
    """For a list that covers everything when it is empty. `judge` says whether that is loose."""

    def whole(path: str, before: Any, after: Any) -> Iterator[Difference]:
        if (before in everything) == (after in everything):
            yield from judge(path, before, after)
        elif after in everything:
            found = next(judge(path, None, ["*"]))
            yield Difference(
                found.severity, path, "Emptied, so it covers everything.", before, after
            )
        else:
            found = next(judge(path, ["*"], None))
            yield Difference(found.severity, path, "No longer covers everything.", before, after)

    return whole


grants, restricts = listing(True), listing(False)
granted_names, restricted_names = listing(True, True), listing(False, True)


def entries(table: Mapping[str, Judge], added: Severity, noun: str) -> Judge:
    """For a named entry that may come or go. `table` is for the keys inside one that stays."""
    removed: dict[Severity, Severity] = {"widen": "narrow", "narrow": "widen", "change": "change"}

    def judge(path: str, before: Any, after: Any) -> Iterator[Difference]:
        if before is None:
            yield Difference(added, path, f"New {noun}.", None, after)
        elif after is None:
            yield Difference(removed[added], path, f"{noun.capitalize()} removed.", before, None)
        else:
            for found in compare(table, before, after):
                yield found._replace(path=f"{path}.{found.path}".rstrip("."))

    return judge
