"""`handrail demo`."""

import logging
import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

import click

from handrail.cli.common import console
from handrail.errors import GuardError
from handrail.extras import needs


@click.command()
@click.option(
    "--base-url", metavar="URL", help="An OpenAI-compatible API. Its key comes from OPENAI_API_KEY."
)
@click.option("--model", metavar="NAME", help="A real model to use instead of the scripted one.")
def demo(base_url: str | None, model: str | None) -> None:
    """Watch a guarded support agent handle a ticket with personal data and a planted instruction."""
    if base_url and not model:
        raise click.UsageError("--base-url needs --model.")
    with needs("openai"):
        import openai

    from handrail.cli.demo import display
    from handrail.tooling.demo import agent, controls, scripted_model

    out = console()
    with ExitStack() as stack:
        # The demo plays the approver itself.
        log = logging.getLogger("handrail")
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.ERROR)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = base_url if model else stack.enter_context(scripted_model.serve())
        api_key = (os.environ.get("OPENAI_API_KEY") if model else None) or "none"
        display.introduce(out, model, url)
        try:
            story = agent.handle_ticket(
                folder, url, model or "scripted", api_key, trust_env=bool(model)
            )
        except openai.APIError as error:
            raise GuardError(
                "UPSTREAM_ERROR",
                f"The model call failed: {error}",
                "Check --base-url, --model and OPENAI_API_KEY.",
            ) from None
        display.tell(out, story)
        display.list_controls(out, list(controls.exercise(folder)))
        display.show_log(out, *controls.forge_log(folder))
