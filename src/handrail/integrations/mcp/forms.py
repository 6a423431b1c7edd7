"""The form that asks the person at an MCP client for an approval."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from mcp.shared.exceptions import MCPError

from handrail.audit.rendering import printable
from handrail.calls.approvals import Request
from handrail.engine.outcomes import Asker
from handrail.errors import GuardError
from handrail.policy import Policy
from handrail.wire.slots import Json, text_at

_LONGEST_VALUE = 2000
# A form with no field would be accepted unseen by clients that answer such forms themselves.
_FORM = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Allow this call", "default": False}},
    "required": ["approve"],
}


def may_ask(policy: Policy, capabilities: Json) -> bool:
    """Whether a client shows forms, and the policy lets its user approve calls."""
    modes = capabilities.get("elicitation")
    shows_forms = type(modes) is dict and ("form" in modes or "url" not in modes)
    return shows_forms and policy.proxy.client_approval


def asker_by_form(by: str, show: Callable[[str, Json], Awaitable[Json]]) -> Asker:
    """`show` takes a request's id and its form, and gives the client's answer."""

    async def ask(request: Request) -> bool | None:
        with suppress(MCPError, GuardError):
            return agrees_in(await show(request.id, form_for(request)))
        return None

    return Asker(by, ask)


def form_for(request: Request) -> Json:
    params = {"message": _question(request), "requestedSchema": _FORM}
    return {"method": "elicitation/create", "params": params}


def agrees_in(answer: Json) -> bool | None:
    """None if the form was dismissed."""
    action, content = text_at(answer, "action"), answer.get("content")
    if action not in ("accept", "decline"):
        return None
    return action == "accept" and isinstance(content, dict) and content.get("approve") is True


def _question(request: Request) -> str:
    lines = [f"Handrail: allow the call to '{request.tool}'?", *request.reasons, ""]
    for name, value in request.arguments.items():
        text = printable(value)
        more = len(text) - _LONGEST_VALUE
        lines.append(
            f"{name}: {text[:_LONGEST_VALUE]}" + f" (and {more:,} more characters)" * (more > 0)
        )
    return "\n".join(map(printable, lines))
