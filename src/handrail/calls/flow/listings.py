"""Questions about the entries of results: which the user meant, and who is a party to which."""

from array import array
from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from handrail.calls.flow.records import FlowRecord, StoredEntry
from handrail.calls.flow.requests import Request
from handrail.calls.flow.values import DIGEST_BYTES


class Listing:
    """The entries of one result. A `key` is the digest of a whole field."""

    def __init__(self, record: FlowRecord) -> None:
        self.record = record

    @cached_property
    def _entries(self) -> list[StoredEntry]:
        return self.record.entries

    def is_meant(self, key: bytes, requests: Sequence[Request]) -> bool:
        """Whether a request can be about an entry that has this field.

        "Cancel the vendor sync" rules out every event whose title fits those words less well than
        another's. "Cancel my afternoon" fits no title, and so rules out none.
        """
        refused = [set(own.about) for own in requests if own.is_refusal]
        return any(
            self._has_target(at, own.targets)
            if own.targets
            else all(self._fits(step, set(own.about), refused) for step in self._lineage(at))
            for own in requests
            if not own.is_refusal
            for at in self._holding(key)
        )

    def is_named(self, key: bytes, requests: Sequence[Request]) -> bool:
        """Whether a request is about such an entry, and has a word of its title."""
        titles = {word for at in self._holding(key) for word in self._entries[at].title}
        naming = [
            replace(own, targets=b"")
            for own in requests
            if own.is_refusal or not titles.isdisjoint(own.about)
        ]
        return self.is_meant(key, naming)

    def shares_entry(self, party: bytes, key: bytes) -> bool:
        """Whether `party` is a party to an entry that has this field."""
        return party in self.record.packed_entries and not self._open_to(party).isdisjoint(
            self._holding(key)
        )

    def traced(self, marks: set[int], party: bytes) -> tuple[set[int], set[int]]:
        """Which of the marks are in entries that `party` is a party to, and which are in others."""
        own, found = self._open_to(party), (set[int](), set[int]())
        for at, entry in enumerate(self._entries):
            found[at not in own].update(marks.intersection(array("I", entry.wording)))
        return found

    def _has_target(self, at: int, targets: bytes) -> bool:
        starts = range(0, len(targets), DIGEST_BYTES)
        return any(targets[own : own + DIGEST_BYTES] in self._entries[at].parties for own in starts)

    def _fits(self, at: int, about: set[int], refused: list[set[int]]) -> bool:
        entry = self._entries[at]
        fit = about.intersection(entry.title)
        if any(len(words.intersection(entry.title)) >= max(len(fit), 1) for words in refused):
            return False
        others = (other for other in self._entries if other.parent == entry.parent)
        return not any(fit < about.intersection(other.title) for other in others)

    def _open_to(self, party: bytes) -> set[int]:
        """The entries that name it, those that they are in, and those that are in them."""
        inner = set(self._holding(party))
        outer = {step for at in inner for step in self._lineage(at)}
        for at, entry in enumerate(self._entries) if inner else ():
            if entry.parent in inner:
                inner.add(at)
        return inner | outer

    def _holding(self, key: bytes) -> list[int]:
        return [at for at, entry in enumerate(self._entries) if key in entry.parties]

    def _lineage(self, at: int) -> Iterator[int]:
        while at >= 0:
            yield at
            at = self._entries[at].parent
