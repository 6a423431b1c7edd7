"""Puts `handrail hook` into a coding agent's settings for this project."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from shlex import join, split
from typing import Any

from handrail.integrations.hook.dialects import DIALECTS
from handrail.integrations.hook.process import DEADLINE_S
from handrail.tooling.jsonc import Keys
from handrail.tooling.setup.changes import LAUNCHER, Plan

_TIMEOUT_S = DEADLINE_S + 10
_FILES = {
    # The command holds this machine's paths, so it goes in the file that git does not get.
    "claude-code": ".claude/settings.local.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
    "cursor": ".cursor/hooks.json",
}
# preToolUse covers these calls too, and each would be counted twice.
_COVERED = ("beforeShellExecution", "beforeMCPExecution")
_OURS = re.compile(r"\bhandrail'? hook ")
_WORD = r"""((?:[^\s'"\\$~]|'[^']*'|"'")+)"""
_AS_INSTALLED = re.compile(rf"{_WORD} -P -m handrail hook \S+ --policy {_WORD} \|\| exit 2")


def install_hook(plan: Plan, agent: str, policy: Path) -> None:
    document = plan.document(plan.root / _FILES[agent])
    # A crash, or a Python that has gone, would otherwise let the tool run.
    command = join([*LAUNCHER, "hook", agent, "--policy", str(policy)]) + " || exit 2"
    if agent == "cursor" and "version" not in document.data:
        document.put(["version"], 1)
    for event in DIALECTS[agent].phases:
        present = document.get(["hooks", event], list)
        if event not in _COVERED and not is_ours(present):
            document.put(["hooks", event, len(present)], _entry(agent, command))
        for keys, installed in _commands(present, ["hooks", event]):
            # It fails at every step once the project or its Python has moved.
            written = _AS_INSTALLED.fullmatch(installed)
            if written and not all(map(os.path.exists, split(" ".join(written.groups())))):
                document.put(keys, command)
    if document.data.get("disableAllHooks") is True:
        plan.notes.append(f"{document.name} sets disableAllHooks, so the hook will not run.")
    if agent == "codex":
        plan.notes.append("Codex runs a new hook only once you have trusted it: type /hooks there.")


def is_ours(entry: Any) -> bool:
    return _OURS.search(str(entry)) is not None


def _commands(entries: list[Any], keys: Keys) -> Iterator[tuple[Keys, str]]:
    for index, entry in enumerate(entries):
        match entry:
            case {"command": str(command)}:
                yield [*keys, index, "command"], command
            case {"hooks": list(inner)}:
                yield from _commands(inner, [*keys, index, "hooks"])


def _entry(agent: str, command: str) -> dict[str, Any]:
    hook = {"command": command, "timeout": _TIMEOUT_S}
    if agent == "cursor":
        return hook | {"failClosed": True}
    own: dict[str, dict[str, Any]] = {
        "claude-code": {"onFailure": "block"},
        "gemini": {"name": "handrail", "timeout": _TIMEOUT_S * 1000},
    }
    return {"hooks": [{"type": "command", **hook, **own.get(agent, {})}]}
