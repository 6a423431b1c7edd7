"""Plans all that `handrail init` changes in one project."""

from pathlib import Path

from handrail.errors import GuardError
from handrail.integrations.hook.process import POLICY_NAMES
from handrail.tooling.setup.changes import Plan
from handrail.tooling.setup.clients import chosen, configs
from handrail.tooling.setup.hooks import install_hook
from handrail.tooling.setup.policy_text import coding_policy
from handrail.tooling.setup.routing import route_servers


class NoServers(GuardError):
    """A client was asked for by name, and lists no server."""

    def __init__(self, client: str) -> None:
        cause = f"No config of {client}'s lists an MCP server."
        super().__init__("INVALID_ARGUMENTS", cause, "Add a server, or leave that client out.")


def plan_project(
    root: Path, *, clients: tuple[str, ...], everything: bool, agents: tuple[str, ...],
    mode: str | None, policy: Path | None, probes: bool, replaces: bool,
) -> Plan:  # fmt: skip
    """The plan sends the servers of `clients` through the proxy, and gives `agents` the hook."""
    plan = Plan(root)
    if clients or everything or not agents:
        found = chosen(plan, clients, everything)
        if missing := set(clients) - {config.client for config in found}:
            raise NoServers(min(missing))
        file = root / (policy or "handrail.yaml")
        plan.is_dry_run = route_servers(plan, found, file, mode, probes, replaces) == "dry-run"
        plan.needs_restart = bool(found)
        if found:
            # The mode was meant for the servers, and not for the hook as well.
            mode = None
        else:
            hint = " Add --all for those of your user." if configs(root) and not everything else ""
            plan.notes.append(f"No MCP servers were found for this project.{hint}")
    if agents:
        # The proxy's dry run and caps would stop a coding agent's every edit.
        shares = policy and root / policy in plan.texts
        file = root / (policy if policy and not shares else POLICY_NAMES[0])
        plan.texts[file] = coding_policy(file, mode, replaces)
        plan.needs_restart = True
        for agent in agents:
            install_hook(plan, agent, file)
    return plan
