"""The policy's JSON Schema."""

from typing import Any, get_args

from handrail.policy.content import Action, DetectorKind
from handrail.policy.schema import Policy


def policy_json_schema() -> dict[str, Any]:
    """Pydantic's schema, widened to the short forms that validators expand."""
    schema = Policy.model_json_schema()
    shapes = schema["$defs"]
    for name in ("Pii", "Secrets", "Injection", "ToolPoisoning"):
        shapes[name] = {
            "anyOf": [shapes[name], {"type": "boolean"}, {"enum": list(get_args(Action))}]
        }
    shapes["DetectorSpec"] = {
        "anyOf": [shapes["DetectorSpec"], {"enum": list(get_args(DetectorKind))}]
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": "Handrail policy",
    }
