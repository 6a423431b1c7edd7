"""The policy that `init` writes, or adds upstreams to."""

import re
from io import StringIO
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from handrail.errors import PolicyError
from handrail.policy.base import NamePatterns
from handrail.policy.loader import load_unexpanded, starter_text
from handrail.policy.yaml_text import parse
from handrail.tooling.setup.changes import read_text

_DESTRUCTIVE = ["*delete*", "*remove*", "*destroy*", "*drop_*", "*truncate*", "*purge*", "*wipe*"]
_MODE = """
# dry-run: reads are real, but every write is FAKED and only recorded (see `handrail diff`).
# enforce: writes are real, within this policy. Change it when `handrail report` looks right.
mode: {mode}

# Once writes are real, these wait for a person.
{approval}
caps:
  per_run: {{tool_calls: 400, writes: 50, deletes: 10, emails: 5, spend_usd: 25}}
  per_day: {{spend_usd: 200}}

# The values of these variables stay in your client's config, so that this file can go into git.
"""


def coding_policy(file: Path, mode: str | None, replaces: bool) -> str:
    text = None if replaces else read_text(file)
    if text is not None:
        load_unexpanded(text, f"Policy {file}")
    return extended_policy(text or starter_text("coding"), [], mode)


def upstreams_in(text: str | None, file: Path, must_be_valid: bool) -> list[dict[str, Any]]:
    """As written, with their variables unexpanded."""
    if text is None:
        return []
    try:
        load_unexpanded(text, f"Policy {file}")
    except PolicyError:
        # Entries that are routed already would be left with nothing to run.
        if must_be_valid or "upstreams" in text:
            raise
        return []
    return list(parse(text, str(file))[0].get("upstreams", []))


def new_policy(upstreams: list[dict[str, Any]], destructive: list[str], mode: str | None) -> str:
    if not upstreams:
        return starter_text("recommended") + (f"\nmode: {mode}\n" if mode else "")
    # A server chooses these names, and a wildcard or a leading ! would change the whole list.
    plain = (name for name in destructive if re.fullmatch(r"[\w.-]+", name))
    others = [name for name in plain if name not in NamePatterns(_DESTRUCTIVE)]
    approval = _dump({"approval": {"tools": _DESTRUCTIVE + others}})
    operations = _MODE.format(mode=mode or "dry-run", approval=approval)
    return starter_text("recommended") + operations + _dump({"upstreams": upstreams})


def extended_policy(text: str, upstreams: list[dict[str, Any]], mode: str | None) -> str:
    if not (upstreams or mode):
        return text
    # A first upstream would otherwise switch the whole policy to dry-run.
    mode = mode or load_unexpanded(text).default_mode
    data = _yaml().load(text.removeprefix("\ufeff"))
    data["mode"] = mode
    if upstreams:
        data.setdefault("upstreams", []).extend(upstreams)
    return re.sub(r"\r?\n", "\r\n" if "\r\n" in text else "\n", _dump(data))


def _yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml


def _dump(data: Any) -> str:
    text = StringIO()
    _yaml().dump(data, text)
    return text.getvalue()
