"""Tools that an MCP server serves: `MCPServer("shop", middleware=[Handrail(guard)])`."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from handrail.audit.canonical import digest
from handrail.calls.approvals import Request
from handrail.calls.tool import Tool
from handrail.engine.conversation import Conversation, Treatment
from handrail.engine.outcomes import Asker, CallResult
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
from handrail.integrations.mcp.payloads import SERIES, Payloads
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
        self._adapter, self._session = (
            Adapter(guard, "user of the MCP client", series=SERIES),
            session,
        )
        self._process = new_thread()
        self._definitions: dict[str, Json] = {}
        self._described: dict[str, tuple[Json, Tool]] = {}

    async def __call__(self, ctx: Context, call_next: CallNext) -> Any:
        if ctx.method == "tools/list":
            return await self._listed(ctx, call_next)
        name = (ctx.params or {}).get("name")
        if ctx.method != "tools/call" or not isinstance(name, str):
            return await call_next(ctx)
        conversation = self._conversation(ctx)
        tool = await self._definition(name, ctx, call_next)
        outgoing = OutgoingMiddleware(partial(self._notify, conversation, name))
        use = McpUse(self._adapter, conversation, tool, ctx, lambda own: outgoing(own, call_next))
        try:
            is_stateless = ctx.protocol_version in MODERN_PROTOCOL_VERSIONS
            may_ask = self._shows_forms(ctx) and not is_stateless
            asker = Asker(self._adapter.name, partial(_ask, ctx)) if may_ask else None
            result = await use.result(asker, _answers(ctx))
            if use.pause and is_stateless and self._shows_forms(ctx):
                result = await self._question(ctx, use.pause) or result
        except MCPError as error:
            raise await arun(self._shown_error(conversation, name, error)) from None
        return await arun(self._shown(conversation, name, use, result))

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
        listing, shown = plain(await call_next(ctx)), []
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
                listing = plain(await call_next(replace(ctx, method="tools/list", params=params)))
                self._definitions |= {tool["name"]: tool for tool in listing.get("tools", ())}
                if not (cursor := listing.get("nextCursor")):
                    break
                params = params | {"cursor": cursor}
        if (definition := self._definitions.get(name)) is None:
            return name
        if name not in self._described or self._described[name][0] is not definition:
            self._described[name] = definition, self._adapter.engine.describe(definition)
        return self._described[name][1]

    def _shows_forms(self, ctx: Context) -> bool:
        abilities = ctx.session.client_capabilities
        forms = abilities and abilities.elicitation
        return bool(
            forms
            and (forms.form or not forms.url)
            and self._adapter.engine.policy.proxy.client_approval
        )

    async def _question(self, ctx: Context, pause: Pause) -> Json | None:
        """A stateless client is asked by a result, and answers in its next request."""
        request = await arun(self._adapter.engine.operator.askable(pause.approval_id))
        if request is None or request.id in _answers(ctx):
            return None
        return {"resultType": "input_required", "inputRequests": {request.id: form_for(request)}}

    async def _notify(
        self, conversation: Conversation, name: str, message: MCPMessage, send: SendNext
    ) -> Json:
        key = _WORDS_OF.get(message.method)
        if key and (words := message.params.get(key)):
            try:
                words = await arun(self._hidden(conversation, name, words))
            except Refused as refusal:
                words = refusal.text
            message = replace(message, params={**message.params, key: words})
        return await send(message)

    def _shown_error(
        self, conversation: Conversation, name: str, error: MCPError
    ) -> Steps[MCPError]:
        # Its links are for a person to open, and work only as they are.
        kept = error.data if error.code == URL_ELICITATION_REQUIRED else None
        try:
            said = [error.message, None if kept else error.data]
            message, data = yield from self._hidden(conversation, name, said)
        except Refused as refusal:
            message, data = refusal.text, None
        return MCPError(error.code, message, kept or data)

    def _hidden(self, conversation: Conversation, name: str, value: Any) -> Steps[Any]:
        """The client's model reads this next, so restorable redaction happens here."""
        screened = yield from conversation.screen(
            value, "tool_result", name, Treatment(for_model=True)
        )
        if screened.withheld:
            raise Refused(screened.withheld)
        return screened.value

    def _shown(
        self, conversation: Conversation, name: str, use: "McpUse", result: Json
    ) -> Steps[Json]:
        if result.get("resultType") == "input_required":
            return use.with_payloads(result)
        fields = {key: result[key] for key in result if key != "_meta"}
        try:
            hidden = yield from self._hidden(conversation, name, fields)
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
            await arun(use.run(asker=asker))
        except Refused as refusal:
            self.pause = refusal.pause
            return text_result(refusal.text, True)
        assert use.result
        return _as_result(use.result)

    def with_payloads(self, result: Json) -> Json:
        if self._payloads:
            self._payloads.put_back(result)
        return result

    async def _execute(self, arguments: Arguments) -> Json:
        ctx = replace(self._ctx, params=self._params | {"arguments": arguments})
        self.received = plain(await self._call_next(ctx))
        self._payloads = Payloads(self.received)
        return self.received


def _as_result(result: CallResult) -> Json:
    value = result.tool_value
    if result.faked:
        return text_result(as_text(value), False) | {"structuredContent": value}
    shown: Json = text_result(value, True) if result.withheld else value
    if note := result.edit_note:
        return shown | {"content": [*shown["content"], {"type": "text", "text": as_text(note)}]}
    return shown


async def _ask(ctx: Context, request: Request) -> bool | None:
    form = form_for(request)["params"]
    with suppress(MCPError):
        return agrees_in(
            plain(
                await ctx.session.elicit_form(
                    form["message"], form["requestedSchema"], ctx.request_id
                )
            )
        )
    return None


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
