"""An HTTP client that guards model calls and hands them on to the user's own client.

The user's client does the sending, so its proxies, mounts, hooks and time-outs all still apply.
It may come from `httpx2` or `httpx`, whose classes have the same shape but cannot be mixed.
"""

import asyncio
import sys
from _thread import start_new_thread
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from types import ModuleType
from typing import Any

import msgspec

from handrail.engine.model.call import ModelCall
from handrail.errors import GuardError
from handrail.steps import Blocking, Steps, arun, run

BeginCall = Callable[[str, str], Steps[ModelCall | None]]
"""Takes a method and a path. None means that the route passes unread."""
Translate = Callable[[Exception], Exception]

# On a request, so that a client which one guard has wrapped twice is guarded once.
_GUARDED_BY = "handrail_guards"
_STALE_HEADERS = (b"content-length", b"content-encoding", b"transfer-encoding")


def guarded_http_client(inner: Any, begin: BeginCall, translate: Translate | None = None) -> Any:
    """A client like `inner`. `translate` gives a refusal the type that an SDK does not retry."""
    packages = (base.__module__.partition(".")[0] for base in type(inner).__mro__)
    httpx = sys.modules[next(name for name in packages if name in ("httpx", "httpx2"))]
    is_async = isinstance(inner, httpx.AsyncClient)
    base = httpx.AsyncBaseTransport if is_async else httpx.BaseTransport
    relay = _joined(_Relay, base)(inner, begin, httpx, translate)
    outer = (httpx.AsyncClient if is_async else httpx.Client)(
        transport=relay, timeout=inner.timeout, trust_env=False
    )
    # The relay is also the transport, for code that reaches past `send`.
    outer.build_request, outer.send = inner.build_request, relay.asend if is_async else relay.send
    return outer


@cache
def _joined(own: type, theirs: type) -> Any:
    return type(own.__name__, (own, theirs), {})


class _Relay:
    def __init__(
        self, inner: Any, begin: BeginCall, httpx: ModuleType, translate: Translate | None
    ) -> None:
        self._inner, self._begin, self._httpx, self._translate = inner, begin, httpx, translate
        self._is_async = isinstance(inner, httpx.AsyncClient)
        self._stream = _joined(
            _Stream, httpx.AsyncByteStream if self._is_async else httpx.SyncByteStream
        )

    def send(self, request: Any, *, stream: bool = False, **options: Any) -> Any:
        return run(self._send(request, stream, options))

    async def asend(self, request: Any, *, stream: bool = False, **options: Any) -> Any:
        return await arun(self._send(request, stream, options))

    def handle_request(self, request: Any) -> Any:
        return self.send(request, stream=True)

    async def handle_async_request(self, request: Any) -> Any:
        return await self.asend(request, stream=True)

    def close(self) -> None:
        self._inner.close()

    async def aclose(self) -> None:
        await self._inner.aclose()

    def _send(self, request: Any, stream: bool, options: dict[str, Any]) -> Steps[Any]:
        call = None
        try:
            call = yield from self._begin(request.method, request.url.path)
            if call is None or call.guard in request.extensions.get(_GUARDED_BY, ()):
                return (yield _either(lambda: self._inner.send(request, stream=stream, **options)))
            response = yield from self._exchange(call, request, options)
            if not (stream or response.is_closed):
                yield Blocking(response.read, twin=response.aread)
        except Exception as error:
            # A failure of the connection itself is the SDK's to handle.
            if self._translate and (isinstance(error, GuardError) or (call and call.is_over)):
                twin = self._translate(error)
                raise twin from twin.__cause__
            raise
        return response

    def _exchange(self, call: ModelCall, request: Any, options: dict[str, Any]) -> Steps[Any]:
        received = yield Blocking(request.read, twin=request.aread)
        upstream = None
        try:
            body = yield from call.request(received)
            if call.is_over:
                kind = "text/event-stream" if call.is_streamed else "application/json"
                headers = {"content-type": kind}
                return self._httpx.Response(200, headers=headers, content=body, request=request)
            guarded = self._with_body(request, body, call.guard)
            yield from call.start()
            upstream = yield _either(lambda: self._inner.send(guarded, stream=True, **options))
            call.accept(is_success := upstream.is_success)
            form = _Form.of(upstream)
            if is_success and form.is_events:
                content = {"stream": self._stream(call, upstream, form.is_raw, self._is_async)}
            else:
                parts = call, upstream, form.is_raw
                yield Blocking(partial(_collect, *parts), twin=partial(_acollect, *parts))
                content = {"content": (yield from call.reply())}
        except GeneratorExit:
            raise
        except BaseException as error:
            try:
                if upstream:
                    yield Blocking(upstream.close, twin=upstream.aclose)
            finally:
                yield from call.finish(error)
            raise
        response = self._httpx.Response(
            upstream.status_code,
            headers=form.headers,
            extensions=upstream.extensions,
            request=guarded,
            **content,
        )
        if "content" in content:
            response.elapsed = upstream.elapsed
        return response

    def _with_body(self, request: Any, body: bytes, guard: int) -> Any:
        headers = [pair for pair in request.headers.raw if pair[0].lower() not in _STALE_HEADERS]
        guards = (*request.extensions.get(_GUARDED_BY, ()), guard)
        guarded = self._httpx.Request(
            request.method,
            request.url,
            headers=[*headers, (b"Content-Length", b"%d" % len(body))],
            # Unlike `content`, this spares a second look at the headers.
            stream=self._httpx.ByteStream(body),
            extensions={**request.extensions, _GUARDED_BY: guards},
        )
        guarded.read()
        return guarded


