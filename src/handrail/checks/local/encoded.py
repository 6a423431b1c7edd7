"""Runs of base64, hex and percent-encoding, and what they say."""

import binascii
import re
from collections.abc import Iterator
from urllib.parse import unquote_to_bytes

from handrail.checks.local.runs import Runs

MOST_BYTES = 10_000

Decoded = tuple[int, int, str | None]
"""A run's offsets and one reading of it, or None if it decodes to more than `MOST_BYTES`."""

_SHORTEST_BASE64 = 16
_BASE64_RUNS = Runs(rb"[\w+/-]", _SHORTEST_BASE64)
# In a name or a path these characters are separators, so the parts between them are tried too.
_PARTS = [re.compile(rb"[A-Za-z0-9%b]{16,}" % more) for more in (b"+/", b"_-", b"")]
_HEX = re.compile(rb"[0-9a-fA-F]{24,}")
_PADDING = re.compile(rb"={0,2}")
_STANDARD = bytes.maketrans(b"-_", b"+/")
_PERCENT_RUNS = Runs(rb"[\w.%+~@-]", 3)
_ESCAPE = re.compile(rb"%[0-9a-fA-F]{2}")


def decoded_runs(data: bytes) -> Iterator[Decoded]:
    for start, end in _BASE64_RUNS(data):
        hexes = [match.span() for match in _HEX.finditer(data, start, end)]
        for first, last in hexes:
            digits = data[first : last - (last - first) % 2]
            yield from _read(first, last, binascii.a2b_hex(digits))
        parts = {match.span() for part in _PARTS for match in part.finditer(data, start, end)}
        for first, last in sorted((parts | {(start, end)}).difference(hexes)):
            yield from _base64(data, first, last)
    if b"%" in data and _ESCAPE.search(data):
        for start, end in _PERCENT_RUNS(data):
            if _ESCAPE.search(data, start, end):
                run = data[start:end].rstrip(b".")
                # In a form, `+` is a space.
                for spelling in dict.fromkeys((run, run.replace(b"+", b" "))):
                    yield from _read(start, start + len(run), unquote_to_bytes(spelling))


def _base64(data: bytes, start: int, end: int) -> Iterator[Decoded]:
    run = data[start : end - ((end - start) % 4 == 1)].translate(_STANDARD)
    # A ruled line is not an encoding.
    if run.strip(b"+/"):
        padding = _PADDING.match(data, end)
        yield from _read(start, padding.end() if padding else end, binascii.a2b_base64(run + b"=="))


def _read(start: int, end: int, raw: bytes) -> Iterator[Decoded]:
    if len(raw) > MOST_BYTES:
        yield start, end, None
        return
    text = raw.decode(errors="replace")
    # A stray byte must not hide the rest, but most of what is not text is not UTF-8.
    if text.count("\N{REPLACEMENT CHARACTER}") * 8 <= len(text):
        yield start, end, text
