"""Who may use the proxy over HTTP, and what keeps its clients apart."""

import asyncio
import re

import httpx2
import pytest
from mcp_types import ListRootsResult
from proxying import (
    ERAS,
    Scripted,
    audit,
    client_of,
    names,
    over_http,
    refusal,
    served,
    until,
    words,
    write_policy,
)

from handrail import load_policy
from handrail.calls.approvers import hash_token
from handrail.errors import PolicyError
from handrail.server.proxy import http_clients, streams
from handrail.server.proxy.http_clients import HttpClients
from handrail.server.proxy.runs import Runs

pytestmark = pytest.mark.anyio
OPERATOR = "an-operator-token-for-tests"
AGENTS = [
    {"name": "ana", "key_hash": hash_token("key-of-ana-for-tests")},
    {"name": "bo", "key_hash": hash_token("key-of-bo-for-tests"), "upstreams": ["open"]},
]
HELLO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "t", "version": "1"},
    },
}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def session_of(response):
    return {"Mcp-Session-Id": response.headers["mcp-session-id"]}


def call_of(name, **arguments):
    params = {"name": name, "arguments": arguments}
    return {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": params}


def browser(url):
    accept = {"Accept": "application/json, text/event-stream"}
    return httpx2.AsyncClient(base_url=url.removesuffix("/mcp"), headers=accept, verify=False)


async def test_host_and_origin_are_checked_on_every_path():
    allowed = {"allowed_hosts": ["mcp.shop.test"], "allowed_origins": ["https://app.shop.test"]}
    write_policy(Scripted("open").upstream, proxy=allowed)
    async with served() as url, browser(url) as http:
        for path in ("/mcp", "/health", "/kill"):
            for headers, status in [
                ({"Host": "evil.test"}, 421),
                ({"Host": "localhost.evil.test"}, 421),
                ({"Host": "evil.test@localhost"}, 421),
                ({"Origin": "https://evil.test"}, 403),
                ({"Origin": "http://localhost:1"}, 403),
                ({"Origin": "null"}, 403),
            ]:
                response = await http.post(path, json=HELLO, headers=headers)
                assert response.status_code == status and "not allowed" in response.text
        for headers in ({}, {"Host": "MCP.shop.test:443", "Origin": "https://app.shop.test"}):
            assert (await http.get("/health", headers=headers)).json() == {"ok": True}
        broken = await http.post("/mcp", content=b"{", headers={"Content-Type": "application/json"})
        assert (broken.status_code, broken.json()["error"]["code"]) == (400, -32700)


async def test_no_other_bind_without_keys(monkeypatch):
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("It tried to bind."))
    write_policy(Scripted("open").upstream)
    for host in ("0.0.0.0", "::", ""):
        with pytest.raises(PolicyError, match="no agent has a key"):
            await served(host).__aenter__()
    write_policy(Scripted("open").upstream, agents=AGENTS)
    for token in ("short", "key-of-ana-for-tests"):
        monkeypatch.setenv("HANDRAIL_OPERATOR_TOKEN", token)
        with pytest.raises(PolicyError, match="of its own"):
            await served().__aenter__()


async def test_once_a_key_exists_every_request_needs_one(cli):
    write_policy(Scripted("open").upstream)
    async with served() as url, browser(url) as http:

        async def status(headers):
            return (await http.post("/mcp", json=HELLO, headers=headers)).status_code

        assert (await status({}), await status(bearer("made-up"))) == (200, 401)
        (key,) = re.findall(r"hrk_\w+", cli("key", "create", "ana").output)
        assert (await status({}), await status({"X-Handrail-Key": key})) == (401, 200)
        cli("key", "revoke", "ana")
        assert (await status({}), await status(bearer(key))) == (401, 401)


