"""Findings that stand for a placeholder."""

from handrail.content.spans import merge
from handrail.detect import Finding
from handrail.detect.view import splice


def disjoint(text: str, findings: list[Finding]) -> list[Finding]:
    """In order. Overlapping findings become their union, so that no part of either shows."""
    if len(findings) < 2:
        return findings
    # The order settles ties, and a stream has to settle them as the whole text does.
    findings.sort(key=lambda finding: (finding.start, finding.end, finding.category))
    return [finding for finding, _ in merge(text, [(finding, False) for finding in findings])]


def masked(text: str, findings: list[Finding]) -> str:
    """`text` with each finding's replacement in its place."""
    if not findings:
        return text
    spans = merge(text, [(finding, False) for finding in findings])
    return splice(text, ((f.start, f.end, f.replacement or "") for f, _ in spans))
