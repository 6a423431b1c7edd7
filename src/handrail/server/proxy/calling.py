"""A `tools/call`, from the client through the guard to its upstream and back."""

import msgspec
from mcp.shared.exceptions import MCPError
from mcp.shared.inbound import mcp_param_headers, validate_mcp_param_headers

from handrail.engine.outcomes import CallResult
from handrail.errors import GuardError, denied
from handrail.integrations.mcp import schemas
from handrail.integrations.mcp.payloads import Payloads
from handrail.server.proxy.approving import run_guarded
from handrail.server.proxy.caller import Caller
from handrail.server.proxy.catalog import Entry, Tools
from handrail.server.proxy.protocol import (
    MAY_HAVE_RUN,
    Json,
    Unanswered,
    error_fields,
    error_from,
    object_at,
    objects_at,
    onward,
    with_meta,
    without,
)
from handrail.server.proxy.resources import Resources
from handrail.server.proxy.runs import Runs, withheld


def _text(value: object) -> Json:
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    return {"type": "text", "text": text}


def _refusal(error: GuardError) -> Json:
    return {"content": [_text(error.to_dict())], "isError": True}


def _quarantine(entry: Entry | None) -> GuardError:
    why = "was withdrawn" if entry is None else "has changed"
    if entry and entry.hold:
        why = f"is in quarantine. {entry.hold.reason.rstrip('.')}"
    return denied(f"The tool {why}.", "Use another tool, or tell the user.")


class ToolCall:
    def __init__(
        self, runs: Runs, tools: Tools, resources: Resources, caller: Caller, params: Json
    ) -> None:
        self._runs, self._tools, self._resources = runs, tools, resources
        self._caller, self._params = caller, params
        self._received: Json | None = None
        self._payloads: Payloads | None = None
        self._protocol_error: int | None = None

    async def answer(self) -> Json:
        run, name = self._caller.run, self._params["name"]
        entry = await self._tools.find(name)
        try:
            if entry is None or entry.hold:
                # The guard has no tool of its own, so this puts a refusal on record.
                result = await run.conversation.call(
                    name, object_at(self._params, "arguments")
                ).afinish()
                assert result.error
                is_unknown = result.error.code == "UNKNOWN_TOOL"
                answer = _refusal(
                    self._unavailable(entry, result.error) if is_unknown else result.error
                )
            else:
                result = await self._guarded(entry)
                answer = await self._shown(entry, result)
        except GuardError as error:
            return _refusal(error)
        facts = {key: result.entry.get(key) for key in ("class", "verb", "mode", "seq", "run_id")}
        facts |= {"outcome": result.outcome, "dryRun": result.faked}
        return with_meta(answer, {"handrail": facts})

    def _unavailable(self, entry: Entry | None, unknown: GuardError) -> GuardError:
        if entry:
            return _quarantine(entry)
        if silent := ", ".join(f"'{name}'" for name in self._tools.never_listed):
            cause = f"{unknown.cause} It may belong to an upstream that has not answered: {silent}."
            return GuardError(
                unknown.code, cause, "Try again later, or tell the user.", retryable=True
            )
        return unknown

    async def _guarded(self, entry: Entry) -> CallResult:
        arguments = self._params.get("arguments") or {}
        self._entry, headers = entry, self._caller.headers
        if headers and entry.header_arguments and self._caller.is_stateless:
            schema = entry.definition["inputSchema"]
            if mismatch := validate_mcp_param_headers(schema, arguments, headers):
                raise MCPError(mismatch.code, mismatch.message)
        return await run_guarded(
            self._runs, self._caller, entry.tool, arguments, self._execute, entry.upstream.name
        )

    async def _execute(self, arguments: Json) -> Json:
        try:
            result = await self._send(arguments)
        except MCPError as error:
            self._protocol_error = error.code
            return {"isError": True, **error_fields(error)}
        except Unanswered as error:
            if error.was_sent and self._entry.tool.kind != "read":
                raise GuardError(error.code, error.cause, MAY_HAVE_RUN) from None
            raise
        self._resources.note_links(self._entry.upstream, result)
        self._received, self._payloads = result, Payloads(result, drops_copy=True)
        return result

    async def _send(self, arguments: Json) -> Json:
        try:
            return await self._send_once(arguments)
        except Unanswered as error:
            # Even a read is not repeated once sent: only the upstream's word says that it is one.
            if error.was_sent:
                raise
        return await self._send_once(arguments)

    async def _send_once(self, arguments: Json) -> Json:
        entry, caller = self._entry, self._caller
        now = await self._tools.current(entry)
        if now is not entry and (now is None or now.hold or now.tool.kind != entry.tool.kind):
            raise _quarantine(now)
        params = {"name": entry.definition["name"], "arguments": arguments}
        if rest := without(onward(self._params), "name", "arguments", "task"):
            params |= await caller.run.release(entry.tool.name, rest)
        headers = mcp_param_headers(entry.header_arguments, arguments)
        return await entry.upstream.request("tools/call", params, caller, headers)

    async def _shown(self, entry: Entry, result: CallResult) -> Json:
        run, name, value = self._caller.run, entry.tool.name, result.tool_value
        if result.error and not result.is_error_result:
            # A reason may quote an argument, in which placeholders have been restored.
            body = await run.show(name, result.error.to_dict())
            return {"content": [_text(body)], "isError": True}
        if result.withheld:
            return _refusal(withheld(value))
        answer: Json = value
        if self._protocol_error is not None:
            raise error_from(answer | {"code": self._protocol_error})
        schema = object_at(entry.definition, "outputSchema")
        if result.faked:
            said = _text(f"Dry run: {entry.name} was not executed. This result is made up.")
            answer = {
                "content": [_text(answer), said],
                **({"structuredContent": answer} if schema else {}),
            }
        if self._payloads:
            self._payloads.put_back(answer)
        if self._received and answer is not self._received:
            run.note_uris(*(objects_at(own, "content", "uri") for own in (self._received, answer)))
        if note := result.edit_note:
            answer["content"] = [*answer.get("content", ()), _text(await run.show(name, note))]
        return self._deliverable(answer, schema, result.faked or answer is not self._received)

    def _deliverable(self, answer: Json, schema: Json, is_edited: bool) -> Json:
        if "structuredContent" not in answer:
            return answer
        structured, rest = answer["structuredContent"], without(answer, "structuredContent")
        content = rest.get("content") or [_text(structured)]
        if type(structured) is not dict and not self._caller.is_stateless:
            return rest | {"content": content}
        if schema and is_edited and not schemas.fits(structured, schema):
            said = (
                "The call succeeded, so do not repeat it. It is marked as an error only because "
                "what Handrail put in its result does not fit the tool's output schema."
            )
            return rest | {"content": [*content, _text(said)], "isError": True}
        return answer
