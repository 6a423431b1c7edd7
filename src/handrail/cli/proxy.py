"""The MCP proxy, and a look at the tools behind it."""

import gc
import logging
import sys
from typing import TYPE_CHECKING, get_args

import click

from handrail.audit.rendering import printable
from handrail.calls.agents import UNNAMED_AGENT
from handrail.cli.common import POLICY_HELP, console, json_option, policy_file, show
from handrail.errors import PolicyError
from handrail.extras import needs
from handrail.policy import Policy
from handrail.policy.operations import Mode
from handrail.policy.proxy import Upstream
from handrail.policy.salvage import load_upstreams
from handrail.steps import run

if TYPE_CHECKING:
    from handrail.server.proxy.pins import Pin

_policy_option = click.option("--policy", "path", metavar="FILE", help=POLICY_HELP)
_upstream_option = click.option(
    "--upstream", "names", metavar="NAME", multiple=True, help="Only this upstream. Repeatable."
)


@click.command()
@click.option("--http", is_flag=True, help="Serve Streamable HTTP at /mcp instead of stdio.")
@click.option("--host", default="127.0.0.1", show_default=True, help="Any other needs agent keys.")
@click.option("--port", type=click.IntRange(0, 65535), default=8788, show_default=True)
@click.option("--agent", default=UNNAMED_AGENT, help="The agent that a client with no key acts as.")
@click.option("--run-id", metavar="ID", help="The run of calls that name none.")
@click.option("--mode", type=click.Choice(get_args(Mode)), help="Overrides the policy's.")
@_upstream_option
@_policy_option
def proxy(
    http: bool,
    host: str,
    port: int,
    agent: str,
    run_id: str | None,
    mode: Mode | None,
    names: tuple[str, ...],
    path: str | None,
) -> None:
    """Guard the MCP servers in the policy's `upstreams`."""
    policy, served = _load(path, names)
    with needs("mcp"):
        import uvloop

        from handrail.server.proxy.runs import Runs
        from handrail.server.proxy.stdio import serve_stdio

    _log_to_stderr()
    runs = Runs(policy, mode, run_id, are_shared=bool(names))
    runs.find(agent)
    if runs.engine.mode == "dry-run":
        click.echo("handrail: dry run, so writes are faked. Go live with mode: enforce.", err=True)
    # What is loaded by now stays for good, and a collection that walked it would stall a call.
    gc.freeze()
    gc.enable()
    if http:
        from handrail.server.proxy.http import serve_http

        uvloop.run(serve_http(runs, served, agent, host, port))
    else:
        uvloop.run(serve_stdio(runs, served, agent))


@click.command()
@click.option("--accept", metavar="TOOL", help="Show a quarantined tool's change, and release it.")
@click.option("--yes", is_flag=True, help="With --accept, do not ask.")
@json_option
@_upstream_option
@_policy_option
def tools(
    accept: str | None, yes: bool, as_json: bool, names: tuple[str, ...], path: str | None
) -> None:
    """List the upstreams' tools: class, reason and screening result.

    Exits with 1 if a tool is in quarantine or an upstream does not answer.
    """
    import asyncio
    import getpass

    policy, served = _load(path, names)
    with needs("mcp"):
        from handrail.server.proxy import pins
        from handrail.server.proxy.inventory import take_inventory
        from handrail.server.proxy.runs import Runs

    _log_to_stderr()
    runs = Runs(policy)
    if accept:
        pin = pins.named(accept, runs.engine.store.read(pins.held), served)
        _show_difference(pin)
        if yes or click.confirm("Let agents use this definition?"):
            run(pins.accept(runs.operator, pin, getpass.getuser()))
            click.echo("Accepted.")
            return
        sys.exit(1)
    listed, held, silent = asyncio.run(take_inventory(runs, served))
    columns = "name", "upstream", "class", "reason", "policy", "screening"
    titles = "Tool", "Upstream", "Class", "Why", "Policy", "Screening"
    rows = [[tool[column] for column in columns] for tool in listed]
    show(as_json, listed, titles, rows, "No upstream offered a tool.")
    for pin in () if as_json else held:
        _show_difference(pin)
        click.echo(f"Release it with: handrail tools --accept {_word(pin)}\n")
    for name in silent:
        click.echo(f"The upstream '{name}' did not list its tools.", err=True)
    sys.exit(bool(held or silent))


def _load(path: str | None, names: tuple[str, ...]) -> tuple[Policy, list[Upstream]]:
    file = policy_file(path)
    if file is None:
        raise PolicyError(
            "There is no handrail.yaml here.", "Run `handrail init`, or pass --policy."
        )
    return load_upstreams(file, names)


def _log_to_stderr() -> None:
    logging.basicConfig(format="handrail: %(message)s")
    # The SDK quotes the messages that it cannot read.
    logging.getLogger("mcp").setLevel(logging.CRITICAL)


def _word(pin: "Pin") -> str:
    import shlex

    return shlex.quote(printable(f"{pin.upstream}/{pin.tool}"))


def _show_difference(pin: "Pin") -> None:
    out = console()
    out.print(f"{_word(pin)}: {printable(pin.hold and pin.hold.reason)}", style="bold")
    for line in pin.difference():
        out.print(printable(line), style={"+": "green", "-": "red"}.get(line[0]), soft_wrap=True)
