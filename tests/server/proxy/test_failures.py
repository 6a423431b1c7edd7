"""Upstreams and clients that misbehave."""

import asyncio
import json
import os
import signal
import socket
from contextlib import AsyncExitStack, asynccontextmanager
from subprocess import PIPE
from urllib.parse import urlsplit

import pytest
from proxying import (
    PROXY,
    Scripted,
    audit,
    names,
    over_http,
    refusal,
    tool,
    until,
    words,
    write_policy,
)

from handrail import load_policy
from handrail.calls.approvers import hash_token
from handrail.server.proxy.http import listening
from handrail.server.proxy.runs import Runs

pytestmark = pytest.mark.anyio


class Wire:
    """A client that writes its own frames."""

    def __init__(self, process):
        self.process = process

    def send(self, method, request_id=None, **params):
        named = {} if request_id is None else {"id": request_id}
        self.write(
            json.dumps({"jsonrpc": "2.0", **named, "method": method, "params": params}).encode()
        )

    def write(self, line):
        self.process.stdin.write(line + b"\r\n")

    async def read(self):
        return json.loads(await asyncio.wait_for(self.process.stdout.readline(), 60))


@asynccontextmanager
async def wire(**variables):
    process = await asyncio.create_subprocess_exec(
        *PROXY, stdin=PIPE, stdout=PIPE, env=os.environ | variables
    )
    try:
        client, me = Wire(process), {"name": "test", "version": "1"}
        client.send("initialize", 0, protocolVersion="2024-11-05", capabilities={}, clientInfo=me)
        assert (await client.read())["result"]["protocolVersion"] == "2024-11-05"
        client.send("notifications/initialized")
        yield client
    finally:
        process.stdin.close()
        await process.wait()


async def test_frames_from_a_client_and_messages_that_pass_intact():
    novel = tool("get_it", novel={"kept": [1]})
    given = {"env": {"GIVEN": "${SOURCE}"}, "args": ["${SOURCE}-${UNSET:-b}"]}
    server = Scripted("server", novel, **given)
    write_policy(server.upstream, proxy={"max_message_bytes": 100_000})
    async with wire(SOURCE="a", KEPT="private") as client:
        for frame, request_id, code in [
            (b"{not json", None, -32700),
            (b"\xff\xfe", None, -32700),
            (b"[" * 50_000, None, -32700),
            (b'{"jsonrpc": "2.0", "id": 7, "method": "ping", "params": {', 7, -32700),
            (b"[]", None, -32600),
            (b'{"jsonrpc": "2.0", "id": [], "method": "ping"}', None, -32600),
            (b'{"jsonrpc": "2.0", "id": "x", "method": 5}', "x", -32600),
            (
                b'{"jsonrpc": "2.0", "id": 8, "method": "x", "params": "%s"}' % (b"x" * 10**6),
                8,
                -32600,
            ),
            (
                b'{"jsonrpc": "2.0", "id": 9, "method": "tools/call", "params": {"name": 1}}',
                9,
                -32602,
            ),
            (b'\xef\xbb\xbf{"jsonrpc": "2.0", "id": 10, "method": "tasks/list"}', 10, -32601),
        ]:
            client.write(b"\n" + frame)
            answer = await client.read()
            assert (answer["id"], answer["error"]["code"]) == (request_id, code)

        client.send("tools/list", 1)
        assert (await client.read())["result"] == {"tools": [novel]}
        client.send("tools/call", 2, name="get_it", arguments={"do": "environment"})
        assert (await client.read())["result"]["content"][0]["text"] == '["a", null, ["a-b"]]'

        notices = [
            {"method": "notifications/tools/list_changed"},
            {"method": "notifications/resources/updated", "params": {"uri": "a://b", "novel": 1}},
            {
                "method": "notifications/message",
                "params": {"level": "info", "data": "ana@shop.org"},
            },
        ]
        server.sends(notices=notices)
        client.send("tools/call", 3, name="get_it", arguments={"do": "wait"})
        notices[2]["params"]["data"] = "[EMAIL_1]"
        assert [await client.read() for _ in notices] == [{"jsonrpc": "2.0", **n} for n in notices]
        client.send("notifications/cancelled", requestId=3)
        await until(lambda: server.got("notifications/cancelled"))
        assert server.journal[-1]["params"]["requestId"] == server.journal[-2]["id"]
    assert audit()[-1]["outcome"] == "cancelled"
    assert client.process.returncode == 0 and not server.alive


@pytest.mark.parametrize("how", ["end of input", signal.SIGTERM, signal.SIGKILL])
async def test_a_client_that_vanishes_leaves_no_process(how):
    """The upstream ignores both its input's end and SIGTERM, and has a child."""
    server = Scripted("server", "save")
    write_policy(server.upstream)
    async with wire() as client:
        client.send("tools/call", 1, name="save", arguments={"do": "freeze"})
        await until(lambda: len(server.pids) == 2)
        assert server.alive == 2
        if how != "end of input":
            client.process.send_signal(how)
    await until(lambda: not server.alive)
    assert audit()[-1].get("outcome") == (None if how == signal.SIGKILL else "cancelled")


