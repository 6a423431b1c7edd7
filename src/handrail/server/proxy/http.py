"""Serves clients over Streamable HTTP."""

import asyncio
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext, suppress

import uvicorn
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from handrail.errors import GuardError
from handrail.policy.proxy import Upstream
from handrail.server.proxy.access import Access, Refused
from handrail.server.proxy.exchange import Exchange
from handrail.server.proxy.http_clients import HttpClients
from handrail.server.proxy.operating import operate
from handrail.server.proxy.peer import on_stop_signal, spawn
from handrail.server.proxy.runs import Runs

_SHUTDOWN_S = 1


class _App:
    def __init__(self, runs: Runs, clients: HttpClients, access: Access) -> None:
        self._runs, self._clients, self._access = runs, clients, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(ClientDisconnect):
            answer = await self._route(Request(scope, receive), scope["path"].rstrip("/"))
            await answer(scope, receive, send)

    async def _route(self, request: Request, path: str) -> ASGIApp:
        try:
            self._access.check_origin(request.headers)
            if path == "/mcp":
                agent = await self._access.agent(request.headers)
                limit = self._runs.policy.proxy.max_message_bytes
                return Exchange(self._clients, agent, limit, request)
            if path == "/health":
                return JSONResponse({"ok": True})
            return JSONResponse(await operate(self._runs, self._access, request, path))
        except GuardError as error:
            return _refusal(error)


def _refusal(error: GuardError) -> Response:
    status = (
        error.status if isinstance(error, Refused) else 500 if error.code == "INTERNAL" else 400
    )
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse({"error": error.to_dict()}, status, headers)


class _Uvicorn(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """Uvicorn would raise the signal again once it has stopped, and so skip our clean-up."""
        return nullcontext()


@asynccontextmanager
async def listening(
    runs: Runs, served: list[Upstream], agent: str, host: str, port: int
) -> AsyncIterator[str]:
    """Serves while inside, at the URL that this yields."""
    access = Access(runs, host, agent)
    await access.check_bind()
    clients = HttpClients(runs, served)
    family, address = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    listener = socket.create_server((host, port), family=family)
    # Accepted sockets inherit this. Without it every streamed answer waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        _App(runs, clients, access),
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_level="critical",
        access_log=False,
        proxy_headers=False,
        timeout_graceful_shutdown=_SHUTDOWN_S,
    )
    server = _Uvicorn(config)
    serving, sweeping = spawn(server.serve([listener])), spawn(clients.sweep())
    try:
        yield f"http://{address}:{listener.getsockname()[1]}/mcp"
    finally:
        server.should_exit = True
        sweeping.cancel()
        await clients.close()
        await serving
        # A request may have come in while the server was stopping.
        await clients.close()


async def serve_http(runs: Runs, served: list[Upstream], agent: str, host: str, port: int) -> None:
    stopped = asyncio.Event()
    on_stop_signal(stopped.set)
    async with listening(runs, served, agent, host, port) as url:
        print(f"handrail: serving {url}", file=sys.stderr)
        await stopped.wait()
