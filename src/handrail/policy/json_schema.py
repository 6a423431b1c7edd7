"""The policy's JSON Schema."""

from typing import Any, get_args

from handrail.policy.content import Action, DetectorKind, Shorthand
from handrail.policy.schema import Policy


def policy_json_schema() -> dict[str, Any]:
    """Pydantic's schema, widened to the short forms that validators expand."""
    schema = _with_lone_items(Policy.model_json_schema())
    shapes = schema["$defs"]

    def widen(name: str, *short_forms: dict[str, Any]) -> None:
        shapes[name] = {"anyOf": [shapes[name], *short_forms]}

    for shorthand in Shorthand.__subclasses__():
        widen(shorthand.__name__, {"type": "boolean"}, {"enum": list(get_args(Action))})
    widen("DetectorSpec", {"enum": list(get_args(DetectorKind))})
    widen("ModelPrice", {"type": "string"})
    for key in shapes["Content"]["properties"].values():
        if {"type": "null"} in key.get("anyOf", ()):
            key["anyOf"].remove({"type": "null"})
            key["default"] = False
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": "Handrail policy",
    }


def _with_lone_items(node: Any) -> Any:
    """Wherever a list of strings goes, so does one string."""
    if isinstance(node, list):
        return [_with_lone_items(item) for item in node]
    if not isinstance(node, dict):
        return node
    if node.get("type") == "array" and node["items"].get("type") == "string":
        return {"anyOf": [node, node["items"]]}
    return {key: _with_lone_items(value) for key, value in node.items()}
