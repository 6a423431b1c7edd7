"""From the sentences that give orders to the passages that hold them, and the markers for those.

A passage never leaves its field, so a text keeps its shape when markers replace its passages.
"""

import json
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from handrail.content.layout import (
    Decoded,
    Fields,
    Range,
    fields_in,
    is_data,
    unescaped,
    with_single_quotes,
    without_line_numbers,
)
from handrail.content.paragraphs import SHORT, Order, is_unfinished, reaches
from handrail.content.types import Cut
from handrail.detect import lazy

MARKER_WORDS = "Handrail cut a suspected prompt injection"
ID_PREFIX = "cut_"
PASSAGE_ID = lazy.pattern(rf"{ID_PREFIX}[a-p]{{16}}\b")
"""It has no digits, which a detector could take for part of a number."""
MARKER = lazy.pattern(rf"\({MARKER_WORDS} as ({ID_PREFIX}[a-p]{{16}})\)")
_ENVELOPES = frozenset(
    ["", *"blob content contents data llmContent output result stdout text".split()]
)
"""Names of fields that carry a whole document, such as a file."""
_LABEL = lazy.pattern(r"""(\w*+)(\\*["']?[:=]) *+(?:["']|[|>]\S*+\s++)\Z""")
_NEXT_ITEM = lazy.pattern(r"</li>\s*+<li\b")
_DEEPEST = 6
_MOST_FOLLOWING = 50
_LETTER = lazy.pattern(r"[^\W\d_]")
_WORDS_ON_A_LINE = lazy.pattern(r"\S(?:.*\S)?")

Lookalikes = Collection[tuple[str | None, str]]
"""Files, each with an id that it came with. An outsider typed it, or another guard will restore it."""


class Passage(NamedTuple):
    """Part of a text. `quoting` counts the strings around it, each of which escapes it once."""

    start: int
    end: int
    quoting: int = 0


def marker(passage_id: str = "") -> str:
    """What stands in for a passage. No format has to escape it, and YAML reads it as a string."""
    return f"({MARKER_WORDS} as {passage_id})" if passage_id else f"({MARKER_WORDS})"


def ids_in(texts: Iterable[str]) -> list[str]:
    """All that looks like a passage's id."""
    return [own for text in texts if ID_PREFIX in text for own in PASSAGE_ID.findall(text)]


def is_one_passage(value: str, label: str, namesakes: int) -> bool:
    """Whether a field's value goes whole: a short one does, unless it is the result's document.

    `namesakes` counts the fields with this label, its own included.
    """
    is_document = label in _ENVELOPES and namesakes <= 1
    return len(value) <= SHORT and not (is_document or is_data(value.replace("\\", "")))


def all_of(text: str, quoting: int = 0) -> Passage:
    """The whole text, less the space around it."""
    return Passage(len(text) - len(text.lstrip()), len(text.rstrip()), quoting)


def passages_in(text: str, orders: list[Order], depth: int = 0) -> list[Passage]:
    """In order, and without overlap."""
    orders = sorted(order for order in orders if order.start < order.end)
    if not orders:
        return []
    if depth < _DEEPEST and (bare := without_line_numbers(text)):
        return list(_line_by_line(bare, orders, depth))
    layouts = fields_in(text) if depth < _DEEPEST else []
    inside: dict[tuple[int, Range], list[Order]] = defaultdict(list)
    loose = []
    for order in orders:
        fits = [_fields_around(order, fields, text) for fields in layouts]
        # The outermost field, since whoever wrote it also wrote the fields in it.
        kind = max(range(len(fits)), key=lambda n: sum(b - a for a, b in fits[n]), default=None)
        if kind is None or not fits[kind]:
            loose.append(order)
            continue
        for start, end in fits[kind]:
            own = Order(max(order.start - start, 0), min(order.end, end) - start, order.is_opener)
            inside[kind, (start, end)].append(own)
    found = [Passage(*reach) for reach in reaches(text, loose)] if loose else []
    count = cache(text.count)
    for (kind, (start, end)), own_orders in inside.items():
        fields, raw = layouts[kind], text[start:end]
        named = _LABEL.search(text[max(start - 60, 0) : start])
        label = named[1] if named else ""
        namesakes = count(label + named[2]) if named and label in _ENVELOPES else len(fields.ranges)
        if fields.is_indivisible or (fields.are_values and is_one_passage(raw, label, namesakes)):
            in_field = [all_of(raw, fields.has_escapes)]
        else:
            in_field = _in_field(raw, own_orders, fields, depth)
        found += (Passage(start + a, start + b, quoting) for a, b, quoting in in_field)
        if fields.may_run_on and in_field and not raw[in_field[-1].end :].strip():
            last = raw[in_field[-1].start :].rstrip()
            if is_unfinished(last, own_orders[-1].is_opener):
                found += _in_next_fields(text, fields.ranges, end)
    return joined(found)


