"""The error family. No error holds a detected value.

GuardError
├── PolicyError                 the policy cannot be used
├── GuardDenied                 a tool call was refused
│   └── ApprovalPending         until a person approves it
├── GuardrailTripwireError      text was refused on its way to or from a model
│   └── GuardrailCheckFailedError   because a check was unable to run
└── ToolError                   raised by a tool to report an ordinary failure
"""

from collections.abc import Mapping, Sequence
from typing import Any

STOP = "Stop, and tell the user that no more calls can run."
"""The fix for a model whose session is halted, or whose operator has stopped all calls."""


class GuardError(Exception):
    """Something was refused or failed: `cause` says what, `fix` says what to do next."""

    def __init__(
        self,
        code: str,
        cause: str,
        fix: str,
        *,
        retryable: bool = False,
        details: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(f"{cause} {fix}")
        self.code = code
        self.cause = cause
        self.fix = fix
        self.retryable = retryable
        self.details = dict(details or {})

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, fit to hand to a model as a failed tool result."""
        body = {"code": self.code, "cause": self.cause, "fix": self.fix}
        details = {"details": self.details} if self.details else {}
        return {**body, "retryable": self.retryable, **details}

    def __reduce__(self) -> tuple[Any, ...]:
        # Subclasses have their own signatures, so unpickling must not call __init__.
        return Exception.__new__, (type(self), *self.args), self.__dict__


class PolicyError(GuardError, ValueError):
    """The policy, or a rule passed in code, is invalid."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__("INVALID_POLICY", cause, fix)


class GuardDenied(GuardError):
    """A tool call was refused; `decision` holds the policy's reasoning."""

    decision: Any = None


class ApprovalPending(GuardDenied):
    """A person has been asked. The same call passes once they approve."""

    def __init__(self, cause: str, request_id: str, expires_at: str | None) -> None:
        fix = "Do other work or tell the user, then repeat exactly the same call."
        details = {"approvalId": request_id, "expiresAt": expires_at}
        super().__init__("APPROVAL_REQUIRED", cause, fix, retryable=True, details=details)
        self.request_id = request_id


class GuardrailTripwireError(GuardError):
    """A content rule or a bundle's check refused text at `stage`."""

    results: Sequence[Any] = ()
    """The results of the checks that tripped, with detected values masked."""

    def __init__(
        self,
        cause: str,
        fix: str,
        *,
        stage: str,
        guardrail_names: Sequence[str],
        categories: Sequence[str] = (),
        code: str = "CONTENT_BLOCKED",
    ) -> None:
        self.stage = stage
        self.guardrail_names = list(guardrail_names)
        self.categories = list(categories)
        details = {"stage": stage, "rules": self.guardrail_names, "categories": self.categories}
        super().__init__(code, cause, fix, details=details)


class GuardrailCheckFailedError(GuardrailTripwireError):
    """A check could not run, so the text that it should have judged was refused."""

    def __init__(self, cause: str, fix: str, *, stage: str, guardrail_name: str) -> None:
        names = [guardrail_name]
        super().__init__(cause, fix, stage=stage, guardrail_names=names, code="CHECK_FAILED")
        self.guardrail_name = guardrail_name
        self.retryable = True


class ToolError(GuardError):
    """Raise this in a tool to tell the model about an ordinary failure."""

    def __init__(self, cause: str, fix: str = "Change the request and try again.") -> None:
        super().__init__("UPSTREAM_ERROR", cause, fix, retryable=True)


def unreadable(cause: str, fix: str) -> GuardError:
    """The refusal for content that is malformed or past a limit, and so cannot be judged."""
    return GuardError("UNREADABLE_CONTENT", cause, fix)


def denied(
    reason: str, fix: str, code: str = "TOOL_DENIED", *, retryable: bool = False
) -> GuardDenied:
    """The refusal of a tool call for one reason."""
    return GuardDenied(code, reason, fix, retryable=retryable, details={"reasons": [reason]})


def find_block(error: BaseException) -> GuardrailTripwireError | None:
    """The refusal inside whatever a framework wrapped it in, or in an error event that we sent."""
    pending: list[BaseException | None] = [error]
    seen = set()
    while pending:
        current = pending.pop()
        if current is None or id(current) in seen:
            continue
        seen.add(id(current))
        if isinstance(current, GuardrailTripwireError):
            return current
        # SDKs keep the error's JSON under one of these names.
        if block := _block_in(getattr(current, "body", None) or getattr(current, "details", None)):
            return block
        pending += [current.__context__, current.__cause__, *getattr(current, "exceptions", ())]
    return None


def _block_in(body: Any) -> GuardrailTripwireError | None:
    inner = body.get("error", body) if isinstance(body, dict) else None
    own = inner.get("handrail") if isinstance(inner, dict) else None
    if not own or "stage" not in (details := own.get("details", {})):
        return None
    return GuardrailTripwireError(
        own["cause"],
        own["fix"],
        stage=details["stage"],
        guardrail_names=details["rules"],
        categories=details["categories"],
        code=own["code"],
    )
