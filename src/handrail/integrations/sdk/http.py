"""An HTTP client that guards model calls and hands them on to the user's own client.

The user's client does the sending, so its proxies, mounts, hooks and time-outs all still apply.
It may come from `httpx2` or `httpx`, whose classes have the same shape but cannot be mixed.
"""

import asyncio
import sys
from _thread import start_new_thread
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from functools import cache
from types import ModuleType
from typing import Any

from handrail.engine.model.call import ModelCall
from handrail.errors import GuardError
from handrail.steps import Blocking, Steps, arun, run

BeginCall = Callable[[str, str], ModelCall | None]
"""Takes a method and a path. None means that the route passes unread."""
Translate = Callable[[Exception], Exception]

# On a request, so that a client which one guard has wrapped twice is guarded once.
_GUARDED_BY = "handrail_guards"
_STALE_HEADERS = (b"content-length", b"content-encoding", b"transfer-encoding")


def guarded_http_client(inner: Any, begin: BeginCall, translate: Translate | None = None) -> Any:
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
            call = self._begin(request.method, request.url.path)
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
        httpx = self._httpx
        body = yield from call.request((yield Blocking(request.read, twin=request.aread)))
        if call.is_over:
            kind = "text/event-stream" if call.is_streamed else "application/json"
            return httpx.Response(
                200, headers={"content-type": kind}, content=body, request=request
            )
        guards = (*request.extensions.get(_GUARDED_BY, ()), call.guard)
        guarded = httpx.Request(
            request.method,
            request.url,
            headers=[*_fresh(request), (b"Content-Length", b"%d" % len(body))],
            # Unlike `content`, this spares a second look at the headers.
            stream=httpx.ByteStream(body),
            extensions={**request.extensions, _GUARDED_BY: guards},
        )
        guarded.read()
        upstream = None
        try:
            upstream = yield _either(lambda: self._inner.send(guarded, stream=True, **options))
            is_stream = upstream.is_success and "event-stream" in upstream.headers.get(
                "content-type", ""
            )
            if not is_stream:
                yield Blocking(
                    lambda: _collect(call, upstream), twin=lambda: _acollect(call, upstream)
                )
        except GeneratorExit:
            raise
        except BaseException as error:
            if upstream:
                yield Blocking(upstream.close, twin=upstream.aclose)
            yield from call.finish(error)
            raise
        if is_stream:
            call.accept()
            content = {"stream": self._stream(call, upstream, self._is_async)}
        else:
            content = {"content": (yield from call.reply(upstream.is_success))}
        response = httpx.Response(
            upstream.status_code,
            headers=_fresh(upstream),
            extensions=upstream.extensions,
            request=guarded,
            **content,
        )
        if not is_stream:
            response.elapsed = upstream.elapsed
        return response


def _either(call: Callable[[], Any]) -> Blocking:
    """For a method that has the same name on sync and async clients."""
    return Blocking(call, twin=call)


def _fresh(message: Any) -> list[tuple[bytes, bytes]]:
    return [pair for pair in message.headers.raw if pair[0].lower() not in _STALE_HEADERS]


def _collect(call: ModelCall, upstream: Any) -> None:
    for chunk in upstream.iter_bytes():
        call.collect(chunk)


async def _acollect(call: ModelCall, upstream: Any) -> None:
    async for chunk in upstream.aiter_bytes():
        call.collect(chunk)


class _Stream:
    def __init__(self, call: ModelCall, upstream: Any, is_async: bool) -> None:
        self._call, self._upstream = call, upstream
        # Unless there is something to decode, the raw stream saves a layer of work on every chunk.
        # An event hook of the user's may have used it up.
        self._is_raw = not ("content-encoding" in upstream.headers or upstream.is_stream_consumed)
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
        finally:
            await self.aclose()

    def close(self) -> None:
        self._is_closed = True
        self._upstream.close()
        run(self._call.finish())

    async def aclose(self) -> None:
        self._is_closed = True
        try:
            await self._upstream.aclose()
        finally:
            await arun(self._call.finish())
