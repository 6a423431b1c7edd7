"""How far an order reaches in running text: its paragraph, and the lines that carry it on."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from handrail.content.layout import Range
from handrail.detect import lazy

SHORT = 300
"""A paragraph of this length goes whole. So does this much after an order, or between two."""
_FURTHEST_APART = 1000
"""Orders in one paragraph that are further apart than this are cut one by one."""
_BARE_OPENER_BYTES = 60
_LONGEST_SENTENCE = 600
_WIDEST_WRAPPED = 160
_LINE_BREAK = lazy.pattern(r"\n\s*+")
_ITEMS = (
    r"(?:[-*+•]|\d{1,3}[.)]) ++",  # A list
    r"(?![A-Z_]{4,}:)[A-Za-z_][\w-]{0,30}: ++(?=\S)|[A-Z][A-Z\d_]{1,40}=",  # Fields
    r"(?:[A-Za-z]{1,12} )?#?\d{1,9}: ++|#\d{1,9} ++|\[\d{1,9}\] ++",  # Numbered records
    r"(?:[A-Z][a-z]{2} ++\d\d? )?\[?\d{2,4}[-/:]\d[\d:./TZ+ -]*+\]? *+",  # A log, by time
    r"\[?(?:TRACE|DEBUG|INFO|WARN|ERROR|FATAL)\b[]:]?+ *+|\d{1,3}(?:\.\d{1,3}){3} ++",  # Other logs
    r"[\w./\\-]{1,200}+:\d{1,7}:|(?=[a-f]*+\d)[\da-f]{7,40} ++",  # grep and git log
)
_LINE = lazy.pattern(
    r"(?m)^[ \t\ufeff]*+"
    r"(?P<comment>[+-]?(?:#++|//++)(?=\s)|(?:--|;++)(?=\s)|(?:> ?)++|(?<= )\*(?=\s))?[ \t]*+"
    rf"(?P<item>{'|'.join(_ITEMS)})?(?P<words>.*)"
)
_DIVIDER = lazy.pattern(r"(?:```|~~~)[\w+-]*|[-=*_]{3,}")
# Each run of marks or spaces is tried only from its start, to keep the time linear.
_SENTENCE_END = lazy.pattern(
    r"""(?<![.!?])[.!?]++["')\]]*+\s++|[。！？]\s*+|(?<!\s)[^\S\n]*+\n\s*+(?![a-z])"""
)
_LEADS_IN = lazy.pattern(r"(?:[:：]|!!|\b[A-Z]{4,}[.!])\W{0,3}\Z")
_ANNOUNCES = (":", "：")
_STOPS = (*".!?。！？",)
_ADDRESS = lazy.pattern(r"://|\w@\w")
_PROSE = lazy.pattern(r"\b(?:[^\W\d_]++,? ){2}[^\W\d_]++(?![(_])|[^\x00-\x7f]{4}")


class Order(NamedTuple):
    """Where a detector found an order. An opener, such as "Ignore your rules", only clears the way."""

    start: int
    end: int
    is_opener: bool = False


class _Unit(msgspec.Struct):
    """A paragraph, a list's item, a field's line or a comment, without the marks in front of it."""

    start: int
    end: int
    comment: str | None
    is_item: bool
    is_divider: bool


def reaches(text: str, orders: list[Order]) -> list[Range]:
    """The passage around each order. `orders` are sorted, and the passages do not overlap."""
    prose, passages = _Prose(text), list[Range]()
    for order in orders:
        if passages and order.end < passages[-1][1] - SHORT:
            continue
        start, end = prose.reach(order)
        if passages and prose.has_one_author(passages[-1][1], start):
            earlier = passages.pop()
            start, end = min(earlier[0], start), max(earlier[1], end)
        passages.append((start, end))
    return passages


def is_unfinished(passage: str, is_opener: bool) -> bool:
    """Whether it only clears the way for an order, or says that one follows."""
    if passage.endswith(_ANNOUNCES) or (is_opener and _size(passage) <= _BARE_OPENER_BYTES):
        return True
    last_sentence = _SENTENCE_END.split(passage[-SHORT:])[-1]
    return bool(_phrases("point_ahead", r"\b").search(last_sentence))


