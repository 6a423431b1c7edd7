"""Detectors written by users: entity recognisers, classifiers, moderation services, judges."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any

import msgspec

from handrail.detect.detector import Detector
from handrail.detect.finding import Finding
from handrail.steps import Blocking, Steps, settle

Found = Iterable[Finding | Mapping[str, Any]]


class CustomDetector(Detector):
    """Runs `detect(text, ctx)`, sync or async, which returns findings or mappings of their fields.

    A stream keeps `lookback_chars` unreleased for it, or everything if it is not `incremental`.
    """

    def __init__(
        self,
        name: str,
        detect: Callable[[str, Any], Found | Awaitable[Found]],
        *,
        lookback_chars: int = 256,
        incremental: bool = True,
    ) -> None:
        self.name = name
        self.lookback_chars = lookback_chars
        self.unfinished = "" if incremental else None
        self._detect = self.config = detect

    def find(self, text: str, ctx: Any) -> Steps[list[Finding]]:
        """The function's findings in order of position, checked against the text."""
        found = yield from settle((yield Blocking(lambda: self._detect(text, ctx))))
        return sorted((self._checked(item, text) for item in found), key=lambda f: f.start)

    def _checked(self, item: Finding | Mapping[str, Any], text: str) -> Finding:
        fields = msgspec.structs.asdict(item) if isinstance(item, Finding) else dict(item)
        if not fields.get("spanned", True) or fields.keys().isdisjoint({"start", "end"}):
            fields |= {"start": 0, "end": len(text), "spanned": False}
        finding = Finding(**{"detector": self.name, "category": f"custom.{self.name}", **fields})
        if not 0 <= finding.start < finding.end <= len(text):
            raise ValueError("a finding's offsets lie outside the text")
        finding.value = text[finding.start : finding.end]
        return finding
