"""Cut passages in a request: the file that each was read from, and the writes that took them back."""

import json
from collections import defaultdict, deque
from collections.abc import Iterator
from functools import cached_property

from handrail.content.cutting import PASSAGE
from handrail.content.layout import unescaped
from handrail.content.passages import ids_in, marker
from handrail.content.spans import Marked
from handrail.detect import Finding
from handrail.steps import Steps
from handrail.wire.exchange import Exchange
from handrail.wire.history import ProposedCall
from handrail.wire.json_results import JsonResults
from handrail.wire.slots import Origin, Slot


class FilesRead:
    """Finds the file behind a result. It does no work until it is asked."""

    def __init__(self, exchange: Exchange, slots: list[Slot]) -> None:
        self._exchange, self._slots = exchange, slots

    def read_for(self, result: Origin) -> str | None:
        """The file that was read by the call which `result` answers."""
        if call := self._calls.get(result):
            arguments = ProposedCall.of(call).arguments
            return self._exchange.tools.file_read_by(result.tool or "", arguments)
        return self._exchange.file_read_earlier(result.call_id or "")

    @cached_property
    def _calls(self) -> dict[Origin, list[Slot]]:
        """By result. Gemini's calls may share their tool's name for an id, and are answered in order."""
        slots_of, calls = defaultdict[Origin, list[Slot]](list), dict[Origin, list[Slot]]()
        for slot in self._slots:
            slots_of[slot.origin].append(slot)
        waiting, answered = defaultdict[str | None, deque[Origin]](deque), set[str | None]()
        for origin in slots_of:
            queue = waiting[origin.call_id]
            if origin.kind == "call":
                if origin.call_id in answered:
                    answered.remove(origin.call_id)
                    queue.clear()
                queue.append(origin)
            elif origin.kind == "result" and queue:
                answered.add(origin.call_id)
                calls[origin] = slots_of[queue.popleft()]
        return calls


def cut_from_own_writes(
    exchange: Exchange, reading: JsonResults, marked: list[list[Marked]]
) -> Steps[None]:
    """The application's copy of a write has the passages that were put back. The model's must not."""
    tools, markers, ids = exchange.tools, dict[str, str](), list[str]()
    called = {slot.origin.tool or "" for slot in reading.owners if slot.origin.kind == "call"}
    if not any(map(tools.may_write, called)):
        return
    for segment, slot, spans in zip(reading.segments, reading.owners, marked, strict=True):
        kind, text = slot.origin.kind, segment.text
        if kind == "result":
            # The guard's tool gate, or a proxy, may have cut this result before.
            ids += ids_in([text])
            for finding, _ in spans:
                if finding.category == PASSAGE and finding.replacement:
                    markers |= dict.fromkeys(_spellings(finding.value), finding.replacement)
        elif kind == "call":
            if ids and tools.passages_with:
                for own_id, passage in (yield from tools.passages_with(ids)).items():
                    markers |= dict.fromkeys(_spellings(passage), marker(own_id))
                ids = []
            remembered = tools.written and tools.written.get(text)
            for passage, own_marker in (markers | remembered if remembered else markers).items():
                spans += ((copy, False) for copy in _copies(text, passage, own_marker))


def _copies(text: str, passage: str, own_marker: str) -> Iterator[Finding]:
    end = 0
    while (start := text.find(passage, end)) >= 0:
        end = start + len(passage)
        yield Finding("", "", start, end, value=passage, replacement=own_marker)


def _spellings(passage: str) -> tuple[str, ...]:
    return passage, unescaped(passage).text, json.dumps(passage, ensure_ascii=False)[1:-1]
