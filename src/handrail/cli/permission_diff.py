"""The command that reviews a change to an agent's permissions."""

import os
import sys

import click

from handrail.audit.rendering import printable
from handrail.cli.common import json_option, show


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
    from handrail.tooling.permissions.findings import findings, is_within
    from handrail.tooling.permissions.markdown import COLUMNS, NOTHING, render_markdown
    from handrail.tooling.permissions.revisions import Revision, base_commit

    new, old = Revision(head), Revision(base_commit(base, head))
    listed = (part.strip() for path in paths for part in path.split(",") if part.strip())
    wanted = [os.path.relpath(path, new.top) for path in listed]
    for path in wanted:
        if not any(is_within(name, path) for name in old.files | new.files):
            raise click.UsageError(f"git has no file at {printable(path)} on either side.")
    found = findings(old, new, wanted)
    if markdown and not as_json:
        click.echo(render_markdown(found))
    else:
        rows = [(f.severity, f.file, *f[2:]) for f in found]
        show(as_json, [finding._asdict() for finding in found], COLUMNS, rows, NOTHING)
    if fail_on_widen and any(finding.severity == "widen" for finding in found):
        sys.exit(1)
