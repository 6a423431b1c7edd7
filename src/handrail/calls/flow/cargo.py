"""What a call carries to its recipients, in marks that can be looked for in what the run has read."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from handrail.calls.flow import marks
from handrail.calls.flow.authority import leaves
from handrail.calls.flow.lexicon import lexicon
from handrail.calls.flow.listings import Run
from handrail.calls.flow.naming import role_of
from handrail.calls.names import words_of
from handrail.calls.tool import Tool
from handrail.detect import lazy

# Wording is copied if this many words in a row are the same, and enough of them say something.
_RUNS = (4, 5)
_FEWEST_TELLING_WORDS = 3
_SHORTEST_CODE = 5
_DATE = lazy.pattern(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:[\d:.+Z-]++)?|\b\d\d?(?::\d\d)?[ap]m\b")
_ENCLOSURES = frozenset({"attachment", "file", "path", "document", "filename"})
_ENCLOSED_BY_ID = _ENCLOSURES | frozenset("message mail email doc folder note event page".split())


class Cargo(NamedTuple):
    """What a call carries."""

    wording: set[Run]
    """Its private values and runs of words."""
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
                texts.append(_DATE.sub(";", text))
    found = {own for text in texts for own in _telling_runs(text)}
    return Cargo({tuple(marks.numbers_of(own)) for own in found}, enclosures)


def _telling_runs(text: str) -> Iterator[tuple[bytes, ...]]:
    """Its long numbers, its codes that mix digits with letters, its addresses, and its wording."""
    words, fillers = marks.words(text), lexicon().fillers
    is_telling = [word.decode(errors="replace") not in fillers for word in words]
    yield from zip(marks.long_numbers(text))
    for at, word in enumerate(words):
        if len(word) >= _SHORTEST_CODE and word.isascii() and not word.isalpha():
            yield (word,)
        elif word == b"@" and 0 < at < len(words) - 1:
            yield tuple(words[at - 1 : at + 2])
        for length in _RUNS:
            if (
                at + length <= len(words)
                and sum(is_telling[at : at + length]) >= _FEWEST_TELLING_WORDS
            ):
                yield tuple(words[at : at + length])
