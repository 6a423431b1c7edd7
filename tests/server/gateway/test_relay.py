"""Model calls through the gateway, from each real SDK."""

# ruff: noqa: F811
import gzip
import json
import random
import socket
import threading
import time
from contextlib import closing
from pathlib import Path

import openai
import pytest
from formats import FORMATS
from gateways import (  # noqa: F401
    CHAT,
    PROVIDER_KEY,
    Way,
    agents,
    cleanup,
    eventually,
    said,
    serve,
    way,
)
from misshapen import Exchanges
from provider import Provider, chunk, completion, streamed

from handrail import PolicyError, find_block, load_policy, steps
from handrail.calls.caps import Budget
from handrail.engine.reservations import Hold, Reservation, Settlement
from handrail.server.gateway import relay

EMAIL = "ana.silva@example.com"
PII = {"content": {"pii": "redact"}}
PRICE = {"models": {"m": {"input_per_mtok": 1000, "output_per_mtok": 0}}}


def blocks(word, *stages):
    rule = {"id": "word", "action": "block", "stages": stages}
    return {"content": {"rules": [rule | {"detectors": [{"kind": "keywords", "words": [word]}]}]}}


def test_the_provider_sees_placeholders_and_the_client_values(serve, provider, way):
    gateway = serve()
    way.script("I wrote to [EMAIL_1].", {"to": "[EMAIL_1]"})
    answer = way.ask(gateway, f"Write to {EMAIL}")
    assert (answer.text, answer.arguments) == (f"I wrote to {EMAIL}.", [{"to": EMAIL}])
    assert "[EMAIL_1]" in provider.everything and EMAIL not in provider.everything
    assert "dummy-key" in str(provider.received[-1][1])
    assert [entry["outcome"] for entry in gateway.entries("model")] == ["ok"]
    assert EMAIL not in Path(".handrail/audit.jsonl").read_text()


@pytest.mark.parametrize(("stage", "calls"), [("llm_request", 0), ("llm_response", 1)])
def test_a_block_raises_in_each_sdk_and_is_not_retried(serve, provider, way, stage, calls):
    way.script("Some harmless words come first, and then zebra comes.")
    refusal = way.refusal(serve(blocks("zebra", stage)), "Is it a zebra?")
    assert refusal["code"] == "CONTENT_BLOCKED" and find_block(way.error).stage == stage
    assert len(provider.received) == calls and "zebra" not in str(way.received)


def test_a_block_after_the_first_bytes_is_an_error_event(serve, provider, way):
    events, gateway = (
        way.format.reply(True, "word " * 40 + "zebra."),
        serve(blocks("zebra", "llm_response")),
    )
    way.is_streamed = True

    def slowly(_):
        yield from events[:40]
        eventually(lambda: way.received)
        yield from events[40:]

    provider.reply = slowly
    assert way.refusal(gateway)["code"] == "CONTENT_BLOCKED" and way.received


def test_a_provider_that_hangs_up_is_an_error_not_an_ending(serve, provider):
    way = Way(provider, "chat", True)

    def broken(_):
        yield chunk({"content": "So far, so good. "})
        eventually(lambda: way.received)
        raise RuntimeError

    provider.reply = broken
    assert way.refusal(serve())["code"] == "UPSTREAM_ERROR"


@pytest.mark.parametrize("name", FORMATS)
def test_an_agent_key_is_swapped_for_the_providers(serve, provider, name):
    gateway, way = serve({"agents": agents("ana")}), Way(provider, name, False)
    way.script("Hello.")
    assert way.refusal(gateway, key="wrong")["code"] == "UNAUTHENTICATED" and not provider.received
    assert way.ask(gateway, key="ana-key").text == "Hello."
    headers = str(provider.received[-1][1])
    assert PROVIDER_KEY in headers and "ana-key" not in headers
    assert gateway.entries("model")[0]["agent"] == "ana"


def test_a_key_in_the_query_is_not_passed_on(serve, provider):
    path = "/v1beta/models/m:generateContent?key=ana-key&alt=json"
    reply = serve({"agents": agents("ana")}).send(path, {"contents": []}, key=None)
    sent, headers, _ = provider.received[-1]
    assert (reply.status, sent) == (200, "/v1beta/models/m:generateContent?alt=json")
    assert headers["x-goog-api-key"] == PROVIDER_KEY


