"""The operator's endpoints."""

from typing import Any

import msgspec
from starlette.requests import Request

from handrail.calls.approvals import Queue, Scope
from handrail.engine.operator import Operator
from handrail.errors import GuardError
from handrail.server.proxy import pins
from handrail.server.proxy.access import Access, Refused
from handrail.server.proxy.runs import Runs
from handrail.steps import Steps, arun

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
    return msgspec.to_builtins(await arun(_act(runs.operator, name, request_id, body)))


def _act(operator: Operator, name: str, request_id: str, body: _Body) -> Steps[Any]:
    if name == "approvals":
        return (yield from operator.look(Queue.pending))
    if name == "deny":
        return (yield from operator.deny(request_id, body.by, body.note))
    if name == "approve":
        terms = body.scope, body.minutes, body.edits, body.token
        return (yield from operator.approve(request_id, body.by, body.note, *terms))
    if name == "kill":
        yield from operator.halt(body.reason)
    elif name == "resume":
        yield from operator.resume()
    quarantined = [f"{pin.upstream}/{pin.tool}" for pin in (yield from operator.read(pins.held))]
    status = msgspec.structs.asdict((yield from operator.status()))
    # They name other people's runs, and a model reads this.
    del status["reservations"]
    return status | {"quarantined": quarantined}
