"""Reading a resource or a prompt, which the guard judges as a call to a tool that reads."""

import re
import sys
from collections.abc import Callable
from urllib.parse import unquote

from msgspec.structs import replace

from handrail.calls.tool import Tool, describe_tool
from handrail.integrations.mcp.results import withheld
from handrail.server.proxy.caller import Caller
from handrail.server.proxy.forwarding import forward
from handrail.server.proxy.protocol import Json, onward, refusal_from, without
from handrail.server.proxy.upstream import Upstream

# In `notes://inbox/1`, `inbox` is no host. A URI may also wrap the address that its server opens.
_ON_THE_NETWORK = re.compile(r"\Ahttps?://.+|\A(?!file:)[\w+.-]+://[^/?#]*\.[^/?#].*", re.I | re.S)
_WEB_ADDRESS = re.compile(r"(?<=.)https?://.+", re.I | re.S)
_FILE = re.compile(r"file:(?://[^/]*)?(/[^?#]*)", re.I)


class Fetch:
    def __init__(self, upstream: Upstream, caller: Caller, params: Json) -> None:
        self._upstream, self._caller = upstream, caller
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
        return await self._run(tool, arguments, lambda own: {"uri": own["uri"]})

    async def prompt(self, name: str, arguments: Json) -> Json:
        def params(own: Json) -> Json:
            return {"name": name} | ({"arguments": own["arguments"]} if arguments else {})

        given = {"prompt": name, "arguments": arguments}
        return await self._run(self._tool("prompts/get"), given, params)

    def _tool(self, method: str) -> Tool:
        tool = describe_tool(method, self._caller.run.policy, annotations={"readOnlyHint": True})
        # An application may attach the same resource to every turn, which is no loop.
        return replace(tool, kind="read", is_always_faked=False, max_repeats=sys.maxsize)

    async def _run(self, tool: Tool, arguments: Json, params: Callable[[Json], Json]) -> Json:
        caller, upstream = self._caller, self._upstream

        async def send(permitted: Json) -> Json:
            rest = self._rest and await caller.run.release(tool.name, self._rest)
            return await upstream.request(tool.name, params(permitted) | rest, caller)

        result, _, refusal = await forward(caller, tool, arguments, send, upstream.name)
        if refusal:
            raise refusal_from(refusal)
        if result.withheld_whole:
            raise withheld(result.tool_value)
        answer: Json = result.tool_value
        return answer
