"""What a model has written so far, before anything is restored into it."""

from collections import defaultdict
from collections.abc import Hashable

from handrail.wire.slots import Slot


class Transcript:
    """Each piece ends where no detector has anything unfinished."""

    def __init__(self) -> None:
        self.answers: dict[Hashable, list[str]] = defaultdict(list)
        self.asides: list[str] = []
        """Reasoning, and the strings in tool calls."""
        self.calls: list[Slot] = []
        self.unchecked = 0
        """How many characters have come since a check last read it."""
        self.is_at_a_boundary = False
        """Whether a text or a call has ended since then."""
