"""Keyword Filter and Competitors: literal words, whatever their case.

`KeywordDetector` also ignores accents and the kind of white space, which a bundle's keywords do not.
"""

import re
from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator

from handrail.checks.base import CheckResult, LocalCheck
from handrail.detect import Finding
from handrail.detect.scanner import Scanner, Trigger, literal
from handrail.detect.view import View, decode, encode
from handrail.policy.base import Section, Some

_TRAILING = ".,!?;:"
_LONGEST = 500
_WORD_CHARACTER = re.compile(r"\w")
_WORD_BEFORE = re.compile(r"(?<=\w)(?<!\\[nrt])")
_BREAK = re.compile(r"[^!-~]")
# Changing the case of the key does not lead to these.
_OTHER_CASES = {"σ": "ς", "ß": "ẞ"}


def _reading(keyword: str) -> str:
    return decode(View(keyword.rstrip(_TRAILING)).data)


def _usable(keyword: str) -> str:
    if not _reading(keyword):
        raise ValueError(f"nothing is left once trailing {_TRAILING} is removed. Write a word.")
    if len(keyword) > _LONGEST:
        raise ValueError(f"the keyword is too long. Keep it to {_LONGEST} characters.")
    return keyword


class KeywordConfig(Section):
    keywords: Some[Annotated[str, AfterValidator(_usable)]]


def _cases(char: str) -> list[str]:
    cases = {char, char.lower()[0], char.upper(), char.title(), char.upper().lower()}
    cases.add(_OTHER_CASES.get(char.lower(), char))
    return sorted(case for case in cases if len(case) == 1)


def _trigger(word: str) -> Trigger:
    if word.isascii():
        # Its id is its width, which spares Hyperscan from tracking starts.
        return Trigger(len(word), literal(word.encode()), caseless=True)
    choices = (b"|".join(literal(encode(case)) for case in _cases(char)) for char in word)
    return Trigger(0, b"".join(b"(?:%b)" % choice for choice in choices), with_start=True)


@lru_cache(maxsize=256)
def _scanner(words: tuple[str, ...]) -> Scanner:
    # One id for all would report only the longest of the words that end at one place.
    triggers = map(_trigger, words)
    return Scanner(row._replace(id=row.id or _LONGEST + n) for n, row in enumerate(triggers, 1))


def _unfinished(words: tuple[str, ...]) -> str:
    """Each beginning of a keyword that ends where a stream might otherwise cut."""
    beginnings = {word[: found.end()] for word in words for found in _BREAK.finditer(word)}
    return "|".join(
        "".join("[" + "".join(rf"\x{{{ord(c):x}}}" for c in _cases(char)) + "]" for char in start)
        for start in sorted(beginnings)
    )


class KeywordFilter(LocalCheck):
    config_model = KeywordConfig

    def __init__(self, config: KeywordConfig) -> None:
        self._keywords = config.keywords
        self._sanitized = [keyword.rstrip(_TRAILING) for keyword in config.keywords]
        words = tuple(dict.fromkeys(map(_reading, config.keywords)))
        self._scanner = _scanner(words)
        self.unfinished = _unfinished(words)

    def find(self, text: str) -> list[Finding]:
        view = View(text)
        marks = self._scanner.scan(view.data)
        if not marks:
            return []
        places = [
            (end - width if width <= _LONGEST else start, end)
            for width, found in marks.items()
            for start, end in found
        ]
        at = view.char_offsets(offset for place in places for offset in place)
        read, findings, done = decode(view.data), [], 0
        for first, last in sorted(places, key=lambda place: (place[0], -place[1])):
            a, b = at[first], at[last]
            start, end = view.raw_start(a), view.raw_end(b)
            # An invisible character may be all that separates two words, so either reading will do.
            joins_left = _WORD_BEFORE.match(read, a) and _WORD_BEFORE.match(text, start)
            joins_right = _WORD_CHARACTER.match(read, b) and _WORD_CHARACTER.match(text, end)
            if not (
                start < done
                or (joins_left and _WORD_CHARACTER.match(read, a))
                or (joins_right and _WORD_CHARACTER.match(read, b - 1))
            ):
                findings.append(
                    Finding("keywords", "keywords.keywords", start, end, 1.0, text[start:end])
                )
                done = end
        return findings

    def report(self, text: str, findings: list[Finding]) -> CheckResult:
        matched: dict[str, str] = {}
        for finding in findings:
            matched.setdefault(finding.value.lower(), finding.value)
        info = {
            "matched": list(matched.values()),
            "checked": list(self._keywords),
            "sanitized_keywords": list(self._sanitized),
        }
        return CheckResult(bool(findings), info=info)
