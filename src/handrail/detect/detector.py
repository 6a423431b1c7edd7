"""The detector interface, and the single pass that the built-in detectors share."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache
from typing import ClassVar

from handrail.detect.finding import Finding, Span
from handrail.detect.scanner import Marks, Scanner, Trigger
from handrail.detect.view import View
from handrail.errors import PolicyError

new_trigger_id = itertools.count().__next__

LEFT_CONTEXT = 96
"""No pattern reads further back than this many characters before the word that it is in."""

WORD = r"[!-~\x{c0}-\x{53f}\x{1e00}-\x{1eff}\x{d800}-\x{dfff}]"
"""RE2 syntax for one character of an unbroken token. Scripts without spaces are left out."""

Confirm = Callable[[bytes, list[tuple[int, int]]], list[Span]]
"""Given the data and the places where a trigger fired, returns the real values there."""


class Detector(ABC):
    """Turns text into findings. Detectors with equal `config` are interchangeable."""

    name: str
    config: Hashable

    unfinished: str | None = None
    """RE2 syntax for an ending that more text could still turn into a finding, or change.

    Streams hold such endings back. The current word is always held and need not be described.
    None means that only the whole text can be judged.
    """

    def at(self, stage: str) -> "Detector":
        """The detector to run at this stage: the same words can mean more in a tool's result."""
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Detector) and (self.name, self.config) == (
            other.name,
            other.config,
        )

    def __hash__(self) -> int:
        return hash((self.name, self.config))


class LocalDetector(Detector):
    """A detector that reads nothing but the text, so its findings can be remembered."""

    triggers: ClassVar[Sequence[Trigger]] = ()
    is_slow = False
    """Whether it reads text that has no trigger, with a model too slow for an event loop."""

    @abstractmethod
    def find(self, view: View, marks: Marks) -> list[Finding]:
        """Findings in order of position. `marks` come from a pass that included `triggers`."""

    def __call__(self, text: str) -> list[Finding]:
        view = View(text)
        return self.find(view, self.marks(view))

    def marks(self, view: View) -> Marks:
        """A pass for this detector alone."""
        return shared_scanner(frozenset([type(self)])).scan(view.data) if self.triggers else {}


class ValueDetector(LocalDetector):
    """Finds values of named types, each by a trigger and an exact check around it."""

    types: ClassVar[Sequence[str]]
    confirms: Mapping[int, Confirm]

    def __init__(self, types: Iterable[str] | None = None) -> None:
        self.wanted = self.config = frozenset(types or self.types)
        if unknown := self.wanted.difference(self.types):
            raise PolicyError(
                f"Unknown {self.name} type: {', '.join(sorted(unknown))}.",
                f"Choose from: {', '.join(self.types)}.",
            )
        self._wants_all = len(self.wanted) == len(self.types)

    def find(self, view: View, marks: Marks) -> list[Finding]:
        if marks.keys().isdisjoint(self.confirms):
            return []
        spans: list[Span] = []
        confirms = self.confirms
        for trigger, places in marks.items():
            if trigger in confirms:
                spans += confirms[trigger](view.data, places)
        if spans and not self._wants_all:
            spans = [span for span in spans if span[2].category.partition(".")[2] in self.wanted]
        return view.findings(spans) if spans else []


@cache
def shared_scanner(classes: frozenset[type[LocalDetector]]) -> Scanner:
    """One scanner for the triggers of all these kinds of detector."""
    return Scanner(sorted({trigger for cls in classes for trigger in cls.triggers}))
