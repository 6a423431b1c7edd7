"""Reads what a command needs from a policy that may not load whole.

Stopping must not wait for a repair, and a proxy may lack the variables of other upstreams.
"""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from handrail.errors import PolicyError
from handrail.policy.loader import load_policy, read_policy_file
from handrail.policy.proxy import Upstream
from handrail.policy.schema import Policy
from handrail.policy.yaml_text import parse

_KEY = r"""["']?\b(?:state|kill)["']?[ \t]*:"""
_BLOCK = re.compile(rf"^{_KEY}.*(?:\n(?:[ \t#].*|$))*", re.M)


def kill_file_of(file: Path) -> Path:
    """The kill file's path, from `kill.file` or else `state.dir`. No other key is read."""
    file = file.expanduser().absolute()
    data = _sections(read_policy_file(file), f"Policy {file}")
    needed: dict[str, Any] = {}
    for section, key in (("kill", "file"), ("state", "dir")):
        if isinstance(data.get(section), Mapping) and data[section].get(key) is not None:
            needed = {section: {key: data[section][key]}}
            break
    return load_policy(needed).located(file, "").kill_file


def _sections(text: str, name: str) -> Mapping[str, Any]:
    try:
        data = parse(text, name)[0]
    except PolicyError:
        # A guess at the wrong file would claim a stop that never happened.
        if re.search(_KEY, re.sub(r"(?m)^\s*#.*", "", _BLOCK.sub("", text))):
            raise
        blocks = _BLOCK.findall(text)
        try:
            data = parse("\n".join(blocks), name)[0] if blocks else {}
        except PolicyError:
            data = None
        if data is None:
            # The first error, whose line numbers are the file's.
            raise
    return data if isinstance(data, Mapping) else {}


def fleet_of(file: Path) -> Policy | None:
    """A policy of `state.url` alone, if the file has that key."""
    state = _sections(read_policy_file(file.expanduser()), f"Policy {file}").get("state")
    url = state.get("url") if isinstance(state, Mapping) else None
    return None if url is None else load_policy({"state": {"url": url}})


def load_upstreams(file: Path, names: Collection[str]) -> tuple[Policy, list[Upstream]]:
    """The policy, and its upstreams with these names, or all of them if none is named."""
    try:
        policy = load_policy(file)
    except PolicyError:
        if not names:
            raise
        # A client gives each process the variables of its own upstream alone.
        data = parse(read_policy_file(file), f"Policy {file}")[0]
        if not (isinstance(data, dict) and isinstance(data.get("upstreams"), list)):
            raise
        own = [u for u in data["upstreams"] if not isinstance(u, dict) or u.get("name") in names]
        policy = load_policy(data | {"upstreams": own})
        policy.located(file.expanduser().absolute(), policy.hash)
    known = [upstream.name for upstream in policy.upstreams]
    if unknown := [name for name in names if name not in known]:
        raise PolicyError(f"Policy {file} has no upstream '{unknown[0]}'.", "Check the name.")
    if not known:
        raise PolicyError(f"Policy {file} has no upstreams.", "List your MCP servers there.")
    return policy, [u for u in policy.upstreams if u.name in (names or known)]
