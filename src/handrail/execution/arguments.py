"""Checks on an action. Executors can be called directly, so they assume no earlier check."""

from handrail.calls.action import Action
from handrail.execution.errors import ExecutorRefusal


def require_capability(action: Action, capabilities: frozenset[str]) -> None:
    if action.capability not in capabilities:
        raise ExecutorRefusal(
            "This executor does not provide the tool's capability.",
            f"Register the tool with one of: {', '.join(sorted(capabilities))}.",
        )


def text_argument(action: Action, name: str) -> str:
    """The argument `name`, which can be any string that UTF-8 can encode."""
    value = action.arguments.get(name)
    if not isinstance(value, str):
        raise ExecutorRefusal(f"`{name}` is missing or not a string.", f"Pass `{name}` as text.")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise ExecutorRefusal(
            f"`{name}` is not valid Unicode.", "Remove the unpaired surrogates."
        ) from None
    return value


def system_argument(action: Action, name: str) -> str:
    """The argument `name`, fit to pass to a system call."""
    value = text_argument(action, name)
    if not value or "\0" in value:
        raise ExecutorRefusal(
            f"`{name}` is empty or contains a NUL character.",
            f"Pass a non-empty `{name}` without NUL characters.",
        )
    return value
