"""Texts and results held in memory, and made into records only when a call needs them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from handrail.calls.flow.records import FlowRecord, call_record, said_record
from handrail.calls.flow.results import Reading

_EXCERPT_MARGIN = 120
_SHORTEST_QUOTE = 40
_LONGEST_CACHED = 1 << 16
# A system prompt comes with every request.
_cached_said_record = lru_cache(maxsize=256)(said_record)


class SeenResult(msgspec.Struct):
    """One tool call, and what came back."""

    tool: str
    arguments: Mapping[str, Any]
    reading: Reading
    follows_links: bool = False
    _record: FlowRecord | None = None

    @property
    def record(self) -> FlowRecord:
        self._record = self._record or call_record(
            self.tool, self.arguments, self.reading, self.follows_links
        )
        return self._record

    def excerpt(self, value: str) -> str:
        """The value with the text around it, for the person who is asked."""
        for text in (*self.reading.free_texts(), *self.reading.fields()):
            if (at := text.lower().find(value.lower())) >= 0:
                start, end = max(at - _EXCERPT_MARGIN, 0), at + len(value) + _EXCERPT_MARGIN
                return "…" * bool(start) + text[start:end] + "…" * (end < len(text))
        return ""


def history_records(
    said: Sequence[str],
    system: Collection[str],
    seen: Sequence[SeenResult],
    quotable: Iterable[SeenResult],
) -> list[FlowRecord]:
    """The texts that were said, less what they quote of `quotable`, and then the results.

    `system` has those of the texts that are the system's and not the user's.
    """
    trusted = _trusted_records(said, system, quotable) if said else ()
    return [*trusted, *(own.record for own in seen)]


def _trusted_records(
    texts: Sequence[str], system: Collection[str], shown: Iterable[SeenResult]
) -> list[FlowRecord]:
    """A result that the application quotes in a prompt is still the result's text."""
    longest = max(map(len, texts))
    # By line, because a result that is quoted as JSON or with a margin has other line breaks.
    lines = {
        line
        for earlier in shown
        for prose in earlier.reading.free_texts()
        for line in map(str.strip, prose.splitlines())
        if _SHORTEST_QUOTE <= len(line) <= longest
    }
    return [
        (_cached_said_record if len(own) <= _LONGEST_CACHED else said_record)(own, text in system)
        for text, own in zip(texts, _without(lines, texts) if lines else texts, strict=True)
    ]


def _without(lines: set[str], texts: Sequence[str]) -> Iterator[str]:
    # A line can be in a text only if its inner words are, which spares nearly all the searches.
    by_word: dict[str, list[str]] = {}
    for line in lines:
        inner = line.split(maxsplit=16)[1:-1]
        by_word.setdefault(max(inner, key=len, default=""), []).append(line)
    for text in texts:
        suspects = [line for word in {"", *text.split()} for line in by_word.get(word, ())]
        for line in sorted(suspects, key=lambda line: (-len(line), line)):
            text = text.replace(line, "\n")
        yield text
