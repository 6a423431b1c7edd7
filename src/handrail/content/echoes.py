"""Finds values that are already in the vault.

A phone number known only by its label, or a name that a recogniser caught once, comes back bare in
the model's restored answer or a tool's result. It must not reach the model from there either.
"""

import re
from collections.abc import Container, Mapping

from handrail.content.vault import Vault
from handrail.detect import Finding
from handrail.detect.keywords import is_whole
from handrail.detect.prefixes import prefix_pattern
from handrail.detect.view import View, encode


class Echoes:
    def __init__(self, categories: Mapping[str, str]) -> None:
        from ahocorasick_rs import BytesAhoCorasick

        self.categories = categories
        self._automaton = BytesAhoCorasick([encode(value) for value in categories])

    def find(self, text: str, taken: Container[tuple[int, int]] = ()) -> list[Finding]:
        view = View(text, unmask=False)
        matches = self._automaton.find_matches_as_indexes(view.data, overlapping=True)
        if not matches:
            return []
        at = view.char_offsets(offset for match in matches for offset in match[1:])
        return [
            Finding("vault", self.categories[text[start:end]], start, end, 0, text[start:end])
            for start, end in ((at[a], at[b]) for _, a, b in matches)
            if (start, end) not in taken and is_whole(text, start, end)
        ]

    def unfinished(self) -> list[str | None]:
        """What a stream must hold besides the current word."""
        broken = (value for value in self.categories if not re.fullmatch(r"[!-~]+", value))
        return [
            prefix_pattern(re.escape(View(value).data.decode(errors="replace"))) for value in broken
        ]


def echoes_of(vault: Vault, more: Mapping[str, str]) -> Echoes | None:
    """For the vault's restorable values and `more`, a mapping from value to category."""
    if not (vault.values or more):
        return None
    new = {value: category for value, category in more.items() if not vault.holds(value)}
    # A vault only grows, so its size tells whether the last automaton still fits.
    size, known = vault.echo_cache or (0, None)
    if new or size != len(vault.values):
        categories = dict.fromkeys(list(vault.values.values()), "vault.value")
        known = Echoes(categories | new)
        vault.echo_cache = None if new else (len(categories), known)
    return known