class _Form(msgspec.Struct, frozen=True):
    """What a reply's headers say, from one pass over them."""

    headers: list[tuple[bytes, bytes]]
    """Those that still hold once its body has been decoded and edited."""
    is_events: bool
    is_raw: bool
    """Whether its raw stream can be read, which saves a layer of work on every chunk."""

    @classmethod
    def of(cls, upstream: Any) -> "_Form":
        # An event hook of the user's may have used the stream up.
        headers, is_events, is_raw = [], False, not upstream.is_stream_consumed
        for name, value in upstream.headers.raw:
            if (folded := name.lower()) in _STALE_HEADERS:
                is_raw &= folded != b"content-encoding"
            else:
                headers.append((name, value))
                is_events |= folded == b"content-type" and b"event-stream" in value
        return cls(headers, is_events, is_raw)


def _either(call: Callable[[], Any]) -> Blocking:
    """For a method that has the same name on sync and async clients."""
    return Blocking(call, twin=call)


def _collect(call: ModelCall, upstream: Any, is_raw: bool) -> None:
    for chunk in upstream.stream if is_raw else upstream.iter_bytes():
        call.collect(chunk)
    upstream.close()


async def _acollect(call: ModelCall, upstream: Any, is_raw: bool) -> None:
    async for chunk in upstream.stream if is_raw else upstream.aiter_bytes():
        call.collect(chunk)
    await upstream.aclose()


class _Stream:
    def __init__(self, call: ModelCall, upstream: Any, is_raw: bool, is_async: bool) -> None:
        self._call, self._upstream, self._is_raw = call, upstream, is_raw
        self._failure: Exception | None = None
        self._is_closed = False
        self._loop = asyncio.get_running_loop() if is_async else None

    def __del__(self) -> None:
        """A stream that is dropped unread must still give back its reservation."""
        if self._is_closed:
            return
        self._is_closed = True
        # Never inline: the collector may have interrupted code that holds the store's lock.
        with suppress(RuntimeError):
            if self._loop is None:
                start_new_thread(self.close, ())
            elif self._loop.is_closed():
                start_new_thread(run, (self._call.finish(),))
            else:
                asyncio.run_coroutine_threadsafe(self.aclose(), self._loop)

    def __iter__(self) -> Iterator[bytes]:
        try:
            for chunk in self._upstream.stream if self._is_raw else self._upstream.iter_bytes():
                if released := run(self._call.push(chunk)):
                    yield released
                if self._call.is_over:
                    return
            yield run(self._call.push(None))
        except Exception as error:
            self._failure = error
            raise
        finally:
            self.close()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in (
                self._upstream.stream if self._is_raw else self._upstream.aiter_bytes()
            ):
                if released := await arun(self._call.push(chunk)):
                    yield released
                if self._call.is_over:
                    return
            yield await arun(self._call.push(None))
        except Exception as error:
            self._failure = error
            raise
        finally:
            await self.aclose()

    def close(self) -> None:
        self._is_closed = True
        try:
            self._upstream.close()
        finally:
            run(self._call.finish(self._failure))

    async def aclose(self) -> None:
        self._is_closed = True
        try:
            await self._upstream.aclose()
        finally:
            await arun(self._call.finish(self._failure))
