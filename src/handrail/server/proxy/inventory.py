"""What the proxy would make of the upstreams' tools, for a person to read."""

from handrail.calls.agents import UNNAMED_AGENT
from handrail.calls.tool import Tool
from handrail.policy.proxy import Upstream
from handrail.server.proxy import pins
from handrail.server.proxy.hub import Hub
from handrail.server.proxy.protocol import Json
from handrail.server.proxy.runs import Runs
from handrail.steps import arun


async def take_inventory(
    runs: Runs, served: list[Upstream]
) -> tuple[list[Json], list[pins.Pin], list[str]]:
    """The tools, those in quarantine, and the upstreams that did not answer."""
    hub = Hub(runs, UNNAMED_AGENT, served, is_local=True)
    try:
        answered = await hub.tools.refresh(is_patient=True)
    finally:
        await hub.rest()
    names = [upstream.name for upstream in served]
    every = await arun(runs.engine.read(pins.held))
    held = {(pin.upstream, pin.tool): pin for pin in every if pin.upstream in names}
    listed = []
    for entry in hub.tools.entries.values():
        found, pin = (
            entry.tool.classification,
            held.get((entry.upstream.name, entry.definition["name"])),
        )
        screening = "ok"
        if pin and pin.hold:
            screening = (
                f"{pin.hold.kind}: quarantined" if entry.hold else f"ok now, was {pin.hold.kind}"
            )
        listed.append(
            {
                "name": entry.name,
                "upstream": entry.upstream.name,
                "class": found.kind,
                "verb": found.verb,
                "reason": found.reason,
                "policy": _treatment(entry.tool, runs.engine.mode),
                "screening": screening,
                "quarantined": bool(entry.hold),
                "difference": pin.difference() if pin else [],
            }
        )
    silent = [upstream.name for upstream in hub.upstreams if upstream not in answered]
    return listed, list(held.values()), silent


def _treatment(tool: Tool, mode: str) -> str:
    if not tool.is_listed:
        return "deny"
    if tool.is_always_faked or (mode == "dry-run" and tool.kind != "read"):
        return "faked"
    return "deny" if tool.kind == "unknown" else "ask" if tool.needs_approval else "-"
