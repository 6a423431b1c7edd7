"""The call whose tool is running now.

A registered tool that a framework calls for an admitted call is not judged a second time.
"""

from collections.abc import Callable
from contextvars import ContextVar
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

import msgspec

from handrail.calls.action import Action
from handrail.calls.roles import Targets
from handrail.engine.local_run import LocalRun
from handrail.engine.tool.registry import Registered


class Arguments(NamedTuple):
    """A call's arguments, restored and validated."""

    values: dict[str, Any]
    """As JSON values, under the tool's own names."""
    keywords: dict[str, Any]
    """As a registered function takes them."""
    action: Action
    targets: Targets


class Running(msgspec.Struct):
    call: object
    run: LocalRun
    awaited: tuple[Registered, Arguments] | None = None
    """The registered tool that the host's own way of running the call may reach."""
    has_reached_tool: bool = False
    tool_error: Exception | None = None
    """What the registered tool raised. Some frameworks turn that into a result."""


RUNNING: ContextVar[Running | None] = ContextVar("handrail_running", default=None)


def is_inside_tool(run: LocalRun) -> bool:
    running = RUNNING.get()
    return running is not None and running.run is run


def own_work(
    registered: Registered, arguments: Arguments, instance: tuple[Any, ...]
) -> Callable[[], Any]:
    if registered.executor:
        return partial(registered.executor.execute, deepcopy(arguments.action))
    return partial(registered.function, *instance, **arguments.keywords)


class Admitted(NamedTuple):
    """A registered tool's function, for a call that has passed the pipeline already."""

    running: Running
    work: Callable[[], Any]
    is_sync: bool

    @classmethod
    def take(
        cls, registered: Registered, given: dict[str, Any], instance: tuple[Any, ...]
    ) -> "Admitted | None":
        """Once, if the running call is to this tool with the arguments that were judged."""
        running = RUNNING.get()
        if not (running and running.awaited) or running.has_reached_tool:
            return None
        (awaited, arguments), defaults = running.awaited, registered.signature.defaults
        if awaited is not registered or defaults | given != defaults | arguments.keywords:
            return None
        running.has_reached_tool = True
        return cls(running, own_work(registered, arguments, instance), bool(registered.executor))

    def run(self) -> Any:
        try:
            return self.work()
        except Exception as error:
            self.running.tool_error = error
            raise

    async def arun(self) -> Any:
        if self.is_sync:
            import asyncio

            return await asyncio.to_thread(self.run)
        try:
            return await self.work()
        except Exception as error:
            self.running.tool_error = error
            raise
