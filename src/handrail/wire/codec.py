"""What Handrail needs to know about a provider's format."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, Protocol

from handrail.steps import Steps
from handrail.wire.slots import Json, Origin, Slot
from handrail.wire.sse import Frame


class Definition(NamedTuple):
    """A tool offered to the model: `item` is its entry in the list `holder`."""

    holder: list[Json]
    item: Json
    name: str


class ReplyGuard(Protocol):
    """What a stream codec asks of the rules. Any of these may raise a refusal."""

    def text(self, channel: Hashable, delta: str) -> Steps[str]:
        """What may be released of one text that arrives in pieces."""

    def flush(self, channel: Hashable) -> Steps[str]:
        """The rest of that text."""

    def check(self, slots: Sequence[Slot]) -> Steps[None]:
        """Guard complete texts and tool calls in place."""

    @property
    def edits_answers(self) -> bool: ...


class StreamCodec(ABC):
    """Rewrites one streamed reply."""

    def __init__(self, guard: ReplyGuard) -> None:
        self.guard = guard
        self.is_complete = False

    @abstractmethod
    def rewrite(self, frame: Frame) -> Steps[list[Frame]]: ...

    @abstractmethod
    def end(self) -> Steps[list[Frame]]:
        """Whatever is still held when the stream stops."""


class Codec(ABC):
    name: str

    @abstractmethod
    def request_slots(self, body: Json) -> list[Slot]:
        """In an order that does not change as a conversation grows, so placeholders are stable."""

    @abstractmethod
    def response_slots(self, body: Json) -> list[Slot]: ...

    @abstractmethod
    def definitions(self, body: Json) -> list[Definition]: ...

    @abstractmethod
    def tidy_tools(self, body: Json) -> None:
        """After definitions were removed, drop the settings that are invalid without any."""

    @abstractmethod
    def strip_copies(self, body: Json) -> None:
        """Remove what spells out an answer's text another way, such as log probabilities."""

    @abstractmethod
    def stream(self, guard: ReplyGuard) -> StreamCodec: ...


def mark_turn(origins: Sequence[Origin]) -> None:
    """The turn starts at the last user message; all before it but the system prompt is history."""
    users = [index for index, origin in enumerate(origins) if origin.source == "user"]
    for origin in origins[: users[-1]] if users else ():
        origin.fresh = origin.source == "system"


def step_of(slots: Iterable[Slot]) -> int:
    """How many times the model has already spoken in this turn."""
    return sum(s.origin.source == "assistant" and s.origin.fresh for s in slots)
