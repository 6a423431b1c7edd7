"""The proxy's conversations: which one a request belongs to, and what may cross in each direction."""

import asyncio
import fcntl
import secrets
import time
from collections import deque
from hashlib import sha256
from typing import Any

import msgspec

from handrail.bounded import BoundedCache
from handrail.calls.state import Rows
from handrail.content.restoring import restore_answer
from handrail.content.structured import edit_strings
from handrail.content.vault import Vault
from handrail.engine.conversation import Conversation, Screening, Treatment
from handrail.engine.core import Engine
from handrail.engine.standing import Standing
from handrail.guard.guard import Guard
from handrail.integrations.mcp.payloads import SERIES, Payloads
from handrail.integrations.mcp.results import withheld
from handrail.policy import Policy
from handrail.policy.content import Stage
from handrail.policy.operations import Mode
from handrail.private import make_private_folder
from handrail.server.proxy.definitions import edit_prose
from handrail.server.proxy.peer import spawn
from handrail.server.proxy.protocol import Json
from handrail.steps import arun

_IDLE_S = 30 * 60
_HEARTBEAT_S = 60
_MOST_RUNS = 10_000
_MOST_WITH_TEXT = 32
_MOST_SCREENINGS = 10_000
_FOR_MODEL = Treatment(for_model=True)
_AS_DEFINITIONS = Treatment(for_model=True, only_hides=True, walk=edit_prose)


class Run:
    """One conversation. If it `may_idle`, as an unnamed one does, its caps start afresh after a pause."""

    def __init__(self, engine: Engine, conversation: Conversation, may_idle: bool) -> None:
        self.conversation, self._engine, self._may_idle = conversation, engine, may_idle
        self.policy = engine.policy
        self._storing: asyncio.Handle | None = None
        self._heartbeat_at = 0.0
        self._real_uris: dict[str, str] = {}

    async def note_activity(self) -> None:
        now, run_key = time.time(), self.conversation.id.key
        if not self._may_idle or now < self._heartbeat_at + _HEARTBEAT_S:
            return
        self._heartbeat_at, key = now, f"proxy/v1/active/{run_key}"

        def beat(rows: Rows) -> bool:
            was_active, has_begun = rows.get(key, run_key)
            rows.put(key, b"1", now + _IDLE_S + _HEARTBEAT_S)
            return bool(has_begun and not was_active)

        if await arun(self._engine.write(beat)):
            await arun(self.conversation.start_afresh())

    def store_results(self, delay_s: float) -> None:
        """Index them for flow control while nobody waits. A check that comes first does it itself."""
        if self._storing:
            self._storing.cancel()
        if self.conversation.has_unstored_history:
            self._storing = asyncio.get_running_loop().call_later(
                delay_s, lambda: spawn(arun(self.conversation.store_history()))
            )

    async def vault(self) -> Vault:
        return await arun(self.conversation.vault())

    async def show(self, source: str, value: Json) -> Json:
        """The result rules for what accompanies results: listings, progress, logs and refusals."""
        return await self._screen(value, "tool_result", source, _FOR_MODEL)

    async def show_definitions(self, source: str, value: Json) -> Json:
        return await self._screen(value, "tool_result", source, _AS_DEFINITIONS)

    async def review(self, source: str, arguments: Json, value: Json) -> Json:
        """Content that a model reads as it would a tool's result, so it taints the run too."""
        payloads = Payloads(value)
        result = await arun(self.conversation.review(source, arguments, value, for_model=True))
        self.store_results(0)
        if result.is_withheld:
            raise withheld(result.value)
        payloads.put_back(result.value)
        shown: Json = result.value
        return shown

    async def release(self, target: str, value: Json, vault: Vault | None = None) -> Json:
        """For an upstream: with the placeholders of `vault` restored, after the argument rules."""
        payloads = Payloads(value)
        if vault:
            value = edit_strings(value, lambda text, _: restore_answer(text, vault))
        value = await self._screen(value, "tool_args", target, Treatment())
        payloads.put_back(value)
        return value

    def note_uris(self, real: list[Json], shown: list[Json]) -> None:
        """Takes resources or links, before and after the rules."""
        for before, after in zip(real, shown, strict=True):
            for key in ("uri", "uriTemplate"):
                if before.get(key) != after.get(key):
                    self._real_uris[after[key]] = before[key]

    def real_uri(self, shown: str) -> str:
        """Only a whole URI is restored: in one that a model composed, a value could go anywhere."""
        return self._real_uris.get(shown, shown)

    async def _screen(self, value: Json, stage: Stage, tool: str, how: Treatment) -> Json:
        screened = await arun(self.conversation.screen(value, stage, tool, how))
        if screened.withheld:
            raise screened.withheld
        shown: Json = screened.value
        return shown


