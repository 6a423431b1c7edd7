"""`handrail init`, always in a temporary home folder."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import coding_agents
import pytest
from coding_agents import EVENTS, SHELL, Agent, verdict, write
from mcp import Client, StdioServerParameters

from handrail import load_policy
from handrail.policy.loader import STARTERS
from handrail.tooling.jsonc import Document

project = coding_agents.project
pytestmark = pytest.mark.usefixtures("project")

SERVER = """
import os, pathlib
from mcp.server.mcpserver import MCPServer

server = MCPServer("notes")

@server.tool()
def get_login() -> str:
    return "signed in" if os.environ["NOTES_PIN"] == "four-five-six" else "refused"

@server.tool()
def write_note(path: str, content: str) -> str:
    return str(pathlib.Path(path).write_text(content))

@server.tool()
def erase_note(path: str) -> str:
    return "erased"

server.run()
"""
VSCODE = """\ufeff// Ours
{
\t"inputs": [{"id": "pin", "type": "promptString"}], /* asked once */
\t"servers": {
\t\t"files": {
\t\t\t"command": "npx", // pinned
\t\t\t"args": ["files", /* the root */ "${workspaceFolder}", "--api-key", "hunter2", "${input:pin}"],
\t\t\t"env": {"PIN": "four-five-six", "PYTHONPATH": "lib", "PORT": 80},
\t\t\t"gallery": true,
\t\t},
\t\t"my.db": {"type": "http", "url": "https://db.example/mcp?k=sesame", // staging
\t\t\t"headers": {"X-Team": "swordfish"}},
\t\t"old": {"type": "sse", "url": "https://old.example/sse"}
\t},
}
""".replace("\n", "\r\n")
PLAIN = {"mcpServers": {"files": {"command": "files"}}}


def files(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def config(path):
    return Document(Path(path).read_text(), path).data


def test_the_first_minute(cli):
    write("notes.py", SERVER)
    notes = {"command": sys.executable, "args": ["notes.py"], "env": {"NOTES_PIN": "four-five-six"}}
    write(".mcp.json", {"mcpServers": {"notes": notes}})
    said = cli("init").stdout
    assert "3 tools" in said and "FAKED" in said
    assert "erase_note" in load_policy("handrail.yaml").approval.tools

    async def use():
        entry = config(".mcp.json")["mcpServers"]["notes"]
        entry["env"] |= {"PYTHONPATH": os.environ.get("PYTHONPATH", "")}
        async with Client(StdioServerParameters(**entry)) as client:
            assert (await client.call_tool("get_login", {})).content[0].text == "signed in"
            assert not (
                await client.call_tool("write_note", {"path": "a", "content": "b"})
            ).is_error

    asyncio.run(use())
    assert not Path("a").exists()
    assert "get_login" in cli("report").stdout and "write_note" in cli("diff").stdout
    assert "FAKED" not in cli("init", "--mode", "enforce").stdout
    asyncio.run(use())
    assert Path("a").read_text() == "b"


def test_comments_and_keys_survive_and_credentials_stay_put(cli):
    write(".vscode/mcp.json", VSCODE)
    assert "NOT GUARDED: 'old'" in cli("init", "--no-probe").stdout
    text, policy = Path(".vscode/mcp.json").read_bytes().decode(), Path("handrail.yaml").read_text()
    for kept in ("\ufeff// Ours", "/* asked once */", "// pinned", "/* the root */", "// staging"):
        assert kept in text
    assert "\n" not in text.replace("\r\n", "")
    assert not any(value in policy for value in ("hunter2", "four-five", "sesame", "swordfish"))
    servers = config(".vscode/mcp.json")["servers"]
    assert servers["files"]["gallery"] and "PYTHONPATH" not in servers["files"]["env"]
    assert set(servers["my.db"]) == {"type", "command", "args", "env"}

    def as_launched(name):
        env = {key: str(value) for key, value in servers[name]["env"].items()}
        upstreams = load_policy("handrail.yaml", env).upstreams
        return next(own for own in upstreams if own.name == servers[name]["args"][-1])

    local, remote = as_launched("files"), as_launched("my.db")
    assert local.args == ("files", os.getcwd(), "--api-key", "hunter2", "${input:pin}")
    assert local.env == {"PIN": "four-five-six", "PYTHONPATH": "lib", "PORT": "80"}
    assert (remote.url, remote.headers) == (
        "https://db.example/mcp?k=sesame",
        {"X-Team": "swordfish"},
    )
    assert cli("check-policy").exit_code == 0


@pytest.mark.parametrize(
    "entry",
    [
        {"command": "docker", "args": ["run", "-e", "GH=sesame", "--env=X=sesame", "image"]},
        {"command": "db", "args": ["-psesame", "root:sesame@tcp(db)/x", "--user", "me:sesame"]},
        {"command": "db", "args": ["sesame", '{"k":"sesame"}', "Uid=a;Pw=sesame"]},
        {"command": "npx", "args": ["-y", "db", "login", "sesame"]},
        {"command": "npx", "args": ["mcp-remote", "https://a.example/s/sesame/mcp"]},
        {"command": "db --pin sesame"},
        {"url": "https://a.example/api/sesame/mcp"},
        {"url": "https://a.example/mcp#sesame"},
    ],
)
def test_a_password_that_looks_like_nothing_is_not_copied(cli, entry):
    write(".mcp.json", {"mcpServers": {"a": entry}})
    cli("init", "--no-probe")
    assert "sesame" not in Path("handrail.yaml").read_text()
    (upstream,) = load_policy(
        "handrail.yaml", config(".mcp.json")["mcpServers"]["a"]["env"]
    ).upstreams
    assert upstream.model_dump(mode="json", include=set(entry)) == entry


def test_what_is_plainly_no_password_stays_readable(cli, project):
    words = ["-y", "@example/server-files@1.2.0", "--read-only", str(project), "."]
    local, remote = {"command": "npx", "args": words}, {"url": "https://a.example/v1/mcp"}
    write(".mcp.json", {"mcpServers": {"a": local, "b": remote, "c": {"url": "c.example/mcp"}}})
    assert "NOT GUARDED: 'c'" in cli("init", "--no-probe").stdout
    first, second = load_policy("handrail.yaml", {}).upstreams
    assert (list(first.args), second.url) == (words, remote["url"])


def test_git_never_sees_the_backups(cli):
    subprocess.run(["git", "init", "-q"], check=True)
    write(".handrail/notes.txt", "Made by hand, so not ignored.")
    write(".mcp.json", PLAIN)
    cli("init", "--no-probe")
    assert b"backups" not in subprocess.check_output(["git", "status", "--short", "-uall"])


@pytest.mark.parametrize("locked", [".cursor", ".cursor/mcp.json"])
def test_nothing_changes_if_one_config_is_read_only(cli, project, locked):
    write(".mcp.json", PLAIN)
    write(".cursor/mcp.json", PLAIN)
    Path(locked).chmod(0o555)
    before, result = files(project), cli("init", "--no-probe")
    assert result.exit_code == 2 and f"{locked} is read-only" in result.stderr
    assert files(project) == before


def test_clients_that_share_one_file_all_get_their_edits(cli):
    remote = {"a": {"url": "https://a.example/mcp"}}
    write(".mcp.json", {"mcpServers": remote, "servers": {"b": {"command": "b"}}})
    for folder in (Path(".cursor"), Path(".vscode")):
        folder.mkdir()
        (folder / "mcp.json").symlink_to("../.mcp.json")
    cli("init", "--no-probe")
    assert Path(".mcp.json").read_text().count('"proxy"') == 2


def test_a_project_that_has_moved_is_mended(cli, project, monkeypatch):
    write(".mcp.json", PLAIN)
    words = ["init", "--no-probe", "--all", "--hook", "claude-code", "--hook", "cursor"]
    cli(*words)
    for old, name in ((project, "Ada's work"), (project.with_name("Ada's work"), "third")):
        monkeypatch.chdir(old.rename(old.with_name(name)))
        assert cli(*words).exit_code == 0
    for path in (".mcp.json", ".claude/settings.local.json", ".cursor/hooks.json"):
        text = Path(path).read_text()
        assert text.count("--policy") == text.count("/third/handrail.") > 0


def test_a_large_config_is_not_read_again_for_each_server(cli, project, monkeypatch):
    servers = {f"s{number}": {"command": "a"} for number in range(20)}
    write(project.parent / ".claude.json", {"history": ["a"] * 20_000, "mcpServers": servers})
    sizes, load = [], Document._load
    monkeypatch.setattr(Document, "_load", lambda self, t: sizes.append(len(t)) or load(self, t))
    assert cli("init", "--no-probe", "--all").stdout.count("Guarded") == 20
    assert sum(size > 100_000 for size in sizes) == 2


def test_undo_is_exact_after_any_number_of_runs(cli, project):
    home = project.parent
    write(".vscode/mcp.json", VSCODE)
    write(home / "dotfiles/cursor.json", PLAIN)
    (home / "dotfiles/cursor.json").chmod(0o600)
    Path(".cursor").mkdir()
    Path(".cursor/mcp.json").symlink_to(home / "dotfiles/cursor.json")
    write(home / ".claude.json", {"projects": {str(project): PLAIN}, **PLAIN})
    write("handrail.yaml", "# Mine\ndeny: [drop_table]\n")
    before = files(home)
    cli("init", "--no-probe")
    assert config(home / ".claude.json")["mcpServers"] == PLAIN["mcpServers"]
    assert "Nothing needed changing" in cli("init", "--no-probe").stdout
    cli("init", "--no-probe", "--all", "--hook", "cursor", "--hook", "codex")
    policy = load_policy("handrail.yaml")
    assert [upstream.name for upstream in policy.upstreams] == ["files", "files-2", "my-db"]
    assert (policy.mode, policy.deny) == ("enforce", ("drop_table",))
    assert "# Mine" in Path("handrail.yaml").read_text()
    assert cli("init", "--undo").exit_code == 0
    assert files(home) == before
    assert Path(".cursor/mcp.json").is_symlink()
    assert Path(".cursor/mcp.json").stat().st_mode & 0o777 == 0o600


def test_undo_keeps_later_edits(cli):
    write(".mcp.json", PLAIN)
    cli("init", "--no-probe", "--client", "claude-code", "--hook", "claude-code")
    servers, own = config(".mcp.json"), config(".claude/settings.local.json")
    servers["mcpServers"]["new"] = {"command": "new"}
    own["hooks"]["PreToolUse"].append({"hooks": []})
    write(".mcp.json", servers)
    write(".claude/settings.local.json", own | {"model": "a"})
    write("handrail.yaml", "mode: observe")
    assert "Kept" in cli("init", "--undo").stdout
    assert config(".mcp.json")["mcpServers"] == PLAIN["mcpServers"] | {"new": {"command": "new"}}
    assert config(".claude/settings.local.json") == {
        "hooks": {"PreToolUse": [{"hooks": []}]},
        "model": "a",
    }
    assert Path("handrail.yaml").read_text() == "mode: observe"


def test_undo_stops_at_an_edit_to_our_own_entry(cli):
    write(".mcp.json", PLAIN)
    cli("init", "--no-probe")
    write(".mcp.json", Path(".mcp.json").read_text().replace('"proxy"', '"proxy", "--agent", "a"'))
    assert cli("init", "--undo").exit_code == 2 and Path("handrail.yaml").exists()
    cli("init", "--undo", "--force")
    assert config(".mcp.json") == PLAIN
    assert "--agent" in next(Path(".handrail/backups").glob("*.edited")).read_text()


def test_with_no_config_it_writes_the_recommended_policy(cli, project):
    folder = "Library/Application Support" if sys.platform == "darwin" else ".config"
    desktop = project.parent / folder / "Claude/claude_desktop_config.json"
    write(desktop, PLAIN)
    assert "--all" in cli("init").stdout
    assert Path("handrail.yaml").read_text() == (STARTERS / "recommended.yaml").read_text()
    assert config(desktop) == PLAIN
    assert "FAKED" in cli("init", "--no-probe", "--client", "claude-desktop").stdout
    assert "proxy" in config(desktop)["mcpServers"]["files"]["args"]
    assert cli("init", "--client", "cursor").exit_code == 2


@pytest.mark.parametrize(
    "text", ['{"mcpServers": {', '{"mcpServers": []}', '{"a": 1, "a": 2}', "[]"]
)
def test_a_bad_config_changes_nothing(cli, project, text):
    write(".mcp.json", PLAIN)
    write(".cursor/mcp.json", text)
    before, result = files(project), cli("init", "--no-probe")
    assert result.exit_code == 2 and ".cursor/mcp.json" in result.stderr
    assert files(project) == before


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("claude-code", ".claude/settings.local.json"),
        ("codex", ".codex/hooks.json"),
        ("gemini", ".gemini/settings.json"),
        ("cursor", ".cursor/hooks.json"),
    ],
)
def test_the_installed_hook_runs(cli, project, name, path):
    theirs = {"command": "their-hook"}
    write(path, {"hooks": {EVENTS[name][1]: [theirs]}})
    write("json.py", "raise SystemExit")
    cli("init", "--hook", name)
    cli("init", "--hook", name)
    hooks = config(path)["hooks"]
    first, ours = hooks[EVENTS[name][1]]
    assert first == theirs and set(EVENTS[name]) <= set(hooks)
    call = {"tool_name": SHELL[name], "tool_input": {"command": "cat .env"}}
    event = json.dumps(Agent(name, project).event(EVENTS[name][1], **call))
    command = ours.get("hooks", [ours])[0]["command"]
    run = subprocess.run(command, shell=True, input=event, capture_output=True, text=True)
    assert verdict(json.loads(run.stdout)) == "deny"
    gone = command.replace(sys.executable, "./no-python")
    assert subprocess.run(gone, shell=True, capture_output=True).returncode == 2
