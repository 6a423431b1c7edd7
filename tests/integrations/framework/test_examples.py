"""The examples as they stand, and what an adapter says without its framework."""

import asyncio
import os
import runpy
import shutil
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest
from drivers import QUIET, RUNNABLE
from drivers.scripted import following, sent
from equipment import need

import handrail
from handrail.extras import MissingExtra
from integrations.framework.test_adapters import ANA, TOKEN, entries, outcomes

EXAMPLES = Path(__file__).parents[3] / "examples"
SOURCES = os.pathsep.join(
    [str(Path(__file__).parents[2]), str(Path(handrail.__file__).parent.parent)]
)
AGENTS = {
    "pydantic-ai": "pydantic_ai_agent.py",
    "langchain": "langchain_agent.py",
    "langgraph": "langgraph_graph.py",
    "openai-agents": "openai_agents_agent.py",
    "adk": "adk_agent.py",
    "vercel": "vercel_agent.py",
}


@pytest.mark.parametrize("file", [*AGENTS.values(), "mcp_server.py", "claude_agent.py"])
def test_an_example_is_short(file):
    assert len((EXAMPLES / file).read_text().splitlines()) < 40


@pytest.mark.parametrize("file", [file for name, file in AGENTS.items() if name in RUNNABLE])
def test_an_example_agent_runs(file, provider, monkeypatch, capsys):
    own = {"OPENAI_BASE_URL": f"{provider.url}/v1", "GOOGLE_GEMINI_BASE_URL": provider.url}
    for name, value in (
        QUIET | own | dict.fromkeys(["OPENAI_API_KEY", "GOOGLE_API_KEY"], "dummy-key")
    ).items():
        monkeypatch.setenv(name, value)
    provider.reply = following(
        ("send_email", {"to": "[EMAIL_1]", "body": "Shipped"}), "I told [EMAIL_1]."
    )
    runpy.run_path(str(EXAMPLES / file))
    printed = capsys.readouterr().out
    assert f"Sending to {ANA}: Shipped" in printed and f"I told {ANA}." in printed
    assert ANA not in provider.everything
    assert outcomes("send_email")[-1] == "ok"
    assert len({entry["run_id"] for entry in entries()}) == 1


def test_the_example_mcp_server_runs_over_stdio():
    from mcp import Client, StdioServerParameters

    async def main():
        command = StdioServerParameters(
            command=sys.executable,
            args=[str(EXAMPLES / "mcp_server.py")],
            env={"PYTHONPATH": SOURCES},
        )
        async with Client(command) as client:
            found = await client.call_tool("find_customer", {"name": "Ana"})
            assert ANA not in found.model_dump_json()
            to = found.structured_content["email"]
            return await client.call_tool("send_email", {"to": to, "body": "Hello"})

    assert asyncio.run(main()).content[0].text == "Sent 5 characters to somebody at example.com."


def test_the_claude_example_and_an_own_tool_run_under_the_real_cli(tmp_path):
    need(find_spec("claude_agent_sdk") and shutil.which("bwrap"), "needs the SDK and bubblewrap")
    Path("notes.txt").write_text(f"The key is {TOKEN}\n")
    Path("home").mkdir()
    isolated = [
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        "--unshare-net",
        "--unshare-pid",
        "--die-with-parent",
    ]
    done = subprocess.run(
        [
            *isolated,
            "--proc",
            "/proc",
            sys.executable,
            "-m",
            "drivers.real_cli",
            EXAMPLES / "claude_agent.py",
        ],
        env={
            "PATH": os.defpath,
            "HOME": str(tmp_path / "home"),
            "PYTHONPATH": SOURCES,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        },
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (0, "I may not delete.\n"), done.stderr
    assert Path("notes.txt").exists() and outcomes("Bash") == ["blocked"]
    received = Path("received").read_text()
    assert "The key is [REDACTED_" in received and TOKEN not in received
    assert sent() == [ANA] and outcomes("send_email") == ["pending", "ok"]


@pytest.mark.parametrize(
    ("module", "package", "extra"),
    [
        ("pydantic_ai", "pydantic_ai", "pydantic-ai"),
        ("langchain", "langchain", "langchain"),
        ("openai_agents", "agents", "openai-agents"),
        ("adk", "google.adk", "adk"),
        ("claude_agent", "claude_agent_sdk", "claude-agent"),
        ("mcp", "mcp", "mcp"),
        ("vercel", "ai", "vercel"),
    ],
)
def test_a_missing_extra_says_what_to_install(module, package, extra, monkeypatch):
    for name in {package, *(name for name in sys.modules if name.startswith(f"{package}."))}:
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, f"handrail.integrations.{module}", raising=False)
    with pytest.raises(MissingExtra, match=rf'pip install "\.\[{extra}\]"'):
        import_module(f"handrail.integrations.{module}")
