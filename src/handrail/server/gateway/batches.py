"""Lets requests that want the same rows at the same moment share one transaction.

The transaction begins after each of them asked, so nothing is less exact or less fresh. Only work
on the same rows is joined, which keeps the order in which a database locks them.
"""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

from handrail.steps import Steps, arun

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batches(Generic[Item, Result]):
    """`serve` gives a result for each item. If it raises, its whole batch fails."""

    def __init__(self, serve: Callable[[Sequence[Item]], Steps[Sequence[Result]]]) -> None:
        self._serve = serve
        self._waiting: dict[Hashable, list[tuple[Item, asyncio.Future[Result]]]] = {}
        self._tasks: dict[Hashable, asyncio.Task[None]] = {}

    async def join(self, key: Hashable, item: Item) -> Result:
        loop = asyncio.get_running_loop()
        outcome: asyncio.Future[Result] = loop.create_future()
        self._waiting.setdefault(key, []).append((item, outcome))
        if key not in self._tasks:
            self._tasks[key] = loop.create_task(self._work_off(key))
        return await outcome

    async def _work_off(self, key: Hashable) -> None:
        while batch := self._waiting.pop(key, None):
            items, outcomes = zip(*batch, strict=True)
            try:
                results = await arun(self._serve(items))
            except Exception as error:
                for outcome in outcomes:
                    if not outcome.cancelled():
                        outcome.set_exception(error)
            else:
                for outcome, result in zip(outcomes, results, strict=True):
                    if not outcome.cancelled():
                        outcome.set_result(result)
        del self._tasks[key]
