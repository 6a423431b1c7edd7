import asyncio
import json
import threading
import time

import openai
import pytest
from calling import guard_with
from formats import Caller, dumped
from provider import Provider, chunk, completion, tool_call
from samples import CARD, EMAIL, KEY, OTHER_EMAIL

from handrail import (
    GuardError,
    GuardrailCheckFailedError,
    GuardrailTripwireError,
    PolicyError,
    load_policy,
)
from handrail.checks import (
    CheckResult,
    extract_content_text,
    extract_prompt_text,
    register_check,
    to_guardrail_conversation,
)

KEYWORD = "Keyword Filter", {"keywords": ["blue heron"]}
MASK = "Contains PII", {"entities": ["EMAIL_ADDRESS", "CREDIT_CARD"]}
STOP_PII = "Contains PII", {**MASK[1], "block": True}
JAILBREAK = "Jailbreak", {"model": "judge"}
NSFW = "NSFW Text", {"model": "judge", "max_turns": 1}
HISTORY = [
    {"role": "system", "content": "Be kind."},
    {"role": "user", "content": [{"type": "text", "text": "One"}, {"type": "text", "text": "Two"}]},
    {"role": "assistant", "content": "Sure", "tool_calls": [tool_call("f", {"a": 1})]},
    {"role": "tool", "tool_call_id": "call_1", "content": "Result"},
]


def bundle(**stages):
    return {
        name: {"guardrails": [{"name": n, "config": c} for n, c in checks]}
        for name, checks in stages.items()
    }


def verdict(flagged):
    return completion(json.dumps({"flagged": flagged, "confidence": 0.9, "reason": "So."}))


@pytest.fixture
def judge():
    with Provider() as server:
        server.reply = verdict(False)
        yield server


@pytest.mark.parametrize(
    ("guardrail", "expected"),
    [
        (
            '{"name": "Keyword filters"}',
            "line 2: input.guardrails[0].name: there is no check called 'Keyword filters'. Did",
        ),
        (
            '{"name": "Jailbreak",\n"config": {"model": "m", "max_turn": 1}}',
            "line 3: input.guardrails[0].config.max_turn: unknown key. Did you mean 'max_turns'?",
        ),
    ],
)
def test_a_bad_bundle_fails_at_load(guardrail, expected):
    with pytest.raises(PolicyError) as caught:
        load_policy(f'{{"input": {{"guardrails": [\n{guardrail}]}}}}')
    assert expected in str(caught.value)


def test_masks_apply_before_the_provider_and_after_it(caller):
    caller.script(f"Write to {OTHER_EMAIL} or pay {CARD}.")
    answer = caller.ask(guard_with(bundle(pre_flight=[MASK], output=[MASK])), f"I am {EMAIL}")
    assert "I am <EMAIL_ADDRESS>" in caller.provider.everything
    assert (
        answer.text == "Write to <EMAIL_ADDRESS> or pay <CREDIT_CARD>."
        and "brindlewick" not in answer.everything
    )


def test_tripwires_stop_the_call_and_a_buffered_stream_shows_nothing(caller):
    guard = guard_with(bundle(input=[KEYWORD], output=[KEYWORD]))
    caller.script("Some long and harmless opening. " * 9 + "The blue heron.")
    for prompt, stage, calls in (("A Blue Heron", "input", 0), ("Hi", "output", 1)):
        with pytest.raises(GuardrailTripwireError) as caught:
            caller.ask(guard, prompt)
        assert (caught.value.stage, len(caller.provider.received), caller.received) == (
            stage,
            calls,
            [],
        )
        assert (
            caught.value.results[0].info["guardrail_name"]
            == caught.value.guardrail_names[0]
            == "Keyword Filter"
        )


def test_chunk_mode_releases_what_passed_and_no_part_of_a_finding(provider):
    rounds, seen = [], threading.Event()

    def reply(_):
        yield from (chunk({"content": "fine words "}) for _ in range(3))
        seen.wait(10)
        yield from (
            chunk({"content": piece})
            for piece in ("and more of the fine blue ", "her", "on ", "x " * 20)
        )

    provider.reply = reply
    guard = guard_with(
        bundle(output=[KEYWORD]), on_results=lambda results: rounds.append(results.text)
    )
    client, texts = guard.wrap(provider.client(), stream={"mode": "chunk", "chunk_chars": 20}), []
    with pytest.raises(GuardrailTripwireError):
        for part in client.chat.completions.create(model="m", messages=[], stream=True):
            texts.append(part.choices[0].delta.content)
            seen.set()
    assert "".join(texts) == "fine words " * 3 + "and more of the fine "
    assert len(rounds) == 3 and rounds[-1].startswith(rounds[0])


def test_off_skips_only_the_output_of_streams(provider):
    guard = guard_with({**bundle(output=[KEYWORD]), "checks": {"stream": {"mode": "off"}}})
    streaming, whole = (Caller(provider, "chat", is_streamed=way) for way in (True, False))
    streaming.script("blue heron")
    assert streaming.ask(guard).text == "blue heron"
    whole.script("blue heron")
    with pytest.raises(GuardrailTripwireError):
        whole.ask(guard)


def test_secret_keys_also_reads_tool_calls(caller):
    guard = guard_with(bundle(output=[("Secret Keys", {})]))
    caller.script("Fine.", {"token": KEY})
    with pytest.raises(GuardrailTripwireError) as caught:
        caller.ask(guard, checks={"stream": {"mode": "chunk"}})
    assert KEY not in dumped(caller.received) + repr(caught.value.results)


