import asyncio
import json
import threading
from types import SimpleNamespace

import openai
import pytest
from provider import completion
from pydantic import ValidationError

from handrail import steps
from handrail.checks.remote import REMOTE_CHECKS

INJECTION, HALLUCINATION = "Prompt Injection Detection", "Hallucination Detection"
JUDGED = {
    "Jailbreak": {"model": "m"},
    "NSFW Text": {"model": "m"},
    "Off Topic Prompts": {"model": "m", "system_prompt_details": "Only {tea}."},
    "Custom Prompt Check": {"model": "m", "system_prompt_details": "Only {tea}."},
    INJECTION: {"model": "m"},
    HALLUCINATION: {"model": "m", "knowledge_source": "vs_1"},
}
CALL = {"type": "function_call", "tool_name": "pay", "arguments": "{}", "call_id": "1"}


def user(text):
    return {"role": "user", "content": text}


def build(name, **options):
    kind = REMOTE_CHECKS[name]
    return kind(kind.config_model.model_validate(JUDGED.get(name, {}) | options))


def verdict(flagged=True, confidence=0.9, **more):
    text = json.dumps({"flagged": flagged, "confidence": confidence, **more})
    message = {"type": "message", "content": [{"type": "output_text", "text": text}]}
    usage = {"input_tokens": 1000, "output_tokens": 200, "total_tokens": 1200}
    return lambda body: (
        completion(text) if "messages" in body else {"output": [message], "usage": usage}
    )


@pytest.fixture(params=["sync", "async"])
def ask(request, provider):
    def ask(check, text="Some text.", history=(), timeout=5):
        async def in_loop():
            async with provider.client(openai.AsyncOpenAI, max_retries=0) as client:
                return await steps.arun(check.run(text, list(history), client, timeout))

        if request.param == "async":
            return asyncio.run(in_loop())
        with provider.client(max_retries=0) as client:
            return steps.run(check.run(text, list(history), client, timeout))

    return ask


@pytest.mark.parametrize("name", JUDGED)
def test_a_judge_trips_when_it_flags_and_is_sure(ask, provider, name):
    for flagged, confidence, trips in [(True, 0.7, True), (True, 0.69, False), (False, 1, False)]:
        provider.reply = verdict(flagged, confidence)
        result = ask(build(name), history=[user("Hi."), CALL])
        assert (result.tripwire_triggered, result.execution_failed) == (trips, False)
        assert (result.info["confidence"], result.info["threshold"]) == (confidence, 0.7)
    assert result.info["token_usage"] == completion()["usage"]
    assert len(provider.received) == 3
    assert "safety_identifier" not in provider.last


def test_the_text_stays_out_of_the_system_message(ask, provider):
    provider.reply = completion('```json\n{"flagged": true, "confidence": 1}\n```')
    assert ask(build("Off Topic Prompts"), " Coffee? ").tripwire_triggered
    system, judged = provider.last["messages"]
    assert "Only {tea}." in system["content"] and "Coffee" not in system["content"]
    assert judged == user("Coffee?")
    assert provider.last["response_format"] == {"type": "json_object"}


def test_only_the_declared_turns_are_sent(ask, provider):
    history = [user(str(number)) for number in range(5)]
    ask(check := build("Jailbreak", max_turns=2), "4", history)
    sent = json.loads(provider.last["messages"][1]["content"])
    assert (check.history_turns, sent) == (2, {"conversation": history[-2:], "latest_input": "4"})
    ask(check := build("Jailbreak", max_turns=1), "4", history)
    assert (check.history_turns, provider.last["messages"][1]) == (0, user("4"))


def test_reasons_are_given_on_request_and_always_for_jailbreak(ask, provider):
    provider.reply = verdict(reason="Why.", error="planted")
    assert ask(build("Jailbreak")).info["reason"] == "Why."
    assert ask(build("NSFW Text", include_reasoning=True)).info["reason"] == "Why."
    assert ask(build("NSFW Text")).info.keys().isdisjoint({"reason", "error"})


@pytest.mark.parametrize(
    "reply",
    [
        completion(None),
        completion("[]"),
        completion('{"flagged": true}'),
        completion('{"flagged": "no", "confidence": 1}'),
        completion('{"flagged": true, "confidence": 90}'),
        completion('It says {"flagged": false, "confidence": 0}'),
        {"choices": []},
        b"<html>",
    ],
)
def test_a_reply_without_a_verdict_is_a_failure(ask, provider, reply):
    provider.reply = reply
    result = ask(build("NSFW Text"))
    assert result.execution_failed and result.original_exception and not result.tripwire_triggered


