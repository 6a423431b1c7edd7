"""The loop's sync and async forms."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, Unpack

from handrail.errors import GuardError
from handrail.guard.guard import Guard
from handrail.guard.session import Session
from handrail.integrations.loop.agent import Agent, Checkpoint, Loop, Message, next_event
from handrail.integrations.loop.events import Event, ToolCall, ToolResult
from handrail.integrations.loop.tools import definitions, emit, parent_id
from handrail.steps import Steps, arun, run

if TYPE_CHECKING:
    from openai import AsyncOpenAI, OpenAI


class Options(TypedDict):
    """The loop's keyword arguments."""

    model: str
    max_steps: NotRequired[int]
    """The most model calls. Default: 20."""
    session: NotRequired[Session]
    """Default: the current session, else a new one."""
    approver: NotRequired[str]
    """Whom `ApprovalRequested` names, for your interface to route it by."""
    checkpoint: NotRequired[Checkpoint]
    """Takes a name and the work, and returns what was stored under that name or else does the work."""
    cancelled: NotRequired[Callable[[], bool | Awaitable[bool]]]
    """The loop asks this before each model call and each batch of tools, and ends if it is true."""
    request: NotRequired[dict[str, Any]]
    """More parameters for each model call, such as `temperature`."""


class _Closed(BaseException):
    """Unlike `GeneratorExit`, it lets the loop wait while it closes the model's stream."""

    is_control_flow_signal = True


def run_agent_loop(
    guard: Guard, client: "OpenAI", messages: list[Message], **options: Unpack[Options]
) -> Iterator[Event]:
    """Let the model use `guard.tools` until it has answered. The turns are added to `messages`.

    It also ends at an approval or a question. Run it again on the same messages to go on.
    """
    loop = _begin(guard, client, messages, options, is_async=False)

    def events() -> Iterator[Event]:
        try:
            while event := run(_advance(loop)):
                yield event
        finally:
            run(_close(loop))

    return events()


def arun_agent_loop(
    guard: Guard, client: "AsyncOpenAI", messages: list[Message], **options: Unpack[Options]
) -> AsyncIterator[Event]:
    """The form of `run_agent_loop` for an async client."""
    loop = _begin(guard, client, messages, options, is_async=True)

    async def events() -> AsyncIterator[Event]:
        try:
            while event := await arun(_advance(loop)):
                yield event
        finally:
            await arun(_close(loop))

    return events()


def _begin(
    guard: Guard, client: Any, messages: list[Message], options: Options, is_async: bool
) -> Loop:
    if hasattr(client, "__aenter__") != is_async or not hasattr(client, "chat"):
        raise GuardError(
            "INVALID_ARGUMENTS",
            "The loop cannot use this client.",
            "Pass OpenAI() to run_agent_loop, or AsyncOpenAI() to arun_agent_loop.",
        )
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(
            f"The loop has no option {min(unknown)!r}. Put model parameters in request=."
        )
    # People append the SDK's own reply to their history.
    messages[:] = [own.to_dict() if hasattr(own, "to_dict") else own for own in messages]
    conversation = (options.get("session") or guard).conversation
    if not (conversation.is_session or options.get("session")):
        conversation = guard.engine.conversation()
    offered = definitions(guard.engine)
    request = {
        "model": options["model"],
        **({"tools": offered} if offered else {}),
        **options.get("request", {}),
    }
    return Agent(
        conversation,
        guard.wrap(client),
        messages,
        request,
        options.get("max_steps", 20),
        options.get("approver", "operator"),
        options.get("checkpoint"),
        options.get("cancelled"),
        parent_id(),
    ).loop()


def _advance(loop: Loop) -> Steps[Event | None]:
    event = yield from next_event(loop)
    # A loop inside a tool shows its calls in the outer loop too.
    if isinstance(event, ToolCall | ToolResult):
        emit(event)
    return event


def _close(loop: Loop) -> Steps[None]:
    with suppress(_Closed, StopIteration):
        wait = loop.throw(_Closed())
        while True:
            wait = loop.send((yield wait))
