"""What the two transports know of a client."""

from collections.abc import Mapping

from mcp.shared.exceptions import MCPError
from mcp.shared.inbound import InboundLadderRejection, classify_inbound_request
from mcp_types import INVALID_REQUEST, PROTOCOL_VERSION_META_KEY

from handrail.server.proxy.caller import Caller, Channel
from handrail.server.proxy.hub import Hub
from handrail.server.proxy.peer import RequestId
from handrail.server.proxy.protocol import Json, handshake_version, object_at
from handrail.server.proxy.runs import Runs


def _is_stateless(method: str, params: Json) -> bool:
    meta = params.get("_meta")
    return method != "initialize" and isinstance(meta, dict) and PROTOCOL_VERSION_META_KEY in meta


class Client:
    def __init__(
        self,
        runs: Runs,
        hub: Hub,
        agent: str,
        channel: Channel,
        run_id: str | None = None,
        is_anonymous: bool = False,
    ) -> None:
        """`channel` reaches it between requests, and `run_id` is for requests that name none."""
        self._runs, self.hub, self._agent = runs, hub, agent
        self._channel, self._run_id, self._is_anonymous = channel, run_id, is_anonymous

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
        run = self._runs.find(self._agent, named_run, self._run_id, self._is_anonymous)
        if method == "initialize":
            version = handshake_version(params.get("protocolVersion"))
            offered = object_at(params, "capabilities")
            await self.hub.reset()
            relay.client = Caller(run, self._channel, version, offered, {})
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
        caller = Caller(run, channel or self._channel, version, offered, meta, request_id, headers)
        return await self.hub.handle(caller, method, params)
