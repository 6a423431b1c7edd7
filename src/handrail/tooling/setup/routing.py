"""Plans the policy, and the entries that send a client's servers through the proxy."""

import json
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from handrail.extras import needs
from handrail.policy.loader import load_unexpanded, starter_text
from handrail.tooling.jsonc import Document
from handrail.tooling.setup.changes import LAUNCHER, Plan, read_text
from handrail.tooling.setup.clients import Config
from handrail.tooling.setup.policy_text import extended_policy, new_policy, upstreams_in
from handrail.tooling.setup.servers import Server, is_routed, obstacle, repoint, unused

_PROBE_MS = 30_000
_MOST_AT_ONCE = 8


def route_servers(
    plan: Plan, configs: list[Config], policy: Path, mode: str | None, probes: bool, replaces: bool
) -> str:
    """Returns the mode that the policy is then in."""
    text = read_text(policy)
    earlier = upstreams_in(text, policy, must_be_valid=not replaces)
    # Clients often share one file through a link.
    distinct = {(config.file.resolve(), config.keys): config for config in configs}.values()
    parts = {config: plan.document(config.file).part(config.keys) for config in distinct}
    servers = [server for part in parts.values() for server in _servers(plan, part, policy)]
    if servers:
        with needs("mcp"):
            import mcp_types  # noqa: F401
    with ThreadPoolExecutor(_MOST_AT_ONCE) as pool:
        listings = list(pool.map(_probe if probes else lambda _: [], servers))
    known, destructive = {upstream["name"]: upstream for upstream in earlier}, set()
    for server, tools in zip(servers, listings, strict=True):
        if tools is None and "url" in server.upstream and "headers" not in server.upstream:
            why = "it gave no list of tools, and may need the client's sign-in"
            plan.notes.append(f"NOT GUARDED: {server.label}, because {why}. --no-probe routes it.")
            continue
        upstream = server.upstream
        if known.get(upstream["name"]) != upstream:
            upstream["name"] = unused(upstream["name"], known, "-")
            known[upstream["name"]] = upstream
        server.route(policy)
        found = (
            ", but it gave no list of tools"
            if tools is None
            else f": {len(tools)} tools" * bool(tools)
        )
        plan.notes.append(f"Guarded {server.label}{found}.")
        destructive |= {tool["name"] for tool in tools or () if tool["verb"] == "delete"}
    for config, part in parts.items():
        plan.document(config.file).put_part(config.keys, part)
    upstreams = list(known.values())
    if text is None or replaces or text == starter_text("recommended"):
        text = new_policy(upstreams, sorted(destructive), mode)
    else:
        text = extended_policy(text, upstreams[len(earlier) :], mode)
    plan.texts[policy] = text
    return load_unexpanded(text, f"The new {policy}").default_mode


def _servers(plan: Plan, listing: Document, policy: Path) -> list[Server]:
    found = []
    for name, entry in listing.data.items():
        if name == "//":
            continue
        if is_routed(entry):
            repoint(listing, [name], policy)
            plan.notes.append(f"'{name}' in {listing.name} is guarded already.")
        elif why := obstacle(entry):
            plan.notes.append(f"NOT GUARDED: '{name}' in {listing.name}, because {why}.")
        else:
            found.append(Server(listing, [name], plan.root))
    return found


def _probe(server: Server) -> list[dict[str, Any]] | None:
    """Its tools, asked for through the proxy as the client will. None if it gives no answer."""
    if (settings := server.launch_settings()) is None:
        return []
    variables, folder = settings
    with tempfile.TemporaryDirectory() as scratch:
        policy = Path(scratch, "probe.json")
        upstream = server.upstream | {"timeout_ms": _PROBE_MS}
        policy.write_text(json.dumps({"upstreams": [upstream]}, ensure_ascii=False), "utf-8")
        command = [*LAUNCHER, "tools", "--json", "--policy", str(policy)]
        try:
            done = subprocess.run(
                command, input=b"", capture_output=True, env=os.environ | variables, cwd=folder
            )
            tools: list[dict[str, Any]] = json.loads(done.stdout)
        except (OSError, ValueError):
            return None
    return None if done.returncode and not tools else tools
