"""Puts a tool call that the client will run through the tool pipeline."""

from handrail.calls.state import Run
from handrail.engine.conversation import Conversation
from handrail.engine.outcomes import CallResult
from handrail.errors import denied
from handrail.server.gateway import metrics
from handrail.steps import Steps
from handrail.wire.slots import Json


def permit(
    conversation: Conversation, tool: str, arguments: Json, loop_window: Run | None
) -> Steps[CallResult]:
    """The call may run, with the arguments in `.value`, unless the result has an `.error`."""
    result = yield from conversation.permit(tool, arguments, loop_window=loop_window).run()
    metrics.TOOL_CALLS.labels(result.outcome).inc()
    if result.faked:
        # The client would really run it, and no made-up result can be handed to its model.
        cause = f"'{result.entry['tool']}' was logged and withheld, because this is a dry run."
        result.ok, result.error = False, denied(cause, "Set mode to enforce to run it.", "DRY_RUN")
    return result