def test_keys_are_made_and_revoked_while_it_runs(serve, cli):
    def create(name):
        return cli("key", "create", name).stdout.strip()

    first = create("ana")
    gateway = serve()
    second = create("bo")
    assert [gateway.send(CHAT, said(), key).status for key in (first, second, None)] == [
        200,
        200,
        401,
    ]
    cli("key", "revoke", "ana"), cli("key", "revoke", "bo")
    assert gateway.send(CHAT, said(), second).status == 401
    assert serve().send(CHAT, said(), None).status == 401
    renewed = create("ana")
    assert [gateway.send(CHAT, said(), key).status for key in (first, renewed)] == [401, 200]


def test_without_agent_keys_it_serves_only_loopback_and_lends_no_key(serve, provider):
    gateway = serve({"agents": [{"name": "keyless"}]})
    for headers in (
        {"host": "page.example"},
        {"origin": "https://page.example"},
        {"origin": "null"},
    ):
        assert gateway.send(CHAT, said(), headers=headers).status == 403
    assert gateway.send(CHAT, said(), "hrk_made_later").status == 401 and not provider.received
    assert [gateway.send(CHAT, said(), key).status for key in (None, "own")] == [200, 200]
    assert all(PROVIDER_KEY not in str(headers) for _, headers, _ in provider.received)


def test_each_agent_has_its_own_cap_and_the_sdk_does_not_retry(serve, provider):
    capped = agents("ana", caps={"per_day": {"spend_usd": 1.01}}) + agents("bo")
    gateway = serve({"agents": capped, "spend": PRICE})
    client = gateway.client(key="ana-key")
    client.chat.completions.create(**said())
    with pytest.raises(openai.RateLimitError) as caught:
        client.chat.completions.create(**said())
    assert caught.value.code == "CAP_EXCEEDED" and len(gateway.entries("model")) == 2
    assert gateway.send(CHAT, said(), "bo-key").status == 200


def test_a_run_header_gives_a_cap_of_its_own(serve):
    gateway = serve({"caps": {"per_run": {"spend_usd": 1}}, "spend": PRICE})
    runs = (None, None, "a", "a", "b", "x" * 200)
    assert [gateway.send(CHAT, said(), run=r).status for r in runs] == [
        200,
        429,
        200,
        429,
        200,
        400,
    ]


def test_a_kill_stops_every_route_to_the_provider(serve, provider):
    gateway = serve()
    gateway.operator.halt("drill")
    assert {gateway.send(CHAT, said()).code, gateway.send("/v1/models").code} == {"KILLED"}
    assert not provider.received
    gateway.operator.resume()
    assert gateway.send(CHAT, said()).status == gateway.send("/v1/models").status == 200


def test_named_upstreams_are_chosen_by_path_within_the_agents_scope(serve, provider):
    with Provider() as other:
        upstreams = {"one": {"url": f"{provider.url}/v1"}, "two": {"url": f"{other.url}/api/"}}
        known = agents("ana", upstreams=["one"]) + agents("bo")
        gateway = serve({"gateway": {"upstreams": upstreams}, "agents": known}, None)
        paths = (f"/one{CHAT}", "/one/chat/completions", f"/two{CHAT}", CHAT)
        assert [gateway.send(p, said(), "ana-key").status for p in paths] == [200, 200, 403, 404]
        assert gateway.send(f"/two{CHAT}", said(), "bo-key").status == 200
        assert [path for path, *_ in provider.received + other.received] == [
            CHAT,
            CHAT,
            f"/api{CHAT}",
        ]


def test_nothing_in_a_request_moves_the_upstream(serve, provider):
    gateway = serve({"agents": agents("ana"), "passthrough": {"routes": ["/open/*"]}})
    with Provider() as other:
        host = other.url.removeprefix("http://")
        headers = {"host": host, "x-forwarded-host": host, "openai-project": "p", "cookie": "a=b"}
        for path in (CHAT, f"{other.url}{CHAT}", f"/@{host}{CHAT}"):
            gateway.send(path, said(base_url=other.url), "ana-key", headers=headers)
        assert len(provider.received) == 3
        for _, sent, _ in provider.received:
            assert f"http://{sent['host']}" == provider.url and not any(
                map(sent.get, list(headers)[1:])
            )
        for path in (
            f"//{host}{CHAT}",
            "/open/../v1/files",
            "/open/%2e%2e/x",
            "/v1/files%3F/responses",
        ):
            assert gateway.send(path, said(), "ana-key").status == 404
        provider.status = 307
        assert gateway.send(CHAT, said(), "ana-key").status == 502
        assert not other.received and len(provider.received) == 4


