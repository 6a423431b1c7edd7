"""The kill switch, and the state of things."""

import os

import click
from msgspec.structs import astuple

from handrail.audit.rendering import printable
from handrail.cli.approvals import by_option
from handrail.cli.common import (
    POLICY_HELP,
    console,
    json_option,
    onlooker,
    policy_file,
    policy_option,
    print_json,
    table,
)
from handrail.content.passages import ID_PREFIX
from handrail.engine.kill import Kill, KillSwitch
from handrail.engine.operator import Operator
from handrail.errors import GuardError
from handrail.policy import Policy, load_policy, recommended_policy
from handrail.policy.salvage import fleet_of, kill_file_of
from handrail.steps import run


@click.command()
@click.option("--run", "run_id", metavar="ID", help="Also show this run's counters.")
@click.option("--all", "every_run", is_flag=True, help="Also show every live run's counters.")
@json_option
@policy_option
def status(run_id: str | None, every_run: bool, as_json: bool, policy: Policy) -> None:
    """Show the mode, the kill switch, today's counters, reservations and pending approvals."""
    shows_run = (lambda own: every_run or own == run_id) if run_id or every_run else None
    state = run(onlooker(policy).status(shows_run))
    if as_json:
        print_json(state)
        return
    killed, caps = state.killed, policy.caps
    switch = f"ON ({killed.source}, {killed.at}) {killed.reason}" if killed else "off"
    facts = [
        ("Mode", state.mode),
        ("Kill switch", switch),
        ("Pending approvals", state.pending_approvals),
        *((f"Tier of {detector}", tier) for detector, tier in state.tiers.items()),
    ]
    columns = state.today, state.today_faked, caps.per_day, caps.per_run
    counters = [
        (
            name,
            *(
                f"{column[name]:,.6f}".rstrip("0").rstrip(".") if name in column else "-"
                for column in columns
            ),
        )
        for name in sorted({name for column in columns for name in column})
    ]
    out = console()
    out.print(table(None, ("", ""), facts))
    if counters:
        out.print(
            table(None, ("Counter", "Today (UTC)", "Faked today", "Day cap", "Run cap"), counters)
        )
    if state.runs:
        out.print(table(None, ("Agent", "Run", "State", "Counters"), map(astuple, state.runs)))
    if state.reservations:
        names = "Reservation", "Since", "Agent", "Run", "Model", "Dollars"
        out.print(table(None, names, map(astuple, state.reservations)))
        click.echo("These model calls are open. If their process has died, see `handrail release`.")


@click.command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option(
    "--older-than",
    metavar="MINUTES",
    type=click.FloatRange(0),
    help="All reservations of this age.",
)
@by_option
@policy_option
def release(ids: tuple[str, ...], older_than: float | None, by: str, policy: Policy) -> None:
    """Let a cut passage reach the model, or give back what interrupted model calls have reserved."""
    if not ids and older_than is None:
        raise click.UsageError(
            "Name passages from `handrail passages` or reservations from `handrail status`, "
            "or give --older-than."
        )
    operator = Operator.of(policy)
    reservations = [own for own in ids if not own.startswith(ID_PREFIX)]
    if reservations or older_than is not None:
        released = run(operator.release(reservations, older_than and older_than * 60))
        click.echo(f"Released {len(released)} holding ${sum(own.usd for own in released):,.2f}.")
    for passage_id in (own for own in ids if own.startswith(ID_PREFIX)):
        run(operator.release_passage(passage_id, by))
        click.echo(f"Released {passage_id}. The model gets it the next time that it is read.")


@click.command()
@click.argument("reason", nargs=-1)
@click.option("--policy", "path", metavar="FILE", help=POLICY_HELP)
def kill(reason: tuple[str, ...], path: str | None) -> None:
    """Refuse every tool call and model call until `handrail resume`."""
    file, why = policy_file(path), " ".join(reason)
    # The file goes first, since it works even when the policy, the key or the database does not.
    target = kill_file_of(file) if file else recommended_policy().kill_file
    switch, was_there = KillSwitch(target, ""), target.exists()
    switch.write_file(why)
    stopped, is_incomplete = f"that watch {target}", True
    try:
        if fleet := file and fleet_of(file):
            # Apart from the entry, so that the fleet stops without the signing key or a valid policy.
            run(onlooker(fleet).halt(why))
            stopped = "that share the database"
            if not was_there:
                # Or this machine would stay stopped after a `resume` on another.
                target.unlink(missing_ok=True)
        is_incomplete = False
        operator = Operator.of(load_policy(file) if file else recommended_policy())
        if fleet:
            run(operator.note("kill", reason=Kill.of("api", why).reason))
        else:
            run(operator.halt(why))
    except GuardError as error:
        problem = (
            "other machines are NOT stopped"
            if is_incomplete
            else "the stop is not in the audit log"
        )
        lines = map(printable, str(error).split("\n"))
        click.echo(f"Warning: {problem}. " + "\n".join(lines), err=True)
    click.echo(f"All calls {stopped} are stopped. Undo with `handrail resume`.")
    if is_incomplete:
        raise SystemExit(2)


@click.command()
@policy_option
def resume(policy: Policy) -> None:
    """Turn the kill switch off."""
    was_set = policy.kill.env in os.environ
    run(Operator.of(policy).resume())
    click.echo("Calls may run again.")
    if was_set:
        click.echo(
            f"Warning: {policy.kill.env} is set here. Unset it wherever agents start.", err=True
        )
