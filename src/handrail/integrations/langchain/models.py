"""A call to any LangChain chat model: its messages, its reply and its stream."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from pydantic import TypeAdapter
from pydantic_core import to_json, to_jsonable_python

from handrail.engine.conversation import Conversation
from handrail.integrations.framework.adapter import Adapter
from handrail.integrations.framework.translation import (
    Delta,
    Editor,
    Flush,
    Step,
    Translation,
    Whole,
    changed,
    signs_reasoning,
    without_copies,
)
from handrail.wire.codec import TextKind, Usage
from handrail.wire.slots import Json, text_at

LAST_IN_LINE = "list_handrail_last_among_the_middleware"
"""A setting that names the gated tools. A model that later middleware swaps in fails on it."""

Signs = Callable[[str], bool]
"""Whether the provider signs the reasoning in a block of this type."""

_ROLES: Any = {
    "system": "system",
    "developer": "system",
    "ai": "assistant",
    "assistant": "assistant",
}
_MEDIA = frozenset(
    "image image_url audio input_audio video file input_file input_image document media "
    "image_generation_call".split()
)
_ARGUMENTS = ("input", "args", "arguments", "partial_json")
# Where a block of each type has the text that it streams.
_STREAMED = {"text": "text", "thinking": "thinking", "reasoning": "reasoning"}
_ASIDES = ("reasoning_content", "refusal")
# These spell out the text or the calls again, as the model wrote them.
_COPIES = ("logprobs", "tool_calls", "function_call", "parsed")


class Guarding(NamedTuple):
    """What a guarded copy of a chat model holds."""

    model: Any
    adapter: Adapter
    conversation: Callable[[Any], Conversation]
    """Takes the messages of a request."""
    answers_by_tool: bool = False
    """Whether its calls to tools that no gate knows are its structured output."""


def _is_summary(message: BaseMessage) -> bool:
    """A model wrote it, from tool results among other things, but it goes in the user's name."""
    return message.additional_kwargs.get("lc_source") == "summarization"


