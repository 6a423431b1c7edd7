"""Who may reach the proxy over HTTP."""

import os
import secrets
from collections.abc import Mapping
from contextlib import suppress

from handrail.calls import agents
from handrail.calls.approvers import hash_token
from handrail.errors import GuardDenied, GuardError, PolicyError
from handrail.server.origins import OriginCheck, is_loopback
from handrail.server.proxy.runs import Runs
from handrail.steps import arun

_SHORTEST_TOKEN = 16


class Refused(GuardError):
    def __init__(self, status: int, cause: str, fix: str) -> None:
        super().__init__(
            "INVALID_ARGUMENTS" if status in (404, 405, 413) else "TOOL_DENIED", cause, fix
        )
        self.status = status


def _bearer(headers: Mapping[str, str]) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


class Access:
    def __init__(self, runs: Runs, bind: str, keyless_agent: str) -> None:
        self._runs, self._bind, self._keyless_agent = runs, bind, keyless_agent
        settings = runs.policy.proxy
        hosts = (bind, *settings.allowed_hosts)
        self._origins = OriginCheck("local", hosts, settings.allowed_origins)
        self._token_variable = settings.operator_token_env
        self._token = os.environ.get(settings.operator_token_env, "").strip()

    async def check_bind(self) -> None:
        if not (is_loopback(self._bind) or await self._has_keys()):
            raise PolicyError(
                f"Anybody who can reach {self._bind or 'this machine'} could use the upstreams, "
                "because no agent has a key.",
                "Make one with `handrail key create NAME`, or leave out --host.",
            )
        is_weak = 0 < len(self._token) < _SHORTEST_TOKEN
        with suppress(GuardDenied):
            is_weak |= bool(await self._holder_of(self._token))
        if is_weak:
            raise PolicyError(
                f"{self._token_variable} is under {_SHORTEST_TOKEN} characters, or is an agent's key.",
                "Give it a long random value of its own.",
            )
        await self._runs.standing(self._keyless_agent)

    def check_origin(self, headers: Mapping[str, str]) -> None:
        refused = self._origins.refused_header(headers)
        if refused == "Host":
            raise Refused(421, "The Host is not allowed.", "Add it to proxy.allowed_hosts.")
        if refused:
            raise Refused(403, "The Origin is not allowed.", "Add it to proxy.allowed_origins.")

    async def agent(self, headers: Mapping[str, str]) -> str:
        if key := headers.get("x-handrail-key") or _bearer(headers):
            try:
                return await self._holder_of(key)
            except GuardDenied as refusal:
                raise Refused(401, refusal.cause, refusal.fix) from None
        if not is_loopback(self._bind) or await self._has_keys():
            fix = "Send it in X-Handrail-Key or as a bearer token."
            raise Refused(401, "An agent key is needed.", fix)
        return self._keyless_agent

    def check_operator(self, headers: Mapping[str, str]) -> None:
        if not self._token:
            fix = f"Start the proxy with a token in {self._token_variable}."
            raise Refused(403, "The operator endpoints are off.", fix)
        if not secrets.compare_digest(hash_token(_bearer(headers)), hash_token(self._token)):
            raise Refused(401, "The operator token is needed.", "Send it as a bearer token.")

    async def _holder_of(self, key: str) -> str:
        return await arun(self._runs.engine.authenticate(key))

    async def _has_keys(self) -> bool:
        return await arun(
            self._runs.engine.read(lambda rows: agents.has_keys(rows, self._runs.policy))
        )
