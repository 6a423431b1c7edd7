"""What the guard needs from an executor and from a verifier."""

from typing import Any, Protocol, runtime_checkable

from handrail.calls.action import Action


@runtime_checkable
class Executor(Protocol):
    """An executor carries out an allowed call, so that the tool's own function never runs."""

    capabilities: frozenset[str]

    def execute(self, action: Action) -> Any:
        """The executor does what `action` asks, and returns the tool's result."""


@runtime_checkable
class Verifier(Protocol):
    """A verifier checks the effects of a call. It undoes nothing."""

    def before(self, action: Action) -> Any:
        """The verifier returns whatever `after` will compare with."""

    def after(self, action: Action, before: Any, result: Any) -> None:
        """The verifier raises if the effects are not the ones that `action` asked for."""
