"""Turns a client's entry for a server into an upstream, leaving its credentials with the client."""

import json
import os
import re
from collections.abc import Container
from itertools import chain, count
from pathlib import Path
from typing import Any

from handrail.content.masking import mask_secrets
from handrail.content.secret_fields import is_secret_field
from handrail.tooling.jsonc import Document
from handrail.tooling.setup.changes import LAUNCHER

_CLIENT_FEATURES = ("oauth", "auth", "headersHelper", "envFile", "sandboxEnabled")
_TRANSPORTS = ("stdio", "http", "streamable-http", "streamableHttp")
_SHAPES = {"command": str, "url": str, "cwd": str, "args": list, "env": dict, "headers": dict}
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
# Any other name would change how the proxy itself runs, or cannot be written in a policy.
_PASSES_AS_IT_IS = re.compile(r"(?!PYTHON|HANDRAIL|LD_|DYLD_)\w+")
# A URL's credentials or query, a long run of letters and digits, or a UUID.
_MAY_BE_SECRET = re.compile(r"://[^/]*@|://.*\?|(?=[A-Za-z]{0,19}\d)[A-Za-z\d]{20}|[\da-f-]{36}")
_SECRET_WORD = re.compile(
    r"(?i:key|token|secret|pass|pwd|auth|credential|header|bearer|\bpat\b)|^-[Hpkt]$"
)
# An option with no value attached, or an address whose path has no room for a key.
_PLAIN = re.compile(
    r"-[A-Za-z]|--[a-z]+(?:-[a-z]+)*|https?://[\w.-]+(?::\d+)?(?:/(?:api|mcp|v\d+))*/?"
)
_NAME = re.compile(r"@?[\w./-]+(?:(?:@|==)[\w.]+)?")
_LAUNCHERS = re.compile(r"npx|bunx|pnpm|yarn|uvx?|pipx|node|bun|deno|docker|python[\d.]*")
_LAUNCHER_WORDS = ("run", "dlx", "tool", "-y", "--yes", "-i", "--rm", "-m")
# What stands in when the policy is loaded by a command that the client did not start.
_UNSET = {"url": "https://unset.invalid", "command": "unset"}


def is_routed(entry: Any) -> bool:
    words = [entry.get("command"), entry.get("args")] if isinstance(entry, dict) else []
    return bool(re.search(r"\bhandrail', \[?'proxy'", str(words)))


def repoint(document: Document, keys: list[str], policy: Path) -> None:
    """Mend an entry that `route` wrote, if the project or its Python has since moved."""
    match document.get(keys):
        case {"command": str(python), "args": ["-P", "-m", _, _, "--policy", str(file), *_]}:
            if os.path.isabs(python) and not os.path.exists(python):
                document.put([*keys, "command"], LAUNCHER[0])
            if os.path.isabs(file) and not os.path.exists(file) and policy.exists():
                document.put([*keys, "args", 5], str(policy))


def obstacle(entry: Any) -> str | None:
    """Why the proxy cannot stand in for the client with this server, if it cannot."""
    if not isinstance(entry, dict) or bool(entry.get("command")) == bool(entry.get("url")):
        return "it does not have exactly one of command and url"
    if entry.get("type", "stdio") not in _TRANSPORTS or re.search(
        r"/sse/?(\?|$)", str(entry.get("url"))
    ):
        return "the proxy speaks only stdio and Streamable HTTP"
    for key, kind in _SHAPES.items():
        if not isinstance(entry.get(key) or kind(), kind):
            return f"its {key} has the wrong type"
    if not re.match(r"(?i)https?://|\$\{", entry.get("url") or "${"):
        return "its url does not begin with https:// or http://"
    feature = next((key for key in _CLIENT_FEATURES if entry.get(key)), None)
    return feature and f"it relies on the client's {feature}"


def may_be_secret(word: str, previous: str = "") -> bool:
    """For a word of a command line, or a URL. It errs towards yes."""
    own_name = re.match(r"[\w-]+(?=[=:])", word)
    follows_option = previous.startswith("-") and "=" not in previous and not word.startswith("--")
    names = [previous] * follows_option + ([own_name[0]] if own_name else [])
    return bool(
        _MAY_BE_SECRET.search(word)
        or any(_SECRET_WORD.search(name) or is_secret_field(name) for name in names)
        or (re.search(r'[ ;"]', word) and _SECRET_WORD.search(word))
        or mask_secrets(word) != word
    )


