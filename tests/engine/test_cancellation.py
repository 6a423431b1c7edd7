"""The counter equals the log, and no entry is lost, whichever await point a call is cancelled at."""

import asyncio
import gc
import itertools
import threading
from contextlib import closing, suppress
from http.client import HTTPException

import openai
import pytest
from cancelling import WAYS, at_every_point, cancel_at, watched
from drivers import NO_CERTIFICATES, driver_for
from drivers.scripted import following
from gateways import CHAT, cleanup, eventually, said, serve  # noqa: F401
from ledgers import PRICED, assert_in_step, is_in_step, state  # noqa: F401

from handrail import Guard
from handrail.audit import FileLog
from handrail.server.gateway.app import App
from handrail.steps import WouldBlock
from handrail.store import SqliteStore


@pytest.fixture(autouse=True)
def _always_busy(monkeypatch):
    """As under load, when SQLite and the file log are used from threads."""

    def unless_it_must_wait(method):
        def use(self, work, wait=True, *more):
            if not wait:
                raise WouldBlock
            return method(self, work, wait, *more)

        return use

    def busy(*_):
        raise WouldBlock

    monkeypatch.setattr(SqliteStore, "read", unless_it_must_wait(SqliteStore.read))
    monkeypatch.setattr(SqliteStore, "write", unless_it_must_wait(SqliteStore.write))
    monkeypatch.setattr(FileLog, "try_append", busy)


async def others_end():
    """A framework and a tool call have tasks of their own, which end a little later."""
    for _ in range(3):
        await asyncio.sleep(0)
    while others := asyncio.all_tasks() - {asyncio.current_task()}:
        await asyncio.wait(others)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("is_streamed", [False, True], ids=["whole", "streamed"])
def test_a_wrapped_call(provider, state, is_streamed, way):  # noqa: F811
    guard = Guard(PRICED | state)
    provider.reply = following("Hi [EMAIL_1]")
    http = openai.DefaultAsyncHttpxClient(verify=NO_CERTIFICATES)
    client = guard.wrap(provider.client(openai.AsyncOpenAI, http_client=http))

    async def call():
        reply = await client.chat.completions.create(**said("ana@example.com", stream=is_streamed))
        if is_streamed:
            async with reply:
                async for _ in reply:
                    pass

    async def main():
        await call()
        async for _ in at_every_point(way, call):
            # Nothing is left to a later task or to the garbage collector.
            assert_in_step(guard, provider)

    with guard.new_session(run_id="r"):
        asyncio.run(main())
    outcomes = [entry.get("outcome") for entry in guard.audit.entries()]
    assert outcomes.count("cancelled") > 3 and outcomes[-1] == "ok"


@pytest.mark.parametrize("is_streamed", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("name", ["pydantic-ai", "langchain"])
def test_a_call_through_an_adapter(provider, state, name, is_streamed):  # noqa: F811
    guard = Guard(PRICED | state)
    provider.reply = following("Hi")
    threads = map(str, itertools.count())

    async def main():
        async with driver_for(name)(guard, provider.url, []) as driver:

            def call():
                return driver.run("Hi", next(threads), is_streamed)

            await call()
            for way in WAYS[:2]:
                async for _ in at_every_point(way, call):
                    await others_end()
                    # Pydantic AI may drop a stream unclosed, which then ends when it is collected.
                    if name == "pydantic-ai" and is_streamed and not is_in_step(guard):
                        gc.collect()
                        await others_end()
                    assert_in_step(guard, provider)

    asyncio.run(main())
    assert "cancelled" in [entry.get("outcome") for entry in guard.audit.entries()]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("ends_the_loop", [False, True])
def test_a_tool_call(state, way, ends_the_loop):  # noqa: F811
    """The call has a task of its own, which is cancelled too when `asyncio.run` ends."""
    guard = Guard(state | {"caps": {"per_day": {"spend_usd": 100}}, "spend": {"default_usd": 1}})
    ran = []

    @guard.tool
    async def buy_ticket(number: int):
        ran.append(number)
        await asyncio.sleep(0)
        return {"cost_usd": 0.25}

    async def main(point):
        was_cancelled = await cancel_at(point, way, guard.acall("buy_ticket", {"number": point}))
        if not ends_the_loop:
            await others_end()
        return was_cancelled

    for point in itertools.count():
        was_cancelled = asyncio.run(main(point))
        assert_in_step(guard)
        assert set(ran) <= {e["args"]["number"] for e in guard.audit.entries() if "outcome" in e}
        if not was_cancelled:
            break
    assert point > 4 and point in ran


@pytest.mark.parametrize("is_streamed", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("size", [10, 100_000], ids=["small", "large"])
def test_a_gateway_request(provider, state, serve, monkeypatch, is_streamed, size):  # noqa: F811
    """A drain cancels the requests that are left. A large body is read in threads."""
    handle, plan = App.handle, []

    async def cancelled_handle(self, request):
        point, reached, ended = plan
        try:
            return await watched(point, "again-and-again", handle(self, request), reached)
        finally:
            ended.set()

    monkeypatch.setattr(App, "handle", cancelled_handle)
    gateway, provider.reply = serve(PRICED | state), following("Hi")
    guard = gateway.operator
    for point in itertools.count():
        plan[:] = point, [], threading.Event()
        with suppress(OSError, HTTPException):
            gateway.send(CHAT, said("x " * size, stream=is_streamed))
        assert plan[2].wait(20)
        assert_in_step(guard, provider)
        if not plan[1]:
            break
    assert point > 4 and gateway.entries("model")[-1]["outcome"] == "ok"


def test_clients_that_hang_up_on_the_gateway(provider, state, serve):  # noqa: F811
    gateway, provider.reply = serve(PRICED | state), following("word " * 50)
    for number in range(24):
        with closing(gateway.begin(CHAT, said(stream=number % 3 > 0))) as connection:
            if number % 2:
                connection.getresponse().read(number * 10)
    assert gateway.send(CHAT, said()).status == 200
    guard = gateway.operator
    eventually(lambda: is_in_step(guard, provider))
