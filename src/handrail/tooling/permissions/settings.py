"""Coding agents' settings, and MCP clients' lists of servers."""

from collections.abc import Iterator
from typing import Any

from handrail.tooling.permissions import compare as by
from handrail.tooling.permissions.compare import Difference, Judge
from handrail.tooling.setup.hooks import is_ours
from handrail.tooling.setup.servers import is_routed

SERVER_KEYS: dict[str, Judge] = {
    "env.*": by.unshown,
    "headers.*": by.unshown,
    "auth": by.unshown,
    "oauth": by.unshown,
    "autoApprove": by.grants,
    "alwaysAllow": by.grants,
    "trust": by.on_loosens,
    "disabled": by.off_loosens,
}


def _server(path: str, before: Any, after: Any) -> Iterator[Difference]:
    if before and after and is_routed(before) != is_routed(after):
        if is_routed(before):
            yield Difference("widen", path, "No longer behind the proxy.", before, after)
        else:
            yield Difference("narrow", path, "Now behind the proxy.", before, after)
    elif before and after and is_routed(before) and _launch(before) != _launch(after):
        yield from by.unproven(path, before, after)
    else:
        yield from by.entries(SERVER_KEYS, "widen", "server")(path, before, after)


def _launch(entry: dict[str, Any]) -> list[Any]:
    """What picks the proxy's policy and mode."""
    return [entry.get(key) for key in ("command", "args", "cwd")]


_SERVERS: dict[str, Judge] = {"mcpServers.*": _server, "servers.*": _server}


def _loses_guard(before: Any, after: Any) -> bool:
    """A matcher, another policy or a shorter timeout can each switch the hook off."""
    old, new = (side if isinstance(side, list) else [side] for side in (before, after))
    return any(is_ours(entry) and entry not in new for entry in old)


_CLAUDE: dict[str, Judge] = _SERVERS | {
    "permissions.allow": by.grants,
    "permissions.additionalDirectories": by.grants,
    "permissions.deny": by.restricts,
    "permissions.ask": by.restricts,
    "permissions.defaultMode": by.rising(
        "plan", "dontAsk", ("default", None), "acceptEdits", "auto", "bypassPermissions"
    ),
    "permissions.disableBypassPermissionsMode": by.rising("disable"),
    "enabledMcpjsonServers": by.grants,
    "disabledMcpjsonServers": by.restricts,
    "enableAllProjectMcpServers": by.on_loosens,
    "dangerouslySkipPermissions": by.on_loosens,
    "skipDangerousModePermissionPrompt": by.on_loosens,
    "permissions.dangerouslySkipPermissions": by.on_loosens,
    "permissions.skipDangerousModePermissionPrompt": by.on_loosens,
    "disableAllHooks": by.on_loosens,
    "sandbox.enabled": by.off_loosens,
    "sandbox.excludedCommands": by.grants,
    "sandbox.network.allowedDomains": by.grants,
    "hooks.*": by.loosens(
        _loses_guard, "Handrail's hook removed or edited.", "Handrail's hook added."
    ),
    "env.*": by.unshown,
}


def settings_differences(before: dict[str, Any], after: dict[str, Any]) -> Iterator[Difference]:
    return by.compare(_CLAUDE, before, after)


def server_differences(before: dict[str, Any], after: dict[str, Any]) -> Iterator[Difference]:
    return by.compare(_SERVERS, before, after)
