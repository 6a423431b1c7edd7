"""What a host is told about a tool call, and how it can have a person asked."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

import msgspec

from handrail.audit.chain import Entry
from handrail.calls.approvals import Request
from handrail.calls.decision import Decision
from handrail.content.masking import mask_secrets
from handrail.errors import ApprovalPending, GuardError


class CallResult(msgspec.Struct):
    """What became of a tool call. `value` is for the model, unless there is an `error`."""

    ok: bool
    value: Any
    error: GuardError | None
    outcome: str
    faked: bool
    entry: Entry
    decision: Decision
    withheld: bool = False
    """Whether the result, or a part of it, was kept from the model."""
    edits: dict[str, Any] | None = None
    """The arguments that a reviewer changed."""
    has_run: bool = False
    """Whether the tool was started, faked or left to the caller to run."""
    halts: bool = False
    """Whether its failure has halted the session."""
    withheld_whole: bool = False
    """Whether none of the result is left, so that `value` is a message that says why."""
    with_markers: dict[str, Any] | None = None
    """If cut passages were put back in the arguments: the arguments as they were before that."""

    @classmethod
    def failed(cls, error: GuardError, has_run: bool) -> "CallResult":
        """For a call that the guard itself could not carry through."""
        decision = Decision("deny", "deny", reasons=(error.cause,))
        return cls(False, None, error, "error", False, {}, decision, has_run=has_run)

    @property
    def may_run(self) -> bool:
        """After `permit`: whether the caller may run the call, with the arguments in `value`."""
        return self.ok and not self.faked

    @property
    def pending(self) -> ApprovalPending | None:
        """The error, if the call itself waits for a person."""
        return self.error if isinstance(self.error, ApprovalPending) and not self.has_run else None

    @property
    def is_error_result(self) -> bool:
        """Whether the tool returned a result that is marked as an error, which `value` then holds."""
        return self.error is not None and self.value is not None

    @property
    def edit_note(self) -> dict[str, Any] | None:
        """What `value` says about a reviewer's edit, beside the tool's `result`."""
        return (
            note_on(self.edits)
            if self.edits and self.ok and not self.entry.get("handed_over")
            else None
        )

    @property
    def tool_value(self) -> Any:
        """`value` without the note about an edit."""
        return self.value["result"] if self.edit_note else self.value

    def unwrap(self) -> Any:
        """The value, or the error raised."""
        if self.error:
            raise self.error
        return self.value


class Asker(NamedTuple):
    """A host's way to put a request for approval to a person, whom the log calls `by`."""

    by: str
    ask: Callable[[Request], Awaitable[bool | None]]
    """Gives None if there is no answer. The request then stays in the queue."""


def note_on(edits: dict[str, Any]) -> dict[str, Any]:
    return {
        "edited_by_reviewer": mask_secrets(edits, personal_data=True),
        "note": "A reviewer changed these arguments, and the changed call ran. "
        "That settles the request: do not make the original call again.",
    }
