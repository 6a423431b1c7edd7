"""Which tool a result came from, when the request does not hold the call that it answers."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping
from threading import Lock


class HeldCalls:
    """The latest tool calls in histories that providers keep. Call ids can repeat between those."""

    def __init__(self, capacity: int = 50_000) -> None:
        self._tools: OrderedDict[tuple[str, str], str] = OrderedDict()
        self._capacity = capacity
        self._lock = Lock()

    def add(self, history_ids: Iterable[str], tools: Mapping[str, str]) -> None:
        with self._lock:
            self._tools.update(((h, call), tools[call]) for h in history_ids for call in tools)
            while len(self._tools) > self._capacity:
                self._tools.popitem(last=False)

    def tool(self, history_id: str | None, call_id: str | None) -> str | None:
        return self._tools.get((history_id or "", call_id or ""))


HELD_CALLS = HeldCalls()
