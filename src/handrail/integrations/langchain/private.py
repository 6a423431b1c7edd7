"""Guards a chat model below its callbacks, so that none of them sees a raw token.

Only its private methods lie there, so this file overrides and calls those.
"""

from collections.abc import AsyncIterator, Callable, Iterator
from copy import copy
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableBinding

from handrail.engine.conversation import Conversation
from handrail.guard.guard import Guard
from handrail.integrations.framework.adapter import Adapter, unguardable
from handrail.integrations.framework.subclassing import mix_in, unguarded
from handrail.integrations.langchain.models import ChatCall, Guarding
from handrail.steps import arun, run

_GUARDING = "_handrail"


def guarded_copy(model: Any, adapter: Adapter, conversation: Callable[[Any], Conversation]) -> Any:
    if isinstance(model, RunnableBinding):
        return model.model_copy(update={"bound": guarded_copy(model.bound, adapter, conversation)})
    if not isinstance(model, BaseChatModel):
        raise unguardable(
            f"guard a {type(model).__name__} as a model",
            "Pass a chat model itself, before any fallbacks, retries or configurable fields.",
        )
    earlier = vars(model).get(_GUARDING)
    inner = earlier.model if earlier and earlier.adapter.guard is adapter.guard else model
    streams = type(inner)._stream is not BaseChatModel._stream
    astreams = streams or type(inner)._astream is not BaseChatModel._astream
    own = mix_in(copy(inner), _Generating, *[_Streaming] * streams, *[_AsyncStreaming] * astreams)
    vars(own)[_GUARDING] = Guarding(inner, adapter, conversation)
    return own


def answering_by_tool(guarded: Any) -> Any:
    if isinstance(guarded, RunnableBinding):
        return guarded.model_copy(update={"bound": answering_by_tool(guarded.bound)})
    own = copy(guarded)
    vars(own)[_GUARDING] = vars(own)[_GUARDING]._replace(answers_by_tool=True)
    return own


def is_guarded(model: Any, guard: Guard) -> bool:
    own = vars(model).get(_GUARDING)
    return own is not None and (own.adapter.guard is guard or is_guarded(own.model, guard))


def _begin(
    guarded: Any, /, messages: Any, stop: Any = None, run_manager: Any = None, **options: Any
) -> tuple[ChatCall, Any]:
    """The call and the unguarded model. `run_manager` is dropped: providers tell it raw tokens."""
    own = vars(guarded)[_GUARDING]
    return ChatCall(own, own.model._llm_type, messages, options | {"stop": stop}), own.model


class _Generating:
    def _generate(self, *given: Any, **options: Any) -> Any:
        call, model = _begin(self, *given, **options)
        return run(call.whole(lambda own: model._generate(**own)))

    async def _agenerate(self, *given: Any, **options: Any) -> Any:
        call, model = _begin(self, *given, **options)
        return await arun(call.whole(lambda own: model._agenerate(**own)))

    def model_copy(self, **options: Any) -> Any:
        own = vars(self)[_GUARDING]
        return guarded_copy(own.model.model_copy(**options), own.adapter, own.conversation)

    def with_structured_output(self, *given: Any, **options: Any) -> Any:
        own = self if options.get("tools") else answering_by_tool(self)
        return unguarded(own).with_structured_output(*given, **options)

    # A provider's own event streams would go round the methods here.
    _stream_chat_model_events = _astream_chat_model_events = property(lambda _: None)


class _Streaming:
    def _stream(self, *given: Any, **options: Any) -> Iterator[Any]:
        call, model = _begin(self, *given, **options)
        return call.stream(lambda own: model._stream(**own))


class _AsyncStreaming:
    def _astream(self, *given: Any, **options: Any) -> AsyncIterator[Any]:
        call, model = _begin(self, *given, **options)
        return call.astream(lambda own: model._astream(**own))
