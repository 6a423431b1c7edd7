"""The `handrail` command. It exits with 0 for yes, 1 for no and 2 when it cannot tell."""

import os
import sys
from importlib import import_module
from typing import Any

import click

from handrail.errors import GuardError

# Each module is imported only when one of its commands runs.
_MODULES = {
    "demo": ["demo"],
    "init": ["init"],
    "proxy": ["proxy", "tools"],
    "hook": ["hook"],
    "gateway": ["gateway"],
    "dashboard": ["dashboard"],
    "scan": ["scan"],
    "eval": ["eval"],
    "log": ["verify", "logs", "inspect", "report", "diff"],
    "control": ["status", "kill", "resume", "release"],
    "approvals": ["approvals", "approve", "deny"],
    "passages": ["passages"],
    "identities": ["approvers", "key"],
    "policies": ["check-policy", "explain", "starter", "schema"],
    "permission_diff": ["permission-diff"],
    "replay": ["replay"],
    "models": ["models"],
}
_HOMES = {command: module for module, commands in _MODULES.items() for command in commands}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_HOMES)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _HOMES:
            return None
        command: click.Command = getattr(
            import_module(f"handrail.cli.{_HOMES[name]}"), name.replace("-", "_")
        )
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # The reader, such as `head`, has had enough.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (GuardError, OSError) as error:
            from handrail.audit.rendering import printable

            lines = str(error).split("\n")
            click.echo("Error: " + "\n".join(map(printable, lines)), err=True)
        raise SystemExit(2)


@click.group(cls=_Commands)
@click.version_option(package_name="handrail")
def main() -> None:
    """Guard an AI agent's model calls and tool calls."""
