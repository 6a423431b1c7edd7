"""Plain words that hold the places of values while a text is parsed."""

import re
import secrets
from collections.abc import Iterator, Mapping

from handrail.detect import lazy

_STAND_IN = lazy.pattern(r"v[0-9a-f]{10}n[0-9]+v")

Spellings = dict[str, str]
"""By stand-in, what to write for it."""


class UnquotableError(Exception):
    """No spelling would keep this stand-in's value a value. `place` says where it stands."""

    def __init__(self, stand_in: str, place: str, fix: str) -> None:
        self.stand_in, self.place, self.fix = stand_in, place, fix


class StandIns:
    def __init__(self) -> None:
        self._prefix = f"v{secrets.token_hex(5)}n"
        self.tokens: dict[str, str] = {}
        self.values: Spellings = {}

    def issue(self, token: str, value: str) -> str:
        stand_in = f"{self._prefix}{len(self.values)}v"
        self.tokens[stand_in], self.values[stand_in] = token, value
        return stand_in

    def found_in(self, text: str) -> Iterator[re.Match[str]]:
        return (found for found in _STAND_IN.finditer(text) if found[0] in self.values)


def filled(text: str, spellings: Mapping[str, str]) -> str:
    return _STAND_IN.sub(lambda found: spellings.get(found[0], found[0]), text)