@pytest.mark.parametrize(
    "upstreams",
    [
        {"a": {"url": "file:///etc"}},
        {"a": {"url": "http://user:password@127.0.0.1"}},
        {"a": {"url": "http://127.0.0.1:port"}},
        {"a": {"url": "http://127.0.0.1", "key_env": "sk-pasted-by-mistake"}},
        {"v1": {"url": "http://127.0.0.1"}},
    ],
)
def test_a_bad_upstream_is_refused_without_being_quoted(upstreams):
    with pytest.raises(PolicyError, match=r"gateway\.upstreams") as caught:
        load_policy({"gateway": {"upstreams": upstreams}})
    assert "password" not in str(caught.value) and "sk-pasted" not in str(caught.value)


def test_routes_that_cannot_be_read_pass_only_if_listed(serve, provider):
    gateway = serve({"passthrough": {"routes": ["/v1/images/*"]}})
    assert gateway.send("/v1/files", b"raw").code == "UNSUPPORTED_ROUTE"
    assert gateway.send("/v1/models", headers={"upgrade": "websocket"}).status == 404
    assert gateway.send("/v1/images/edits", b"raw").json == completion("Hello.")
    assert provider.everything == "raw"


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"{", {}, 400),
        (b"[]", {}, 400),
        (b'{"messages": "\xff"}', {}, 400),
        (b'{"messages": 7, "text": 7, "tool": 7}', {}, 400),
        (b'{"a":' * 100 + b'"x"' + b"}" * 100, {}, 400),
        (b'{"a":' + b"[" * 200_000, {}, 400),
        (b'{"text": "", "metadata": [' + b"{}," * 600_000 + b"1]}", {}, 400),
        (b"not gzip", {"content-encoding": "gzip"}, 400),
        (b"", {"content-length": str(1 << 30)}, 413),
        ("bomb", {"content-encoding": "gzip"}, 413),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_bodies_get_a_4xx(serve, provider, body, headers, status):
    gateway = serve()
    body = gzip.compress(b" " * (40 << 20), 1) if body == "bomb" else body
    for path in (CHAT, "/v1/scan", "/v1/decide"):
        assert gateway.send(path, body, headers=headers).status == status
    assert not provider.received and gateway.send(CHAT, said()).status == 200


def test_a_refused_compressed_body_is_not_read_for_long(serve):
    with socket.create_connection(("127.0.0.1", serve().port), timeout=8) as connection:
        head = "POST /v1/files HTTP/1.1\r\nhost: localhost\r\ncontent-encoding: gzip\r\n"
        connection.sendall(f"{head}content-length: 999\r\n\r\n".encode())
        assert connection.makefile("rb").read().startswith(b"HTTP/1.1 404")


def test_marks_inside_text_do_not_count_as_values(serve):
    assert serve({}).send(CHAT, said('\\",[{' * 400_000)).status == 200


def test_compressed_and_large_bodies_are_read(serve, provider):
    provider.reply = completion("word " * 30_000 + "[EMAIL_1]")
    body = gzip.compress(json.dumps(said("word " * 30_000 + EMAIL)).encode("utf-8-sig"))
    reply = serve().send(CHAT, body, run="r", headers={"content-encoding": "gzip"})
    assert EMAIL not in provider.everything and EMAIL.encode() in reply.data


def test_a_providers_failures_keep_their_status_and_hide_its_key(serve, provider):
    gateway = serve({"agents": agents("ana")})
    provider.status, provider.reply = 401, {"error": {"message": f"Bad key {PROVIDER_KEY}"}}
    reply = gateway.send(CHAT, said(), "ana-key")
    assert (
        reply.status == 401 and b"Bad key" in reply.data and PROVIDER_KEY.encode() not in reply.data
    )
    provider.status, provider.reply = 200, b"<html>"
    assert gateway.send(CHAT, said(), "ana-key").status == 502


