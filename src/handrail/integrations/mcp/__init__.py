"""Tools that an MCP server serves: `MCPServer("shop", middleware=[Handrail(guard)])`."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from handrail.audit.canonical import digest
from handrail.calls import approvals
from handrail.calls.tool import Tool
from handrail.content.structured import Strings
from handrail.content.vault import Vault
from handrail.content.verdict import Report
from handrail.engine.scope import Scope
from handrail.errors import GuardError
from handrail.extras import needs
from handrail.guard.guard import Guard
from handrail.integrations.framework.adapter import (
    Adapter,
    Arguments,
    Pause,
    Refused,
    ToolUse,
    as_text,
    new_thread,
)
from handrail.integrations.mcp.forms import agrees_in, form_for
from handrail.integrations.mcp.payloads import Payloads
from handrail.integrations.mcp.schemas import fits, relaxed
from handrail.steps import Steps, arun
from handrail.wire.slots import Json

with needs("mcp"):
    from mcp.server import MCPMessage, OutgoingMiddleware, SendNext
    from mcp.server.auth.provider import principal_components
    from mcp.server.context import CallNext, ServerRequestContext
    from mcp.shared.exceptions import MCPError
    from mcp_types import URL_ELICITATION_REQUIRED
    from mcp_types.version import MODERN_PROTOCOL_VERSIONS

Context = ServerRequestContext[Any, Any]
_MOST_PAGES = 100
_WORDS_OF = {"notifications/progress": "message", "notifications/message": "data"}


class Handrail:
    """Server middleware that guards `tools/call` and screens `tools/list`.

    `session` takes a request's context and names its session. By default that is the
    authenticated caller, the HTTP session, or for stdio the process.
    """

    def __init__(
        self, guard: Guard, *, session: Callable[[Context], str | None] | None = None
    ) -> None:
        self._adapter, self._session = Adapter(guard, "user of the MCP client"), session
        self._process = new_thread()
        self._definitions: dict[str, Json] = {}
        self._described: dict[str, tuple[Json, Tool]] = {}

    async def __call__(self, ctx: Context, call_next: CallNext) -> Any:
        if ctx.method == "tools/list":
            return await self._listed(ctx, call_next)
        name = (ctx.params or {}).get("name")
        if ctx.method != "tools/call" or not isinstance(name, str):
            return await call_next(ctx)
        scope = self._scope(ctx)
        tool = await self._definition(name, ctx, call_next)
        outgoing = OutgoingMiddleware(partial(self._notify, scope, name))
        use = McpUse(self._adapter, scope, tool, ctx, lambda own: outgoing(own, call_next))
        try:
            result = await use.result(lambda pause: self._ask(ctx, pause), _answers(ctx))
        except MCPError as error:
            raise await arun(self._shown_error(scope, name, error)) from None
        return await arun(self._shown(scope, name, use, result))

    def _scope(self, ctx: Context) -> Scope:
        if self._session:
            return self._adapter.scope(self._session(ctx))
        if ctx.request is None:
            return self._adapter.scope(self._process)
        token = getattr(ctx.request.scope.get("user"), "access_token", None)
        connection = ctx.request.headers.get("mcp-session-id")
        # All of an application's users have its client id, so without a subject only the token tells.
        caller = token and [
            *principal_components(token),
            token.subject or connection or token.token,
        ]
        # Whoever knows a session's id can join it, so the id itself stays out of the log.
        return self._adapter.scope(
            (caller or connection) and f"mcp_{digest([caller, connection])[:32]}"
        )

    async def _listed(self, ctx: Context, call_next: CallNext) -> Json:
        listing, shown = plain(await call_next(ctx)), []
        for tool in listing.get("tools", ()):
            self._definitions[tool["name"]] = tool
            if (await arun(self._adapter.guard._gate.texts.screen(self._scope(ctx), tool))).allowed:
                schema = tool.get("outputSchema")
                shown.append(tool | {"outputSchema": relaxed(schema)} if schema else tool)
        return listing | {"tools": shown}

    async def _definition(self, name: str, ctx: Context, call_next: CallNext) -> Any:
        """A client may call without listing, and a tool's annotations decide how it is classed."""
        if name in self._adapter.guard.tools:
            return name
        params = {key: value for key, value in (ctx.params or {}).items() if key == "_meta"}
        with suppress(MCPError):
            for _ in range(_MOST_PAGES):
                if name in self._definitions:
                    break
                listing = plain(await call_next(replace(ctx, method="tools/list", params=params)))
                self._definitions |= {tool["name"]: tool for tool in listing.get("tools", ())}
                if not (cursor := listing.get("nextCursor")):
                    break
                params = params | {"cursor": cursor}
        if (definition := self._definitions.get(name)) is None:
            return name
        if name not in self._described or self._described[name][0] is not definition:
            self._described[name] = definition, self._adapter.guard._dispatcher.describe(definition)
        return self._described[name][1]

    async def _ask(self, ctx: Context, pause: Pause) -> bool | Json | None:
        runtime, abilities = self._adapter.runtime, ctx.session.client_capabilities
        forms = abilities and abilities.elicitation
        if not (forms and (forms.form or not forms.url) and runtime.policy.proxy.client_approval):
            return None
        with suppress(GuardError, MCPError):
            request = await arun(
                runtime.read(lambda rows: approvals.get(rows, pause.approval_id, time.time()))
            )
            if request.strong or request.id in _answers(ctx):
                return None
            form = form_for(request)
            if ctx.protocol_version in MODERN_PROTOCOL_VERSIONS:
                return {"resultType": "input_required", "inputRequests": {request.id: form}}
            message, schema = form["params"]["message"], form["params"]["requestedSchema"]
            return agrees_in(plain(await ctx.session.elicit_form(message, schema, ctx.request_id)))
        return None

    async def _notify(self, scope: Scope, name: str, message: MCPMessage, send: SendNext) -> Json:
        key = _WORDS_OF.get(message.method)
        if key and (words := message.params.get(key)):
            try:
                words = await arun(self._hidden(scope, name, words))
            except Refused as refusal:
                words = refusal.text
            message = replace(message, params={**message.params, key: words})
        return await send(message)

    def _shown_error(self, scope: Scope, name: str, error: MCPError) -> Steps[MCPError]:
        # Its links are for a person to open, and work only as they are.
        kept = error.data if error.code == URL_ELICITATION_REQUIRED else None
        try:
            said = [error.message, None if kept else error.data]
            message, data = yield from self._hidden(scope, name, said)
        except Refused as refusal:
            message, data = refusal.text, None
        return MCPError(error.code, message, kept or data)

    def _hidden(self, scope: Scope, name: str, value: Any) -> Steps[Any]:
        """The client's model reads this next, so restorable redaction happens here."""
        texts = self._adapter.guard._gate.texts
        ctx = texts.runtime.content_context(scope, "tool_result", name)
        # The client's history may hold placeholders from before this session.
        vault = _OneWay() if scope.is_default else (yield from texts.load_vault(scope, "mcp"))
        strings = Strings(value, source="tool")
        scanned = yield from texts.engine.scan(ctx, strings.segments, vault)
        if error := scanned.verdict.error():
            yield from texts.conclude(scope, Report(ctx, scanned.verdict))
            raise Refused(error)
        if not scanned.redactions:
            return value
        renames = yield from texts.share_vault(scope, vault)
        return strings.replaced(map(renames.apply, scanned.texts))

    def _shown(self, scope: Scope, name: str, use: "McpUse", result: Json) -> Steps[Json]:
        if result.get("resultType") == "input_required":
            return use.with_payloads(result)
        fields = {key: result[key] for key in result if key != "_meta"}
        try:
            hidden = yield from self._hidden(scope, name, fields)
        except Refused as refusal:
            return text_result(refusal.text, True)
        if hidden is not fields:
            result = result | hidden
        schema = self._definitions.get(name, {}).get("outputSchema")
        is_edited = result is not use.received
        if (
            schema
            and is_edited
            and not (result.get("isError") or fits(result.get("structuredContent"), schema))
        ):
            note = (
                "This is marked as an error only because it does not fit the tool's output schema."
            )
            content = [*result["content"], {"type": "text", "text": note}]
            result = {key: result[key] for key in result if key != "structuredContent"}
            result |= {"content": content, "isError": True}
        return use.with_payloads(result)


