"""One conversation or run."""

from typing import Any, Self

from handrail.calls.state import Run
from handrail.engine import operator
from handrail.engine.scope import Scope, enter, leave
from handrail.engine.tool.dispatch import Dispatcher
from handrail.guard.surface import Surface
from handrail.steps import arun, run


class Session(Surface):
    """Owns a vault, per-run caps and a loop window. Inside `with`, the guard's calls join it."""

    def __init__(self, dispatcher: Dispatcher, scope: Scope) -> None:
        self._dispatcher, self._gate, self._own = dispatcher, dispatcher.gate, scope

    def _scope(self) -> Scope:
        return self._own

    @property
    def agent_id(self) -> str:
        return self._own.id.agent

    @property
    def run_id(self) -> str:
        return self._own.id.run

    @property
    def summary(self) -> dict[str, int]:
        """How many calls in this process were decided `allow`, `ask` and `deny`."""
        return dict(self._own.summary)

    @property
    def counters(self) -> dict[str, float]:
        """What this run has used of its caps."""
        return run(self._gate.runtime.read(self._own.id.load)).counters

    def restore(self, text: str) -> str:
        """`text` with this session's placeholders replaced by their values, everywhere."""
        return run(self._gate.texts.load_vault(self._own)).restore(text)

    async def arestore(self, text: str) -> str:
        return (await arun(self._gate.texts.load_vault(self._own))).restore(text)

    def cancel(self) -> None:
        """Refuse later tool calls with `CANCELLED`. A running tool is left to finish."""

        def change(state: Run) -> None:
            state.cancelled = True

        run(operator.change_run(self._gate.runtime, self._own, "cancel", change))

    def resume(self) -> None:
        """Lift a cancellation, a halt, and the ban on outbound calls that follows a leaked secret."""

        def change(state: Run) -> None:
            state.cancelled, state.halted, state.saw_secret = False, None, False

        run(operator.change_run(self._gate.runtime, self._own, "resume_session", change))

    def __enter__(self) -> Self:
        enter(self._gate, self._own)
        return self

    def __exit__(self, *_: Any) -> None:
        leave(self._own)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *_: Any) -> None:
        self.__exit__()
