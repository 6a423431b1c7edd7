"""The command that sets a project up."""

from pathlib import Path
from typing import get_args

import click

from handrail.audit.rendering import printable
from handrail.integrations.hook.process import AGENTS
from handrail.policy.operations import Mode
from handrail.tooling.setup import changes
from handrail.tooling.setup.clients import CLIENTS

_DRY_RUN = (
    "DRY RUN: reads are real, but writes through the proxy are FAKED, so nothing changes. "
    "`handrail diff` shows them. To go live, run "
    "`handrail init --mode enforce`."
)


@click.command()
@click.option("--client", "clients", multiple=True, type=click.Choice(CLIENTS),
              help="This client's servers: the project's or, if it has none, the user's.")  # fmt: skip
@click.option(
    "--all", "everything", is_flag=True, help="The user's configs as well as the project's."
)
@click.option("--hook", "agents", multiple=True, type=click.Choice(AGENTS),
              help="Install the hook for this coding agent, in this project.")  # fmt: skip
@click.option("--mode", type=click.Choice(get_args(Mode)), help="Default: dry-run for MCP servers.")
@click.option("--no-probe", is_flag=True, help="Do not start the servers to list their tools.")
@click.option("--policy", metavar="FILE", type=click.Path(dir_okay=False, path_type=Path),
              help="Default: handrail.yaml, and handrail.coding.yaml for the hook.")  # fmt: skip
@click.option(
    "--force", is_flag=True, help="Replace the policy. With --undo, restore edited files too."
)
@click.option("--undo", is_flag=True, help="Put back every file that init changed here.")
def init(
    clients: tuple[str, ...],
    everything: bool,
    agents: tuple[str, ...],
    mode: Mode | None,
    no_probe: bool,
    policy: Path | None,
    force: bool,
    undo: bool,
) -> None:
    """Write a policy, and send MCP servers through the proxy or give a coding agent the hook."""
    from handrail.tooling.setup.project import NoServers, plan_project

    if undo:
        _say(changes.undo(Path.cwd(), force) or ["There is nothing to undo here."])
        return
    try:
        plan = plan_project(
            Path.cwd(), clients=clients, everything=everything, agents=agents,
            mode=mode, policy=policy, probes=not no_probe, replaces=force,
        )  # fmt: skip
    except NoServers as error:
        raise click.UsageError(error.cause) from None
    written = plan.apply()
    _say([*plan.notes, *(f"Wrote {path}" for path in written), ""])
    if plan.is_dry_run:
        click.echo(_DRY_RUN)
    if written and plan.needs_restart:
        click.echo("Restart the client, use it, then run `handrail report`.")
    click.echo(
        "`handrail init --undo` puts everything back." if written else "Nothing needed changing."
    )


def _say(lines: list[str]) -> None:
    click.echo("\n".join(map(printable, lines)))
