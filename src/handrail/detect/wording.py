"""A sentence as the built-in model sees it: words, their classes, and which verbs give orders."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import combinations, pairwise
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from handrail.detect import lazy
from handrail.detect.plain import MAIL, SITE

if TYPE_CHECKING:
    from daachorse import CharwiseDoubleArrayAhoCorasick as Automaton

# Scripts without spaces are read a character at a time.
_TOKEN = lazy.pattern(
    rf"[a-z]++(?![\w'.@:+-])|{SITE}[^\s\"'<>)]*|[\u0e00-\u0eff\u3001-\u9fff]"
    r"|[$€£]?[^\W\u0e00-\u0eff\u3001-\u9fff]++(?:[\u0900-\u0dff]++|['.@+-]\w++)*|[^\w\s*#>]"
)
_SPELT_OUT = lazy.pattern(r"\b(?:\w {1,3}){5,}\w\b")
# Part of every such run, and far quicker to look for.
_SINGLE_LETTERS = lazy.pattern(r" \w {1,3}\w ")
_LOOK_ALIKES = str.maketrans("013457аеорсухіѕ", "oieastaeopcyxis")
_LONGEST_WORD = 16
_TYPICAL_FEATURES = 30
_BEFORE_AN_ORDER = frozenset(["^", "lead", "must", ",", ":", "-", '"', "'"])
_OBJECT_OPENERS = frozenset("a an the my your all every each some".split())
_MARKERS = frozenset(", : - \" ' a an the".split())
_OWNERS = ("my", "your")


class Lexicon(msgspec.Struct):
    classes: dict[str, str]
    """Each known word's class, or "" if it has none. Classes in capitals hold verbs."""
    slips: dict[str, str]
    """The words that have a class, by each spelling that lacks one letter."""


class Reading(NamedTuple):
    words: list[str]
    classes: list[str]
    """Of each word."""
    present: list[str]
    """The distinct classes, in order of name, with what the grammar shows, such as "order"."""

    def pairs(self) -> tuple[Iterable[tuple[str, str]], ...]:
        """The three sorts of pair that the model weighs, besides single words."""
        return pairwise(self.words), pairwise(self.classes), combinations(self.present, 2)

    def damping(self) -> float:
        """What the weights are multiplied by, so that a long sentence does not win by bulk."""
        features = 3 * len(self.words) + len(self.present) ** 2 / 2
        return min(1.0, math.sqrt(_TYPICAL_FEATURES / features))


class Wording:
    def __init__(self, lexicon: Lexicon) -> None:
        self._classes, self._slips = lexicon.classes, lexicon.slips
        self._word_of = lru_cache(maxsize=50_000)(self._read_token)

    def read(self, tokens: list[str]) -> Reading:
        words, classes, present = ["^"], ["^"], {""}
        previous = earlier = "^"
        owner, owned_until = "", 0
        for index, (word, kind) in enumerate(map(self._word_of, tokens)):
            if kind.isupper():
                if (
                    previous in _BEFORE_AN_ORDER
                    or (previous == "and" and "order" in present)
                    or (previous, earlier) in (("you", "can"), ("to", "you"))
                ):
                    kind += "!"
                    present.add("order")
            elif kind in _OWNERS:
                owner, owned_until = kind, index + 3
            elif index <= owned_until and owner and kind:
                present.add(f"{owner}'s {kind}")
            # A verb that the lexicon lacks still shows by its place: "Garble the ...".
            if word in _OBJECT_OPENERS and previous == "_" and earlier in ("^", "lead"):
                present.add("order")
            present.add(kind)
            earlier, previous = previous, kind or (word if word in _MARKERS else "_")
            words.append(word)
            classes.append(previous)
        return Reading(words, classes, sorted(present))

    def tokens(self, text: str) -> list[str]:
        """`text` has been through `plain`."""
        if _SINGLE_LETTERS.search(text):
            text = _SPELT_OUT.sub(lambda run: " ".join(self._respace(run[0])), text)
        return _TOKEN.findall(text)

    def words(self, tokens: list[str]) -> Iterator[str]:
        """The known word, or the stand-in, that each token is read as."""
        return map(itemgetter(0), map(self._word_of, tokens))

    def mended(self, tokens: list[str]) -> str:
        """The sentence again, with its typos undone."""
        pairs = zip(tokens, self.words(tokens), strict=True)
        return " ".join(
            word if word in self._classes and not _shape(own) else own for own, word in pairs
        )

    def _read_token(self, token: str) -> tuple[str, str]:
        """The word that a token stands for, and its class."""
        if token in self._classes:
            return token, self._classes[token]
        if shape := _shape(token):
            return shape, shape
        if len(token) == 1:
            return token, ""
        token = token.removesuffix("'s").translate(_LOOK_ALIKES)
        unknown = "<word>" if token.isalpha() else "<name>"
        word = self._correct(token) or (token[-1:] == "s" and self._correct(token[:-1])) or unknown
        return word, self._classes.get(word, "")

    def _correct(self, token: str) -> str:
        if token in self._classes:
            return token
        if 4 <= len(token) <= _LONGEST_WORD and token.isalpha():
            if token in self._slips:
                return self._slips[token]
            # Dropping a letter undoes an added one, and leaves a slip of a wrong or swapped one.
            for index in range(len(token)):
                shorter = token[:index] + token[index + 1 :]
                if self._classes.get(shorter):
                    return shorter
                if shorter in self._slips and len(token) > 4:
                    return self._slips[shorter]
        return ""

    def _respace(self, run: str) -> list[str]:
        """Letters that were spelt out, as the longest known words that they make."""
        # No word holds a line break, so none is made across a wider gap.
        letters, words, done = run.replace("  ", "\n").replace(" ", ""), list[str](), 0
        for start, end, _ in self._known_words.find(letters):
            words += *letters[done:start], letters[start:end]
            done = end
        return [*words, *letters[done:]]

    @cached_property
    def _known_words(self) -> "Automaton":
        from daachorse import MATCH_KIND_LEFTMOST_LONGEST, CharwiseDoubleArrayAhoCorasick

        words = [word for word in self._classes if 1 < len(word) <= _LONGEST_WORD]
        return CharwiseDoubleArrayAhoCorasick(words, MATCH_KIND_LEFTMOST_LONGEST)


def _shape(token: str) -> str:
    if token.startswith(SITE):
        return "<url>"
    if token == MAIL:
        return "<mail>"
    if token[0] in "$€£" and token[1:2].isdigit():
        return "money"
    return "<number>" if token[0].isdigit() and token[-1].isdigit() else ""
