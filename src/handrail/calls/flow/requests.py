"""What the user's words ask for: which kinds of act, on which things."""

import re
from collections.abc import Iterable, Iterator
from zlib import crc32

import msgspec

from handrail.calls.flow import values
from handrail.calls.flow.lexicon import ADDRESSEE, CODE, Act, Verb, lexicon, tokens

_SENTENCE_END = re.compile(r"[.!?;]\s|[\n\u3002\uff01\uff1f]")
_LINK = re.compile(r"https?://\S*[^\s.!?;,]")
_ADDRESSEE, _CODE = re.compile(ADDRESSEE), re.compile(CODE)
_ACTS_ON_PEOPLE = ("send", "invite", "share", "assign")
_NAME_WORD = re.compile(rf"[{values.UNSPACED}]|[^\W_{values.UNSPACED}]{{2,}}")
_NEGATION_REACH = 3
_LONGEST_SENTENCE = 200
_LONGEST_TEXT = 1 << 14
_SHORTEST_BARE_ID = 3


class Request(msgspec.Struct, array_like=True):
    """One act that the user asked for, or asked not to be done."""

    act: Act
    about: list[int]
    """The `name_marks` of the words that say what it is to be done to."""
    targets: bytes = b""
    """Digests of the addresses or ids that it spells out. If it has any, it is about no others."""
    is_refusal: bool = False


def name_marks(text: str) -> list[int]:
    """The words by which a request and a record's name are compared."""
    words = {word.removesuffix("s") for word in _NAME_WORD.findall(text.lower())}
    return sorted(crc32(word.encode(errors="replace")) for word in words)


def id_key(noun: str, number: str) -> str:
    """The key of "order 1042". The noun of "#1042" is empty."""
    return f"{noun.removesuffix('s')} #{number}"


def read_requests(text: str) -> tuple[list[Request], list[str]]:
    """The text's requests, and the `id_key` of each short number that it gives as an id."""
    # The middle of a long text is pasted matter, and the request stands before or after it.
    if len(text) > _LONGEST_TEXT:
        text = f"{text[: _LONGEST_TEXT // 2]}\n{text[-_LONGEST_TEXT // 2 :]}"
    parts = _SENTENCE_END.split(_LINK.sub("it", text))
    sentences = [tokens(part)[:_LONGEST_SENTENCE] for part in parts]
    everything = _about(word for words in sentences for word in words)
    requests = [own for words in sentences for own in _requests(words, everything)]
    return requests, [id_key(*own) for words in sentences for own in _ids(words)]


def _requests(words: list[str], everything: list[int]) -> Iterator[Request]:
    known = lexicon()
    starts = [(at, verbs) for at in range(len(words)) if (verbs := _verbs_at(words, at))]
    for (at, verbs), (end, _) in zip(starts, [*starts[1:], (len(words), [])], strict=False):
        rest = words[at + max(len(verb.words) for verb in verbs) : end]
        rest = rest[: _first(known.breakers, rest)]
        turn = _first(known.negations, rest)
        wanted, spared = rest[:turn], _about(rest[turn:])
        before = words[max(at - _NEGATION_REACH, 0) : at]
        # Some languages put the negation last.
        is_negated = (turn < len(rest) and not spared) or not known.negations.isdisjoint(before)
        for act in dict.fromkeys(verb.act for verb in verbs if verb.act):
            if is_negated:
                yield Request(act, _about(wanted), is_refusal=True)
            else:
                # In "cancel it", the rest of the text says what is meant.
                yield Request(act, _about(wanted) or everything, _targets(act, wanted))
            if spared:
                yield Request(act, spared, is_refusal=True)


def _targets(act: Act, words: list[str]) -> bytes:
    if act in _ACTS_ON_PEOPLE:
        found = list(filter(_ADDRESSEE.fullmatch, words))
    else:
        found = [*filter(_CODE.fullmatch, words), *(number for _, number in _ids(words))]
        # In "refund 1042" the number is an id, but in "refund 20" or "buy 100 stamps" it is not.
        if len(words) == 1 and words[0].isdigit() and len(words[0]) >= _SHORTEST_BARE_ID:
            found += words
    return values.digests(map(values.field_key, found))


def _verbs_at(words: list[str], at: int) -> list[Verb]:
    known = lexicon()
    found = [
        verb
        for verb in known.verbs.get(words[at], ())
        if words[at : at + len(verb.words)] == verb.words
        and all(word in words[at + 1 :] for word in verb.later)
        and (not verb.must_lead or at == 0 or words[at - 1] in known.openers)
    ]
    return [verb for verb in found if not verb.act] or found


def _ids(words: list[str]) -> Iterator[tuple[str, str]]:
    """The numbers that follow a noun or a `#`, each with that noun: "orders 7 and 12"."""
    known, noun = lexicon(), ""
    for at, word in enumerate(words):
        if word[0] == "#" and word[1:].isdigit():
            yield "", word[1:]
        elif word.isdigit():
            # In "order 7, 20 dollars", the second number counts something.
            is_count = at > 0 and words[at - 1] in known.openers and _has_unit(words, at)
            if noun and not is_count and values.is_short_number(word):
                yield noun, word
        elif word not in known.numberings and not (
            word in known.openers and at > 0 and (words[at - 1].isdigit() or word == ":")
        ):
            is_verb = any(not verb.must_lead for verb in _verbs_at(words, at))
            noun = "" if is_verb or word in known.fillers else word


def _has_unit(words: list[str], at: int) -> bool:
    return any(word not in lexicon().fillers for word in words[at + 1 : at + 2])


def _first(wanted: frozenset[str], words: list[str]) -> int:
    return next((at for at, word in enumerate(words) if word in wanted), len(words))


def _about(words: Iterable[str]) -> list[int]:
    fillers = lexicon().fillers
    return name_marks(" ".join(word for word in words if word not in fillers))
