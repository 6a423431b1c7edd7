"""Carries one request to its provider and the reply back."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import suppress

import aiohttp
from aiohttp import web

from handrail.engine.model.call import ModelCall
from handrail.errors import GuardError
from handrail.server.gateway import metrics, ownership
from handrail.server.gateway.bodies import drive, read_body
from handrail.server.gateway.call import GatewayCall
from handrail.server.gateway.callers import Caller
from handrail.server.gateway.refusals import as_guard_error
from handrail.server.gateway.service import Service
from handrail.server.gateway.upstreams import Upstream
from handrail.steps import arun
from handrail.wire.codec import Codec

_EVENTS = "text/event-stream"
# As nginx counts it. Only the metrics see it.
_CLIENT_LEFT = 499
_CONNECTION_ERRORS = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, TimeoutError)
# One stream gets the event loop for this much at a time.
_CHUNK_BYTES = 16 << 10
# Load balancers hang up on a connection that is silent while a long tool call is held back.
_LONGEST_SILENCE_S = 10
# Many clients leave at the last word, just before the provider says what the call cost.
_WAIT_FOR_USAGE_S = 0.5


class Relay:
    """One request to a model route, or to a route that passes unread."""

    def __init__(
        self, client: aiohttp.ClientSession, request: web.BaseRequest, caller: Caller,
        upstream: Upstream, path: str,
    ) -> None:  # fmt: skip
        self._client, self._request, self._caller = client, request, caller
        self._upstream, self._path = upstream, path

    async def answer(self, service: Service) -> web.StreamResponse:
        """The response, which a stream has already sent."""
        agent, name = self._caller.agent, self._upstream.name
        route = service.engine.route(self._request.method, self._path)
        if agent and agent.upstreams is not None and name not in agent.upstreams:
            cause = f"Agent '{agent.name}' may not use the upstream '{name}'."
            raise GuardError("FORBIDDEN", cause, "Use another, or ask the operator.")
        if route is None:
            return await self._pass_unread()
        if route.is_streamed and "sse" not in map(self._request.query.get, ("alt", "$alt")):
            cause = "Handrail reads a Gemini stream only as server-sent events."
            raise GuardError("UNSUPPORTED_ROUTE", cause, "Add ?alt=sse to the address.")
        call = GatewayCall(service, self._caller, route, name, self._path)
        model = call.model
        try:
            return await self._guard(call, route.codec)
        except BaseException as error:
            await arun(model.finish(error))
            if isinstance(error, _CONNECTION_ERRORS):
                raise self._upstream.failure(error) from error
            was_sent = model.entry and model.entry["sent"]
            if was_sent and isinstance(error, GuardError) and error.code == "UNREADABLE_CONTENT":
                cause = f"The provider's reply cannot be read. {error.cause}"
                raise GuardError("UPSTREAM_ERROR", cause, error.fix) from error
            raise
        finally:
            if model.entry:
                metrics.count_model_call(model.entry)

    async def _guard(self, call: GatewayCall, codec: Codec) -> web.StreamResponse:
        model, received = call.model, await read_body(self._request)
        try:
            body = await drive(call.request(received), len(received))
        except asyncio.CancelledError:
            await arun(call.withdraw())
            raise
        if model.is_over:
            return _whole(body, model.is_streamed)
        if not self._request.transport:
            await arun(call.withdraw())
            return web.Response(status=_CLIENT_LEFT)
        if kept := call.kept:
            data = bytes(kept)
            return _whole(await drive(call.replay(kept, data), len(data)), kept.is_stream)
        reply = await self._send(body, is_json=True)
        try:
            model.accept(reply.status < 300)
            self._upstream.refuse_redirect(reply)
            if reply.ok and "event-stream" in reply.headers.get("content-type", ""):
                return await self._stream(call, codec, reply)
            size = 0
            while chunk := await reply.content.readany():
                call.collect(chunk)
                size += len(chunk)
        finally:
            # This closes the connection unless the reply was read to its end.
            reply.release()
        if not self._request.transport:
            model.lose_caller()
        return self._returned(reply, await drive(model.reply(), size))

    async def _stream(
        self, call: GatewayCall, codec: Codec, reply: aiohttp.ClientResponse
    ) -> web.StreamResponse:
        """Nothing is read from the provider while the client is behind, so no buffer grows."""
        headers = self._upstream.returned_headers(reply)
        response = web.StreamResponse(status=reply.status, headers=headers)
        response.headers["x-accel-buffering"] = "no"
        metrics.OPEN_STREAMS.inc()
        try:
            async for data in self._released(call, codec, reply):
                if not await self._write(response, data):
                    break
            if not call.model.entry:
                await self._await_usage(call.model, reply)
            await arun(call.model.finish())
        except (Exception, asyncio.CancelledError) as error:
            # Until a byte has gone, a refusal can still be an HTTP status.
            if not response.prepared:
                raise
            await self._end_with(error, call.model, codec, response)
        finally:
            metrics.OPEN_STREAMS.dec()
        return response

    async def _released(
        self, call: GatewayCall, codec: Codec, reply: aiohttp.ClientResponse
    ) -> AsyncIterator[bytes]:
        model, spoke_at = call.model, time.monotonic()
        # Gemini's SDK takes a comment for an error.
        heartbeat = b"\n" if codec.provider == "google" else b":\n\n"
        while not model.is_over and self._request.transport:
            chunk = await reply.content.read(_CHUNK_BYTES)
            if not self._request.transport:
                model.lose_caller()
            data = await drive(call.push(chunk or None), model.held_bytes)
            if data or time.monotonic() - spoke_at > _LONGEST_SILENCE_S:
                yield data or heartbeat
                spoke_at = time.monotonic()
            if not chunk:
                return
            if len(chunk) == _CHUNK_BYTES:
                await asyncio.sleep(0)

    async def _await_usage(self, call: ModelCall, reply: aiohttp.ClientResponse) -> None:
        """Hidden reasoning is billed too, and nothing but the provider's count shows it."""
        call.lose_caller()
        deadline = asyncio.get_running_loop().time() + _WAIT_FOR_USAGE_S
        with suppress(*_CONNECTION_ERRORS):
            while call.is_paid_for and not call.entry:
                async with asyncio.timeout_at(deadline):
                    # A read that has data waiting would never meet the deadline.
                    await asyncio.sleep(0)
                    chunk = await reply.content.read(_CHUNK_BYTES)
                await arun(call.push(chunk or None))

    async def _write(self, response: web.StreamResponse, data: bytes) -> bool:
        """False if the client has gone."""
        try:
            if not response.prepared:
                await response.prepare(self._request)
            await response.write(self._upstream.without_key(data))
        except OSError:
            return False
        return True

    async def _end_with(
        self, error: BaseException, call: ModelCall, codec: Codec, response: web.StreamResponse
    ) -> None:
        """SDKs take a stream that merely stops for a complete one."""
        is_lost = isinstance(error, _CONNECTION_ERRORS)
        told = self._upstream.failure(error) if is_lost else as_guard_error(error)
        metrics.REFUSALS.labels(told.code).inc()
        with suppress(GuardError):
            await arun(call.finish(error))
        await self._write(response, bytes(codec.error_frame(told)))

    async def _pass_unread(self) -> web.StreamResponse:
        request, agent = self._request, self._caller.clearance.check().agent
        conversation = self._caller.conversation
        named: set[str] = set()
        body = b"" if request.method == "GET" else await read_body(request)
        if agent:
            target = f"{self._path}?{request.query_string}"
            named = await drive(ownership.check_unread(conversation, target, body), len(body))
        response = web.StreamResponse()
        try:
            async with await self._send(body or None, is_json=False) as reply:
                self._upstream.refuse_redirect(reply)
                if not reply.ok:
                    return self._returned(reply, await reply.read())
                if agent and request.method == "POST" and "json" in reply.content_type:
                    made = await reply.read()
                    await drive(ownership.claim_made(conversation, made, named), len(made))
                    return self._returned(reply, made)
                response.set_status(reply.status)
                response.headers.extend(self._upstream.returned_headers(reply))
                async for chunk in reply.content.iter_any():
                    if not await self._write(response, chunk):
                        break
        except _CONNECTION_ERRORS as error:
            if not response.prepared:
                raise self._upstream.failure(error) from error
            if transport := self._request.transport:
                transport.abort()
        return response

    def _send(self, body: bytes | None, is_json: bool) -> Awaitable[aiohttp.ClientResponse]:
        return self._upstream.send(
            self._client, self._request, self._path, self._caller, body, is_json
        )

    def _returned(self, reply: aiohttp.ClientResponse, body: bytes) -> web.Response:
        body, headers = self._upstream.without_key(body), self._upstream.returned_headers(reply)
        return web.Response(status=reply.status, body=body, headers=headers)


def _whole(body: bytes, is_stream: bool) -> web.Response:
    return web.Response(body=body, content_type=_EVENTS if is_stream else "application/json")