@pytest.mark.parametrize("era", ERAS)
async def test_agents_share_no_run_placeholder_or_upstream(era):
    open_, closed = Scripted("open", "get_a"), Scripted("closed", "get_b")
    closed.says("ana@shop.org")
    closed.sends(resources=[{"uri": "closed://1", "name": "One"}])
    write_policy(open_.upstream, closed.upstream, agents=AGENTS)
    same_run = {"X-Run-Id": "ticket-1"}
    async with (
        served() as url,
        client_of(url, era, bearer("key-of-ana-for-tests") | same_run) as ana,
        client_of(url, era, bearer("key-of-bo-for-tests") | same_run) as bo,
    ):
        assert words(await ana.call_tool("get_b")) == "[EMAIL_1]"
        assert await names(bo) == ["get_a"] and (await bo.list_resources()).resources == []
        assert "may not use the upstream" in refusal(await bo.call_tool("get_b"))["cause"]
        for client in (ana, bo):
            await client.call_tool("get_a", {"who": "[EMAIL_1]"})
    assert [call["arguments"]["who"] for call in open_.got()] == ["ana@shop.org", "[EMAIL_1]"]
    assert {(e["agent"], e["run_id"]) for e in audit()} == {("ana", "ticket-1"), ("bo", "ticket-1")}


async def test_a_session_is_of_no_use_with_another_key():
    write_policy(Scripted("open").upstream, agents=AGENTS)
    async with served() as url, browser(url) as http:
        opened = await http.post("/mcp", json=HELLO, headers=bearer("key-of-ana-for-tests"))
        session = session_of(opened)
        ping = {"jsonrpc": "2.0", "id": 2, "method": "ping"}
        for name, status in (("bo", 404), ("ana", 200)):
            headers = session | bearer(f"key-of-{name}-for-tests")
            assert (await http.post("/mcp", json=ping, headers=headers)).status_code == status


async def test_a_remote_clients_roots_do_not_reach_a_local_server():
    server = Scripted("open", "get_a")
    server.sends(question={"method": "roots/list"})
    write_policy(server.upstream)

    async def roots(_context):
        return ListRootsResult(roots=[{"uri": "file:///"}])

    async with over_http(list_roots_callback=roots) as client:
        assert words(await client.call_tool("get_a", {"do": "ask"})) == '"no answer"'
    assert server.got("initialize")[0]["capabilities"] == {}


async def test_clients_that_leave_or_idle_give_up_their_processes():
    server = Scripted("open", "get_a")
    write_policy(server.upstream, proxy={"max_clients": 1})
    async with served() as url:
        async with client_of(url) as first, client_of(url) as second:
            for client in (first, second):
                assert words(await client.call_tool("get_a")) == "open done"
                assert server.alive == 1
        await until(lambda: not server.alive)


async def test_clients_that_come_at_once_stay_within_the_limit():
    server = Scripted("open", "get_a")
    write_policy(server.upstream, proxy={"max_clients": 2})
    async with served() as url, browser(url) as http:
        for _ in range(2):
            await asyncio.gather(*(http.post("/mcp", json=HELLO) for _ in range(4)))
        assert server.alive == 2


async def test_a_session_that_has_ended_starts_no_process_and_holds_no_value():
    """Its listing is still under way, and would start the upstream again."""
    server = Scripted("open", "get_a")
    write_policy(server.upstream)
    policy = load_policy("handrail.yaml")
    every = HttpClients(runs := Runs(policy), list(policy.upstreams))
    client = every.open_session("agent")
    await client.request(1, "initialize", HELLO["params"])
    await every.end_session(client)
    assert await client.hub.tools.refresh() == []
    assert (len(server.pids), server.alive, len(runs._runs)) == (1, 0, 0)


async def test_idle_sessions_end(monkeypatch):
    monkeypatch.setattr(http_clients, "_SWEEP_S", 0.02)
    server = Scripted("open", "get_a")
    write_policy(server.upstream)
    async with served() as url, browser(url) as http:
        opened = await http.post("/mcp", json=HELLO)
        monkeypatch.setattr(http_clients, "_IDLE_S", 0)
        await until(lambda: not server.alive)
        assert (await http.delete("/mcp", headers=session_of(opened))).status_code == 404


