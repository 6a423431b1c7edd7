"""Passages that were cut, encrypted in a store, and which of them a person has released."""

import json
import time
from collections.abc import Sequence

import msgspec

from handrail.calls.state import Rows, get_all
from handrail.errors import GuardError
from handrail.sealing import StateKey

_PASSAGE, _RELEASE, _LOOKALIKE = "passage/", "passage_release/", "passage_lookalike/"


class KeptPassage(msgspec.Struct):
    """A passage, and where it was found."""

    id: str
    text: str
    is_whole: bool
    """False if `text` is only its start, because it was too long to keep."""
    quoting: int
    wording: str
    """A keyed hash that is the same however the passage is escaped or wrapped."""
    file: str | None
    tool: str | None
    agent: str
    run_id: str
    cut_at: float
    released_by: str | None = None


class StoredPassages:
    """The passages in one transaction's rows."""

    def __init__(self, rows: Rows, key: StateKey) -> None:
        self._rows, self._key = rows, key

    def find(self, ids: Sequence[str]) -> list[KeptPassage | None]:
        """None for one that has expired, was never kept, or was sealed with another key."""
        names = [_PASSAGE + own for own in ids]
        return self._opened(list(zip(names, get_all(self._rows, names), strict=True)))

    def get(self, passage_id: str) -> KeptPassage:
        """The passage with this id, or an error for a person."""
        if found := self.find([passage_id])[0]:
            return found
        raise GuardError(
            "INVALID_ARGUMENTS",
            "No passage is kept under that id. It may have expired.",
            "List them with `handrail passages`.",
        )

    def latest(self) -> list[KeptPassage]:
        """All of them, newest first."""
        found = filter(None, self._opened(self._rows.scan(_PASSAGE)))
        return sorted(found, key=lambda passage: -passage.cut_at)

    def releasers(self, wordings: Sequence[str]) -> list[str | None]:
        """For each wording, who has released it, if anybody has."""
        rows = get_all(self._rows, [_RELEASE + own for own in wordings])
        return [json.loads(row) if row else None for row in rows]

    def put(self, passage: KeptPassage, lifetime_s: float) -> None:
        """Keep it for this long from now."""
        name = _PASSAGE + passage.id
        # This encoder, because the text may hold a lone surrogate.
        plain = json.dumps(msgspec.structs.asdict(passage)).encode()
        self._rows.put(name, self._key.seal(name, plain), time.time() + lifetime_s)

    def release(self, passage_id: str, by: str, lifetime_s: float) -> KeptPassage:
        """Let the same words through from now on, wherever they are found."""
        passage = self.get(passage_id)
        expires, passage.released_by = time.time() + lifetime_s, by
        self._rows.put(_RELEASE + passage.wording, json.dumps(by).encode(), expires)
        return passage

    def put_lookalike(self, name: str, lifetime_s: float) -> None:
        """Note that a file's own text looks like a marker. `name` is a keyed hash of both."""
        self._rows.put(_LOOKALIKE + name, b"true", time.time() + lifetime_s)

    def are_lookalikes(self, names: Sequence[str]) -> bool:
        """Whether each of them has been noted."""
        return all(get_all(self._rows, [_LOOKALIKE + own for own in names]))

    def _opened(self, rows: Sequence[tuple[str, bytes | None]]) -> list[KeptPassage | None]:
        plains = (sealed and self._key.open(name, sealed) for name, sealed in rows)
        found = [KeptPassage(**json.loads(plain)) if plain else None for plain in plains]
        kept = [passage for passage in found if passage]
        for passage, by in zip(kept, self.releasers([own.wording for own in kept]), strict=True):
            passage.released_by = by
        return found
