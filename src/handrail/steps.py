"""Logic that has to wait is written once, as a generator, and run by one of two drivers.

A generator yields what it waits for and is sent the outcome, or has the exception thrown in:

- an awaitable that a user's async hook returned, which only the async driver can wait for;
- a `Blocking` call, which the sync driver makes inline and the async driver makes in a thread.

Cancellation never cuts a vital call short, because its thread would go on and commit with nobody
left to know. The generator gets that call's outcome. The cancellation is thrown in at the next wait
that is not vital, or is raised when the generator ends, in place of its result.
"""

import logging
import os
import sys
import threading
from collections.abc import Awaitable, Callable, Coroutine, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from concurrent.futures import wait as wait_for
from contextvars import copy_context
from functools import cache, partial
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from handrail.errors import GuardError

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")


class Blocking(msgspec.Struct, frozen=True):
    """A call that may hold up its thread.

    The async driver first tries `attempt`, if there is one, on the event loop: it does the same
    work when that takes no waiting, and otherwise does nothing and raises `WouldBlock`. It then
    awaits `twin`, the call's async form, or failing that makes the call in a thread.
    """

    call: Callable[[], Any]
    attempt: Callable[[], Any] | None = None
    twin: Callable[[], Awaitable[Any]] | None = None
    is_vital: bool = False
    """Whether it changes what must stay in step, as a store or the log. It must end by itself."""


class WouldBlock(Exception):
    """An attempt did nothing, because it would have had to wait. See `Blocking`."""


CANCELLATION_POINT = Blocking(bool, attempt=bool)
"""Waits for nothing. A cancellation that was put off is thrown in here."""
Steps = Generator[Awaitable[Any] | Blocking, Any, T]


def settle(value: T | Awaitable[T]) -> Steps[T]:
    """The result of a hook that may be sync or async."""
    if isinstance(value, Awaitable):
        result: T = yield value
        return result
    return value


def in_daemon_thread(work: Callable[[], T]) -> "Future[T]":
    """Work that never ends must not keep the process alive."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def finish() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=[finish], daemon=True).start()
    return future


def together(branches: list[Steps[T]], timeout: float) -> Blocking:
    """Yield this to run them side by side. Each comes back as its result or its exception."""

    def in_threads() -> list[T | BaseException]:
        futures = [in_daemon_thread(partial(run, branch)) for branch in branches]
        done = wait_for(futures, timeout).done
        return [(f.exception() or f.result()) if f in done else TimeoutError() for f in futures]

    async def in_tasks() -> list[T | BaseException]:
        import asyncio

        bounded = (asyncio.wait_for(arun(branch), timeout) for branch in branches)
        return await asyncio.gather(*bounded, return_exceptions=True)

    return Blocking(in_threads, twin=in_tasks)


def notify(send: Callable[[], Any]) -> Steps[None]:
    """Call an observer, sync or async. Its failure must not fail the call that it observes."""
    try:
        yield from settle(send())
    except Exception as error:
        # The message could quote anything, so only the type is logged.
        logging.getLogger("handrail").warning("An observer raised %s.", type(error).__name__)


def run(steps: Steps[T]) -> T:
    """Drive `steps` on this thread. No event loop is started."""
    try:
        wait = next(steps)
        while True:
            try:
                outcome = _wait_inline(wait)
            except BaseException as error:
                wait = steps.throw(error)
            else:
                wait = steps.send(outcome)
    except StopIteration as done:
        result: T = done.value
        return result


async def arun(steps: Steps[T], holds_others_up: Callable[[], bool] = bool) -> T:
    """Drive `steps` without blocking the running event loop.

    While `holds_others_up()`, blocking calls get threads of their own, because the loop's shared
    threads may all be taken by those who wait.
    """
    put_off: list[BaseException] = []
    try:
        wait = next(steps)
        while True:
            try:
                if put_off and not (isinstance(wait, Blocking) and wait.is_vital):
                    if isinstance(wait, Coroutine):
                        wait.close()
                    raise put_off.pop()
                outcome = await (
                    _wait_aside(wait, holds_others_up, put_off)
                    if isinstance(wait, Blocking)
                    else wait
                )
            except BaseException as error:
                wait = steps.throw(error)
            else:
                wait = steps.send(outcome)
    except StopIteration as done:
        result: T = done.value
        return result
    finally:
        if put_off:
            raise put_off.pop()


async def _wait_aside(
    wait: Blocking, holds_others_up: Callable[[], bool], put_off: list[BaseException]
) -> Any:
    """A cancellation that comes during a vital call is left in `put_off`."""
    if wait.attempt:
        try:
            return wait.attempt()
        except WouldBlock:
            pass
    import asyncio

    if wait.twin:
        pending = wait.twin()
    else:
        threads = _own_threads() if holds_others_up() else None
        pending = asyncio.get_running_loop().run_in_executor(threads, copy_context().run, wait.call)
    if not wait.is_vital:
        return await pending
    work: asyncio.Future[Any] = asyncio.ensure_future(pending)
    over = work
    if not isinstance(work, _vital_future_class()):
        over = vital_future()
        work.add_done_callback(over.set_result)
    try:
        await over
    except asyncio.CancelledError as cancellation:
        put_off[:] = put_off or [cancellation]
    return work.result()


def vital_future() -> "asyncio.Future[Any]":
    """A future that cannot be cancelled. A task that waits for it is cancelled once it is done."""
    return _vital_future_class()()


@cache
def _vital_future_class() -> "type[asyncio.Future[Any]]":
    import asyncio

    class VitalFuture(asyncio.Future[Any]):
        def cancel(self, msg: Any = None) -> bool:
            return False

    return VitalFuture


@cache
def _own_threads() -> ThreadPoolExecutor:
    """Never full. Not daemons: a mutation that has started must outlast the interpreter's exit."""
    return ThreadPoolExecutor(sys.maxsize, "handrail")


os.register_at_fork(after_in_child=_own_threads.cache_clear)


def _wait_inline(wait: Awaitable[Any] | Blocking) -> Any:
    if isinstance(wait, Blocking):
        return wait.call()
    # A coroutine that never suspends needs no loop, so simple async hooks work in sync calls.
    coroutine = wait.__await__()
    try:
        next(coroutine)
    except StopIteration as done:
        return done.value
    coroutine.close()
    raise GuardError(
        "INTERNAL",
        "An async hook had to wait inside a sync call.",
        "Use the async form (ascan, acall, an async client), or make the hook sync.",
    )
