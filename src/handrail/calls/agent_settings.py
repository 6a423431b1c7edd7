"""Files that decide what a coding agent may do: its hooks, permissions, servers and policies."""

import re

from handrail.detect import lazy

_SETTINGS = lazy.pattern(
    r"""(?:^|/)(?:
      \.(?:claude|codex|gemini|cursor)
      (?:/settings(?:\.local)?\.json | /(?:hooks|mcp|cli|cli-config)\.json | /config\.toml
        | /hooks(?:/.*)?)?
    | \.claude\.json | \.mcp\.json | (?:\.vscode|code/user)/mcp\.json | claude_desktop_config\.json
    | handrail[^/]*\.ya?ml
    | (?:\.handrail | site-packages/handrail)(?:/.*)?
    )/?\Z""",
    re.VERBOSE,
)


def is_agent_setting(path: str) -> bool:
    """Also true of the folders that hold them, since moving one switches its hooks off."""
    return _SETTINGS.search(path.lower()) is not None
