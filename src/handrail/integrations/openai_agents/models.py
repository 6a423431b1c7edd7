"""The Agents SDK speaks the Responses format to every model, so that codec reads them all."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, get_args

from agents import FunctionTool, ModelResponse, Usage
from openai.types.responses import ResponseOutputItem, ResponseStreamEvent
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from handrail.engine.conversation import Conversation
from handrail.integrations.framework.adapter import Adapter
from handrail.integrations.framework.relay import Relay
from handrail.integrations.framework.translation import changed
from handrail.wire.responses_stream import ENDINGS
from handrail.wire.routes import CODECS
from handrail.wire.slots import Json

_POSITIONAL = (
    "system_instructions input model_settings tools output_schema handoffs tracing".split()
)


class ResponsesRelay(Relay):
    def __init__(
        self,
        adapter: Adapter,
        conversation: Conversation,
        model: Any,
        given: tuple[Any, ...],
        named: Json,
    ) -> None:
        self._given = own = dict(zip(_POSITIONAL, given, strict=False)) | named
        gated = {tool.name for tool in own["tools"] if isinstance(tool, FunctionTool)}
        super().__init__(adapter, conversation, CODECS["responses"], gated.__contains__)
        self._model = str(getattr(model, "model", type(model).__name__))
        self._response: ModelResponse | None = None
        self._items: list[Json] = []
        self._last: Any = None

    def request_body(self) -> Json:
        given = self._given
        schema, settings = given["output_schema"], given["model_settings"]
        offered = [*given["tools"], *given["handoffs"]]
        body = {
            "model": self._model,
            "instructions": given["system_instructions"],
            "input": given["input"],
            "tools": [_definition(tool) | {"id": str(n)} for n, tool in enumerate(offered)],
            "max_output_tokens": settings.max_tokens,
            "metadata": settings.metadata,
            "store": settings.store,
            "prompt": given.get("prompt"),
            "previous_response_id": given.get("previous_response_id"),
            "conversation": given.get("conversation_id"),
        }
        if schema and not schema.is_plain_text():
            body["text"] = {"format": {"type": "json_schema"}}
        return body

    def request_from(self, body: Json | None) -> Json:
        given = self._given
        if body is None:
            return given
        kept = {int(tool["id"]): tool for tool in body.get("tools", ())}
        tools, handoffs = list(given["tools"]), given["handoffs"]
        settings = given["model_settings"]
        if body["metadata"] != settings.metadata:
            settings = changed(settings, metadata=body["metadata"])
        return given | {
            "system_instructions": body["instructions"],
            "input": body["input"],
            "prompt": body["prompt"],
            "model_settings": settings,
            "tools": [_as_shown(t, kept[n]) for n, t in enumerate(tools) if n in kept],
            "handoffs": [
                _as_shown(h, kept[n]) for n, h in enumerate(handoffs, len(tools)) if n in kept
            ],
        }

    def reply_body(self, response: ModelResponse) -> Json:
        self._response, self._items = response, [_plain(item) for item in response.output]
        usage = response.usage
        counts = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
        details = {"input_tokens_details": _plain(usage.input_tokens_details)}
        return {
            "id": response.response_id,
            "model": self._model,
            "output": self._items,
            "usage": counts | details if usage.total_tokens else None,
        }

    def reply_from(self, body: Json | None) -> ModelResponse:
        response = self._response or ModelResponse([], Usage(), None)
        if body is None or body["output"] == self._items:
            return response
        output = [
            response.output[self._items.index(item)]
            if item in self._items
            else _typed(ResponseOutputItem, item)
            for item in body["output"]
        ]
        return changed(response, output=output)

    def event_bodies(self, event: Any) -> Iterable[Json]:
        self._last = event
        return [_plain(event)]

    def events_from(self, body: Json) -> Iterator[Any]:
        if body.get("type") == "response.incomplete" != getattr(self._last, "type", None):
            # Our refusal is the answer, which the SDK would turn back into an error.
            done = body["response"] | {"status": "completed", "incomplete_details": None}
            body |= {"type": "response.completed", "response": done}
        event = _typed(ResponseStreamEvent, body)
        # The SDK hangs its own notes on the event that ends a stream, and on its response.
        if body.get("type") in ENDINGS and getattr(self._last, "type", None) == body["type"]:
            for new, old in ((event, self._last), (event.response, self._last.response)):
                vars(new).update({k: v for k, v in vars(old).items() if k.startswith("_")})
        yield event


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
    return to_jsonable_python(value, fallback=str)


def _typed(union: Any, body: Json) -> Any:
    """Built without validation, as the OpenAI client builds what a server sends."""
    return _classes(union).get(body.get("type"), _classes(union)[None]).construct(**body)


@cache
def _classes(union: Any) -> dict[str | None, Any]:
    members = get_args(get_args(union)[0])
    by_type = {kind: c for c in members for kind in get_args(c.model_fields["type"].annotation)}
    return {None: members[0], **by_type}


def _fields(tool: Any) -> tuple[str, str, str] | None:
    if isinstance(tool, FunctionTool):
        return "name", "description", "params_json_schema"
    return (
        ("tool_name", "tool_description", "input_json_schema")
        if hasattr(tool, "tool_name")
        else None
    )


def _definition(tool: Any) -> Json:
    if not (fields := _fields(tool)):
        return {"type": tool.name}
    name, description, parameters = (getattr(tool, field) for field in fields)
    return {"type": "function", "name": name, "description": description, "parameters": parameters}


def _as_shown(tool: Any, shown: Json) -> Any:
    fields = _fields(tool)
    if not fields or _definition(tool).items() <= shown.items():
        return tool
    return changed(tool, **{fields[1]: shown["description"], fields[2]: shown["parameters"]})
