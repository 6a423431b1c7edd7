"""Finds the copies of a call's masked values, however a tool has escaped or regrouped them."""

import html
import json
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from urllib.parse import quote, quote_plus, unquote_plus

from handrail.content.secret_fields import secret_shape
from handrail.detect import Finding, lazy
from handrail.detect.keywords import is_whole
from handrail.detect.view import View, encode

Found = list[tuple[str, Sequence[Finding]]]
"""Strings, each with its findings."""

_SHORTEST = 3
_DISTINCTIVE = 8
"""A value of this length is found even inside a longer word."""
_QUICK_SEARCH = 1_000_000
_GROUPED_NUMBER = lazy.pattern(r"[\d ()+.-]{8,}")
_PART_OF_A_SECRET = lazy.pattern(r"[^\s;=,:]{8,}")


def _in_json(value: str, ensure_ascii: bool = True) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii)[1:-1]


_ESCAPES: dict[str, list[Callable[[str], str]]] = {
    "\\": [
        _in_json,
        partial(_in_json, ensure_ascii=False),
        lambda value: _in_json(_in_json(value)),
        lambda value: _in_json(value).replace("/", "\\/"),
        lambda value: repr(value)[1:-1],
        lambda value: repr(f'"{value}')[2:-1],
        lambda value: ascii(value)[1:-1],
        lambda value: repr(encode(value))[2:-1],
    ],
    "%": [
        partial(quote, safe=safe, errors="replace")
        for safe in ("", "/", "!*'()", "!$&'()*+,;=:@/?")
    ],
    "+": [partial(quote_plus, safe=safe, errors="replace") for safe in ("", "*")],
    "&": [html.escape, partial(html.escape, quote=False)],
}
"""The ways to write a value, under a character that a text has if it uses them."""


def with_copies(strings: Found, categories: Mapping[str, str]) -> Found:
    """`strings` with more findings: the copies of the values in `categories`."""
    everything = "\0".join(text for text, _ in strings)
    escapes = [escape for mark, own in _ESCAPES.items() if mark in everything for escape in own]
    spellings = {
        spelling: category
        for value, category in categories.items()
        for reading in _readings(value, category)
        if _SHORTEST <= len(reading) <= len(everything)
        for spelling in (reading, *(escape(reading) for escape in escapes))
    }
    # Most values occur only where they were found, and an automaton takes long to build.
    if len(spellings) * len(everything) <= _QUICK_SEARCH:
        seen = Counter(
            value for _, own in strings for _, value in {(f.start, f.value) for f in own}
        )
        spellings = {s: c for s, c in spellings.items() if everything.count(s) > seen[s]}
    if not spellings:
        return strings
    find = _finder(spellings)
    return [(text, [*findings, *find(text)]) for text, findings in strings]


def _readings(value: str, category: str) -> set[str]:
    """The value as it was found, and as a tool may repeat it once it has parsed it."""
    readings = {value, value.lower()} if len(value) >= _DISTINCTIVE else {value}
    if _GROUPED_NUMBER.fullmatch(value):
        readings.add(re.sub(r"\D", "", value))
    if category.startswith("secret."):
        readings |= {value.strip(), unquote_plus(value), _unescaped(value)}
        # The token in `Bearer ...`, or one cookie of several.
        readings |= {part for part in _PART_OF_A_SECRET.findall(value) if not part.isalpha()}
    return readings


def _unescaped(value: str) -> str:
    try:
        return str(json.loads(f'"{value}"')) if "\\" in value else value
    except ValueError:
        return value


def _finder(spellings: Mapping[str, str]) -> Callable[[str], list[Finding]]:
    from daachorse import MATCH_KIND_LEFTMOST_LONGEST, DoubleArrayAhoCorasick

    categories = list(spellings.values())
    automaton = DoubleArrayAhoCorasick(list(map(encode, spellings)), MATCH_KIND_LEFTMOST_LONGEST)

    def find(text: str) -> list[Finding]:
        view = View(text, unmask=False)
        matches = automaton.find(view.data)
        # With "password" for a password, the field must keep its name.
        if not matches or (text.isalpha() and len(text) <= _DISTINCTIVE and secret_shape(text)):
            return []
        at = view.char_offsets(offset for match in matches for offset in match[:2])
        return [
            Finding("copy", categories[index], at[start], at[end], 0)
            for start, end, index in matches
            if end - start >= _DISTINCTIVE or is_whole(text, at[start], at[end])
        ]

    return find
