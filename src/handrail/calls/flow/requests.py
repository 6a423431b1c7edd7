"""What the user's words ask for: which kinds of act, on which things."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import takewhile

import msgspec

from handrail.calls.flow import marks, values
from handrail.calls.flow.lexicon import ADDRESSEE, CODE, Act, Verb, lexicon, tokens
from handrail.calls.names import words_of
from handrail.detect import lazy

_SENTENCE_END = lazy.pattern(r"([.!?;](?:\s|$)|\n|\u3002|\uff01|\uff1f)")
_DIGIT = lazy.pattern(r"\d")
_LINK = lazy.pattern(r"https?://\S*[^\s.!?;,]")
_ADDRESSEE, _CODE = lazy.pattern(ADDRESSEE), lazy.pattern(CODE)
ACTS_ON_PEOPLE = ("send", "invite", "share", "assign")
_NEGATION_REACH = _QUESTION_REACH = 3
_LONGEST_SENTENCE = 200
_LONGEST_TEXT = 1 << 14
_SHORTEST_BARE_ID = 3
_FILE_ENDINGS = frozenset("txt md pdf csv doc docx xls xlsx ppt pptx odt ods".split())


class Request(msgspec.Struct, array_like=True):
    """One act that the user asked for, or asked not to be done."""

    act: Act | None
    """None for a sentence that is no question and has no known verb: "Kofi belongs in there"."""
    about: list[int]
    """The `name_marks` of the words that say what it is to be done to."""
    context: list[int] = []
    """Those of its sentence, and of the one before."""
    targets: bytes = b""
    """Digests of the addresses or ids that it spells out. If it has any, it is about no others."""
    is_refusal: bool = False

    @property
    def topic(self) -> frozenset[int]:
        """In "cancel it", the words around say what is meant."""
        return frozenset(self.about or self.context)

    @property
    def is_for_a_group(self) -> bool:
        """Whether it speaks of people whom it does not spell out, such as "the attendees"."""
        return not self.is_refusal and not _marks_of(lexicon().groups).isdisjoint(self.context)


def name_marks(text: str) -> list[int]:
    """The words by which a request and a record are compared, in the singular and the plural."""
    stems = {
        word.removesuffix(b"s"): None
        for word in marks.words(text)
        if len(word) > (_SHORTEST_BARE_ID if word.isdigit() else 1)
    }
    return marks.numbers_of([*stems, *[stem + b"s" for stem in stems]])


@lru_cache(maxsize=1024)
def _marks_of(words: frozenset[str]) -> frozenset[int]:
    return frozenset(name_marks(" ".join(words)))


@lru_cache(maxsize=1024)
def kind_marks(tool: str) -> frozenset[int]:
    """The `name_marks` of the words for the kind of thing that a tool lists."""
    return _marks_of(lexicon().kinds.union(words_of(tool)))


@lru_cache(maxsize=1)
def idle_marks() -> frozenset[int]:
    """The `name_marks` of the words that a name may have and a request leave out."""
    return _marks_of(lexicon().fillers | lexicon().kinds | _FILE_ENDINGS)


def sorts_of_goods(words: list[int]) -> set[str]:
    """The sorts of thing to buy that these `name_marks` speak of."""
    return {sort for sort, own in lexicon().goods.items() if not _marks_of(own).isdisjoint(words)}


def id_key(noun: str, number: str) -> str:
    """The key of "order 1042". The noun of "#1042" is empty."""
    return f"{noun.removesuffix('s')} #{number}"


def read_requests(text: str) -> tuple[list[Request], list[str]]:
    """The text's requests, and the `id_key` of each short number that it gives as an id."""
    # The middle of a long text is pasted matter, and the request stands before or after it.
    if len(text) > _LONGEST_TEXT:
        text = f"{text[: _LONGEST_TEXT // 2]}\n{text[-_LONGEST_TEXT // 2 :]}"
    parts = _SENTENCE_END.split(_LINK.sub("it", text))
    sentences = [tokens(part)[:_LONGEST_SENTENCE] for part in parts[::2]]
    requests: list[Request] = []
    for earlier, words, end in zip([[], *sentences], sentences, [*parts[1::2], ""], strict=False):
        verbs = _verb_places(words)
        requests += _requests(words, verbs, earlier) if verbs else _wish(words, end)
    return requests, [id_key(*own) for words in sentences for own in _ids(words)]


def _wish(words: list[str], end: str) -> list[Request]:
    """A sentence with no known verb may still want something done, unless it wants an answer."""
    known = lexicon()
    is_question = end[:1] in ("?", "\uff1f") and known.addressings.isdisjoint(words)
    if is_question or not known.interrogatives.isdisjoint(words[:1]):
        return []
    about = _about(words) if known.negations.isdisjoint(words) else []
    return [Request(None, about, about)] if about else []


def _verb_places(words: list[str]) -> list[tuple[int, list[Verb]]]:
    known = lexicon().verbs
    return [
        (at, verbs)
        for at, word in enumerate(words)
        if word in known and (verbs := _verbs_at(words, at))
    ]