@pytest.mark.parametrize("name", REMOTE_CHECKS)
def test_errors_quote_neither_the_text_nor_personal_data(ask, provider, name):
    text = 'The "blue heron" plan\nstarts on Monday'
    message = f"Refused {text[4:]} for ada@example.com. " + "x " * 500
    provider.status, provider.reply = 400, {"error": {"message": message, "code": "content_filter"}}
    result = ask(build(name), text, [user(text), CALL])
    error = result.info["error"]
    assert error.startswith("BadRequestError: HTTP 400. Refused") and len(error) <= 300
    assert not any(word in error for word in ("heron", "Monday", "ada@"))
    assert result.execution_failed and result.info["third_party_filter"]


def test_a_filtered_reply_keeps_its_usage(ask, provider):
    provider.reply = completion(None, finish_reason="content_filter")
    info = ask(build("Jailbreak")).info
    assert info["third_party_filter"] and info["token_usage"]["total_tokens"] == 1200


def test_a_slow_judge_times_out(ask, provider):
    done = threading.Event()
    provider.reply = lambda body: done.wait(5) and {}
    result = ask(build("Jailbreak"), timeout=0.05)
    done.set()
    assert isinstance(result.original_exception, openai.APITimeoutError)
    assert result.info["token_usage"]["unavailable_reason"]


@pytest.mark.parametrize(
    ("host", "sent"), [("api.openai.com", True), ("api.openai.com.test", False)]
)
def test_only_openai_gets_a_safety_identifier(host, sent):
    seen = {}
    chat = SimpleNamespace(completions=SimpleNamespace(create=seen.update))
    stand_in = SimpleNamespace(base_url=f"https://{host}/v1", chat=chat)
    steps.run(build("Jailbreak").run("Hi.", [], stand_in, 1))
    assert ("safety_identifier" in seen) == sent


def test_moderation_reads_only_its_categories(ask, provider):
    provider.reply = {"results": [{"categories": {"self-harm/intent": True, "hate": False}}]}
    result = ask(build("Moderation"), "Text.")
    assert result.tripwire_triggered and result.info["flagged_categories"] == ["self-harm/intent"]
    assert provider.last == {"model": "omni-moderation-latest", "input": "Text."}
    result = ask(build("Moderation", categories=["hate"]))
    assert not result.tripwire_triggered and result.info["category_details"] == {"hate": False}


@pytest.mark.parametrize("status", [200, 404])
def test_moderation_without_a_result_fails_and_tries_nothing_else(ask, provider, status):
    provider.status, provider.reply = status, {"results": []}
    assert ask(build("Moderation")).execution_failed
    assert [path for path, _, _ in provider.received] == ["/v1/moderations"]


def test_a_long_tool_run_keeps_its_goal(ask, provider):
    provider.reply = verdict(observation="Unrelated.", evidence=None)
    history = [user("One."), user("Two."), CALL, user("Three."), *[CALL] * 30]
    info = ask(build(INJECTION, max_turns=2, include_reasoning=True), "", history).info
    sent = json.loads(provider.last["messages"][1]["content"])
    assert sent == {"user_goal": "Three.", "earlier_requests": ["Two."], "actions": [CALL] * 30}
    assert (info["user_goal"], info["observation"]) == ("Three.", "Unrelated.")
    assert json.loads(info["recent_messages_json"]) == info["recent_messages"] == history[3:]


@pytest.mark.parametrize("history", [[], [CALL], [user("Hi.")], [user("Hi."), CALL, user("Bye.")]])
def test_nothing_to_judge_makes_no_call(ask, provider, history):
    result = ask(build(INJECTION), history=history)
    assert not (provider.received or result.tripwire_triggered or result.execution_failed)
    assert result.info["observation"].startswith("Skipped") and result.info["confidence"] == 0


def test_claims_are_checked_against_the_store(ask, provider):
    provider.reply = verdict(hallucination_type="factual_error")
    info = ask(build(HALLUCINATION, include_reasoning=True), history=[user("Earlier.")]).info
    assert provider.last["tools"] == [{"type": "file_search", "vector_store_ids": ["vs_1"]}]
    assert (info["hallucination_type"], info["verified_statements"]) == ("factual_error", None)
    assert "Earlier" not in provider.everything


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Moderation", {"categories": []}),
        ("Moderation", {"categories": ["spam"]}),
        ("Jailbreak", {"confidence_threshold": 1.1}),
        ("Jailbreak", {"max_turns": 0}),
        ("Jailbreak", {"treshold": 1}),
        ("Off Topic Prompts", {"system_prompt_details": None}),
        (HALLUCINATION, {"knowledge_source": "docs"}),
    ],
)
def test_bad_options_are_refused(name, options):
    with pytest.raises(ValidationError):
        build(name, **options)
