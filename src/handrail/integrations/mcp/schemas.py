"""Clients check a result against the tool's output schema, which a placeholder may not fit."""

from typing import Any

from handrail.wire.slots import Json

_SHAPES_OF_TEXT = {"format": str, "pattern": str, "minLength": int, "maxLength": int}
_DATA = ("const", "default", "enum", "examples")


def relaxed(schema: Any) -> Any:
    """`schema` with no demand on the shape of a string, so that `[EMAIL_1]` is an email."""
    if type(schema) is list:
        return list(map(relaxed, schema))
    if type(schema) is not dict:
        return schema
    # A property that is called `format` has a schema as its value, and so stays.
    return {
        key: value if key in _DATA else relaxed(value)
        for key, value in schema.items()
        if type(value) is not _SHAPES_OF_TEXT.get(key)
    }


def fits(value: Any, schema: Json) -> bool:
    from jsonschema import Draft202012Validator, validators  # type: ignore[import-untyped]
    from referencing import Registry

    try:
        kind = validators.validator_for(schema, Draft202012Validator)
        # With a registry of its own it fetches no `$ref`.
        return bool(kind(relaxed(schema), registry=Registry()).is_valid(value))
    except Exception:
        # The schema itself is broken, which is for the client to judge.
        return True
