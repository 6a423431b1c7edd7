"""Tool results that are JSON in a string, read twice: whole, and value by value.

Values are read under their field's name and edited one by one, which keeps the JSON valid. The whole
is read for what no one value shows, such as an injection spread over several fields.

An agent sends the same results again at every step, and most of their values hold nothing. Those
are remembered, and from then on are only searched, all together, for copies of hidden values.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import TypeVar

from msgspec.structs import replace

from handrail.content.cutting import cuts
from handrail.content.layout import Decoded, json_strings, unescaped
from handrail.content.plan import INJECTIONS, Plan
from handrail.content.reader import Reader
from handrail.content.spans import Marked
from handrail.content.structured import edit_json
from handrail.content.types import Segment
from handrail.content.vault import PLACEHOLDER
from handrail.content.verdict import Verdict
from handrail.detect import Finding
from handrail.wire.slots import Origin, Slot, SlotTexts

T = TypeVar("T")
Key = TypeVar("Key", bound=Hashable)
_Values = tuple[tuple[str, str], ...]
"""Each with the name of its field."""

_SHORT, _LONGEST_REMEMBERED = 4096, 200_000
_BETWEEN = "\0"
_STRING_OR_PLACEHOLDER = re.compile(rf'("(?:[^"\\]++|\\.)*+"?)|{PLACEHOLDER.pattern}')
_BLANK = Segment("")


class JsonResults:
    """The segments of `texts`, with each JSON result followed by its distinct values.

    `plans` are those that will judge each result. The last of its values stands for the plain ones.
    """

    def __init__(self, texts: SlotTexts, plans: Mapping[Origin, tuple[Plan, ...]]) -> None:
        self.segments: list[Segment] = []
        self.owners: list[Slot] = []
        self._originals = texts.segments
        self._places: list[int] = []
        self._values: dict[int, range] = {}
        """For the index of each JSON result, the indexes of its values."""
        self._whole_of: dict[int, int] = {}
        self._plain: dict[int, _Values] = {}
        self._edited_by_value: set[int] = set()
        for segment, slot in zip(texts.segments, texts.owners, strict=True):
            whole, text = len(self.segments), segment.text
            self._places.append(whole)
            self.segments.append(segment)
            self.owners.append(slot)
            if slot.origin.kind == "result" and slot.form == "text" and _opens_json(text):
                values, plain = _values_in(text, _readers(plans[slot.origin]))
                if plain:
                    self._plain[whole], values = plain, (*values, ("", ""))
                self._values[whole] = range(whole + 1, whole + 1 + len(values))
                self._whole_of.update(dict.fromkeys(self._values[whole], whole))
                self.segments += [Segment(v, segment.source, segment.fresh, k) for v, k in values]
                self.owners += [slot] * len(values)

    def spared(self, plan: Plan, indexes: Sequence[int]) -> dict[int, Collection[str]]:
        """By place in `indexes`, the rules that skip a value: a remote one would be asked for each."""
        rules = self._values and {rule.id for rule in plan.rules if not rule.local}
        return dict.fromkeys(self.values_among(indexes), rules) if rules else {}

    def values_among(self, indexes: Sequence[int]) -> set[int]:
        """The places in `indexes` of the values, each of which repeats a part of its whole."""
        return {n for n, i in enumerate(indexes) if i in self._whole_of}

    def lift_orders(self, verdict: Verdict, indexes: Sequence[int]) -> None:
        """Move the injections in values to their wholes, so that each passage is cut once."""
        strings: dict[int, dict[str, list[tuple[int, Decoded]]]] = {}
        for firing in list(filter(cuts, verdict.firings)) if self._values else ():
            index = indexes[firing.segment]
            if (whole := self._whole_of.get(index)) is None:
                continue
            if whole not in strings:
                strings[whole] = _strings_by_value(self.segments[whole].text)
            orders = [f for f in firing.findings if f.detector in INJECTIONS]
            firing.findings = [f for f in firing.findings if f.detector not in INJECTIONS]
            lifted = [
                replace(f, start=at + inside.to_raw(f.start), end=at + inside.to_raw(f.end))
                for at, inside in strings[whole][self.segments[index].text]
                for f in orders
            ]
            # A whole comes straight before its values.
            place = firing.segment - (index - whole)
            verdict.firings.append(replace(firing, segment=place, findings=lifted))
        if strings:
            _drop_copies(verdict)

    def drop_repeats(self, verdict: Verdict, indexes: Sequence[int]) -> None:
        """Take from each whole what the same rule found in its values. `indexes` is what was judged."""
        if not self._values:
            return
        found: dict[tuple[int, str], dict[str, Finding]] = defaultdict(dict)
        for firing in verdict.firings:
            if indexes and (whole := self._whole_of.get(indexes[firing.segment])) is not None:
                found[whole, firing.rule.id].update((f.value, f) for f in firing.findings)
        for firing in verdict.firings if found else ():
            inner = found.get((indexes[firing.segment], firing.rule.id))
            # An injection in an earlier turn is not refused but removed, and the whole must go.
            if inner and firing.action == firing.rule.action:
                firing.findings = [f for f in firing.findings if not _is_among(f, inner)]
        verdict.firings = [firing for firing in verdict.firings if firing.findings]

    def choose(self, marked: list[list[Marked]]) -> None:
        """Leave one reading of each result to be edited: its values, unless the whole has marks."""
        for whole, values in self._values.items():
            if values and not marked[whole]:
                self._edited_by_value.add(whole)
                self.segments[whole] = _BLANK
                if plain := self._plain.get(whole):
                    self.segments[values[-1]].text = _BETWEEN.join([value for value, _ in plain])
                continue
            text = self.segments[whole].text
            for index in values:
                for finding, restorable in marked[index] if text else ():
                    marked[whole] += [(f, restorable) for f in _located(finding, text)]
                self.segments[index], marked[index] = _BLANK, []

    def joined(self, edited: list[str]) -> list[str]:
        """One text for each of the segments that this began with."""
        if not self._values:
            return edited
        pairs = zip(self._originals, self._places, strict=True)
        return [self._rewritten(original.text, place, edited) for original, place in pairs]

    def _rewritten(self, text: str, whole: int, edited: list[str]) -> str:
        if not self._values.get(whole):
            return edited[whole]
        if whole not in self._edited_by_value:
            # A placeholder in place of a number needs quotes.
            return _STRING_OR_PLACEHOLDER.sub(lambda m: m[1] or f'"{m[0]}"', edited[whole])
        indexes, plain = self._values[whole], self._plain.get(whole)
        own = ((self.segments[i], edited[i]) for i in (indexes[:-1] if plain else indexes))
        pairs = [((old.text, old.label), new) for old, new in own]
        if plain and (together := edited[indexes[-1]]) != self.segments[indexes[-1]].text:
            pairs += zip(plain, together.split(_BETWEEN), strict=True)
        changes = tuple((old, new) for old, new in pairs if new != old[0])
        return _changed(text, changes) if changes else text


def _strings_by_value(text: str) -> dict[str, list[tuple[int, Decoded]]]:
    strings = defaultdict(list)
    for start, end in json_strings(text):
        inside = unescaped(text[start:end])
        strings[inside.text].append((start, inside))
    return strings


def _drop_copies(verdict: Verdict) -> None:
    """An order that both readings found is one hit."""
    seen: set[tuple[str, int, str, int]] = set()
    for firing in filter(cuts, verdict.firings):
        own = {(firing.rule.id, firing.segment, f.category, f.end): f for f in firing.findings}
        firing.findings = [finding for key, finding in own.items() if key not in seen]
        seen.update(own)
    verdict.firings = [firing for firing in verdict.firings if firing.findings]


def _opens_json(text: str) -> bool:
    return text[:64].lstrip().startswith(("{", "["))


def _readers(plans: tuple[Plan, ...]) -> frozenset[Reader] | None:
    """None if a rule may fire on a value in which these find nothing, or if one is slow.

    Only `judge` may run a slow reader: it has the limit, and keeps it off an event loop.
    """
    if any(plan.reader.is_slow for plan in plans):
        return None
    if any(rule.local and rule.custom for plan in plans for rule in plan.rules):
        return None
    return frozenset(plan.reader for plan in plans)


def _remembered(function: Callable[[str, Key], T]) -> Callable[[str, Key], T]:
    """For many short texts and a few long ones."""
    short, long = lru_cache(maxsize=2048)(function), lru_cache(maxsize=128)(function)

    def recall(text: str, key: Key) -> T:
        if len(text) >= _LONGEST_REMEMBERED:
            return function(text, key)
        return (short if len(text) < _SHORT else long)(text, key)

    return recall


@_remembered
def _changed(text: str, changes: tuple[tuple[tuple[str, str], str], ...]) -> str:
    new = dict(changes)
    return edit_json(text, lambda old, label: new.get((old, label), old))


@_remembered
def _values_in(text: str, readers: frozenset[Reader] | None) -> tuple[_Values, _Values]:
    """Those to be judged, and the plain ones."""
    values: dict[tuple[str, str], None] = {}

    def collect(value: str, label: str) -> str:
        values[value, label] = None
        return value

    edit_json(text, collect)
    # Text that only looks like JSON comes back as one value.
    if (text, "") in values:
        return (), ()
    judged, plain = [], []
    for value, label in values:
        segment = Segment(value, label=label)
        if readers is None or _BETWEEN in value or any(one.recall(segment) for one in readers):
            judged.append((value, label))
        else:
            plain.append((value, label))
    return tuple(judged), tuple(plain)


def _is_among(finding: Finding, inner: dict[str, Finding]) -> bool:
    if not (finding.value and finding.spanned):
        return False
    if finding.value in inner:
        return True
    try:
        # Read whole, a secret can stop in the middle of an escaped quote.
        value = json.loads('"' + finding.value.rstrip("\\") + '"')
    except ValueError:
        # It runs on into other values, which may hold the rest of it.
        return False
    return value in inner or any(
        other.category == finding.category and value in text for text, other in inner.items()
    )


def _located(finding: Finding, text: str) -> Iterator[Finding]:
    """Where a value's finding is in the JSON. If it is spelt some other way, the whole must go."""
    spellings = {json.dumps(finding.value, ensure_ascii=flag)[1:-1] for flag in (True, False)}
    if not (finding.value and any(spelling in text for spelling in spellings)):
        yield replace(finding, spanned=False)
        return
    for spelling in spellings:
        start = text.find(spelling)
        while start >= 0:
            yield replace(finding, start=start, end=start + len(spelling))
            start = text.find(spelling, start + len(spelling))
