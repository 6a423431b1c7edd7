"""The passages that were cut from tool results."""

import click

from handrail.audit.passages import for_a_person
from handrail.calls.passages import StoredPassages
from handrail.cli.common import json_option, onlooker, policy_option, show
from handrail.policy import Policy
from handrail.steps import run

_PREVIEW = 80


@click.command()
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True)
@json_option
@policy_option
def passages(limit: int, as_json: bool, policy: Policy) -> None:
    """List the passages that were cut as injections, newest first."""
    found = list(map(for_a_person, run(onlooker(policy).passages(StoredPassages.latest))[:limit]))
    rows = [
        (p["id"], p["cut_at"], p["agent"], p["tool"], p["released_by"], p["text"][:_PREVIEW])
        for p in found
    ]
    columns = "Passage", "Cut", "Agent", "Tool", "Released by", "Begins"
    show(as_json, found, columns, rows, "Nothing has been cut.")
