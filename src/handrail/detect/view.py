"""The text as detectors read it: UTF-8 with disguises removed, and the way back to its offsets."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from operator import attrgetter

import msgspec

from handrail.detect import lazy
from handrail.detect.finding import Finding, Span
from handrail.detect.scanner import Marks, Scanner, Trigger, literal

# These fill some languages' ordinary text. Each reads as one character, so it moves no offset, and
# all its copies are replaced at once.
_LOOK_ALIKES = frozenset(
    code
    for first, last in (
        # Odd spaces and hyphens.
        *((0xA0, 0xA0), (0x2000, 0x200A), (0x202F, 0x202F), (0x205F, 0x205F), (0x3000, 0x3000)),
        *((0x2010, 0x2013), (0x2212, 0x2212)),
        # Arabic, Persian and Devanagari digits.
        *((0x660, 0x669), (0x6F0, 0x6F9), (0x966, 0x96F)),
        # Full-width forms except the backslash, and the comma, which is part of no value.
        *((0xFF01, 0xFF0B), (0xFF0D, 0xFF3B), (0xFF3D, 0xFF5E)),
    )
    for code in range(first, last + 1)
)
# By width in bytes, which is also the trigger's id.
_DISGUISES = {
    # Soft hyphen, grapheme joiner.
    2: rb"\xc2\xad|\xcd\x8f",
    # Zero-width and bidi controls, variation selectors.
    3: rb"\xe2\x80[\x8b-\x8f\xaa-\xae]|\xe2\x81[\xa0-\xa9]|\xef\xb8[\x80-\x8f]|\xef\xbb\xbf",
    # Mathematical letters and digits, tag characters.
    4: rb"\xf0\x9d[\x90-\x9f][\x80-\xbf]|\xf3\xa0[\x80\x81][\x80-\xbf]",
    # A JSON escape.
    6: rb"\\u[0-9a-fA-F]{4}",
}
_ESCAPE = 6
_MOST_PASSES = 32
"""Binary data holds every look-alike, and a pass for each would take seconds."""
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
_BACKSLASH = ord("\\")
_DISGUISED = lazy.pattern(b"|".join(_DISGUISES.values()))
_SURROGATE_PAIR = lazy.pattern(rb"\\u(d[89ab][0-9a-f]{2})\\{1,2}u(d[c-f][0-9a-f]{2})", re.I)


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def decode(data: bytes | memoryview) -> str:
    return str(data, "utf-8", "surrogatepass")


def _characters(data: bytes) -> int:
    """Counted without decoding, which is slow for binary data's many lone surrogates."""
    return len(data if data.isascii() else data.translate(None, _CONTINUATION_BYTES))


class Edit(msgspec.Struct, gc=False):
    """`char`, written at `raw_start:raw_end`, reads as `start:end` (one character or none)."""

    start: int
    end: int
    raw_start: int
    raw_end: int
    char: str


_START, _END = attrgetter("start"), attrgetter("end")


