"""One client's view of all the upstreams, as if they were a single server."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from mcp.shared.exceptions import MCPError
from mcp.shared.subscriptions import SUBSCRIPTION_ID_META_KEY
from mcp_types import INVALID_PARAMS, METHOD_NOT_FOUND
from mcp_types.methods import validate_client_request
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from handrail.calls.agents import scope_refusal
from handrail.errors import GuardError
from handrail.integrations.mcp.results import relaxed
from handrail.policy import proxy as settings_of
from handrail.server.proxy.caller import Caller
from handrail.server.proxy.calling import ToolCall
from handrail.server.proxy.catalog import Entry, Prompts, Survey, Tools
from handrail.server.proxy.fetching import Fetch
from handrail.server.proxy.peer import spawn
from handrail.server.proxy.protocol import (
    IDENTITY,
    LIST_CHANGES,
    MAY_ASK,
    Json,
    object_at,
    onward,
    stateless_result,
    with_meta,
    without,
)
from handrail.server.proxy.relay import UPDATED, Relay, shown_error
from handrail.server.proxy.resources import NOT_FOUND, Resources
from handrail.server.proxy.runs import Runs
from handrail.server.proxy.suspended import Suspensions
from handrail.server.proxy.upstream import Upstream

Handler = Callable[[Caller, Json], Coroutine[Any, Any, Json]]


class Hub:
    """Each client has its own connections, so that what an upstream says reaches no other."""

    def __init__(
        self, runs: Runs, agent: str, served: list[settings_of.Upstream], *, is_local: bool
    ) -> None:
        self._runs, self._agent, self.relay = runs, agent, Relay(runs)
        self.upstreams = [Upstream(own, runs.policy, self.relay, is_local) for own in served]
        self._survey = survey = Survey(runs, self.relay, self.upstreams)
        self.tools, self._prompts, self._resources = (
            Tools(survey),
            Prompts(survey),
            Resources(survey),
        )
        self._suspensions = Suspensions()
        self._listeners: Counter[str] = Counter()
        self._has_met = self.is_awake = False
        self.requests_open, self.used_at = 0, time.monotonic()
        self._handlers: dict[str, Handler] = {
            "initialize": self._initialize,
            "server/discover": self._discover,
            "ping": self._ping,
            "logging/setLevel": self._set_log_level,
            "tools/list": self._list_tools,
            "tools/call": self._call_tool,
            "prompts/list": self._list_prompts,
            "prompts/get": self._get_prompt,
            "completion/complete": self._complete,
            "resources/list": partial(self._resources.page, "resources/list"),
            "resources/templates/list": partial(self._resources.page, "resources/templates/list"),
            "resources/read": self._read_resource,
            "resources/subscribe": partial(self._subscribe, True),
            "resources/unsubscribe": partial(self._subscribe, False),
            "subscriptions/listen": self._listen,
        }

    async def handle(self, caller: Caller, method: str, params: Json) -> Json:
        handler = self._handler(method, caller.version, params)
        self.requests_open += 1
        if not self.is_awake:
            self.is_awake = True
            for upstream in self.upstreams:
                upstream.may_start = True
        try:
            if not self._has_met:
                await self._meet(caller)
            if not caller.is_stateless:
                return await handler(caller, params)
            if method in MAY_ASK:
                return stateless_result(
                    method, await self._suspensions.serve(caller, method, params, handler)
                )
            return stateless_result(method, await handler(caller, params))
        except MCPError as error:
            if error.code == NOT_FOUND and caller.is_stateless:
                raise MCPError(INVALID_PARAMS, error.message, error.error.data) from None
            raise
        finally:
            self.requests_open, self.used_at = self.requests_open - 1, time.monotonic()

    async def notice(self, method: str, _params: Json) -> None:
        if method == "notifications/initialized":
            self.relay.is_initialized.set()
        elif method == "notifications/roots/list_changed":
            for upstream in self._survey.in_scope:
                if "roots" in upstream.relayed:
                    await upstream.notify(method)

    async def reset(self) -> None:
        """A client may probe in one era and then start over in the other."""
        if self._has_met:
            self._has_met = False
            await self.rest()

    async def rest(self) -> None:
        """Stop the upstreams. The client's next request starts them again."""
        self.is_awake = False
        self._suspensions.close()
        self.tools.close()
        for upstream in self.upstreams:
            upstream.may_start = False
        await asyncio.gather(*(upstream.stop() for upstream in self.upstreams))

    def _handler(self, method: str, version: str, params: Json) -> Handler:
        try:
            handler = self._handlers[method]
            validate_client_request(method, version, params)
        except KeyError:
            raise MCPError(METHOD_NOT_FOUND, "Method not found", method) from None
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"]))
            raise MCPError(INVALID_PARAMS, f"Invalid {where}: {problem['msg']}.") from None
        return handler

    async def _meet(self, caller: Caller) -> None:
        agent = (await self._runs.standing(self._agent)).agent
        for upstream in self.upstreams:
            upstream.wanted_version = caller.version
            if agent and agent.upstreams is not None and upstream.name not in agent.upstreams:
                self.relay.out_of_scope.add(upstream.name)
            else:
                upstream.client_capabilities = caller.capabilities
        self._has_met = True

    async def _greeting(self, caller: Caller) -> Json:
        upstreams = self._survey.in_scope
        await self._survey.each(upstreams, Upstream.ready, "tools")

        def may_offer(kind: str, feature: str | None = None) -> bool:
            return any(u.offers(kind, feature) or not u.greeting for u in upstreams)

        offered: Json = {"tools": {"listChanged": True}}
        offered |= {kind: {} for kind in ("logging", "completions") if may_offer(kind)}
        offered |= {
            kind: {"listChanged": True} for kind in ("prompts", "resources") if may_offer(kind)
        }
        if may_offer("resources", "subscribe"):
            offered["resources"]["subscribe"] = True
        notes = []
        for upstream in upstreams:
            text = (upstream.greeting or {}).get("instructions")
            note = {"name": "instructions", "description": text}
            if type(text) is str and not await self._runs.poison_in(upstream.name, note):
                notes.append(f"# {upstream.name}\n\n{text}" if len(upstreams) > 1 else text)
        said = {"instructions": "\n\n".join(notes)} if notes else {}
        return {"capabilities": offered} | await caller.run.show_definitions("initialize", said)

    async def _initialize(self, caller: Caller, _params: Json) -> Json:
        greeting = await self._greeting(caller)
        return {"protocolVersion": caller.version, "serverInfo": IDENTITY, **greeting}

    async def _discover(self, caller: Caller, _params: Json) -> Json:
        return {"supportedVersions": list(MODERN_PROTOCOL_VERSIONS), **await self._greeting(caller)}

    async def _ping(self, _caller: Caller, _params: Json) -> Json:
        return {}

    async def _set_log_level(self, _caller: Caller, params: Json) -> Json:
        await self._survey.each(self._survey.in_scope, lambda u: u.set_log_level(params["level"]))
        return {}

    async def _list_tools(self, caller: Caller, _params: Json) -> Json:
        """One page holds them all, since collisions show only once every list is complete."""
        await self.tools.refresh()
        agent, mode, _ = await self._runs.standing(self._agent)

        def is_offered(entry: Entry) -> bool:
            return mode == "observe" or not scope_refusal(entry.tool, agent, entry.upstream.name)

        entries = [e for e in self.tools.entries.values() if not e.hold and is_offered(e)]
        tools = [_advertised(entry, caller) for entry in entries]
        return await caller.run.show_definitions("tools/list", {"tools": tools})

    async def _call_tool(self, caller: Caller, params: Json) -> Json:
        return await ToolCall(self.tools, self._resources, caller, params).answer()

    async def _list_prompts(self, caller: Caller, _params: Json) -> Json:
        await self._prompts.refresh()
        prompts = [e.definition | {"name": e.name} for e in self._prompts.entries.values()]
        return await caller.run.show_definitions("prompts/list", {"prompts": prompts})

    async def _get_prompt(self, caller: Caller, params: Json) -> Json:
        entry = await self._prompts.find(params["name"])
        fetch = Fetch(entry.upstream, caller, params)
        return await fetch.prompt(entry.definition["name"], object_at(params, "arguments"))

    async def _read_resource(self, caller: Caller, params: Json) -> Json:
        uri = caller.run.real_uri(params["uri"])
        fetch = Fetch(await self._resources.owner(uri), caller, params)
        return await fetch.resource(uri, self._resources.is_listed(uri))

    async def _complete(self, caller: Caller, params: Json) -> Json:
        method, run, ref = "completion/complete", caller.run, params["ref"]
        await self._runs.check_kill_switch()
        if ref["type"] == "ref/prompt":
            entry = await self._prompts.find(ref["name"])
            upstream, ref = entry.upstream, ref | {"name": entry.definition["name"]}
        else:
            ref = ref | {"uri": run.real_uri(ref["uri"])}
            upstream = await self._resources.owner(ref["uri"])
        rest = without(onward(params), "ref")
        sent = await run.release(method, rest, await run.vault())
        sent |= await run.release(method, {"ref": ref})
        try:
            result = await upstream.request(method, sent, caller)
        except MCPError as error:
            raise await shown_error(caller, method, error) from None
        return await run.review(method, sent, result)

    async def _subscribe(self, is_wanted: bool, caller: Caller, params: Json) -> Json:
        uri = caller.run.real_uri(params["uri"])
        if is_wanted:
            await self._check_subscription(caller, uri)
        upstream = await self._resources.owner(uri)
        try:
            await upstream.subscribe(uri, is_wanted)
        except MCPError as error:
            raise await shown_error(caller, "resources/subscribe", error) from None
        return {}

    async def _check_subscription(self, caller: Caller, uri: str) -> None:
        await self._runs.check_kill_switch()
        await caller.run.release("resources/subscribe", {"uri": uri})

    async def _listen(self, caller: Caller, params: Json) -> Json:
        """Ends only when the client cancels it."""
        asked, own = params["notifications"], {SUBSCRIPTION_ID_META_KEY: caller.request_id}
        changes = {
            m: f"{k}ListChanged" for m, k in LIST_CHANGES.items() if asked.get(f"{k}ListChanged")
        }
        shown_uris = asked.get("resourceSubscriptions") or []
        uris = {caller.run.real_uri(uri): uri for uri in shown_uris}
        for real in uris:
            await self._check_subscription(caller, real)
        honoured: Json = dict.fromkeys(changes.values(), True)
        honoured |= {"resourceSubscriptions": shown_uris} if uris else {}
        notify = caller.channel.notify
        self._listeners.update(uris.keys())
        try:
            with self.relay.stream() as queue:
                await self._survey.each(self._survey.in_scope, Upstream.ready)
                await self._follow(list(uris))
                acknowledgement = with_meta({"notifications": honoured}, own)
                await notify("notifications/subscriptions/acknowledged", acknowledgement)
                while True:
                    method, change = await queue.get()
                    if method in changes:
                        await notify(method, with_meta({}, own))
                    elif method == UPDATED and (uri := uris.get(str(change.get("uri")))):
                        await notify(method, with_meta({"uri": uri}, own))
        finally:
            self._listeners -= Counter(uris.keys())
            spawn(self._follow([uri for uri in uris if uri not in self._listeners]))

    async def _follow(self, uris: list[str]) -> None:
        for uri in uris:
            # Listening to a resource that does not exist is no error: it just never changes.
            with suppress(MCPError, GuardError):
                if (upstream := await self._resources.owner(uri)).is_running:
                    await upstream.subscribe(uri, uri in self._listeners)


def _advertised(entry: Entry, caller: Caller) -> Json:
    # Tasks are not relayed, so no tool may offer to run as one.
    tool = without(entry.definition, "execution", "outputSchema") | {"name": entry.name}
    schema = object_at(entry.definition, "outputSchema")
    if schema and (caller.is_stateless or schema.get("type") == "object"):
        tool["outputSchema"] = relaxed(schema)
    return tool
