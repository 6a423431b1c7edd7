"""Lets requests that want the same rows at the same moment share one transaction.

The transaction begins after each of them asked, so nothing is less exact or less fresh. Only work
on the same rows is joined, which keeps the order in which a database locks them.
"""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from copy import copy
from functools import partial
from typing import Generic, TypeVar

from handrail.errors import GuardError
from handrail.steps import Steps, arun, vital_future

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batches(Generic[Item, Result]):
    """`serve` gives a result for each item. If it raises, its whole batch fails."""

    def __init__(self, serve: Callable[[Sequence[Item]], Steps[Sequence[Result]]]) -> None:
        self._serve = serve
        self._waiting: dict[Hashable, list[tuple[Item, asyncio.Future[Result]]]] = {}
        self._tasks: dict[Hashable, asyncio.Task[None]] = {}

    def join(self, key: Hashable, item: Item) -> "asyncio.Future[Result]":
        """The item's result, once the batch that it falls in has been served."""
        outcome: asyncio.Future[Result] = vital_future()
        self._waiting.setdefault(key, []).append((item, outcome))
        if key not in self._tasks:
            task = self._tasks[key] = asyncio.create_task(arun(self._work_off(key)))
            task.add_done_callback(partial(self._abandon, key))
        return outcome

    def _work_off(self, key: Hashable) -> Steps[None]:
        while batch := self._waiting.pop(key, None):
            items, outcomes = zip(*batch, strict=True)
            try:
                results = yield from self._serve(items)
            except Exception as error:
                for outcome in outcomes:
                    # Each its own, since a caller may add to the error that it is given.
                    outcome.set_exception(copy(error) if isinstance(error, GuardError) else error)
            else:
                for outcome, result in zip(outcomes, results, strict=True):
                    outcome.set_result(result)
        del self._tasks[key]

    def _abandon(self, key: Hashable, task: "asyncio.Task[None]") -> None:
        """A task that was cancelled before it began has served nobody."""
        if self._tasks.get(key) is task:
            del self._tasks[key]
            for _, outcome in self._waiting.pop(key):
                outcome.set_exception(asyncio.CancelledError())
