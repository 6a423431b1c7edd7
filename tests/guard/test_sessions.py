import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from calling import attempt, code_of, codes, finished, guard_with
from samples import KEY

from handrail import Guard, GuardDenied, GuardError, ToolError


def test_reads_run_together_and_every_outcome_comes_back_in_order():
    guard, all_in, order = guard_with(), threading.Barrier(3, timeout=10), []

    @guard.tool
    def get_item(n: int) -> int:
        all_in.wait()
        order.append("read")
        return n

    @guard.tool
    def save_item() -> None:
        order.append("write")

    calls = [*(("get_item", {"n": n}) for n in range(3)), {"name": "save_item"}, ("absent", {})]
    for results in (
        guard.new_session().call_many(calls),
        asyncio.run(guard.new_session().acall_many(calls)),
    ):
        assert [r.value if r.ok else r.error.code for r in results] == [
            0,
            1,
            2,
            None,
            "UNKNOWN_TOOL",
        ]
    assert order == ["read", "read", "read", "write"] * 2


def test_a_sessions_mutations_run_one_at_a_time_in_order():
    guard, log = guard_with(), []

    @guard.tool
    async def save(n: int) -> None:
        log.append(n)
        await asyncio.sleep(0.002 * (5 - n))
        log.append(n)

    async def main():
        async with guard.new_session():
            await asyncio.gather(*map(save, range(5)))

    asyncio.run(main())
    assert log == sorted(log) and len(log) == 10


def test_sessions_and_callers_outside_one_do_not_wait_for_each_other():
    guard, all_in = guard_with(), threading.Barrier(4, timeout=10)
    surfaces = [guard.new_session(), guard.new_session(), guard, guard]
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda s: s.run("save_x", {}, lambda args: all_in.wait()).ok, surfaces))


def test_nested_calls_run_inline_in_the_same_session_and_are_checked():
    guard = guard_with({"deny": ["drop_*"]})

    @guard.tool
    def save_inner() -> str:
        return "inner"

    @guard.tool
    def drop_all() -> None: ...

    @guard.tool
    def save_outer(careless: bool) -> str:
        return drop_all() if careless else save_inner()

    session = guard.new_session()
    with pytest.raises(GuardDenied, match="drop_all"):
        session.call("save_outer", {"careless": True})
    assert asyncio.run(session.acall("save_outer", {"careless": False})) == "inner"
    assert [(e["tool"], e["outcome"]) for e in finished(guard)] == [
        ("drop_all", "blocked"),
        ("save_outer", "error"),
        ("save_inner", "ok"),
        ("save_outer", "ok"),
    ]
    assert session.summary == {"allow": 3, "ask": 0, "deny": 1}


def test_cancelling_the_caller_lets_a_started_tool_finish_but_starts_no_other():
    guard, done = guard_with(), []

    async def main():
        started, release = asyncio.Event(), asyncio.Event()

        @guard.tool
        async def save(n: int) -> None:
            started.set()
            await release.wait()
            done.append(n)

        with guard.new_session():
            tasks = [asyncio.create_task(save(n)) for n in (1, 2)]
        await started.wait()
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        release.set()
        async with asyncio.timeout(10):
            while len(finished(guard)) < 2:
                await asyncio.sleep(0.001)

    asyncio.run(main())
    assert (done, [entry["outcome"] for entry in finished(guard)]) == ([1], ["ok", "cancelled"])


def test_an_async_call_leaves_the_loop_free_while_the_store_is_locked():
    guard, release = Guard({}), threading.Event()
    attempt(guard, "get_x")

    async def main():
        locked = asyncio.Event()
        loop = asyncio.get_running_loop()
        hold = lambda rows: (loop.call_soon_threadsafe(locked.set), release.wait(10))[1]  # noqa: E731
        holder = asyncio.create_task(asyncio.to_thread(Guard({}).store.write, hold))
        await locked.wait()
        call = asyncio.create_task(guard.arun("get_y", {}, lambda args: "y"))
        await asyncio.sleep(0.02)
        assert not call.done()
        release.set()
        return await holder, (await call).value

    assert asyncio.run(main()) == (True, "y")


def test_a_cancelled_run_refuses_in_every_process_until_resumed():
    here, there = (Guard({}).new_session(run_id="r1") for _ in range(2))
    here.cancel()
    assert (code_of(attempt(there, "get_x")), attempt(there, "get_x").outcome) == (
        "CANCELLED",
        "cancelled",
    )
    here.resume()
    assert attempt(there, "get_x").ok


@pytest.mark.parametrize(
    ("name", "error", "policy", "halts"),
    [
        ("save_x", OSError(), {}, True),
        ("get_x", OSError(), {}, False),
        ("save_x", ToolError("No."), {}, False),
        ("save_x", OSError(), {"on_tool_error": "continue"}, False),
    ],
)
def test_which_failures_halt_a_session(name, error, policy, halts):
    guard = guard_with(policy)

    @guard.tool(name=name)
    def fail() -> None:
        raise error

    session = guard.new_session()
    for surface in (session, guard):
        with pytest.raises(GuardError):
            surface.call(name)
    assert (attempt(session, "get_y").ok, attempt(guard, "get_y").ok) == (not halts, True)
    session.resume()
    assert attempt(session, "get_y").ok


