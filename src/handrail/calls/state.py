"""The records that calls share through a store, and the interface that a store offers."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Protocol, TypeVar

import msgspec

T = TypeVar("T")
Counters = dict[str, int | float]
_KEYS_AT_ONCE = 64


class Rows(Protocol):
    """Keys and values inside one transaction. An expired row is as good as absent."""

    def get(self, *keys: str) -> Sequence[bytes | None]:
        """The value of each key, or None."""

    def put(self, key: str, value: bytes, expires: float | None = None) -> None:
        """Set a row, which is gone after the time `expires`."""

    def delete(self, key: str) -> None:
        """Remove a row, if it is there."""

    def scan(self, prefix: str) -> list[tuple[str, bytes]]:
        """Every row whose key begins so, in order of key."""


class SummingRows:
    """A base for `Rows` that are slow to read, and can add to counters without that."""

    def add(self, key: str, amounts: Counters, expires: float) -> None:
        """Add to the `Counters` in a row, to six decimal places and never below zero."""
        raise NotImplementedError


class Store(Protocol):
    """Shared state. Unless `wait` is true, a method raises `WouldBlock` rather than wait."""

    def read(self, work: Callable[[Rows], T], wait: bool = True) -> T:
        """Run `work`, which only reads, and return its result."""

    def write(self, work: Callable[[Rows], T], wait: bool = True, durable: bool = False) -> T:
        """Run `work` as if alone among all writers. If it raises, nothing that it wrote remains.

        A store may undo `work` part-way and run it again.
        """


def is_seldom_written(key: str) -> bool:
    """Rows that every call reads and only an operator changes. Readers need not take turns."""
    return key == "kill" or key.startswith("agent/")


def lock_name(key: str) -> str:
    """Rows that are written by the hundred share a lock: a conversation's flow records, a server's pins."""
    is_one_of_many = key.startswith(("flow/", "reservation/", "proxy/v1/pin/"))
    return key.rpartition("/")[0] if is_one_of_many else key


def is_busy(key: str) -> bool:
    """Rows that every call writes."""
    return key.startswith("day/")


dump = msgspec.json.Encoder().encode


@cache
def _decoder(kind: Any) -> Any:
    return msgspec.json.Decoder(kind).decode


def parse(data: bytes | None, kind: type[T]) -> T | None:
    record: T | None = None if data is None else _decoder(kind)(data)  # type: ignore[arg-type]
    return record


def load(rows: Rows, key: str, kind: type[T]) -> T | None:
    return parse(rows.get(key)[0], kind)


def get_all(rows: Rows, keys: Sequence[str]) -> list[bytes | None]:
    """Like `rows.get`, for more keys than one statement can take."""
    starts = range(0, len(keys), _KEYS_AT_ONCE)
    return [row for start in starts for row in rows.get(*keys[start : start + _KEYS_AT_ONCE])]


def load_all(rows: Rows, prefix: str, kind: type[T]) -> list[T]:
    return [_decoder(kind)(data) for _, data in rows.scan(prefix)]  # type: ignore[arg-type]


class Run(msgspec.Struct, omit_defaults=True):
    """One session's state."""

    counters: Counters = {}
    window: list[str] = []
    """The latest calls' loop keys, oldest first."""
    repeats: dict[str, int] = {}
    """For each key in the window, how many of its occurrences there do not count as repeats."""
    results: dict[str, str] = {}
    """For a key in the window, a hash of its last result."""
    denials: int = 0
    halted: str | None = None
    cancelled: bool = False
    saw_secret: bool = False
    tainted: bool = False
    """Whether the agent has read a result that others can write."""
    put_to_user: list[str] = []
    """Keyed hashes of the latest calls that the host asked the user about. A result shows a yes."""


class RunId(msgspec.Struct, frozen=True):
    """A run belongs to its agent, so that nobody can join another's."""

    agent: str
    run: str
    lifetime_s: float
    is_named: bool = False

    @property
    def key(self) -> str:
        return f"run/{len(self.agent)}/{self.agent}/{self.run}"

    def load(self, rows: Rows) -> Run:
        return load(rows, self.key, Run) or Run()

    def save(self, rows: Rows, run: Run, now: float) -> None:
        rows.put(self.key, dump(run), now + self.lifetime_s)
