"""Checks on constructor arguments. Each returns the value to keep, or raises ValueError."""

import os
from pathlib import Path

# Far larger values overflow the system's timers.
_LONGEST_TIMEOUT = 7 * 24 * 60 * 60


def existing_root(root: str | os.PathLike[str]) -> Path:
    """Resolve `root` now, so that a later change of directory cannot move it."""
    if not isinstance(root, str | os.PathLike) or not os.path.isdir(os.path.expanduser(root)):
        raise ValueError("`root` must be the path of an existing directory.")
    return Path(root).expanduser().resolve()


def positive_count(name: str, value: int) -> int:
    if type(value) is not int or value < 1:
        raise ValueError(f"`{name}` must be a positive integer.")
    return value


def timeout_seconds(value: float) -> float:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if not is_number or not 0 < value <= _LONGEST_TIMEOUT:
        raise ValueError("`timeout` must be a positive number of seconds, at most a week.")
    return value


def flag(name: str, value: bool) -> bool:
    # The string "false" is truthy, and would switch a protection off.
    if not isinstance(value, bool):
        raise ValueError(f"`{name}` must be True or False.")
    return value