def _is_for_somebody_else(words: list[str], at: int) -> bool:
    """In "ask Bo to cancel it" and "remind me to book it", the agent only passes a request on."""
    known = lexicon()
    if known.infinitives.isdisjoint(words[at - 1 : at]):
        return False
    clause = takewhile(
        lambda word: word != "," and word not in known.conjunctions, reversed(words[:at])
    )
    return not known.relayings.isdisjoint(clause)


def _requests(
    words: list[str], places: list[tuple[int, list[Verb]]], earlier: list[str]
) -> Iterator[Request]:
    known = lexicon()
    starts = [own for own in places if not _is_for_somebody_else(words, own[0])]
    if not any(verb.act for _, verbs in starts for verb in verbs):
        return
    context, asked = _about(earlier + words), set[Act]()
    for (at, verbs), (end, _) in zip(starts, [*starts[1:], (len(words), [])], strict=False):
        rest = words[at + max(len(verb.words) for verb in verbs) : end]
        rest = rest[: _first(known.breakers, rest)]
        turn = min(_first(known.negations, rest), _first(known.exceptions, rest))
        wanted, spared = rest[:turn], _about(rest[turn:])
        # A negation does not reach past a comma: "if not, cancel it". Some languages put it last.
        nearest = reversed(words[max(at - _NEGATION_REACH, 0) : at])
        before = takewhile(lambda word: word not in known.reminders, nearest)
        is_negated = not known.negations.isdisjoint(
            [*before, *([] if spared else rest[turn : turn + 1])]
        )
        for act in dict.fromkeys(verb.act for verb in verbs if verb.act):
            if is_negated:
                yield Request(act, _about(wanted), is_refusal=True)
            else:
                # In "take it off" and "mail the guests and ask them", the words around say what is meant.
                points_back = not known.objects.isdisjoint(wanted) and (
                    act not in ACTS_ON_PEOPLE or act in asked
                )
                asked.add(act)
                about = [] if points_back else _about(wanted)
                yield Request(act, about, context, _targets(act, wanted))
            if spared:
                yield Request(act, spared, is_refusal=True)


def _targets(act: Act, words: list[str]) -> bytes:
    if act in ACTS_ON_PEOPLE:
        found = list(filter(_ADDRESSEE.fullmatch, words))
        if found and _names_others_too(words, words.index(found[0])):
            return b""
    else:
        found = [*filter(_CODE.fullmatch, words), *(number for _, number in _ids(words))]
        # In "refund 1042" the number is an id, but in "refund 20" or "buy 100 stamps" it is not.
        if len(words) == 1 and words[0].isdigit() and len(words[0]) >= _SHORTEST_BARE_ID:
            found += words
    return values.digests(map(values.field_key, found))


def _names_others_too(words: list[str], first_address: int) -> bool:
    """As in "invite Tom and ana@example.com", or "invite ana@example.com and the attendees"."""
    known = lexicon()
    joined = [at for at, word in enumerate(words) if word in known.conjunctions]
    return (first_address > 1 and first_address - 1 in joined) or any(
        not known.groups.isdisjoint(words[at + 1 : at + 4]) for at in joined
    )


def _verbs_at(words: list[str], at: int) -> list[Verb]:
    known = lexicon()
    earlier, later = words[at - 1] if at else ",", words[at + 1 : at + 2]
    leads = earlier in known.openers
    # "Who can cancel it?" asks for nothing, but "if it is free book it" does.
    is_question = not known.interrogatives.isdisjoint(words[: min(at, _QUESTION_REACH)])
    if not leads and (is_question or earlier in known.non_imperatives):
        return []
    leads = leads or not known.objects.isdisjoint(later)
    leads = leads or (words[0] in known.conditions and not known.determiners.isdisjoint(later))
    found = [
        verb
        for verb in known.verbs.get(words[at], ())
        if words[at : at + len(verb.words)] == verb.words
        and all(word in words[at + 1 :] for word in verb.later)
        and (leads or not verb.must_lead)
    ]
    # "Drop them a line" deletes nothing, and "tell me" sends nothing.
    longest = max((len(verb.words) + len(verb.later) for verb in found), default=0)
    return [verb for verb in found if not (verb.act or verb.must_lead)] or [
        verb
        for verb in found
        if verb.act != "delete" or len(verb.words) + len(verb.later) == longest
    ]


def _ids(words: list[str]) -> Iterator[tuple[str, str]]:
    """The numbers that follow a noun or a `#`, each with that noun: "orders 7 and 12"."""
    if not _DIGIT.search("".join(words)):
        return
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
            is_verb = word in known.verbs and not all(own.must_lead for own in _verbs_at(words, at))
            noun = "" if is_verb or word in known.fillers else word


def _has_unit(words: list[str], at: int) -> bool:
    return any(word not in lexicon().fillers for word in words[at + 1 : at + 2])


def _first(wanted: frozenset[str], words: list[str]) -> int:
    return min(map(words.index, wanted.intersection(words)), default=len(words))


def _about(words: Iterable[str]) -> list[int]:
    fillers = lexicon().fillers
    telling = [word for word in words if word not in fillers]
    return name_marks(" ".join(telling)) if telling else []