def test_an_unreachable_provider_costs_nothing(serve):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        gateway = serve({"spend": PRICE}, f"http://127.0.0.1:{closed.getsockname()[1]}")
        reply = gateway.send(CHAT, said())
    assert (reply.status, reply.headers["x-should-retry"]) == (502, "true")
    assert gateway.entries("model")[0]["usd"] == 0


def test_a_slow_reader_holds_back_only_its_own_provider(serve, provider):
    gateway, written = serve(PII), []

    def reply(body):
        if body["model"] == "endless":
            return (written.append(1) or chunk({"content": "word " * 2000}) for _ in range(20_000))
        return streamed("Hello there.")

    def has_stopped():
        before = len(written)
        time.sleep(0.3)
        return 0 < before == len(written)

    provider.reply = reply
    with closing(gateway.begin(CHAT, said(model="endless", stream=True))):
        eventually(has_stopped)
        assert gateway.send(CHAT, said(stream=True)).data.endswith(b"[DONE]\n\n")
        assert len(written) < 5000
    assert provider.hung_up.wait(10)
    eventually(lambda: [e["outcome"] for e in gateway.entries("model")] == ["ok", "cancelled"])


def test_others_are_served_during_a_large_scan(serve, monkeypatch):
    from handrail.content.reader import Reader

    gateway, read = serve(PII), Reader.read
    has_begun, may_end = threading.Event(), threading.Event()

    def long_read(self, segment):
        if len(segment.text) > 100_000:
            has_begun.set()
            assert may_end.wait(20)
        return read(self, segment)

    monkeypatch.setattr(Reader, "read", long_read)
    with closing(gateway.begin(CHAT, said("word " * 50_000))) as large:
        assert has_begun.wait(20) and gateway.send(CHAT, said()).status == 200
        may_end.set()
        assert large.getresponse().status == 200


@pytest.mark.parametrize("has_keys", [False, True])
def test_held_history_goes_on_elsewhere_for_its_own_caller_alone(serve, provider, has_keys):
    policy = PII | ({"agents": agents("ana", "bo")} if has_keys else {})
    first, second = serve(policy), serve(policy)
    provider.reply = FORMATS["responses"]().reply(False, "It is [EMAIL_1].")
    first.client(key="ana-key").responses.create(model="m", input=f"I am {EMAIL}")
    again = {"model": "m", "input": "Who am I?", "previous_response_id": "resp_1"}
    other = second.send("/v1/responses", again, "bo-key")
    assert EMAIL.encode() not in other.data and other.status == (403 if has_keys else 200)
    if has_keys:
        references = [{"type": "item_reference", "id": name} for name in ("own", "msg_1")]
        assert second.send("/v1/responses", {"input": references}, "bo-key").status == 403
    assert second.client(key="ana-key").responses.create(**again).output_text == f"It is {EMAIL}."
    assert all(EMAIL.encode() not in file.read_bytes() for file in Path(".handrail").iterdir())


def test_a_run_keeps_its_placeholders_from_other_callers(serve, provider):
    gateway = serve(PII)
    provider.reply = completion("[EMAIL_1]")
    gateway.send(CHAT, said(EMAIL), "ana", "ticket")
    for key, run in (("ana", "ticket"), ("bo", "ticket"), ("ana", "other"), ("ana", None)):
        is_shown = EMAIL.encode() in gateway.send(CHAT, said(), key, run).data
        assert is_shown == ((key, run) == ("ana", "ticket"))


def test_being_refused_a_conversation_does_not_take_it_over(serve, provider):
    gateway, body = serve({"agents": agents("ana", "bo")}), {"input": "Hi", "conversation": "c"}
    provider.reply = FORMATS["responses"]().reply(False, "Hello.")
    keys = ("ana-key", "bo-key", "bo-key", "ana-key")
    assert [gateway.send("/v1/responses", body, key).status for key in keys] == [200, 403, 403, 200]


@pytest.mark.parametrize("name", Way.TOOLS)
def test_each_sdk_ignores_the_heartbeat_while_a_call_is_held_back(
    serve, provider, monkeypatch, name
):
    monkeypatch.setattr(relay, "_LONGEST_SILENCE_S", -1)
    monkeypatch.setattr(relay, "_CHUNK_BYTES", 40)
    way = Way(provider, name, True)
    way.script("Here goes.", {"n": 1})
    assert way.ask(serve())[:2] == ("Here goes.", [{"n": 1}])


