"""The commands that read the audit log."""

import heapq
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import click
import msgspec

from handrail.audit import (
    FileLog,
    all_entries,
    build_report,
    render_mutation_diff,
    render_report_html,
    render_report_markdown,
)
from handrail.audit.chain import Entry, Verification
from handrail.audit.entries import entry_name, shown_name, timestamp
from handrail.audit.files import segments
from handrail.audit.passages import for_a_person
from handrail.audit.postgres import PostgresLog
from handrail.audit.reading import whole_entries
from handrail.audit.rendering import faked_mutations, printable, report_sections
from handrail.audit.starts import is_start, without_finished_starts
from handrail.cli.common import (
    console,
    json_option,
    onlooker,
    policy_option,
    print_json,
    progress,
    show,
    table,
)
from handrail.content.passages import ID_PREFIX
from handrail.engine.storage import audit_reader, signing_key
from handrail.errors import GuardError
from handrail.policy import Policy
from handrail.steps import run as run_steps

_CALLS = ("call", "model")
_RISK_BANDS = {
    "low": range(26),
    "medium": range(26, 51),
    "high": range(51, 91),
    "critical": range(91, 101),
}

run_option = click.option("--run", "run_id", metavar="ID", help="This run. Default: the latest.")
all_option = click.option("--all", "every_run", is_flag=True, help="Every run.")


def _progress(
    label: str, log: FileLog | PostgresLog
) -> AbstractContextManager[Callable[[int], None]]:
    return progress(label, log.size(), in_bytes=isinstance(log, FileLog))


def log_entries(policy: Policy) -> Iterator[Entry]:
    """Every entry of the policy's log, with a progress bar."""
    log = audit_reader(policy)
    if isinstance(log, FileLog) and not segments(log.path):
        raise GuardError(
            "INTERNAL",
            f"There is no audit log at {log.path}.",
            "Run this where the agent runs, or name its policy.",
        )
    with _progress("Reading", log) as advance:
        yield from all_entries(log, advance)


def entries_of_run(policy: Policy, run_id: str | None, every_run: bool) -> Iterator[Entry]:
    """With neither argument, those of the latest run."""
    if every_run:
        yield from log_entries(policy)
        return
    wanted, is_known = run_id and shown_name(run_id), not run_id
    with whole_entries():
        for entry in () if run_id else log_entries(policy):
            if entry.get("kind") in _CALLS:
                wanted = entry["run_id"]
        for entry in log_entries(policy):
            if (entry["run_id"] if entry.get("kind") in _CALLS else entry.get("run_id")) == wanted:
                is_known = True
                yield entry
    if not is_known:
        raise GuardError(
            "INVALID_ARGUMENTS",
            f"There is no run {wanted} in the audit log.",
            "List the runs with `handrail report --all`.",
        )


def _name(entry: Entry) -> str:
    return str(entry_name(entry)) if "seq" in entry else ""


def _verify(policy: Policy, file: Path | None = None, key_env: str | None = None) -> Verification:
    key = signing_key(key_env or policy.audit.key_env)
    log = FileLog(file, key) if file else audit_reader(policy, key)
    with _progress("Verifying", log) as advance:
        return log.verify(advance)


@click.command()
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--key-env", metavar="NAME", help="The variable that holds the signing key.")
@json_option
@policy_option
def verify(file: Path | None, key_env: str | None, as_json: bool, policy: Policy) -> None:
    """Check that the audit log is whole and unedited. Exits with 1 if it is broken."""
    result = _verify(policy, file, key_env)
    if as_json:
        print_json(result)
    elif result.ok:
        chains = f" in {len(result.heads)} chains" if len(result.heads) > 1 else ""
        verdict = click.style("Verified", fg="green")
        click.echo(f"{verdict}: {result.entries:,} entries{chains}, head {result.head}")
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
@whole_entries()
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
        (place, entry)
        for place, entry in without_finished_starts(entries_of_run(policy, run_id, run_id is None))
        if decision in (None, entry.get("evaluated_decision"))
        and (risk is None or entry.get("risk_score") in _RISK_BANDS[risk])
    )
    entries = [entry for _, entry in reversed(heapq.nlargest(last, matching))]
    rows = [
        (_name(e), e.get("ts"), e.get("run_id"), e.get("tool") or e.get("model") or e.get("kind"),
         "interrupted" if is_start(e) else e.get("act") or e.get("outcome"),
         e.get("risk_score"), e.get("reason"))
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
@whole_entries()
def inspect(name: str, as_json: bool, policy: Policy) -> None:
    """Show one audit entry by its number, or a request for approval or a cut passage by its id."""
    record: dict[str, Any] | None
    if name.startswith("apr_"):
        request = run_steps(onlooker(policy).look(lambda queue: queue.get(name)))
        record = dict(msgspec.to_builtins(request))
        record |= {key: timestamp(record[key]) for key in ("created_at", "expires_at")}
    elif name.startswith(ID_PREFIX):
        record = for_a_person(run_steps(onlooker(policy).passages(lambda kept: kept.get(name))))
    else:
        record = next((entry for entry in log_entries(policy) if _name(entry) == name), None)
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
@click.option("--html", is_flag=True, help="Print a page that needs no other file.")
@click.option("--suggest", is_flag=True, help="Print a policy that allows only what was done.")
@json_option
@policy_option
def report(
    run_id: str | None,
    every_run: bool,
    dry_run_only: bool,
    markdown: bool,
    html: bool,
    suggest: bool,
    as_json: bool,
    policy: Policy,
) -> None:
    """Sum up what the agent did and what was refused. Exits with 1 if the log is broken."""
    if markdown + html + suggest + as_json > 1:
        raise click.UsageError("Choose one of --markdown, --html, --suggest and --json.")
    chain = _verify(policy)
    entries = entries_of_run(policy, run_id, every_run)
    if dry_run_only:
        entries = (entry for entry in entries if entry.get("mode") == "dry-run")
    with whole_entries():
        if suggest:
            _suggest(policy, entries, chain)
            return
        summary = build_report(entries, chain)
        if as_json:
            print_json(summary)
        elif html:
            click.echo(render_report_html(summary), nl=False)
        elif markdown:
            click.echo(render_report_markdown(summary), nl=False)
        else:
            console().print(*(table(*section) for section in report_sections(summary)))
    sys.exit(not chain.ok)


def _suggest(policy: Policy, entries: Iterator[Entry], chain: Verification) -> None:
    from handrail.audit.suggestion import suggest_policy

    if not chain.ok:
        click.echo(f"The audit log is broken, so no policy is drafted: {chain.reason}.", err=True)
        sys.exit(1)
    click.echo(suggest_policy(entries, policy), nl=False)


@click.command()
@run_option
@all_option
@json_option
@policy_option
def diff(run_id: str | None, every_run: bool, as_json: bool, policy: Policy) -> None:
    """Show what a dry run would have changed."""
    entries = entries_of_run(policy, run_id, every_run)
    with whole_entries():
        if as_json:
            print_json(faked_mutations(entries))
            return
        lines = render_mutation_diff(entries).splitlines()
    for line in lines:
        click.secho(
            printable(line), fg={"-": "red", "+": "green", "$": "yellow", ">": "cyan"}.get(line[:1])
        )
