"""A `tools/call`, from the client through the guard to its upstream and back."""

from functools import partial

from mcp.shared.exceptions import MCPError
from mcp.shared.inbound import mcp_param_headers, validate_mcp_param_headers

from handrail.calls.sql.arguments import sql_of
from handrail.engine.outcomes import CallResult
from handrail.errors import GuardError, denied
from handrail.integrations.mcp.results import error_result, fitted, result_of, unstructured
from handrail.server.proxy.caller import Caller
from handrail.server.proxy.catalog import Entry, Tools
from handrail.server.proxy.forwarding import forward
from handrail.server.proxy.protocol import (
    MAY_HAVE_RUN,
    Json,
    Unanswered,
    object_at,
    objects_at,
    onward,
    with_meta,
    without,
)
from handrail.server.proxy.resources import Resources


def _quarantine(entry: Entry | None) -> GuardError:
    why = "was withdrawn" if entry is None else "has changed"
    if entry and entry.hold:
        why = f"is in quarantine. {entry.hold.reason.rstrip('.')}"
    return denied(
        f"The tool {why}.", "Use another tool, or tell the user that this one is not available."
    )


class ToolCall:
    def __init__(self, tools: Tools, resources: Resources, caller: Caller, params: Json) -> None:
        self._tools, self._resources = tools, resources
        self._caller, self._params = caller, params

    async def answer(self) -> Json:
        entry = await self._tools.find(self._params["name"])
        try:
            if entry and not entry.hold:
                result, answer = await self._forward(entry)
            else:
                result, answer = await self._refuse(entry)
        except GuardError as error:
            return error_result(error.to_dict())
        facts = {key: result.entry.get(key) for key in ("class", "verb", "mode", "seq", "run_id")}
        facts |= {"outcome": result.outcome, "dryRun": result.faked}
        return with_meta(answer, {"handrail": facts})

    async def _refuse(self, entry: Entry | None) -> tuple[CallResult, Json]:
        """The proxy's guard has no tool of its own, so calling one puts a refusal on record."""
        name, arguments = self._params["name"], object_at(self._params, "arguments")
        result = await self._caller.run.conversation.call(name, arguments).afinish()
        error = result.error
        assert error
        error = self._unavailable(entry, error) if error.code == "UNKNOWN_TOOL" else error
        return result, error_result(error.to_dict())

    def _unavailable(self, entry: Entry | None, unknown: GuardError) -> GuardError:
        if entry:
            return _quarantine(entry)
        if silent := ", ".join(f"'{name}'" for name in self._tools.never_listed):
            cause = f"{unknown.cause} It may belong to an upstream that has not answered: {silent}."
            return GuardError(
                unknown.code, cause, "Try again later, or tell the user.", retryable=True
            )
        return unknown

    async def _forward(self, entry: Entry) -> tuple[CallResult, Json]:
        caller, run, arguments = self._caller, self._caller.run, self._params.get("arguments") or {}
        if caller.headers and entry.header_arguments and caller.is_stateless:
            schema = entry.definition["inputSchema"]
            if mismatch := validate_mcp_param_headers(schema, arguments, caller.headers):
                raise MCPError(mismatch.code, mismatch.message)
        result, received, refusal = await forward(
            caller, entry.tool, arguments, partial(self._send, entry), entry.upstream.name
        )
        if refusal:
            return result, error_result(refusal)
        shown, schema = result.tool_value, object_at(entry.definition, "outputSchema")
        if received and shown is not received and not result.withheld_whole:
            run.note_uris(*(objects_at(own, "content", "uri") for own in (received, shown)))
        note = result.edit_note and await run.show(entry.tool.name, result.edit_note)
        answer = result_of(result, entry.name, note, is_structured=bool(schema))
        # Only the stateless revision lets it be anything but an object.
        if type(answer.get("structuredContent", {})) is not dict and not caller.is_stateless:
            return result, unstructured(answer)
        return result, answer if shown is received else fitted(answer, schema)

    async def _send(self, entry: Entry, arguments: Json, may_retry: bool = True) -> Json:
        try:
            result = await self._send_once(entry, arguments)
        except Unanswered as error:
            # Even a read is not repeated once sent: only the upstream's word says that it is one.
            if may_retry and not error.was_sent:
                return await self._send(entry, arguments, may_retry=False)
            sql = sql_of(entry.tool.sql, arguments)
            if error.was_sent and (entry.tool.kind != "read" or (sql and sql.effect != "read")):
                raise GuardError(error.code, error.cause, MAY_HAVE_RUN) from None
            raise
        self._resources.note_links(entry.upstream, result)
        return result

    async def _send_once(self, entry: Entry, arguments: Json) -> Json:
        caller = self._caller
        now = await self._tools.current(entry)
        if now is not entry and (now is None or now.hold or now.tool.kind != entry.tool.kind):
            raise _quarantine(now)
        params = {"name": entry.definition["name"], "arguments": arguments}
        if rest := without(onward(self._params), "name", "arguments", "task"):
            params |= await caller.run.release(entry.tool.name, rest)
        headers = mcp_param_headers(entry.header_arguments, arguments)
        return await entry.upstream.request("tools/call", params, caller, headers)
