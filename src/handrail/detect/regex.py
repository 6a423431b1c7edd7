"""Users' own patterns, on RE2 so that no pattern can take exponential time."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import re2

from handrail.detect.detector import LocalDetector
from handrail.detect.finding import Finding, Kind
from handrail.detect.prefixes import prefix_pattern
from handrail.detect.scanner import Marks
from handrail.detect.view import View, encode
from handrail.errors import PolicyError


@lru_cache(maxsize=1024)
def compile_linear(pattern: str) -> Any:
    """An RE2 pattern that runs on UTF-8 bytes."""
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    options.max_mem = 64 << 20
    try:
        return re2.compile(encode(pattern), options)
    except re2.error as error:
        raise PolicyError(
            f"The pattern {pattern!r} is invalid: {error.args[0].decode(errors='replace')}.",
            "Use RE2 syntax, which has no look-around and no back-references.",
        ) from None


class RegexDetector(LocalDetector):
    """Finds matches of RE2 patterns, as category `regex.<label>`."""

    name = "regex"

    def __init__(self, patterns: Iterable[str], label: str = "custom") -> None:
        sources = (patterns,) if isinstance(patterns, str) else tuple(patterns)
        if not sources:
            raise PolicyError("The list of patterns is empty.", "Give at least one pattern.")
        self.config = sources, label
        self._kind = Kind(self.name, f"regex.{label}", 1.0)
        self._patterns = [compile_linear(source) for source in sources]
        # Such a pattern also runs on the text as typed, where a stream cannot follow it.
        self._spells_disguises = any(View(s).is_unmasked or "\\x{" in s for s in sources)
        prefixes = [prefix_pattern(source) for source in sources]
        if None not in prefixes and not self._spells_disguises:
            self.unfinished = "|".join(map(str, prefixes))

    def find(self, view: View, marks: Marks) -> list[Finding]:
        findings = self._find(view)
        if view.is_unmasked and self._spells_disguises:
            both = [*findings, *self._find(View(view.text, unmask=False))]
            by_span = {(finding.start, finding.end): finding for finding in both}
            return [by_span[span] for span in sorted(by_span)]
        return findings

    def _find(self, view: View) -> list[Finding]:
        spans = {match.span() for p in self._patterns for match in p.finditer(view.data)}
        return view.findings([(start, end, self._kind) for start, end in spans if start < end])
