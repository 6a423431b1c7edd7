"""Sends a request through the guard to its upstream. The person at the client may approve it."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from mcp.shared.exceptions import MCPError

from handrail.calls.tool import Tool
from handrail.engine.outcomes import CallResult
from handrail.errors import denied
from handrail.integrations.mcp.forms import asker_by_form, may_ask
from handrail.integrations.mcp.payloads import Payloads
from handrail.server.proxy.caller import Caller
from handrail.server.proxy.peer import log
from handrail.server.proxy.protocol import MAY_HAVE_RUN, Json, error_fields, error_from
from handrail.steps import arun

# Results are indexed while the next call is with its upstream, or failing that after this long.
_LULL_S = 0.05


class Forwarded(NamedTuple):
    result: CallResult
    received: Json | None
    """The upstream's own result, if it gave one."""
    refusal: Json | None
    """If the call was refused or failed, the error as a model may read it."""


async def forward(
    caller: Caller,
    tool: Tool,
    arguments: Json,
    send: Callable[[Json], Awaitable[Json]],
    upstream: str,
) -> Forwarded:
    """An upstream's protocol error takes the result rules, and is then raised again."""
    run, sending, received, error_code, payloads = caller.run, None, None, None, Payloads(None)

    async def execute(permitted: Json) -> Json:
        nonlocal sending, received, error_code, payloads
        sending = asyncio.current_task()
        run.store_results(0)
        try:
            received = await send(permitted)
        except MCPError as error:
            error_code = error.code
            return {"isError": True, **error_fields(error)}
        except asyncio.CancelledError:
            raise denied("The client cancelled the call.", MAY_HAVE_RUN, "CANCELLED") from None
        finally:
            sending = None
        payloads = Payloads(received, drops_copy=True)
        return received

    async def show_form(request_id: str, form: Json) -> Json:
        return (await caller.ask({request_id: form}))[request_id]

    await run.note_activity()
    asker = None
    if may_ask(run.policy, caller.capabilities):
        asker = asker_by_form(f"user of the MCP client ({run.conversation.id.agent})", show_form)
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
    if result.error and not result.is_error_result:
        # A reason may quote an argument, in which placeholders have been restored.
        return Forwarded(result, received, await run.show(tool.name, result.error.to_dict()))
    if not result.withheld_whole:
        if error_code is not None:
            raise error_from(result.tool_value | {"code": error_code})
        payloads.put_back(result.tool_value)
    return Forwarded(result, received, None)
