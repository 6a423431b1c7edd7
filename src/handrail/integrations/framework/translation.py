"""How an adapter describes its framework's messages: one walk, which serves to read and to rebuild.

A walk hands each part to an `Editor` and builds its result from what comes back. It runs once to
collect the pieces, and again with their edited values if any changed.
"""

import re
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from operator import is_
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, TypeAdapter
from pydantic_core import to_json, to_jsonable_python

from handrail.engine.conversation import Conversation
from handrail.integrations.framework.adapter import Adapter, parsed
from handrail.integrations.framework.pieces import PIECES
from handrail.integrations.framework.relay import Relay
from handrail.policy.content import Source
from handrail.steps import Steps
from handrail.wire.codec import Codec, TextKind, Usage
from handrail.wire.history import History
from handrail.wire.slots import Json

T = TypeVar("T")
_SIGNERS = re.compile("anthropic|bedrock|claude", re.I)


def signs_reasoning(*names: object) -> bool:
    """By provider and model. Other providers' signatures do not cover the text that they show."""
    return any(_SIGNERS.search(str(name)) for name in names)


def changed(record: T, **fields: Any) -> T:
    """A copy of a dataclass, a model or a dict with these fields, or itself if it has them."""
    is_dict = isinstance(record, dict)
    own: Any = record if is_dict else vars(record)
    news = {}
    for name, new in fields.items():
        old = own.get(name)
        if new is not old and not (
            type(new) is type(old) is list and len(new) == len(old) and all(map(is_, new, old))
        ):
            news[name] = new
    if not news:
        return record
    if is_dict:
        return own | news  # type: ignore[no-any-return]
    if isinstance(record, BaseModel):
        return record.model_copy(update=news)
    twin = object.__new__(type(record))
    vars(twin).update(own, **news)
    return twin


def without_copies(fields: Any, names: tuple[str, ...] = ("logprobs",)) -> Any:
    """A reply's metadata, less the fields that spell out its text as the model wrote it."""
    if fields and not fields.keys().isdisjoint(names):
        return {name: value for name, value in fields.items() if name not in names}
    return fields


class Editor:
    """Each method returns its value as it may go on: the same object, unless it was edited."""

    def __init__(
        self, edited: Json | None = None, is_answer: Callable[[str], bool] | None = None
    ) -> None:
        self._is_answer = is_answer
        self.role: Source = "assistant"
        """Who wrote the parts that follow."""
        self.pieces: list[Json] = []
        self.tools: list[Json] = []
        self._edited = edited

    def text(self, text: T) -> T:
        return self._piece("text", text) if text else text

    def reasoning(self, text: str, is_signed: bool = False) -> str | None:
        """None means that the part must be left out."""
        return self._piece("signed" if is_signed else "aside", text) if text else text

    def call(self, tool: str | None, call_id: str | None, arguments: T) -> T:
        if tool and self._is_answer and self._is_answer(tool):
            return self.answer(arguments)
        return self._data("call", arguments, tool, call_id)  # type: ignore[no-any-return]

    def answer(self, value: T) -> T:
        """Structured output, as JSON text or plain data."""
        return self._data("answer", value, None, None)  # type: ignore[no-any-return]

    def result(self, tool: str | None, call_id: str | None, value: Any) -> Any:
        """A structured result comes back as plain data, or as text if it was withheld."""
        return self._data("result", value, tool, call_id)

    def fields(self, value: T) -> T:
        """Anything else. Every string in it is read, except ids and the like."""
        if not value:
            return value
        plain = to_jsonable_python(value, fallback=str, bytes_mode="base64", exclude_none=True)
        new = self._piece("aside", plain)
        if new is plain:
            return value
        return TypeAdapter(type(value)).validate_python(new)

    def media(self, part: T) -> T:
        """What cannot be read, and so is refused in a request unless the policy lets it pass."""
        self._piece("media", "media")
        return part

    def definition(self, name: str, definition: Json) -> Json | None:
        """A tool on offer, in any JSON form. None if it must not be offered."""
        number = str(len(self.tools))
        self.tools.append({"id": number, "name": name, "function": definition})
        if self._edited is None:
            return definition
        kept = (tool for tool in self._edited.get("tools", ()) if tool["id"] == number)
        new: Json | None = next((tool["function"] for tool in kept), None)
        return definition if new == definition else new

    def _data(self, kind: str, value: Any, tool: str | None, call_id: str | None) -> Any:
        is_text = isinstance(value, str)
        text = value if is_text else to_json(value, fallback=str, bytes_mode="base64").decode()
        new = self._piece(kind, text, tool=tool, id=call_id)
        return value if new is text else new if is_text else parsed(new)

    def _piece(self, kind: str, value: Any, **names: str | None) -> Any:
        role = "tool" if kind == "result" else self.role
        self.pieces.append({"kind": kind, "role": role, "text": value, **names})
        if self._edited is None:
            return value
        new = self._edited["pieces"][len(self.pieces) - 1]["text"]
        return value if new == value else new


Walk = Callable[[Editor], Any]


