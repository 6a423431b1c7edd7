"""The approval queue."""

import getpass
import os
from typing import get_args

import click

from handrail.audit.entries import timestamp
from handrail.audit.rendering import printable
from handrail.calls import approvals as queue
from handrail.cli.common import (
    console,
    json_option,
    onlooker,
    parse_assignments,
    policy_option,
    show,
    table,
)
from handrail.engine.operator import Operator
from handrail.policy import Policy
from handrail.steps import run

_TOKEN_VARIABLE = "HANDRAIL_APPROVER_TOKEN"

by_option = click.option(
    "--by", default=getpass.getuser, help="Who decides. Default: your user name."
)
note_option = click.option("--note", help="Goes in the log, and to the model with a denial.")


@click.command()
@click.option("--all", "everything", is_flag=True, help="Decided requests and standing grants too.")
@click.option("--status", type=click.Choice(get_args(queue.Status), case_sensitive=False))
@click.option("--revoke", metavar="GRANT", help="End a grant.")
@json_option
@policy_option
def approvals(
    everything: bool, status: str | None, revoke: str | None, as_json: bool, policy: Policy
) -> None:
    """List the calls that wait for approval."""
    if revoke:
        run(Operator.of(policy, makes_state=False).revoke_grant(revoke))
        click.echo(f"Revoked {revoke}.")
        return
    found, grants = run(onlooker(policy).look(lambda own: (own.requests(), own.grants())))
    found = [r for r in found if r.status == (status or "pending") or (everything and not status)]
    rows = [(r.id, r.status, r.agent, r.tool, r.arguments, " ".join(r.reasons)) for r in found]
    columns = "Request", "Status", "Agent", "Tool", "Arguments", "Why"
    show(as_json, {"requests": found, "grants": grants}, columns, rows, "Nothing is waiting.")
    if everything and grants and not as_json:
        standing = (
            (g.id, g.scope, g.subject, g.agent, g.granted_by, timestamp(g.expires_at))
            for g in grants
        )
        console().print(
            table("Grants", ("Grant", "Scope", "For", "Agent", "By", "Until"), standing)
        )


@click.command()
@click.argument("request_id", metavar="ID")
@click.option(
    "--set", "edits", multiple=True, metavar="NAME=VALUE", help="Change an argument first."
)
@click.option(
    "--scope", type=click.Choice(get_args(queue.Scope)), default="once", show_default=True
)
@click.option(
    "--minutes", type=click.IntRange(1, 1440), default=15, help="How long a wider scope lasts."
)
@by_option
@note_option
@policy_option
def approve(
    request_id: str,
    edits: tuple[str, ...],
    scope: queue.Scope,
    minutes: int,
    by: str,
    note: str | None,
    policy: Policy,
) -> None:
    """Let a waiting call run when the agent repeats it."""
    operator = Operator.of(policy, makes_state=False)
    request = run(operator.look(lambda own: own.get(request_id)))
    token = os.environ.get(_TOKEN_VARIABLE)
    if request.strong and not token:
        token = click.prompt(
            "This needs strong approval. Your approver token", hide_input=True, err=True
        )
    changes = parse_assignments(edits)
    run(operator.approve(request_id, by, note, scope, minutes, changes, token))
    click.echo(f"Approved {printable(request.tool)} {printable(request.arguments | changes)}")


@click.command()
@click.argument("request_id", metavar="ID")
@by_option
@note_option
@policy_option
def deny(request_id: str, by: str, note: str | None, policy: Policy) -> None:
    """Refuse a waiting call, and its repeats."""
    request = run(Operator.of(policy, makes_state=False).deny(request_id, by, note))
    click.echo(f"Denied {printable(request.tool)} {printable(request.arguments)}")