class ChatCall(Translation):
    """One call to `guarding.model`. `provider` is LangChain's name for that kind of model."""

    def __init__(
        self, guarding: Guarding, provider: str, messages: list[BaseMessage], options: Json
    ) -> None:
        model, adapter, conversation, answers_by_tool = guarding
        names = (getattr(model, field, None) for field in ("model_name", "model", "model_id"))
        name = next((name for name in names if isinstance(name, str)), provider)
        gated = options.pop(LAST_IN_LINE, None) or adapter.guard.tools
        super().__init__(
            adapter,
            conversation(messages),
            name,
            gated.__contains__,
            max_tokens=options.get("max_tokens") or getattr(model, "max_tokens", None),
            wants_json=bool(options.get("response_format")),
        )
        self._messages, self._options = messages, options
        self._is_signed = signs_reasoning(name, provider)
        if answers_by_tool:
            self.is_answer = lambda tool: tool not in gated
        self._block: Any = None
        self._held_blocks: list[ChatGenerationChunk] = []
        self._held: list[ChatGenerationChunk] = []

    def walk_request(self, edit: Editor) -> Json:
        options = self._options | {
            "messages": [walk_message(m, self._signs, edit) for m in self._messages]
        }
        if tools := options.get("tools"):
            options["tools"] = [own for tool in tools if (own := _offered(tool, edit)) is not None]
        if tools and not options["tools"]:
            for name in ("tools", "tool_choice", "parallel_tool_calls"):
                options.pop(name, None)
        return options

    def walk_reply(self, response: ChatResult, edit: Editor) -> ChatResult:
        self._count(response.generations[0].message)
        generations = [self._generation(generation, edit) for generation in response.generations]
        return changed(response, generations=generations)

    def _count(self, message: BaseMessage) -> None:
        if usage := getattr(message, "usage_metadata", None):
            cached = usage.get("input_token_details") or {}
            reads, writes = cached.get("cache_read") or 0, cached.get("cache_creation") or 0
            self.usage = Usage(usage["input_tokens"], usage["output_tokens"], reads, writes)

    def _generation(self, generation: Any, edit: Editor) -> Any:
        message = walk_message(generation.message, self._signs, edit)
        if (data := generation.message.additional_kwargs.get("parsed")) is not None:
            extras = message.additional_kwargs | {"parsed": _parsed_again(data, edit)}
            message = changed(message, additional_kwargs=extras)
        metadata = edit.fields(without_copies(message.response_metadata, _COPIES))
        return type(generation)(
            message=changed(message, response_metadata=metadata),
            generation_info=edit.fields(without_copies(generation.generation_info, _COPIES)),
        )

    def _signs(self, kind: str) -> bool:
        return self._is_signed or (kind == "thinking" and "gemini" not in self._model)

    def split(self, chunk: ChatGenerationChunk) -> Iterator[Step]:
        """Text flows. Other blocks wait until they are complete, and calls and metadata to the end."""
        message = chunk.message
        extras = dict(message.additional_kwargs)
        for key in _ASIDES:
            if isinstance(extras.get(key), str):
                wrap = partial(_chunk, message, "", key)
                yield Delta(key, extras.pop(key), "aside", wrap)
        if isinstance(message.content, str):
            yield Delta("content", message.content, "answer", partial(_chunk, message, None, None))
        for block in () if isinstance(message.content, str) else message.content:
            yield from self._split_block(message, block)
        has_metadata = chunk.generation_info or message.response_metadata != _labels(message)
        counts = (getattr(message, name, None) for name in ("tool_call_chunks", "usage_metadata"))
        if extras or has_metadata or any(counts) or not message.content:
            rest = message.model_copy(update={"content": "", "additional_kwargs": extras})
            self._held.append(changed(chunk, message=rest, text=""))

    def _split_block(self, message: BaseMessage, block: Any) -> Iterator[Step]:
        block = {"type": "text", "text": block} if isinstance(block, str) else block
        kind = block.get("type") or ""
        place = block.get("index", kind)
        if place != self._block:
            yield Flush(("block", self._block))
            yield from self._release_blocks()
            self._block = place
        key = _STREAMED.get(kind, "")
        if isinstance(block.get(key), str):
            bare = {name: block[name] for name in ("type", "index") if name in block}
            sort: TextKind = (
                "answer" if key == "text" else "signed" if self._signs(kind) else "aside"
            )
            yield Delta(("block", place), block[key], sort, partial(_chunk, message, bare, key))
            if block[key] and len(block) == len(bare) + 1:
                return
            block = block | {key: ""}
        own = AIMessageChunk(content=[block], id=message.id, response_metadata=_labels(message))
        self._held_blocks.append(ChatGenerationChunk(message=own))

    def _release_blocks(self) -> Iterator[Step]:
        held, self._held_blocks = self._held_blocks, []
        if held:
            yield Whole(partial(self._generation, _joined(held)))

    def remainder(self) -> Iterator[Step]:
        yield from self._release_blocks()
        if self._held:
            rest = _joined(self._held)
            self._count(rest.message)
            yield Whole(partial(self._generation, rest))

    def refusal_reply(self, message: str) -> ChatResult:
        return ChatResult(
            generations=[ChatGeneration(message=AIMessage(message), generation_info=_REFUSED)]
        )

    def refusal_events(self, message: str) -> Iterable[Any]:
        own = AIMessageChunk(content=message, chunk_position="last")
        return [ChatGenerationChunk(message=own, generation_info=_REFUSED)]


_REFUSED = {"finish_reason": "content_filter"}