class View:
    """`data` is what patterns run on; `text` is what findings point into."""

    __slots__ = ("_edits", "_unmasked", "data", "is_plain", "is_unmasked", "text")

    def __init__(self, text: str, *, unmask: bool = True) -> None:
        self.text = text
        self.data = text.encode("utf-8", "surrogatepass")
        self.is_plain = text.isascii()
        self.is_unmasked = False
        may_be_disguised = unmask and (not self.is_plain or "\\" in text)
        if may_be_disguised and (marks := _disguise_scanner(self.is_plain).scan(self.data)):
            self._unmask(marks)

    @property
    def edits(self) -> Sequence[Edit]:
        """All but the look-alikes. Worked out on first use: counting costs more than the scan."""
        if not self.is_unmasked:
            return ()
        if not self._edits:
            position = raw = 0
            for kept, char, raw_length in self._unmasked:
                skipped = _characters(kept)
                start, raw_start = position + skipped, raw + skipped
                position, raw = start + bool(_reading(char)), raw_start + raw_length
                self._edits.append(Edit(start, position, raw_start, raw, char))
        return self._edits

    @property
    def hides_characters(self) -> bool:
        return self.is_unmasked and not all(_reading(char) for _, char, _ in self._unmasked)

    def findings(self, spans: list[Span]) -> list[Finding]:
        """Turn spans of `data` into findings in `text`, in order of position."""
        spans.sort()
        text = self.text
        if not self.is_plain:
            at = self.char_offsets(offset for span in spans for offset in span[:2])
            spans = [(at[start], at[end], kind) for start, end, kind in spans]
        if self.edits:
            spans = [(self.raw_start(a), self.raw_end(b), kind) for a, b, kind in spans]
        return [
            Finding(detector, category, start, end, score, text[start:end])
            for start, end, (detector, category, score) in spans
        ]

    def char_offsets(self, offsets: Iterable[int]) -> dict[int, int]:
        """For byte offsets into `data`, how many characters come before each."""
        data = self.data
        if data.isascii():
            return {offset: offset for offset in offsets}
        counts, previous, count = {}, 0, 0
        for offset in sorted(offsets):
            count += _characters(data[previous:offset])
            counts[offset], previous = count, offset
        return counts

    def raw_start(self, position: int) -> int:
        """Where in `text` the unmasked character at `position` begins."""
        return self._shift(position, bisect_right(self.edits, position, key=_END))

    def raw_end(self, position: int) -> int:
        """Where in `text` the unmasked character before `position` ends."""
        return self._shift(position, bisect_left(self.edits, position, key=_START))

    def _shift(self, position: int, edits_before: int) -> int:
        if not edits_before:
            return position
        edit = self.edits[edits_before - 1]
        return position + edit.raw_end - edit.end

    def _unmask(self, marks: Marks) -> None:
        self.is_plain, self.is_unmasked = False, True
        self._edits: list[Edit] = []
        self._unmasked: list[tuple[bytes, str, int]] = []
        """The bytes before each disguised character, the character, and its length in `text`."""
        disguises = [(end - n, n) for n in _DISGUISES if n in marks for _, end in marks[n]]
        if disguises:
            self._replace_each(sorted(disguises))
        look_alikes = [*map(chr, sorted(_LOOK_ALIKES.intersection(marks)))]
        if len(look_alikes) > _MOST_PASSES:
            readings = {encode(char): _reading(char) for char in look_alikes}
            self.data = re.sub(b"|".join(readings), lambda found: readings[found[0]], self.data)
        elif look_alikes:
            text = decode(self.data) if disguises else self.text
            for char in look_alikes:
                text = text.replace(char, _reading(char).decode())
            self.data = encode(text)

    def _replace_each(self, disguises: list[tuple[int, int]]) -> None:
        data, pieces, done = self.data, list[bytes](), 0
        for start, width in disguises:
            if start < done:
                continue
            if width == _ESCAPE:
                start, end, char = _read_escape(data, start, done)
                raw_length = end - start
            else:
                end, raw_length = start + width, 1
                char = decode(data[start:end])
            kept, done = data[done:start], end
            self._unmasked.append((kept, char, raw_length))
            pieces += kept, _reading(char)
        pieces.append(data[done:])
        self.data = b"".join(pieces)


@cache
def _disguise_scanner(is_ascii: bool) -> Scanner:
    if is_ascii:
        return Scanner([Trigger(_ESCAPE, _DISGUISES[_ESCAPE])])
    look_alikes = (Trigger(code, literal(encode(chr(code))), once=True) for code in _LOOK_ALIKES)
    return Scanner([*map(Trigger, _DISGUISES, _DISGUISES.values()), *sorted(look_alikes)])


def _read_escape(data: bytes, start: int, floor: int) -> tuple[int, int, str]:
    if data[start + 2] in b"dD" and (pair := _SURROGATE_PAIR.match(data, start)):
        end, char = pair.end(), bytes.fromhex((pair[1] + pair[2]).decode()).decode("utf-16-be")
    else:
        end, char = start + _ESCAPE, chr(int(data[start + 2 : start + _ESCAPE], 16))
    # JSON inside JSON doubles the backslash.
    doubled = start > floor and data[start - 1] == _BACKSLASH
    return start - (doubled and not data.endswith(b"\\\\", floor, start)), end, char


@lru_cache(maxsize=65_536)
def _reading(char: str) -> bytes:
    """The one character that `char` stands for, or nothing if it is invisible."""
    if ord(char) not in _LOOK_ALIKES and not _DISGUISED.fullmatch(encode(char)):
        return encode(char)
    category = unicodedata.category(char)
    if category in ("Cf", "Mn", "Cn"):
        return b""
    if category == "Nd":
        return b"%d" % int(char)
    if category == "Pd" or char == "\N{MINUS SIGN}":
        return b"-"
    return encode(unicodedata.normalize("NFKC", char)[0])


def splice(text: str, changes: Iterable[tuple[int, int, str]]) -> str:
    """`text` with each `start:end` replaced. The changes are in order and do not overlap."""
    pieces, done = list[str](), 0
    for start, end, new in changes:
        pieces += text[done:start], new
        done = end
    return "".join(pieces) + text[done:]


def unescape(text: str) -> str:
    """`text` with its `\\uXXXX` escapes decoded."""
    if "\\u" not in text:
        return text
    return splice(text, ((edit.raw_start, edit.raw_end, edit.char) for edit in View(text).edits))
