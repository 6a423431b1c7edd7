"""The `handrail` command's entry."""

import gc
import os
import sys


def main() -> None:
    if sys.argv[1:2] == ["hook"]:
        _hook(sys.argv[2:])
    else:
        if sys.argv[1:2] == ["proxy"]:
            # Collections during its imports would take a sixth of its start. It turns this back on.
            gc.disable()
        _any_command()


def _any_command() -> None:
    from handrail import cli

    cli.main()


def _hook(words: list[str]) -> None:
    """An agent waits for this twice at every step, and must hear of any failure, even to import."""
    from handrail.integrations.hook.process import AGENTS, blocking_on_failure, serve

    # The process is too short-lived to gain from collecting garbage, or from pydantic's plugins.
    gc.disable()
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"
    with blocking_on_failure():
        match words:
            case [agent] if agent in AGENTS:
                serve(agent)
            case [agent, "--policy", policy] if agent in AGENTS:
                serve(agent, policy)
            case _:
                _any_command()
    gc.freeze()


if __name__ == "__main__":
    main()
