"""Runs: a guard's session, seen as the edge between a model and its upstreams."""

import asyncio
import fcntl
import secrets
import time
from collections import OrderedDict
from hashlib import sha256
from typing import Any

import msgspec

from handrail.calls import agents, state
from handrail.calls.state import Rows, load
from handrail.content.judge import judge
from handrail.content.restoring import restore_answer
from handrail.content.scanning import apply
from handrail.content.structured import Strings, edit_strings
from handrail.content.vault import PLACEHOLDER, Vault
from handrail.content.verdict import Report
from handrail.engine import operator
from handrail.engine.kill import KILL_KEY
from handrail.errors import GuardError
from handrail.guard.guard import Guard
from handrail.guard.session import Session
from handrail.integrations.mcp.payloads import Payloads
from handrail.policy import Policy
from handrail.policy.content import Stage
from handrail.policy.operations import Agent, Mode
from handrail.private import make_private_folder
from handrail.server.proxy.definitions import edit_prose, only_hiding
from handrail.server.proxy.peer import spawn
from handrail.server.proxy.protocol import Json
from handrail.server.proxy.vaults import Vaults
from handrail.steps import Steps, arun
from handrail.store import StoredVaults
from handrail.store.vaults import stored_vaults

_IDLE_S = 30 * 60
_HEARTBEAT_S = 60
_MOST_RUNS = 10_000
_MOST_WITH_TEXT = 32
_MOST_SCREENINGS = 10_000


def withheld(message: str) -> GuardError:
    fix = "The request itself was carried out. Tell the user that its result was withheld."
    return GuardError("CONTENT_BLOCKED", message, fix)


class Run:
    def __init__(self, session: Session, vaults: Vaults, is_named: bool, is_shared: bool) -> None:
        self.session, self._vaults, self._is_named = session, vaults, is_named
        self._scope, self._texts = session._scope(), session._gate.texts
        self._scope.is_edge = True
        self._scope.stores_late = not (is_named or is_shared)
        self._storing: asyncio.Handle | None = None
        self._heartbeat_at = 0.0
        self._real_uris: dict[str, str] = {}

    async def note_activity(self) -> None:
        """An unnamed run's caps start afresh after a pause. Its taint stays, as the history does."""
        now, key = time.time(), f"proxy/v1/active/{self._scope.key}"
        if self._is_named or now < self._heartbeat_at + _HEARTBEAT_S:
            return
        self._heartbeat_at = now

        def beat(rows: Rows) -> bool:
            was_active, has_begun = rows.get(key, self._scope.key)
            rows.put(key, b"1", now + _IDLE_S + _HEARTBEAT_S)
            return bool(has_begun and not was_active)

        def start_afresh(run: state.Run) -> None:
            run.counters, run.window, run.repeats, run.results, run.denials = {}, [], {}, {}, 0

        runtime = self._texts.runtime
        if await arun(runtime.write(beat)):
            await arun(operator.change_run(runtime, self._scope, "idle_reset", start_afresh))

    def store_results(self, delay_s: float) -> None:
        """Index them for flow control while nobody waits. A check that comes first does it itself."""
        if self._storing:
            self._storing.cancel()
        if (flow := self.session._gate.flow) and self._scope.unstored:
            self._storing = asyncio.get_running_loop().call_later(
                delay_s, lambda: spawn(arun(flow.catch_up(self._scope)))
            )

    async def recognise_placeholders(self, value: Any) -> None:
        found = PLACEHOLDER.finditer(msgspec.json.encode(value).decode())
        if tokens := [match[0] for match in found]:
            await arun(self._vaults.recognise(self._scope.key, await self.vault(), tokens))

    async def vault(self) -> Vault:
        return await arun(self._texts.load_vault(self._scope))

    async def show(self, source: str, value: Json) -> Json:
        """The result rules for what accompanies results: listings, progress, logs and refusals."""
        return await arun(self._scan("tool_result", source, value))

    async def show_definitions(self, source: str, value: Json) -> Json:
        return await arun(self._scan("tool_result", source, value, is_definition=True))

    async def review(self, source: str, arguments: Json, value: Json) -> Json:
        """Content that a model reads as it would a tool's result, so it taints the run too."""
        payloads = Payloads(value)
        shown: Json | str = await self.session.areview(source, arguments, value)
        self.store_results(0)
        if isinstance(shown, str):
            raise withheld(shown)
        payloads.put_back(shown)
        return shown

    async def release(self, target: str, value: Json, vault: Vault | None = None) -> Json:
        """For an upstream: with the placeholders of `vault` restored, after the argument rules."""
        payloads = Payloads(value)
        if vault:
            value = edit_strings(value, lambda text, _: restore_answer(text, vault))
        value = await arun(self._scan("tool_args", target, value))
        payloads.put_back(value)
        return value

    def drop_text(self) -> None:
        """Recent results can take megabytes, and serve only to show an approver an excerpt."""
        self._scope.forget_recent()

    def note_uris(self, real: list[Json], shown: list[Json]) -> None:
        """Takes resources or links, before and after the rules."""
        for before, after in zip(real, shown, strict=True):
            for key in ("uri", "uriTemplate"):
                if before.get(key) != after.get(key):
                    self._real_uris[after[key]] = before[key]

    def real_uri(self, shown: str) -> str:
        """Only a whole URI is restored: in one that a model composed, a value could go anywhere."""
        return self._real_uris.get(shown, shown)

    def _scan(
        self, stage: Stage, tool: str, value: Json, is_definition: bool = False
    ) -> Steps[Json]:
        texts, scope, started = self._texts, self._scope, time.perf_counter()
        ctx = texts.runtime.content_context(scope, stage, tool)
        walk = edit_prose if is_definition else edit_strings
        strings = Strings(value, walk, "tool" if stage == "tool_result" else None)
        vault = yield from texts.load_vault(scope)
        plan = yield from texts.engine.plan(ctx)
        plan = only_hiding(plan) if is_definition else plan
        verdict = yield from judge(plan, ctx, strings.segments)
        result = apply(plan, verdict, strings.segments, vault, started)
        refusal = result.verdict.error()
        if result.verdict.firings:
            report = Report(ctx, result.verdict, result.redactions, result.latency_ms)
            yield from texts.conclude(scope, report)
        if refusal:
            raise refusal
        if not result.redactions:
            return value
        yield from texts.save_vault(scope, vault)
        edited: Json = strings.replaced(result.texts)
        return edited