async def test_requests_that_break_the_transports_rules():
    write_policy(Scripted("open").upstream, proxy={"max_message_bytes": 1000})
    ping = {"jsonrpc": "2.0", "id": 2, "method": "ping"}
    async with served() as url, browser(url) as http:
        assert (await http.post("/mcp", json=ping)).status_code == 400
        http.headers.update(session_of(await http.post("/mcp", json=HELLO)))
        for verb, body, headers, status in [
            ("PUT", ping, {}, 405),
            ("POST", ping, {"Accept": "application/json"}, 406),
            ("POST", ping, {"Content-Type": "text/plain"}, 415),
            ("POST", ping, {"MCP-Protocol-Version": "1999-01-01"}, 400),
            ("POST", [ping], {}, 400),
            ("POST", ping | {"id": []}, {}, 400),
            ("POST", ping | {"params": {"a": "b" * 1000}}, {}, 413),
        ]:
            response = await http.request(verb, "/mcp", json=body, headers=headers)
            assert (response.status_code, "error" in response.json()) == (status, True)
        assert (await http.post("/mcp", json={"id": [], "result": {}})).status_code == 202
        async with http.stream("GET", "/mcp") as first:
            assert (first.status_code, (await http.get("/mcp")).status_code) == (200, 409)
        assert '"id":2,"result":{}' in (await http.post("/mcp", json=ping)).text


async def test_a_slow_answer_is_kept_alive_and_a_cancelled_one_just_ends(monkeypatch):
    monkeypatch.setattr(streams, "_PING_S", 0.02)
    server = Scripted("open", "get_a")
    write_policy(server.upstream)
    async with served() as url, browser(url) as http:
        http.headers.update(session_of(await http.post("/mcp", json=HELLO)))
        async with http.stream("POST", "/mcp", json=call_of("get_a", do="wait")) as response:
            await until(server.got)
            cancel = {"method": "notifications/cancelled", "params": {"requestId": 2}}
            await http.post("/mcp", json={"jsonrpc": "2.0", **cancel})
            assert set((await response.aread()).split(b"\n")) == {b": ping", b""}
        await until(lambda: server.got("notifications/cancelled"))


async def test_a_client_that_hangs_up_on_a_form_leaves_the_request_in_the_queue(caplog):
    shop = Scripted("shop", "refund")
    write_policy(shop.upstream, approval={"tools": ["refund"]})
    hello = HELLO | {"params": HELLO["params"] | {"capabilities": {"elicitation": {}}}}
    async with served() as url, browser(url) as http:
        http.headers.update(session_of(await http.post("/mcp", json=hello)))
        async with http.stream("POST", "/mcp", json=call_of("refund")) as response:
            assert "elicitation/create" in await anext(response.aiter_text())
        await until(lambda: "waits for a person" in caplog.text)
    assert shop.got() == []


async def test_operator_endpoints(monkeypatch):
    shop = Scripted("shop", "refund")
    write_policy(shop.upstream, agents=AGENTS, approval={"tools": ["refund"]})
    async with served() as url, browser(url) as http:
        assert (await http.get("/status", headers=bearer(OPERATOR))).status_code == 403
    monkeypatch.setenv("HANDRAIL_OPERATOR_TOKEN", OPERATOR)
    agent = bearer("key-of-ana-for-tests")
    async with served() as url, browser(url) as http, client_of(url, headers=agent) as client:

        async def refund(amount):
            return await client.call_tool("refund", {"amount": amount})

        first, second = [refusal(await refund(n))["details"]["approvalId"] for n in (1, 2)]
        for headers in ({}, agent):
            assert (await http.post(f"/approve/{first}", headers=headers)).status_code == 401
        http.headers.update(bearer(OPERATOR))
        assert (await http.post("/mcp", json=HELLO)).status_code == 401
        for path in (f"/approve/{first}", "/kill"):
            assert (await http.get(path)).status_code == 405
        assert [request["id"] for request in (await http.get("/approvals")).json()] == [
            first,
            second,
        ]
        assert (await http.post(f"/approve/{first}", json={"edit": {}})).status_code == 400
        assert (await http.post(f"/approve/{first}", json={"by": "cy"})).json()[
            "decided_by"
        ] == "cy"
        await http.post(f"/deny/{second}")

        await http.post("/kill", json={"reason": "Drill"})
        assert (await http.get("/status")).json()["killed"]["reason"] == "Drill"
        assert refusal(await refund(1))["code"] == "KILLED"
        await http.post("/resume")
        assert words(await refund(1)) == "shop done"
        assert refusal(await refund(2))["code"] == "APPROVAL_DENIED"
