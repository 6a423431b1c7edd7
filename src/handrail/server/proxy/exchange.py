"""One HTTP request to `/mcp`, by the rules of Streamable HTTP.

The SDK's own transport costs more time than all the guard's checks, so only its validation is used.
"""

import asyncio
import time
from contextlib import suppress

from mcp.server.streamable_http import check_accept_headers
from mcp.shared import inbound
from mcp.shared.exceptions import MCPError
from mcp_types import (
    HEADER_MISMATCH,
    INVALID_PARAMS,
    INVALID_REQUEST,
    METHOD_NOT_FOUND,
    PARSE_ERROR,
)
from mcp_types.methods import validate_client_request
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from handrail.server.proxy.access import Refused
from handrail.server.proxy.http_clients import HttpClient, HttpClients
from handrail.server.proxy.peer import Fault, Peer, RequestId, answer_to, fault_in, spawn
from handrail.server.proxy.pipes import parsed, too_large
from handrail.server.proxy.protocol import Json, Unanswered, error_fields, object_at
from handrail.server.proxy.streams import Stream, send_json

_SESSION_HEADER = "mcp-session-id"
_HUNG_UP = "The client hung up before it answered."


class _Channel:
    """Reaches the client through the response to one of its requests."""

    def __init__(self, peer: Peer, stream: Stream) -> None:
        self._peer, self._stream = peer, stream

    async def notify(self, method: str, params: Json | None = None) -> None:
        await self._peer.notify(method, params, self._stream)

    async def request(self, method: str, params: Json | None = None) -> Json:
        if not self._stream.is_open:
            raise Unanswered(_HUNG_UP)
        return await self._peer.request(method, params, via=self._stream)


class Exchange:
    def __init__(self, clients: HttpClients, agent: str, limit: int, request: Request) -> None:
        self._clients, self._agent, self._limit, self._request = clients, agent, limit, request
        self._headers = request.headers
        self._version = self._headers.get(inbound.MCP_PROTOCOL_VERSION_HEADER)
        self._is_stateless = self._version not in (None, *HANDSHAKE_PROTOCOL_VERSIONS)
        self._id: RequestId | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._serve(scope, receive, send)
        except Refused as refusal:
            error = MCPError(INVALID_REQUEST, str(refusal))
            allowed = [(b"allow", b"POST")] * (refusal.status == 405)
            await send_json(send, self._failure(error), refusal.status, allowed)
        except MCPError as error:
            await send_json(send, self._failure(error), 400, ())

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        verb = self._request.method
        if verb not in (("POST",) if self._is_stateless else ("POST", "GET", "DELETE")):
            raise Refused(405, "That method is not allowed here.", "Use POST.")
        takes_json, takes_events = check_accept_headers(self._request)
        if verb == "DELETE":
            await asyncio.shield(spawn(self._clients.end_session(self._session())))
            await Response()(scope, receive, send)
        elif not (takes_events and (takes_json or verb == "GET")):
            fix = "Accept both application/json and text/event-stream."
            raise Refused(406, "The Accept header is too narrow.", fix)
        elif verb == "GET":
            await self._listen(self._session(), scope, receive, send)
        else:
            message = await self._message()
            if self._id is None:
                await self._accept(message)
                await Response(status_code=202)(scope, receive, send)
            else:
                await self._answer(self._id, message, scope, receive, send)

    async def _accept(self, message: Json) -> None:
        """An answer or a notification."""
        if not self._is_stateless:
            await self._session().peer.receive(message)
        elif "method" not in message:
            raise MCPError(INVALID_REQUEST, "This revision has no requests to answer.")
        elif rejection := inbound.unsupported_protocol_version_rejection(str(self._version)):
            raise MCPError(rejection.code, rejection.message, rejection.data)

    def _session(self) -> HttpClient:
        return self._clients.in_session(self._agent, self._headers.get(_SESSION_HEADER))

    async def _message(self) -> Json:
        # A web page can send other types without asking the browser's leave.
        kind = self._headers.get("content-type", "").partition(";")[0]
        if kind.strip().lower() != "application/json":
            raise Refused(415, "The Content-Type is wrong.", "Send application/json.")
        body = bytearray()
        async for chunk in self._request.stream():
            body += chunk
            if len(body) > self._limit:
                raise Refused(413, f"The client {too_large(self._limit)}.", "Send less.")
        message = parsed(bytes(body))
        if not isinstance(message, Fault):
            message = fault_in(message) or message
        if isinstance(message, Fault):
            self._id = message.id
            raise MCPError(message.code, f"The client {message.problem}.")
        self._id = message.get("id") if "method" in message else None
        return message

    async def _listen(self, client: HttpClient, scope: Scope, receive: Receive, send: Send) -> None:
        if client.stream.is_attached:
            raise Refused(409, "This session already has a stream.", "Close that first.")
        client.stream.ping()
        try:
            await client.stream(scope, receive, send)
        finally:
            client.stream, client.hub.used_at = Stream(), time.monotonic()

    async def _answer(
        self, request_id: RequestId, message: Json, scope: Scope, receive: Receive, send: Send
    ) -> None:
        method, params = message["method"], object_at(message, "params")
        is_opening = method == "initialize" and _SESSION_HEADER not in self._headers
        if self._is_stateless:
            self._check_routing(message)
            client = self._clients.stateless(self._agent, params)
        else:
            client = self._clients.open_session(self._agent) if is_opening else self._session()
        session_id, peer = client.session_id, client.peer
        headers = [(_SESSION_HEADER.encode(), session_id.encode())] if session_id else []
        # Sessions stream their answers as the SDKs' servers do, except where speed counts.
        stream = Stream(headers, may_be_json=not session_id or method == "tools/call")

        async def result() -> Json:
            if method == "initialize" and self._is_stateless:
                raise MCPError(METHOD_NOT_FOUND, "Method not found", method)
            await self._clients.make_room(client.hub)
            channel = _Channel(peer, stream)
            return await client.request(request_id, method, params, channel, self._headers)

        async def serve() -> None:
            answer = None
            try:
                answer = await answer_to(request_id, result())
            finally:
                peer.serving.pop(request_id, None)
                # A request that was cancelled gets no answer.
                stream.end(answer, self._status(answer or {}, params))
            if is_opening and session_id and "error" in answer:
                await self._clients.end_session(client)

        task = spawn(serve())
        if session_id:
            peer.serving[request_id] = task
        try:
            await stream(scope, receive, send)
        finally:
            # A stateless client cancels by hanging up. In a session the work goes on, unheard.
            if session_id:
                peer.fail_sent_via(stream, Unanswered(_HUNG_UP))
            else:
                task.cancel()

    def _check_routing(self, message: Json) -> None:
        if name := inbound.find_duplicated_routing_header(self._headers.items()):
            raise MCPError(HEADER_MISMATCH, f"The {name} header appears more than once.")
        route = inbound.classify_inbound_request(message, headers=self._headers)
        if isinstance(route, inbound.InboundLadderRejection):
            raise MCPError(route.code, route.message, route.data)

    def _status(self, answer: Json, params: Json) -> int:
        if not (self._is_stateless and "error" in answer):
            return 200
        code = answer["error"]["code"]
        if code in (PARSE_ERROR, INVALID_REQUEST, INVALID_PARAMS):
            # These mean 400 only where the envelope is at fault.
            with suppress(ValueError):
                validate_client_request("server/discover", str(self._version), params)
                return 200
        return inbound.ERROR_CODE_HTTP_STATUS.get(code, 200)

    def _failure(self, error: MCPError) -> Json:
        return {"jsonrpc": "2.0", "id": self._id, "error": error_fields(error)}
