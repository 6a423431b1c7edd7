"""Validation errors, reworded to name the key, its line and the fix."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import get_close_matches
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from handrail.errors import PolicyError

M = TypeVar("M", bound=BaseModel)
KeyPath = Sequence[str | int]
LineOf = Callable[[KeyPath], int | None]

_MOST_SHOWN = 20
_EXPECTED = {
    "model_type": "a mapping of keys",
    "dict_type": "a mapping of keys",
    "tuple_type": "a list",
    "string_type": "text (put it in quotes)",
}


class Misplaced(ValueError):
    """A problem that is noticed in one place and belongs to a key further in."""

    def __init__(self, path: KeyPath, message: str) -> None:
        super().__init__(message)
        self.path = path


def no_line(path: KeyPath) -> None:
    """Data that was never text has no lines."""


def validated(model: type[M], data: Any, source: str, line_of: LineOf = no_line) -> M:
    """The data as a `model`. A `PolicyError` lists its problems, under the name `source`."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise policy_error(source, describe(error, model, line_of)) from None


def policy_error(source: str, problems: Sequence[str]) -> PolicyError:
    """The error that lists the `problems` of `source`."""
    listed = "".join(f"\n  {problem}" for problem in problems[:_MOST_SHOWN])
    return PolicyError(f"{source} is invalid:{listed}\n", "Correct it and try again.")


def suggestion(name: str, known: Iterable[str], otherwise: str) -> str:
    """Advice on a name that is not known: the nearest one in any case, or else `otherwise`."""
    spellings = {own.lower(): own for own in known}
    nearest = get_close_matches(name.lower(), spellings, n=1)
    return f"Did you mean '{spellings[nearest[0]]}'?" if nearest else otherwise


def locate(path: KeyPath, line_of: LineOf) -> str:
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
    line = line_of(path)
    return (f"line {line}: " if line else "") + (key.lstrip(".") or "top level")


def describe(error: ValidationError, model: type[BaseModel], line_of: LineOf) -> list[str]:
    """Each problem in `error`, as a line that names the key and the fix."""
    found = error.errors(include_url=False)
    # A list whose only item is wrong is also reported as too short.
    inner = {problem["loc"][:-depth] for problem in found for depth in (1, 2, 3)}
    return [
        f"{locate(_path(problem), line_of)}: {_explain(problem, model)}"
        for problem in found
        if problem["type"] != "too_short" or problem["loc"] not in inner
    ]


def first_problem(error: ValidationError, model: type[BaseModel]) -> Misplaced:
    """The first problem in `error`, for a validator to raise as its own."""
    problem = error.errors(include_url=False)[0]
    return Misplaced(_path(problem), _explain(problem, model))


def _path(problem: ErrorDetails) -> KeyPath:
    further = getattr(problem.get("ctx", {}).get("error"), "path", ())
    return [part for part in (*problem["loc"], *further) if part != "[key]"]


def _explain(problem: ErrorDetails, model: type[BaseModel]) -> str:
    kind, path = problem["type"], problem["loc"]
    if kind == "extra_forbidden":
        keys = _keys_at(model, path[:-1])
        advice = suggestion(str(path[-1]), keys, f"Use one of: {', '.join(keys)}.")
        return f"unknown key. {advice}"
    if kind == "invalid_key":
        return "a key must be text. Put it in quotes, or remove it."
    if kind == "missing":
        return "this key is required. Add it."
    if kind == "value_error":
        return str(problem["ctx"]["error"])
    if kind in ("too_short", "string_too_short"):
        return "this is empty. Give a value, or remove the key."
    if kind in _EXPECTED:
        return f"expected {_EXPECTED[kind]}."
    return problem["msg"].replace("Input should be", "expected") + "."


def _keys_at(model: type[BaseModel], path: KeyPath) -> list[str]:
    skip_next = False
    for part in path:
        if skip_next or isinstance(part, int):
            skip_next = False
        elif field := model.model_fields.get(part):
            model = next(_models_in(field.annotation), model)
            skip_next = getattr(field.annotation, "__origin__", None) is dict
    return [field.alias or name for name, field in model.model_fields.items()]


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
