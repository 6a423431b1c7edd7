"""The findings as a comment on a pull request."""

import re
from collections import Counter

from handrail.audit.rendering import printable
from handrail.tooling.permissions.findings import Finding

COLUMNS = ("Effect", "File", "Setting", "What", "Before", "After")
NOTHING = "No permissions changed."
_LONGEST_CELL = 300


def render_markdown(found: list[Finding]) -> str:
    """The table of findings, in which nothing quoted from a file takes effect."""
    lines = ["## Agent permissions", ""]
    if not found:
        return "\n".join([*lines, NOTHING])
    counts = Counter(finding.severity for finding in found)
    lines += [
        f"{counts['widen']} widened, {counts['change']} changed, {counts['narrow']} narrowed.",
        "",
    ]
    rows = [COLUMNS, ("---",) * len(COLUMNS)]
    rows += [
        (
            "**widen**" if f.severity == "widen" else f.severity,
            _code(f.file),
            _code(f.path),
            # Only the message about a whole file quotes anything from it.
            f.message if f.path else _code(f.message),
            _code(f.before),
            _code(f.after),
        )
        for f in found
    ]
    return "\n".join([*lines, *(f"| {' | '.join(row)} |" for row in rows)])


def _code(value: object) -> str:
    """A code span, in which no link, mention or HTML takes effect."""
    if value is None or value == "":
        return ""
    text = printable(value)
    text = text[:_LONGEST_CELL] + "…" * (len(text) > _LONGEST_CELL)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    # A backslash of the text's own would cancel the one that keeps a bar inside its cell.
    text = re.sub(r"(\\*)\|", r"\1\1\\|", text)
    return f"{fence} {text} {fence}" if len(fence) > 1 else f"`{text}`"
