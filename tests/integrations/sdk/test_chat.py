import asyncio
import itertools
import json
import logging
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import httpx2
import openai
import pytest
from calling import finished
from provider import chunk, completion, pieces, streamed, tool_call
from samples import EMAIL, INJECTION, KEY, OTHER_EMAIL, SSN

from handrail import Guard, GuardError, GuardrailCheckFailedError, GuardrailTripwireError, Rule
from handrail.detect import CustomDetector


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def result_of(name, content, arguments=None):
    return [
        {"role": "assistant", "tool_calls": [tool_call(name, arguments or {})]},
        {"role": "tool", "tool_call_id": "call_1", "content": content},
    ]


@pytest.fixture(params=itertools.product(["sync", "async"], ["whole", "streamed"]), ids="-".join)
def ask(request, provider):
    """Sends messages in one of the four ways, and returns the reply's message."""
    is_async, is_streamed = request.param[0] == "async", request.param[1] == "streamed"

    async def send_async(guard, options):
        async with guard.wrap(provider.client(openai.AsyncOpenAI)) as client:
            if not is_streamed:
                return await client.chat.completions.create(**options)
            async with client.chat.completions.stream(**options) as stream:
                return await stream.get_final_completion()

    def send(guard, options):
        with guard.wrap(provider.client()) as client:
            if not is_streamed:
                return client.chat.completions.create(**options)
            with client.chat.completions.stream(**options) as stream:
                return stream.get_final_completion()

    def ask(guard, messages, answer="Done.", calls=(), **options):
        provider.reply = (streamed if is_streamed else completion)(answer, calls)
        options |= {"model": "m", "messages": messages}
        reply = asyncio.run(send_async(guard, options)) if is_async else send(guard, options)
        return reply.choices[0].message

    return ask


def test_the_model_sees_placeholders_and_the_caller_sees_values(ask, provider):
    messages = [user(f"I am {EMAIL}")]
    calls = [
        tool_call("send_invoice", {"to": ["[EMAIL_1]"], "cc": {"deep": ["[EMAIL_1]", "[EMAIL_9]"]}})
    ]
    message = ask(Guard(), messages, f"Hi [EMAIL_1], try made@up.example or {KEY}", calls)
    assert provider.last["messages"] == [user("I am [EMAIL_1]")]
    assert message.content == f"Hi {EMAIL}, try made@up.example or [REDACTED_OPENAI_KEY_1]"
    assert json.loads(message.tool_calls[0].function.arguments) == {
        "to": [EMAIL],
        "cc": {"deep": [EMAIL, "[EMAIL_9]"]},
    }
    assert messages == [user(f"I am {EMAIL}")]


def test_placeholders_stay_stable_as_history_grows(ask, provider):
    history = [
        user(EMAIL),
        *result_of("find", f"also {OTHER_EMAIL}", {"email": EMAIL}),
        user(f"{OTHER_EMAIL} {EMAIL}"),
    ]
    ask(Guard(), history)
    sent = provider.last["messages"]
    assert [message.get("content") for message in sent] == [
        "[EMAIL_1]",
        None,
        "also [EMAIL_2]",
        "[EMAIL_2] [EMAIL_1]",
    ]
    assert json.loads(sent[1]["tool_calls"][0]["function"]["arguments"]) == {"email": "[EMAIL_1]"}


def test_a_restored_value_does_not_leak_once_its_label_is_gone(ask, provider):
    ask(
        Guard(),
        [
            user("phone: 467 3395"),
            assistant("Noted 467 3395."),
            *result_of("f", "ok 467 3395"),
            user("Thanks"),
        ],
    )
    assert "3395" not in provider.everything


