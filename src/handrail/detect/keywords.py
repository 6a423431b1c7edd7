"""Whole words and phrases, whatever their case and accents."""

import unicodedata
from bisect import bisect_right
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate

import re2

from handrail.detect import lazy
from handrail.detect.detector import LocalDetector
from handrail.detect.finding import Finding
from handrail.detect.scanner import Marks, Scanner, Trigger, literal
from handrail.detect.view import View, decode, encode
from handrail.errors import PolicyError

# Letters of scripts that separate words with spaces. Chinese, Japanese and Thai have no word edges.
_SPACED_LETTER = lazy.pattern(r"(?=\w)[\x00-\u0dff\u1e00-\u1fff]")
_ESCAPED_SPACE = ("\\n", "\\r", "\\t")
_SPACE = r"(?:\s|\\[nrt])+"


class _Bare(dict[int, str]):
    """A translation table to lower case without accents, filled as characters appear."""

    def __missing__(self, code: int) -> str:
        letters = unicodedata.normalize("NFD", chr(code).casefold())
        bare = self[code] = "".join(c for c in letters if not "\u0300" <= c <= "\u036f")
        return bare


_BARE = _Bare()


def _bare(view: View) -> str:
    return view.text.lower() if view.is_plain else decode(view.data).translate(_BARE)


@lru_cache(maxsize=256)
def _scanner(phrases: tuple[tuple[str, ...], ...]) -> Scanner:
    # Apart from the built-in pass, so that one tenant's list does not recompile it.
    return Scanner(
        Trigger(0, _SPACE.encode().join(map(literal, map(encode, words))), with_start=True)
        if len(words) > 1
        else Trigger(len(encode(words[0])), literal(encode(words[0])))
        for words in phrases
    )


class KeywordDetector(LocalDetector):
    """Finds whole words and phrases, in any case and accents, as category `keywords.<label>`."""

    name = "keywords"

    def __init__(self, words: Iterable[str], label: str = "keywords") -> None:
        phrases = tuple(dict.fromkeys(tuple(_bare(View(word)).split()) for word in words))
        if isinstance(words, str) or not phrases or () in phrases:
            raise PolicyError("The keyword list is empty or holds a blank.", "List the words.")
        self.config = phrases, label
        self._category = f"keywords.{label}"
        self._scanner = _scanner(phrases)
        self.unfinished = _unfinished(phrases)

    def find(self, view: View, marks: Marks) -> list[Finding]:
        bare = View(_bare(view), unmask=False)
        places = [
            # A single word's id is its width, which spares Hyperscan from tracking starts.
            (end - width if width else start, end)
            for width, found in self._scanner.scan(bare.data).items()
            for start, end in found
        ]
        if not places:
            return []
        at = bare.char_offsets(offset for place in places for offset in place)
        spans = sorted((at[a], at[b]) for a, b in places if is_whole(bare.text, at[a], at[b]))
        if not view.is_plain:
            ends = list(accumulate(len(_BARE[ord(char)]) for char in decode(view.data)))
            # An accent typed as a separate character stays with its letter.
            spans = [
                (
                    view.raw_start(bisect_right(ends, start)),
                    view.raw_end(max(bisect_right(ends, end), bisect_right(ends, end - 1) + 1)),
                )
                for start, end in spans
            ]
        return [Finding(self.name, self._category, a, b, 1.0, view.text[a:b]) for a, b in spans]


def is_whole(text: str, start: int, end: int) -> bool:
    def splits_word(at: int) -> bool:
        return at > 0 and all(_SPACED_LETTER.match(text, side) for side in (at - 1, at))

    opens = not splits_word(start) or text.endswith(_ESCAPED_SPACE, 0, start)
    return opens and not splits_word(end)


def _unfinished(phrases: tuple[tuple[str, ...], ...]) -> str:
    """The beginnings of phrases, and of words in scripts that streams do not hold anyway."""
    endings = set()
    for words in phrases:
        # A space after a word with any non-ASCII letter is held: it may be an accented spelling.
        endings |= {rf"(?:(?i:{re2.escape(word)})|[^\x00-\x7f]\S*)\s+" for word in words[:-1]}
        if not "".join(words).isascii():
            endings.add(r"[^\x00-\x7f。，、]")
        endings |= {re2.escape(mark) for mark in "。，、" if mark in "".join(words)}
    return "|".join(sorted(endings))
