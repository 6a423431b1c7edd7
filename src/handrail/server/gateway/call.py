"""A model call through the gateway, which adds to `guard.wrap`'s what a server must.

Nobody guards the client's tools, so their calls are judged here. And the next request may reach
another process, so what it needs to know of this one goes in the store.
"""

from collections.abc import Sequence

from handrail.audit.entries import shown_name
from handrail.calls.caps import Budget
from handrail.engine.model.call import ModelCall
from handrail.engine.model.spend import Payer
from handrail.errors import ApprovalPending, GuardError
from handrail.server.gateway import loops, ownership
from handrail.server.gateway.callers import Caller
from handrail.server.gateway.held_replies import ParkingPlace, Recording
from handrail.server.gateway.ownership import Held
from handrail.server.gateway.permits import permit
from handrail.server.gateway.service import Service
from handrail.server.gateway.signed import StoredSignedTexts
from handrail.steps import Steps
from handrail.wire import bodies
from handrail.wire.codec import Usage
from handrail.wire.history import ProposedCall
from handrail.wire.reply import well_formed
from handrail.wire.routes import Route
from handrail.wire.slots import Json, Origin
from handrail.wire.sse import Frame
from handrail.wire.tool_calls import ToolCall, call_finder


class GatewayCall(ModelCall):
    _holds_frames = True

    def __init__(
        self, service: Service, caller: Caller, route: Route, upstream: str, path: str
    ) -> None:
        super().__init__(
            service.engine._services, caller.conversation._run, route, lambda tool: True
        )
        self._service, self._caller, self._upstream, self._path = service, caller, upstream, path
        self._runtime, self._finder = service.runtime, call_finder(route.codec)
        self.parked: Recording | None = None
        """Set by `request` if the provider has answered this before. Then call `replay`."""
        self.held_bytes = 0
        """Of the events that wait, from a stream's first tool call to its end."""
        self._request = b""
        self._earlier = Held(caller.conversation.id.agent)
        self._place: ParkingPlace | None = None
        self._recording: Recording | None = None
        self._past: list[loops.PastCall] | None = None
        self._frames_seen = self._calls_seen = 0
        self._has_client = True
        self._signed = StoredSignedTexts(self._runtime, caller.conversation.id.agent, upstream)
        self._exchange.signed = self._signed

    @property
    def is_paid_for(self) -> bool:
        return self._spend is not None

    @property
    def heartbeat(self) -> bytes:
        """Gemini's SDK takes a comment for an error."""
        return b"\n" if self._codec.provider == "google" else b":\n\n"

    def error_event(self, error: GuardError) -> bytes:
        return bytes(self._codec.error_frame(error))

    def request(self, data: bytes) -> Steps[bytes]:
        self._request = data
        yield from self._service.engine.key()
        sent = yield from super().request(data)
        # Each call is noted as it is judged, with the arguments that the client would get.
        self._exchange.on_call = None
        if self._finder and not self.is_over and self._codec.definitions(self._body):
            target = f"{self._upstream}{self._path}"
            self._place = ParkingPlace(self._runtime, self._caller, target, data, sent)
            self.parked = yield from self._place.take()
            self._recording = self.parked or Recording()
        return sent

    def withdraw(self) -> Steps[None]:
        """The client left before anything was sent. A parked reply waits for its next try."""
        self._is_sent = False
        if self._place and self.parked:
            yield from self._place.put(self.parked)
        yield from self.finish()

    def lose_client(self) -> None:
        """Calls that nobody will run must not be counted, or a retry would pay for them twice."""
        self._has_client, self._finder = False, None

    def collect(self, chunk: bytes) -> None:
        super().collect(chunk)
        if self._recording and not self.parked:
            self._recording.add(chunk)

    def push(self, chunk: bytes | None) -> Steps[bytes]:
        if chunk and self._recording and not self.parked:
            self._recording.is_stream = True
            self._recording.add(chunk)
        return super().push(chunk)

    def replay(self, data: bytes) -> Steps[bytes]:
        """The parked reply, judged again. None of it goes unless all of it does."""
        if not (self.parked and self.parked.is_stream):
            self.collect(data)
            return (yield from self.reply(True))
        self.accept()
        events = yield from self.push(data)
        return events if self.is_over else events + (yield from self.push(None))

    def _payer(self) -> Steps[Payer]:
        yield from ()
        agent = self._caller.agent
        return Payer(
            self._runtime.default_standing._replace(
                agent=agent,
                mode=(agent and agent.mode) or self._runtime.mode,
                budget=Budget.of(self._runtime.policy.caps, agent),
            ),
            self._service.charge,
        )

    def _check_sendable(self, data: bytes) -> Steps[None]:
        # Only through a route that passes unread can an agent store a file.
        if self._caller.agent and self._runtime.policy.passthrough.routes:
            yield from ownership.check_named(self._runtime, self._caller, data)

    def _billed(self, reported: Usage | None, error: BaseException | None) -> Usage:
        return Usage() if self.parked else super()._billed(reported, error)

    def _can_be_answer(self, error: GuardError) -> bool:
        is_for_a_tool = "tool" in error.details or isinstance(error, ApprovalPending)
        return is_for_a_tool or super()._can_be_answer(error)

    def _noted(self) -> Json:
        replayed = {"replayed": True, "tokens": {"input": 0, "output": 0}} if self.parked else {}
        return {"upstream": self._upstream, **replayed}

    def _recall(self, references: Sequence[str]) -> Steps[dict[str, str]]:
        known = yield from ownership.recall(self._runtime, self._caller, references)
        self._earlier = known[0] or self._earlier
        return self._earlier.tools

    def _remember(self, history_ids: Sequence[str]) -> Steps[None]:
        agent = self._earlier.agent
        calls = self._past_calls() if self._earlier.calls else self._past or []
        calls = calls[-self._runtime.policy.loop.window :]
        record = Held(agent, self._exchange.called or self._earlier.tools, calls)
        return ownership.keep(self._runtime, self._caller, dict.fromkeys(history_ids, record))

    def finish(self, error: BaseException | None = None, outcome: str = "cancelled") -> Steps[None]:
        yield from super().finish(error, outcome if self._has_client else "cancelled")
        if self._signed.arrived:
            yield from self._signed.save()
        yield from self._caller.conversation.store_history()

    def _cleared(self, body: Json) -> Steps[bytes]:
        data = bodies.dump(body)
        if self._finder and self._finder.sign.search(data) and (yield from self._judge([body])):
            return bodies.dump(body)
        return data

    def _may_release(self, is_over: bool) -> Steps[bool]:
        """Calls wait for the end, so that a client gets all of a reply's calls or none."""
        held, finder = self._held, self._finder
        new = [frame.data for frame in held[self._frames_seen :] if frame.data]
        if self.held_bytes or (finder and any(map(finder.sign.search, new))):
            self.held_bytes += sum(map(len, new))
            if self.held_bytes > bodies.MAX_BODY_BYTES:
                raise bodies.too_large()
        is_clear = (yield from super()._may_release(is_over)) and (is_over or not self.held_bytes)
        self._frames_seen = 0 if is_clear else len(held)
        if is_clear and self.held_bytes:
            places = [n for n, frame in enumerate(held) if frame.data and frame.data[:1] == b"{"]
            events = [bodies.load(held[n].data or b"") for n in places]
            if (yield from self._judge(events)):
                for place, event in zip(places, events, strict=True):
                    held[place] = Frame(held[place].head, bodies.dump(event))
            self.held_bytes = 0
        return is_clear

    def _judge(self, events: list[Json]) -> Steps[bool]:
        """Whether any call was edited. Every approval that the reply needs is asked for at once."""
        with well_formed():
            calls = list(self._finder.calls(events)) if self._finder else []
            proposed = [call.arguments for call in calls]
        permitted = self._recording.permitted if self._recording else {}
        waiting: list[ApprovalPending] = []
        is_edited = False
        try:
            for call, arguments in zip(calls, proposed, strict=True):
                place, self._calls_seen = self._calls_seen, self._calls_seen + 1
                try:
                    if place not in permitted:
                        permitted[place] = yield from self._permit(call, arguments)
                except ApprovalPending as pending:
                    waiting.append(pending)
                    continue
                if permitted[place] != arguments or call.has_other_spellings:
                    call.set(permitted[place])
                    is_edited = True
                past = loops.past_call(self._runtime, call.name, call.id, permitted[place])
                self._past_calls().append(past)
            if waiting:
                raise _awaiting(waiting)
        except GuardError as error:
            if error.retryable and self._place and self._recording:
                yield from self._place.put(self._recording)
            raise
        return is_edited

    def _permit(self, call: ToolCall, arguments: Json) -> Steps[Json]:
        if self._flow:
            yield from self._flow.note_call(ProposedCall(Origin("call", tool=call.name), arguments))
        window = loops.window_of(self._runtime, self._past_calls())
        result = yield from permit(self._caller.conversation, call.name, arguments, window)
        if error := result.error:
            error.details["tool"] = shown_name(call.name)
            raise error
        allowed: Json = result.value
        return allowed

    def _past_calls(self) -> list[loops.PastCall]:
        if self._past is None:
            # Read afresh, because the request's own copy has been redacted.
            is_needed = self._runtime.breaks_loops
            slots = self._codec.request_slots(bodies.load(self._request)) if is_needed else []
            self._past = loops.calls_in_turn(self._runtime, slots, self._earlier.calls)
        return self._past


def _awaiting(waiting: list[ApprovalPending]) -> ApprovalPending:
    """Worded for the application, which repeats a request where a model would repeat a call."""
    causes = (f"'{one.details['tool']}', {one.request_id}: {one.cause}" for one in waiting)
    first = waiting[0]
    error = ApprovalPending(" ".join(causes), first.request_id, first.details["expiresAt"])
    error.fix = "Once it is approved, send the same request again to get this reply."
    error.args = (f"{error.cause} {error.fix}",)
    error.details["approvalIds"] = [one.request_id for one in waiting]
    return error