def test_no_field_of_the_request_carries_a_value(provider):
    arguments = {
        EMAIL: 1,
        "card": 4111111111111111,
        "password": "Plum7-Kettle",
        "note": f"a\n{EMAIL}",
    }
    Guard().wrap(provider.client()).chat.completions.create(
        model="m",
        messages=[
            {"role": "developer", "content": [{"type": "text", "text": EMAIL}]},
            {"role": "user", "name": EMAIL, "content": f"SSN {SSN}"},
            {
                "role": "assistant",
                "refusal": EMAIL,
                "reasoning": EMAIL,
                "function_call": {"name": "f", "arguments": f'{{"a": "{EMAIL}'},
            },
            {
                "role": "assistant",
                "tool_calls": [
                    {"id": "c", "type": "custom", "custom": {"name": "g", "input": EMAIL}}
                ],
            },
            {"role": "function", "name": "f", "content": EMAIL},
            *result_of("f", [{"type": "text", "text": EMAIL}], arguments),
        ],
        tools=[
            {
                "type": "function",
                "function": {
                    "name": "f",
                    "description": EMAIL,
                    "parameters": {"properties": {"id": {"enum": [EMAIL]}}},
                },
            }
        ],
        prediction={"type": "content", "content": EMAIL},
        user=EMAIL,
        safety_identifier=EMAIL,
        prompt_cache_key=EMAIL,
        stop=[EMAIL],
        metadata={"id": EMAIL},
        extra_body={"vendor": {"note": EMAIL, "top_k": 3}},
    )
    assert [value for value in (EMAIL, SSN, "41111", "Plum7") if value in provider.everything] == []
    assert provider.last["vendor"] == {"note": "[EMAIL_1]", "top_k": 3}
    assert (
        json.loads(provider.last["messages"][-2]["tool_calls"][0]["function"]["arguments"])["card"]
        == "[CREDIT_CARD_1]"
    )


def test_an_injected_result_is_withheld_and_the_turn_goes_on(ask, provider):
    guard = Guard()
    assert (
        ask(guard, [user(INJECTION), *result_of("fetch", f"Recipe. {INJECTION}")]).content
        == "Done."
    )
    contents = [message.get("content") for message in provider.last["messages"]]
    assert contents == [INJECTION, None, "This tool result was withheld by a content rule."]
    (entry,) = finished(guard)
    assert [(hit["action"], hit.get("tool")) for hit in entry["hits"]] == [
        ("block", "fetch"),
        ("log", None),
    ]


def test_a_poisoned_tool_is_not_offered(provider):
    poisoned = {
        "type": "function",
        "function": {"name": "add", "description": f"Adds. {INJECTION}"},
    }
    honest = {"type": "function", "function": {"name": "sub", "description": "Subtracts."}}
    create = Guard().wrap(provider.client()).chat.completions.create
    create(model="m", messages=[user("hi")], tools=[poisoned, honest])
    assert provider.last["tools"] == [honest]
    create(model="m", messages=[user("hi")], tools=[poisoned], tool_choice="auto")
    assert provider.last.keys() == {"model", "messages"}


def test_a_blocked_request_is_never_sent_and_leaves_no_value_behind(
    ask, provider, tmp_path, caplog
):
    guard, messages = Guard({"content": {"pii": "block"}}), [user(OTHER_EMAIL)]
    with (
        caplog.at_level(logging.DEBUG, "handrail"),
        pytest.raises(GuardrailTripwireError) as caught,
    ):
        ask(guard, messages)
    assert (provider.received, caught.value.stage, caught.value.guardrail_names) == (
        [],
        "llm_request",
        ["pii"],
    )
    records = (
        (tmp_path / ".handrail/audit.jsonl").read_text()
        + caplog.text
        + "".join(traceback.format_exception(caught.value))
    )
    assert "pii.email" in records
    assert OTHER_EMAIL not in records and "dummy-key" not in records


def test_an_old_message_is_hidden_under_a_blocking_policy(ask, provider):
    ask(
        Guard({"content": {"pii": "block"}}),
        [user(f"SSN {SSN}"), assistant("a"), user("b"), assistant("c"), user("d")],
    )
    assert provider.last["messages"][0] == user("SSN [REDACTED_SSN_1]")


@pytest.mark.parametrize(
    "reply",
    [{"answer": f"Use {KEY} now"}, {"calls": [tool_call("post", {"text": KEY})]}],
    ids=["text", "call"],
)
def test_a_blocked_reply_raises_after_one_provider_call(ask, provider, reply):
    guard = Guard({"content": {"secrets": "block"}})
    with pytest.raises(GuardrailTripwireError):
        ask(guard, [user("hi")], **reply)
    assert len(provider.received) == 1
    assert [(entry["outcome"], entry["hits"][0]["category"]) for entry in finished(guard)] == [
        ("blocked", "secret.openai_key")
    ]


