"""`handrail scan`."""

import json
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

import click

from handrail.audit.rendering import printable
from handrail.cli.common import json_option, policy_option, progress
from handrail.content.vault import Vault
from handrail.errors import GuardError
from handrail.policy import Policy
from handrail.policy.content import STAGES, Stage
from handrail.tooling.scan_files import Located, Piece, plan_for, scan_file

_AROUND = 40
_LONGEST_SHOWN = 60


@click.command()
@click.argument("files", nargs=-1, type=click.Path(allow_dash=True))
@click.option("--redact", is_flag=True, help="Print the text with every finding replaced.")
@click.option("--reveal", is_flag=True, help="Show the values found, instead of dots.")
@click.option("--stage", type=click.Choice(STAGES), help="Use only this stage's rules.")
@json_option
@policy_option
def scan(
    files: tuple[str, ...],
    redact: bool,
    reveal: bool,
    stage: Stage | None,
    as_json: bool,
    policy: Policy,
) -> None:
    """Find personal data, secrets and injections in FILES or standard input.

    Exits with 1 if anything is found, and 2 if a file cannot be read.
    """
    plan = plan_for(policy, stage)
    names, vault = files or ("-",), Vault()
    total = sum(os.path.getsize(name) for name in names if os.path.isfile(name)) or None
    count, failures, reports = 0, [], []
    with progress("Scanning", total) as advance:
        for name in names:
            report: dict[str, Any] = {"file": name, "findings": []}
            redacted = []
            try:
                for piece in scan_file(name, plan, click.open_file):
                    advance(len(piece.text.encode()))
                    count += len(piece.found)
                    if as_json:
                        report["findings"] += [_record(piece, item, reveal) for item in piece.found]
                        redacted += [piece.redacted(vault)] if redact else []
                    elif redact:
                        click.echo(piece.redacted(vault).encode(), nl=False)
                    elif piece.found:
                        click.echo("\n".join(_lines(name, piece, reveal)))
            except GuardError as error:
                failures.append(report.setdefault("error", str(error)))
            reports.append(report | ({"text": "".join(redacted)} if redact else {}))
    if as_json:
        click.echo(json.dumps(reports))
    elif not redact:
        read = len(names) - len(failures)
        click.echo(
            f"{count:,} finding{'s' * (count != 1)} in {read:,} file{'s' * (read != 1)}.", err=True
        )
    for failure in failures:
        click.echo(f"Error: {printable(failure)}", err=True)
    sys.exit(2 if failures else 1 if count else 0)


def _record(piece: Piece, item: Located, reveal: bool) -> dict[str, Any]:
    finding = item.finding
    return {
        "category": finding.category,
        "rule": item.rule,
        "line": item.line,
        "column": item.column,
        "start": piece.offset + finding.start,
        "end": piece.offset + finding.end,
        "score": finding.score,
        **({"value": finding.value} if reveal else {}),
    }


def _lines(name: str, piece: Piece, reveal: bool) -> Iterator[str]:
    """Each finding in its line."""
    text = piece.text if reveal else piece.dotted_out()
    label = printable("<stdin>" if name == "-" else name)
    for finding, _, line, column in piece.found:
        lead = text[max(finding.start - _AROUND, 0) : finding.start]
        before = re.split(r"[\r\n\ufeff]", lead)[-1]
        after = re.split(r"[\r\n]", text[finding.end : finding.end + _AROUND])[0]
        value = text[finding.start : min(finding.end, finding.start + _LONGEST_SHOWN)]
        shown = click.style(printable(value), fg="red", bold=True)
        category = click.style(finding.category, fg="yellow")
        yield f"{label}:{line}:{column}: {category}  {printable(before.lstrip())}{shown}{printable(after)}"
