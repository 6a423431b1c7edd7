"""Puts a tool call that the client will run through the tool pipeline."""

from handrail.calls.state import Run
from handrail.engine.scope import Scope
from handrail.engine.tool.call import CallResult
from handrail.engine.tool.pipeline import guard_call
from handrail.errors import denied
from handrail.server.gateway import metrics
from handrail.server.gateway.service import Service
from handrail.steps import Steps
from handrail.wire.slots import Json


def permit(
    service: Service, scope: Scope, tool: str, arguments: Json, loop_window: Run | None
) -> Steps[CallResult]:
    """The call may run, with the arguments in `.value`, unless the result has an `.error`."""
    call = service.dispatcher.described(scope, tool, arguments, None, None)
    call.history = loop_window
    result = yield from guard_call(call)
    metrics.TOOL_CALLS.labels(result.outcome).inc()
    if result.faked:
        # The client would really run it, and no made-up result can be handed to its model.
        cause = f"'{result.entry['tool']}' was logged and withheld, because this is a dry run."
        result.ok, result.error = False, denied(cause, "Set mode to enforce to run it.", "DRY_RUN")
    return result
