"""A tool call as rules, executors, judges and approvers see it."""

from typing import Any

import msgspec


class CallContext(msgspec.Struct, frozen=True):
    """Where calls happen. The model has no say in it."""

    working_directory: str
    user: str = "developer"
    environment: str = "development"


class Action(msgspec.Struct):
    """`arguments` are JSON values under their canonical names: `path`, `content`, `cmd`, `url`."""

    tool: str
    capability: str | None
    arguments: dict[str, Any]
    context: CallContext
    agent_id: str = "agent"
    run_id: str = ""
    paths: tuple[str, ...] = ()
    """Every path argument, made absolute, with `~`, `..` and links resolved."""
