"""The client's side of one request."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from mcp.shared.exceptions import MCPError
from mcp_types import METHOD_NOT_FOUND
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from handrail.server.proxy.protocol import CAPABILITY_TO_ANSWER, Json, object_at
from handrail.server.proxy.runs import Run


class Channel(Protocol):
    """A way to the client."""

    async def notify(self, method: str, params: Json | None = None) -> None: ...

    async def request(self, method: str, params: Json | None = None) -> Json: ...


@dataclass(slots=True)
class Caller:
    run: Run
    channel: Channel
    version: str
    capabilities: Json
    meta: Json
    request_id: Any = None
    headers: Mapping[str, str] | None = None
    suspend: Callable[[dict[str, Json]], Awaitable[dict[str, Json]]] | None = None
    """How a stateless client is asked, where this request allows that."""

    @property
    def is_stateless(self) -> bool:
        return self.version in MODERN_PROTOCOL_VERSIONS

    async def ask(self, questions: dict[str, Json]) -> dict[str, Json]:
        """Each question has a `method` and `params`, and its answer comes under the same key."""
        for question in questions.values():
            needed = CAPABILITY_TO_ANSWER.get(question["method"])
            if needed not in self.capabilities or (self.is_stateless and not self.suspend):
                raise MCPError(METHOD_NOT_FOUND, "The client cannot be asked for that.")
        if self.suspend:
            return await self.suspend(questions)
        answers = await asyncio.gather(
            *(self.channel.request(q["method"], object_at(q, "params")) for q in questions.values())
        )
        return dict(zip(questions, answers, strict=True))
