"""The clients that come over HTTP, and the upstreams that each keeps running."""

import asyncio
import secrets
import time

from mcp.shared.exceptions import MCPError
from mcp_types import CLIENT_CAPABILITIES_META_KEY, INTERNAL_ERROR

from handrail.policy.proxy import Upstream
from handrail.server.proxy.access import Refused
from handrail.server.proxy.client import Client
from handrail.server.proxy.hub import Hub
from handrail.server.proxy.peer import spawn
from handrail.server.proxy.protocol import CAPABILITY_TO_ANSWER, Json, object_at
from handrail.server.proxy.runs import Runs, new_run_id
from handrail.server.proxy.streams import Stream

_IDLE_S = 30 * 60
_SWEEP_S = 60
_MOST_SESSIONS = 10_000


class HttpClient(Client):
    """A session, or all of one agent's stateless requests that offer the same capabilities."""

    def __init__(self, runs: Runs, served: list[Upstream], agent: str, has_session: bool) -> None:
        super().__init__(runs, served, agent, self, new_run_id() if has_session else None)
        self.session_id = secrets.token_hex(16) if has_session else None
        self.stream = Stream()
        """For what belongs to no request. The client fetches it with GET."""

    def send(self, message: Json, headers: dict[str, str] | None = None) -> None:
        self.stream.send(message)

    async def drain(self) -> None:
        await self.stream.drain()

    async def leave(self) -> None:
        self.stream.end()
        await super().leave()


class HttpClients:
    def __init__(self, runs: Runs, served: list[Upstream]) -> None:
        self._runs, self._served = runs, served
        self._all: dict[object, HttpClient] = {}

    def open_session(self, agent: str) -> HttpClient:
        if len(self._all) >= _MOST_SESSIONS:
            raise Refused(503, "Too many sessions are open.", "End those that are not in use.")
        client = HttpClient(self._runs, self._served, agent, has_session=True)
        return self._all.setdefault(client.session_id, client)

    def in_session(self, agent: str, session_id: str | None) -> HttpClient:
        if not session_id:
            raise Refused(400, "The Mcp-Session-Id header is missing.", "Send initialize first.")
        client = self._all.get(session_id)
        # Only the agent that opened a session may use it.
        if client is None or client.agent != agent:
            raise Refused(404, "Session not found.", "Send initialize again.")
        return client

    def stateless(self, agent: str, params: Json) -> HttpClient:
        offered = object_at(object_at(params, "_meta"), CLIENT_CAPABILITIES_META_KEY)
        key = agent, frozenset(offered.keys() & CAPABILITY_TO_ANSWER.values())
        if key not in self._all:
            self._all[key] = HttpClient(self._runs, self._served, agent, has_session=False)
        return self._all[key]

    async def end_session(self, client: HttpClient) -> None:
        self._all.pop(client.session_id, None)
        self._runs.forget(client.agent, client.run_id)
        await client.leave()

    async def make_room(self, wanted: Hub) -> None:
        """Many clients leave without a goodbye, so the longest idle gives up its upstreams."""
        while not wanted.is_awake:
            awake = [client.hub for client in self._all.values() if client.hub.is_awake]
            if len(awake) < self._runs.policy.proxy.max_clients:
                return
            if not (idle := [hub for hub in awake if not hub.requests_open]):
                advice = "Try again, or raise proxy.max_clients in the policy."
                raise MCPError(INTERNAL_ERROR, f"The proxy is busy with other clients. {advice}")
            await asyncio.shield(spawn(min(idle, key=lambda hub: hub.used_at).rest()))

    async def sweep(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_S)
            for client in list(self._all.values()):
                hub = client.hub
                is_in_use = hub.requests_open or client.stream.is_attached
                if not is_in_use and time.monotonic() > hub.used_at + _IDLE_S:
                    await (self.end_session(client) if client.session_id else hub.rest())

    async def close(self) -> None:
        await asyncio.gather(*(client.leave() for client in self._all.values()))
