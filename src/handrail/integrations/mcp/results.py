"""A guarded call's outcome as an MCP result, for the server adapter and the proxy."""

from typing import Any

import msgspec

from handrail.engine.outcomes import CallResult
from handrail.errors import GuardError
from handrail.wire.slots import Json

_DOES_NOT_FIT = (
    "The call succeeded, so do not repeat it. It is marked as an error only because "
    "what Handrail put in its result does not fit the tool's output schema."
)
_SHAPES_OF_TEXT = {"format": str, "pattern": str, "minLength": int, "maxLength": int}
_DATA = ("const", "default", "enum", "examples")


def result_of(result: CallResult, name: str, edit_note: Json | None, is_structured: bool) -> Json:
    """For a call that was not refused. A fake gets `structuredContent` if `is_structured`."""
    answer: Json = result.tool_value
    if result.withheld_whole:
        answer = error_result(withheld(result.tool_value).to_dict())
    elif result.faked:
        said = f"Dry run: {name} was not executed. This result is made up."
        structured = {"structuredContent": answer} if is_structured else {}
        answer = {"content": [_text(answer), _text(said)], **structured}
    return _with_text(answer, edit_note) if edit_note else answer


def error_result(said: str | Json) -> Json:
    return {"content": [_text(said)], "isError": True}


def withheld(message: str) -> GuardError:
    fix = "The request itself was carried out. Tell the user that its result was withheld."
    return GuardError("CONTENT_BLOCKED", message, fix)


def fitted(answer: Json, schema: Json | None) -> Json:
    """Clients check a result against the tool's output schema, which a placeholder may not fit."""
    if (
        not schema
        or "structuredContent" not in answer
        or _fits(answer["structuredContent"], schema)
    ):
        return answer
    plain = unstructured(answer)
    return plain if plain.get("isError") else _with_text(plain, _DOES_NOT_FIT) | {"isError": True}


def unstructured(answer: Json) -> Json:
    """`answer` with its `structuredContent` as text, unless it has other content."""
    rest = {key: value for key, value in answer.items() if key != "structuredContent"}
    return rest if rest.get("content") else _with_text(rest, answer["structuredContent"])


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


def _fits(value: Any, schema: Json) -> bool:
    from jsonschema import Draft202012Validator, validators  # type: ignore[import-untyped]
    from referencing import Registry

    try:
        kind = validators.validator_for(schema, Draft202012Validator)
        # With a registry of its own it fetches no `$ref`.
        return bool(kind(relaxed(schema), registry=Registry()).is_valid(value))
    except Exception:
        # The schema itself is broken, which is for the client to judge.
        return True


def _with_text(answer: Json, value: Any) -> Json:
    return answer | {"content": [*(answer.get("content") or ()), _text(value)]}


def _text(value: Any) -> Json:
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    return {"type": "text", "text": text}
