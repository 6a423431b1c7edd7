"""Everything in a tool definition that a model gets to read."""

from collections.abc import Iterator, Mapping
from typing import Any

_NAME_MAPS = frozenset({"properties", "patternProperties", "definitions", "$defs"})
_STRUCTURE = frozenset(
    "object array string number integer boolean null function name title description type "
    "inputSchema input_schema outputSchema output_schema parameters annotations items "
    "required enum default additionalProperties anyOf oneOf allOf".split()
)


def tool_fields(tool: Any) -> Mapping[str, Any]:
    """A definition given as a mapping, a Pydantic model or any object with attributes."""
    if isinstance(tool, Mapping):
        return tool
    if hasattr(tool, "model_dump"):
        fields: dict[str, Any] = tool.model_dump(exclude_none=True)
        return fields
    return dict(vars(tool))


def tool_text(tool: Any) -> str:
    """The definition's name, descriptions and schema strings at any depth, one a line."""
    fields = {key: value for key, value in tool_fields(tool).items() if key != "server"}
    return "\n".join(text for text in _strings(fields) if text not in _STRUCTURE | _NAME_MAPS)


def _strings(root: Any) -> Iterator[str]:
    # A stack, because a hostile server chooses the depth.
    stack, seen = [root], set()
    while stack:
        value = stack.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, Mapping | list | tuple) and id(value) not in seen:
            seen.add(id(value))
            pairs = value.items() if isinstance(value, Mapping) else [value]
            stack += reversed([part for pair in pairs for part in pair])
