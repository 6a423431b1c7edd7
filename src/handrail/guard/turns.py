"""One at a time, in order of arrival, for threads and tasks alike."""

import sys
import threading
from concurrent.futures import Future
from contextvars import ContextVar

from handrail.errors import GuardError
from handrail.steps import Blocking, Steps

HELD: ContextVar[tuple["Turn", ...]] = ContextVar("handrail_turns", default=())
"""The turns of the tools that this code is running inside."""


class Turn:
    def __init__(self, queue: "Turns", previous: "Future[None] | None") -> None:
        self.queue, self._previous = queue, previous
        self.ended: Future[None] = Future()
        # A waiter that is cancelled must not cancel what it waited for.
        self.ended.set_running_or_notify_cancel()

    def wait(self) -> Steps[None]:
        if self._previous and not self._previous.done():
            yield Blocking(self._wait_in_thread, twin=self._wait_in_task)

    def end(self) -> None:
        previous, self._previous = self._previous, None
        if previous:
            previous.add_done_callback(lambda _: self.ended.set_result(None))
        else:
            self.ended.set_result(None)

    def _wait_in_thread(self) -> None:
        asyncio = sys.modules.get("asyncio")
        if asyncio and asyncio._get_running_loop():
            raise GuardError(
                "INTERNAL",
                "A sync call on the event loop would wait for a call that needs that loop.",
                "Use acall here.",
            )
        if self._previous:
            self._previous.result()

    async def _wait_in_task(self) -> None:
        import asyncio

        if self._previous:
            await asyncio.wrap_future(self._previous)


class Turns:
    def __init__(self) -> None:
        self._last: Future[None] | None = None
        self._lock = threading.Lock()

    def join(self) -> Turn | None:
        """None for a call made by the tool whose turn it is, which runs inline."""
        if any(turn.queue is self and not turn.ended.done() for turn in HELD.get()):
            return None
        with self._lock:
            turn = Turn(self, self._last)
            self._last = turn.ended
        return turn
