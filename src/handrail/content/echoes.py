"""Finds copies of known values."""

import re
from bisect import bisect_left
from collections.abc import Container, Iterator, Mapping
from functools import cached_property

from handrail.content.quoting import quoted_spellings
from handrail.content.spellings import bare_spellings
from handrail.content.vault import Vault, kind_of
from handrail.detect import Finding, lazy
from handrail.detect.keywords import is_whole
from handrail.detect.prefixes import prefix_pattern
from handrail.detect.view import View, encode
from handrail.errors import unreadable

_BLOCK = 4096
_SPARE_MATCHES = 100_000
# PostgreSQL's errors quote some sixty characters of the statement, wherever that cuts it.
_EXCERPT = lazy.pattern(r"LINE \d++: (\.{3})?+([^\n]{1,120}?)(\.{3})?(?=\r?\n|\\n| {4,}+\^|\Z)")
_SHORTEST_PART = 4


class Echoes:
    def __init__(self, categories: Mapping[str, str], earlier: "Echoes | None" = None) -> None:
        """With `earlier`, it finds those values too, and reuses most of the work done for them."""
        from daachorse import DoubleArrayAhoCorasick

        self.categories: Mapping[str, str] = (
            {**earlier.categories, **categories} if earlier else categories
        )
        self.unquoted: Mapping[str, str] = earlier.unquoted if earlier else {}
        """By each spelling that SQL or a shell gives a value, that value."""
        # Each layer is over four times the next, so there are few, and a value is rarely rebuilt.
        layers = list(earlier.layers) if earlier else []
        patterns = [encode(value) for value in categories]
        self.longest: int = max([earlier.longest if earlier else 0, *map(len, patterns)])
        while layers and len(layers[-1][0]) <= 4 * len(patterns):
            patterns = layers.pop()[0] + patterns
        self.layers: list[tuple[list[bytes], DoubleArrayAhoCorasick]] = [
            *layers,
            (patterns, DoubleArrayAhoCorasick(patterns)),
        ]

    def find(self, text: str, taken: Container[tuple[int, int]] = ()) -> list[Finding]:
        view = View(text, unmask=False)
        matches = self._matches(view.data)
        if not matches:
            return []
        at = view.char_offsets(offset for match in matches for offset in match)
        return [
            Finding("vault", self.categories[text[start:end]], start, end, 0, text[start:end])
            for start, end in ((at[a], at[b]) for b, a in matches)
            if (start, end) not in taken and is_whole(text, start, end)
        ]

    def cut_short(self, text: str) -> Iterator[Finding]:
        """The parts of values at either end of a database's excerpt."""
        for excerpt in _EXCERPT.finditer(text) if "LINE " in text else ():
            (start, end), (forwards, backwards) = excerpt.span(2), self._in_order
            head = _overlap(excerpt[2][::-1], backwards) if excerpt[1] else 0
            tail = _overlap(excerpt[2], forwards) if excerpt[3] else 0
            for a, b in ((start, start + head), (end - tail, end)):
                if a < b:
                    yield Finding("vault", "vault.fragment", a, b, 0, text[a:b])

    @cached_property
    def _in_order(self) -> tuple[list[str], list[str]]:
        return sorted(self.categories), sorted(value[::-1] for value in self.categories)

    def _matches(self, data: bytes) -> list[tuple[int, int]]:
        """The end and start of each copy, in order."""
        # Values made to overlap can match hundreds of times a byte, so a block at a time is read.
        block, matches = max(_BLOCK, self.longest), list[tuple[int, int]]()
        for offset in range(0, len(data), block):
            part = data[offset : offset + block + self.longest]
            for _, automaton in self.layers:
                found = automaton.find_overlapping(part)
                if len(matches) + len(found) > len(data) + _SPARE_MATCHES:
                    raise unreadable(
                        "The text holds more overlapping copies of hidden values than characters.",
                        "Remove its long runs of repeated characters.",
                    )
                if found:
                    matches += [(offset + b, offset + a) for a, b, _ in found if a < block]
        return sorted(matches)

    def unfinished(self) -> list[str | None]:
        """What a stream must hold besides the current word."""
        broken = (value for value in self.categories if not re.fullmatch(r"[!-~]+", value))
        return [
            prefix_pattern(re.escape(View(value).data.decode(errors="replace"))) for value in broken
        ]


def _overlap(text: str, values: list[str]) -> int:
    """The length of the longest end of `text` that one of the sorted values starts with."""
    for start in range(len(text) - _SHORTEST_PART + 1):
        at = bisect_left(values, end := text[start:])
        if at < len(values) and values[at].startswith(end):
            return len(end)
    return 0


def echoes_of(vault: Vault) -> Echoes | None:
    """For the vault's restorable values."""
    # A vault only grows, so its size tells whether the last automaton still fits.
    size, known = vault.echo_cache or (0, None)
    if size != len(vault.values):
        entries = list(vault.values.items())
        categories, unquoted = {}, {}
        for token, value in entries[size:]:
            label = token[1:].partition("_")[0]
            for bare in bare_spellings(label, value):
                categories[bare] = f"pii.{label.lower()}"
            for quoted in quoted_spellings(value):
                categories[quoted], unquoted[quoted] = f"pii.{kind_of(token).lower()}", value
            categories[value] = "vault.value"
        known = Echoes(categories, known)
        if unquoted:
            known.unquoted = {**known.unquoted, **unquoted}
        vault.echo_cache = len(entries), known
    return known
