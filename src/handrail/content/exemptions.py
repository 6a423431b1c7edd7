"""The policy's `content.ignore`."""

import re2

from handrail.detect import Finding
from handrail.detect.regex import RegexDetector, compile_linear
from handrail.detect.view import encode
from handrail.policy.content import Ignore


class Exemptions:
    def __init__(self, ignore: Ignore) -> None:
        self._values = frozenset(ignore.values)
        self._patterns = [compile_linear(pattern) for pattern in ignore.patterns]
        self._signals = frozenset(ignore.signals)
        phrases = [*ignore.patterns, *(f"(?i){re2.escape(value)}" for value in ignore.values)]
        self._phrases = RegexDetector(phrases) if phrases else None

    def without_values(self, findings: list[Finding]) -> list[Finding]:
        """Less those whose whole value is exempt."""
        return [
            finding
            for finding in findings
            if finding.value not in self._values
            and not any(pattern.fullmatch(encode(finding.value)) for pattern in self._patterns)
        ]

    def without_signals(self, evidence: list[Finding], text: str) -> list[Finding]:
        """Less exempt signals, and those that lie inside an exempt phrase."""
        exempt = bytearray(len(text))
        for phrase in self._phrases(text) if self._phrases and evidence else ():
            exempt[phrase.start : phrase.end] = b"\1" * (phrase.end - phrase.start)
        return [
            signal
            for signal in evidence
            if signal.category.partition(".")[2] not in self._signals
            and 0 in exempt[signal.start : signal.end]
        ]
