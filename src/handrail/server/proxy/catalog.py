"""The tools and prompts of all upstreams, under names that do not collide."""

import asyncio
from collections import Counter
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from mcp.shared import inbound
from mcp.shared.exceptions import MCPError
from mcp_types import INVALID_PARAMS

from handrail.calls.tool import Tool, describe_tool
from handrail.errors import GuardError
from handrail.policy import Policy
from handrail.policy.base import NamePatterns
from handrail.server.proxy import pins
from handrail.server.proxy.peer import as_protocol_error, log, spawn
from handrail.server.proxy.protocol import Json, Unanswered, object_at
from handrail.server.proxy.relay import Relay
from handrail.server.proxy.runs import Runs
from handrail.server.proxy.upstream import Upstream
from handrail.steps import arun

T = TypeVar("T")
_RECHECK_S = 2


@dataclass
class Entry:
    upstream: Upstream
    definition: Json
    hold: pins.Hold | None
    policy: Policy
    name: str = ""
    """As the client sees it."""

    @property
    def given_name(self) -> str:
        """With the prefix that the policy gives its upstream, if any."""
        prefix, own = self.upstream.settings.prefix, str(self.definition["name"])
        return f"{self.upstream.name if prefix is True else prefix}__{own}" if prefix else own

    @cached_property
    def tool(self) -> Tool:
        """A collision must not free a tool from its rules, so it keeps its name in the policy.

        The longer name is used only where the policy restricts that one and not the plain one.
        """
        policy = self.policy
        restrictions = map(NamePatterns, (policy.deny, policy.dry_run.tools, policy.approval.tools))
        names = (
            n for patterns in restrictions for n in (self.given_name, self.name) if n in patterns
        )
        return describe_tool(
            next(names, self.given_name),
            policy,
            annotations=object_at(self.definition, "annotations"),
            output_schema=object_at(self.definition, "outputSchema") or None,
            input_schema=object_at(self.definition, "inputSchema"),
            server=self.upstream.name,
        )

    @cached_property
    def header_arguments(self) -> dict[tuple[str, ...], str]:
        schema = self.definition.get("inputSchema")
        return {} if inbound.find_invalid_x_mcp_header(schema) else inbound.x_mcp_header_map(schema)


class Survey:
    """Asks every upstream at once, and does not let a slow or dead one hold up the rest."""

    def __init__(self, runs: Runs, relay: Relay, upstreams: list[Upstream]) -> None:
        self.runs, self.relay, self.upstreams = runs, relay, upstreams

    @property
    def in_scope(self) -> list[Upstream]:
        return [u for u in self.upstreams if u.name not in self.relay.out_of_scope]

    async def each(
        self,
        upstreams: Iterable[Upstream],
        work: Callable[[Upstream], Coroutine[Any, Any, T]],
        kind: str | None = None,
        is_patient: bool = False,
    ) -> dict[Upstream, T]:
        """When one answers late, the client is told that its list of this `kind` has changed."""
        tasks = {upstream: spawn(work(upstream)) for upstream in upstreams}
        if tasks:
            wait_s = None if is_patient else self.runs.policy.proxy.wait_ms / 1000
            await asyncio.wait(tasks.values(), timeout=wait_s)
        found = {}
        for upstream, task in tasks.items():
            if not task.done():
                log.warning("The upstream '%s' is slow. Going on without it.", upstream.name)
                spawn(self._announce_after(task, kind))
            elif task.cancelled() or isinstance(task.exception(), Unanswered):
                continue
            elif isinstance(error := task.exception(), MCPError):
                log.warning("The upstream '%s' answered with error %d.", upstream.name, error.code)
            elif isinstance(error, Exception):
                log.warning("'%s' is left out. %s", upstream.name, as_protocol_error(error).message)
            else:
                found[upstream] = task.result()
        return found

    async def clean(self, upstream: Upstream, items: list[Json]) -> list[Json]:
        return [item for item in items if not await self.runs.poison_in(upstream.name, item)]

    async def _announce_after(self, task: asyncio.Task[Any], kind: str | None) -> None:
        if await task and kind:
            await self.relay.announce(f"notifications/{kind}/list_changed", {})


