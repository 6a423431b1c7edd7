"""What Handrail needs to know about a provider's format."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

from handrail.errors import GuardError, unreadable
from handrail.steps import Steps
from handrail.wire.bodies import dump
from handrail.wire.slots import Json, Origin, Slot
from handrail.wire.sse import Frame

_MOST_TOKENS = 1 << 40
TextKind = Literal["answer", "aside", "signed"]
"""The answer itself; reasoning and the like; or reasoning that may not be changed."""


class Definition(NamedTuple):
    """A tool offered to the model: `item` is its entry in the list `holder`."""

    holder: list[Json]
    item: Json
    name: str


class ToolChoice(NamedTuple):
    """Whether a request insists on a call to some tool, and the tools that it singles out."""

    is_required: bool
    names: Sequence[str | None]


class Usage(NamedTuple):
    """Tokens. `input` includes those read from and written to a cache."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


class ReplyGuard(Protocol):
    """What a stream codec asks of the rules. Any of these may raise a refusal."""

    edits_answers: bool
    has_edited: bool
    characters: int
    """How many the model has written. A codec adds those of the tool calls that it holds."""

    def text(self, channel: Hashable, delta: str, kind: TextKind = "answer") -> Steps[str]:
        """What may be released of one text that arrives in pieces."""

    def flush(self, channel: Hashable) -> Steps[str]:
        """The rest of that text."""

    def check(self, slots: Sequence[Slot]) -> Steps[None]:
        """Guard complete texts and tool calls in place. A copy of a text gets what that text got."""


class StreamCodec(ABC):
    """Rewrites one streamed reply."""

    def __init__(self, guard: ReplyGuard) -> None:
        self.guard = guard
        self.is_complete = False
        self.summary: Json = {}
        """As much of a whole reply as tells its id, model and usage."""
        self.hides_usage = False

    @abstractmethod
    def rewrite(self, frame: Frame) -> Steps[list[Frame]]: ...

    @abstractmethod
    def end(self) -> Steps[list[Frame]]:
        """Whatever is still held when the stream stops."""


class Codec(ABC):
    provider: ClassVar[str]
    """Whose price list to look in first."""
    stream_codec: ClassVar[type[StreamCodec]]

    def __init__(self, operation: str = "chat") -> None:
        self.operation = operation
        """As OpenTelemetry's conventions for generative AI name it."""
        self.generates = operation not in ("embeddings", "count_tokens")
        """False where the model only reads, as for embeddings."""
        self.is_billed = operation != "count_tokens"

    @abstractmethod
    def request_slots(self, body: Json) -> list[Slot]:
        """In an order that does not change as a conversation grows, so placeholders are stable."""

    @abstractmethod
    def response_slots(self, body: Json) -> list[Slot]: ...

    @abstractmethod
    def definitions(self, body: Json) -> list[Definition]: ...

    @abstractmethod
    def tool_choice(self, body: Json) -> ToolChoice: ...

    @abstractmethod
    def wants_json(self, body: Json) -> bool:
        """Whether the request asks for an answer in JSON."""

    @abstractmethod
    def usage(self, reply: Json) -> Usage | None: ...

    @abstractmethod
    def output_limit(self, body: Json) -> tuple[int | None, int]:
        """The most tokens for each answer, if the request says, and the number of answers."""

    @abstractmethod
    def refuse(self, reply: Json, message: str) -> Json:
        """A reply with this one's envelope, which may be empty, that says only `message`."""

    @abstractmethod
    def refusal_frames(self, sent: list[Json], message: str) -> list[Frame]:
        """The ending, in `message`, of a stream whose client has had the events `sent`."""

    @abstractmethod
    def error_frame(self, error: GuardError) -> Frame:
        """An event that makes this provider's SDK raise."""

    def tidy_tools(self, body: Json) -> None:
        """After definitions were removed, drop the settings that are invalid without any."""
        for key in (
            ("tools", "tool_choice", "parallel_tool_calls") if body.get("tools") == [] else ()
        ):
            body.pop(key, None)

    def strip_copies(self, reply: Json) -> None:  # noqa: B027
        """Remove what spells out an answer's text another way, such as log probabilities."""

    def after_edits(self, reply: Json) -> None:  # noqa: B027
        """Mend what points into text that has changed."""

    def drop_slots(self, body: Json, slots: list[Slot]) -> None:
        """Take signed parts out of a request."""
        raise unreadable(
            "Signed text in the request holds a value to hide.", "Leave that part out."
        )

    def held_references(self, body: Json) -> list[str]:
        """The ids by which a request names earlier turns that the provider keeps."""
        return []

    def names_a_reply(self, body: Json) -> bool:
        """Whether a reference is to a model's reply, not to a store that the application made."""
        return True

    def history_ids(self, body: Json, reply: Json) -> list[str]:
        """The ids under which a later request could continue this one."""
        return []

    def ask_for_usage(self, body: Json) -> bool:
        """Have a stream report its usage. True if the caller had not asked for that."""
        return False


def error_body(error: GuardError) -> Json:
    """`find_block` knows it by its `handrail` key."""
    return {
        "type": "handrail_error",
        "code": error.code,
        "message": str(error),
        "handrail": error.to_dict(),
    }


def event(payload: Json) -> Frame:
    """A frame that is named after its payload's type."""
    return Frame(b"event: %b\n" % str(payload["type"]).partition("\n")[0].encode(), dump(payload))


def count(node: Any, *path: str) -> int:
    for key in path:
        node = node.get(key) if isinstance(node, dict) else None
    if type(node) is int and 0 <= node < _MOST_TOKENS:
        return node
    # Providers also take 4096.0 and "4096".
    try:
        return min(max(int(float(node)), 0), _MOST_TOKENS) if node else 0
    except OverflowError:
        return _MOST_TOKENS
    except (TypeError, ValueError):
        return 0


def openai_usage(reply: Json, input_key: str, output_key: str) -> Usage | None:
    """OpenAI's two formats differ only in what they call the counts."""
    if not (usage := reply.get("usage")):
        return None
    read, written = count(usage, input_key), count(usage, output_key)
    if not (isinstance(usage, dict) and (details := usage.get(f"{input_key}_details"))):
        return Usage(read, written)
    return Usage(
        read, written, count(details, "cached_tokens"), count(details, "cache_write_tokens")
    )


def unknown_delta(kind: Any) -> GuardError:
    return unreadable(
        f"The stream has a kind of delta that is unknown: {str(kind)[:60]!r}.",
        "Do not stream this call.",
    )


def mark_turn(slots: Iterable[Slot]) -> None:
    """The turn starts at the last user message; all before it but the system prompt is history."""
    origins: list[Origin] = list(dict.fromkeys(slot.origin for slot in slots))
    users = [index for index, origin in enumerate(origins) if origin.source == "user"]
    for origin in origins[: users[-1]] if users else ():
        origin.fresh = origin.source == "system"


def step_of(slots: Iterable[Slot]) -> int:
    """How many times the model has already spoken in this turn."""
    return len({s.origin for s in slots if s.origin.source == "assistant" and s.origin.fresh})