def recall(adapter: Adapter, conversation: Conversation, messages: Walk) -> Steps[None]:
    """A resumed run goes straight to a tool, so no model call here may have read its messages."""
    if adapter.engine.policy.flow and conversation.is_session and not conversation.has_history:
        edit, history = Editor(), History()
        messages(edit)
        history.add(PIECES.request_slots({"pieces": edit.pieces}))
        if history.has_results:
            yield from conversation.note_history(history.said, history.results(), history.system)


class Delta(NamedTuple):
    """More of one streamed text. `events` wraps whatever is released of it, now or at its end."""

    channel: Hashable
    text: str
    kind: TextKind
    events: Callable[[str], Iterable[Any]]


class Flush(NamedTuple):
    """That text is complete."""

    channel: Hashable


class Whole(NamedTuple):
    """Something complete in a stream. `events` wraps what `walk` returns."""

    walk: Walk
    events: Callable[[Any], Iterable[Any]] = lambda event: [event]


Step = Delta | Flush | Whole


def unread(event: Any) -> Whole:
    """An event that holds no text, which must still keep its place."""
    return Whole(lambda _: event)


class Translation(Relay):
    """A model call in a framework's own objects. Subclasses keep `usage` up to date."""

    def __init__(
        self,
        adapter: Adapter,
        conversation: Conversation,
        model: str,
        is_gated: Callable[[str], bool],
        *,
        max_tokens: object = None,
        wants_json: bool = False,
        codec: Codec = PIECES,
    ) -> None:
        super().__init__(adapter, conversation, codec, is_gated)
        self.usage: Usage | None = None
        self.is_answer: Callable[[str], bool] | None = None
        """Knows the tools that only carry structured output, whose calls are read as the answer."""
        self._model = model
        self._settings = {"model": model, "max_tokens": max_tokens}
        if wants_json:
            self._settings["response_format"] = {"type": "json_object"}
        self._request: Any = None
        self._response: Any = None
        self._unedited: Any = None
        self._open: dict[Hashable, tuple[int, Delta]] = {}
        self._channels = 0
        self._waiting: deque[Step | None] = deque()

    @abstractmethod
    def walk_request(self, edit: Editor) -> Any: ...

    @abstractmethod
    def walk_reply(self, response: Any, edit: Editor) -> Any: ...

    @abstractmethod
    def split(self, event: Any) -> Iterable[Step]: ...

    def remainder(self) -> Iterable[Step]:
        """What `split` still holds when the stream ends."""
        return ()

    @abstractmethod
    def refusal_reply(self, message: str) -> Any: ...

    @abstractmethod
    def refusal_events(self, message: str) -> Iterable[Any]: ...

    def open_texts(self) -> list[Flush]:
        return [Flush(channel) for channel in self._open]

    def request_body(self) -> Json:
        edit = Editor()
        self._request = self.walk_request(edit)
        return {**self._settings, "tools": edit.tools, "pieces": edit.pieces}

    def request_from(self, body: Json | None) -> Any:
        return self._request if body is None else self.walk_request(Editor(body))

    def reply_body(self, response: Any) -> Json:
        self._response, edit = response, Editor(None, self.is_answer)
        self._unedited = self.walk_reply(response, edit)
        return {"pieces": edit.pieces, **self._summary()}

    def reply_from(self, body: Json | None) -> Any:
        if body is None:
            return self._unedited
        if "refusal" in body:
            return self.refusal_reply(body["refusal"])
        return self.walk_reply(self._response, Editor(body, self.is_answer))

    def event_bodies(self, event: Any) -> Iterator[Json]:
        return self._bodies(self.split(event))

    def last_bodies(self) -> Iterator[Json]:
        yield from self._bodies(self.open_texts())
        yield from self._bodies(self.remainder())
        self._waiting.append(None)
        yield self._summary()

    def events_from(self, body: Json) -> Iterable[Any]:
        if "refusal" in body:
            return self.refusal_events(body["refusal"])
        step = self._waiting.popleft()
        if isinstance(step, Whole):
            return step.events(step.walk(Editor(body, self.is_answer)))
        return step.events(body["text"]) if isinstance(step, Delta) and body["text"] else ()

    def _bodies(self, steps: Iterable[Step]) -> Iterator[Json]:
        for step in steps:
            if isinstance(step, Whole):
                edit = Editor(None, self.is_answer)
                step.walk(edit)
                self._waiting.append(step)
                yield {"pieces": edit.pieces}
            elif isinstance(step, Delta) and step.text:
                self._channels += 1
                number, _ = self._open.get(step.channel, (self._channels, step))
                self._open[step.channel] = number, step
                self._waiting.append(step)
                yield {"channel": number, "text": step.text, "kind": step.kind}
            elif isinstance(step, Flush) and step.channel in self._open:
                number, last = self._open.pop(step.channel)
                self._waiting.append(last)
                yield {"channel": number}

    def _summary(self) -> Json:
        if not (usage := self.usage) or not any(usage):
            return {"model": self._model}
        cached = {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write}
        counts = {"prompt_tokens": usage.input, "completion_tokens": usage.output}
        return {"model": self._model, "usage": counts | {"prompt_tokens_details": cached}}
