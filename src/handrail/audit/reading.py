"""One way to read any log, from its start or from where an earlier reading stopped."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, Protocol, runtime_checkable

from handrail.audit.chain import Entry
from handrail.errors import GuardError


class Batch(NamedTuple):
    """Entries that were read together, and where to go on from."""

    entries: list[Entry]
    cursor: str
    """Opaque text. Store it, and pass it as `after` to get what follows these entries."""
    size: int
    """How much of the reader's `size()` this was."""


@runtime_checkable
class AuditReader(Protocol):
    """A log that gives its entries, oldest first and unchecked. `writer` and `seq` identify each."""

    def batches(self, after: str | None = None) -> Iterator[Batch]:
        """What the log holds now, in flat memory. An entry that lands late comes in a later reading.

        Raises `StaleCursor` if the log has since been cut or replaced.
        """

    def size(self) -> int:
        """The size of the whole log, in a unit of its own, for a progress bar."""


class StaleCursor(GuardError):
    """The log was cut or replaced after a cursor was taken from it."""

    def __init__(self) -> None:
        super().__init__(
            "INTERNAL",
            "The audit log has been cut or replaced since it was last read.",
            "Check it with `handrail verify`, and read it again from the start.",
        )


@contextmanager
def whole_entries() -> Iterator[None]:
    """Around code that takes an entry's fields on trust, though anyone may have edited the log."""
    try:
        yield
    except GuardError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError):
        raise GuardError(
            "INTERNAL",
            "An entry in the audit log lacks a field, or has one of the wrong type.",
            "Find it with `handrail verify`, and restore the log from a copy.",
        ) from None


def all_entries(
    reader: AuditReader, on_progress: Callable[[int], object] | None = None
) -> Iterator[Entry]:
    """Every entry, oldest first. `on_progress` is given each batch's size."""
    for batch in reader.batches():
        yield from batch.entries
        if on_progress:
            on_progress(batch.size)
