"""A text as one checksum a word, in which a phrase can be looked for later.

Marks are quick to make, and a match can be forged. So they only ever show that a text has something,
and trust rests on the digests in `values`.
"""

import re
from array import array
from collections.abc import Iterable, Iterator
from functools import cached_property
from zlib import crc32

from handrail.calls.flow.values import LONGEST_SHORT_NUMBER, UNSPACED
from handrail.detect import lazy

MARK_BYTES = 4
_LOCAL_DIGITS = 9
# Words of their own, which end a text and an entry.
_TEXT_END, _ENTRY_END = "\x01", "\x02"
_BETWEEN_TEXTS, _BETWEEN_ENTRIES = f"\n{_TEXT_END}\n", f"\n{_ENTRY_END}\n"
_NOT_A_WORD = bytes(c for c in range(128) if not chr(c).isalnum() and chr(c) not in "@#\x01\x02")
_SPLIT = bytes.maketrans(_NOT_A_WORD, b" " * len(_NOT_A_WORD))
_ONLY_DIGITS = bytes(c if chr(c) in "0123456789\x02" else 32 for c in range(256))
# An address may touch a curly quote, or a word of another script.
_NOT_LATIN = lazy.pattern("[^\x00-\x7f\xc0-\u036f]+")
_FOREIGN_WORD = lazy.pattern(rf"[{UNSPACED}]|[^\W{UNSPACED}]+")
_NOT_A_PIECE = bytes(c for c in range(128) if not chr(c).isalnum() and chr(c) not in "@.-_+")


def words(text: str) -> list[bytes]:
    """Its runs of letters and digits in lower case. `@` and `#` are words too."""
    return _words(_folded(text))


def long_numbers(text: str) -> list[bytes]:
    """Its runs of five digits or more, however they are grouped."""
    return _long_numbers(_folded(text))


def marks_of(found: Iterable[bytes]) -> bytes:
    """The marks of these words, in order."""
    return array("I", numbers_of(found)).tobytes()


def numbers_of(found: Iterable[bytes]) -> list[int]:
    """The marks of these words, one by one."""
    return list(map(crc32, found))


def column(entries: list[list[str]]) -> bytes:
    """The marks of each entry's texts, and then those of each entry's long numbers."""
    if not any(map(any, entries)):
        return b""
    data = _folded(_BETWEEN_ENTRIES.join(map(_BETWEEN_TEXTS.join, entries)))
    return marks_of([*_words(data), b"\x02", *_long_numbers(data)])


def by_entry(marks: bytes, count: int) -> list[bytes] | None:
    """A `column` of `count` entries, parted again. None if a text in it posed as an entry's end."""
    parts = marks.split(marks_of([b"\x02"])) if marks else [b""] * 2 * count
    if len(parts) != 2 * count:
        return None
    return [own + TEXT_END + numbers for own, numbers in zip(parts, parts[count:], strict=False)]


def texts_in(marks: bytes) -> list[bytes]:
    """The marks of each text in a `column`, or in one entry of it."""
    return list(filter(None, marks.replace(marks_of([b"\x02"]), TEXT_END).split(TEXT_END)))


def as_numbers(marks: bytes) -> "array[int]":
    """The marks one by one."""
    return array("I", marks[: len(marks) - len(marks) % MARK_BYTES])


TEXT_END = marks_of([_TEXT_END.encode()])


class Phrase:
    """A value to look for in marks."""

    def __init__(self, text: str) -> None:
        self.text, self.marks = text, marks_of(words(text.lstrip("#@")))

    def is_in(self, marks: bytes, version: int) -> bool:
        """`version` is that of the record. Version 0 has larger pieces than words, in no order."""
        if not (marks and self.marks):
            return False
        return self.marks in marks if version else all(own in marks for own in self._pieces)

    def words_before(self, marks: bytes, count: int) -> Iterator["array[int]"]:
        """The marks of up to `count` words before each place where it stands."""
        at = marks.find(self.marks) if self.marks else -1
        while at >= 0:
            yield as_numbers(marks[max(at - count * MARK_BYTES, 0) : at].rpartition(TEXT_END)[2])
            at = marks.find(self.marks, at + MARK_BYTES)

    @cached_property
    def _pieces(self) -> list[bytes]:
        table = bytes.maketrans(_NOT_A_PIECE, b" " * len(_NOT_A_PIECE))
        pieces = self.text.lower().encode(errors="replace").translate(table).split()
        return [marks_of([own]) for piece in pieces if (own := piece.strip(b"@.-_+"))]


def _folded(text: str) -> bytes:
    if not text.isascii():
        text = _NOT_LATIN.sub(_spaced, text)
    return text.lower().encode(errors="replace").replace(b"\\n", b"\n")


def _spaced(found: re.Match[str]) -> str:
    return f" {' '.join(_FOREIGN_WORD.findall(found[0]))} "


def _words(data: bytes) -> list[bytes]:
    return data.translate(_SPLIT).replace(b"@", b" @ ").replace(b"#", b" # ").split()


def _long_numbers(data: bytes) -> list[bytes]:
    runs = data.replace(b", ", b"\n").translate(_ONLY_DIGITS, b" ().,-").split()
    found = []
    for run in runs:
        if len(run) > LONGEST_SHORT_NUMBER or run == b"\x02":
            found.append(run)
            # A phone number is the same without its country's code.
            found += [run[-_LOCAL_DIGITS:]] if len(run) > _LOCAL_DIGITS else []
    return found
