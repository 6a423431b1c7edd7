"""The words in which people ask for an act, read from `languages/`."""

from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from handrail.calls.flow.values import UNSPACED
from handrail.detect import lazy

Act = Literal[
    "send", "invite", "share", "assign", "delete", "buy", "refund", "pay", "open", "upload", "set"
]
"""What a call does with a value. No words ask for the last three."""

ADDRESSEE = (
    r"(?:[a-z\d][a-z\d.+'_-]{0,63}+)?@[a-z\d._-]*[a-z\d]|#[a-z][a-z\d_-]*|\+\d[\d ()-]{6,20}\d"
)
"""A mail address, a handle, a channel or a phone number."""
CODE = r"[a-z]{1,12}+[_-][a-z]*+\d[a-z\d]*+(?![_.-]?\w)|(?!\d{4}-\d\d-)\d(?:-?\d){4,}+"
"""An id that is no short number, and no date."""
_TOKEN = lazy.pattern(rf"{ADDRESSEE}|#?\d+(?:[.,:/-]\d+)*\b|{CODE}|[^\W_]+(?:'t\b)?|[,:]")
# Apart from `_TOKEN`, since it is slow to compile and most texts have no need of it.
_UNSPACED_LETTER = lazy.pattern(f"[{UNSPACED}]")
_FIRST_UNSPACED = min(UNSPACED.replace("-", ""))


class Verb(NamedTuple):
    """A phrase that asks for an act. With no act, it asks only for an answer."""

    words: list[str]
    later: list[str]
    """The words that must come further on in the sentence."""
    act: Act | None
    must_lead: bool


class Lexicon(NamedTuple):
    """All languages together, since nobody says which one a text is in."""

    verbs: dict[str, list[Verb]]
    """By first word."""
    goods: dict[str, frozenset[str]]
    """The words for each sort of thing to buy."""
    openers: frozenset[str]
    negations: frozenset[str]
    exceptions: frozenset[str]
    breakers: frozenset[str]
    numberings: frozenset[str]
    interrogatives: frozenset[str]
    reminders: frozenset[str]
    non_imperatives: frozenset[str]
    conditions: frozenset[str]
    determiners: frozenset[str]
    objects: frozenset[str]
    conjunctions: frozenset[str]
    groups: frozenset[str]
    kinds: frozenset[str]
    addressings: frozenset[str]
    relayings: frozenset[str]
    infinitives: frozenset[str]
    fillers: frozenset[str]
    """Every word that says nothing of its own, the openers, negations and breakers included."""


def tokens(text: str) -> list[str]:
    """Its words and numbers in lower case, with the commas and colons between them."""
    if not text.isascii():
        text = text.replace("\u2019", "'").replace("\u2014", ",")
        text = _UNSPACED_LETTER.sub(r" \g<0> ", text) if max(text) >= _FIRST_UNSPACED else text
    return _TOKEN.findall(text.lower().replace(" - ", ","))


def _words_of(phrase: str) -> list[str]:
    """As `tokens`, and quicker for plain words."""
    words = phrase.split()
    return words if phrase.isascii() and all(map(str.isalpha, words)) else tokens(phrase)


@cache
def lexicon() -> Lexicon:
    """The lexicon, which is read on first use."""
    files = sorted(Path(__file__).with_name("languages").glob("*.toml"))
    languages = [msgspec.toml.decode(file.read_bytes()) for file in files]
    verbs: dict[str, list[Verb]] = {}
    goods: dict[str, frozenset[str]] = {}
    for language in languages:
        for sort, nouns in language.get("goods", {}).items():
            goods[sort] = goods.get(sort, frozenset()).union(nouns.split(","))
        lists = [(None, language.get("questions", ""), False)]
        lists += [(None, language.get("lookups", ""), True)]
        for table, must_lead in (("verbs", False), ("leading_verbs", True)):
            lists += [(act, own, must_lead) for act, own in language.get(table, {}).items()]
        for act, phrases, must_lead in lists:
            for phrase in filter(str.strip, phrases.split(",")):
                first, _, rest = phrase.partition("...")
                words, later = _words_of(first), _words_of(rest)
                verbs.setdefault(words[0], []).append(Verb(words, later, act, must_lead))
    sets = {
        key: frozenset(_words_of(" ".join(own.get(key, "") for own in languages).replace(",", " ")))
        for key in Lexicon._fields[2:]
    }
    sets["openers"] |= {",", ":"}
    sets["reminders"] |= {","}
    sets["fillers"] |= sets["openers"] | sets["negations"] | sets["exceptions"] | sets["breakers"]
    return Lexicon(verbs, goods, **sets)
