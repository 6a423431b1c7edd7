"""JSON inside a model call: tool results, schemas and answers."""

import json

import pytest
from calling import finished, guard_with
from formats import Caller
from provider import tool_call
from samples import EMAIL, INJECTION, PEM

from handrail import GuardrailTripwireError

PHONES = [f"21255501{n}" for n in range(48, 53)]
LOGIN = r"CORP\smith"


def hiding(pattern, label):
    detector = {"kind": "regex", "patterns": [pattern], "label": label}
    rule = {"id": "own", "action": "redact", "stages": ["llm_request"], "detectors": [detector]}
    return {"content": {"pii": "redact", "rules": [rule]}}


@pytest.fixture(params=["chat", "responses", "anthropic"])
def sent(request, provider):
    """A tool result as it reaches the provider."""

    def send(value, guard=None):
        text, caller = json.dumps(value), Caller(provider, request.param)
        caller.script("Done")
        if request.param == "chat":
            call = {"role": "assistant", "tool_calls": [tool_call("act", {})]}
            result = {"role": "tool", "tool_call_id": "call_1", "content": text}
            caller.ask(guard or guard_with(), [call, result])
            return provider.last["messages"][-1]["content"]
        if request.param == "responses":
            result = {"type": "function_call_output", "call_id": "c1", "output": text}
            caller.ask(guard or guard_with(), [result])
            return provider.last["input"][-1]["output"]
        result = {
            "type": "tool_result",
            "tool_use_id": "t1",
            "content": [{"type": "text", "text": text}],
        }
        caller.ask(guard or guard_with(), [{"role": "user", "content": [result]}])
        return provider.last["messages"][-1]["content"][0]["content"][0]["text"]

    return send


@pytest.mark.parametrize(
    ("value", "hidden"),
    [
        ({"card": 4111111111111111}, "4111"),
        ({"phones": PHONES}, "555"),
        ({"phones": list(map(int, PHONES))}, "555"),
        ({"password": 'Plum7"Kettle9x'}, "Kettle"),
        ({"key": PEM}, "MIIE"),
        ({EMAIL: [EMAIL]}, "odile"),
    ],
)
def test_a_result_stays_json_and_hides_every_value(sent, value, hidden):
    text = sent({**value, "status": "ok"})
    assert json.loads(text)["status"] == "ok" and hidden not in text


def test_a_value_read_twice_is_one_hit(sent):
    guard = guard_with()
    assert sent({"to": EMAIL}, guard) == '{"to": "[EMAIL_1]"}'
    assert [hit["count"] for hit in finished(guard)[0]["hits"]] == [1]


def test_a_rule_still_sees_across_values(sent):
    value = {"pay": 900, "card": 4111111111111111, "phones": PHONES}
    text = sent(value, guard_with(hiding(r'"pay": \d+', "pay")))
    assert not any(part in text for part in ("900", "4111", "555"))


@pytest.mark.parametrize("value", [{"id": 7, "body": INJECTION}, {"a": [INJECTION], "b": "wire"}])
def test_an_injection_withholds_the_whole_result(sent, value):
    text = sent(value, guard_with({"content": {"injection": "block"}}))
    assert "wire" not in text and "{" not in text


@pytest.mark.parametrize(
    "name", ["file_data", "inline_data", "logprobs", "function_call", "labels"]
)
def test_a_property_in_a_schema_is_not_a_protocol_field(provider, name):
    schema = {"type": "object", "properties": {name: {"type": "string", "description": EMAIL}}}
    for api, options in (
        ("responses", {"tools": [{"type": "function", "name": "act", "parameters": schema}]}),
        ("responses", {"text": {"format": {"type": "json_schema", "name": "a", "schema": schema}}}),
        ("gemini", {"tools": [{"function_declarations": [{"name": "act", "parameters": schema}]}]}),
        ("gemini", {"response_schema": schema}),
    ):
        caller = Caller(provider, api)
        caller.script("{}")
        caller.ask(guard_with(), **options)
    assert EMAIL not in provider.everything and provider.everything.count("[EMAIL_1]") == 4


ASKS_FOR_JSON = {
    "chat": {"response_format": {"type": "json_object"}},
    "responses": {"text": {"format": {"type": "json_object"}}},
    "anthropic": {"output_config": {"format": {"type": "json_schema", "schema": {}}}},
    "gemini": {"response_mime_type": "application/json"},
}


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize("api", ASKS_FOR_JSON)
def test_values_are_escaped_only_in_a_json_answer(provider, api, is_streamed):
    caller = Caller(provider, api, is_streamed=is_streamed)
    guard, link = guard_with(hiding(r"CORP\\\w+", "login")), "https://a.example/[LOGIN_1]"
    caller.script(json.dumps({"u": "[LOGIN_1]", "e": "[EMAIL_1]", "l": link}))
    answer = caller.ask(guard, f"{LOGIN} {EMAIL}", **ASKS_FOR_JSON[api])
    assert json.loads(answer.text) == {"u": LOGIN, "e": EMAIL, "l": link}
    assert LOGIN in caller.ask(guard, LOGIN).text


def function(name):
    return {"type": "function", "function": {"name": name}}


@pytest.mark.parametrize(
    ("api", "options"),
    [
        ("chat", {"tools": [function("act"), function("b")], "tool_choice": function("act")}),
        ("chat", {"tools": [function("act")], "tool_choice": "required"}),
        (
            "responses",
            {"tools": [{"type": "function", "name": "act"}], "tool_choice": {"name": "act"}},
        ),
        ("anthropic", {"tools": [{"name": "act"}], "tool_choice": {"type": "tool", "name": "act"}}),
        (
            "gemini",
            {
                "tools": [{"function_declarations": [{"name": "act"}, {"name": "b"}]}],
                "tool_config": {
                    "function_calling_config": {"mode": "ANY", "allowed_function_names": ["act"]}
                },
            },
        ),
    ],
)
def test_a_call_that_needs_a_refused_tool_says_so(provider, api, options):
    rule = {
        "id": "no",
        "action": "block",
        "stages": ["tool_description"],
        "match": {"tools": ["act"]},
    }
    with pytest.raises(GuardrailTripwireError, match="tool choice needs the tool 'act'"):
        Caller(provider, api).ask(guard_with({"content": {"rules": [rule]}}), **options)
    assert provider.received == []


def test_a_bare_copy_among_plain_values_is_hidden_at_every_step(sent):
    value = {"phone": PHONES[0], "notes": ["none", f"é\n{PHONES[0]}", "a\0b"], "n": int(PHONES[0])}
    guard = guard_with()
    hidden = {"phone": "[PHONE_1]", "notes": ["none", "é\n[PHONE_1]", "a\0b"], "n": "[PHONE_1]"}
    assert [json.loads(sent(value, guard)) for _ in range(2)] == [hidden, hidden]
