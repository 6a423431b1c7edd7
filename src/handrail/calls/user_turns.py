"""Which turn of the user's, and which reply of the model's, a tool call comes from.

A model's reply passes the guard before its calls do, so they are noted then and recognised later.
Only hashes are kept, and only in this process.
"""

import secrets
import threading
from collections import deque
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

_MOST_KEPT = 128


class Occasion(NamedTuple):
    """The loop breaker counts a call only against those of the same turn."""

    turn: str = ""
    earlier_copies: int = 0
    """How many times the same reply has made this very call already."""


class _Expected(msgspec.Struct, eq=False):
    """One call of one reply, which may make it several times."""

    reply: object
    tool: str
    arguments: frozenset[int]
    turn: str
    made: int = 1
    taken: int = 0


class UserTurns:
    """The calls that one run's replies have asked for, and that have yet to reach the tool gate."""

    def __init__(self) -> None:
        self.expected: deque[_Expected] = deque(maxlen=_MOST_KEPT)
        self._turns: dict[str, str] = {}
        self.latest = ""
        self._lock = threading.Lock()

    def turn_of(self, said: str | None, is_new: bool) -> str:
        """`said` tells a request's user messages from any others. It is None if the provider holds them.

        `is_new`: the request ends with one, so that even the same words again are another turn.
        """
        with self._lock:
            if said is None:
                return self.latest
            if is_new:
                self._turns.pop(said, None)
                self._turns[said] = secrets.token_hex(8)
                if len(self._turns) > _MOST_KEPT:
                    del self._turns[next(iter(self._turns))]
            # The turn may have begun in another process.
            self.latest = self._turns.get(said, said)
            return self.latest

    def expect(self, reply: object, turn: str, tool: str, arguments: Mapping[str, Any]) -> None:
        """Note one call of a reply. `reply` is any object that all its calls share."""
        marks = _marks(arguments)
        with self._lock:
            for own in self.expected:
                if own.reply is reply and (own.tool, own.arguments) == (tool, marks):
                    own.made += 1
                    return
            self.expected.appendleft(_Expected(reply, tool, marks, turn))

    def take(self, tool: str, arguments: Mapping[str, Any], is_one_user: bool) -> Occasion:
        """For a call at the gate, to which a framework may have added defaults or changed types."""
        marks = _marks(arguments)
        with self._lock:
            named = [own for own in self.expected if own.tool == tool]
            fitting = [own for own in named if own.arguments <= marks]
            if not (fitting or (named and is_one_user)):
                return Occasion()
            own = (fitting or named)[0]
            own.taken += 1
            if own.taken == own.made:
                self.expected.remove(own)
            return Occasion(own.turn, own.taken - 1)


def _marks(arguments: Mapping[str, Any]) -> frozenset[int]:
    return frozenset(hash((name, str(value))) for name, value in arguments.items())
