"""The form that asks the person at an MCP client for an approval."""

from handrail.audit.rendering import printable
from handrail.calls.approvals import Request
from handrail.wire.slots import Json, text_at

_LONGEST_VALUE = 2000
# A form with no field would be accepted unseen by clients that answer such forms themselves.
_FORM = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Allow this call", "default": False}},
    "required": ["approve"],
}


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
