"""Puts the tool calls that the client will run through the tool pipeline."""

from handrail.audit.entries import shown_name
from handrail.calls.state import Run
from handrail.content.passages import Lookalikes
from handrail.engine.conversation import Conversation
from handrail.engine.model.call import PastCalls
from handrail.engine.outcomes import CallResult
from handrail.errors import ApprovalPending, GuardError, denied
from handrail.server.gateway import metrics
from handrail.server.gateway.waiting_replies import RawReply, WaitingReply
from handrail.steps import Steps
from handrail.wire.slots import Json
from handrail.wire.tool_calls import ToolCall


def permit(
    conversation: Conversation,
    tool: str,
    arguments: Json,
    loop_window: Run | None,
    lookalikes: Lookalikes = (),
) -> Steps[CallResult]:
    """The call may run, with the arguments in `.value`, unless the result has an `.error`."""
    call = conversation.permit(tool, arguments, loop_window=loop_window, lookalikes=lookalikes)
    result = yield from call.run()
    metrics.TOOL_CALLS.labels(result.outcome).inc()
    if result.faked:
        # The client would really run it, and no made-up result can be handed to its model.
        cause = f"'{result.entry['tool']}' was logged and withheld, because this is a dry run."
        result.ok, result.error = False, denied(cause, "Set mode to enforce to run it.", "DRY_RUN")
    return result


class ReplyJudge:
    """Permits the calls of one reply, and keeps the reply if it may pass on a later try."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation, self._calls_seen = conversation, 0
        self.keeper: WaitingReply | None = None
        """Set for a request that offers tools."""
        self.raw = RawReply()

    def __call__(
        self, calls: list[ToolCall], past: PastCalls, lookalikes: Lookalikes
    ) -> Steps[bool]:
        """Whether any was edited. Every approval that the reply needs is asked for at once."""
        permitted, conversation = self.raw.permitted, self._conversation
        waiting: list[ApprovalPending] = []
        is_edited = False
        try:
            for call in calls:
                place, self._calls_seen = self._calls_seen, self._calls_seen + 1
                if place not in permitted:
                    result = yield from permit(
                        conversation, call.name, call.arguments, past.window(call), lookalikes
                    )
                    if error := result.error:
                        error.details["tool"] = shown_name(call.name)
                        if not isinstance(error, ApprovalPending):
                            raise error
                        waiting.append(error)
                        continue
                    permitted[place] = result.value
                if permitted[place] != call.arguments or call.has_other_spellings:
                    call.set(permitted[place])
                    is_edited = True
                past.add(call.name, call.id, permitted[place])
            if waiting:
                raise _awaiting(waiting)
        except GuardError as error:
            if error.retryable and self.keeper:
                yield from self.keeper.put(self.raw)
            raise
        return is_edited


def _awaiting(waiting: list[ApprovalPending]) -> ApprovalPending:
    """Worded for the application, which repeats a request where a model would repeat a call."""
    causes = (f"'{one.details['tool']}', {one.request_id}: {one.cause}" for one in waiting)
    first = waiting[0]
    error = ApprovalPending(" ".join(causes), first.request_id, first.details["expiresAt"])
    error.fix = "Once it is approved, send the same request again to get this reply."
    error.args = (f"{error.cause} {error.fix}",)
    error.details["approvalIds"] = [one.request_id for one in waiting]
    return error
