"""One at a time, in order of arrival, for threads and tasks alike."""

import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from functools import partial

from handrail.errors import GuardError, denied
from handrail.steps import Blocking, Steps

HELD: ContextVar[tuple["Turn", ...]] = ContextVar("handrail_turns", default=())
"""The turns of the tools that this code is running inside."""


class Turn:
    def __init__(self, queue: "Turns", previous: "Future[None] | None") -> None:
        self.queue, self._previous = queue, previous
        self.ended: Future[None] = Future()
        # A waiter that is cancelled must not cancel what it waited for.
        self.ended.set_running_or_notify_cancel()

    def wait(self, timeout: float) -> Steps[None]:
        """Gives up once the queue has stood still for `timeout`, however long the queue is."""
        previous, joined_at = self._previous, time.monotonic()
        while previous and not previous.done():
            left = max(joined_at, self.queue.moved_at) + timeout - time.monotonic()
            if left <= 0:
                raise denied(
                    f"The call has not run: it waited {timeout:g} seconds for an earlier call in "
                    "this session to end. That call is slow, or is waiting for this one.",
                    "Try again later. A tool that calls tools from a thread must start it with "
                    "contextvars.copy_context().run; slow tools need a higher turn_timeout.",
                    retryable=True,
                )
            left = min(left, threading.TIMEOUT_MAX)
            yield Blocking(
                partial(_wait_in_thread, previous, left),
                twin=partial(_wait_in_task, previous, left),
            )
        self.queue.moved_at = time.monotonic()

    def end(self) -> None:
        previous, self._previous = self._previous, None
        if previous:
            previous.add_done_callback(lambda _: self.ended.set_result(None))
        else:
            self.ended.set_result(None)


def _is_on_event_loop() -> bool:
    import asyncio

    with suppress(RuntimeError):
        return bool(asyncio.get_running_loop())
    return False


def _wait_in_thread(previous: "Future[None]", seconds: float) -> None:
    if _is_on_event_loop():
        raise GuardError(
            "INTERNAL",
            "A sync call on the event loop would wait for a call that needs that loop.",
            "Use acall here.",
        )
    with suppress(TimeoutError):
        previous.result(seconds)


async def _wait_in_task(previous: "Future[None]", seconds: float) -> None:
    import asyncio

    with suppress(TimeoutError):
        await asyncio.wait_for(asyncio.wrap_future(previous), seconds)


class Turns:
    def __init__(self) -> None:
        self._last: Future[None] | None = None
        self._lock = threading.Lock()
        self.moved_at = 0.0
        """When the latest turn began."""

    def join(self) -> Turn | None:
        """None for a call made by the tool whose turn it is, which runs inline."""
        if any(turn.queue is self and not turn.ended.done() for turn in HELD.get()):
            return None
        with self._lock:
            turn = Turn(self, self._last)
            self._last = turn.ended
        return turn