class Runs:
    """The guard of one proxy process, and its runs."""

    def __init__(
        self,
        policy: Policy,
        mode: Mode | None = None,
        run_id: str | None = None,
        *,
        are_shared: bool = False,
    ) -> None:
        self._vaults = Vaults()
        self.policy, self.guard = policy, Guard(policy, mode=mode, vault_store=self._vaults)
        self.runtime = self._vaults.runtime = self.guard._gate.runtime
        own = self.runtime.default_vaults()
        if isinstance(own, StoredVaults):
            self._vaults.shared = own
        elif are_shared and policy.state.vaults != "memory":
            self._vaults.shared = stored_vaults(policy, self.guard.store)
        self._given_id, self._are_shared = run_id, are_shared
        self._own_id = self._shared_id() if are_shared and not run_id else new_run_id()
        self._runs: OrderedDict[tuple[str, str], Run] = OrderedDict()
        self._screenings: dict[bytes, str | None] = {}
        self._with_text: OrderedDict[Run, None] = OrderedDict()

    def find(self, agent: str, named: Any = None, of_session: str | None = None) -> Run:
        """`named` is the id that the request gave."""
        named = self._given_id if named is None else named
        run_id = of_session or self._own_id if named is None else str(named)
        run = self._runs.get((agent, run_id))
        if run is None:
            session = self.guard.new_session(agent, run_id)
            is_shared = self._are_shared and run_id == self._own_id
            run = Run(session, self._vaults, named is not None, is_shared)
            self._runs[agent, run_id] = run
            if len(self._runs) > _MOST_RUNS:
                self._runs.popitem(last=False)
        self._runs.move_to_end((agent, run_id))
        self._with_text[run] = None
        self._with_text.move_to_end(run)
        if len(self._with_text) > _MOST_WITH_TEXT:
            self._with_text.popitem(last=False)[0].drop_text()
        return run

    def forget(self, agent: str, run_id: str | None) -> None:
        """Its session has ended, so its values need no longer be held."""
        if run := self._runs.pop((agent, run_id or ""), None):
            self._with_text.pop(run, None)

    async def poison_in(self, upstream: str, definition: Json) -> str | None:
        """Remembered, so that a finding goes in the log once and not at every listing."""
        key = sha256(msgspec.json.encode([definition, upstream])).digest()
        if key not in self._screenings:
            # A server must not hide text under the key that says where the tool is from.
            fields = {**definition, "server": upstream, "_server": definition.get("server")}
            reason = (await self.guard.ascreen_tool(fields)).reason
            if len(self._screenings) > _MOST_SCREENINGS:
                self._screenings.clear()
            self._screenings[key] = reason
        return self._screenings[key]

    async def check_kill_switch(self) -> None:
        (stored,) = await arun(self.runtime.read(lambda rows: rows.get(KILL_KEY)))
        if killed := self.runtime.kill.state(stored):
            raise killed.refusal()

    async def settings_of(self, agent: str) -> Agent | None:
        """An unknown or revoked agent is refused."""
        key = agents.agent_key(agent)
        record = await arun(self.runtime.read(lambda rows: load(rows, key, agents.KeyRecord)))
        return agents.identify(agent, self.policy, record)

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

        return self.guard.store.write(join)


def new_run_id() -> str:
    return f"run_{secrets.token_hex(8)}"
