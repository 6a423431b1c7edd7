"""What the loop yields, and its form as server-sent events."""

from typing import Any, Literal

import msgspec

from handrail.errors import unreadable


class _Event(msgspec.Struct, frozen=True, tag_field="type"):
    pass


class Text(_Event, frozen=True, tag="text"):
    """More of the model's answer."""

    delta: str


class Reasoning(_Event, frozen=True, tag="reasoning"):
    """More of the model's reasoning."""

    delta: str


class ToolCall(_Event, frozen=True, tag="tool_call"):
    """The model called a tool. `parent_id` is the call inside whose tool this one was made."""

    id: str
    name: str
    arguments: Any
    parent_id: str | None = None


class ToolResult(_Event, frozen=True, tag="tool_result"):
    """A call has ended. `value` is the refusal or the failure unless `outcome` is `ok` or `faked`."""

    id: str
    name: str
    outcome: str
    value: Any


class ApprovalRequested(_Event, frozen=True, tag="approval_requested"):
    """The call `id` waits for a person to decide `request_id`, and the loop ends."""

    id: str
    name: str
    request_id: str
    approver: str
    expires_at: str | None
    reasons: tuple[str, ...] = ()
    strong: bool = False


class Elicitation(_Event, frozen=True, tag="elicitation"):
    """A question for the user. The loop ends, so that the answer can be the next message."""

    message: str
    schema: dict[str, Any] | None = None


class Component(_Event, frozen=True, tag="component"):
    """A tool asks your interface to show one of its components."""

    name: str
    props: dict[str, Any] = {}


class Title(_Event, frozen=True, tag="title"):
    """A tool suggests a title for the conversation."""

    title: str


class Cancelled(_Event, frozen=True, tag="cancelled"):
    """The loop ended before the model had answered."""

    reason: Literal["cancelled", "killed", "step_limit"] = "cancelled"


Event = (
    Text
    | Reasoning
    | ToolCall
    | ToolResult
    | ApprovalRequested
    | Elicitation
    | Component
    | Title
    | Cancelled
)
"""Anything that the loop yields."""


def encode_stream_event(event: Event) -> str:
    """Return `event` as one server-sent event, with the blank line that ends it."""
    data = msgspec.json.encode(event).decode()
    # JSON allows these raw, and `splitlines`, which some clients use, breaks at them.
    for mark in "\x85\u2028\u2029":
        data = data.replace(mark, f"\\u{ord(mark):04x}")
    return f"event: {event.__struct_config__.tag}\ndata: {data}\n\n"


def decode_stream_event(frame: str) -> Event:
    """Read an event back from a whole frame of `encode_stream_event`, or from its data alone."""
    data = [line[5:] for line in frame.splitlines() if line.startswith("data:")]
    try:
        event: Event = msgspec.json.decode("\n".join(data) or frame, type=Event)
    except (ValueError, RecursionError):
        raise unreadable(
            "This is not one of the loop's events.", "Pass one frame from encode_stream_event."
        ) from None
    return event
