"""The operator's endpoints."""

import asyncio
import time
from typing import Any

import msgspec
from starlette.requests import Request

from handrail.calls.approvals import Scope
from handrail.calls.caps import Counters, day_key
from handrail.calls.state import load
from handrail.engine.kill import KILL_KEY
from handrail.errors import GuardError
from handrail.server.proxy import pins
from handrail.server.proxy.access import Access, Refused
from handrail.server.proxy.runs import Runs

_METHODS = {
    "status": "GET",
    "approvals": "GET",
    "kill": "POST",
    "resume": "POST",
    "approve/": "POST",
    "deny/": "POST",
}


class _Body(msgspec.Struct, forbid_unknown_fields=True):
    reason: str = ""
    by: str = "operator"
    note: str | None = None
    edits: dict[str, Any] | None = None
    scope: Scope = "once"
    minutes: int = 15
    token: str | None = None


async def operate(runs: Runs, access: Access, request: Request, path: str) -> Any:
    name, slash, request_id = path[1:].partition("/")
    if (method := _METHODS.get(name + slash)) is None:
        raise Refused(404, "There is nothing at this path.", "MCP is served at /mcp.")
    access.check_operator(request.headers)
    if request.method != method:
        raise Refused(405, "That method is not allowed here.", f"Use {method}.")
    try:
        body = msgspec.json.decode(await request.body() or b"{}", type=_Body)
    except ValueError as error:
        raise GuardError(
            "INVALID_ARGUMENTS", f"The body is invalid: {error}.", "Correct it."
        ) from None
    return msgspec.to_builtins(await asyncio.to_thread(_act, runs, name, request_id, body))


def _act(runs: Runs, name: str, request_id: str, body: _Body) -> Any:
    guard = runs.guard
    if name == "approvals":
        return guard.approvals()
    if name == "deny":
        return guard.deny(request_id, body.by, note=body.note)
    if name == "approve":
        return guard.approve(
            request_id,
            body.by,
            note=body.note,
            edits=body.edits,
            scope=body.scope,
            minutes=body.minutes,
            token=body.token,
        )
    if name == "kill":
        guard.halt(body.reason)
    elif name == "resume":
        guard.resume()
    read = guard.store.read
    return {
        "mode": runs.runtime.mode,
        "killed": runs.runtime.kill.state(read(lambda rows: rows.get(KILL_KEY)[0])),
        "pending_approvals": len(guard.approvals()),
        "today": read(lambda rows: load(rows, day_key(time.time()), Counters)) or {},
        "quarantined": [f"{pin.upstream}/{pin.tool}" for pin in read(pins.held)],
    }
