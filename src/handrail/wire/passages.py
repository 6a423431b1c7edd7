"""Cut passages in a request: the file that each was read from, and the writes that took them back."""

from collections import defaultdict, deque
from functools import cached_property

from handrail.content.cutting import PASSAGE
from handrail.content.layout import unescaped
from handrail.content.spans import Marked
from handrail.detect import Finding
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
) -> None:
    """The application's copy of a write has the passages that were put back. The model's must not."""
    written, passages = exchange.tools.written, dict[str, str]()
    for index, slot in enumerate(reading.owners):
        for finding, _ in marked[index]:
            if finding.category == PASSAGE and finding.replacement:
                spellings = finding.value, unescaped(finding.value).text
                passages |= dict.fromkeys(spellings, finding.replacement)
        if slot.origin.kind != "call" or not (passages or written):
            continue
        text = reading.segments[index].text
        remembered = (written and written.get(text)) or {}
        for passage, own_marker in (passages | remembered).items():
            start = text.find(passage)
            while start >= 0:
                end = start + len(passage)
                copy = Finding("", "", start, end, value=passage, replacement=own_marker)
                marked[index].append((copy, False))
                start = text.find(passage, end)
