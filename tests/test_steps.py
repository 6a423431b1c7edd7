import asyncio
import threading

import pytest
from cancelling import WAYS, cancel_at

from handrail.steps import Blocking, arun


@pytest.mark.parametrize("way", WAYS)
def test_cancellation_waits_for_vital_calls_and_comes_at_the_next_other_wait(way):
    seen, go_on = [], threading.Event()

    async def interruptible():
        seen.append("begun")

    def steps():
        seen.append((yield Blocking(lambda: go_on.wait(20) and "first", is_vital=True)))
        seen.append((yield Blocking(lambda: "second", is_vital=True)))
        try:
            yield interruptible()
        except asyncio.CancelledError:
            seen.append((yield Blocking(lambda: "cleaned up", is_vital=True)))
            raise

    async def main():
        cancelled = asyncio.create_task(cancel_at(0, way, arun(steps())))
        for _ in range(20):
            await asyncio.sleep(0)
        go_on.set()
        assert await cancelled

    asyncio.run(main())
    assert seen == ["first", "second", "cleaned up"]


@pytest.mark.parametrize("work", [lambda: "done", lambda: 1 / 0])
def test_a_cancellation_that_was_put_off_takes_the_place_of_the_result(work):
    def steps():
        return (yield Blocking(work, is_vital=True))

    async def main():
        async with asyncio.timeout(0):
            await arun(steps())

    with pytest.raises(TimeoutError):
        asyncio.run(main())


def test_a_call_that_is_not_vital_is_abandoned():
    ended, go_on = [], threading.Event()

    def steps():
        yield Blocking(lambda: ended.append(go_on.wait(20)))

    async def main():
        assert await cancel_at(0, "once", arun(steps())) and not ended
        go_on.set()

    asyncio.run(main())
