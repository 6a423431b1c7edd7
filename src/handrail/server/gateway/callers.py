"""Who is calling: the agent whose key a request carries or, without agent keys, its credential."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import msgspec
from aiohttp import web

from handrail.calls import agents
from handrail.calls.approvers import hash_token
from handrail.calls.state import Rows, parse
from handrail.engine.conversation import Conversation
from handrail.engine.core import Engine
from handrail.engine.kill import KILL_KEY
from handrail.engine.standing import Clearance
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


class Caller(msgspec.Struct, frozen=True):
    """Who sent a request, and the credential that it came with."""

    conversation: Conversation
    clearance: Clearance
    key: str
    key_header: str

    @property
    def agent(self) -> Agent | None:
        """None on a gateway without agent keys."""
        return self.clearance.standing.agent


class Callers:
    """Reads each request's standing afresh, so that a revocation or a kill holds for the next."""

    def __init__(self, engine: Engine, needs_keys: bool) -> None:
        self._engine, self._needs_keys = engine, needs_keys
        self._names: dict[str, str] = {}
        """Agents by key hash. It only says whose record to read: the record decides."""
        self._reads = Batches(self._clearances)

    async def identify(self, request: web.BaseRequest) -> Caller:
        """Refuses a request that needs an agent key and has no valid one."""
        header, key = _credential(request)
        agent_key = key if self._needs_keys else ""
        clearance = await self._reads.join(agent_key, agent_key)
        agent = clearance.standing.agent
        name = agent.name if agent else _local_caller(request)
        run, open_run = request.headers.get(RUN_HEADER), self._engine.conversation
        conversation = (
            open_run(name, _SHARED_RUN, "request") if run is None else open_run(name, run)
        )
        return Caller(conversation, clearance, key, header)

    def _clearances(self, keys: Sequence[str]) -> Steps[list[Clearance]]:
        """For requests that carry the same key."""
        return [(yield from self._engine.read(partial(self._clearance, keys[0])))] * len(keys)

    def _clearance(self, key: str, rows: Rows) -> Clearance:
        engine = self._engine
        if not self._needs_keys:
            return engine.clearance_of(agents.UNNAMED_AGENT, *rows.get(KILL_KEY))
        wanted = hash_token(key)
        with suppress(GuardDenied):
            name = self._names.pop(wanted, None) or agents.authenticate(rows, engine.policy, key)
            kill_row, key_row = rows.get(KILL_KEY, agents.agent_key(name))
            clearance = engine.clearance_of(name, kill_row, key_row)
            agent, record = clearance.standing.agent, parse(key_row, agents.KeyRecord)
            made = record.agent.key_hash if record and not record.revoked else None
            if key and agent and wanted in (agent.key_hash, made):
                self._names[wanted] = name
                return clearance
        raise GuardError(
            "UNAUTHENTICATED",
            "The agent key is missing, unknown or revoked.",
            "Give the client a key from `handrail key create` as its API key.",
        )


def _credential(request: web.BaseRequest) -> tuple[str, str]:
    """The header that it came in, and the key."""
    for header in KEY_HEADERS:
        if words := request.headers.get(header, "").split():
            return header, words[-1]
    return "x-goog-api-key", request.query.get("key", "")


def refuse_web_pages(request: web.BaseRequest) -> None:
    """Without keys, any page in a local browser could otherwise use the gateway."""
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