def test_a_silent_provider_times_out(serve, provider):
    gateway = serve({"gateway": {"upstreams": {"a": {"url": provider.url, "timeout_s": 1}}}}, None)
    provider.reply = lambda _: provider.hung_up.wait(3) or completion("Late.")
    assert gateway.send(CHAT, said()).code == "UPSTREAM_TIMEOUT"


def test_the_environments_proxy_is_used(serve, provider, monkeypatch):
    with Provider() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "elsewhere.invalid")
        assert serve().send(CHAT, said()).status == 200
        assert proxy.received[0][0] == provider.url + CHAT and not provider.received


@pytest.mark.parametrize(
    "headers", [{"origin": "http://localhost:3000"}, {"sec-fetch-site": "cross-site"}]
)
def test_no_web_page_can_use_or_read_a_gateway_without_keys(serve, provider, headers):
    gateway = serve()
    for path, body in ((CHAT, said()), ("/v1/models", None), ("/metrics", None)):
        assert gateway.send(path, body, headers=headers).status == 403
    assert gateway.send("/metrics", headers={"host": "page.example"}).status == 403
    assert not provider.received
    assert gateway.send(CHAT, said(), headers={"sec-fetch-mode": "cors"}).status == 200


def test_callers_who_share_one_of_two_credentials_stay_apart(serve, provider):
    gateway = serve(PII)
    provider.reply = completion("[EMAIL_1]")

    def send(text, key):
        return gateway.send(CHAT, said(text), "shared", "run", {"x-api-key": key})

    send(EMAIL, "ana")
    assert [EMAIL.encode() in send("Hi", key).data for key in ("bo", "ana")] == [False, True]
    assert send("Hi", "hrk_made_later").status == 401


def test_a_request_cannot_have_the_provider_read_it_another_way(serve, provider):
    path = f"{CHAT}?$httpMethod=DELETE&%24userProject=p&access_token=t&api-version=1"
    headers = {"content-type": "application/json; charset=utf-7"}
    serve({"agents": agents("ana")}).send(path, said(), "ana-key", headers=headers)
    sent, headers, _ = provider.received[-1]
    assert (sent, headers["content-type"]) == (f"{CHAT}?api-version=1", "application/json")


def test_a_gemini_stream_that_could_not_be_read_is_not_paid_for(serve, provider):
    reply = serve().send("/v1beta/models/m:streamGenerateContent", {"contents": []})
    assert "alt=sse" in reply.json["error"]["message"] and not provider.received


def test_the_providers_key_is_hidden_in_any_reply(serve, provider):
    gateway, error = serve({"agents": agents("ana")}), {"error": {"message": PROVIDER_KEY}}
    for provider.reply in (error, [error]):
        assert b"[the provider's key]" in gateway.send(CHAT, said(), "ana-key").data


def test_signed_thinking_goes_back_through_any_worker_for_its_own_agent(serve, provider):
    policy = PII | {"agents": agents("ana", "bo")}
    first, second = serve(policy), serve(policy)
    for is_streamed in (False, True):
        way = Way(provider, "anthropic", is_streamed)
        thought = {"type": "thinking", "thinking": f"{is_streamed} {EMAIL}?", "signature": "c2ln"}
        way.script("Hello.", more=[thought])
        way.ask(first, key="ana-key")
        turn = {"role": "assistant", "content": [thought, {"type": "text", "text": "Hello."}]}
        for key in ("bo-key", "ana-key"):
            provider.reply = way.format.reply(False, "Fine.")
            second.send("/v1/messages", {"messages": [turn]}, key)
            assert (thought in provider.last["messages"][0]["content"]) == (key == "ana-key")


def test_what_one_agent_stores_with_the_provider_is_refused_to_another(serve, provider):
    routes = {"routes": ["/v1/files*", "/v1/batches", "/v1/responses/*"], "media": True}
    gateway = serve({"agents": agents("ana", "bo"), "passthrough": routes})
    provider.reply = {"id": "file-1"}
    assert gateway.send("/v1/files", b"raw", "ana-key").json == {"id": "file-1"}
    provider.reply = FORMATS["responses"]().reply(False, "Hello.")
    gateway.send("/v1/responses", {"input": "Hi"}, "ana-key")
    part = {"type": "input_file", "file_id": "file-1"}
    uses = [
        ("/v1/files/file-1/content", None),
        ("/v1/responses/resp_1", None),
        ("/v1/batches", rb'{"input_file_id" : "fil\u0065-1"}'),
        ("/v1/responses", {"input": [{"role": "user", "content": [part]}]}),
        ("/v1/responses", {"input": "Hi", "tools": [{"container": {"file_ids": ["a", "file-1"]}}]}),
        ("/v1beta/models/m:generateContent", {"x": {"fileUri": "https://a.example/files/file-1"}}),
    ]
    assert {gateway.send(*use, "bo-key").status for use in uses} == {403}
    assert len(provider.received) == 2
    assert {gateway.send(*use, "ana-key").status for use in uses} == {200}
    assert gateway.send("/v1/files/the-operators/content", None, "bo-key").status == 200


