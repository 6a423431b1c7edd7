"""Pydantic AI's messages and their parts, for an `Editor` to read."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from pydantic_ai import ToolDefinition
from pydantic_ai import messages as m
from pydantic_ai.usage import RequestUsage

from handrail.integrations.framework.translation import (
    Editor,
    changed,
    signs_reasoning,
    without_copies,
)
from handrail.wire.codec import Usage


def offered(tools: list[ToolDefinition], edit: Editor) -> Iterator[ToolDefinition]:
    for tool in tools:
        shown = {"name": tool.name, "description": tool.description}
        if own := edit.definition(tool.name, shown | {"parameters": tool.parameters_json_schema}):
            yield changed(
                tool, description=own["description"], parameters_json_schema=own["parameters"]
            )


def walk_message(message: m.ModelMessage, prompt: object, edit: Editor) -> Any:
    """`prompt` is what the user gave this run."""
    if isinstance(message, m.ModelResponse):
        edit.role = "assistant"
        is_signed = signs_reasoning(message.provider_name, message.model_name)
        said = (response_part(part, is_signed, edit) for part in message.parts)
        return changed(message, parts=[part for part in said if part])
    edit.role = "system"
    instructions = edit.text(message.instructions)
    parts, answered = [], None
    for part in message.parts:
        edit.role = "user" if isinstance(part, m.UserPromptPart | m.SpeechPart) else "system"
        if isinstance(part, m.ToolReturnPart):
            answered = part
        # What a tool returns as `ToolReturn.content` arrives in the user's name.
        is_from_tool = isinstance(part, m.UserPromptPart) and part.content != prompt
        parts.append(_request_part(part, answered if is_from_tool else None, edit))
    return changed(message, parts=parts, instructions=instructions)


def _request_part(part: Any, answered: m.ToolReturnPart | None, edit: Editor) -> Any:
    if isinstance(part, m.ToolReturnPart):
        return _tool_return(part, edit)
    if isinstance(part, m.RetryPromptPart) and part.tool_name:
        return changed(part, content=edit.result(part.tool_name, part.tool_call_id, part.content))
    if isinstance(part, m.SpeechPart):
        return _speech(part, edit)
    if isinstance(part, m.UserPromptPart | m.SystemPromptPart):
        read = (
            partial(edit.result, answered.tool_name, answered.tool_call_id)
            if answered
            else edit.text
        )
        if isinstance(part.content, str):
            return changed(part, content=read(part.content))
        return changed(part, content=[_content(item, read, edit) for item in part.content])
    # Notes from the framework and from capabilities, which nobody vouches for.
    names = [name for name in ("content", "instructions") if hasattr(part, name)]
    return changed(part, **{name: _note(getattr(part, name), edit) for name in names})


def _note(value: Any, edit: Editor) -> Any:
    if isinstance(value, list | tuple):
        return [_note(item, edit) for item in value]
    return edit.media(value) if m.is_multi_modal_content(value) else edit.fields(value)


def _content(item: Any, read: Any, edit: Editor) -> Any:
    if isinstance(item, str):
        return read(item)
    if isinstance(item, m.TextContent):
        text = read(item.content)
        return item if text is item.content else m.TextContent(text, metadata=item.metadata)
    return item if isinstance(item, m.CachePoint) else edit.media(item)


def _tool_return(part: Any, edit: Editor) -> Any:
    if not part.files:
        return changed(part, content=edit.result(part.tool_name, part.tool_call_id, part.content))
    read = partial(edit.result, part.tool_name, part.tool_call_id)
    items = part.content_items()
    return changed(
        part, content=[edit.media(i) if m.is_multi_modal_content(i) else read(i) for i in items]
    )


def _speech(part: m.SpeechPart, edit: Editor) -> m.SpeechPart:
    return changed(edit.media(part) if part.audio else part, transcript=edit.text(part.transcript))


def response_part(part: Any, is_signed: bool, edit: Editor) -> Any:
    part = changed(part, provider_details=edit.fields(without_copies(part.provider_details)))
    if isinstance(part, m.TextPart):
        cited = part.citations and [edit.fields(citation) for citation in part.citations]
        return changed(part, content=edit.text(part.content), citations=cited)
    if isinstance(part, m.BaseToolCallPart):
        return changed(part, args=edit.call(part.tool_name, part.tool_call_id, part.args))
    if isinstance(part, m.BaseToolReturnPart):
        return _tool_return(part, edit)
    if isinstance(part, m.ThinkingPart | m.CompactionPart):
        text = edit.reasoning(part.content or "", is_signed)
        return None if text is None else changed(part, content=text or part.content)
    return _speech(part, edit) if isinstance(part, m.SpeechPart) else edit.media(part)


def usage_of(usage: RequestUsage) -> Usage:
    return Usage(
        usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens
    )