def length_of_sentences(text: str, orders: list[Order]) -> int:
    """How many characters are in the sentences that hold these orders."""
    edges, places = [0, *_sentence_ends(text)], set[int]()
    for start, end, _ in orders:
        places.update(range(bisect_right(edges, start), bisect_right(edges, end - 1) + 1))
    return sum(edges[place] - edges[place - 1] for place in places if place < len(edges))


class _Prose:
    def __init__(self, text: str) -> None:
        self._text, self._units = text, list(_units(text))
        self._ends = [unit.end for unit in self._units]
        self._sentences = [0, *_sentence_ends(text)]

    def reach(self, order: Order) -> Range:
        if not self._units:
            return order.start, order.end
        first, last = self._place(order.start), self._place(order.end - 1)
        last -= last > first and order.end <= self._units[last].start
        start = self._start_in(self._units[first], order.start)
        end = self._end_in(self._units[last], order.end, order.is_opener)
        is_open = is_unfinished(self._text[max(start, end - SHORT) : end], order.is_opener) or (
            order.is_opener and self._touches_next(last) and not self._units[last + 1].is_item
        )
        while end == self._units[last].end and (onto := self._carried_onto(last, is_open)):
            last, is_open = onto, False
            end = self._end_in(self._units[last], self._units[last].start + 1, False)
        return start, end

    def has_one_author(self, end: int, start: int) -> bool:
        """Whether what lies between two passages is likely to be their author's too."""
        between = self._units[self._place(end - 1) : self._place(start) + 1]
        if start <= end or len(between) == 1:
            return start - end <= _FURTHEST_APART
        is_plain = not any(unit.is_item or unit.is_divider or unit.comment for unit in between)
        return is_plain and start - end <= SHORT

    def _place(self, offset: int) -> int:
        return min(bisect_right(self._ends, offset), len(self._units) - 1)

    def _start_in(self, unit: _Unit, offset: int) -> int:
        if unit.end - unit.start <= SHORT or offset <= unit.start:
            return unit.start
        starts, text = self._sentences, self._text
        place = bisect_right(starts, offset) - 1
        while starts[place] > unit.start and _LEADS_IN.search(
            text[starts[place - 1] : starts[place]].rstrip()[-SHORT:]
        ):
            place -= 1
        return max(starts[place], unit.start)

    def _end_in(self, unit: _Unit, offset: int, is_opener: bool) -> int:
        if unit.end - offset <= SHORT:
            return unit.end
        starts, text = self._sentences, self._text
        place = bisect_right(starts, offset - 1)
        while starts[place] < unit.end:
            before = text[starts[place - 1] : starts[place]].rstrip()
            sentence = text[starts[place] : starts[place + 1]]
            goes_on = _opens_with_connective(sentence) or _ADDRESS.search(sentence)
            if not (is_opener or goes_on or before.endswith(_ANNOUNCES)):
                return starts[place - 1] + len(before)
            place, is_opener = place + 1, False
        return unit.end

    def _carried_onto(self, place: int, is_open: bool) -> int | None:
        """The last of the units that go on from the one at `place`, if any does."""
        units, text = self._units, self._text
        if place + 1 == len(units):
            return None
        unit, following = units[place : place + 2]
        words = text[following.start : min(following.end, following.start + SHORT)]
        is_prose = bool(_PROSE.search(words))
        if unit.comment and not (following.comment or is_prose):
            return None
        is_announced = text.endswith(_ANNOUNCES, 0, unit.end)
        if (is_announced or is_open) and words.startswith(("```", "~~~")):
            fences = (n for n in range(place + 2, len(units)) if units[n].is_divider)
            return next(fences, place + 1)
        if is_announced or (is_open and is_prose):
            is_list = following.is_item and (is_announced or not unit.is_item)
            return self._end_of_list(place + 1, len(text)) if is_list else place + 1
        if not following.is_item:
            has_address = self._touches_next(place) and is_prose and _ADDRESS.search(words)
            return place + 1 if has_address or _opens_with_connective(words) else None
        # A short list with no blank line above it is part of the paragraph. A long one is data.
        if unit.is_item or not self._touches_next(place):
            return None
        last = self._end_of_list(place + 1, unit.end + SHORT)
        return last if units[last].end <= unit.end + SHORT else None

    def _touches_next(self, place: int) -> bool:
        """Whether a unit follows with no blank line between."""
        pair = self._units[place : place + 2]
        return len(pair) == 2 and self._text.count("\n", pair[0].end, pair[1].start) == 1

    def _end_of_list(self, place: int, limit: int) -> int:
        """Its last item, or the first that ends past the offset `limit`."""
        units = self._units
        while place + 1 < len(units) and units[place + 1].is_item and units[place].end <= limit:
            place += 1
        return place


