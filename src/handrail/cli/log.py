"""The commands that read the audit log."""

import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import msgspec

from handrail.audit import (
    build_report,
    render_mutation_diff,
    render_report_markdown,
    verify_audit_file,
)
from handrail.audit.chain import Entry, Verification
from handrail.audit.entries import shown_name, timestamp
from handrail.audit.files import read_entries, segments
from handrail.audit.rendering import faked_mutations, printable, report_sections
from handrail.calls import approvals
from handrail.cli.common import (
    console,
    existing_state,
    json_option,
    policy_option,
    print_json,
    progress,
    show,
    table,
)
from handrail.errors import GuardError
from handrail.guard.runtime import audit_path, signing_key
from handrail.policy import Policy

_RISK_BANDS = {
    "low": range(26),
    "medium": range(26, 51),
    "high": range(51, 91),
    "critical": range(91, 101),
}

run_option = click.option("--run", "run_id", metavar="ID", help="This run. Default: the latest.")
all_option = click.option("--all", "every_run", is_flag=True, help="Every run.")


def _size(log: Path) -> int:
    return sum(path.stat().st_size for path in segments(log))


def _entries(policy: Policy) -> Iterator[Entry]:
    log = audit_path(policy)
    if not segments(log):
        raise GuardError(
            "INTERNAL",
            f"There is no audit log at {log}.",
            "Run this where the agent runs, or pass its --policy.",
        )
    with progress("Reading", _size(log)) as advance:
        yield from filter(None, read_entries(log, advance))


def _of_run(policy: Policy, run_id: str | None, every_run: bool) -> Iterator[Entry]:
    if every_run:
        return _entries(policy)
    wanted, is_known = run_id and shown_name(run_id), not run_id
    with _whole_entries():
        for entry in _entries(policy):
            is_call = entry.get("kind") in ("call", "model")
            own = entry["run_id"] if is_call else entry.get("run_id")
            if is_call and not run_id:
                wanted = own
            is_known = is_known or own == wanted
    if not is_known:
        raise GuardError(
            "INVALID_ARGUMENTS",
            f"There is no run {wanted} in the audit log.",
            "List the runs with `handrail report --all`.",
        )
    return (entry for entry in _entries(policy) if entry.get("run_id") == wanted)


@contextmanager
def _whole_entries() -> Iterator[None]:
    """For code that takes an entry's fields on trust, though anyone may have edited the log."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError):
        raise GuardError(
            "INTERNAL",
            "An entry in the audit log lacks a field, or has one of the wrong type.",
            "Find it with `handrail verify`, and restore the log from a copy.",
        ) from None


def _verify(log: Path, key_variable: str | None) -> Verification:
    with progress("Verifying", _size(log)) as advance:
        return verify_audit_file(log, signing_key(key_variable), advance)


@click.command()
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--key-env", metavar="NAME", help="The variable that holds the signing key.")
@json_option
@policy_option
def verify(file: Path | None, key_env: str | None, as_json: bool, policy: Policy) -> None:
    """Check that the audit log is whole and unedited. Exits with 1 if it is broken."""
    result = _verify(file or audit_path(policy), key_env or policy.audit.key_env)
    if as_json:
        print_json(result)
    elif result.ok:
        click.echo(
            f"{click.style('Verified', fg='green')}: {result.entries:,} entries, head {result.head}"
        )
    else:
        where = f" at entry {result.broken_at}" if result.broken_at else ""
        click.echo(f"{click.style('Broken', fg='red')}{where}: {result.reason}.")
    for warning in result.warnings:
        click.echo(f"Warning: {warning}", err=True)
    sys.exit(not result.ok)


@click.command()
@click.option("--decision", type=click.Choice(["allow", "ask", "deny"], case_sensitive=False))
@click.option("--risk", type=click.Choice(list(_RISK_BANDS), case_sensitive=False))
@click.option("--run", "run_id", metavar="ID")
@click.option(
    "-n", "--last", default=50, show_default=True, type=click.IntRange(1), help="How many to show."
)
@json_option
@policy_option
def logs(
    decision: str | None,
    risk: str | None,
    run_id: str | None,
    last: int,
    as_json: bool,
    policy: Policy,
) -> None:
    """List the latest audit entries."""
    matching = (
        entry
        for entry in _of_run(policy, run_id, run_id is None)
        if "stage" not in entry
        and decision in (None, entry.get("evaluated_decision"))
        and (risk is None or entry.get("risk_score") in _RISK_BANDS[risk])
    )
    entries = list(deque(matching, maxlen=last))
    rows = [
        (e.get("seq"), e.get("ts"), e.get("run_id"), e.get("tool") or e.get("model") or e.get("kind"),
         e.get("act") or e.get("outcome"), e.get("risk_score"), e.get("reason"))
        for e in entries
    ]  # fmt: skip
    show(
        as_json,
        entries,
        ("Entry", "Time", "Run", "Tool", "Outcome", "Risk", "Reason"),
        rows,
        "No entries match.",
    )


@click.command()
@click.argument("name", metavar="ID")
@json_option
@policy_option
def inspect(name: str, as_json: bool, policy: Policy) -> None:
    """Show one audit entry by its number, or a request for approval by its id."""
    record: dict[str, Any] | None
    if name.startswith("apr_"):
        request = existing_state(policy).store.read(
            lambda rows: approvals.get(rows, name, time.time())
        )
        record = msgspec.structs.asdict(request)
        record |= {key: timestamp(record[key]) for key in ("created_at", "expires_at")}
    else:
        record = next((entry for entry in _entries(policy) if str(entry.get("seq")) == name), None)
    if record is None:
        raise GuardError(
            "INVALID_ARGUMENTS", f"There is no entry {name}.", "List them with `handrail logs`."
        )
    rows = [
        (key, list(v) if isinstance(v, tuple) else v) for key, v in record.items() if v is not None
    ]
    show(as_json, record, ("", ""), rows, "")


@click.command()
@run_option
@all_option
@click.option("--dry-run-only", is_flag=True, help="Count only calls made in dry-run mode.")
@click.option("--markdown", is_flag=True, help="Print Markdown.")
@json_option
@policy_option
def report(
    run_id: str | None,
    every_run: bool,
    dry_run_only: bool,
    markdown: bool,
    as_json: bool,
    policy: Policy,
) -> None:
    """Sum up what the agent did and what was refused. Exits with 1 if the log is broken."""
    chain = _verify(audit_path(policy), policy.audit.key_env)
    entries = _of_run(policy, run_id, every_run)
    with _whole_entries():
        summary = build_report(
            (e for e in entries if not dry_run_only or e.get("mode") == "dry-run"), chain
        )
        if as_json:
            print_json(summary)
        elif markdown:
            click.echo(render_report_markdown(summary), nl=False)
        else:
            console().print(*(table(*section) for section in report_sections(summary)))
    sys.exit(not chain.ok)


@click.command()
@run_option
@all_option
@json_option
@policy_option
def diff(run_id: str | None, every_run: bool, as_json: bool, policy: Policy) -> None:
    """Show what a dry run would have changed."""
    entries = _of_run(policy, run_id, every_run)
    with _whole_entries():
        if as_json:
            print_json(faked_mutations(entries))
            return
        lines = render_mutation_diff(entries).splitlines()
    for line in lines:
        click.secho(
            printable(line), fg={"-": "red", "+": "green", "$": "yellow", ">": "cyan"}.get(line[:1])
        )
