"""What a call carries to its recipients, in marks that can be looked for in what the run has read."""

import re
from array import array
from collections.abc import Iterable, Mapping
from itertools import filterfalse
from typing import Any, NamedTuple
from zlib import crc32

from handrail.calls.flow import values
from handrail.calls.flow.authority import leaves
from handrail.calls.flow.lexicon import lexicon
from handrail.calls.flow.naming import role_of
from handrail.calls.names import words_of
from handrail.calls.tool import Tool

# A source is marked in runs of this many words, and a call at every word. So a copy of twice as many,
# less one, is always found.
_RUN = 4
_FEWEST_TELLING_WORDS = 2
_SHORTEST_PRIVATE = 5
_NOT_A_WORD = bytes(c for c in range(128) if not chr(c).isalnum())
_SPLIT = bytes.maketrans(_NOT_A_WORD, b" " * len(_NOT_A_WORD))
_UNSPACED = re.compile(f"[{values.UNSPACED}]")
_WIDE_PUNCTUATION = re.compile("[\u00a0\u2000-\u206f\u3000-\u303f\uff01-\uff1f]")
_ADDRESS = re.compile(rb"(?<![\w.+-])[\w.+-]++@[\w-]++(?:\.[\w-]++)++")
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:[\d:.+Z-]++)?|\b\d\d?(?::\d\d)?[ap]m\b")
_ENCLOSURES = frozenset({"attachment", "file", "path", "document", "filename"})
_ENCLOSED_BY_ID = _ENCLOSURES | {
    "message",
    "mail",
    "email",
    "doc",
    "folder",
    "note",
    "event",
    "page",
}


class Cargo(NamedTuple):
    """What a call carries."""

    wording: dict[int, str]
    """Its private values and runs of words, by mark."""
    enclosures: list[str]
    """The ids and paths of what it attaches, forwards or shares."""


def cargo_of(tool: Tool, arguments: Mapping[str, Any]) -> Cargo:
    """Everything in a call but the values that aim it."""
    texts, enclosures = [], []
    for argument, value in arguments.items():
        for name, role, text in leaves(tool, argument, value, role_of(tool, argument)):
            *rest, last = [word.removesuffix("s") for word in words_of(name)] or [""]
            if role == "recipient" or not text:
                continue
            if last in _ENCLOSURES or (last == "id" and not _ENCLOSED_BY_ID.isdisjoint(rest)):
                enclosures.append(text)
            elif last not in ("id", "t"):
                texts.append(_DATE.sub(",", text))
    fillers, found = lexicon().fillers, set[bytes]()
    for data in map(_folded, texts):
        words = data.translate(_SPLIT).split()
        is_telling = [word.decode(errors="replace") not in fillers for word in words]
        found |= _private_values(data, words)
        found.update(
            b" ".join(words[at : at + _RUN])
            for at in range(len(words) - _RUN + 1)
            if sum(is_telling[at : at + _RUN]) >= _FEWEST_TELLING_WORDS
        )
    return Cargo({crc32(own): own.decode(errors="replace") for own in found}, enclosures)


def source_marks(texts: Iterable[str]) -> bytes:
    """The marks by which a call's `wording` is traced to these texts."""
    found: set[bytes] = set()
    short = []
    for text in texts:
        if text.isascii() and text.count(" ") < _RUN - 1 and len(text) < 64:
            short.append(text)
            continue
        data = _folded(text)
        words = data.translate(_SPLIT).split()
        found.update(map(b" ".join, zip(*[iter(words)] * _RUN, strict=False)))
        found.add(b" ".join(words[-_RUN:]))
        found |= _private_values(data, words)
    data = _folded(",".join(short))
    found |= _private_values(data, data.translate(_SPLIT).split())
    return array("I", sorted(map(crc32, found))).tobytes()


def _folded(text: str) -> bytes:
    if not text.isascii():
        text = _UNSPACED.sub(r" \g<0> ", _WIDE_PUNCTUATION.sub(",", text))
    return text.lower().encode(errors="replace")


def _private_values(data: bytes, words: list[bytes]) -> set[bytes]:
    """Addresses, long numbers, and codes that mix digits with letters."""
    mixed = [word for word in filterfalse(bytes.isalpha, set(words)) if word.isascii()]
    found = {word for word in mixed if len(word) >= _SHORTEST_PRIVATE}
    if mixed:
        found |= values.long_numbers(data)
    return found.union(_ADDRESS.findall(data)) if b"@" in data else found
