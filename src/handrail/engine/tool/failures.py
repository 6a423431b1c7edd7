"""What the model is told when a tool raises, or the guard fails after one has run."""

from handrail.audit.entries import masked
from handrail.engine.tool.call import Call
from handrail.engine.tool.result_rules import take_in
from handrail.errors import ApprovalPending, GuardDenied, GuardError, ToolError
from handrail.steps import Steps


def failure(call: Call, error: BaseException, what: str) -> Steps[GuardError]:
    """An error's text can quote a page or a server, so it is trusted no more than a result."""
    if isinstance(error, GuardError) and error.code != "INTERNAL":
        shown = yield from take_in(call, [str(error.cause), str(error.fix)])
        cause, fix = (
            map(masked, shown) if isinstance(shown, list) else (shown, "Try something else.")
        )
        if isinstance(error, ToolError):
            return ToolError(cause, fix)
        return GuardError(error.code, cause, fix, retryable=error.retryable)
    code = "VERIFICATION_FAILED" if call.verification == "failed" else "UPSTREAM_ERROR"
    text = masked((yield from take_in(call, str(error))))
    cause = f"'{call.tool.name}' {what}: {type(error).__name__}: {text}"
    fix = "Stop, and tell the user." if call.halts else "Try again, or try something else."
    return GuardError(code, cause, fix, retryable=not call.halts)


def cut_short(call: Call, inner: GuardDenied) -> GuardDenied:
    """The inner refusal's own advice, to call again, would repeat what the outer tool has done."""
    is_pending = isinstance(inner, ApprovalPending)
    why = "It needs a person's approval." if is_pending else inner.cause
    error = GuardDenied(
        "TOOL_DENIED" if is_pending else inner.code,
        f"'{call.tool.name}' started, and a call that it made was refused. {why}",
        "Do not repeat the call: some of its work may be done. Tell the user.",
        details={"inner": {"code": inner.code, **inner.details}},
    )
    error.decision, error.__cause__ = inner.decision, inner
    return error


def after_running(call: Call, failure: GuardError) -> GuardError:
    """A failure of ours that came too late to stop the tool."""
    cause = f"'{call.tool.name}' has already run. {failure.cause}"
    error = GuardError("INTERNAL", cause, f"Do not repeat the call. {failure.fix}")
    error.__cause__ = failure
    return error
