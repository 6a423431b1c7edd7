"""The command that reviews a change to an agent's permissions."""

import os
import re
import sys
from collections import Counter

import click

from handrail.audit.rendering import printable
from handrail.cli.common import json_option, show
from handrail.tooling.permissions.findings import Finding, findings, is_within
from handrail.tooling.permissions.revisions import Revision, base_commit

_COLUMNS = ("Effect", "File", "Setting", "What", "Before", "After")
_NOTHING = "No permissions changed."
_LONGEST_CELL = 300


@click.command("permission-diff")
@click.option("--base", metavar="REF", help="Default: main or master, else HEAD~1.")
@click.option("--head", metavar="REF", help="Default: the working tree.")
@click.option(
    "--paths",
    multiple=True,
    metavar="PATH",
    help="Only these files, folders or patterns. Repeat it, or separate them with commas.",
)
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
@click.option("--fail-on-widen", is_flag=True, help="Exit with 1 if anything widens.")
@json_option
def permission_diff(
    base: str | None,
    head: str | None,
    paths: tuple[str, ...],
    markdown: bool,
    fail_on_widen: bool,
    as_json: bool,
) -> None:
    """Show what a change to policies, agents' settings or MCP configs lets an agent do."""
    new, old = Revision(head), Revision(base_commit(base, head))
    listed = (part.strip() for path in paths for part in path.split(",") if part.strip())
    wanted = [os.path.relpath(path, new.top) for path in listed]
    for path in wanted:
        if not any(is_within(name, path) for name in old.files | new.files):
            raise click.UsageError(f"git has no file at {printable(path)} on either side.")
    found = findings(old, new, wanted)
    if markdown and not as_json:
        click.echo(_markdown(found))
    else:
        rows = [(f.severity, f.file, *f[2:]) for f in found]
        show(as_json, [finding._asdict() for finding in found], _COLUMNS, rows, _NOTHING)
    if fail_on_widen and any(finding.severity == "widen" for finding in found):
        sys.exit(1)


def _markdown(found: list[Finding]) -> str:
    lines = ["## Agent permissions", ""]
    if not found:
        return "\n".join([*lines, _NOTHING])
    counts = Counter(finding.severity for finding in found)
    lines += [
        f"{counts['widen']} widened, {counts['change']} changed, {counts['narrow']} narrowed.",
        "",
    ]
    rows = [_COLUMNS, ("---",) * len(_COLUMNS)]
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