def _named(entries: list[Entry]) -> dict[str, Entry]:
    uses = Counter(name for name, _ in {(e.given_name, e.upstream) for e in entries})
    named: dict[str, Entry] = {}
    # Those that had to be renamed go first, so that no other upstream can take their new names.
    for entry in sorted(entries, key=lambda entry: uses[entry.given_name] == 1):
        name = entry.given_name
        if uses[name] > 1 or (name in named and named[name].upstream is not entry.upstream):
            name = f"{entry.upstream.name}__{name}"
        if name != entry.name:
            entry.name = name
            vars(entry).pop("tool", None)
        named.setdefault(name, entry)
    return {entry.name: entry for entry in entries if named[entry.name] is entry}


class Tools:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self.entries: dict[str, Entry] = {}
        self._listed: dict[Upstream, list[Entry]] = {u: [] for u in survey.upstreams}
        self._generations: dict[Upstream, int] = {}
        self._watch: asyncio.Task[None] | None = None

    @property
    def never_listed(self) -> list[str]:
        return [u.name for u in self._survey.in_scope if u not in self._generations]

    async def refresh(self, is_patient: bool = False) -> list[Upstream]:
        """Returns those that answered. One that is down keeps the tools it had."""
        survey = self._survey
        return list(await survey.each(survey.upstreams, self._fetch, "tools", is_patient))

    async def find(self, name: str) -> Entry | None:
        if name not in self.entries:
            await self.refresh()
            if name not in self.entries and self.never_listed:
                await self.refresh(is_patient=True)
        else:
            with suppress(GuardError, MCPError):
                return await self.current(self.entries[name])
        return self.entries.get(name)

    async def current(self, entry: Entry) -> Entry | None:
        """The same tool as it is defined now, since a restart or a notice may have changed it."""
        upstream = entry.upstream
        await upstream.ready()
        if self._generations[upstream] != upstream.generation or entry.hold:
            await self._fetch(upstream)
        now = self.entries.get(entry.name)
        if now is entry:
            return now
        name = entry.definition["name"]
        return next((e for e in self._listed[upstream] if e.definition["name"] == name), None)

    def close(self) -> None:
        if self._watch:
            self._watch.cancel()

    async def _fetch(self, upstream: Upstream) -> bool:
        await upstream.ready()
        generation = upstream.generation
        definitions = await upstream.list_all("tools/list", "tools", "name")
        has_changed = await self._admit(upstream, definitions)
        self._generations[upstream] = generation
        return has_changed

    async def _admit(self, upstream: Upstream, definitions: list[Json]) -> bool:
        """Whether anything has changed."""
        runs = self._survey.runs
        screened = [(d, await runs.poison_in(upstream.name, d)) for d in definitions]
        holds = await arun(pins.check(runs.operator, upstream.name, screened))
        found = list(zip(definitions, holds, strict=True))
        if found == [(entry.definition, entry.hold) for entry in self._listed[upstream]]:
            return False
        self._listed[upstream] = [Entry(upstream, *pair, runs.policy) for pair in found]
        self._generations.setdefault(upstream, -1)
        self.entries = _named([entry for listed in self._listed.values() for entry in listed])
        if any(holds) and (not self._watch or self._watch.done()):
            self._watch = spawn(self._await_acceptance())
        return True

    async def _await_acceptance(self) -> None:
        """A person accepts a tool in another process, and the client should not need a restart."""
        operator = self._survey.runs.operator
        while quarantined := [entry for entry in self.entries.values() if entry.hold]:
            await asyncio.sleep(_RECHECK_S)
            still = {(pin.upstream, pin.tool) for pin in await arun(operator.read(pins.held))}
            freed = [e for e in quarantined if (e.upstream.name, e.definition["name"]) not in still]
            for upstream in {entry.upstream for entry in freed}:
                if await self._admit(upstream, [e.definition for e in self._listed[upstream]]):
                    await self._survey.relay.announce("notifications/tools/list_changed", {})


class Prompts:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self.entries: dict[str, Entry] = {}

    async def refresh(self) -> None:
        survey = self._survey

        async def fetch(upstream: Upstream) -> list[Entry]:
            listed = await upstream.list_all("prompts/list", "prompts", "name")
            clean = await survey.clean(upstream, listed)
            return [Entry(upstream, prompt, None, survey.runs.policy) for prompt in clean]

        found = await survey.each(survey.in_scope, fetch, "prompts")
        self.entries = _named([entry for listed in found.values() for entry in listed])

    async def find(self, name: str) -> Entry:
        if name not in self.entries:
            await self.refresh()
        if name not in self.entries:
            raise MCPError(INVALID_PARAMS, "There is no prompt of that name.")
        return self.entries[name]
