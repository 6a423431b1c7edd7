"""Holds back a reply, or a stream's frames, until the bundle's checks and the judge of calls pass it."""

from handrail.engine.model.past_calls import PastCalls
from handrail.engine.model.progress import GuardedRequest, ModelContext
from handrail.steps import Steps
from handrail.wire.bodies import MAX_BODY_BYTES, dump, load, too_large
from handrail.wire.history import ProposedCall
from handrail.wire.reply import well_formed
from handrail.wire.slots import Json, Origin
from handrail.wire.sse import Frame
from handrail.wire.tool_calls import call_finder

_MOST_FRAMES = MAX_BODY_BYTES // 64


class Holdback:
    """For one reply that the content rules have passed."""

    def __init__(self, context: ModelContext, request: GuardedRequest) -> None:
        self._context, self._request, self._checks = context, request, context.checks
        self._judge_calls = context.options.judge_calls
        self._finder = call_finder(context.codec) if self._judge_calls else None
        self._frames_seen = 0
        self.past: PastCalls | None = None
        """Set by `past_calls`."""
        self.held_bytes = 0
        """Of the frames that wait, from a stream's first tool call to its end."""

    def stop_judging(self) -> None:
        """Let tool calls through uncounted, because nobody is left to run them."""
        self._finder = None

    def whole(self, body: Json) -> Steps[bytes]:
        """The reply as it is to go."""
        if self._checks:
            yield from self._checks.may_release(is_over=True)
        data = dump(body)
        if self._finder and self._finder.sign.search(data) and (yield from self._judge([body])):
            return dump(body)
        return data

    def may_go(self, held: list[Frame], is_over: bool) -> Steps[bool]:
        """Calls wait for the end, so that a caller gets all of a reply's calls or none."""
        finder = self._finder
        new = [frame.data for frame in held[self._frames_seen :] if frame.data]
        if self.held_bytes or (finder and any(map(finder.sign.search, new))):
            self.held_bytes += sum(map(len, new))
            if self.held_bytes > MAX_BODY_BYTES:
                raise too_large()
        is_clear = not self._checks or (yield from self._checks.may_release(is_over))
        if not is_clear or (self.held_bytes and not is_over):
            if self._request.reply.characters > MAX_BODY_BYTES or len(held) > _MOST_FRAMES:
                raise too_large()
            self._frames_seen = len(held)
            return False
        if self.held_bytes:
            places = [n for n, frame in enumerate(held) if frame.data and frame.data[:1] == b"{"]
            events = [load(held[n].data or b"") for n in places]
            if (yield from self._judge(events)):
                for place, event in zip(places, events, strict=True):
                    held[place] = Frame(held[place].head, dump(event))
        self._frames_seen = self.held_bytes = 0
        return True

    def past_calls(self) -> Steps[PastCalls]:
        """The calls before this reply's, and those of this reply that have been judged."""
        if self.past is None:
            runtime, held = self._context.services.runtime, self._request.held
            self.past = PastCalls(
                runtime, (yield from runtime.unlock()), held.calls if held else ()
            )
            if runtime.breaks_loops:
                # Read afresh, because the request's own copy has been redacted.
                self.past.read(self._context.codec.request_slots(load(self._request.received)))
        return self.past

    def _judge(self, events: list[Json]) -> Steps[bool]:
        """Whether any call was edited."""
        with well_formed():
            calls = list(self._finder.calls(events)) if self._finder else []
            proposed = [ProposedCall(Origin("call", tool=own.name), own.arguments) for own in calls]
        if not (calls and self._judge_calls):
            return False
        if flow := self._request.flow:
            for call in proposed:
                yield from flow.note_call(call)
        past = yield from self.past_calls()
        return (yield from self._judge_calls(calls, past, self._context.exchange.lookalikes))