def test_a_client_that_leaves_at_the_last_word_pays_the_providers_count(
    serve, provider, monkeypatch
):
    monkeypatch.setattr(relay, "_WAIT_FOR_USAGE_S", 20)
    gateway, has_left = serve({"spend": PRICE}), threading.Event()
    *words, usage, done = FORMATS["chat"]().reply(True, "Hello.")

    def reply(_):
        yield from words
        has_left.wait(20)
        for event in (b":\n\n", b":\n\n", usage, done):
            time.sleep(0.05)
            yield event

    provider.reply = reply
    with closing(gateway.begin(CHAT, said(stream=True))) as connection:
        connection.getresponse().close()
    has_left.set()
    (entry,) = eventually(lambda: gateway.entries("model"))
    assert (entry["outcome"], entry["usd"]) == ("cancelled", 1)


def test_calls_are_not_counted_for_a_client_that_has_gone(serve, provider, way):
    gateway, has_left = serve({"spend": PRICE}), threading.Event()
    way.script("Here goes.", {"n": 1})
    reply, provider.reply = provider.reply, lambda _: has_left.wait(20) and reply
    with closing(gateway.begin(way.format.path, {"model": "m"})):
        eventually(lambda: provider.received)
    gateway.send("/healthz")
    has_left.set()
    (entry,) = eventually(lambda: gateway.entries("model"))
    assert entry["outcome"] == "cancelled" and entry["usd"] > 0 and not gateway.entries("call")


@pytest.mark.parametrize("limit", [2000.0, "2000", 10**400], ids=["float", "text", "huge"])
def test_an_output_limit_is_reserved_however_it_is_written(serve, provider, limit):
    price = {"models": {"m": {"input_per_mtok": 0, "output_per_mtok": 1000}}}
    gateway = serve({"caps": {"per_day": {"spend_usd": 5}}, "spend": price})
    assert gateway.send(CHAT, said(max_tokens=limit, n=3.0)).code == "CAP_EXCEEDED"


def test_misshapen_requests_and_replies_work_or_get_a_clear_error(tmp_path):
    with closing(Exchanges(tmp_path)) as exchanges:
        for seed in range(200):
            exchanges.try_one(random.Random(seed).randrange)


@pytest.mark.parametrize("name", ["chat", "responses", "anthropic"])
def test_a_stream_cut_short_pays_for_the_arguments_that_had_arrived(serve, provider, name):
    gateway = serve({"spend": {"models": {"m": {"input_per_mtok": 0, "output_per_mtok": 1000}}}})
    way = Way(provider, name, True)
    provider.reply = way.format.reply(True, "", {"text": "word " * 120})[:-20]
    gateway.send(way.format.path, {"model": "m", "stream": True})
    assert gateway.entries("model")[0]["usd"] > 0.15


def test_of_charges_that_come_together_those_that_fit_pass(serve):
    engine = serve({}).service.engine
    budget, run_id = Budget({}, {"spend_usd": 3}), engine.conversation("ana", "r").id
    holds = [
        Hold(Reservation(f"res_{n}", run_id, "m", usd, time.time(), False), budget, False)
        for n, usd in enumerate((2, 2, 1, 1))
    ]
    refusals = steps.run(engine.charge(holds))
    assert [refusal is None for refusal in refusals] == [True, False, True, False]
    # The second time, as after a commit whose answer was lost, it changes nothing.
    for _ in range(2):
        steps.run(engine.charge([Settlement(holds[0].reservation, 0.5)]))
    status = steps.run(engine.operator.status())
    assert (status.today, [own.id for own in status.reservations]) == (
        {"spend_usd": 1.5},
        ["res_2"],
    )
