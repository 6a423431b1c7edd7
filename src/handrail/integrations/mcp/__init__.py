"""Tools that an MCP server serves: `MCPServer("shop", middleware=[Handrail(guard)])`."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from handrail.audit.canonical import digest
from handrail.calls.tool import Tool
from handrail.engine.conversation import Conversation, Treatment
from handrail.engine.outcomes import Asker
from handrail.extras import needs
from handrail.guard.guard import Guard
from handrail.integrations.framework.adapter import (
    Adapter,
    Arguments,
    Pause,
    Refused,
    ToolUse,
    new_thread,
)
from handrail.integrations.mcp.payloads import SERIES, Payloads
from handrail.integrations.mcp.results import error_result, fitted, relaxed, result_of
from handrail.steps import arun
from handrail.wire.slots import Json

with needs("mcp"):
    from mcp.server import MCPMessage, OutgoingMiddleware, SendNext
    from mcp.server.auth.provider import principal_components
    from mcp.server.context import CallNext, ServerRequestContext
    from mcp.shared.exceptions import MCPError
    from mcp_types import URL_ELICITATION_REQUIRED
    from mcp_types.version import MODERN_PROTOCOL_VERSIONS

    from handrail.integrations.mcp.forms import agrees_in, asker_by_form, form_for, may_ask

Context = ServerRequestContext[Any, Any]
_Hide = Callable[[Any], Awaitable[Any]]
_COMPLETE: Json = {"resultType": "complete"}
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
        self._adapter = Adapter(guard, "user of the MCP client", series=SERIES)
        self._session = session
        self._process = new_thread()
        self._definitions: dict[str, Json] = {}
        self._described: dict[str, tuple[Json, Tool]] = {}

    async def __call__(self, ctx: Context, call_next: CallNext) -> Any:
        """The server calls this with each request."""
        if ctx.method == "tools/list":
            return await self._listed(ctx, call_next)
        name = (ctx.params or {}).get("name")
        if ctx.method != "tools/call" or not isinstance(name, str):
            return await call_next(ctx)
        conversation = self._conversation(ctx)
        tool = await self._definition(name, ctx, call_next)
        hide = partial(_hidden, conversation, name)
        outgoing = OutgoingMiddleware(partial(_notify, hide))
        use = McpUse(self._adapter, conversation, tool, ctx, lambda own: outgoing(own, call_next))
        policy, offered = self._adapter.engine.policy, ctx.session.client_capabilities
        asks = offered is not None and may_ask(policy, _plain(offered))
        is_stateless = ctx.protocol_version in MODERN_PROTOCOL_VERSIONS
        asker = asker_by_form(self._adapter.name, partial(_show_form, ctx))
        try:
            result = await use.result(asker if asks and not is_stateless else None, _answers(ctx))
            if use.pause and asks and is_stateless:
                result = await self._question(ctx, use.pause) or result
        except MCPError as error:
            raise await _shown_error(hide, error) from None
        if result.get("resultType") != "input_required":
            result = await _shown_result(hide, result)
        if result is not use.received:
            result = fitted(result, self._definitions.get(name, {}).get("outputSchema"))
        return use.with_payloads(result)

    def _conversation(self, ctx: Context) -> Conversation:
        if self._session:
            return self._adapter.conversation(self._session(ctx))
        if ctx.request is None:
            return self._adapter.conversation(self._process)
        token = getattr(ctx.request.scope.get("user"), "access_token", None)
        connection = ctx.request.headers.get("mcp-session-id")
        # All of an application's users have its client id, so without a subject only the token tells.
        caller = token and [
            *principal_components(token),
            token.subject or connection or token.token,
        ]
        # Whoever knows a session's id can join it, so the id itself stays out of the log.
        return self._adapter.conversation(
            (caller or connection) and f"mcp_{digest([caller, connection])[:32]}"
        )

    async def _listed(self, ctx: Context, call_next: CallNext) -> Json:
        listing, shown = _plain(await call_next(ctx)), []
        for tool in listing.get("tools", ()):
            self._definitions[tool["name"]] = tool
            if (await arun(self._conversation(ctx).screen_tool(tool))).allowed:
                schema = tool.get("outputSchema")
                shown.append(tool | {"outputSchema": relaxed(schema)} if schema else tool)
        return listing | {"tools": shown}

    async def _definition(self, name: str, ctx: Context, call_next: CallNext) -> Any:
        """A client may call without listing, and a tool's annotations decide how it is classed."""
        if name in self._adapter.engine.tools:
            return name
        params = {key: value for key, value in (ctx.params or {}).items() if key == "_meta"}
        with suppress(MCPError):
            for _ in range(_MOST_PAGES):
                if name in self._definitions:
                    break
                listing = _plain(await call_next(replace(ctx, method="tools/list", params=params)))
                self._definitions |= {tool["name"]: tool for tool in listing.get("tools", ())}
                if not (cursor := listing.get("nextCursor")):
                    break
                params = params | {"cursor": cursor}
        if (definition := self._definitions.get(name)) is None:
            return name
        if name not in self._described or self._described[name][0] is not definition:
            self._described[name] = definition, self._adapter.engine.describe(definition)
        return self._described[name][1]

    async def _question(self, ctx: Context, pause: Pause) -> Json | None:
        """A stateless client is asked by a result, and answers in its next request."""
        request = await arun(self._adapter.engine.operator.askable(pause.approval_id))
        if request is None or request.id in _answers(ctx):
            return None
        return {"resultType": "input_required", "inputRequests": {request.id: form_for(request)}}


