"""What one check made of one row."""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from handrail.tooling.evaluation.rows import Row


class Outcome(msgspec.Struct):
    row: Row
    stage: str
    check: str
    expected: bool
    triggered: bool
    details: dict[str, Any] = {}
    score: float | None = None
    failed: bool = False


class Task(NamedTuple):
    """The checks of one stage that a kind of row has labels for, and how to run them."""

    stage: str
    checks: list[str]
    judge: Callable[[Any], list[Outcome]]