def walk_message(message: Any, signs: Signs, edit: Editor) -> Any:
    # Not `getattr` and `isinstance`, which are slow on Pydantic models.
    own = vars(message)
    role = own.get("role") or message.type.lower().removesuffix("messagechunk")
    edit.role = _ROLES.get(role, "user")
    read: Any = edit.text
    if "tool_call_id" in own or role in ("tool", "function") or _is_summary(message):
        read = partial(edit.result, message.name, own.get("tool_call_id"))
    content = message.content
    if isinstance(content, str):
        content = read(content)
    else:
        blocks = (_part(block, read, signs, edit) for block in content)
        content = [block for block in blocks if block is not None]
    fields = {
        "content": content,
        "name": message.name if read != edit.text else edit.fields(message.name),
        "additional_kwargs": edit.fields(without_copies(message.additional_kwargs, _COPIES)),
    }
    if own.get("tool_call_chunks"):
        calls = [_call(call, edit) for call in message.tool_call_chunks]
        fields |= {"tool_call_chunks": calls, "tool_calls": [], "invalid_tool_calls": []}
        # Made anew, so that it parses its calls again.
        return AIMessageChunk(**dict(message) | fields)
    for kind in ("tool_calls", "invalid_tool_calls") if "tool_calls" in own else ():
        fields[kind] = [_call(call, edit) for call in getattr(message, kind)]
    return changed(message, **fields)


def _part(block: Any, read: Any, signs: Signs, edit: Editor) -> Any:
    if isinstance(block, str):
        return read(block)
    kind = block.get("type") or ""
    if kind in _MEDIA or (kind == "text-plain" and "text" not in block):
        return edit.media(block)
    signed = block.get("reasoning_content")
    if isinstance(signed, dict) and signed.get("text"):
        text = edit.reasoning(signed["text"], signs("reasoning_content"))
        return None if text is None else block | {"reasoning_content": signed | {"text": text}}
    key = _STREAMED.get(kind.removesuffix("-plain"))
    if key and isinstance(block.get(key), str):
        is_text = key == "text"
        text = read(block[key]) if is_text else edit.reasoning(block[key], signs(kind))
    elif key := next((key for key in _ARGUMENTS if block.get(key)), None):
        text = edit.call(block.get("name"), block.get("call_id") or block.get("id"), block[key])
    elif kind.endswith("_result"):
        key = "content" if "content" in block else "output"
        text = edit.result(
            None, block.get("tool_use_id") or block.get("tool_call_id"), block.get(key)
        )
    else:
        return edit.fields(block)
    rest = {name: block[name] for name in block if name not in (key, "type", "index", "name")}
    return None if text is None and block.get(key) else block | edit.fields(rest) | {key: text}


def _joined(chunks: list[ChatGenerationChunk]) -> ChatGenerationChunk:
    return chunks[0] + chunks[1:] if len(chunks) > 1 else chunks[0]


def _labels(message: BaseMessage) -> Json:
    """What tells LangChain how to read a chunk's blocks."""
    metadata = message.response_metadata
    return {
        name: metadata[name] for name in ("model_provider", "output_version") if name in metadata
    }


def _chunk(like: BaseMessage, block: Any, key: str | None, text: str) -> list[ChatGenerationChunk]:
    """`text` as the content, under `key` in a block, or under `key` beside the content."""
    content = text if key is None else [block | {key: text}] if block else ""
    extras = {key: text} if key and not block else {}
    own = AIMessageChunk(
        content=content, id=like.id, additional_kwargs=extras, response_metadata=_labels(like)
    )
    return [ChatGenerationChunk(message=own)]


def _parsed_again(data: Any, edit: Editor) -> Any:
    """`with_structured_output` returns this object, which the SDK made from the unguarded text."""
    plain = to_jsonable_python(data, by_alias=True)
    own = edit.answer(plain)
    return data if own is plain else TypeAdapter(type(data)).validate_json(to_json(own))


def _call(call: Any, edit: Editor) -> Any:
    return changed(call, args=edit.call(call.get("name"), call.get("id"), call["args"]))


def _offered(tool: Any, edit: Editor) -> Any:
    """By now each is in its provider's own form."""
    plain = to_jsonable_python(tool, fallback=str, exclude_none=False)
    shown = plain if isinstance(plain, dict) else {"description": plain}
    places = (("function", "name"), ("name",), ("toolSpec", "name"), ("type",))
    name = next(filter(None, (text_at(shown, *place) for place in places)), "")
    own = edit.definition(name, shown)
    return tool if own is shown else own