class McpUse:
    """One `tools/call` on its way through the guard."""

    def __init__(
        self,
        adapter: Adapter,
        conversation: Conversation,
        tool: Any,
        ctx: Context,
        call_next: CallNext,
    ) -> None:
        self._adapter, self._conversation, self._tool = adapter, conversation, tool
        self._ctx, self._call_next, self._params = ctx, call_next, dict(ctx.params or {})
        self._payloads: Payloads | None = None
        self.received: Json | None = None
        self.pause: Pause | None = None
        """Set if the call waits for a person."""

    async def result(self, asker: Asker | None, answers: Mapping[str, Any]) -> Json:
        """`answers` are those that the request brings to earlier questions."""
        arguments = self._params.get("arguments") or {}
        # A call that is repeated after a pause has no id in common with the first.
        call_id = digest([self._params["name"], arguments])
        use = ToolUse(
            self._adapter, self._conversation, self._tool, arguments, call_id, self._execute
        )
        pauses = await arun(use.earlier_pauses()) if answers else []
        answer = answers.get(pauses[-1].approval_id) if pauses else None
        if isinstance(answer, dict) and (agrees := agrees_in(answer)) is not None:
            await arun(use.answer(agrees))
            del self._params["inputResponses"]
        try:
            result = await arun(use.run(asker=asker))
        except Refused as refusal:
            self.pause = refusal.pause
            return _COMPLETE | error_result(refusal.text)
        answer = result_of(result, self._params["name"], result.edit_note, is_structured=True)
        return answer if answer is self.received else _COMPLETE | answer

    def with_payloads(self, result: Json) -> Json:
        if self._payloads:
            self._payloads.put_back(result)
        return result

    async def _execute(self, arguments: Arguments) -> Json:
        ctx = replace(self._ctx, params=self._params | {"arguments": arguments})
        self.received = _plain(await self._call_next(ctx))
        self._payloads = Payloads(self.received)
        return self.received


async def _hidden(conversation: Conversation, name: str, value: Any) -> Any:
    """The client's model reads `value` next, so personal data is hidden here."""
    screened = await arun(
        conversation.screen(value, "tool_result", name, Treatment(for_model=True))
    )
    if screened.withheld:
        raise Refused(screened.withheld)
    return screened.value


async def _shown_result(hide: _Hide, result: Json) -> Json:
    fields = {key: result[key] for key in result if key != "_meta"}
    try:
        hidden = await hide(fields)
    except Refused as refusal:
        return _COMPLETE | error_result(refusal.text)
    return result if hidden is fields else result | hidden


async def _shown_error(hide: _Hide, error: MCPError) -> MCPError:
    # Its links are for a person to open, and work only as they are.
    kept = error.data if error.code == URL_ELICITATION_REQUIRED else None
    try:
        message, data = await hide([error.message, None if kept else error.data])
    except Refused as refusal:
        message, data = refusal.text, None
    return MCPError(error.code, message, kept or data)


async def _notify(hide: _Hide, message: MCPMessage, send: SendNext) -> Json:
    key = _WORDS_OF.get(message.method)
    if key and (words := message.params.get(key)):
        try:
            words = await hide(words)
        except Refused as refusal:
            words = refusal.text
        message = replace(message, params={**message.params, key: words})
    return await send(message)


async def _show_form(ctx: Context, _request_id: str, form: Json) -> Json:
    message, schema = form["params"]["message"], form["params"]["requestedSchema"]
    return _plain(await ctx.session.elicit_form(message, schema, ctx.request_id))


def _plain(result: Any) -> Json:
    if isinstance(result, dict):
        return result
    return result.model_dump(mode="json", by_alias=True, exclude_none=True)  # type: ignore[no-any-return]


def _answers(ctx: Context) -> Mapping[str, Any]:
    answers = (ctx.params or {}).get("inputResponses")
    return answers if isinstance(answers, Mapping) else {}
