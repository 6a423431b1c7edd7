"""How execution fails. No message quotes an argument or output, as either may be a secret."""

import os

from handrail.errors import GuardDenied, GuardError


class ExecutorRefusal(GuardDenied):
    """The request is outside what this executor does, and nothing has happened."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__("TOOL_DENIED", cause, fix)


class VerificationError(GuardError):
    """A call's effects were not the expected ones, or could not be checked."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__("VERIFICATION_FAILED", cause, fix)


def execution_failed(cause: str, fix: str) -> GuardError:
    """The error for work that began and did not end well. Unlike `ToolError`, it can halt."""
    return GuardError("UPSTREAM_ERROR", cause, fix)


def system_reason(error: OSError) -> str:
    """Why a system call failed, without the file name that `str(error)` would add."""
    return os.strerror(error.errno).lower() if error.errno else "system error"
