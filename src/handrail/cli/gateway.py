"""The LLM gateway."""

import logging
import os
from contextlib import ExitStack
from functools import partial
from tempfile import TemporaryDirectory

import click

from handrail.cli.common import POLICY_HELP, policy_file
from handrail.extras import needs
from handrail.policy import load_policy, recommended_policy
from handrail.policy.gateway import ModelUpstream

_KEY_VARIABLE = "HANDRAIL_UPSTREAM_KEY"


@click.command()
@click.option("--upstream", metavar="URL", help="The provider. Default: the policy's upstreams.")
@click.option(
    "--key-env",
    metavar="VARIABLE",
    help=f"Holds the key for --upstream, for callers with agent keys. Default: {_KEY_VARIABLE}.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="Others need agent keys.")
@click.option("--port", type=click.IntRange(0, 65535), default=8080, show_default=True)
@click.option("--workers", type=click.IntRange(1, 256), default=1, help="Processes. Default: 1.")
@click.option(
    "--drain",
    type=click.FloatRange(0),
    default=25,
    metavar="SECONDS",
    help="How long requests may go on after SIGTERM. Default: 25.",
)
@click.option("--policy", metavar="FILE", help=POLICY_HELP)
def gateway(
    upstream: str | None, key_env: str | None, host: str, port: int, workers: int, drain: float,
    policy: str | None,
) -> None:  # fmt: skip
    """Guard the model calls of any client that is pointed here. SIGHUP reloads the policy."""
    if key_env and not upstream:
        raise click.UsageError("--key-env goes with --upstream. In the policy, write key_env.")
    file = policy_file(policy)
    load = partial(load_policy, file.absolute()) if file else recommended_policy
    logging.basicConfig(format="%(message)s")
    logging.getLogger("handrail").setLevel(logging.INFO)
    with ExitStack() as stack:
        if workers > 1:
            # Workers add up their metrics through files. The library reads this as it is imported.
            folder = stack.enter_context(TemporaryDirectory(prefix="handrail-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        with needs("gateway"):
            from handrail.checks.remote.client import client_for
            from handrail.server.gateway.processes import run_gateway
            from handrail.server.gateway.service import Options

        given = _upstream(upstream, key_env) if upstream else None
        run_gateway(Options(load, given, host, port, workers, drain, client_for))


def _upstream(url: str, key_env: str | None) -> ModelUpstream:
    key_env = key_env or (_KEY_VARIABLE if os.environ.get(_KEY_VARIABLE) else None)
    named = {"default": {"url": url, "key_env": key_env}}
    return load_policy({"gateway": {"upstreams": named}}).gateway.upstreams["default"]
