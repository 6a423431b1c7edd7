"""One conversation or run."""

from typing import Any, Self

from handrail.engine.conversation import Conversation
from handrail.engine.core import Engine
from handrail.guard.methods import ConversationMethods
from handrail.steps import arun, run


class Session(ConversationMethods):
    """A session owns placeholders, per-run caps and a loop window.

    Inside `with`, the guard's calls join it.
    """

    def __init__(self, engine: Engine, conversation: Conversation) -> None:
        self.engine, self._conversation = engine, conversation

    @property
    def conversation(self) -> Conversation:
        """The engine's side of this session."""
        return self._conversation

    @property
    def agent_id(self) -> str:
        """The agent that it belongs to."""
        return self._conversation.id.agent

    @property
    def run_id(self) -> str:
        """Its name, or the id that it was given for want of one."""
        return self._conversation.id.run

    @property
    def summary(self) -> dict[str, int]:
        """How many calls in this process were decided `allow`, `ask` and `deny`."""
        return self._conversation.summary

    @property
    def counters(self) -> dict[str, float]:
        """What this run has used of its caps."""
        return run(self._conversation.counters())

    def restore(self, text: str) -> str:
        """Return `text` with this session's placeholders replaced by their values, everywhere."""
        return run(self._conversation.vault()).restore(text)

    async def arestore(self, text: str) -> str:
        """The async form of `restore`."""
        return (await arun(self._conversation.vault())).restore(text)

    def cancel(self) -> None:
        """Refuse later tool calls with `CANCELLED`. A running tool is left to finish."""
        run(self._conversation.cancel())

    def resume(self) -> None:
        """Lift a cancellation, a halt, and the ban on outbound calls that follows a leaked secret."""
        run(self._conversation.resume())

    def __enter__(self) -> Self:
        self._conversation.__enter__()
        return self

    def __exit__(self, *_: Any) -> None:
        self._conversation.__exit__()

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *_: Any) -> None:
        self.__exit__()