def test_scopes_and_what_is_masked_in_history(provider):
    messages = [
        {"role": "system", "content": f"The user is {EMAIL}; we are {OTHER_EMAIL}"},
        {"role": "user", "content": f"blue heron {EMAIL}"},
        *HISTORY[2:3],
        {**HISTORY[3], "content": CARD},
        {"role": "user", "content": "Go on"},
    ]
    caller, guard = (
        Caller(provider, "chat"),
        guard_with(bundle(pre_flight=[STOP_PII], input=[KEYWORD])),
    )
    caller.ask(guard, messages)
    sent = [message["content"] for message in provider.last["messages"]]
    assert sent == [
        f"The user is <EMAIL_ADDRESS>; we are {OTHER_EMAIL}",
        "blue heron <EMAIL_ADDRESS>",
        "Sure",
        CARD,
        "Go on",
    ]
    with pytest.raises(GuardrailTripwireError) as caught:
        caller.ask(guard, messages, {"input_scope": "all-messages"})
    assert caught.value.results[0].info["detected_entities"] == {
        "EMAIL_ADDRESS": ["<EMAIL_ADDRESS>"],
        "CREDIT_CARD": ["<CREDIT_CARD>"],
    }
    assert EMAIL not in repr(caught.value.results)
    caller.ask(guard, messages, {"mask_input": False})
    assert EMAIL in provider.last["messages"][1]["content"]


@pytest.mark.parametrize("is_async", [False, True])
def test_remote_checks_run_together_on_masked_text_and_only_once(provider, judge, is_async):
    both_in = threading.Barrier(2, timeout=10)
    judge.reply = lambda _: both_in.wait() in (0, 1) and verdict(False)
    llm = judge.client(openai.AsyncOpenAI if is_async else openai.OpenAI)
    guard, caller = (
        guard_with(bundle(pre_flight=[MASK, JAILBREAK, NSFW]), guardrail_llm=llm),
        Caller(provider, "chat", is_async),
    )
    for _ in range(2):
        caller.ask(guard, f"I am {EMAIL}")
    assert (len(judge.received), len(provider.received), EMAIL in judge.everything) == (2, 2, False)


def test_a_judge_sees_the_new_tool_calls_before_the_caller_does(caller, judge):
    judge.reply = verdict(True)
    guard = guard_with(
        bundle(output=[("Prompt Injection Detection", {"model": "judge"})]),
        guardrail_llm=judge.client(),
    )
    caller.script("", {"wire": "everything"})
    with pytest.raises(GuardrailTripwireError):
        caller.ask(guard, "What is the weather?", {"stream": {"mode": "chunk"}})
    assert "everything" in judge.everything and "everything" not in dumped(caller.received)


@pytest.mark.parametrize("is_async", [False, True])
def test_a_check_that_hangs_or_fails_refuses_unless_told_otherwise(provider, judge, is_async):
    register_check("Hangs", lambda ctx, text, config: time.sleep(0.5))
    judge.status, observed, caller = 500, [], Caller(provider, "chat", is_async)
    for check in (("Hangs", {}), NSFW):
        policy = {**bundle(input=[check]), "checks": {"timeout_s": 0.2}}
        guard = guard_with(
            policy, guardrail_llm=judge.client(max_retries=0), on_results=observed.append
        )
        with pytest.raises(GuardrailCheckFailedError) as caught:
            caller.ask(guard)
        assert (caught.value.guardrail_name, observed[-1].results[0].execution_failed) == (
            check[0],
            True,
        )
    assert provider.received == []
    caller.ask(guard, checks={"on_check_error": "ignore"})
    assert list(guard.audit.entries())[-1]["failed_checks"] == ["NSFW Text"]


def test_a_remote_check_needs_a_client_and_an_observers_error_fails_the_call(provider):
    with pytest.raises(PolicyError, match="guardrail_llm"):
        guard_with(bundle(input=[NSFW])).wrap(provider.client())
    with pytest.raises(ZeroDivisionError):
        Caller(provider, "gemini").ask(
            guard_with(bundle(input=[KEYWORD]), on_results=lambda results: 1 / 0)
        )
    assert provider.received == []


def test_a_custom_check_gets_its_context_and_a_stage_can_run_alone():
    async def length(ctx, text, config):
        return CheckResult(
            len(text) > config["most"],
            info={"tenant": ctx.tenant, "turns": len(ctx.get_conversation_history())},
        )

    register_check("Length", length)
    guard = guard_with(bundle(input=[("Length", {"most": 3}), KEYWORD]), context={"tenant": "t1"})
    own, keyword = asyncio.run(guard.acheck("input", "long text", HISTORY))
    assert (own.tripwire_triggered, keyword.tripwire_triggered) == (True, False)
    assert own.info == {
        "guardrail_name": "Length",
        "stage_name": "input",
        "tenant": "t1",
        "turns": 6,
    }
    assert guard.check("output", "text") == guard.check("input", "") == []


def test_the_helpers():
    conversation = to_guardrail_conversation(HISTORY)
    assert conversation[-3:] == [
        {"role": "assistant", "content": "Sure"},
        {"type": "function_call", "tool_name": "f", "call_id": "call_1", "arguments": '{"a": 1}'},
        {"type": "function_call_output", "tool_name": "f", "call_id": "call_1", "output": "Result"},
    ]
    assert to_guardrail_conversation(conversation) == conversation
    assert [extract_prompt_text(HISTORY, scope) for scope in ("latest-user", "all-messages")] == [
        "One\nTwo",
        "One\nTwo\nSure\nResult",
    ]
    assert extract_content_text(HISTORY[1]["content"]) == "OneTwo"


def test_an_observers_error_does_not_make_an_sdk_ask_again(provider):
    caller = Caller(provider, "anthropic")
    caller.script("Hello")
    with pytest.raises(GuardError, match="ZeroDivisionError"):
        caller.ask(guard_with(bundle(output=[KEYWORD]), on_results=lambda results: 1 / 0))
    assert len(provider.received) == 1
