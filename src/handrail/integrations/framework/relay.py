"""Takes a framework's model call through the pipeline that `guard.wrap` uses, whole or streamed."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from pydantic_core import to_json

from handrail.engine.conversation import Conversation
from handrail.engine.core import SENDING
from handrail.engine.model.call import ModelOptions
from handrail.errors import unreadable
from handrail.integrations.framework.adapter import Adapter
from handrail.steps import Blocking, Steps, arun, run
from handrail.wire.bodies import load
from handrail.wire.codec import Codec
from handrail.wire.routes import Route
from handrail.wire.slots import Json
from handrail.wire.sse import FrameReader

_END: Any = object()


class Relay(ABC):
    """One model call. A subclass translates between the framework's objects and a codec's JSON."""

    def __init__(
        self,
        adapter: Adapter,
        conversation: Conversation,
        codec: Codec,
        is_gated: Callable[[str], bool],
    ) -> None:
        options = ModelOptions(adapter.engine.check_settings({}), is_gated)
        self._call = conversation.model_call(Route(codec), options)
        self._mark = adapter.engine
        self._frames = FrameReader()
        self.refusal: bytes | None = None
        """The reply, when the request was refused and the policy says to answer so."""

    @abstractmethod
    def request_body(self) -> Json:
        """The framework's request as the codec's JSON."""

    @abstractmethod
    def request_from(self, body: Json | None) -> Any:
        """The request to send. `body` is None if nothing in it changed."""

    @abstractmethod
    def reply_body(self, response: Any) -> Json:
        """A whole reply as the codec's JSON."""

    @abstractmethod
    def reply_from(self, body: Json | None) -> Any:
        """The reply to hand on. `body` is None if nothing in it changed."""

    @abstractmethod
    def event_bodies(self, event: Any) -> Iterable[Json]:
        """One event of a stream as the codec's events."""

    def last_bodies(self) -> Iterable[Json]:
        """The codec's events for the end of a stream."""
        return ()

    @abstractmethod
    def events_from(self, body: Json) -> Iterable[Any]:
        """The framework's events for one that has been guarded."""

    def guard_request(self, is_streamed: bool) -> Steps[Any]:
        """The request, guarded and on record, to send at once. None if there is a `refusal`."""
        call, sent = self._call, _encoded(self.request_body() | {"stream": is_streamed})
        try:
            data = yield from call.request(sent)
            if call.is_over:
                self.refusal = data
                return None
            request = self.request_from(None if data == sent else load(data))
            yield from call.start()
        except GeneratorExit:
            raise
        except BaseException as error:
            yield from call.finish(error)
            raise
        return request

    def whole(self, send: Callable[[Any], Any]) -> Steps[Any]:
        """`send` takes the request, and is async under the async driver."""
        call = self._call
        request = yield from self.guard_request(False)
        if self.refusal:
            return self.reply_from(load(self.refusal))
        try:
            with self.sending():
                response = yield Blocking(lambda: send(request), twin=lambda: send(request))
            call.accept()
            call.collect(received := _encoded(self.reply_body(response)))
            data = yield from call.reply()
        except GeneratorExit:
            raise
        except BaseException as error:
            yield from call.finish(error)
            raise
        return self.reply_from(None if data == received else load(data))

    def stream(self, send: Callable[[Any], Iterable[Any]]) -> Iterator[Any]:
        """The guarded events of the stream that `send` opens."""
        request = run(self.guard_request(True))
        if self.refusal:
            yield from self._events(self.refusal)
            return
        source, failure = None, None
        try:
            with self.sending():
                source = iter(send(request))
                event = next(source, _END)
            while True:
                yield from run(self._push(event))
                if event is _END or self._call.is_over:
                    return
                event = next(source, _END)
        except Exception as error:
            failure = error
            raise
        finally:
            try:
                run(self.finish(failure))
            finally:
                if close := getattr(source, "close", None):
                    close()

    async def astream(self, send: Callable[[Any], AsyncIterable[Any]]) -> AsyncGenerator[Any]:
        """The async form of `stream`."""
        request = await arun(self.guard_request(True))
        events = self.relayed(lambda: send(request))
        try:
            async for event in events:
                yield event
        finally:
            await events.aclose()

    async def relayed(self, start: Callable[[], AsyncIterable[Any]]) -> AsyncGenerator[Any]:
        """The reply to a request that `guard_request` has returned."""
        if self.refusal:
            for event in self._events(self.refusal):
                yield event
            return
        source, failure = None, None
        try:
            with self.sending():
                source = aiter(start())
                event = await anext(source, _END)
            while True:
                for released in await arun(self._push(event)):
                    yield released
                if event is _END or self._call.is_over:
                    return
                event = await anext(source, _END)
        except Exception as error:
            failure = error
            raise
        finally:
            try:
                await arun(self.finish(failure))
            finally:
                if close := getattr(source, "aclose", None):
                    await close()

    def finish(self, error: BaseException | None = None, outcome: str = "cancelled") -> Steps[None]:
        """Settle a call that may not have reached its end."""
        return self._call.finish(error, outcome)

    @contextmanager
    def sending(self) -> Iterator[None]:
        """A client that the same guard has wrapped does not judge this request again."""
        token = SENDING.set(self._mark)
        try:
            yield
        finally:
            SENDING.reset(token)

    def _push(self, event: Any) -> Steps[Iterator[Any]]:
        call = self._call
        call.accept()
        bodies = self.last_bodies() if event is _END else self.event_bodies(event)
        data = b"".join([b"data: %b\n\n" % _encoded(body) for body in bodies])
        released = (yield from call.push(data)) if data else b""
        if event is _END and not call.is_over:
            released += yield from call.push(None)
        return self._events(released)

    def _events(self, data: bytes) -> Iterator[Any]:
        """Lazy: making an event may change a response that the consumer also reads."""
        frames = self._frames.push(data) if data else ()
        return (event for frame in frames for event in self.events_from(load(frame.data or b"{}")))


def _encoded(body: Json) -> bytes:
    try:
        return to_json(body, fallback=str, bytes_mode="base64", inf_nan_mode="null")
    except ValueError:
        raise unreadable(
            "The conversation holds invalid Unicode, or data that refers to itself.",
            "Remove that from the messages.",
        ) from None