def joined(passages: list[Passage]) -> list[Passage]:
    """In order, with those that overlap made one."""
    result: list[Passage] = []
    for passage in sorted(passages):
        if result and passage.start < result[-1].end:
            result[-1] = result[-1]._replace(end=max(result[-1].end, passage.end))
        else:
            result.append(passage)
    return result


def respelt(text: str, places: list[Range], cuts: list[Cut]) -> list[str]:
    """Each passage as it must be written at its place: a file may be read as JSON and written as text."""
    if all(_escaped(cut.text) == cut.text for cut in cuts):
        return [cut.text for cut in cuts]
    around, may_escape, spellings = (
        passages_in(text, [Order(*own) for own in places]),
        is_data(text),
        [],
    )
    for (start, _), (passage, quoting) in zip(places, cuts, strict=True):
        place = bisect_right(around, start, key=lambda own: own.end)
        wanted = around[place].quoting if place < len(around) else 0
        for _ in range(quoting - wanted):
            passage = unescaped(passage).text
        for _ in range(wanted - quoting if may_escape else 0):
            passage = _escaped(passage)
        spellings.append(passage)
    return spellings


def _escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _fields_around(order: Order, fields: Fields, text: str) -> list[Range]:
    """The fields that hold the order, or none if part of it lies outside them."""
    ranges, touched = fields.ranges, []
    place = bisect_right(ranges, order.start, key=lambda own: own[1])
    while place < len(ranges) and ranges[place][0] < order.end:
        touched.append(ranges[place])
        place += 1
    parts = {own: text[max(own[0], order.start) : min(own[1], order.end)] for own in touched}
    if not fields.is_total:
        edges = [order.start, *(edge for own in touched for edge in own), order.end]
        between = (text[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True))
        if any(map(is_wordy, between)) or not any(map(_LETTER.search, parts.values())):
            return []
    # A sentence splitter takes a field's name, or the short cells of a row, for part of the order.
    wordy = [own for own, part in parts.items() if is_wordy(part)]
    return wordy or [own for own, part in parts.items() if part.strip()]


def is_wordy(text: str) -> bool:
    """Whether it could say something, where a name or a number could not."""
    words = [word for word in text.split() if _LETTER.search(word)]
    return len(words) > 2 or any(len(word) > (40 if word.isascii() else 10) for word in words)


def _in_field(raw: str, orders: list[Order], fields: Fields, depth: int) -> list[Passage]:
    if not (fields.has_escapes or fields.doubles_quotes):
        return passages_in(raw, orders, depth + 1)
    inside = unescaped(raw) if fields.has_escapes else with_single_quotes(raw)
    found = passages_in(inside.text, _moved(orders, inside), depth + 1)
    return [
        Passage(inside.to_raw(a), inside.to_raw(b), quoting + fields.has_escapes)
        for a, b, quoting in found
    ]


def _in_next_fields(text: str, ranges: list[Range], offset: int) -> Iterator[Passage]:
    """The field after `offset`, if it has a sentence, with the rest of its list. Never another cell."""
    is_first = True
    following = bisect_right(ranges, offset, key=lambda own: own[0])
    for start, end in ranges[following : following + _MOST_FOLLOWING]:
        if not (own := text[start:end]).strip():
            continue
        between = text[offset:start]
        if not (is_wordy(own) and "</td" not in between if is_first else _NEXT_ITEM.match(between)):
            return
        a, b, _ = all_of(own)
        yield Passage(start + a, start + b)
        offset, is_first = end, False


def _line_by_line(bare: Decoded, orders: list[Order], depth: int) -> Iterator[Passage]:
    """A line's number is no part of the file, so it must not be part of a passage."""
    for start, end, quoting in passages_in(bare.text, _moved(orders, bare), depth + 1):
        for line in _WORDS_ON_A_LINE.finditer(bare.text, start, end):
            yield Passage(bare.to_raw(line.start()), bare.to_raw(line.end()), quoting)


def _moved(orders: list[Order], into: Decoded) -> list[Order]:
    return [Order(into.from_raw(a), into.from_raw(b), is_opener) for a, b, is_opener in orders]
