"""The loop's side of tool calls: definitions, running a batch, and events from inside tools."""

from contextvars import ContextVar
from typing import Any

import msgspec

from handrail.calls.arguments import json_form
from handrail.engine.conversation import GuardedCall, run_together
from handrail.engine.core import Engine
from handrail.engine.outcomes import CallResult
from handrail.errors import ApprovalPending
from handrail.integrations.loop.events import ApprovalRequested, Event, ToolCall, ToolResult
from handrail.steps import Steps

Batch = list[tuple[ToolCall, GuardedCall]]
_RUNNING: ContextVar[tuple[Batch, list[Event]] | None] = ContextVar("handrail_loop", default=None)


def emit(event: Event) -> None:
    """From inside a tool, add an event to the loop that called it. With no loop it does nothing."""
    if not isinstance(event, Event):
        raise TypeError("emit takes one of the loop's events, such as Component or Title.")
    if running := _RUNNING.get():
        # Checked now: after the batch, a failure would lose the results of tools that have run.
        plain = msgspec.to_builtins(event, enc_hook=json_form, str_keys=True)
        running[1].append(msgspec.convert(plain, Event))


def parent_id() -> str | None:
    """The id of the loop's call inside whose tool this code runs."""
    batch, _ = _RUNNING.get() or ([], [])
    return next((asked.id for asked, call in batch if call.is_running), None)


def definitions(engine: Engine) -> list[dict[str, Any]]:
    described = (
        {"name": own.tool.name, "description": own.description, "parameters": own.signature.schema}
        for own in engine.tools.values()
        if own.tool.is_listed and not own.signature.takes_self
    )
    return [{"type": "function", "function": function} for function in described]


def run_batch(batch: Batch, approver: str) -> Steps[list[Event]]:
    """What the tools emitted, then one event for each call."""
    emitted: list[Event] = []
    calls, token = [call for _, call in batch], _RUNNING.set((batch, emitted))
    try:
        results = yield from run_together(calls)
    finally:
        _RUNNING.reset(token)
    return [
        *emitted,
        *(_event(asked, r, approver) for (asked, _), r in zip(batch, results, strict=True)),
    ]


def _event(asked: ToolCall, result: CallResult, approver: str) -> Event:
    error, decision = result.error, result.decision
    # Not `result.pending`: what waits may be a call that the tool itself made.
    if isinstance(error, ApprovalPending):
        return ApprovalRequested(
            asked.id,
            asked.name,
            error.request_id,
            approver,
            error.details["expiresAt"],
            decision.reasons,
            decision.strong_approval,
        )
    value = error.to_dict() if error and not result.is_error_result else json_form(result.value)
    try:
        msgspec.json.encode(value)
    except ValueError:
        # A file's name can hold half a character, which no request or event could carry.
        value = value.encode(errors="replace").decode() if type(value) is str else ascii(value)
    return ToolResult(asked.id, asked.name, result.outcome, value)


def tool_message(call_id: str, value: Any) -> dict[str, Any]:
    content = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    return {"role": "tool", "tool_call_id": call_id, "content": content}