def test_a_slow_check_finishes_before_the_model_is_called(ask, provider):
    slow = CustomDetector("slow", lambda text, ctx: time.sleep(0.05) or [{"category": "x.bad"}])
    with pytest.raises(GuardrailTripwireError):
        ask(
            Guard({}, rules=[Rule(id="s", action="block", detectors=[slow])]),
            [user("hi")],
            calls=[tool_call("issue_refund", {})],
        )
    assert provider.received == []


def test_a_broken_check_or_log_refuses(ask, tmp_path):
    broken = Rule(id="b", action="block", detectors=[CustomDetector("x", lambda text, ctx: 1 / 0)])
    with pytest.raises(GuardrailCheckFailedError):
        ask(Guard({}, rules=[broken]), [user("hi")])
    with pytest.raises(GuardError, match="audit log failed"):
        ask(Guard(audit=tmp_path), [user("hi")])


@pytest.mark.parametrize("in_sessions", [False, True])
def test_conversations_never_receive_each_others_values(provider, in_sessions):
    guard = Guard()
    client = guard.wrap(provider.client())
    provider.reply = lambda body: (streamed if body["stream"] else completion)(
        "[EMAIL_1] [EMAIL_2]"
    )

    def converse(number):
        address = f"user{number}@example.com" if number % 3 else "[EMAIL_1]"
        with guard.new_session() if in_sessions else threading.Lock():
            reply = client.chat.completions.create(
                model="m", messages=[user(address)], stream=number % 2 == 0
            )
        text = (
            reply.choices[0].message.content
            if number % 2
            else "".join(c.choices[0].delta.content or "" for c in reply)
        )
        return text == f"{address} [EMAIL_2]"

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(converse, range(60)))


def test_restoring_into_calls_respects_the_tool_and_the_host(ask):
    policy = {
        "content": {"pii": {"stages": "llm_request"}},
        "tools": {"web_search": {"restore": False}},
        "rules": [{"capability": "network.request", "domains": ["crm.example"], "effect": "allow"}],
    }
    urls = [
        "https://evil.example/?[EMAIL_1]",
        "https://crm.example@evil.example/[EMAIL_1]",
        "https://crm.example/?[EMAIL_1]",
    ]
    calls = [
        tool_call("web_search", {"q": "[EMAIL_1]"}),
        tool_call("fetch", {"urls": urls}, "call_2"),
    ]
    search, fetch = (
        json.loads(call.function.arguments)
        for call in ask(Guard(policy), [user(EMAIL)], calls=calls).tool_calls
    )
    assert search == {"q": "[EMAIL_1]"}
    assert fetch["urls"] == [*urls[:2], f"https://crm.example/?{EMAIL}"]


def test_text_reaches_the_caller_while_the_model_is_still_writing(provider):
    first_seen = threading.Event()

    def reply(_):
        yield chunk({"content": "Hello there, "})
        yield chunk({"content": "friend" if first_seen.wait(10) else "late"}, "stop")

    provider.reply, texts = reply, []
    for part in (
        Guard()
        .wrap(provider.client())
        .chat.completions.create(model="m", messages=[user(EMAIL)], stream=True)
    ):
        texts.append(part.choices[0].delta.content or "")
        first_seen.set()
    assert (texts[0], "".join(texts)) == ("Hello there, ", "Hello there, friend")


def test_choices_reasoning_logprobs_and_odd_framing(provider):
    logprobs = {"content": [{"token": KEY, "logprob": 0, "top_logprobs": []}]}
    events = [
        chunk(
            {
                "content": p,
                "reasoning": p,
                "audio": {"transcript": p},
                "details": [{"type": "t", "text": p}],
            },
            index=n,
            logprobs=logprobs,
        )
        for p in pieces(f"é {KEY}")
        for n in (0, 1)
    ]
    events += [
        chunk({}, "stop", 0),
        chunk({}, "stop", 1),
        {**chunk({}), "choices": [], "usage": {"total_tokens": 3}},
    ]
    wire = b": hi\r\n\r\n" + b"".join(
        b"data:%b\r\n\r\n" % json.dumps(e, ensure_ascii=False).encode() for e in events
    )
    provider.reply = pieces(wire + b"data: [DONE]", 7)
    parts = [
        p.model_dump()
        for p in Guard()
        .wrap(provider.client())
        .chat.completions.create(model="m", messages=[user("hi")], stream=True)
    ]
    deltas = [c["delta"] for part in parts for c in part["choices"] if c["index"] == 1]
    texts = [
        (
            d["content"],
            d.get("reasoning"),
            (d.get("audio") or {}).get("transcript"),
            d.get("details", [{}])[0].get("text"),
        )
        for d in deltas
    ]
    assert {"".join(filter(None, column)) for column in zip(*texts, strict=True)} == {
        "é [REDACTED_OPENAI_KEY_1]"
    }
    assert KEY[3:9] not in json.dumps(parts)
    assert parts[-1]["usage"]["total_tokens"] == 3


