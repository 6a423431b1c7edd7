"""`handrail replay`."""

import sys
from pathlib import Path

import click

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
    calls = replaying.replay(log_entries(old), old, load_policy(new), context)
    summary = replaying.summarise(calls, run_id)
    if run_id and not (summary.unchanged or summary.changed or summary.unjudged):
        raise click.BadParameter(
            "The log has no call of this run. List the runs with `handrail report --all`.",
            param_hint="--run",
        )
    if as_json:
        print_json(summary)
    else:
        _print(summary)
    sys.exit(1 if summary.changed else 0)


def _print(summary: replaying.Summary) -> None:
    out, same = console(), summary.unchanged
    sections = {"Would change": summary.changed, "Could not be judged": summary.unjudged}
    for title, groups in sections.items():
        rows = [
            (g.tool, g.calls, g.was, g.now or "?", g.reason, ", ".join(map(str, g.entries)))
            for g in groups
        ]
        if rows:
            out.print(table(title, ("Tool", "Calls", "Was", "Now", "Why", "First entries"), rows))
    changed, unjudged = (sum(group.calls for group in groups) for groups in sections.values())
    out.print(f"{changed} would change, {same} would not, and {unjudged} could not be judged.")
