"""What the model is told when a tool raises, or the guard fails after one has run."""

from typing import Any

from handrail.audit.entries import clipped
from handrail.engine.tool.call import Execution
from handrail.errors import STOP, ApprovalPending, GuardDenied, GuardError, ToolError


def words_of(error: Exception) -> list[str] | str:
    """An error's text can quote a page or a server, so it is screened as a result is."""
    if isinstance(error, GuardError) and error.code != "INTERNAL":
        return [str(error.cause), str(error.fix)]
    return str(error)


def failure(tool: str, execution: Execution, error: Exception, what: str, shown: Any) -> GuardError:
    """`shown` is what the content rules and the call's masker left of `words_of(error)`."""
    if isinstance(error, GuardError) and error.code != "INTERNAL":
        cause, fix = (
            map(clipped, shown) if isinstance(shown, list) else (shown, "Try something else.")
        )
        if isinstance(error, ToolError):
            return ToolError(cause, fix)
        return GuardError(error.code, cause, fix, retryable=error.retryable)
    code = "VERIFICATION_FAILED" if execution.verification == "failed" else "UPSTREAM_ERROR"
    cause = f"'{tool}' {what}: {type(error).__name__}: {clipped(shown)}"
    fix = STOP if execution.halts else "Try again, or try something else."
    return GuardError(code, cause, fix, retryable=not execution.halts)


def cut_short(tool: str, inner: GuardDenied) -> GuardDenied:
    """The inner refusal's own advice, to call again, would repeat what the outer tool has done."""
    is_pending = isinstance(inner, ApprovalPending)
    why = "It needs a person's approval." if is_pending else inner.cause
    error = GuardDenied(
        "TOOL_DENIED" if is_pending else inner.code,
        f"'{tool}' started, and a call that it made was refused. {why}",
        "Do not repeat the call: some of its work may be done. "
        "Tell the user that the call was cut short.",
        details={"inner": {"code": inner.code, **inner.details}},
    )
    error.decision, error.__cause__ = inner.decision, inner
    return error


def after_running(tool: str, failure: GuardError) -> GuardError:
    """A failure of ours that came too late to stop the tool."""
    cause = f"'{tool}' has already run. {failure.cause}"
    error = GuardError("INTERNAL", cause, f"Do not repeat the call. {failure.fix}")
    error.__cause__ = failure
    return error


def internal(error: BaseException) -> GuardError:
    failure = GuardError(
        "INTERNAL",
        f"The guard itself failed ({type(error).__name__}).",
        "Report this to the operator.",
    )
    failure.__cause__ = error
    return failure