@pytest.mark.parametrize(
    ("do", "cause"), [("garble", "not valid JSON"), ("flood", "16,777,216 bytes")]
)
async def test_a_bad_answer_fails_its_own_call_only(do, cause):
    server = Scripted("server", "get_it")
    write_policy(server.upstream)
    async with over_http() as client:
        bystander = asyncio.create_task(client.call_tool("get_it", {"do": "wait"}))
        await until(server.got)
        error = refusal(await client.call_tool("get_it", {"do": do}))
        assert error["code"] == "UPSTREAM_ERROR" and cause in error["cause"]
        assert words(await client.call_tool("get_it", {"do": "banner"})) == "server done"
        assert not bystander.done()
        bystander.cancel()
    assert len(server.pids) == 1 and not server.alive


async def test_a_dead_upstream_is_restarted_and_its_mutation_is_not_repeated():
    server = Scripted("server", "save")
    write_policy(server.upstream)
    async with over_http() as client:
        error = refusal(await client.call_tool("save", {"do": "exit"}))
        assert "stopped before it answered" in error["cause"]
        assert "may or may not" in error["fix"] and not error["retryable"]
        assert words(await client.call_tool("save", {"n": 2})) == "server done"
    assert [call["arguments"] for call in server.got()] == [{"do": "exit"}, {"n": 2}]


async def test_a_hanging_upstream_times_out_and_is_replaced():
    stuck, sound = Scripted("stuck", "get_a", timeout_ms=1000), Scripted("sound", "get_b")
    write_policy(stuck.upstream, sound.upstream)
    async with over_http() as client:
        await names(client)
        hanging = asyncio.create_task(client.call_tool("get_a", {"do": "freeze"}))
        assert words(await client.call_tool("get_b")) == "sound done"
        for result in (await hanging, await client.call_tool("get_a")):
            assert "did not answer within 1 seconds" in refusal(result)["cause"]
        assert words(await client.call_tool("get_a")) == "stuck done"
        await until(lambda: stuck.alive == 1)
    assert not stuck.alive


async def test_dead_and_slow_upstreams_do_not_hold_up_the_others():
    slow, sound, heard = Scripted("slow", "get_a"), Scripted("sound", "get_b"), asyncio.Queue()
    slow.sends(delay=2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        closed = {"name": "closed", "url": f"http://127.0.0.1:{unused.getsockname()[1]}/mcp"}
        missing, quits = (
            {"name": "missing", "command": "./no"},
            {"name": "quits", "command": "false"},
        )
        write_policy(missing, quits, closed, slow.upstream, sound.upstream, proxy={"wait_ms": 500})
        async with over_http(message_handler=heard.put) as client:
            assert await names(client) == ["get_b"]
            assert (await asyncio.wait_for(heard.get(), 20)).method.endswith("tools/list_changed")
            assert await names(client) == ["get_a", "get_b"]
            unknown = refusal(await client.call_tool("get_c"))
            assert "not answered: 'missing', 'quits', 'closed'." in unknown["cause"]


async def test_a_remote_upstream_that_restarts_gets_a_new_session():
    """The upstream is another proxy, which wants the key that this one is given."""
    server = Scripted("server", "save")
    keyed = [{"name": "inner", "key_hash": hash_token("sesame")}]
    inner = load_policy(
        {
            "mode": "enforce",
            "upstreams": [server.upstream],
            "agents": keyed,
            "state": {"dir": "inner"},
        }
    )

    @asynccontextmanager
    async def remote(port):
        """In a task of its own, so that it can end before its client does."""
        url, stop = asyncio.Future(), asyncio.Event()

        async def serve():
            async with listening(
                Runs(inner), list(inner.upstreams), "agent", "127.0.0.1", port
            ) as own:
                url.set_result(own)
                await stop.wait()

        serving = asyncio.create_task(serve())
        yield await url
        stop.set()
        await serving

    async with AsyncExitStack() as first:
        url = await first.enter_async_context(remote(0))
        write_policy({"name": "remote", "url": url, "auth": "sesame"})
        async with over_http() as client:
            assert words(await client.call_tool("save", {"n": 1})) == "server done"
            await first.aclose()
            down = refusal(await client.call_tool("save", {"n": 2}))
            assert "cannot be reached" in down["cause"] and down["retryable"]
            async with remote(urlsplit(url).port):
                assert words(await client.call_tool("save", {"n": 3})) == "server done"
    assert [call["arguments"]["n"] for call in server.got()] == [1, 3]
