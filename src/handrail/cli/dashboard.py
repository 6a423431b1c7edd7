"""The command that serves the dashboard."""

import sys
from contextlib import suppress

import click

from handrail.cli.common import policy_option
from handrail.engine.operator import Operator
from handrail.policy import Policy


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=8765, show_default=True, type=click.IntRange(0, 65535))
@click.option("--secure-cookies", is_flag=True, help="Send the login cookie over HTTPS alone.")
@click.option("--link", is_flag=True, help="Print a login link even if this is not a terminal.")
@policy_option
def dashboard(host: str, port: int, secure_cookies: bool, link: bool, policy: Policy) -> None:
    """Approve calls and follow runs in a browser."""
    from handrail.server.dashboard import Dashboard
    from handrail.server.origins import is_loopback

    with Dashboard(Operator.of(policy), host, port, secure_cookies) as served:
        if not is_loopback(host) and not secure_cookies:
            click.echo("Warning: this is plain HTTP. Put a proxy with TLS in front.", err=True)
        with suppress(KeyboardInterrupt):
            served.announce(sys.stdout, link)
            served.wait()
