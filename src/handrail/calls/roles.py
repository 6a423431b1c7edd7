"""Which argument is the path, the command, the URL or a recipient, and whether each is sound."""

import os
import re
from collections.abc import Collection
from shlex import join
from typing import Any, NamedTuple

from handrail.calls.names import fold_name, words_of
from handrail.calls.recipients import USUAL_RECIPIENTS
from handrail.errors import GuardDenied, denied
from handrail.hosts import web_origin_of
from handrail.policy.capabilities import COMMAND_CAPABILITIES, ToolFacts

_USUAL_PATHS = ("path", "paths", "file", "files", "filepath", "filepaths", "filename")
_ENDS = ("source", "src", "destination", "dest", "dst", "target", "old", "new")
_PATHS_OF_MOVES = tuple(f"{end}{noun}" for end in _ENDS for noun in ("path", "file"))
# In other tools these name a language, an account or an airport.
_PATHS_OF_FILE_TOOLS = ("source", "sources", "src", "destination", "dest", "dst")
_FILE_WORDS = frozenset("file files dir directory folder path fs filesystem mv cp".split())


class Roles(NamedTuple):
    """Parameter names. Guesses are used for hard denials only."""

    paths: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    urls: tuple[str, ...] = ()
    recipients: tuple[str, ...] = ()
    canonical: dict[str, str] = {}
    """From a parameter's own name to its role's."""
    guesses: dict[str, str] = {}
    """For a tool with no capability, from a folded name to `path`, `cmd` or `url`."""

    def renamed(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments under the names of their roles."""
        return {self.canonical.get(name, name): value for name, value in arguments.items()}


class Targets(NamedTuple):
    """What one call touches. Each value comes with the name of its argument."""

    paths: list[tuple[str, str]]
    commands: list[tuple[str, str]]
    hosts: list[tuple[str, str]]


def roles_for(tool: str, facts: ToolFacts, parameters: Collection[str] | None) -> Roles:
    """Raises ValueError if a function with these `parameters` cannot play its roles."""
    capability = facts.capability or ""
    for name in facts.sql_arg or ():
        if parameters is not None and name not in parameters:
            raise ValueError(f"sql_arg names '{name}', which is no parameter. Correct the name.")
    if not capability:
        return Roles(recipients=facts.recipient_args or (), guesses=_guesses(tool, facts))
    roles = Roles(paths=facts.path_arg or (), recipients=facts.recipient_args or ())
    canonical = {facts.content_arg: "content"} if facts.content_arg else {}
    if capability in ("filesystem.read", "filesystem.write", "filesystem.delete"):
        roles = roles._replace(paths=facts.path_arg or ("path",))
        canonical[roles.paths[0]] = "path"
    elif capability in COMMAND_CAPABILITIES:
        usual = [name for name in ("cmd", "command") if parameters is None or name in parameters]
        roles = roles._replace(
            commands=(facts.command_arg,) if facts.command_arg else tuple(usual or ["cmd"])
        )
        canonical |= dict.fromkeys(roles.commands, "cmd")
    elif capability == "network.request":
        roles = roles._replace(urls=(facts.url_arg or "url",))
        canonical[roles.urls[0]] = "url"
    elif capability in ("email.send", "message.send") and not roles.recipients:
        present = (name for name in USUAL_RECIPIENTS if parameters is None or name in parameters)
        roles = roles._replace(recipients=tuple(present))
    for name in (*roles.paths, *roles.recipients, *canonical) if parameters is not None else ():
        if name not in (parameters or ()):
            raise ValueError(
                f"Capability {capability} needs a parameter '{name}'. Add it, or name the one that "
                "plays this role with path_arg, content_arg, command_arg, "
                "url_arg or recipient_args."
            )
        if canonical.get(name, name) != name and canonical[name] in (parameters or ()):
            raise ValueError(
                f"'{name}' plays the role of '{canonical[name]}', which "
                "is another parameter. Rename one."
            )
    return roles._replace(canonical={own: role for own, role in canonical.items() if own != role})


def _guesses(tool: str, facts: ToolFacts) -> dict[str, str]:
    paths = (*_USUAL_PATHS, *_PATHS_OF_MOVES)
    words = words_of(tool)
    if not _FILE_WORDS.isdisjoint(words) or words in (["move"], ["copy"], ["rename"]):
        paths += _PATHS_OF_FILE_TOOLS
    guesses = {"cmd": "cmd", "command": "cmd", "url": "url"}
    return guesses | {fold_name(name): "path" for name in facts.path_arg or paths}


def invalid(argument: str, problem: str, fix: str) -> GuardDenied:
    return denied(f"Argument '{argument}' {problem}.", fix, "INVALID_ARGUMENTS")


def targets_of(roles: Roles, arguments: dict[str, Any], max_recipients: int | None) -> Targets:
    if roles.guesses:
        return _guessed_targets(roles.guesses, arguments)
    for own, role in roles.canonical.items():
        if own in arguments and role in arguments:
            raise invalid(role, f"clashes with '{own}'", "Send only one of them.")
    if max_recipients is not None and roles.recipients:
        parts = (re.split("[,;]", text) for _, text in _strings(roles.recipients, arguments))
        if sum(bool(part.strip()) for listed in parts for part in listed) > max_recipients:
            name = next(name for name in roles.recipients if arguments.get(name))
            raise invalid(name, f"makes over {max_recipients} recipients", "Send to fewer.")
    return Targets(
        _required(roles.paths, arguments),
        _required(roles.commands, arguments, one_each=True),
        [(name, _host(name, url)) for name, url in _required(roles.urls, arguments)],
    )


def _guessed_targets(guesses: dict[str, str], arguments: dict[str, Any]) -> Targets:
    found = Targets([], [], [])
    for name, value in arguments.items():
        if (role := guesses.get(fold_name(name))) is None:
            continue
        texts = [v for v in (value if type(value) is list else [value]) if isinstance(v, str)]
        if role == "path":
            found.paths.extend((name, text) for text in texts if _could_be_path(text))
        elif role == "url":
            found.hosts.extend((name, "") for t in texts if t.startswith(("http://", "https://")))
        else:
            # A list may be several lines, or the words of one.
            lines = [*texts, join(texts)] if len(texts) > 1 else texts
            found.commands.extend((name, line) for line in lines)
    return found


def resolve(path: str, directory: str) -> tuple[str, str]:
    """The absolute path as written, and where it really leads. `directory` holds no links."""
    if path.startswith("~"):
        path = os.path.expanduser(path)
    joined = path if path.startswith("/") else f"{directory.rstrip('/')}/{path}"
    written = os.path.normpath(joined)
    if written == joined and joined.startswith(f"{directory}/"):
        # Only the steps below `directory` can be links, and most often none is.
        step = joined
        while len(step) > len(directory) and not os.path.islink(step):
            step = step.rpartition("/")[0]
        if step == directory:
            return written, written
    try:
        return written, os.path.realpath(joined)
    except PermissionError:
        # A link that this user may not read, as under /proc, is one that the tool cannot follow either.
        return written, written


def _could_be_path(text: str) -> bool:
    return len(text) <= 4096 and "\0" not in text


def _strings(names: tuple[str, ...], arguments: dict[str, Any]) -> list[tuple[str, str]]:
    values = ((name, arguments[name]) for name in names if name in arguments)
    items = ((name, item) for name, v in values for item in (v if type(v) is list else [v]))
    return [(name, item) for name, item in items if isinstance(item, str)]


def _required(
    names: tuple[str, ...], arguments: dict[str, Any], one_each: bool = False
) -> list[tuple[str, str]]:
    found = []
    for name in names:
        value = arguments.get(name)
        if value is None:
            continue
        if one_each and type(value) is list and all(type(word) is str for word in value):
            value = join(value)
        for item in value if type(value) is list else [value]:
            if type(item) is not str or not item.strip() or "\0" in item:
                raise invalid(
                    name, "is empty, is not text or holds a NUL", "Give it as plain text."
                )
            if not one_each and len(item) > 32_768:
                raise invalid(name, "is too long", "Keep it under 32 KB.")
            found.append((name, item))
    if names and not found:
        raise invalid(names[0], "is missing", "Add it.")
    return found


def _host(name: str, url: str) -> str:
    if origin := web_origin_of(url):
        return origin.host
    raise invalid(
        name,
        "is not a plain web address",
        "Give an http(s) URL with an ASCII host, and no credentials, spaces, backslashes or bad port.",
    )
