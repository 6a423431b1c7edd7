"""Cancels a coroutine at each of its await points in turn, by count and not by the clock."""

import asyncio
import itertools
import types

import anyio

WAYS = ("once", "again-and-again", "anyio")


@types.coroutine
def _observed(coroutine, on_suspension):
    resume, value = coroutine.send, None
    while True:
        try:
            waited_for = resume(value)
        except StopIteration as done:
            return done.value
        on_suspension()
        try:
            resume, value = coroutine.send, (yield waited_for)
        except BaseException as error:
            resume, value = coroutine.throw, error


async def watched(point, way, coroutine, reached):
    """Runs it in this task, which is cancelled at that await point. If it is, `reached` is filled.

    The await points of the tasks that it starts count too.
    """
    task, loop, counts = asyncio.current_task(), asyncio.get_running_loop(), itertools.count()
    with anyio.CancelScope() as scope:

        def on_suspension():
            count = next(counts)
            # The bound keeps a wait that outlasts cancellation from spinning.
            if count == point or (way == "again-and-again" and point < count < point + 50):
                reached.append(count)
                (scope if way == "anyio" else task).cancel()

        async def observe(own):
            return await _observed(own, on_suspension)

        def new_task(loop, own, **options):
            started = asyncio.Task(observe(own), loop=loop, **options)
            started.add_done_callback(lambda _: own.close())
            return started

        loop.set_task_factory(new_task)
        try:
            return await observe(coroutine)
        finally:
            loop.set_task_factory(None)
            counts = itertools.repeat(-1)


async def cancel_at(point, way, coroutine):
    """Whether the coroutine got as far as that await point."""
    reached = []
    task = asyncio.create_task(watched(point, way, coroutine, reached))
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
