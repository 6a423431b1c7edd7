"""A mutation or a model call has two entries: its start, written before it, and its outcome."""

from collections.abc import Iterable, Iterator
from typing import Any

from handrail.audit.chain import Entry

CallKey = tuple[Any, ...]


def is_start(entry: Entry) -> bool:
    """Whether the entry says that a call is about to be made."""
    return entry.get("stage") == "executing"


def call_key(entry: Entry) -> CallKey:
    """The same for a start and its outcome, which may be in two writers' chains."""
    prefix = "" if is_start(entry) else "started_"
    if entry.get("kind") == "model":
        return entry.get(f"{prefix}seq"), entry.get(f"{prefix}writer")
    return entry.get(f"{prefix}seq"), entry.get("run_id"), entry.get("tool"), entry.get("args_hash")


def without_finished_starts(entries: Iterable[Entry]) -> Iterator[tuple[int, Entry]]:
    """One entry for each call, with its place in `entries`. Starts with no outcome come last."""
    unfinished: dict[CallKey, tuple[int, Entry]] = {}
    for place, entry in enumerate(entries):
        if is_start(entry):
            unfinished[call_key(entry)] = place, entry
            continue
        if "started_seq" in entry:
            unfinished.pop(call_key(entry), None)
        yield place, entry
    yield from unfinished.values()
