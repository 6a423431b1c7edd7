"""Finds the values of `FORMATS`: one pass for their shapes and labels, then a look at each hit."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from handrail.checks.local.formats import FORMATS, Format
from handrail.detect.finding import Kind, Span
from handrail.detect.labels import Label, adjacent_label
from handrail.detect.prefixes import prefix_pattern
from handrail.detect.scanner import Scanner, Trigger

_BEHIND, _AHEAD = 112, 200
_REACH = 40
"""Bytes from a label to its value. With the label, this has to fit a stream's left context."""

_OPENS = r"(?:(?<![0-9A-Za-z])(?<!\d[.,-])|(?<=\\[nrt]))"
# Shapes count bytes, so they must also be kept from ending inside a character.
_CLOSES = r"(?![0-9A-Za-z\x80-\xbf]|[.-]\d|,\d{3}(?!\d))"
_ANOTHER_SUBJECT = re.compile(rb"[;!?$]|[a-z]{4}\.\s|\n\s*\n|,\s*\\?[\"']")
_FILLER = re.compile(
    rb"(?:[\s\"'\\:=#*_/()>.-]|is|was|code|number|no|value|address|bic|swift)*+", re.I
)
_OTHER_KINDS = (Label.PHONE, Label.CALLING, Label.VERSION, Label.REFERENCE, Label.QUANTITY)


def kind_of(entity: str, score: float) -> Kind:
    return Kind("pii", f"pii.{entity.lower()}", score)


@cache
def _pattern(shape: str) -> re.Pattern[bytes]:
    return re.compile(f"{_OPENS}(?:{shape}){_CLOSES}".encode())


def _trigger(number: int, row: Format) -> Trigger:
    if not row.label:
        return Trigger(number, (row.cue or rf"(?:{row.shape})\b").encode())
    # It reads one byte past the label, so that `pan` does not fire in `panel`.
    return Trigger(number, f"(?:{_spaced(row.label)})[^a-z]".encode(), caseless=True)


def _spaced(label: str) -> str:
    return label.replace(" ", "[ _-]?") + "|(?:" + label.replace(" ", "") + ")(?:number|no|id|code)"


@cache
def _label_ending(label: str) -> re.Pattern[bytes]:
    opens = r"(?:(?<![A-Za-z])|(?<=\\[nrt])|(?<=[a-z])(?=[A-Z]))"
    return re.compile(rf"{opens}(?i:{_spaced(label)})\Z".encode())


def _is_valid(row: Format, value: bytes) -> bool:
    return row.is_valid is None or row.is_valid(value.replace(b" ", b"").decode())


def _alone(row: Format, data: bytes, places: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    done = 0
    for _, after in places:
        if after <= done:
            continue
        for match in _pattern(row.shape).finditer(data, max(after - _BEHIND, done), after + _AHEAD):
            if match.start() >= after:
                break
            if match.end() >= after:
                done = match.end()
                if _is_valid(row, match[0]):
                    yield match.span()


def _labelled(row: Format, data: bytes, places: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    for _, after in places:
        end = after - 1
        match = _pattern(row.shape).search(data, end, end + _REACH + 64)
        if not match or match.start() > end + _REACH:
            continue
        gap = data[end : match.start()]
        if (
            (_FILLER.fullmatch(gap) or not (row.tight or _changes_subject(gap)))
            and _label_ending(row.label).search(data, max(end - _REACH, 0), end)
            and _is_valid(row, match[0])
        ):
            yield match.span()


def _changes_subject(gap: bytes) -> bool:
    """As in "passport fee, order 123456789" and "I lost my passport. Room 123456789"."""
    if _ANOTHER_SUBJECT.search(b"word" + gap if gap.startswith(b". ") else gap):
        return True
    # "Passport ID" still speaks of the passport.
    gap = re.sub(rb"(?i)(?<![a-z])id(?![a-z])", b"", gap)
    return adjacent_label(gap, len(gap)) in _OTHER_KINDS


class FormatTable:
    def __init__(self, entities: frozenset[str]) -> None:
        self._rows = [row for row in FORMATS if row.entity in entities]
        # A label outranks a guess at the same digits, such as a phone number.
        self._kinds = [kind_of(row.entity, 0.9 if row.label else 0.8) for row in self._rows]
        self._scanner = Scanner(_trigger(number, row) for number, row in enumerate(self._rows))
        # A value without spaces is a word, which streams hold anyway.
        spaced = dict.fromkeys(row.shape for row in self._rows if " " in row.shape)
        beginnings = "|".join(map(_beginnings, spaced))
        # Without the word edge, the last letters of every word would begin some value.
        self.unfinished = beginnings and rf"(?:\b|_|\\[nrt])(?:{beginnings})"

    def spans(self, data: bytes) -> list[Span]:
        spans: list[Span] = []
        for number, places in self._scanner.scan(data).items():
            row, kind = self._rows[number], self._kinds[number]
            confirm = _labelled if row.label else _alone
            spans += ((start, end, kind) for start, end in confirm(row, data, places))
        return spans


def _beginnings(shape: str) -> str:
    pattern = prefix_pattern(shape)
    assert pattern is not None
    return pattern


@lru_cache(maxsize=64)
def table_for(entities: frozenset[str]) -> FormatTable | None:
    return FormatTable(entities) if any(row.entity in entities for row in FORMATS) else None