class Server:
    """The entry at `keys` in a client's config, which has no `obstacle`."""

    def __init__(self, document: Document, keys: list[str], root: Path) -> None:
        self._document, self._keys, self._root = document, keys, root
        self.label = f"'{keys[-1]}' in {document.name}"
        self.entry = entry = document.get(keys)
        own = {k: _text(v) for k, v in (entry.get("env") or {}).items() if v is not None}
        self._variables = {k: v for k, v in own.items() if _PASSES_AS_IT_IS.fullmatch(k)}
        """What the client must hand to the proxy."""
        self._renamed = [name for name in own if name not in self._variables]
        self.upstream: dict[str, Any] = {
            "name": re.sub(r"[^A-Za-z0-9_-]", "-", keys[-1])[:60] or "-"
        }
        for key in ("command", "url"):
            if entry.get(key):
                self.upstream[key] = self._shareable(entry[key], key, is_name=key == "command")
        if words := [_text(word) for word in entry.get("args") or ()]:
            package = _package_index(entry.get("command") or "", words)
            self.upstream["args"] = [
                self._shareable(word, f"arg_{at + 1}", previous, at <= package or word in own)
                for at, (previous, word) in enumerate(zip(["", *words], words, strict=False))
            ]
        # No test tells every credential from a setting, so none of these values is copied.
        if own:
            self.upstream["env"] = {
                name: self._variable(name, value) if name in self._renamed else f"${{{name}:-}}"
                for name, value in own.items()
            }
        if headers := entry.get("headers"):
            self.upstream["headers"] = {k: self._variable(k, _text(v)) for k, v in headers.items()}

    def route(self, policy: Path) -> None:
        """It keeps its name, and so the client's permission rules for it."""
        document, keys = self._document, self._keys
        if "type" in self.entry:
            document.put([*keys, "type"], "stdio")
        document.put([*keys, "command"], LAUNCHER[0])
        options = ["--policy", str(policy), "--upstream", self.upstream["name"]]
        document.put([*keys, "args"], [*LAUNCHER[1:], "proxy", *options])
        for name, value in self._variables.items():
            if name not in (self.entry.get("env") or {}):
                document.put([*keys, "env", name], value)
        for name in self._renamed:
            document.remove([*keys, "env", name])
        for key in self.entry.keys() & {"url", "headers"}:
            document.remove([*keys, key])

    def launch_settings(self) -> tuple[dict[str, str], str] | None:
        """The variables and folder that the client would give it, or None if only the client can."""
        variables = {name: self._filled(value) for name, value in self._variables.items()}
        folder = self._filled(self.entry.get("cwd") or ".")
        is_off = self.entry.get("disabled") is True or self.entry.get("enabled") is False
        is_unknown = any("${" in value for value in (folder, *variables.values()))
        return None if is_off or is_unknown else (variables, folder)

    def _filled(self, text: str) -> str:
        return _VARIABLE.sub(lambda m: os.environ.get(m[1]) or m[2] or m[0], self._located(text))

    def _located(self, text: str) -> str:
        text = text.replace("${workspaceFolder}", str(self._root))
        return text.replace("${userHome}", str(Path.home()))

    def _shareable(self, text: str, label: str, previous: str = "", is_name: bool = False) -> str:
        """A password can look like anything, so only what is plainly something else is copied."""
        # One policy may serve several clients, and they spell their variables differently.
        located = self._located(text)
        is_plain = (
            _PLAIN.fullmatch(located)
            or (is_name and _NAME.fullmatch(located))
            or os.path.exists(self._root / os.path.expanduser(located))
        )
        below_root = located.replace(str(self._root), "")
        if not is_plain or "${" in located or may_be_secret(below_root, previous):
            return self._variable(label, text, _UNSET.get(label, ""))
        return located

    def _variable(self, label: str, value: str, fallback: str = "") -> str:
        wanted = re.sub(r"[^A-Z0-9]", "_", f"MCP_{self.upstream['name']}_{label}".upper())
        name = unused(wanted, self._variables, "_")
        self._variables[name] = value
        return f"${{{name}:-{fallback}}}"


def _package_index(command: str, words: list[str]) -> int:
    """Where a familiar launcher is told what to run, with only its own plain words before; or -1."""
    if not _LAUNCHERS.fullmatch(os.path.basename(command)):
        return -1
    return next((at for at, word in enumerate(words) if word not in _LAUNCHER_WORDS), len(words))


def unused(name: str, taken: Container[str], separator: str) -> str:
    numbered = (f"{name}{separator}{number}" for number in count(2))
    return next(found for found in chain([name], numbered) if found not in taken)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
