"""What a server adds to a model call.

Nobody guards the client's tools, so their calls are judged here. And the next request may reach
another process, so what it needs to know of this one goes in the store.
"""

from functools import partial

from handrail.engine.conversation import Conversation
from handrail.engine.model.call import ModelOptions
from handrail.server.gateway import ownership
from handrail.server.gateway.callers import Caller
from handrail.server.gateway.permits import ReplyJudge
from handrail.server.gateway.service import Service
from handrail.server.gateway.signed import StoredSignedTexts
from handrail.server.gateway.waiting_replies import RawReply, WaitingReply
from handrail.steps import Steps
from handrail.wire.routes import Route


class GatewayCall:
    """The steps of `model` that the gateway adds to. For the others, use `model` itself."""

    def __init__(
        self, service: Service, caller: Caller, route: Route, upstream: str, path: str
    ) -> None:
        self._engine, self._caller, self._target = service.engine, caller, f"{upstream}{path}"
        conversation = caller.conversation
        signed = StoredSignedTexts(service.engine, conversation.id.agent, upstream)
        # No option refers back to this, so a call is freed without the garbage collector.
        self._judge = ReplyJudge(conversation)
        options = ModelOptions(
            service.checks,
            is_gated=lambda tool: True,
            judge_calls=self._judge,
            upstream=upstream,
            shares_account=caller.agent is not None,
            signed=signed,
            clearance=caller.clearance,
            pay=service.charge,
            on_finish=partial(_store_for_next_request, conversation, signed),
        )
        self.model = conversation.model_call(route, options)
        self.kept: RawReply | None = None
        """Set by `request` if the provider has answered this before. Then call `replay`."""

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
            self._judge.keeper = WaitingReply(engine, self._caller, self._target, data, sent)
            self.kept = yield from self._judge.keeper.take()
        if not self.kept:
            yield from model.start()
        return sent

    def withdraw(self) -> Steps[None]:
        """The client left before anything was sent. A kept reply waits for its next try."""
        self.model.withdraw()
        if self._judge.keeper and self.kept:
            yield from self._judge.keeper.put(self.kept)
        yield from self.model.finish()

    def collect(self, chunk: bytes) -> None:
        """Like `ModelCall.collect`."""
        self.model.collect(chunk)
        if self._judge.keeper:
            self._judge.raw.add(chunk)

    def push(self, chunk: bytes | None) -> Steps[bytes]:
        """Like `ModelCall.push`."""
        if chunk and self._judge.keeper:
            self._judge.raw.is_stream = True
            self._judge.raw.add(chunk)
        return self.model.push(chunk)

    def replay(self, kept: RawReply, data: bytes) -> Steps[bytes]:
        """The kept reply, whose bytes are `data`, judged again. None of it goes unless all does."""
        model, self._judge.raw = self.model, kept
        model.replay()
        if not kept.is_stream:
            model.collect(data)
            return (yield from model.reply())
        events = yield from model.push(data)
        return events if model.is_over else events + (yield from model.push(None))


def _store_for_next_request(conversation: Conversation, signed: StoredSignedTexts) -> Steps[None]:
    if signed.arrived:
        yield from signed.save()
    if conversation.is_session:
        yield from conversation.store_history()
