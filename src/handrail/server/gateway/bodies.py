"""Reads a request's body within limits, and keeps work on large ones off the event loop."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from aiohttp import web
from aiohttp.http import HttpProcessingError

from handrail.errors import GuardError, unreadable
from handrail.steps import Blocking, Steps, arun
from handrail.wire.bodies import MAX_BODY_BYTES, too_large

T = TypeVar("T")

_SENDING_S = 120
# The densest text of this size takes a few milliseconds.
_LONGEST_INLINE_BYTES = 64 << 10
# Apart from the loop's own threads, which small calls need for the store.
_LARGE_WORK = ThreadPoolExecutor(4, "handrail-scan")


def drive(steps: Steps[T], size: int) -> Awaitable[T]:
    """Run steps that read `size` bytes."""
    return arun(steps if size <= _LONGEST_INLINE_BYTES else _aside(steps))


def _aside(steps: Steps[T]) -> Steps[T]:
    """Computes in a thread, but waits on the event loop, so that waiting takes up no thread."""

    def advance(resume: Callable[[Any], Any], value: Any) -> Any:
        try:
            return resume(value)
        except StopIteration as done:
            return done

    def in_thread(resume: Callable[[Any], Any], value: Any) -> Blocking:
        work, loop = partial(advance, resume, value), asyncio.get_running_loop()
        # Vital, or a cancellation would leave the steps running with nobody to wait for them.
        return Blocking(work, twin=partial(loop.run_in_executor, _LARGE_WORK, work), is_vital=True)

    wait = yield in_thread(steps.send, None)
    while not isinstance(wait, StopIteration):
        try:
            outcome = yield wait
        except BaseException as error:
            wait = yield in_thread(steps.throw, error)
        else:
            wait = yield in_thread(steps.send, outcome)
    result: T = wait.value
    return result


async def read_body(request: web.BaseRequest) -> bytes:
    """Decompressed. The limit holds for both forms."""
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise _oversized()
    try:
        if request.content.is_eof():
            return await _read(request)
        if request.headers.get("expect", "").lower() == "100-continue":
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            request.writer.output_size = 0
        async with asyncio.timeout(_SENDING_S):
            return await _read(request)
    except TimeoutError:
        cause = f"The body did not arrive within {_SENDING_S} seconds."
        raise GuardError("REQUEST_TIMEOUT", cause, "Send it again.") from None
    except (web.RequestPayloadError, HttpProcessingError, ConnectionError):
        raise unreadable(
            "The body is cut short, or is not encoded as its headers say.", "Send it again."
        ) from None


async def _read(request: web.BaseRequest) -> bytes:
    pieces, size = [], 0
    while piece := await request.content.readany():
        pieces.append(piece)
        size += len(piece)
        if size > MAX_BODY_BYTES:
            raise _oversized()
    return b"".join(pieces)


def _oversized() -> GuardError:
    error = too_large()
    return GuardError("TOO_LARGE", error.cause, error.fix)
