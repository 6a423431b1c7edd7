"""One client, over either transport: its end of the connection, and its own upstreams."""

from collections.abc import Mapping

from mcp.shared.exceptions import MCPError
from mcp.shared.inbound import InboundLadderRejection, classify_inbound_request
from mcp_types import INVALID_REQUEST, PROTOCOL_VERSION_META_KEY

from handrail.policy.proxy import Upstream
from handrail.server.proxy.caller import Caller, Channel
from handrail.server.proxy.hub import Hub
from handrail.server.proxy.peer import Peer, RequestId, Sender
from handrail.server.proxy.protocol import Json, handshake_version, object_at
from handrail.server.proxy.runs import Runs


def _is_stateless(method: str, params: Json) -> bool:
    meta = params.get("_meta")
    return method != "initialize" and isinstance(meta, dict) and PROTOCOL_VERSION_META_KEY in meta


class Client:
    def __init__(
        self,
        runs: Runs,
        served: list[Upstream],
        agent: str,
        link: Sender,
        run_id: str | None = None,
        is_local: bool = False,
    ) -> None:
        """`link` reaches it between requests, and `run_id` is for requests that name none."""
        self._runs, self.agent, self.run_id = runs, agent, run_id
        self._is_anonymous = not (is_local or run_id)
        self.hub = Hub(runs, agent, served, is_local=is_local)
        self.peer = Peer("The client", link, self.hub.notice, answers_faults=is_local)

    async def leave(self) -> None:
        for task in self.peer.serving.values():
            task.cancel()
        await self.hub.rest()

    async def request(
        self,
        request_id: RequestId | None,
        method: str,
        params: Json,
        channel: Channel | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Json:
        meta, relay = object_at(params, "_meta"), self.hub.relay
        named_run = (headers and headers.get("x-run-id")) or meta.get("runId")
        run = self._runs.find(self.agent, named_run, self.run_id, self._is_anonymous)
        if method == "initialize":
            version = handshake_version(params.get("protocolVersion"))
            offered = object_at(params, "capabilities")
            await self.hub.reset()
            relay.client = Caller(run, self.peer, version, offered, {})
        if _is_stateless(method, params):
            route = classify_inbound_request({"method": method, "params": params})
            if isinstance(route, InboundLadderRejection):
                raise MCPError(route.code, route.message, route.data)
            version, offered = route.protocol_version, route.client_capabilities
        elif relay.client:
            version, offered = relay.client.version, relay.client.capabilities
        elif method == "ping":
            return {}
        else:
            raise MCPError(INVALID_REQUEST, "Send initialize first, or name a revision in _meta.")
        caller = Caller(run, channel or self.peer, version, offered, meta, request_id, headers)
        return await self.hub.handle(caller, method, params)
