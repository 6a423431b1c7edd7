"""Cancels a coroutine at each of its await points in turn, by count and not by the clock."""

import asyncio
import itertools
import types

import anyio

WAYS = ("once", "again-and-again", "anyio")


@types.coroutine
def _watched(coroutine, on_suspension):
    resume, value = coroutine.send, None
    for point in itertools.count():
        try:
            waited_for = resume(value)
        except StopIteration as done:
            return done.value
        on_suspension(point)
        try:
            resume, value = coroutine.send, (yield waited_for)
        except BaseException as error:
            resume, value = coroutine.throw, error


async def cancel_at(point, way, coroutine):
    """Whether the coroutine got as far as that await point."""
    reached = []

    async def watch():
        with anyio.CancelScope() as scope:

            def on_suspension(count):
                # The bound keeps a wait that outlasts cancellation from spinning.
                if count == point or (way == "again-and-again" and point < count < point + 50):
                    reached.append(count)
                    (scope if way == "anyio" else task).cancel()

            await _watched(coroutine, on_suspension)

    task = asyncio.create_task(watch())
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()
    return bool(reached)


async def at_every_point(way, start):
    """Yields after each cancelled run of `start()`, and after the one that ran to its end."""
    for point in itertools.count():
        was_cancelled = await cancel_at(point, way, start())
        yield point
        if not was_cancelled:
            return
