"""An HTTP client that guards model calls and hands them on to the user's own client.

The user's client does the sending, so its proxies, mounts, hooks and time-outs all still apply.
It may come from `httpx2` or `httpx`, whose classes have the same shape but cannot be mixed.
"""

import sys
from collections.abc import AsyncIterator, Callable, Iterator
from functools import cache, partial
from types import ModuleType
from typing import Any

from handrail.guard.model_call import ModelCall
from handrail.steps import Steps, arun, run

BeginCall = Callable[[str, str], ModelCall | None]
"""Takes a method and a path. None means that the route passes unread."""

_STALE_HEADERS = ("content-length", "content-encoding", "transfer-encoding")


def guarded_http_client(inner: Any, begin: BeginCall) -> Any:
    base = next(
        c for c in type(inner).__mro__ if c.__module__.partition(".")[0] in ("httpx", "httpx2")
    )
    httpx = sys.modules[base.__module__.partition(".")[0]]
    if isinstance(inner, httpx.AsyncClient):
        shell, transport = httpx.AsyncClient, _joined(_AsyncTransport, httpx.AsyncBaseTransport)
    else:
        shell, transport = httpx.Client, _joined(_Transport, httpx.BaseTransport)
    outer = shell(
        transport=transport(inner, begin, httpx),
        timeout=inner.timeout,
        follow_redirects=inner.follow_redirects,
        trust_env=False,
    )
    outer.build_request = inner.build_request
    return outer


@cache
def _joined(own: type, theirs: type) -> Any:
    return type(own.__name__, (own, theirs), {})


class _Relay:
    """What the sync and async transports share."""

    def __init__(self, inner: Any, begin: BeginCall, httpx: ModuleType) -> None:
        self._inner, self._begin, self._httpx = inner, begin, httpx
        self._send = partial(inner.send, stream=True, follow_redirects=False)

    def _guarded(self, call: ModelCall, request: Any, body: bytes) -> Steps[Any]:
        return self._httpx.Request(
            request.method,
            request.url,
            headers=_fresh(request.headers),
            content=(yield from call.request(body)),
            extensions=request.extensions,
        )

    def _response(self, upstream: Any, **body: Any) -> Any:
        return self._httpx.Response(
            upstream.status_code,
            headers=_fresh(upstream.headers),
            extensions=upstream.extensions,
            **body,
        )


def _fresh(headers: Any) -> list[tuple[bytes, bytes]]:
    return [
        (name, value) for name, value in headers.raw if name.lower().decode() not in _STALE_HEADERS
    ]


def _is_event_stream(response: Any) -> bool:
    return bool(response.is_success and "event-stream" in response.headers.get("content-type", ""))


class _Transport(_Relay):
    def handle_request(self, request: Any) -> Any:
        call = self._begin(request.method, request.url.path)
        if call is None:
            return self._send(request)
        guarded = run(self._guarded(call, request, request.read()))
        upstream = None
        try:
            upstream = self._send(guarded)
            if _is_event_stream(upstream):
                stream = _joined(_Stream, self._httpx.SyncByteStream)(call, upstream)
                return self._response(upstream, stream=stream)
            for chunk in upstream.iter_bytes():
                call.collect(chunk)
        except BaseException as error:
            if upstream:
                upstream.close()
            run(call.finish(error))
            raise
        return self._response(upstream, content=run(call.reply(upstream.is_success)))

    def close(self) -> None:
        self._inner.close()


class _AsyncTransport(_Relay):
    async def handle_async_request(self, request: Any) -> Any:
        call = self._begin(request.method, request.url.path)
        if call is None:
            return await self._send(request)
        guarded = await arun(self._guarded(call, request, await request.aread()))
        upstream = None
        try:
            upstream = await self._send(guarded)
            if _is_event_stream(upstream):
                stream = _joined(_AsyncStream, self._httpx.AsyncByteStream)(call, upstream)
                return self._response(upstream, stream=stream)
            async for chunk in upstream.aiter_bytes():
                call.collect(chunk)
        except BaseException as error:
            if upstream:
                await upstream.aclose()
            await arun(call.finish(error))
            raise
        return self._response(upstream, content=await arun(call.reply(upstream.is_success)))

    async def aclose(self) -> None:
        await self._inner.aclose()


class _Stream:
    def __init__(self, call: ModelCall, upstream: Any) -> None:
        self._call, self._upstream = call, upstream

    def __iter__(self) -> Iterator[bytes]:
        try:
            for chunk in self._upstream.iter_bytes():
                if released := run(self._call.push(chunk)):
                    yield released
            yield run(self._call.push(None))
        finally:
            self.close()

    def close(self) -> None:
        self._upstream.close()
        run(self._call.finish())


class _AsyncStream:
    def __init__(self, call: ModelCall, upstream: Any) -> None:
        self._call, self._upstream = call, upstream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._upstream.aiter_bytes():
                if released := await arun(self._call.push(chunk)):
                    yield released
            yield await arun(self._call.push(None))
        finally:
            await self.aclose()

    async def aclose(self) -> None:
        await self._upstream.aclose()
        await arun(self._call.finish())
