"""Who is calling: the agent whose key a request carries or, without agent keys, its credential."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from aiohttp import web

from handrail.calls import agents
from handrail.calls.approvers import hash_token
from handrail.calls.state import Rows, parse
from handrail.engine.conversation import Conversation
from handrail.engine.core import Engine
from handrail.engine.kill import KILL_KEY, Kill
from handrail.errors import GuardDenied, GuardError
from handrail.policy.operations import Agent
from handrail.server.gateway.batches import Batches
from handrail.server.origins import OriginCheck
from handrail.steps import Steps

KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")
RUN_HEADER = "x-handrail-run"
_AGENT_KEY_PREFIX = "hrk_"
_KEY_PARAMETERS = ("key", "access_token")
# Every replica must count the calls that name no run in the same place.
_SHARED_RUN = "default"
_PROGRAMS_ONLY = OriginCheck(browsers="none")


class Caller(NamedTuple):
    conversation: Conversation
    agent: Agent | None
    """None on a gateway without agent keys."""
    key: str
    key_header: str
    kill: Kill | None


class Callers:
    def __init__(self, engine: Engine, needs_keys: bool) -> None:
        self._engine, self._runtime = engine, engine._services.runtime
        self._needs_keys = needs_keys
        self._names: dict[str, str] = {}
        """Agents by key hash. It only says whose record to read: the record decides."""
        self._reads = Batches(self._standings)

    async def identify(self, request: web.BaseRequest) -> Caller:
        header, key = _credential(request)
        if self._needs_keys:
            agent, kill = await self._reads.join(key, key)
        else:
            agent, kill = await self._reads.join(None, "")
        name = agent.name if agent else _local_caller(request)
        run = request.headers.get(RUN_HEADER)
        open_run = self._engine.conversation
        conversation = (
            open_run(name, _SHARED_RUN, "request") if run is None else open_run(name, run)
        )
        return Caller(conversation, agent, key, header, kill)

    def _standings(self, keys: Sequence[str]) -> Steps[list[tuple[Agent | None, Kill | None]]]:
        """For requests that carry the same key."""

        def work(rows: Rows) -> tuple[Agent | None, bytes | None]:
            return self._agent(rows, keys[0]) if self._needs_keys else (None, rows.get(KILL_KEY)[0])

        agent, kill = yield from self._runtime.read(work)
        return [(agent, self._runtime.kill.state(kill))] * len(keys)

    def _agent(self, rows: Rows, key: str) -> tuple[Agent, bytes | None]:
        policy, wanted = self._runtime.policy, hash_token(key)
        try:
            name = self._names.get(wanted) or agents.authenticate(rows, policy, key)
            kill, stored = rows.get(KILL_KEY, agents.agent_key(name))
            record = parse(stored, agents.KeyRecord)
            agent = agents.identify(name, policy, record)
        except GuardDenied:
            agent = record = None
        made = record.agent.key_hash if record and not record.revoked else None
        if not (key and agent and wanted in (agent.key_hash, made)):
            self._names.pop(wanted, None)
            raise GuardError(
                "UNAUTHENTICATED",
                "The agent key is missing, unknown or revoked.",
                "Give the client a key from `handrail key create` as its API key.",
            )
        self._names[wanted] = agent.name
        return agent, kill


def _credential(request: web.BaseRequest) -> tuple[str, str]:
    """The header that it came in, and the key."""
    for header in KEY_HEADERS:
        if words := request.headers.get(header, "").split():
            return header, words[-1]
    return "x-goog-api-key", request.query.get("key", "")


def refuse_web_pages(request: web.BaseRequest) -> None:
    if _PROGRAMS_ONLY.refused_header(request.headers):
        raise GuardError(
            "FORBIDDEN",
            "Without agent keys, this gateway serves only programs that address it as loopback.",
            "Call it as 127.0.0.1 and not from a web page, "
            "or make a key with `handrail key create` and reload it.",
        )


def _local_caller(request: web.BaseRequest) -> str:
    """Named after all its credentials, since we cannot tell which one the provider will read."""
    given = [value for header in KEY_HEADERS for value in request.headers.getall(header, ())]
    if request.query_string:
        given += [value for name in _KEY_PARAMETERS for value in request.query.getall(name, ())]
    keys = sorted({word for value in given for word in value.split()[-1:]})
    if any(key.startswith(_AGENT_KEY_PREFIX) for key in keys):
        raise GuardError(
            "UNAUTHENTICATED",
            "This gateway found no agent keys when it started, and would pass this one on.",
            "Restart it or send it SIGHUP, with the policy that the key was made under.",
        )
    digest = hashlib.sha256(" ".join(keys).encode(errors="replace")).hexdigest()
    return f"{agents.KEYLESS_CALLER}{digest[:24]}" if keys else agents.UNNAMED_AGENT
