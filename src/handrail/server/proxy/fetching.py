"""Reading a resource or a prompt, which the guard judges as a call to a tool that reads."""

import re
import sys
from collections.abc import Callable
from urllib.parse import unquote

from mcp.shared.exceptions import MCPError
from msgspec.structs import replace

from handrail.calls.tool import Tool, describe_tool
from handrail.integrations.mcp.payloads import Payloads
from handrail.server.proxy.approving import run_guarded
from handrail.server.proxy.caller import Caller
from handrail.server.proxy.protocol import (
    Json,
    error_fields,
    error_from,
    onward,
    refusal_from,
    without,
)
from handrail.server.proxy.runs import Runs, withheld
from handrail.server.proxy.upstream import Upstream

# In `notes://inbox/1`, `inbox` is no host. A URI may also wrap the address that its server opens.
_ON_THE_NETWORK = re.compile(r"\Ahttps?://.+|\A(?!file:)[\w+.-]+://[^/?#]*\.[^/?#].*", re.I | re.S)
_WEB_ADDRESS = re.compile(r"(?<=.)https?://.+", re.I | re.S)
_FILE = re.compile(r"file:(?://[^/]*)?(/[^?#]*)", re.I)


class Fetch:
    def __init__(self, runs: Runs, upstream: Upstream, caller: Caller, params: Json) -> None:
        self._runs, self._upstream, self._caller = runs, upstream, caller
        self._rest = without(onward(params), "uri", "name", "arguments")

    async def resource(self, uri: str, is_listed: bool) -> Json:
        """A URI that its upstream gave out cannot carry data away. One that a model composed can."""
        arguments: Json = {"uri": uri}
        places = [*_ON_THE_NETWORK.findall(uri), *_WEB_ADDRESS.findall(unquote(uri))]
        if places and not is_listed:
            arguments["url"] = list(dict.fromkeys(places))
        if file := _FILE.match(uri):
            arguments["path"] = unquote(file[1])
        tool = replace(self._tool("resources/read"), authority=("url",), restores=False)
        return await self._run("resources/read", tool, arguments, lambda own: {"uri": own["uri"]})

    async def prompt(self, name: str, arguments: Json) -> Json:
        def params(own: Json) -> Json:
            return {"name": name} | ({"arguments": own["arguments"]} if arguments else {})

        given = {"prompt": name, "arguments": arguments}
        return await self._run("prompts/get", self._tool("prompts/get"), given, params)

    def _tool(self, method: str) -> Tool:
        tool = describe_tool(method, self._runs.policy, annotations={"readOnlyHint": True})
        # An application may attach the same resource to every turn, which is no loop.
        return replace(tool, kind="read", is_always_faked=False, max_repeats=sys.maxsize)

    async def _run(
        self, method: str, tool: Tool, arguments: Json, params: Callable[[Json], Json]
    ) -> Json:
        caller, payloads, code = self._caller, Payloads(None), None

        async def execute(permitted: Json) -> Json:
            nonlocal payloads, code
            rest = self._rest and await caller.run.release(method, self._rest)
            try:
                received = await self._upstream.request(method, params(permitted) | rest, caller)
            except MCPError as error:
                code = error.code
                return {"isError": True, **error_fields(error)}
            payloads = Payloads(received)
            return received

        result = await run_guarded(
            self._runs, caller, tool, arguments, execute, self._upstream.name
        )
        shown = result.tool_value
        if result.error and not result.is_error_result:
            # A reason may quote an argument, in which placeholders have been restored.
            raise refusal_from(await caller.run.show(method, result.error.to_dict()))
        if result.withheld:
            raise withheld(shown)
        if code is not None:
            raise error_from(shown | {"code": code})
        payloads.put_back(shown)
        answer: Json = shown
        return answer
