"""Which files matter, and what changed in each."""

import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatch
from typing import Any, NamedTuple, get_args

from handrail.content.masking import mask_secrets
from handrail.errors import GuardError
from handrail.policy.loader import starter_text
from handrail.tooling.jsonc import Document, decode
from handrail.tooling.permissions.compare import Difference, Severity
from handrail.tooling.permissions.policies import effective, policy_differences
from handrail.tooling.permissions.revisions import Revision
from handrail.tooling.permissions.settings import server_differences, settings_differences
from handrail.tooling.setup.servers import may_be_secret

# A workflow may well be called handrail.yml.
_POLICY = re.compile(r"(?!\.github/workflows/)(?:.*/)?(?:handrail|agentguard)[^/]*\.ya?ml", re.I)
_SETTINGS = re.compile(
    r"(?:.*/)?\.(?:(?:claude|gemini)/settings(?:\.local)?|(?:codex|cursor)/hooks)\.json", re.I
)
_SERVERS = re.compile(r"(?:.*/)?(?:[^/]*mcp[^/]*|claude_desktop_config)\.json", re.I)
_HIDDEN = "(not shown)"


class Finding(NamedTuple):
    file: str
    severity: Severity
    path: str
    message: str
    before: Any
    after: Any


def findings(base: Revision, head: Revision, paths: Sequence[str]) -> list[Finding]:
    """`paths` are files, folders or patterns, from the top of the repository."""
    found = [
        Finding(name, *difference[:3], _shown(difference.before), _shown(difference.after))
        for name in sorted(base.files | head.files)
        if not paths or any(is_within(name, path) for path in paths)
        for difference in _differences(name, base, head, is_named=name in paths)
    ]
    return sorted(found, key=lambda finding: get_args(Severity).index(finding.severity))


def is_within(name: str, path: str) -> bool:
    return path in (".", name) or fnmatch(name, path) or fnmatch(name, f"{path}/*")


def _differences(name: str, base: Revision, head: Revision, is_named: bool) -> Iterator[Difference]:
    def json(text: str | None) -> dict[str, Any]:
        return Document(text or "", name).data

    def policy(text: str | None) -> dict[str, Any]:
        # With no file, a starter is in force.
        absent = starter_text("coding" if name.endswith(".coding.yaml") else "recommended")
        return effective(absent if text is None else text, name)

    load: Callable[[str | None], dict[str, Any]]
    if _SETTINGS.fullmatch(name):
        load, compare = json, settings_differences
    elif _SERVERS.fullmatch(name):
        load, compare = json, server_differences
    elif _POLICY.fullmatch(name) or is_named:
        load, compare = policy, policy_differences
    else:
        return
    try:
        sides = [revision.read(name) for revision in (base, head)]
        if sides[0] == sides[1]:
            return
        before, after = (load(None if data is None else decode(data, name)) for data in sides)
        yield from compare(before, after)
    except GuardError as error:
        cause = " ".join(mask_secrets(error.cause).split())
        message = f"The two sides cannot be compared, so review it by hand. {cause}"
        yield Difference("widen", "", message, None, None)


def _shown(value: Any, previous: str = "") -> Any:
    """The value without its credentials, since findings end up in logs and comments."""
    if isinstance(value, dict):
        return {
            key: dict.fromkeys(item, _HIDDEN)
            if key in ("env", "headers", "auth", "oauth") and isinstance(item, dict)
            else _shown(item, f"--{key}" if key in ("auth", "token", "apiKey") else "")
            for key, item in value.items()
            if item not in (None, [], {})
        }
    if isinstance(value, list):
        return [
            _shown(item, str(before)) for before, item in zip(["", *value], value, strict=False)
        ]
    if not isinstance(value, str):
        return value
    if re.match(r"https?://", value) and may_be_secret(value):
        return re.sub(r"(://)(?:[^/]*@)?([^/?#]*).*", rf"\1\2/{_HIDDEN}", value, flags=re.S)
    is_argument = previous.startswith("-") or value.startswith("-")
    return _HIDDEN if is_argument and may_be_secret(value, previous) else mask_secrets(value)