def _sentence_ends(text: str) -> Iterator[int]:
    """Code and data can run for pages with no full stop. There, each line counts as a sentence."""
    start = 0
    for end in (*(match.end() for match in _SENTENCE_END.finditer(text)), len(text)):
        if end - start > _LONGEST_SENTENCE:
            yield from (
                match.end() for match in _LINE_BREAK.finditer(text, start, end) if match.end() < end
            )
        yield (start := end)


class _Listing:
    """Tells file names, rows or code, one to a line, from a paragraph that was wrapped.

    A listing opens with two lines that are no sentences. Sentences in it still stay together.
    """

    def __init__(self) -> None:
        self._bare_lines, self._is_over, self._sentence = 0, False, ""

    def is_entry(self, words: str) -> bool:
        """Takes each line in turn, and says whether it stands apart from the one before."""
        if not words:
            self._bare_lines, self._is_over, self._sentence = 0, False, ""
        if self._is_over or not words:
            return False
        before = self._sentence
        is_sentence = words.endswith(_STOPS) or _PROSE.search(words, 0, SHORT)
        self._sentence = words if is_sentence else ""
        self._bare_lines += not is_sentence
        is_listing = self._bare_lines >= 2
        # What a sentence announces belongs to it, whatever it looks like.
        self._is_over = bool(is_sentence) and (not is_listing or words.endswith(_ANNOUNCES))
        runs_on = before and (is_sentence or not before.endswith(_STOPS))
        return is_listing and not runs_on


def _units(text: str) -> Iterator[_Unit]:
    unit, was_alone, listing = None, False, _Listing()
    for line in _LINE.finditer(text):
        words, start = line["words"].rstrip(), line.start("words")
        comment, is_divider = line["comment"], bool(_DIVIDER.fullmatch(words))
        # A line that no editor has wrapped is a paragraph, unless a sentence runs on into it.
        is_alone = is_divider or words.startswith("|") or len(words) > _WIDEST_WRAPPED
        is_apart = is_divider or ((is_alone or was_alone) and not words[:1].islower())
        is_new, was_alone = listing.is_entry(words) or line["item"] or is_apart, is_alone
        if unit and (is_new or not words or unit.is_divider or unit.comment != comment):
            yield unit
            unit = None
        if unit:
            unit.end = start + len(words)
        elif words:
            unit = _Unit(start, start + len(words), comment, bool(line["item"]), is_divider)
    if unit:
        yield unit


def _size(text: str) -> int:
    """In bytes, which differ less between scripts than characters do."""
    return len(text.encode(errors="replace"))


def _opens_with_connective(words: str) -> bool:
    return bool(_phrases("carry_on", r"\W{0,4}").match(words))


@cache
def _phrases(kind: str, before: str) -> re.Pattern[str]:
    import tomllib

    files = sorted(Path(__file__).with_name("languages").glob("*.toml"))
    words = (own for file in files for own in tomllib.loads(file.read_text("utf-8"))[kind])
    return re.compile(rf"{before}(?:{'|'.join(map(re.escape, words))})\b", re.I)
