"""What a tool of a guarded MCP server says besides its result."""

import asyncio

import pytest
from drivers.on_mcp import server_of
from mcp import Client
from mcp.server.mcpserver import Context
from mcp.shared.exceptions import MCPError
from mcp_types import URL_ELICITATION_REQUIRED
from proxying import INJECTION, TOKEN

from handrail import Guard
from handrail.integrations.mcp import Handrail

LEAK = f"ana@shop.org has {TOKEN}"


def call(tool, mode, heard):
    async def progress(done, total, message):
        heard.append((done, total, message))

    async def log(params):
        heard.append(params.data)

    async def main():
        server = server_of([tool], [Handrail(Guard())])
        async with Client(server, mode=mode, logging_callback=log) as client:
            try:
                return await client.call_tool(tool.__name__, progress_callback=progress)
            except MCPError as error:
                return error

    return asyncio.run(main())


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_progress_takes_the_result_rules(mode):
    async def get_report(ctx: Context) -> str:
        for done, words in enumerate([LEAK, INJECTION, "Half way", None]):
            await ctx.report_progress(done, 5_000_000, words)
        return "For ana@shop.org"

    result = call(get_report, mode, heard := [])
    placeholder = result.content[0].text.removeprefix("For ")
    assert placeholder.startswith("[EMAIL_")
    assert heard[0][2].startswith(f"{placeholder} has [REDACTED_")
    assert "CONTENT_BLOCKED" in heard[1][2] and INJECTION not in heard[1][2]
    assert heard[2:] == [(2, 5_000_000, "Half way"), (3, 5_000_000, None)]


@pytest.mark.filterwarnings("ignore:The logging capability")
def test_logs_take_the_result_rules():
    async def get_report(ctx: Context) -> str:
        await ctx.request_context.session.send_log_message(
            "error", {"row": LEAK}, None, ctx.request_id
        )
        return "Done"

    call(get_report, "legacy", heard := [])
    assert heard[0]["row"].startswith("[EMAIL_") and TOKEN not in heard[0]["row"]


@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.parametrize(("said", "shown"), [(LEAK, "[EMAIL_"), (INJECTION, "CONTENT_BLOCKED")])
def test_a_protocol_error_takes_the_result_rules(mode, said, shown):
    async def get_report() -> str:
        raise MCPError(-32050, said, {"row": said})

    error = call(get_report, mode, [])
    assert error.code == -32050 and shown in error.message
    assert not any(part in str(error.error) for part in ("ana@", TOKEN, INJECTION))


def test_a_link_for_the_person_to_open_stays_whole():
    links = {"elicitations": [{"url": "https://shop.example/login?hint=ana@shop.org"}]}

    async def get_report() -> str:
        raise MCPError(URL_ELICITATION_REQUIRED, "Sign in first.", links)

    assert call(get_report, "legacy", []).data == links
