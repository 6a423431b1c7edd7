"""`handrail scan`."""

import io
import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

import click

from handrail.audit.rendering import printable
from handrail.cli.common import json_option, policy_option, progress
from handrail.content.plan import Plan
from handrail.content.spans import merge
from handrail.content.vault import Vault
from handrail.detect.view import splice
from handrail.errors import GuardError, PolicyError
from handrail.policy import Policy
from handrail.policy.content import STAGES, Stage
from handrail.tooling.scan_files import Located, Piece, pieces, plan_for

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
    if not plan.rules:
        raise PolicyError("The policy has no content rules to scan with.", "Add a `content` block.")
    names, vault = files or ("-",), Vault()
    total = sum(os.path.getsize(name) for name in names if os.path.isfile(name)) or None
    count, failures, reports = 0, [], []
    with progress("Scanning", total) as advance:
        for name in names:
            report: dict[str, Any] = {"file": name, "findings": []}
            redacted = []
            try:
                for piece in _read(name, plan, advance):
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


def _read(name: str, plan: Plan, advance: Callable[[int], None]) -> Iterator[Piece]:
    try:
        with click.open_file(name, "rb") as raw:
            file = io.TextIOWrapper(raw, encoding="utf-8", newline="")
            for piece in pieces(file, plan):
                advance(len(piece.text.encode()))
                yield piece
    except UnicodeDecodeError:
        raise GuardError(
            "UNREADABLE_CONTENT", f"{name} is not UTF-8 text.", "Save it as UTF-8."
        ) from None
    except OSError as error:
        raise GuardError(
            "UNREADABLE_CONTENT", f"Cannot read {name}: {error.strerror}.", "Name a text file."
        ) from None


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
    """Each finding in its line. A scan's output often ends up in a CI log, so values are dotted out."""
    values = [(item.finding, False) for item in piece.found if item.finding.detector != "injection"]
    hidden = [] if reveal else merge(piece.text, values)
    text = splice(piece.text, ((f.start, f.end, "•" * (f.end - f.start)) for f, _ in hidden))
    label = printable("<stdin>" if name == "-" else name)
    for finding, _, line, column in piece.found:
        before = re.split(r"[\r\n\ufeff]", text[max(finding.start - _AROUND, 0) : finding.start])[
            -1
        ]
        after = re.split(r"[\r\n]", text[finding.end : finding.end + _AROUND])[0]
        value = text[finding.start : min(finding.end, finding.start + _LONGEST_SHOWN)]
        shown = click.style(printable(value), fg="red", bold=True)
        category = click.style(finding.category, fg="yellow")
        yield f"{label}:{line}:{column}: {category}  {printable(before.lstrip())}{shown}{printable(after)}"
