"""What a server adds to a model call.

Nobody guards the client's tools, so their calls are judged here. And the next request may reach
another process, so what it needs to know of this one goes in the store.
"""

from handrail.audit.entries import shown_name
from handrail.engine.model.call import ModelOptions, PastCalls
from handrail.errors import ApprovalPending, GuardError
from handrail.server.gateway import ownership
from handrail.server.gateway.callers import Caller
from handrail.server.gateway.permits import permit
from handrail.server.gateway.service import Service
from handrail.server.gateway.signed import StoredSignedTexts
from handrail.server.gateway.waiting_replies import RawReply, WaitingReply
from handrail.steps import Steps
from handrail.wire.routes import Route
from handrail.wire.tool_calls import ToolCall


class GatewayCall:
    """The steps of `model` that the gateway adds to. For the others, use `model` itself."""

    def __init__(
        self, service: Service, caller: Caller, route: Route, upstream: str, path: str
    ) -> None:
        self._engine, self._caller, self._target = service.engine, caller, f"{upstream}{path}"
        self._signed = StoredSignedTexts(service.engine, caller.conversation.id.agent, upstream)
        options = ModelOptions(
            service.checks,
            is_gated=lambda tool: True,
            judge_calls=self._judge,
            upstream=upstream,
            shares_account=caller.agent is not None,
            signed=self._signed,
            clearance=caller.clearance,
            pay=service.charge,
            on_finish=self._store_for_next_request,
        )
        self.model = caller.conversation.model_call(route, options)
        self.kept: RawReply | None = None
        """Set by `request` if the provider has answered this before. Then call `replay`."""
        self._waiting: WaitingReply | None = None
        self._raw = RawReply()
        self._calls_seen = 0

    def request(self, data: bytes) -> Steps[bytes]:
        """Like `ModelCall.request`. A call that is to be sent is also started."""
        model, engine, agent = self.model, self._engine, self._caller.agent
        sent = yield from model.request(data)
        if model.is_over:
            return sent
        # Only through a route that passes unread can an agent store a file.
        if agent and engine.policy.passthrough.routes:
            yield from ownership.check_named(self._caller.conversation, sent)
        if model.offers_tools:
            self._waiting = WaitingReply(engine, self._caller, self._target, data, sent)
            self.kept = yield from self._waiting.take()
        if not self.kept:
            yield from model.start()
        return sent

    def withdraw(self) -> Steps[None]:
        """The client left before anything was sent. A kept reply waits for its next try."""
        self.model.withdraw()
        if self._waiting and self.kept:
            yield from self._waiting.put(self.kept)
        yield from self.model.finish()

    def collect(self, chunk: bytes) -> None:
        """Like `ModelCall.collect`."""
        self.model.collect(chunk)
        if self._waiting:
            self._raw.add(chunk)

    def push(self, chunk: bytes | None) -> Steps[bytes]:
        """Like `ModelCall.push`."""
        if chunk and self._waiting:
            self._raw.is_stream = True
            self._raw.add(chunk)
        return self.model.push(chunk)

    def replay(self, kept: RawReply, data: bytes) -> Steps[bytes]:
        """The kept reply, whose bytes are `data`, judged again. None of it goes unless all does."""
        model, self._raw = self.model, kept
        model.replay()
        if not kept.is_stream:
            model.collect(data)
            return (yield from model.reply())
        events = yield from model.push(data)
        return events if model.is_over else events + (yield from model.push(None))

    def _store_for_next_request(self) -> Steps[None]:
        if self._signed.arrived:
            yield from self._signed.save()
        if self._caller.conversation.is_session:
            yield from self._caller.conversation.store_history()

    def _judge(self, calls: list[ToolCall], past: PastCalls) -> Steps[bool]:
        """Every approval that the reply needs is asked for at once."""
        permitted, conversation = self._raw.permitted, self._caller.conversation
        waiting: list[ApprovalPending] = []
        is_edited = False
        try:
            for call in calls:
                place, self._calls_seen = self._calls_seen, self._calls_seen + 1
                if place not in permitted:
                    result = yield from permit(
                        conversation, call.name, call.arguments, past.window()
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
            if error.retryable and self._waiting:
                yield from self._waiting.put(self._raw)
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
