"""Questions about the entries of a result: which the user meant, and who is a party to which."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from handrail.calls.flow import marks
from handrail.calls.flow.records import FlowRecord
from handrail.calls.flow.requests import Request, kind_marks
from handrail.calls.flow.values import split_digests

Run = tuple[int, ...]
"""The marks of some words in a row."""
_LONGEST_RUN = 5


class Listing:
    """The entries of one result. A `key` is the digest of a whole field."""

    def __init__(self, record: FlowRecord) -> None:
        self.record, self._parents = record, record.parents
        self._rivals: dict[tuple[int, frozenset[int]], set[frozenset[int]]] = {}

    def has(self, key: bytes) -> bool:
        """Whether an entry has this field."""
        return key in self.record.listed or key in self.record.chosen

    def is_asked_for(self, requests: Sequence[Request]) -> bool:
        """Whether it is the very thing that a request is about, as in "send them the agenda"."""
        name = set(marks.as_numbers(self.record.name))
        wanted = (own for own in requests if not own.is_refusal)
        is_refused = any(own.is_refusal and not name.isdisjoint(own.about) for own in requests)
        return not is_refused and any(
            not name.isdisjoint(own.about) and name.issubset(own.context) for own in wanted
        )

    def has_title_in(self, record: FlowRecord, titles: list[bytes], key: bytes) -> bool:
        """Whether the record's prose has one of the titles, outside the entries that have `key`."""
        holders = self._holders.get(key, ()) if record is self.record else ()
        return any(
            record.prose.count(title) > sum(self._prose[at].count(title) for at in holders)
            for title in titles
            if title in record.prose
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
        """Whether a request is about such an entry, and its sentence has a word of the entry's title.

        The title of an entry that holds it counts too, and so does what was searched for.
        """
        steps = (step for at in self._holders.get(key, ()) for step in self._lineage(at))
        titles = b"".join([self._titles[step] for step in steps])
        words = set(marks.as_numbers(titles + self.record.query)) - self._common_words
        naming = [
            replace(own, targets=b"")
            for own in requests
            if own.is_refusal or not words.isdisjoint(own.context)
        ]
        return self.is_meant(key, naming)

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
