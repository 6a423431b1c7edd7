"""What one run holds in this process, and which run is current."""

import re
import secrets
import threading
from collections import deque
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Literal, Protocol

from handrail.calls.flow.history import SeenResult
from handrail.calls.flow.records import FlowRecord
from handrail.calls.state import RunId
from handrail.calls.user_turns import UserTurns
from handrail.content.vault import Vault
from handrail.engine.turns import Turns
from handrail.errors import GuardError
from handrail.steps import Steps

Kind = Literal["session", "private", "request", "shared"]
"""Who takes part in a run.

- `session`: one conversation, which other processes may join.
- `private`: one conversation that stays in this process.
- `request`: one request of an unknown caller. It shares its counters with others, and nothing else.
- `shared`: every caller outside a session, so it keeps no placeholders and no history.
"""
_LONGEST_ID = 128
# How long a run's state outlasts its last call.
_SHARED_RUN_S = 30 * 60
_UNNAMED_RUN_S = 86400
_NAMED_RUN_S = 30 * 86400
_UNNAMED_ID = re.compile(r"run_[0-9a-f]{16}")
_MOST_RECENT = 64
_MOST_RECENT_CHARACTERS = 4 << 20


class Unstored(Protocol):
    """Something that the agent has read, and that flow control has yet to store."""

    def records(self) -> Steps[list[FlowRecord]]: ...


class LocalRun:
    """Runs that name the same `series` never give out the same placeholder."""

    def __init__(
        self, agent: str, name: str | None, kind: Kind = "session", series: str | None = None
    ) -> None:
        for own in (agent, "-" if name is None else name):
            if not (isinstance(own, str) and 0 < len(own) <= _LONGEST_ID and own.isprintable()):
                raise GuardError(
                    "INVALID_ARGUMENTS",
                    "An agent or run id is not 1 to 128 printable characters.",
                    "Pass a short string.",
                )
        self.kind, self.series = kind, series
        self.is_session = kind in ("session", "private")
        lifetime = (
            _SHARED_RUN_S if not self.is_session else _NAMED_RUN_S if name else _UNNAMED_RUN_S
        )
        self.id = RunId(agent, name or f"run_{secrets.token_hex(8)}", lifetime, bool(name))
        self.key = self.id.key
        self.vault = Vault()
        """The latest that this process knows."""
        self.saving = threading.Lock()
        self.turns = Turns()
        self.user_turns: UserTurns | None = None
        """Made by its first model call."""
        self.summary = {"allow": 0, "ask": 0, "deny": 0}
        self.unstored: dict[Unstored, None] = {}
        """Oldest first."""
        self.last_history: Sequence[tuple[object, SeenResult]] = ()
        """The results in the last request that was read, and what was made of each."""
        self.is_known_tainted = False
        self.has_stored_injection = False
        self.stored_texts: set[int] = set()
        """Hashes of the user's texts that this process has stored for flow control."""
        self._recent: deque[tuple[int, SeenResult]] = deque(maxlen=_MOST_RECENT)
        self._remembering = threading.Lock()

    @property
    def resumes_an_unnamed_run(self) -> bool:
        """Whether its name is an id that we made up for a session without one."""
        return self.id.is_named and _UNNAMED_ID.fullmatch(self.id.run) is not None

    @property
    def recent(self) -> list[SeenResult]:
        """The latest results, with their text."""
        return [seen for _, seen in self._recent.copy()]

    def forget_recent(self) -> None:
        with self._remembering:
            self._recent.clear()

    def remember(self, *results: SeenResult) -> None:
        recent = self._recent
        for seen in results[-_MOST_RECENT:]:
            size = seen.reading.size
            with self._remembering:
                # Only a large result can take the total far past its bound.
                if size > _MOST_RECENT_CHARACTERS // _MOST_RECENT:
                    while recent and size + sum(own for own, _ in recent) > _MOST_RECENT_CHARACTERS:
                        recent.popleft()
                recent.append((size, seen))


# Entered runs, innermost last, each with the guard that it belongs to.
_ENTERED: ContextVar[tuple[tuple[object, LocalRun], ...]] = ContextVar("handrail_runs", default=())


def entered(owner: object) -> LocalRun | None:
    for guard, run in _ENTERED.get()[::-1]:
        if guard is owner:
            return run
    return None


def enter(owner: object, run: LocalRun) -> None:
    _ENTERED.set((*_ENTERED.get(), (owner, run)))


def leave(run: LocalRun) -> None:
    # Not by token: one session may be entered in several threads and tasks at once.
    runs = list(_ENTERED.get())
    for index in reversed(range(len(runs))):
        if runs[index][1] is run:
            del runs[index]
            break
    _ENTERED.set(tuple(runs))
