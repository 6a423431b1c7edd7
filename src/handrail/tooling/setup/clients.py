"""Where MCP clients list their servers."""

import os
import sys
from pathlib import Path
from typing import NamedTuple

from handrail.tooling.setup.changes import Plan

CLIENTS = ("claude-code", "claude-desktop", "cursor", "vscode")


class Config(NamedTuple):
    client: str
    file: Path
    keys: tuple[str, ...]
    is_for_project: bool = True


def configs(root: Path) -> list[Config]:
    home = Path.home()
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    if sys.platform == "darwin":
        settings = home / "Library/Application Support"
    usual = ("mcpServers",)
    claude = Path(os.environ.get("CLAUDE_CONFIG_DIR") or home) / ".claude.json"
    found = [
        Config("claude-code", root / ".mcp.json", usual),
        Config("claude-code", claude, ("projects", str(root), *usual)),
        Config("cursor", root / ".cursor/mcp.json", usual),
        Config("vscode", root / ".vscode/mcp.json", ("servers",)),
        Config("claude-code", claude, usual, False),
        Config("claude-desktop", settings / "Claude/claude_desktop_config.json", usual, False),
        Config("vscode", settings / "Code/User/mcp.json", ("servers",), False),
    ]
    if root != home:
        found.append(Config("cursor", home / ".cursor/mcp.json", usual, False))
    return [config for config in found if config.file.exists()]


def chosen(plan: Plan, clients: tuple[str, ...], everything: bool) -> list[Config]:
    """The project's configs. For a client that is named and has none there, the user's."""

    def with_servers(for_project: bool, names: tuple[str, ...]) -> list[Config]:
        return [
            config
            for config in configs(plan.root)
            if config.is_for_project == for_project
            and config.client in names
            and plan.document(config.file).get(config.keys)
        ]

    own = with_servers(True, clients or CLIENTS)
    lacking = tuple(set(clients) - {config.client for config in own})
    return own + with_servers(False, (clients or CLIENTS) if everything else lacking)
