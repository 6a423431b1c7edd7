"""Runs a set of local detectors over a segment, in one pass, and remembers what it found."""

from collections.abc import Sequence

from handrail.bounded import BoundedCache
from handrail.content.exemptions import Exemptions
from handrail.content.types import Segment
from handrail.content.vault import PLACEHOLDER
from handrail.detect import Finding, InjectionDetector
from handrail.detect.detector import LocalDetector, ValueDetector, new_trigger_id, shared_scanner
from handrail.detect.finding import Kind
from handrail.detect.scanner import Marks, Trigger
from handrail.detect.view import View

Reading = Sequence[list[Finding]]
"""The findings of each detector, then the placeholders already in the text. Empty if all are."""

_REMEMBERED_CHARACTERS = 8_000_000
_COST_OF_AN_ENTRY = 200
_LONGEST_LABEL = 48


class _Placeholders(LocalDetector):
    name = config = "placeholder"
    triggers = (Trigger(new_trigger_id(), rb"[A-Z0-9_]_[1-9]\d{0,8}\]"),)

    def find(self, view: View, marks: Marks) -> list[Finding]:
        if self.triggers[0].id not in marks:
            return []
        kind = Kind(self.name, self.name, 1)
        ends = (end for _, end in marks[self.triggers[0].id])
        rfind = view.data.rfind
        spans = [(rfind(b"[", end - 100 if end > 100 else 0, end), end, kind) for end in ends]
        found = view.findings([span for span in spans if span[0] >= 0])
        return [finding for finding in found if PLACEHOLDER.fullmatch(finding.value)]


class Reader:
    def __init__(self, detectors: Sequence[LocalDetector], exemptions: Exemptions | None) -> None:
        self._detectors = [*detectors, _Placeholders()]
        self._places = {detector: place for place, detector in enumerate(detectors)}
        self._exemptions = exemptions
        self._scan = shared_scanner(frozenset(map(type, self._detectors))).scan
        self.is_slow = any(detector.is_slow for detector in detectors)
        self._needs_marks = not self.is_slow and all(detector.triggers for detector in detectors)
        self._memory = BoundedCache[tuple[str, str], Reading](_REMEMBERED_CHARACTERS)
        self._remembered = self._memory.peek

    def place_of(self, detector: LocalDetector) -> int | None:
        """Where its findings are in a `Reading`."""
        return self._places.get(detector)

    def read(self, segment: Segment) -> Reading:
        view = labelled = View(segment.text)
        if segment.label:
            # `"password": "` in front tells the built-in detectors what the value is.
            prefix = f'"{segment.label[-_LONGEST_LABEL:]}": "'
            labelled = View(f'{prefix}{segment.text}"')
        marks = labelled_marks = self._scan(labelled.data)
        if self._needs_marks and not (marks or view.is_unmasked):
            return ()
        if segment.label:
            marks = self._scan(view.data)
        reading = []
        for detector in self._detectors:
            if segment.label and isinstance(detector, ValueDetector):
                found = _unlabelled(detector.find(labelled, labelled_marks), prefix, segment.text)
            elif self._exemptions and isinstance(detector, InjectionDetector):
                evidence = detector.evidence(view, marks)
                found = detector.weigh(
                    view, self._exemptions.without_signals(evidence, view.text)
                ).findings
            else:
                found = detector.find(view, marks)
            reading.append(self._exemptions.without_values(found) if self._exemptions else found)
        return reading if any(reading) else ()

    def recall(self, segment: Segment) -> Reading:
        """Like `read`, for text that is likely to come again, as an agent's history does."""
        key = segment.label, segment.text
        reading = self._remembered(key)
        if reading is None:
            reading = self.read(segment)
            entries = 1 + sum(map(len, reading)) if reading else 1
            self._memory.put(key, reading, len(segment.text) + _COST_OF_AN_ENTRY * entries)
        return reading


def _unlabelled(findings: list[Finding], prefix: str, text: str) -> list[Finding]:
    inside = [finding for finding in findings if finding.end > len(prefix)]
    for finding in inside:
        finding.start = max(finding.start - len(prefix), 0)
        finding.end = min(finding.end - len(prefix), len(text))
        finding.value = text[finding.start : finding.end]
    return inside
