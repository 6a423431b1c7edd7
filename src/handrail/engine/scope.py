"""What one session holds in this process, and which session is current."""

import secrets
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Protocol

from handrail.calls.state import RunId
from handrail.content.vault import Vault
from handrail.engine.turns import Turns
from handrail.errors import GuardError
from handrail.steps import Steps

if TYPE_CHECKING:
    from handrail.calls.flow.history import Shown
    from handrail.calls.flow.pages import Page
    from handrail.engine.tool.call import Call

_LONGEST_ID = 128
# How long a run's state outlasts its last call.
_DEFAULT_RUN_S = 30 * 60
_UNNAMED_RUN_S = 86400
_NAMED_RUN_S = 30 * 86400
_MOST_RECENT = 64
_MOST_RECENT_CHARACTERS = 4 << 20
_REMEMBERING = threading.Lock()

EXECUTING: "ContextVar[Call | None]" = ContextVar("handrail_executing", default=None)
"""The innermost call whose tool this code is running inside."""


class Conversation(Protocol):
    def pages(self) -> "Steps[list[Page]]": ...


class Scope:
    """The default scope serves every caller outside a session, so it has no vault."""

    def __init__(self, agent: str, run: str | None, *, is_default: bool = False) -> None:
        for name in (agent, "-" if run is None else run):
            if not (isinstance(name, str) and 0 < len(name) <= _LONGEST_ID and name.isprintable()):
                raise GuardError(
                    "INVALID_ARGUMENTS",
                    "An agent or run id is not 1 to 128 printable characters.",
                    "Pass a short string.",
                )
        lifetime = _DEFAULT_RUN_S if is_default else _NAMED_RUN_S if run else _UNNAMED_RUN_S
        self.id = RunId(agent, run or f"run_{secrets.token_hex(8)}", lifetime, bool(run))
        self.key = self.id.key
        self.is_default = is_default
        self.is_edge = False
        """Whether its results go straight to a model, and so get restorable redaction too."""
        self.stores_late = False
        """Whether no other process shares its run, so that results may wait in `unstored`."""
        self.vault = None if is_default else Vault()
        self.turns = Turns()
        self.summary = {"allow": 0, "ask": 0, "deny": 0}
        self.unstored: dict[Conversation, None] = {}
        """Model calls and results whose pages are not in the store yet, oldest first."""
        self.last_history: Sequence[tuple[object, Shown]] = ()
        """The results in the last request that was read, and what was made of each."""
        self.is_known_tainted = False
        self._recent: deque[tuple[float, int, Shown]] = deque(maxlen=_MOST_RECENT)

    @property
    def recent(self) -> "list[Shown]":
        """The latest results, with their text. For the default scope they are all that it knows."""
        oldest = time.monotonic() - self.id.lifetime_s
        return [shown for at, _, shown in self._recent.copy() if at > oldest]

    @property
    def is_inside_tool(self) -> bool:
        """A prompt made there is built from the agent's arguments and from what the tool read."""
        call = EXECUTING.get()
        return call is not None and call.scope is self

    def forget_recent(self) -> None:
        with _REMEMBERING:
            self._recent.clear()

    def remember(self, *results: "Shown") -> None:
        for shown in results[-_MOST_RECENT:]:
            size = sum(map(len, shown.reading.prose)) + sum(map(len, shown.reading.fields))
            with _REMEMBERING:
                recent = self._recent
                # Only a large result can take the total far past its bound.
                if size > _MOST_RECENT_CHARACTERS // _MOST_RECENT:
                    while (
                        recent and size + sum(own for _, own, _ in recent) > _MOST_RECENT_CHARACTERS
                    ):
                        recent.popleft()
                recent.append((time.monotonic(), size, shown))


# Entered sessions, innermost last, each with the guard that it belongs to.
_ENTERED: ContextVar[tuple[tuple[Any, Scope], ...]] = ContextVar("handrail_sessions", default=())


def current(owner: Any) -> Scope | None:
    for guard, scope in _ENTERED.get()[::-1]:
        if guard is owner:
            return scope
    return None


def enter(owner: Any, scope: Scope) -> None:
    _ENTERED.set((*_ENTERED.get(), (owner, scope)))


def leave(scope: Scope) -> None:
    # Not by token: one session may be entered in several threads and tasks at once.
    entered = list(_ENTERED.get())
    for index in reversed(range(len(entered))):
        if entered[index][1] is scope:
            del entered[index]
            break
    _ENTERED.set(tuple(entered))
