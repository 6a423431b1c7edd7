"""Questions about the entries of a result: which the user meant, and who is a party to which."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from handrail.calls.flow import marks
from handrail.calls.flow.records import FlowRecord
from handrail.calls.flow.requests import Request, idle_marks, kind_marks
from handrail.calls.flow.values import split_digests
from handrail.calls.names import own_words_of

Run = tuple[int, ...]
"""The marks of some words in a row."""
_LONGEST_RUN = 5


class Listing:
    """The entries of one result. A `key` is the digest of a whole field."""

    def __init__(self, record: FlowRecord) -> None:
        self.record, self._parents = record, record.parents
        self._rivals: dict[tuple[int, frozenset[int]], set[frozenset[int]]] = {}
        self._asked_for: dict[tuple[int, ...], set[int]] = {}

    def has(self, key: bytes) -> bool:
        """Whether an entry has this field."""
        return key in self.record.listed or key in self.record.chosen

    def asked_for(self, requests: Sequence[Request]) -> set[int]:
        """The entries that a request names in full, as in "send them the agenda"."""
        asking = tuple(map(id, requests))
        if asking not in self._asked_for:
            names = self._names()
            self._asked_for[asking] = {at for at, own in names if _is_named_in_full(own, requests)}
        return self._asked_for[asking]

    def only_leads_to(self, later: "Listing") -> bool:
        """Whether it has no free text, and lists what `later` was asked for by, such as a channel."""
        return not self.record.prose and any(map(self.has, split_digests(later.record.given)))

    def is_mentioned_in(self, record: FlowRecord, names: list[bytes], key: bytes) -> bool:
        """Whether the record's prose has one of the names, outside the entries that have `key`."""
        holders = self._holders.get(key, ()) if record is self.record else ()
        return any(
            record.prose.count(name) > sum(self._prose[at].count(name) for at in holders)
            for name in names
            if name in record.prose
        )

    def is_meant(self, key: bytes, requests: Sequence[Request]) -> bool:
        """Whether a request can be about an entry that has this field.

        "Cancel the vendor sync" rules out every event that fits those words less well than another.
        "Cancel my afternoon" fits none, and so rules out none.
        """
        common = self._common_words
        refused = [frozenset(own.about) - common for own in requests if own.is_refusal]
        return any(
            any(at in self._holders.get(target, ()) for target in split_digests(own.targets))
            if own.targets
            else all(self._fits(step, own.topic - common, refused) for step in self._lineage(at))
            for own in requests
            if not own.is_refusal
            for at in self._holders.get(key, ())
        )

    def is_named(self, key: bytes, requests: Sequence[Request]) -> bool:
        """Whether a request is about such an entry, and its sentence has one of the `names_of` it."""
        words = self.names_of(key)
        naming = [
            replace(own, targets=b"")
            for own in requests
            if own.is_refusal or not words.isdisjoint(own.context)
        ]
        return self.is_meant(key, naming)

    def names_of(self, key: bytes, own_words: str = "") -> set[int]:
        """The words in the titles of such an entry and of those that hold it, and in the search."""
        steps = (step for at in self._holders.get(key, ()) for step in self._lineage(at))
        titles = b"".join([self._titles[step] for step in steps])
        found = marks.as_numbers(titles + self.record.query + marks.Phrase(own_words).marks)
        return set(found) - self._common_words

    def titles_of(self, key: bytes) -> list[bytes]:
        """The marks of the titles of the entries that have this field."""
        holders = self._holders.get(key, ())
        return [title for at in holders for title in marks.texts_in(self._titles[at])]

    def shares_entry(self, party: bytes, key: bytes) -> bool:
        """Whether `party` is a party to an entry that has this field."""
        return not self.open_to(party).isdisjoint(self._holders.get(key, ()))

    def traced(self, runs: set[Run]) -> dict[Run, set[int]]:
        """The entries in which each of the runs stands. -1 is an entry that cannot be told."""
        found: dict[Run, set[int]] = defaultdict(set)
        for column in (self.record.prose, self.record.titles, self.record.fields):
            if present := runs_in(column, runs):
                parts = marks.by_entry(column, len(self._parents))
                for at, part in enumerate(parts) if parts else [(-1, column)]:
                    for run in runs_in(part, present):
                        found[run].add(at)
        return found

    def open_to(self, party: bytes) -> set[int]:
        """The entries that name it, those that they are in, and those that are in them."""
        # One who is a mere item of a record, as an attendee is, is a party to all of the record.
        inner = {
            self._parents[at] if self._parents[at] > 0 and self._prose[at] == marks.TEXT_END else at
            for at in self._holders.get(party, ())
        }
        # A channel is a party to its own history.
        inner |= {0} if party in self.record.given else set()
        outer = {step for at in inner for step in self._lineage(at)}
        below = list(inner)
        for at in below:
            below += (own for own in self._children.get(at, ()) if own not in inner)
        return outer.union(below)

    def _names(self) -> Iterator[tuple[int, bytes]]:
        """Each entry, with the marks of each name that it has."""
        for at, titles in enumerate(self._titles):
            yield from ((at, title) for title in marks.texts_in(titles))
        if len(self._parents) == 1:
            # A single thing is also known by how it was asked for: `get_hotel_address(name)`.
            thing = " ".join(own_words_of(self.record.tool)[1:])
            yield from ((0, self.record.name), (0, marks.Phrase(thing).marks))

    @cached_property
    def _children(self) -> dict[int, list[int]]:
        found = defaultdict(list)
        for at, parent in enumerate(self._parents):
            found[parent].append(at)
        return found

    @cached_property
    def _holders(self) -> dict[bytes, list[int]]:
        found = defaultdict(list)
        for fields in (self.record.listed, self.record.chosen):
            at = 0
            for key in split_digests(fields):
                if any(key):
                    found[key].append(at)
                else:
                    at += 1
        return found

    @cached_property
    def _common_words(self) -> frozenset[int]:
        """Every entry of `list_hotels(city="Paris")` is a hotel in Paris, whatever its name."""
        given = set(marks.as_numbers(self.record.written)) - set(
            marks.as_numbers(self.record.query)
        )
        return frozenset(given).union(kind_marks(self.record.tool))

    @cached_property
    def _prose(self) -> list[bytes]:
        return self._by_entry(self.record.prose)

    @cached_property
    def _titles(self) -> list[bytes]:
        return self._by_entry(self.record.titles)

    @cached_property
    def _traits(self) -> list[bytes]:
        """What tells an entry from the others: its titles and its fields."""
        return list(map(bytes.__add__, self._titles, self._by_entry(self.record.fields)))

    def _by_entry(self, column: bytes) -> list[bytes]:
        count = len(self._parents)
        return marks.by_entry(column, count) or [b""] * count

    def _fits(self, at: int, topic: frozenset[int], refused: list[frozenset[int]]) -> bool:
        traits = marks.as_numbers(self._traits[at])
        fit = topic.intersection(traits)
        if any(len(words.intersection(traits)) >= max(len(fit), 1) for words in refused):
            return False
        fit |= topic.intersection(marks.as_numbers(self._prose[at]))
        parent = self._parents[at]
        if (parent, topic) not in self._rivals:
            rivals = (marks.as_numbers(self._traits[own]) for own in self._children[parent])
            self._rivals[parent, topic] = set(map(topic.intersection, rivals))
        return not any(fit < rival for rival in self._rivals[parent, topic])

    def _lineage(self, at: int) -> Iterator[int]:
        while at >= 0:
            yield at
            at = self._parents[at]


def runs_in(column: bytes, wanted: set[Run]) -> set[Run]:
    """Those of the runs that stand among these marks."""
    words, found = marks.as_numbers(column), set[Run]()
    for length in range(1, _LONGEST_RUN + 1):
        found |= wanted.intersection(zip(*(words[at:] for at in range(length)), strict=False))
    return found


def _is_named_in_full(name: bytes, requests: Sequence[Request]) -> bool:
    words = set(marks.as_numbers(name)) - idle_marks()
    about = [own for own in requests if not words.isdisjoint(own.about)]
    return not any(own.is_refusal for own in about) and any(
        words.issubset(own.context) for own in about
    )
