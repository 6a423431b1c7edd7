"""The command that sets a project up."""

from pathlib import Path
from typing import get_args

import click

from handrail.audit.rendering import printable
from handrail.integrations.hook.process import AGENTS, POLICY_NAMES
from handrail.policy.operations import Mode
from handrail.tooling.setup import changes
from handrail.tooling.setup.clients import CLIENTS, chosen, configs
from handrail.tooling.setup.hooks import install_hook
from handrail.tooling.setup.policy_text import coding_policy
from handrail.tooling.setup.routing import route_servers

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
    root = Path.cwd()
    if undo:
        _say(changes.undo(root, force) or ["There is nothing to undo here."])
        return
    plan, next_steps = changes.Plan(root), []
    routes = bool(clients or everything or not agents)
    if routes:
        found = chosen(plan, clients, everything)
        if missing := set(clients) - {config.client for config in found}:
            raise click.UsageError(f"No config of {min(missing)}'s lists an MCP server.")
        file = root / (policy or "handrail.yaml")
        if route_servers(plan, found, file, mode, not no_probe, force) == "dry-run":
            next_steps.append(_DRY_RUN)
        if not found:
            hint = " Add --all for those of your user." if configs(root) and not everything else ""
            plan.notes.append(f"No MCP servers were found for this project.{hint}")
        routes = bool(found)
    if agents:
        # The proxy's dry run and caps would stop a coding agent's every edit.
        shares = policy and root / policy in plan.texts
        file = root / (policy if policy and not shares else POLICY_NAMES[0])
        plan.texts[file] = coding_policy(file, None if routes else mode, force)
    for agent in agents:
        install_hook(plan, agent, file)
    written = plan.apply()
    _say([*plan.notes, *(f"Wrote {path}" for path in written)])
    if not written:
        next_steps.append("Nothing needed changing.")
    elif routes or agents:
        next_steps.append("Restart the client, use it, then run `handrail report`.")
    if written:
        next_steps.append("`handrail init --undo` puts everything back.")
    _say(["", *next_steps])


def _say(lines: list[str]) -> None:
    click.echo("\n".join(map(printable, lines)))
