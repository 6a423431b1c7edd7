"""Refuses a LangChain agent whose other middleware would go round Handrail's."""

import inspect
from collections.abc import Iterator
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    LLMToolSelectorMiddleware,
    ModelFallbackMiddleware,
)
from langchain_core.decisions import BaseDecisionModel
from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableSequence, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase

from handrail.guard.guard import Guard
from handrail.integrations.framework.adapter import unguardable
from handrail.integrations.langchain.private import is_guarded

_WRAPS = ("wrap_model_call", "awrap_model_call", "wrap_tool_call", "awrap_tool_call")


def check_siblings(own: Any, guard: Guard) -> None:
    given = _arguments_of_create_agent()
    is_later = False
    for other in given.get("middleware", ()):
        name, kind = type(other).__name__, type(other)
        if isinstance(other, type(own)):
            is_later |= other is own
            continue
        if is_later and any(getattr(kind, w) is not getattr(AgentMiddleware, w) for w in _WRAPS):
            raise unguardable(
                f"guard what {name} does after it, to the model or to a tool's call",
                "List Handrail last among the middleware.",
            )
        for model in _called_by(other, given.get("model")):
            if not is_guarded(model, guard):
                raise unguardable(
                    f"reach the model that {name} calls, which would be sent real values",
                    f"Give {name} guard_model(guard, model) as its model."
                    if isinstance(model, BaseChatModel)
                    else f"Leave {name} out: only chat models can be guarded.",
                )


def _arguments_of_create_agent() -> dict[str, Any]:
    """LangChain tells middleware nothing about the rest of the list."""
    frame, code = inspect.currentframe(), inspect.unwrap(create_agent).__code__
    while frame and frame.f_code is not code:
        frame = frame.f_back
    return frame.f_locals if frame else {}


def _called_by(middleware: Any, agents_model: Any) -> Iterator[Any]:
    held = dict(vars(middleware))
    if isinstance(middleware, ModelFallbackMiddleware):
        # These are handed on in the request, and so arrive at Handrail.
        del held["models"]
    if isinstance(middleware, LLMToolSelectorMiddleware):
        held["model"] = middleware.model or agents_model
    return _models_in(held)


def _models_in(value: Any, depth: int = 4) -> Iterator[Any]:
    if isinstance(value, BaseChatModel | BaseDecisionModel):
        yield value
    if isinstance(value, RunnableBindingBase | RunnableSequence | RunnableWithFallbacks):
        value = vars(value)
    if depth and isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _models_in(item, depth - 1)
