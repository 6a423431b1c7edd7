"""`handrail replay`."""

import sys
from pathlib import Path
from typing import Any

import click

from handrail.audit.entries import entry_name, shown_name
from handrail.audit.reading import whole_entries
from handrail.cli.common import (
    POLICY_HELP,
    console,
    cwd_option,
    env_option,
    json_option,
    policy_from_option,
    print_json,
    table,
)
from handrail.cli.log import log_entries
from handrail.policy import Policy, load_policy
from handrail.tooling import replay as replaying

_MOST_NUMBERS = 5


@click.command()
@click.option(
    "--policy",
    "new",
    required=True,
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="The policy to try.",
)
@click.option(
    "--from",
    "old",
    metavar="FILE",
    callback=policy_from_option,
    help=f"The policy whose log to read. {POLICY_HELP}",
)
@click.option("--run", "run_id", metavar="ID", help="Show only this run.")
@cwd_option
@env_option
@json_option
@whole_entries()
def replay(new: Path, old: Policy, run_id: str | None, cwd: str, env: str, as_json: bool) -> None:
    """Judge the recorded tool calls again under another policy. Exits with 1 if a verdict would change."""
    context = {"working_directory": cwd, "environment": env}
    groups: dict[tuple[Any, ...], dict[str, Any]] = {}
    same = 0
    for entry, was, now, reason in replaying.replay(
        log_entries(old), old, load_policy(new), context
    ):
        if run_id and shown_name(run_id) != entry["run_id"]:
            continue
        if was == now:
            same += 1
            continue
        first = {
            "tool": entry["tool"],
            "was": was,
            "now": now,
            "reason": reason,
            "calls": 0,
            "entries": [],
        }
        # Reasons to refuse quote counts, so only the first of a group is kept.
        group = groups.setdefault((entry["tool"], was, now, reason[:24]), first)
        group["calls"] += 1
        group["entries"] += [entry_name(entry)] * (group["calls"] <= _MOST_NUMBERS)
    if run_id and not (same or groups):
        raise click.BadParameter(
            "The log has no call of this run. List the runs with `handrail report --all`.",
            param_hint="--run",
        )
    changed = [group for group in groups.values() if group["now"]]
    unjudged = [group for group in groups.values() if not group["now"]]
    if as_json:
        print_json({"unchanged": same, "changed": changed, "unjudged": unjudged})
    else:
        _print(same, changed, unjudged)
    sys.exit(bool(changed) * 1)


def _print(same: int, changed: list[dict[str, Any]], unjudged: list[dict[str, Any]]) -> None:
    out = console()
    for title, groups in (("Would change", changed), ("Could not be judged", unjudged)):
        rows = [
            (
                g["tool"],
                g["calls"],
                g["was"],
                g["now"] or "?",
                g["reason"],
                ", ".join(map(str, g["entries"])),
            )
            for g in groups
        ]
        if rows:
            out.print(table(title, ("Tool", "Calls", "Was", "Now", "Why", "First entries"), rows))
    counts = [sum(group["calls"] for group in groups) for groups in (changed, unjudged)]
    out.print(f"{counts[0]} would change, {same} would not, and {counts[1]} could not be judged.")
