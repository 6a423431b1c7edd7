"""Calls that send only their new turns, because the provider holds the rest."""

import json
import re
from contextlib import nullcontext

import pytest
from anthropic import beta_tool
from calling import guard_with
from formats import Anthropic, Caller
from samples import EMAIL, OTHER_EMAIL

from handrail import Guard, GuardError, Rule

WITHHOLD = {"id": "hr", "action": "block", "stages": ["tool_result"]}


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize("in_session", [False, True])
def test_a_tool_runner_numbers_on_through_its_thread(provider, in_session, is_streamed):
    @beta_tool
    def act(email: str) -> str:
        """Find a manager."""
        return f"It is {OTHER_EMAIL}"

    api, guard = Anthropic(), guard_with()
    first = api.reply(is_streamed, "Looking", {"email": "[EMAIL_1]"})
    if is_streamed:
        first = [event.replace(b"end_turn", b"tool_use") for event in first]
    else:
        first["stop_reason"] = "tool_use"
    replies = iter([first, api.reply(is_streamed, "[EMAIL_1] has [EMAIL_2]")])
    provider.reply = lambda _: next(replies)
    with guard.new_session() if in_session else nullcontext():
        runner = guard.wrap(api.client(provider, False)).beta.messages.tool_runner(
            model="m",
            max_tokens=5,
            max_iterations=3,
            tools=[act],
            messages=[{"role": "user", "content": EMAIL}],
            stream=is_streamed,
        )
        assert runner.until_done().content[0].text == f"{EMAIL} has {OTHER_EMAIL}"
    assert provider.last["thread"] == {"type": "continue", "previous_message_id": "msg_1"}


def test_a_gemini_cache_keeps_its_placeholders(provider):
    caller = Caller(provider, "gemini")
    caller.script("[EMAIL_1]")
    assert caller.ask(guard_with(), EMAIL, cached_content="cachedContents/a").text == "[EMAIL_1]"
    assert re.search(r"\[EMAIL_\d{4,}\]", provider.everything)


def test_a_session_cannot_give_a_held_placeholder_another_meaning(provider):
    caller, guard = Caller(provider, "responses"), guard_with()
    caller.script("[EMAIL_1]")
    caller.ask(guard, EMAIL)
    with guard.new_session() as session:
        session.scan(OTHER_EMAIL)
        with pytest.raises(GuardError, match="mean something else") as caught:
            caller.ask(guard, previous_response_id="resp_1")
    assert len(provider.received) == 1 and "brindlewick" not in str(caught.value)


def test_a_session_joins_a_held_history_that_agrees_with_it(provider):
    caller, guard = Caller(provider, "responses"), guard_with()
    caller.script("Hi")
    caller.ask(guard, EMAIL)
    with guard.new_session() as session:
        phone = session.scan("Call 212-555-0147").text
        caller.script(f"[EMAIL_1] [EMAIL_2] {phone}")
        answer = caller.ask(guard, OTHER_EMAIL, previous_response_id="resp_1")
    assert answer.text == f"{EMAIL} {OTHER_EMAIL} Call 212-555-0147"


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize(
    ("tool", "call_id", "is_withheld"),
    [("act", "c1", True), ("other", "c1", False), ("other", "c9", True)],
)
def test_a_lone_result_meets_the_rules_of_its_tool(
    provider, is_streamed, tool, call_id, is_withheld
):
    caller = Caller(provider, "responses", is_streamed=is_streamed)
    policy = {"content": {"rules": [{**WITHHOLD, "match": {"tools": [tool]}}]}}
    caller.script("Looking", {"a": 1})
    caller.ask(Guard(policy))
    # Another guard, as after a restart.
    guard = Guard(policy)
    result = {"type": "function_call_output", "call_id": call_id, "output": "salaries"}
    caller.ask(guard, [result], previous_response_id="resp_1")
    assert ("salaries" not in json.dumps(provider.last)) == is_withheld


def test_a_result_of_no_known_tool_meets_rules_from_a_function_and_no_exemption(provider):
    rules = [
        Rule(id="ok", action="allow", stages=["tool_result"], match={"tools": ["a"]}, priority=-1),
        Rule(**WITHHOLD, match={"tools": ["b"]}),
    ]
    result = {"role": "tool", "tool_call_id": "c9", "content": "salaries"}
    Caller(provider, "chat").ask(guard_with(rules=lambda ctx: rules), [result])
    assert "salaries" not in provider.everything


def test_a_reply_that_is_unknown_does_not_borrow_the_sessions_meanings(provider):
    caller, guard = Caller(provider, "responses"), guard_with()
    caller.script("[EMAIL_1]")
    with guard.new_session(run_id="r") as session:
        assert session.scan(OTHER_EMAIL).text == "[EMAIL_1]"
        with pytest.raises(GuardError, match="mean something else"):
            caller.ask(guard, "Who?", previous_response_id="resp_lost")
        assert not provider.received and session.restore("[EMAIL_1]") == OTHER_EMAIL
        assert caller.ask(guard, "Who?", conversation="conv_new").text == OTHER_EMAIL


def test_flow_control_stores_nothing_for_a_first_turn_that_offers_no_tools(provider):
    caller, guard = Caller(provider, "responses"), guard_with()
    caller.script("Hi")
    for tools, is_stored in (([], False), ([{"type": "function", "name": "act"}], True)):
        caller.ask(guard, tools=tools)
        assert bool(guard.store.read(lambda rows: rows.scan("held-flow/"))) == is_stored