def test_a_frameworks_signal_passes_through_untouched():
    class GraphInterrupt(Exception):
        pass

    guard, signal = guard_with(), GraphInterrupt()
    session = guard.new_session()

    def pause(args):
        raise signal

    with pytest.raises(GraphInterrupt) as caught:
        session.run("save_x", {}, pause)
    assert caught.value is signal and attempt(session, "save_y").ok
    assert finished(guard)[0]["outcome"] == "suspended"


def test_a_secret_that_reached_the_model_closes_the_way_out():
    for policy, expected in [({}, "TOOL_DENIED"), (None, "ok")]:
        guard = guard_with(policy)
        session = guard.new_session()
        attempt(session, "read_config", returns={"key": KEY})
        assert codes(session, "send_note", 1, text="hi") == [expected]
        assert attempt(session, "save_note").ok and attempt(guard.new_session(), "send_note").ok


@pytest.mark.parametrize(
    ("scope", "expected"), [("session", [2, 2, 2]), ("agent", [2, 0, 2]), ("global", [2, 0, 0])]
)
def test_the_rate_limit_is_shared_by_its_scope_and_slides(scope, expected, monkeypatch):
    policy = {
        "defaults": {"effect": "allow"},
        "limits": {"max_calls_per_minute": 2, "rate_limit_scope": scope},
    }
    sessions = [Guard(policy).new_session(agent) for agent in "aab"]
    assert [codes(session, "get_x", 3).count("ok") for session in sessions] == expected
    assert attempt(sessions[0], "get_x").error.retryable
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)
    assert attempt(sessions[0], "get_x").ok


def test_a_sync_call_to_an_async_tool_is_refused_before_it_counts():
    async def execute(args):
        return 1

    guard = guard_with()
    with pytest.raises(GuardError, match="arun"):
        guard.run("get_x", {}, execute)
    assert guard.default_session.counters == {}


def test_a_tool_stopped_by_an_inner_refusal_keeps_its_spend_and_is_not_to_be_repeated():
    guard = guard_with(
        {
            "approval": {"tools": ["send_receipt"]},
            "spend": {"tools": {"charge": {"amount_arg": "usd"}}},
        }
    )

    @guard.tool
    def send_receipt() -> None: ...

    @guard.tool
    def charge(usd: int) -> None:
        send_receipt()

    with guard.new_session() as session, pytest.raises(GuardDenied) as caught:
        charge(9)
    error = caught.value
    assert (error.code, error.retryable, session.counters["spend_usd"]) == ("TOOL_DENIED", False, 9)
    assert "'charge' started" in error.cause and "has not run" not in error.cause
    assert error.fix.startswith("Do not repeat")
    assert error.details["inner"]["approvalId"] == guard.approvals()[0].id
    assert (finished(guard)[-1]["outcome"], finished(guard)[-1]["usd"]) == ("error", 9)


@pytest.mark.parametrize("action", ["block", "approve"])
def test_a_tool_whose_model_call_is_refused_keeps_its_spend(action):
    guard = guard_with(
        {
            "content": {"secrets": {"action": action, "stages": ["llm_request"]}},
            "spend": {"tools": {"charge": {"amount_arg": "usd"}}},
        }
    )
    client = guard.wrap(openai.OpenAI(base_url="http://127.0.0.1:9", api_key="dummy"))

    @guard.tool
    def charge(usd: int) -> None:
        client.chat.completions.create(model="m", messages=[{"role": "user", "content": KEY}])

    with guard.new_session() as session, pytest.raises(GuardDenied, match="'charge' started"):
        charge(9)
    assert session.counters["spend_usd"] == 9


def test_a_tool_whose_extra_spend_is_refused_keeps_its_own():
    guard = guard_with(
        {
            "caps": {"per_run": {"spend_usd": 10}},
            "spend": {"tools": {"charge": {"amount_arg": "usd"}}},
        }
    )

    @guard.tool
    def charge(usd: int) -> None:
        guard.spend(5, "fee")

    with guard.new_session() as session, pytest.raises(GuardDenied, match="'charge' started"):
        charge(9)
    assert session.counters["spend_usd"] == 9


@pytest.mark.parametrize("is_async", [False, True])
def test_a_call_that_queues_behind_its_own_tool_gives_up(is_async):
    session = guard_with(turn_timeout=0.05).new_session()

    def inner():
        if is_async:
            return asyncio.run(session.arun("save_in", {}, bool))
        return session.run("save_in", {}, bool)

    def outer(args):
        errors.append(pool.submit(inner).result(10).error)

    errors = []
    with ThreadPoolExecutor(1) as pool:
        assert session.run("save_out", {}, outer).ok
    assert errors[0].retryable and "copy_context" in errors[0].fix
    assert attempt(session, "save_next").ok


def test_a_queue_that_moves_may_take_longer_than_the_timeout():
    session = guard_with(turn_timeout=0.5).new_session()

    async def main():
        calls = (session.arun("save_x", {"id": n}, lambda _: asyncio.sleep(0.1)) for n in range(8))
        return await asyncio.gather(*calls)

    assert all(result.ok for result in asyncio.run(main()))


def test_waiters_that_fill_the_loops_threads_do_not_stop_the_call_they_wait_for():
    session = guard_with(turn_timeout=5).new_session()

    def save(args):
        time.sleep(0.02)

    async def main():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2))
        first = [asyncio.create_task(session.arun("save_x", {"id": n}, save)) for n in (0, 1)]
        await asyncio.sleep(0.005)
        rest = (asyncio.to_thread(session.run, "save_x", {"id": n}, save) for n in range(2, 6))
        return await asyncio.gather(*first, *rest)

    assert all(result.ok for result in asyncio.run(main()))