class Runs:
    """The engine of one proxy process, and its runs."""

    def __init__(
        self,
        policy: Policy,
        mode: Mode | None = None,
        run_id: str | None = None,
        *,
        are_shared: bool = False,
    ) -> None:
        self.policy, self.engine = policy, Guard(policy, mode=mode).engine
        self.operator = self.engine.operator
        self._given_id, self._are_shared = run_id, are_shared
        self._own_id = self._shared_id() if are_shared and not run_id else new_run_id()
        self._runs: BoundedCache[tuple[str, str], Run] = BoundedCache(_MOST_RUNS)
        self._screenings: BoundedCache[bytes, Screening] = BoundedCache(_MOST_SCREENINGS)
        self._with_text: deque[Run] = deque()

    def find(
        self,
        agent: str,
        named: Any = None,
        of_session: str | None = None,
        is_anonymous: bool = False,
    ) -> Run:
        """`named` is the id that the request gave. Nothing else tells anonymous clients apart."""
        named, engine = self._given_id if named is None else named, self.engine
        if named is None and is_anonymous:
            return Run(
                engine, engine.conversation(agent, f"{self._own_id}-stateless", "request"), False
            )
        run_id = of_session or self._own_id if named is None else str(named)
        if (run := self._runs.get((agent, run_id))) is None:
            is_private = named is None and not (self._are_shared and run_id == self._own_id)
            conversation = engine.conversation(
                agent, run_id, "private" if is_private else "session", SERIES
            )
            run = self._runs.setdefault((agent, run_id), Run(engine, conversation, named is None))
        if run in self._with_text:
            self._with_text.remove(run)
        self._with_text.append(run)
        if len(self._with_text) > _MOST_WITH_TEXT:
            # Recent results can take megabytes.
            self._with_text.popleft().conversation.forget_texts()
        return run

    def forget(self, agent: str, run_id: str | None) -> None:
        """Its session has ended, so its values need no longer be held."""
        if (run := self._runs.pop((agent, run_id or ""))) and run in self._with_text:
            self._with_text.remove(run)

    async def poison_in(self, upstream: str, definition: Json) -> str | None:
        """Remembered, so that a finding goes in the log once and not at every listing."""
        key = sha256(msgspec.json.encode([definition, upstream])).digest()
        if (screening := self._screenings.get(key)) is None:
            # A server must not hide text under the key that says where the tool is from.
            fields = {**definition, "server": upstream, "_server": definition.get("server")}
            screening = await arun(self.engine.default.screen_tool(fields))
            self._screenings.put(key, screening)
        return screening.reason

    async def check_kill_switch(self) -> None:
        if killed := await arun(self.operator.killed()):
            raise killed.refusal()

    async def standing(self, agent: str) -> Standing:
        """An unknown or revoked agent is refused."""
        return await arun(self.operator.standing(agent))

    def _shared_id(self) -> str:
        """Processes that are alive together are in one run. Each holds a lock to show that it is."""
        folder, key = self.policy.path(self.policy.state.dir), "proxy/v1/shared-run"
        make_private_folder(folder)
        self._lock = lock = (folder / "proxy.lock").open("ab")

        def join(rows: Rows) -> str:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                current = None
            except BlockingIOError:
                (current,) = rows.get(key)
            fcntl.flock(lock, fcntl.LOCK_SH)
            rows.put(key, current := current or new_run_id().encode())
            return current.decode()

        return self.engine.store.write(join)


def new_run_id() -> str:
    return f"run_{secrets.token_hex(8)}"
