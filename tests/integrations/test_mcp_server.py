"""What a tool of a guarded MCP server says, in its result and beside it."""

import asyncio
import json

import pytest
from drivers.on_mcp import server_of
from mcp import Client
from mcp.server.mcpserver import Context
from mcp.shared.exceptions import MCPError
from mcp_types import URL_ELICITATION_REQUIRED
from proxying import INJECTION, TOKEN
from pydantic import BaseModel

from handrail import Guard
from handrail.integrations.mcp import Handrail

LEAK = f"ana@shop.org has {TOKEN}"


def call(tool, mode, heard, guard=None):
    async def progress(done, total, message):
        heard.append((done, total, message))

    async def log(params):
        heard.append(params.data)

    async def main():
        server = server_of([tool], [Handrail(guard or Guard())])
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


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_a_withheld_result_says_that_the_call_ran(mode):
    def get_report() -> str:
        return f"{INJECTION} " * 10

    result = call(get_report, mode, [])
    said = json.loads(result.content[0].text)
    assert result.is_error and INJECTION not in result.model_dump_json()
    assert said["code"] == "CONTENT_BLOCKED" and "carried out" in said["fix"]


class Card(BaseModel):
    number: int


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_a_result_that_no_longer_fits_its_schema_comes_as_text(mode):
    def get_card() -> Card:
        return Card(number=4111111111111111)

    result = call(get_card, mode, [])
    assert result.is_error and result.structured_content is None
    assert "[CREDIT_CARD_" in result.content[0].text and "succeeded" in result.content[1].text


def test_a_faked_result_fits_its_schema_and_says_that_it_is_made_up():
    def create_card() -> Card:
        raise AssertionError

    result = call(create_card, "auto", [], Guard(mode="dry-run"))
    assert not result.is_error and Card(**result.structured_content)
    assert "create_card was not executed" in result.content[1].text