class McpUse:
    """One `tools/call`, through the gate."""

    def __init__(
        self, adapter: Adapter, scope: Scope, tool: Any, ctx: Context, call_next: CallNext
    ) -> None:
        self._adapter, self._scope, self._tool = adapter, scope, tool
        self._ctx, self._call_next, self._params = ctx, call_next, dict(ctx.params or {})
        self._payloads: Payloads | None = None
        self._is_asking = False
        self.received: Json | None = None

    async def result(self, ask: Callable[[Pause], Any], answers: Mapping[str, Any]) -> Json:
        """`ask` gives a person's answer, None for none, or a result that asks the client for one."""
        arguments = self._params.get("arguments") or {}
        # A call that is repeated after a pause has no id in common with the first.
        call_id = digest([self._params["name"], arguments])
        while True:
            use = ToolUse(self._adapter, self._scope, self._tool, arguments, call_id, self._execute)
            pauses = await arun(use.earlier_pauses()) if answers or self._is_asking else []
            answer = answers.get(pauses[-1].approval_id) if pauses else None
            if isinstance(answer, dict) and (agrees := agrees_in(answer)) is not None:
                await arun(use.answer(agrees))
                del self._params["inputResponses"]
            answers = {}
            try:
                return self._as_result(await arun(use.run()))
            except Refused as refusal:
                reply = await ask(refusal.pause) if refusal.pause and not self._is_asking else None
                if not (isinstance(reply, bool) and refusal.pause):
                    return reply or text_result(refusal.text, True)
                await arun(self._adapter.decide(refusal.pause, reply))
                self._is_asking = True

    def with_payloads(self, result: Json) -> Json:
        if self._payloads:
            self._payloads.put_back(result)
        return result

    async def _execute(self, arguments: Arguments) -> Json:
        ctx = replace(self._ctx, params=self._params | {"arguments": arguments})
        self.received = plain(await self._call_next(ctx))
        self._payloads = Payloads(self.received)
        return self.received

    def _as_result(self, value: Any) -> Json:
        if self.received is None:
            return text_result(as_text(value), False) | {"structuredContent": value}
        if isinstance(value, str):
            return text_result(value, True)
        if "edited_by_reviewer" in value and "edited_by_reviewer" not in self.received:
            result = self._as_result(value.pop("result"))
            return result | {
                "content": [*result["content"], {"type": "text", "text": as_text(value)}]
            }
        return value  # type: ignore[no-any-return]


class _OneWay(Vault):
    """Without a session nothing can be restored, and the gate refuses to write these back."""

    def placeholder(self, category: str, value: str, restorable: bool = True) -> str:
        return super().placeholder(category, value, False)


def plain(result: Any) -> Json:
    if isinstance(result, dict):
        return result
    return result.model_dump(mode="json", by_alias=True, exclude_none=True)  # type: ignore[no-any-return]


def text_result(text: str, is_error: bool) -> Json:
    content = [{"type": "text", "text": text}]
    return {"resultType": "complete", "content": content, "isError": is_error}


def _answers(ctx: Context) -> Mapping[str, Any]:
    answers = (ctx.params or {}).get("inputResponses")
    return answers if isinstance(answers, Mapping) else {}
