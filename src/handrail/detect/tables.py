"""What a table's header says of the numbers in its columns, however far down they are."""

import csv
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import islice
from typing import NamedTuple

from handrail.detect import lazy
from handrail.detect.labels import Label, column_label, heading_words
from handrail.detect.scanner import Scanner, Trigger, literal

LONGEST_HEADER = 16_384
SKIP_LINE = "\0"
"""Each of these at a text's start rules out one of its first lines as a header.

A stream marks its context so: lines whose beginnings are gone could pass for headers.
"""
PERSONAL = frozenset([Label.CARD, Label.SSN, Label.PHONE])

_DELIMITERS = "|\t;,"
_BREAK = lazy.pattern(rb"[\r\n]|\\[rn]")
_LINE = lazy.pattern(rb"[^\r\n]*+(?:\r*\n|\r)|.+")
# The same inside a string of JSON or Python, where the table ends with the string.
_ESCAPED_LINES = {
    quote: lazy.pattern(rb"(?=[^%b\r\n])(?:[^\\%b\r\n]++|\\[^n]|\\\Z)*+(?:\\n)?" % (quote, quote))
    for quote in (b'"', b"'")
}
_START_OF_A_STRING = lazy.pattern(rb"""(?s:.*)(?:[\[(]|[:,=] |^)(')|(?s:.*)(?<!\\)(")""", re.M)
_VALUE_FOLLOWS = lazy.pattern(rb"[^,;|\t\r\n\\\d]{0,12}+\d{3}")
# A listing puts a line's number before its first cell.
_NUMBER = lazy.pattern(r"(?:\s*\d+\t)?[\s\"'=`*]*+([\d ()./+-]{7,40}+)[\s\"'`*]*+")
_NO_VALUE = lazy.pattern(r"\s*(?:\S{0,4}|[\W\d]*)\s*")
_NOT_DIGITS = b" ()./+-"


class Table(NamedTuple):
    """`start:end` are its rows. It `is_open` if more text could add to it."""

    start: int
    end: int
    is_open: bool
    numbers: set[tuple[str, bytes]]
    """The digits of each number that fills a cell, after the label of its column."""


def digits_of(number: bytes) -> bytes:
    return number.translate(None, _NOT_DIGITS)


def start_of_line(data: bytes, offset: int, floor: int = 0) -> int:
    """Real line breaks and escaped ones both count."""
    for line_break in (b"\n", b"\r", b"\\n", b"\\r"):
        if (found := data.rfind(line_break, floor, offset)) >= 0:
            floor = found + len(line_break)
    return floor


@cache
def _headings() -> Scanner:
    # Apart from the shared pass, which most texts need alone. Hyperscan folds ASCII case only.
    words = {case(word) for word in heading_words(PERSONAL) for case in (str, str.title, str.upper)}
    spellings = sorted({word.encode().lower() for word in words})
    return Scanner(Trigger(0, _as_heading(word), caseless=True) for word in spellings)


def _as_heading(word: bytes) -> bytes:
    """The shortest words are parts of too many others, so they must stand alone."""
    is_short = len(word) < 4 and word != b"ssn"
    return (rb"(?:\A|[^a-z]|\\[nt])" if is_short else b"") + literal(word)


def tables(data: bytes) -> Iterator[Table]:
    """Each table that has a column of cards, SSNs or phones, in order."""
    skipped = len(data) - len(data.lstrip(SKIP_LINE.encode()))
    done = max((found.end() for found in islice(_BREAK.finditer(data), skipped)), default=0)
    for _, after in _headings().scan(data).get(0, ()):
        if after <= done or _VALUE_FOLLOWS.match(data, after):
            continue
        if not (line_break := _BREAK.search(data, after)):
            return
        start, done = start_of_line(data, after, done), line_break.start()
        quote = b'"' if line_break[0].startswith(b"\\") else None
        floor = max(start, done - LONGEST_HEADER)
        if quote and (opening := _START_OF_A_STRING.match(data, floor, done)):
            start, quote = opening.end(), opening[1] or opening[2]
        if start >= floor and (table := _table(data, start, done, quote)):
            done = table.end
            yield table


def _text(line: bytes, is_escaped: bool) -> str:
    if is_escaped:
        for escape, char in (b"\\n", b"\n"), (b"\\r", b""), (b"\\t", b"\t"), (b'\\"', b'"'):
            line = line.replace(escape, char)
    return line.decode(errors="replace")


@lru_cache(maxsize=256)
def _header(line: str) -> tuple[str, int, dict[int, str]] | None:
    """The delimiter, the number of columns and their labels, if any is personal."""
    delimiter = max(_DELIMITERS, key=lambda delimiter: (line.count(delimiter), delimiter == ","))
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    labels = _labels(cells)
    return None if PERSONAL.isdisjoint(labels.values()) else (delimiter, len(cells), labels)


def _labels(cells: list[str]) -> dict[int, str]:
    return {column: label for column, label in enumerate(map(column_label, cells)) if label}


def _table(data: bytes, start: int, header_end: int, quote: bytes | None) -> Table | None:
    """`quote` opened the string that holds the table, if one does."""
    is_escaped = quote is not None
    if not (header := _header(_text(data[start:header_end], is_escaped))):
        return None
    delimiter, width, labels = header
    next_line = (_ESCAPED_LINES[quote] if quote else _LINE).match
    first = next_line(data, header_end)
    end = read_to = first.end() if first else header_end

    def lines() -> Iterator[str]:
        nonlocal read_to
        while line := next_line(data, read_to):
            read_to = line.end()
            yield _text(line[0], is_escaped)

    numbers: set[tuple[str, bytes]] = set()
    rows, lines_read = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True), 0
    follows_a_gap = False
    while (row := _next_row(rows)) is not None:
        is_one_line, lines_read = rows.line_num == lines_read + 1, rows.line_num
        is_row = len(row) != 1 or bool(_NO_VALUE.fullmatch(row[0]))
        is_gap = len(row) < 2 and not "".join(row).strip()
        if is_one_line and not is_gap and not (is_row and (len(row) == width or not follows_a_gap)):
            break
        end, follows_a_gap = read_to, is_gap
        found = [
            (label, digits_of(number[1].encode()))
            for column, label in labels.items()
            if column < len(row) and (number := _NUMBER.fullmatch(row[column]))
        ]
        numbers.update(found)
        if not found and (more := _labels(row)):
            # The true header may come after a line that only looked like one.
            labels, width = labels | more, max(width, len(row))
    return Table(header_end, end, read_to == len(data), numbers)


def _next_row(rows: Iterator[list[str]]) -> list[str] | None:
    try:
        return next(rows, None)
    except csv.Error:
        # A cell over the reader's limit of size costs its own row, and not the rest.
        return ["", ""]
