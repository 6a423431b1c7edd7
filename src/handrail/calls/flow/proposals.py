"""Outside sessions: the calls that models asked for, and that their own conversation gave no ground for."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from handrail.bounded import BoundedCache
from handrail.calls.flow.records import FlowRecord

Doubt = TypeVar("Doubt")
_MOST_VALUES = 20_000
_MOST_CALLS_A_VALUE = 32
_Call = frozenset[int]


class _History(NamedTuple):
    """Enough of a conversation to know a later turn of it."""

    texts: int
    results: int
    fingerprint: int

    @classmethod
    def of(cls, records: Sequence[FlowRecord], start: "_History | None" = None) -> "_History":
        texts = tuple(own.said for own in records if own.said)[: start and start.texts]
        results = tuple(own.prose for own in records if own.tool)[: start and start.results]
        return cls(len(texts), len(results), hash((texts, results)))


class Proposals(Generic[Doubt]):
    """Many users share this table, so a verdict counts only for the very call that it was made on."""

    def __init__(self) -> None:
        self._verdicts: BoundedCache[tuple[str, str], list[tuple[_Call, _History, Doubt | None]]]
        self._verdicts = BoundedCache(_MOST_VALUES)
        self._lock = threading.Lock()

    def __bool__(self) -> bool:
        return bool(self._verdicts)

    def note(
        self,
        agent: str,
        arguments: Mapping[str, Any],
        verdicts: Mapping[str, Doubt | None],
        records: Sequence[FlowRecord],
    ) -> None:
        """`verdicts` are by value. Each replaces that of an earlier turn of the same conversation."""
        call, history = _call(arguments), _History.of(records)
        with self._lock:
            for value, doubt in verdicts.items():
                others = [
                    (asked, earlier, own)
                    for asked, earlier, own in self._verdicts.get((agent, value)) or ()
                    if asked != call or earlier != _History.of(records, earlier)
                ]
                # Calls that were cleared make room first, so that they cannot push a doubt out.
                others.sort(key=lambda verdict: verdict[2] is not None)
                kept = [*others[1 - _MOST_CALLS_A_VALUE :], (call, history, doubt)]
                self._verdicts.put((agent, value), kept)

    def verdicts(
        self, agent: str, arguments: Mapping[str, Any], value: str
    ) -> list[tuple[Doubt | None, bool]]:
        """One for each conversation that asked for this call, and whether it asked for exactly this.

        An application or a framework may have added arguments.
        """
        call, known = _call(arguments), self._verdicts.get((agent, value)) or ()
        exact = [(doubt, True) for asked, _, doubt in known if asked == call]
        return exact or [(doubt, False) for asked, _, doubt in known if asked <= call]


def _call(arguments: Mapping[str, Any]) -> _Call:
    return frozenset(hash((name, repr(value))) for name, value in arguments.items() if value)
