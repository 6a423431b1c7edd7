"""LangChain: `create_agent(model, tools, middleware=[Handrail(guard)])`.

In a LangGraph graph of your own: `guard_model(guard, model)` and `guard_tools(guard, tools)`.
"""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from handrail.engine.conversation import Conversation
from handrail.engine.outcomes import CallResult
from handrail.extras import needs
from handrail.guard.guard import Guard
from handrail.integrations.framework.adapter import (
    Adapter,
    Arguments,
    Pause,
    Refused,
    ToolUse,
    as_text,
    new_thread,
    parsed,
)
from handrail.integrations.framework.translation import Editor, recall
from handrail.steps import Steps, arun, run

with needs("langchain"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest
    from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
    from langchain_core.runnables import Runnable
    from langchain_core.runnables.config import var_child_runnable_config
    from langchain_core.tools import BaseTool
    from langgraph.errors import GraphInterrupt
    from langgraph.prebuilt import ToolNode
    from langgraph.prebuilt.tool_node import ToolCallRequest
    from langgraph.runtime import get_runtime
    from langgraph.types import Command, interrupt

    from handrail.integrations.langchain.models import LAST_IN_LINE, walk_message
    from handrail.integrations.langchain.private import answering_by_tool, guarded_copy
    from handrail.integrations.langchain.siblings import check_siblings

Model = TypeVar("Model", bound=Runnable[Any, Any])
_CHECKPOINTER = "__pregel_checkpointer"


class _Graphs(Adapter):
    """Finds the conversation of the graph that is running."""

    _runs: "WeakKeyDictionary[Any, str]" = WeakKeyDictionary()

    def __init__(self, guard: Guard, messages_key: str = "messages") -> None:
        super().__init__(guard, "langgraph", GraphInterrupt)
        self._key = messages_key

    def current(self, messages: Sequence[Any]) -> Conversation:
        thread = _configurable().get("thread_id")
        with suppress(RuntimeError, LookupError):
            runtime: Any = get_runtime() if thread is None else None
            # A run with no thread has no id either, but its writer is made for it alone.
            writer = getattr(runtime, "stream_writer", None)
            if "<locals>" in getattr(writer, "__qualname__", ""):
                thread = self._runs.get(writer) or self._runs.setdefault(
                    writer, _thread_of(runtime.control, _first_prompt_id(messages))
                )
        return self.conversation(thread)

    def gate(
        self, request: ToolCallRequest, handler: Any, is_async: bool, is_alone: bool = True
    ) -> Steps[Any]:
        call, returned = request.tool_call, None
        can_pause = is_alone and _configurable().get(_CHECKPOINTER) is not None

        def opened(result: Any) -> Any:
            nonlocal returned
            returned = result
            contents = [parsed(message.content) for message in _messages_in(result)]
            return contents[0] if len(contents) == 1 else contents

        def execute(arguments: Arguments) -> Any:
            result = handler(request.override(tool_call={**call, "args": arguments}))
            return aopened(result) if is_async else opened(result)

        async def aopened(result: Awaitable[Any]) -> Any:
            return opened(await result)

        def ask(pause: Pause) -> Any:
            return interrupt({**pause.to_dict(), "tool": call["name"], "args": call["args"]})

        call_id = call["id"] if can_pause else None
        history = _messages_of(request.state, self._key)
        conversation = self.current(history)
        yield from recall(self, conversation, partial(_walk, history))
        use = ToolUse(self, conversation, call["name"], call["args"], call_id, execute)
        # The node starts afresh on resume, and each `interrupt` returns the answer that it had.
        answers = [ask(pause) for pause in (yield from use.earlier_pauses())]
        if answers and isinstance(answers[-1], bool):
            yield from use.answer(answers[-1])
        try:
            result = yield from use.run(is_async)
        except Refused as refusal:
            if refusal.pause:
                ask(refusal.pause)
            return ToolMessage(
                refusal.text, name=call["name"], tool_call_id=call["id"], status="error"
            )
        if result.faked:
            return ToolMessage(as_text(result.value), name=call["name"], tool_call_id=call["id"])
        _show(result, _messages_in(returned))
        return returned


class Handrail(AgentMiddleware[Any, Any]):
    """Guards an agent's model calls and tools. List it last. The session follows `thread_id`."""

    def __init__(self, guard: Guard) -> None:
        self._graphs = _Graphs(guard)
        self._latest: tuple[Any, Any] = None, None

    @property
    def tools(self) -> Sequence[Any]:  # type: ignore[override]
        """Handrail adds none. `create_agent` reads this while it builds the agent, so it is checked now."""
        check_siblings(self, self._graphs.guard)
        return ()

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[..., Any]) -> Any:
        """Send the request to a guarded copy of its model."""
        return handler(self._guarded(request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[..., Any]
    ) -> Any:
        """The async form of `wrap_model_call`."""
        return await handler(self._guarded(request))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        """Take the call through the guard. If it needs approval, a graph with a checkpointer pauses."""
        return run(self._graphs.gate(request, handler, False))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        """The async form of `wrap_tool_call`."""
        return await arun(self._graphs.gate(request, handler, True))

    def _guarded(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        given, model = self._latest
        if given is not request.model:
            model = guarded_copy(request.model, self._graphs, self._graphs.current)
            self._latest = request.model, model
        model = answering_by_tool(model) if request.response_format else model
        gated = [tool.name for tool in request.tools if not isinstance(tool, dict)]
        settings = {**request.model_settings, LAST_IN_LINE: gated}
        return request.override(model=model, model_settings=settings)


def guard_model(guard: Guard, model: Model) -> Model:
    """Return a copy of a chat model, of the same type, whose calls and streams are guarded."""
    graphs = _Graphs(guard)
    return guarded_copy(model, graphs, graphs.current)  # type: ignore[no-any-return]


def guard_tools(
    guard: Guard, tools: Sequence[BaseTool | Callable[..., Any]], **options: Any
) -> ToolNode:
    """Return a `ToolNode` whose calls are guarded. `options` are that class's."""
    key = options.get("messages_key", "messages")
    graphs = _Graphs(guard, key)

    def is_alone(request: ToolCallRequest) -> bool:
        """A resumed node runs all its calls again, so one of several must not pause it."""
        messages = _messages_of(request.state, key)
        asked = next((m for m in reversed(messages) if isinstance(m, AIMessage)), None)
        return asked is not None and len(asked.tool_calls) == 1

    def gate(request: ToolCallRequest, handler: Any) -> Any:
        return run(graphs.gate(request, handler, False, is_alone(request)))

    async def agate(request: ToolCallRequest, handler: Any) -> Any:
        return await arun(graphs.gate(request, handler, True, is_alone(request)))

    return ToolNode(tools, wrap_tool_call=gate, awrap_tool_call=agate, **options)


def _configurable() -> dict[str, Any]:
    return (var_child_runnable_config.get() or {}).get("configurable", {})


@lru_cache(4096)
def _thread_of(control: object, prompt_id: str) -> str:
    """A subgraph has its parent's control. So may other users' runs, but not the same prompt too."""
    return new_thread()


def _first_prompt_id(messages: Sequence[Any]) -> str:
    prompts = (message for message in messages if getattr(message, "type", None) == "human")
    return next((prompt.id for prompt in prompts if prompt.id), None) or new_thread()


def _field(state: Any, name: str) -> Any:
    return state.get(name) if isinstance(state, dict) else getattr(state, name, None)


def _messages_of(state: Any, key: str) -> Sequence[Any]:
    return state if isinstance(state, list) else _field(state, key) or ()


def _walk(messages: Sequence[Any], edit: Editor) -> list[Any]:
    return [walk_message(m, lambda _: False, edit) for m in messages if isinstance(m, BaseMessage)]


def _show(result: CallResult, messages: list[ToolMessage]) -> None:
    """Put the guarded result in the tool's messages. With several, it has an item for each."""
    if len(messages) == 1 or result.withheld_whole:
        contents = [result.value] * len(messages)
    else:
        contents = list(result.tool_value)
        if result.edit_note and contents:
            contents[-1] = {"result": contents[-1], **result.edit_note}
    for message, own in zip(messages, contents, strict=True):
        if own != parsed(message.content):
            is_blocks = isinstance(message.content, list) and isinstance(own, list)
            message.content = own if is_blocks else as_text(own)


def _messages_in(result: Any) -> list[ToolMessage]:
    """A tool may answer inside a `Command`, or with a list of those."""
    if isinstance(result, Command):
        update = result.update
        result = update if isinstance(update, list) else _field(update, "messages")
    if isinstance(result, list):
        return [message for item in result for message in _messages_in(item)]
    return [result] if isinstance(result, ToolMessage) else []
