"""A call's arguments in their JSON form, checked strictly against a function's signature."""

import dataclasses
import datetime
import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from functools import cached_property
from pathlib import PurePath
from typing import Annotated, Any, NotRequired, cast, get_type_hints
from uuid import UUID

import msgspec
from pydantic import BaseModel, PydanticUserError, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python
from typing_extensions import TypedDict

from handrail.calls.roles import invalid
from handrail.content.masking import mask
from handrail.content.structured import MAX_DEPTH
from handrail.errors import GuardDenied, denied

_HAVE_A_JSON_FORM = (
    Enum, PurePath, datetime.date, datetime.time, datetime.timedelta, UUID, Decimal, BaseModel
)  # fmt: skip
_PLAIN = frozenset({str, int, bool, type(None)})
_encode = msgspec.json.Encoder().encode


def json_arguments(arguments: Any) -> dict[str, Any]:
    """A private copy that holds only JSON values."""
    if not isinstance(arguments, dict | Mapping) or not all(type(key) is str for key in arguments):
        raise denied(
            "The arguments are not an object.", "Each argument needs a name.", "INVALID_ARGUMENTS"
        )
    return {
        name: value if type(value) in _PLAIN else _json_value(value, name, 0)
        for name, value in arguments.items()
    }


def _json_value(value: Any, name: str, depth: int) -> Any:
    if type(value) in _PLAIN or (type(value) is float and math.isfinite(value)):
        return value
    if depth >= MAX_DEPTH - 1:
        raise invalid(_shown(name), f"is nested over {MAX_DEPTH} levels deep", "Flatten it.")
    if isinstance(value, list | tuple):
        return [_json_value(item, name, depth + 1) for item in value]
    if isinstance(value, dict) and all(type(key) is str for key in value):
        return {key: _json_value(item, name, depth + 1) for key, item in value.items()}
    if isinstance(value, _HAVE_A_JSON_FORM) or dataclasses.is_dataclass(value):
        with suppress(ValueError):
            return _json_value(to_jsonable_python(value), name, depth + 1)
    if isinstance(value, str):
        return str.__str__(value)
    raise invalid(
        _shown(name), "is not a JSON value", "Use text, finite numbers, lists and objects."
    )


def encoded(arguments: dict[str, Any], max_bytes: int) -> bytes:
    try:
        data = _encode(arguments)
    except ValueError:
        name = next(name for name in arguments if not _is_encodable({name: arguments[name]}))
        raise invalid(
            _shown(name), "holds invalid Unicode or a vast number", "Remove that."
        ) from None
    if len(data) > max_bytes:
        name = max(arguments, key=lambda name: len(_encode(arguments[name])))
        raise invalid(
            _shown(name), f"takes the call over {max_bytes} bytes", "Send less at a time."
        )
    return data


def _is_encodable(value: Any) -> bool:
    with suppress(ValueError):
        return bool(_encode(value))
    return False


def _shown(name: str) -> str:
    """The model chooses the names too."""
    return mask(name)[:64].encode(errors="replace").decode()


class Signature:
    """A function's parameters. Raises ValueError for any that a model could not fill by name."""

    def __init__(self, function: Callable[..., Any]) -> None:
        try:
            self.hints = get_type_hints(function, include_extras=True)
        except NameError as error:
            raise ValueError(
                f"Cannot resolve an annotation: {error}. Define it at module level."
            ) from None
        self.declared = inspect.signature(function)
        parameters = list(self.declared.parameters.values())
        self.takes_self = bool(parameters) and parameters[0].name in ("self", "cls")
        parameters = parameters[self.takes_self :]
        self.names = [parameter.name for parameter in parameters]
        self.positional = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
        self.defaults: dict[str, Any] = {}
        """Those that have a JSON form. Rules must see a default path like any other."""
        fields = {parameter.name: self._field(parameter) for parameter in parameters}
        shape = cast(Any, TypedDict)("Arguments", fields)
        try:
            self._adapter: TypeAdapter[Any] = TypeAdapter(shape)
            self._validate = self._adapter.validator.validate_json
        except PydanticUserError:
            raise ValueError("A parameter's type has no JSON form. Use one that has.") from None

    @cached_property
    def schema(self) -> dict[str, Any]:
        """The JSON Schema to offer a model."""
        return {key: part for key, part in self._adapter.json_schema().items() if key != "title"}

    def _field(self, parameter: inspect.Parameter) -> Any:
        name, default = parameter.name, parameter.default
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise ValueError(
                f"Parameter '{name}' cannot be passed by name. Make it an ordinary one."
            )
        if name not in self.hints:
            raise ValueError(f"Parameter '{name}' has no type to check against. Annotate it.")
        hint = self.hints[name]
        if isinstance(default, FieldInfo):
            hint = Annotated[hint, default]
            default = (
                parameter.empty
                if default.is_required()
                else default.get_default(call_default_factory=True)
            )
        if default is parameter.empty:
            return hint
        with suppress(GuardDenied):
            self.defaults[name] = _json_value(default, name, 0)
        return NotRequired[hint]

    def validate(self, data: bytes) -> dict[str, Any]:
        """The keyword arguments that the function is called with."""
        try:
            values: dict[str, Any] = self._validate(data, strict=True, extra="forbid")
        except ValidationError as error:
            reasons = [
                f"Argument '{_shown('.'.join(map(str, problem['loc'])))}': {mask(problem['msg'])}."
                for problem in error.errors(include_url=False, include_input=False)[:10]
            ]
            fix = f"Correct that and call again. The parameters are: {', '.join(self.names) or 'none'}."
            raise GuardDenied(
                "INVALID_ARGUMENTS", " ".join(reasons), fix, details={"reasons": reasons}
            ) from None
        return values


def value_at(data: Any, dotted: str, missing: Any = None) -> Any:
    """The value at a path such as `order.total`. A list on the way gives a list of values."""
    if isinstance(data, Mapping) and dotted in data:
        return data[dotted]
    key, _, rest = dotted.partition(".")
    if isinstance(data, list) and key.isdecimal():
        data = {str(index): item for index, item in enumerate(data)}
    elif isinstance(data, list):
        return [value_at(item, dotted, missing) for item in data] or missing
    if not isinstance(data, Mapping) or key not in data:
        return missing
    return value_at(data[key], rest, missing) if rest else data[key]


def as_number(value: Any) -> float | None:
    """A number, or text that is one."""
    with suppress(ValueError, OverflowError):
        if type(value) in (int, float, str, Decimal) and math.isfinite(number := float(value)):
            return number
    return None


def json_form(value: Any) -> Any:
    """Whatever a tool returned, as JSON values."""
    try:
        return to_jsonable_python(value, fallback=str, inf_nan_mode="strings", bytes_mode="base64")
    except ValueError:
        return ascii(value)


def plain_form(result: Any) -> Any:
    """Unlike `json_form`, it leaves a generator or an open file for the caller to read."""
    if type(result) is str:
        return result
    try:
        return msgspec.to_builtins(result, builtin_types=(bytes,), enc_hook=_plain_object)
    except (TypeError, ValueError, RecursionError):
        return "(unreadable)"


def _plain_object(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    return str(value) if isinstance(value, Iterator) else json_form(value)
