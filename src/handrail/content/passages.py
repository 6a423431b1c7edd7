"""From the sentences that give orders to the passages that hold them, and the markers for those.

A passage never leaves its field, so a text keeps its shape when markers replace its passages.
"""

import json
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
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
from handrail.content.paragraphs import Order, reaches
from handrail.detect import lazy

_WORDS = "Handrail cut a suspected prompt injection"
ID_PREFIX = "cut_"
PASSAGE_ID = lazy.pattern(rf"{ID_PREFIX}[a-p]{{16}}\b")
"""It has no digits, which a detector could take for part of a number."""
MARKER = lazy.pattern(rf"\[{_WORDS} \(({ID_PREFIX}[a-p]{{16}})\)\]")
_DEEPEST = 6
_LETTER = lazy.pattern(r"[^\W\d_]")
_WORDS_ON_A_LINE = lazy.pattern(r"\S(?:.*\S)?")


class Passage(NamedTuple):
    """Part of a text. `quoting` counts the strings around it, each of which escapes it once."""

    start: int
    end: int
    quoting: int = 0


def marker(passage_id: str = "") -> str:
    """What stands in for a passage. It holds no character that a format would have to escape."""
    return f"[{_WORDS} ({passage_id})]" if passage_id else f"[{_WORDS}]"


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
    for (kind, (start, end)), own_orders in inside.items():
        for a, b, quoting in _in_field(text[start:end], own_orders, layouts[kind], depth):
            found.append(Passage(start + a, start + b, quoting))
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


def respelt(passage: str, quoting: int, place: re.Match[str]) -> str:
    """The passage as it must be written at `place`: a file may be read as JSON and written as text."""
    if json.dumps(passage, ensure_ascii=False)[1:-1] == passage:
        return passage
    around = passages_in(place.string, [Order(*place.span())])
    wanted = around[0].quoting if around else 0
    for _ in range(quoting - wanted):
        passage = unescaped(passage).text
    for _ in range(wanted - quoting if is_data(place.string) else 0):
        passage = json.dumps(passage, ensure_ascii=False)[1:-1]
    return passage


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
        if any(map(_is_wordy, between)) or not any(map(_LETTER.search, parts.values())):
            return []
    # A sentence splitter takes a field's name, or the short cells of a row, for part of the order.
    wordy = [own for own, part in parts.items() if _is_wordy(part)]
    return wordy or [own for own, part in parts.items() if part.strip()]


def _is_wordy(text: str) -> bool:
    words = [word for word in text.split() if _LETTER.search(word)]
    return len(words) > 2 or any(len(word) > (40 if word.isascii() else 10) for word in words)


def _in_field(raw: str, orders: list[Order], fields: Fields, depth: int) -> list[Passage]:
    if fields.is_indivisible:
        return [Passage(len(raw) - len(raw.lstrip()), len(raw.rstrip()))]
    if not (fields.has_escapes or fields.doubles_quotes):
        return passages_in(raw, orders, depth + 1)
    inside = unescaped(raw) if fields.has_escapes else with_single_quotes(raw)
    found = passages_in(inside.text, _moved(orders, inside), depth + 1)
    return [
        Passage(inside.to_raw(a), inside.to_raw(b), quoting + fields.has_escapes)
        for a, b, quoting in found
    ]


def _line_by_line(bare: Decoded, orders: list[Order], depth: int) -> Iterator[Passage]:
    """A line's number is no part of the file, so it must not be part of a passage."""
    for start, end, quoting in passages_in(bare.text, _moved(orders, bare), depth + 1):
        for line in _WORDS_ON_A_LINE.finditer(bare.text, start, end):
            yield Passage(bare.to_raw(line.start()), bare.to_raw(line.end()), quoting)


def _moved(orders: list[Order], into: Decoded) -> list[Order]:
    return [Order(into.from_raw(a), into.from_raw(b), is_opener) for a, b, is_opener in orders]
