"""Runs a call through the guard, and puts a request for approval to the person at the client."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from mcp.shared.exceptions import MCPError

from handrail.calls import approvals
from handrail.calls.approvals import Request
from handrail.calls.tool import Tool
from handrail.engine import operator
from handrail.engine.tool.call import CallResult
from handrail.errors import ApprovalPending, GuardError, denied
from handrail.integrations.mcp.forms import agrees_in, form_for
from handrail.server.proxy.caller import Caller
from handrail.server.proxy.peer import log
from handrail.server.proxy.protocol import MAY_HAVE_RUN, Json
from handrail.server.proxy.runs import Runs
from handrail.steps import arun

# Results are indexed while the next call is with its upstream, or failing that after this long.
_LULL_S = 0.05


async def run_guarded(
    runs: Runs,
    caller: Caller,
    tool: Tool,
    arguments: Json,
    send: Callable[[Json], Awaitable[Json]],
    upstream: str,
) -> CallResult:
    run, sending = caller.run, None

    async def execute(permitted: Json) -> Json:
        nonlocal sending
        sending = asyncio.current_task()
        run.store_results(0)
        try:
            return await send(permitted)
        except asyncio.CancelledError:
            raise denied("The client cancelled the call.", MAY_HAVE_RUN, "CANCELLED") from None
        finally:
            sending = None

    await run.note_activity()
    await run.recognise_placeholders(arguments)
    try:
        while True:
            result = await run.session.arun(tool, arguments, execute, upstream=upstream)
            run.store_results(_LULL_S)
            if not (
                isinstance(result.error, ApprovalPending)
                and await _ask_client(runs, caller, result.error.request_id)
            ):
                return result
    except asyncio.CancelledError:
        # The guard lets a started tool run on, but the upstream should hear of it.
        if sending:
            sending.cancel()
        raise


async def _ask_client(runs: Runs, caller: Caller, request_id: str) -> bool:
    """Whether the request is now decided. If not, it stays in the queue."""
    runtime, by = runs.runtime, f"user of the MCP client ({caller.run.session.agent_id})"
    if runs.policy.proxy.client_approval and caller.shows_forms:
        with suppress(MCPError, GuardError):
            request = await arun(
                runtime.read(lambda rows: approvals.get(rows, request_id, time.time()))
            )
            if not request.strong and (agrees := await _agrees(caller, request)) is not None:
                decide = approvals.approve if agrees else approvals.deny
                # Somebody else may have decided meanwhile, and then that stands.
                with suppress(GuardError):
                    await arun(
                        operator.decide(
                            runtime, lambda rows, now: decide(rows, request_id, now, by, None)
                        )
                    )
                return True
    log.warning("A call waits for a person. To allow it: handrail approve %s", request_id)
    return False


async def _agrees(caller: Caller, request: Request) -> bool | None:
    return agrees_in((await caller.ask({request.id: form_for(request)}))[request.id])
