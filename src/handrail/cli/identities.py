"""Approvers and agent keys."""

import click

from handrail.calls import agents
from handrail.calls import approvers as people
from handrail.cli.common import json_option, onlooker, policy_option, show
from handrail.engine.operator import Operator
from handrail.policy import Policy, load_policy
from handrail.steps import run


def _show_once(secret: str) -> None:
    click.echo("Keep this: only its hash is stored.", err=True)
    click.echo(secret)


@click.group()
def approvers() -> None:
    """Manage the people who may approve calls."""


@approvers.command()
@click.argument("name")
@click.option("--strong", is_flag=True, help="May approve the riskiest calls.")
@policy_option
def add(name: str, strong: bool, policy: Policy) -> None:
    """Add an approver, and print their token."""
    _show_once(run(Operator.of(policy).add_approver(name, strong)))


@approvers.command()
@click.argument("name")
@click.option("--keep-grants", is_flag=True, help="Leave what they approved standing.")
@policy_option
def remove(name: str, keep_grants: bool, policy: Policy) -> None:
    """Remove an approver, and revoke what they approved."""
    run(Operator.of(policy, makes_state=False).remove_approver(name, keep_grants))
    click.echo("Removed.")


@approvers.command("list")
@json_option
@policy_option
def list_approvers(as_json: bool, policy: Policy) -> None:
    """List the approvers."""
    found = [
        {"name": a.name, "can_strong": a.can_strong}
        for a in run(onlooker(policy).read(people.approvers))
    ]
    show(
        as_json,
        found,
        ("Name", "Strong"),
        [list(row.values()) for row in found],
        "There are no approvers.",
    )


@click.group()
def key() -> None:
    """Manage agents' keys."""


@key.command()
@click.argument("name")
@click.option("--allow", multiple=True, metavar="PATTERN", help="Only these tools.")
@click.option("--deny", multiple=True, metavar="PATTERN", help="Never these tools.")
@click.option("--writes", type=click.IntRange(0), help="Writes for each run.")
@click.option("--spend", type=click.FloatRange(0), help="Dollars for each run.")
@click.option("--mode", type=click.Choice(["enforce", "dry-run", "observe"]))
@policy_option
def create(
    name: str, allow: tuple[str, ...], deny: tuple[str, ...], writes: int | None, spend: float | None,
    mode: str | None, policy: Policy,
) -> None:  # fmt: skip
    """Make an agent with its own scope, and print its key."""
    caps = {
        counter: cap
        for counter, cap in (("writes", writes), ("spend_usd", spend))
        if cap is not None
    }
    lists = {"allow": ",".join(allow), "deny": ",".join(deny)}
    patterns = {
        which: [p.strip() for p in text.split(",") if p.strip()] for which, text in lists.items()
    }
    settings = {"name": name, **patterns, "mode": mode, "caps": {"per_run": caps}}
    _show_once(run(Operator.of(policy).create_key(load_policy({"agents": [settings]}).agents[0])))


@key.command()
@click.argument("name")
@policy_option
def revoke(name: str, policy: Policy) -> None:
    """Refuse an agent's key, and its sessions that are already open."""
    run(Operator.of(policy, makes_state=False).revoke_key(name))
    click.echo("Revoked.")


@key.command("list")
@json_option
@policy_option
def list_keys(as_json: bool, policy: Policy) -> None:
    """List the agents, from the policy and from `key create`."""
    records = run(onlooker(policy).read(agents.key_records))
    known = [
        *((agent, "policy") for agent in policy.agents),
        *((r.agent, "revoked" if r.revoked else "key") for r in records),
    ]
    found = [
        {"source": source, **agent.model_dump(mode="json", exclude={"key_hash"})}
        for agent, source in known
    ]
    rows = [
        [row[field] for field in ("name", "source", "allow", "deny", "caps", "mode")]
        for row in found
    ]
    show(
        as_json,
        found,
        ("Agent", "Source", "Allow", "Deny", "Caps", "Mode"),
        rows,
        "There are no agents.",
    )


@key.command()
@policy_option
def webhook(policy: Policy) -> None:
    """Print the secret that signs webhooks."""
    click.echo(Operator.of(policy).webhook_secret())
