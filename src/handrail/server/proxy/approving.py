"""Runs a call through the guard, and puts a request for approval to the person at the client."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from mcp.shared.exceptions import MCPError

from handrail.calls.approvals import Request
from handrail.calls.tool import Tool
from handrail.engine.outcomes import Asker, CallResult
from handrail.errors import GuardError, denied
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
    asker = None
    if runs.policy.proxy.client_approval and caller.shows_forms:
        asker = Asker(
            f"user of the MCP client ({run.conversation.id.agent})", partial(_agrees, caller)
        )
    call = run.conversation.host_call(tool, arguments, execute, upstream=upstream, for_model=True)
    try:
        result = await arun(call.run(asker))
    except asyncio.CancelledError:
        # The guard lets a started tool run on, but the upstream should hear of it.
        if sending:
            sending.cancel()
        raise
    run.store_results(_LULL_S)
    if result.pending:
        log.warning(
            "A call waits for a person. To allow it: handrail approve %s", result.pending.request_id
        )
    return result


async def _agrees(caller: Caller, request: Request) -> bool | None:
    with suppress(MCPError, GuardError):
        return agrees_in((await caller.ask({request.id: form_for(request)}))[request.id])
    return None
