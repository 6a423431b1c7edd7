"""The helpers for people who write their own proxy."""

import json

import pytest
from formats import FORMATS, Caller
from hypothesis import given
from hypothesis import strategies as st
from provider import completion, pieces, tool_call
from samples import EMAIL, KEY

from handrail import GuardError, Rule, Vault, find_block
from handrail.wire import (
    StreamGuard,
    refuse_response,
    request_slots,
    response_slots,
    tool_result_slots,
)
from handrail.wire.sse import FrameReader

APIS = {"chat": "openai", "responses": "responses", "anthropic": "anthropic", "gemini": "gemini"}


def wire_bytes(name, *reply):
    events = FORMATS[name]().reply(True, *reply)
    return b"".join(
        e if isinstance(e, bytes) else b"data: %b\n\n" % json.dumps(e, ensure_ascii=False).encode()
        for e in events
    )


def through(guard, data, size):
    return b"".join(map(guard.push, pieces(data, size))) + guard.end()


def test_slots_know_their_source_and_edit_in_place():
    body = {
        "model": "m",
        "messages": [
            {"role": "developer", "content": "rules"},
            {"role": "user", "content": [{"type": "text", "text": "old"}]},
            {"role": "assistant", "tool_calls": [tool_call("f", {})]},
            {"role": "tool", "tool_call_id": "call_1", "content": "result"},
        ],
    }
    slots = request_slots("openai", body)
    assert [(s.segment.text, s.segment.source, s.segment.fresh, s.json) for s in slots] == [
        ("rules", "system", True, False),
        ("old", "user", False, False),
        ("{}", "assistant", False, True),
        ("result", "tool", True, False),
    ]
    slots[1].set("new")
    assert body["messages"][1]["content"][0]["text"] == "new"


def test_response_and_mcp_slots():
    reply = FORMATS["anthropic"]().reply(False, "Hi", {"a": "b"})
    text, call = response_slots("anthropic", reply)
    call.set('{"a": "c"}')
    assert (text.segment.text, reply["content"][1]["input"]) == ("Hi", {"a": "c"})
    content = [
        {"type": "text", "text": "a"},
        {"type": "image", "data": "AAAA"},
        {"type": "resource", "resource": {"text": "b", "blob": "AAAA"}},
    ]
    slots = tool_result_slots({"content": content, "structuredContent": {"id": "c"}})
    assert [slot.segment.text for slot in slots] == ["a", "b", '{"id":"c"}']


def test_refuse_response_keeps_the_envelope_and_drops_the_calls():
    refused = refuse_response("openai", completion("x", [tool_call("f", {})]), "No.")
    assert (refused["id"], refused["usage"]["total_tokens"]) == ("c1", 1200)
    assert refused["choices"] == [
        {
            "index": 0,
            "message": {"role": "assistant", "content": "No."},
            "finish_reason": "content_filter",
        }
    ]
    with pytest.raises(GuardError, match="anthropic"):
        refuse_response("claude", {}, "No.")


@pytest.mark.parametrize("name", APIS)
def test_a_stream_comes_out_the_same_however_its_bytes_are_split(provider, name):
    def guard():
        vault = Vault()
        vault.placeholder("pii.name", 'Ana "Z"')
        return StreamGuard(
            APIS[name], [Rule(id="s", action="redact", detectors="secrets")], vault=vault
        )

    data = wire_bytes(name, f"é😀 [NAME_1] {KEY}", {"who": "[NAME_1]"})
    (provider.reply,) = {(through(guard(), data, size),) for size in (1, 7, len(data))}
    assert guard().push(data.decode()).encode() in provider.reply[0]
    answer = Caller(provider, name, is_streamed=True).ask(Unguarded)
    assert (answer.text, answer.arguments) == (
        'é😀 Ana "Z" [REDACTED_OPENAI_KEY_1]',
        [{"who": 'Ana "Z"'}],
    )


class Unguarded:
    wrap = staticmethod(lambda client: client)


@pytest.mark.parametrize("name", APIS)
def test_a_blocked_stream_makes_the_sdk_raise_or_ends_in_the_refusal(provider, name):
    data, rules = (
        wire_bytes(name, f"Mail {EMAIL} now"),
        [Rule(id="p", action="block", detectors="pii")],
    )
    caller, guard = Caller(provider, name, is_streamed=True), StreamGuard(APIS[name], rules)
    provider.reply = [through(guard, data, 50)]
    with pytest.raises(Exception, match="blocked by a content rule") as caught:
        caller.ask(Unguarded)
    assert find_block(caught.value).guardrail_names == guard.blocked.guardrail_names == ["p"]
    provider.reply = [through(StreamGuard(APIS[name], rules, on_block="refusal"), data, 50)]
    assert caller.ask(Unguarded).stop == caller.format.refusal and b"odi" not in provider.reply[0]


def test_a_guard_with_nothing_to_do_passes_bytes_through():
    guard = StreamGuard("openai", [])
    assert (guard.active, guard.push(b"da"), guard.end()) == (False, b"da", b"")


@given(
    st.lists(
        st.sampled_from([b"data: a", b"data:b", b"event: e", b": c", b"\n", b"\r\n", b"\r"]),
        max_size=14,
    ),
    st.integers(1, 5),
)
def test_framing_does_not_depend_on_the_split(parts, size):
    data, split, whole = b"".join(parts), FrameReader(), FrameReader()
    frames = [frame for chunk in pieces(data, size) for frame in split.push(chunk)] + split.end()
    assert frames == whole.push(data) + whole.end()
