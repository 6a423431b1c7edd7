"""A registered tool that a framework calls for a call that has been admitted is not judged again."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

from handrail.engine.scope import EXECUTING
from handrail.engine.tool.call import Call
from handrail.engine.tool.registry import Registered


def own_work(call: Call, registered: Registered, instance: tuple[Any, ...]) -> Callable[[], Any]:
    if registered.executor:
        return partial(registered.executor.execute, deepcopy(call.action))
    return partial(registered.function, *instance, **call.keywords)


def take_over(registered: Registered, arguments: dict[str, Any]) -> Call | None:
    """The call in progress, once, if it is to this tool with the arguments that were judged."""
    call = EXECUTING.get()
    if not (call and call.execute and call.registered is registered) or call.is_taken_over:
        return None
    defaults = registered.signature.defaults
    if defaults | arguments != defaults | call.keywords:
        return None
    call.is_taken_over = True
    return call


def run_own(call: Call, registered: Registered, instance: tuple[Any, ...]) -> Any:
    try:
        return own_work(call, registered, instance)()
    except Exception as error:
        call.own_error = error
        raise


async def arun_own(call: Call, registered: Registered, instance: tuple[Any, ...]) -> Any:
    if registered.executor:
        import asyncio

        return await asyncio.to_thread(run_own, call, registered, instance)
    try:
        return await own_work(call, registered, instance)()
    except Exception as error:
        call.own_error = error
        raise
