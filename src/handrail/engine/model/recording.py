"""A model call's two entries, and the writes that must be made even if they have to wait."""

import time
from collections.abc import Callable

from handrail.audit.chain import Entry
from handrail.audit.entries import error_record, shown_name
from handrail.audit.outbox import Outbox
from handrail.engine.model.request import ModelContext
from handrail.errors import GuardError
from handrail.steps import Steps, run

_RETRY_S = 0.25
Write = Callable[[], Steps[object]]


def described(context: ModelContext, model: str) -> Entry:
    """The fields that a call's two entries share."""
    entry = {
        "kind": "model",
        "model": shown_name(model),
        "provider": context.codec.provider,
        "operation": context.codec.operation,
    }
    if upstream := context.options.upstream:
        entry["upstream"] = upstream
    return entry


def naming(start: Entry) -> Entry:
    """The fields by which an outcome names its start."""
    return {f"started_{key}": start[key] for key in ("seq", "writer") if key in start}


def failure_fields(error: Exception) -> Entry:
    """The outcome of a call that was refused, or that failed."""
    if not isinstance(error, GuardError):
        failure = {"code": "UPSTREAM_ERROR", "cause": type(error).__name__}
        return {"outcome": "error", "error": failure}
    stopped = "halted" if error.code == "KILLED" else "blocked"
    outcome = "pending" if "approvalId" in error.details else stopped
    return {"outcome": outcome, "error": error_record(error)}


def now_or_later(write: Write) -> Steps[GuardError | None]:
    """Gives the failure, if any. The write is then repeated until it succeeds or the process ends."""
    try:
        yield from write()
    except GuardError as error:
        _OVERDUE.put(write)
        return error
    return None


def _repeat(write: Write) -> None:
    # A failure goes to the back of the queue, so that one guard's log holds up no other's.
    if run(now_or_later(write)):
        time.sleep(_RETRY_S)


_OVERDUE = Outbox(_repeat)
