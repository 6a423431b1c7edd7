"""What every part of the policy schema shares."""

import re
from collections.abc import Iterable
from fnmatch import translate
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

T = TypeVar("T")


class Section(BaseModel):
    """A mapping in a policy. Unknown keys are refused: a misspelt key would guard nothing."""

    # Most programs use few sections, and building them all would slow every start.
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
    )


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Many = Annotated[tuple[T, ...], BeforeValidator(_as_list)]
"""A list, where a single string stands for a list of one."""
Some = Annotated[tuple[T, ...], Field(min_length=1), BeforeValidator(_as_list)]
"""Like `Many`, but an empty list, which would silently match nothing, is refused."""
AnyCase = BeforeValidator(_lower)
Text = Annotated[str, Field(min_length=1)]


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number, not true or false.")
    return value


Positive = Annotated[int, Field(gt=0), BeforeValidator(_not_a_flag)]
Fraction = Annotated[float, Field(gt=0, le=1)]


class NamePatterns:
    """Whole names, ignoring case, with `*` and `?`. A pattern that begins with `!` excludes."""

    def __init__(self, patterns: Iterable[str]) -> None:
        patterns = list(patterns)
        excluded = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
        included = [pattern for pattern in patterns if not pattern.startswith("!")]
        # Exclusions on their own mean "everything else".
        self._included = _compile(included or ["*"] * bool(excluded))
        self._excluded = _compile(excluded)

    def __contains__(self, name: str) -> bool:
        return bool(self._included.match(name)) and not self._excluded.match(name)


def _compile(patterns: list[str]) -> re.Pattern[str]:
    globs = [translate(pattern.replace("[", "[[]")) for pattern in patterns]
    return re.compile("|".join(globs) or "(?!)", re.I)