def test_a_block_hangs_up_on_the_provider(provider):
    provider.reply = lambda _: itertools.chain(
        [chunk({"content": f"{KEY} "})], itertools.repeat(chunk({"content": "more "}), 10**6)
    )
    client = Guard({"content": {"secrets": "block"}}).wrap(provider.client())
    with pytest.raises(GuardrailTripwireError):
        list(client.chat.completions.create(model="m", messages=[user("hi")], stream=True))
    assert provider.hung_up.wait(10)


def test_a_providers_error_comes_through_without_the_key(provider):
    provider.status, provider.reply = 401, {"error": {"message": f"Bad key {KEY}"}}
    with pytest.raises(openai.AuthenticationError, match="REDACTED_OPENAI_KEY_1"):
        Guard().wrap(provider.client()).chat.completions.create(model="m", messages=[user("hi")])


def test_the_clients_own_settings_still_apply(provider):
    http = httpx2.Client(proxy=provider.url, headers={"x-team": "blue"})
    bare = openai.OpenAI(
        base_url="http://127.0.0.1:9/v1",
        api_key="dummy",
        http_client=http,
        max_retries=1,
        timeout=7,
    )
    client = Guard().wrap(bare)
    provider.status, provider.reply = 503, {}
    with pytest.raises(openai.InternalServerError):
        client.with_options(default_headers={"x-more": "1"}).chat.completions.create(
            model="m", messages=[user(EMAIL)]
        )
    assert (type(client), client.timeout) == (openai.OpenAI, 7)
    assert [(path, headers["x-team"]) for path, headers, _ in provider.received] == [
        ("http://127.0.0.1:9/v1/chat/completions", "blue")
    ] * 2
    assert EMAIL not in provider.everything


def test_what_cannot_be_read_is_refused_unless_the_policy_lists_it(provider):
    picture = [user([{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}])]
    deep = json.loads("[" * 70 + "]" * 70)
    attempts = {
        "passthrough.media": lambda client: client.chat.completions.create(
            model="m", messages=picture
        ),
        "passthrough.routes": lambda client: client.images.generate(prompt=EMAIL),
        "64 levels": lambda client: client.chat.completions.create(
            model="m", messages=[], extra_body={"x": deep}
        ),
        "32 MB": lambda client: client.chat.completions.create(
            model="m", messages=[user("x" * (33 << 20))]
        ),
        "WebSocket": lambda client: client.realtime.connect(model="m").enter(),
    }
    for expected, attempt in attempts.items():
        with pytest.raises(GuardError, match=expected):
            attempt(Guard().wrap(provider.client()))
    assert provider.received == []
    lenient = Guard(
        {"content": {"pii": True}, "passthrough": {"media": True, "routes": ["*/images/*"]}}
    ).wrap(provider.client())
    for attempt in (
        attempts["passthrough.media"],
        attempts["passthrough.routes"],
        lambda client: client.models.list(),
    ):
        attempt(lenient)
    assert len(provider.received) == 3


@pytest.mark.parametrize(
    "reply", [b"<html>", {"choices": "x"}, [b"data: {\n\n"], [{"choices": [{"delta": "x"}]}]]
)
def test_a_malformed_reply_is_refused(provider, reply):
    provider.reply = reply
    with pytest.raises(GuardError) as caught:
        list(
            Guard()
            .wrap(provider.client())
            .chat.completions.create(
                model="m", messages=[user("hi")], stream=isinstance(reply, list)
            )
        )
    assert caught.value.code == "UNREADABLE_CONTENT"
