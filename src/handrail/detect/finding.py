"""What detectors report."""

from typing import NamedTuple

import msgspec


class Finding(msgspec.Struct, gc=False):
    """One detected value. `start` and `end` count code points of the original text."""

    detector: str
    category: str
    start: int
    end: int
    score: float = 1.0
    value: str = ""
    spanned: bool = True
    replacement: str | None = None

    def __repr__(self) -> str:
        # Findings end up in tracebacks and debug logs; their values must not.
        return f"Finding({self.category}, {self.start}:{self.end}, score={self.score})"


class Kind(NamedTuple):
    """A category together with what every finding of it shares."""

    detector: str
    category: str
    score: float


Span = tuple[int, int, Kind]
"""A finding before its offsets are turned from bytes of a `View` into code points."""
