"""Overlapping findings become one."""

from msgspec.structs import replace

from handrail.detect import Finding

Marked = tuple[Finding, bool]
"""A finding, and whether it may be restored."""


def merge(text: str, marked: list[Marked]) -> list[Marked]:
    """In order, each union labelled by its longest, then surest, finding. One-way wins."""
    end = 0
    for finding, _ in marked:
        if finding.start < end:
            break
        end = finding.end
    else:
        return marked

    clusters: list[list[Marked]] = []
    end = 0
    for item in sorted(marked, key=lambda item: item[0].start):
        if item[0].start >= end:
            clusters.append([])
        clusters[-1].append(item)
        end = max(end, item[0].end)
    return [cluster[0] if len(cluster) == 1 else _union(text, cluster) for cluster in clusters]


def _union(text: str, cluster: list[Marked]) -> Marked:
    findings = [finding for finding, _ in cluster]
    lead = max(findings, key=lambda f: (not f.spanned, f.end - f.start, f.score))
    start, end = findings[0].start, max(finding.end for finding in findings)
    union = replace(lead, start=start, end=end, value=text[start:end])
    return union, all(restorable for _, restorable in cluster)
