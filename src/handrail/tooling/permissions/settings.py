"""Coding agents' settings, and MCP clients' lists of servers."""

from collections.abc import Iterator
from typing import Any

from handrail.tooling.permissions.compare import (
    Difference,
    Judge,
    compare,
    entries,
    grants,
    loosens,
    on_loosens,
    restricts,
    rising,
    unproven,
    unshown,
)
from handrail.tooling.setup.hooks import is_ours
from handrail.tooling.setup.servers import is_routed

SERVER_KEYS: dict[str, Judge] = {
    "env.*": unshown,
    "headers.*": unshown,
    "auth": unshown,
    "oauth": unshown,
    "autoApprove": grants,
    "alwaysAllow": grants,
    "trust": on_loosens,
    "disabled": rising(True, (False, None)),
}


def _server(path: str, before: Any, after: Any) -> Iterator[Difference]:
    if before and after and is_routed(before) != is_routed(after):
        if is_routed(before):
            yield Difference("widen", path, "No longer behind the proxy.", before, after)
        else:
            yield Difference("narrow", path, "Now behind the proxy.", before, after)
    elif before and after and is_routed(before) and _launch(before) != _launch(after):
        yield from unproven(path, before, after)
    else:
        yield from entries(SERVER_KEYS, "widen", "server")(path, before, after)


def _launch(entry: dict[str, Any]) -> list[Any]:
    """What picks the proxy's policy and mode."""
    return [entry.get(key) for key in ("command", "args", "cwd")]


_SERVERS: dict[str, Judge] = {"mcpServers.*": _server, "servers.*": _server}


def _loses_guard(before: Any, after: Any) -> bool:
    """A matcher, another policy or a shorter timeout can each switch the hook off."""
    old, new = (side if isinstance(side, list) else [side] for side in (before, after))
    return any(is_ours(entry) and entry not in new for entry in old)


_CLAUDE: dict[str, Judge] = _SERVERS | {
    "permissions.allow": grants,
    "permissions.additionalDirectories": grants,
    "permissions.deny": restricts,
    "permissions.ask": restricts,
    "permissions.defaultMode": rising(
        "plan", "dontAsk", ("default", None), "acceptEdits", "auto", "bypassPermissions"
    ),
    "permissions.disableBypassPermissionsMode": rising("disable"),
    "enabledMcpjsonServers": grants,
    "disabledMcpjsonServers": restricts,
    "enableAllProjectMcpServers": on_loosens,
    "dangerouslySkipPermissions": on_loosens,
    "skipDangerousModePermissionPrompt": on_loosens,
    "permissions.dangerouslySkipPermissions": on_loosens,
    "permissions.skipDangerousModePermissionPrompt": on_loosens,
    "disableAllHooks": on_loosens,
    "sandbox.enabled": rising(True, (False, None)),
    "sandbox.excludedCommands": grants,
    "sandbox.network.allowedDomains": grants,
    "hooks.*": loosens(
        _loses_guard, "Handrail's hook removed or edited.", "Handrail's hook added."
    ),
    "env.*": unshown,
}


def settings_differences(before: dict[str, Any], after: dict[str, Any]) -> Iterator[Difference]:
    return compare(_CLAUDE, before, after)


def server_differences(before: dict[str, Any], after: dict[str, Any]) -> Iterator[Difference]:
    return compare(_SERVERS, before, after)
