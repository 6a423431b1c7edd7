"""What the guard needs from an executor and from a verifier."""

from typing import Any, Protocol, runtime_checkable

from handrail.calls.action import Action


@runtime_checkable
class Executor(Protocol):
    """Carries out an allowed call, so that the tool's own function never runs."""

    capabilities: frozenset[str]

    def execute(self, action: Action) -> Any:
        """Do what `action` asks and return the tool's result."""


@runtime_checkable
class Verifier(Protocol):
    """Checks the effects of a call. It undoes nothing."""

    def before(self, action: Action) -> Any:
        """Record whatever `after` will compare with."""

    def after(self, action: Action, before: Any, result: Any) -> None:
        """Raise if the effects are not the ones that `action` asked for."""
