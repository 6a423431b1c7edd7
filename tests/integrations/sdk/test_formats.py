import base64
import json
import pickle
from types import SimpleNamespace

import httpx2
import pytest
from calling import finished, guard_with
from formats import FORMATS, Caller, dumped, named
from google import genai
from provider import streamed
from samples import EMAIL, INJECTION, KEY, OTHER_EMAIL

from handrail import Guard, GuardError, GuardrailTripwireError, Rule, find_block

HIDDEN = "[REDACTED_OPENAI_KEY_1]"
BLOCK_SECRETS = {"content": {"secrets": "block"}}
SIGNATURE = base64.b64encode(b"signed " * 9).decode()
both_ways = pytest.mark.parametrize("is_streamed", [False, True], ids=["whole", "streamed"])


def test_values_go_out_as_placeholders_and_no_copy_of_a_secret_comes_back(caller):
    caller.script(f"Hi [EMAIL_1], é use {KEY} now", {"to": ["[EMAIL_1]"], "note": 'a "b"\n'})
    guard = guard_with()
    answer = caller.ask(guard, f"I am {EMAIL}")
    assert (
        EMAIL not in caller.provider.everything and "I am [EMAIL_1]" in caller.provider.everything
    )
    assert (answer.text, answer.arguments) == (
        f"Hi {EMAIL}, é use {HIDDEN} now",
        [{"to": [EMAIL], "note": 'a "b"\n'}],
    )
    assert KEY[3:8] not in answer.everything
    (entry,) = finished(guard)
    assert (entry["outcome"], entry["model"], [hit["count"] for hit in entry["hits"]]) == (
        "ok",
        "m",
        [1, 1],
    )


def test_a_block_on_the_way_in_makes_no_provider_call(caller):
    with pytest.raises(GuardrailTripwireError) as caught:
        caller.ask(guard_with(BLOCK_SECRETS), KEY)
    assert caller.provider.received == []
    assert pickle.loads(pickle.dumps(caught.value)).categories == ["secret.openai_key"]


@pytest.mark.parametrize(
    "reply", [[f"Use {KEY} now"], ["Fine.", {"text": KEY}]], ids=["text", "call"]
)
def test_a_block_on_the_way_out_raises_after_one_call_and_never_looks_complete(caller, reply):
    caller.script(*reply)
    with pytest.raises(GuardrailTripwireError):
        caller.ask(guard_with(BLOCK_SECRETS))
    assert len(caller.provider.received) == 1
    endings = KEY[3:8], '"stop"', '"tool_calls"}', "response.completed", "message_stop", "STOP"
    assert [ending for ending in endings if ending in dumped(caller.received)] == []


@pytest.mark.parametrize("prompt", ["Hi", KEY], ids=["out", "in"])
def test_a_block_can_be_given_as_the_answer(caller, prompt):
    caller.script(f"Use {KEY} now", {"a": 1})
    answer = caller.ask(guard_with(BLOCK_SECRETS), prompt, {"on_block": "refusal"})
    assert answer.text.endswith("was blocked by a content rule.")
    assert (answer.stop, answer.arguments, KEY[3:8] in answer.everything) == (
        caller.format.refusal,
        [],
        False,
    )


def planted(template):
    """`template` with a different address for each `@`."""
    parts = json.dumps(template).split('"@"')
    text = (
        "".join(f'{part}"planted{n}@brindlewick.net"' for n, part in enumerate(parts[:-1]))
        + parts[-1]
    )
    return json.loads(text), len(parts) - 1


def assert_hidden_and_otherwise_intact(provider, body, count):
    sent = json.dumps(provider.last)
    assert "brindlewick" not in sent and f"[EMAIL_{count}]" in sent
    assert len(sent.split("[EMAIL_")) == count + 1 and provider.last.keys() >= body.keys()


ARGUMENTS = json.dumps({"n": 1})
RESPONSES_INPUT = [
    {"role": "developer", "content": "@"},
    {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "@"}]},
    {
        "type": "message",
        "role": "assistant",
        "content": [
            {"type": "refusal", "refusal": "@"},
            {
                "type": "output_text",
                "text": "@",
                "annotations": [{"type": "url_citation", "title": "@"}],
            },
        ],
    },
    *(
        {"type": kind, "name": "f", "arguments": {"a": "@"}}
        for kind in ("tool_search_call", "mcp_approval_request")
    ),
    {"type": "function_call", "call_id": "c", "name": "f", "arguments": "@"},
    {"type": "custom_tool_call", "call_id": "d", "name": "g", "input": "@"},
    *(
        {"type": f"{kind}_output", "call_id": "c", "output": "@"}
        for kind in ("function_call", "local_shell_call", "apply_patch_call")
    ),
    {
        "type": "custom_tool_call_output",
        "call_id": "d",
        "output": [{"type": "input_text", "text": "@"}],
    },
    {
        "type": "mcp_call",
        "id": "m",
        "name": "f",
        "arguments": ARGUMENTS,
        "output": "@",
        "error": "@",
    },
    {"type": "mcp_approval_response", "approve": False, "reason": "@"},
    {"type": "shell_call", "action": {"commands": ["@"]}},
    {"type": "shell_call_output", "output": [{"stdout": "@", "stderr": "@"}]},
    {
        "type": "local_shell_call",
        "action": {"command": ["@"], "env": {"A": "@"}, "working_directory": "@"},
    },
    {"type": "apply_patch_call", "operation": {"path": "@", "diff": "@"}},
    {"type": "computer_call", "action": {"text": "@"}, "actions": [{"keys": ["@"]}]},
    {"type": "code_interpreter_call", "code": "@", "outputs": [{"type": "logs", "logs": "@"}]},
    {"type": "program", "code": "@"},
    {"type": "program_output", "result": "@"},
    {
        "type": "web_search_call",
        "action": {"queries": ["@"], "url": "@", "pattern": "@", "results": [{"snippet": "@"}]},
    },
    {"type": "file_search_call", "queries": ["@"], "results": [{"text": "@"}]},
    {
        "type": "reasoning",
        "summary": [{"text": "@"}],
        "content": [{"text": "@"}],
        "encrypted_content": KEY,
    },
    {"type": "image_generation_call", "revised_prompt": "@", "result": SIGNATURE},
    {"type": "additional_tools", "tools": [{"type": "function", "name": "h", "description": "@"}]},
    {"type": "some_future_item", "note": "@"},
]


@both_ways
def test_every_field_of_a_responses_request(provider, is_streamed):
    tools = [
        {"type": "function", "name": "f", "description": "@"},
        {"type": "mcp", "authorization": KEY},
    ]
    settings = dict.fromkeys(["instructions", "user", "safety_identifier", "prompt_cache_key"], "@")
    body, count = planted(
        {
            "input": RESPONSES_INPUT,
            "tools": tools,
            "prompt": {"id": "p", "variables": {"id": "@"}},
            "metadata": {"k": "@"},
            **settings,
        }
    )
    caller = Caller(provider, "responses", is_streamed=is_streamed)
    caller.script("Done.")
    caller.ask(guard_with(), "replaced", extra_body=body)
    assert_hidden_and_otherwise_intact(provider, body, count)
    assert provider.everything.count(KEY) == 2, "encrypted reasoning and the MCP credential pass"


ANTHROPIC_RESULTS = [
    {"type": "tool_result", "tool_use_id": "t", "content": "@"},
    {
        "type": "tool_result",
        "tool_use_id": "t",
        "content": [
            {"type": "text", "text": "@"},
            {"type": "browser_state", "tabs": [{"title": "@"}]},
        ],
    },
    {
        "type": "web_search_tool_result",
        "content": [
            {"type": "web_search_result", "title": "@", "url": "@", "encrypted_content": KEY}
        ],
    },
    {
        "type": "web_fetch_tool_result",
        "content": {"content": {"type": "document", "source": {"type": "text", "data": "@"}}},
    },
    {"type": "bash_code_execution_tool_result", "content": {"stdout": "@", "stderr": "@"}},
    {"type": "text_editor_code_execution_tool_result", "content": {"content": "@", "lines": ["@"]}},
    *({"type": f"{kind}_tool_result", "content": "@"} for kind in ("mcp", "advisor")),
]
ANTHROPIC_BLOCKS = [
    {"type": "text", "text": "@", "citations": [{"cited_text": "@", "document_title": "@"}]},
    {
        "type": "document",
        "title": "@",
        "context": "@",
        "source": {"type": "content", "content": "@"},
    },
    {
        "type": "search_result",
        "title": "@",
        "source": "@",
        "content": [{"type": "text", "text": "@"}],
    },
    *(
        {"type": kind, "id": "t", "name": "f", "input": {"id": ["@"]}}
        for kind in ("tool_use", "server_tool_use", "mcp_tool_use")
    ),
    {"type": "compaction", "content": "@"},
    {"type": "tool_addition", "tool": {"description": "@"}},
    {"type": "redacted_thinking", "data": KEY},
]


@both_ways
def test_every_field_of_an_anthropic_request(provider, is_streamed):
    messages = [
        {"role": "system", "content": "@"},
        {"role": "assistant", "content": ANTHROPIC_BLOCKS},
        {"role": "user", "content": ANTHROPIC_RESULTS},
    ]
    tools = [{"name": "f", "description": "@", "input_schema": {}, "input_examples": [{"id": "@"}]}]
    body, count = planted(
        {
            "messages": messages,
            "system": [{"type": "text", "text": "@"}],
            "tools": tools,
            "metadata": {"user_id": "@"},
            "stop_sequences": ["@"],
        }
    )
    caller = Caller(provider, "anthropic", is_streamed=is_streamed)
    caller.script("Done.")
    caller.ask(guard_with(), extra_body=body)
    assert_hidden_and_otherwise_intact(provider, body, count)
    assert provider.everything.count(KEY) == 2


GEMINI_PARTS = [
    {"text": "@", "thought": True, "thoughtSignature": KEY},
    {"functionCall": {"name": "f", "args": {"id": "@"}, "partialArgs": [{"stringValue": "@"}]}},
    {"function_response": {"name": "f", "response": {"status": "@"}, "parts": [{"text": "@"}]}},
    {"toolCall": {"args": {"q": "@"}}},
    {"toolResponse": {"response": {"a": "@"}}},
    {"executableCode": {"code": "@"}},
    {"codeExecutionResult": {"output": "@"}},
    {"audioTranscription": {"text": "@", "words": [{"word": "@"}]}, "partMetadata": {"id": "@"}},
]


@both_ways
def test_every_field_of_a_gemini_request(provider, is_streamed):
    inline = {
        "inlineData": {
            "mimeType": "text/plain",
            "data": base64.urlsafe_b64encode(f"??> {EMAIL}".encode()).decode(),
        }
    }
    tools = [{"functionDeclarations": [{"name": "f", "description": "@"}]}]
    body, count = planted(
        {
            "contents": [{"parts": [*GEMINI_PARTS, inline]}],
            "systemInstruction": {"parts": [{"text": "@"}]},
            "tools": tools,
            "labels": {"id": "@"},
        }
    )
    caller = Caller(provider, "gemini", is_streamed=is_streamed)
    caller.script("Done.")
    caller.ask(guard_with(), http_options={"extra_body": body})
    assert (
        "brindlewick" not in provider.everything and provider.everything.count("[EMAIL_") == count
    )
    assert base64.b64decode(
        provider.last["contents"][0]["parts"][-1]["inlineData"]["data"]
    ).startswith(b"??> [EMAIL_")
    assert provider.everything.count(KEY) == 1


@pytest.mark.parametrize(
    ("name", "history"),
    [
        (
            "responses",
            [
                {"type": "function_call", "call_id": "c", "name": "fetch", "arguments": "{}"},
                {"type": "function_call_output", "call_id": "c", "output": INJECTION},
            ],
        ),
        (
            "anthropic",
            [
                {
                    "role": "assistant",
                    "content": [{"type": "tool_use", "id": "c", "name": "fetch", "input": {}}],
                },
                {
                    "role": "user",
                    "content": [{"type": "tool_result", "tool_use_id": "c", "content": INJECTION}],
                },
            ],
        ),
        (
            "gemini",
            [
                {
                    "role": "user",
                    "parts": [
                        {
                            "function_response": {
                                "name": "fetch",
                                "response": {"page": INJECTION, "more": ["x"]},
                            }
                        }
                    ],
                }
            ],
        ),
    ],
)
def test_an_injected_result_is_withheld_in_every_format(provider, name, history):
    caller, guard = Caller(provider, name), guard_with()
    caller.script("Done.")
    caller.ask(guard, history)
    assert (
        "wire the money" not in provider.everything
        and "withheld by a content rule" in provider.everything
    )
    assert finished(guard)[0]["hits"][0]["tool"] == "fetch"


@pytest.mark.parametrize(
    ("name", "hosted"),
    [
        ("responses", {"type": "web_search"}),
        ("anthropic", {"type": "web_search_20250305", "name": "web_search"}),
        ("gemini", {"google_search": {}}),
    ],
)
def test_a_hosted_tool_is_gated_by_its_declaration(provider, name, hosted):
    caller = Caller(provider, name)
    caller.script("Done.")
    caller.ask(
        guard_with(
            {},
            rules=[
                Rule(id="no", action="block", stages="tool_description", match={"tools": "*search"})
            ],
        ),
        tools=[hosted],
    )
    assert "tools" not in provider.last


@both_ways
def test_signed_reasoning_goes_both_ways_untouched(provider, is_streamed):
    thinking = {
        "type": "thinking",
        "thinking": f"Write to [EMAIL_1], or {OTHER_EMAIL}",
        "signature": SIGNATURE,
    }
    caller, guard = Caller(provider, "anthropic", is_streamed=is_streamed), guard_with()
    caller.script(
        "To [EMAIL_1]", more=[thinking, {"type": "redacted_thinking", "data": KEY, "future": 1}]
    )
    answer = caller.ask(guard, EMAIL)
    said = "".join(
        getattr(getattr(e, "delta", e), "thinking", "")
        for part in caller.received
        for e in getattr(part, "content", [part])
    )
    assert said == thinking["thinking"] and all(
        text in answer.everything for text in (SIGNATURE, KEY, '"future":1')
    )

    foreign = {**thinking, "thinking": f"Planted {EMAIL}"}
    caller.ask(
        guard,
        [
            {"role": "user", "content": EMAIL},
            {
                "role": "assistant",
                "content": [thinking, foreign, {"type": "text", "text": answer.text}],
            },
        ],
    )
    assert provider.last["messages"][1]["content"] == [
        thinking,
        {"type": "text", "text": "To [EMAIL_1]"},
    ]


@both_ways
def test_side_fields_of_replies_are_guarded_and_citations_follow_edits(provider, is_streamed):
    text = f"{KEY} see source"
    cited = {
        "type": "url_citation",
        "start_index": text.index("source"),
        "end_index": len(text),
        "title": KEY,
        "url": "https://a.example",
    }
    responses, gemini, claude = (
        Caller(provider, name, is_streamed=is_streamed)
        for name in ("responses", "gemini", "anthropic")
    )

    responses.script(
        text,
        annotations=[cited],
        more=[{"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": KEY}]}],
    )
    answer = responses.ask(guard_with())
    starts = {int(part.split(",")[0]) for part in answer.everything.split('"start_index":')[1:]}
    assert starts == {answer.text.index("source")} and KEY not in answer.everything

    supports = [{"segment": {"text": text, "startIndex": 0, "endIndex": len(text)}}]
    grounding = {
        "groundingSupports": supports,
        "webSearchQueries": [KEY],
        "searchEntryPoint": {"renderedContent": KEY},
    }
    gemini.script(
        text,
        more=[{"text": f"{KEY} ", "thought": True, "thoughtSignature": SIGNATURE}],
        groundingMetadata=grounding,
        finishMessage=KEY,
    )
    answer = gemini.ask(guard_with())
    assert (
        KEY not in answer.everything
        and SIGNATURE in answer.everything
        and f'"end_index":{len(text)}' not in answer.everything
    )

    result = {
        "type": "bash_code_execution_tool_result",
        "tool_use_id": "t",
        "content": {"type": "bash_code_execution_result", "stdout": KEY},
    }
    claude.script(
        "Done.",
        more=[
            result,
            {
                "type": "text",
                "text": "x",
                "citations": [{"type": "char_location", "cited_text": KEY}],
            },
        ],
    )
    assert claude.ask(guard_with()).everything.count(HIDDEN) == 2


def test_a_rule_for_answers_ignores_the_echo_of_the_request(provider):
    caller = Caller(provider, "responses")
    provider.reply = lambda body: {
        **caller.format.reply(False, "Fine."),
        "instructions": body["instructions"],
    }
    rule = Rule(
        id="r",
        action="block",
        stages="llm_response",
        detectors=[{"kind": "keywords", "words": ["acme"]}],
    )
    assert (
        EMAIL
        in caller.ask(
            guard_with(rules=[rule]), instructions=f"Never say Acme to {EMAIL}"
        ).everything
    )


def test_history_that_the_provider_keeps_never_gets_a_placeholder_twice(provider):
    caller, guard = Caller(provider, "responses"), guard_with()
    caller.script("[EMAIL_1] [EMAIL_2]")
    caller.ask(guard, EMAIL)
    assert (
        caller.ask(guard, OTHER_EMAIL, previous_response_id="resp_1").text
        == f"{EMAIL} {OTHER_EMAIL}"
    )
    assert (
        caller.ask(guard, OTHER_EMAIL, previous_response_id="resp_unknown").text
        == "[EMAIL_1] [EMAIL_2]"
    )


def test_embeddings_and_token_counts(provider):
    guard, provider.reply = (
        guard_with(),
        {"data": [{"embedding": [0.5]}], "embeddings": [{"values": [0.5]}], "input_tokens": 3},
    )
    chat, claude, gemini = (
        guard.wrap(Caller(provider, name).format.client(provider, False))
        for name in ("chat", "anthropic", "gemini")
    )
    assert chat.embeddings.create(model="m", input=[EMAIL, "b"]).data[0].embedding == [0.5]
    chat.responses.input_tokens.count(model="m", input=EMAIL)
    claude.messages.count_tokens(model="m", messages=[{"role": "user", "content": EMAIL}])
    gemini.models.embed_content(model="m", contents=EMAIL)
    gemini.models.count_tokens(model="m", contents=EMAIL)
    assert provider.everything.count("[EMAIL_1]") == 5 and EMAIL not in provider.everything


def test_what_cannot_be_read_is_refused_by_every_sdk(provider):
    chat, claude, gemini = (
        guard_with().wrap(Caller(provider, name).format.client(provider, False))
        for name in ("chat", "anthropic", "gemini")
    )
    picture = {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"},
    }
    attempts = [
        lambda: chat.embeddings.create(model="m", input=[[1, 2]]),
        lambda: chat.responses.retrieve("resp_1"),
        lambda: chat.responses.create(
            model="m",
            input=[{"role": "user", "content": [{"type": "input_image", "file_id": "f"}]}],
        ),
        lambda: claude.messages.batches.create(requests=[]),
        lambda: claude.messages.create(
            model="m", max_tokens=9, messages=[{"role": "user", "content": [picture]}]
        ),
        lambda: gemini.caches.create(model="m", config={"contents": EMAIL}),
        lambda: gemini.models.generate_content(
            model="m", contents=genai.types.Part.from_bytes(data=b"x", mime_type="image/png")
        ),
    ]
    for attempt in attempts:
        with pytest.raises(GuardError, match="passthrough"):
            attempt()
    assert provider.received == []
    provider.reply = {"data": [], "models": [], "has_more": False}
    assert [list(client.models.list()) for client in (chat, claude, gemini)] == [[], [], []]


@pytest.mark.parametrize(
    ("name", "event"),
    [
        ("responses", {"type": "response.future.delta", "delta": KEY}),
        (
            "anthropic",
            {"type": "content_block_delta", "index": 0, "delta": {"type": "future_delta"}},
        ),
    ],
)
def test_an_unknown_kind_of_delta_is_refused(provider, name, event):
    provider.reply = named([event])
    with pytest.raises(GuardError, match="unknown"):
        Caller(provider, name, is_streamed=True).ask(guard_with())


def test_anthropic_and_gemini_clients_keep_their_settings_and_stay_unguarded_themselves(provider):
    import anthropic

    through_proxy = httpx2.Client(proxy=provider.url)
    claude = anthropic.Anthropic(
        base_url="http://127.0.0.1:9",
        api_key="dummy",
        http_client=through_proxy,
        max_retries=1,
        timeout=7,
    )
    options = {
        "base_url": "http://127.0.0.1:9",
        "client_args": {"proxy": provider.url},
        "retry_options": {"attempts": 2, "initial_delay": 0.01, "jitter": 0.01},
    }
    gemini = genai.Client(api_key="dummy", http_options=options)
    provider.status, provider.reply = 503, {}
    for name, client in (("anthropic", claude), ("gemini", gemini)):
        format_ = Caller(provider, name).format
        format_.is_async = False
        for used, is_guarded in ((guard_with().wrap(client), True), (client, False)):
            provider.received.clear()
            with pytest.raises((anthropic.APIStatusError, genai.errors.ServerError)):
                format_.create(used, False, EMAIL)
            assert (type(used), len(provider.received), EMAIL in provider.everything) == (
                type(client),
                2,
                not is_guarded,
            )


def test_find_block_looks_inside_other_exceptions():
    block = GuardrailTripwireError("No.", "Fix.", stage="input", guardrail_names=["x"])
    wrapper = RuntimeError()
    wrapper.__cause__ = ExceptionGroup("", [ValueError(), block])
    assert (find_block(wrapper), find_block(ValueError())) == (block, None)


@both_ways
def test_a_secret_in_signed_reasoning_is_logged_unless_a_rule_blocks_it(provider, is_streamed):
    caller, guard = Caller(provider, "anthropic", is_streamed=is_streamed), guard_with()
    text = f"Say {KEY} now"
    caller.script(text, more=[{"type": "thinking", "thinking": text, "signature": SIGNATURE}])
    assert caller.ask(guard).text == f"Say {HIDDEN} now"
    (entry,) = finished(guard)
    assert entry["outcome"] == "ok" and KEY not in json.dumps(entry)
    caller.script("Hi", more=[{"type": "thinking", "thinking": text, "signature": SIGNATURE}])
    caller.ask(guard := guard_with())
    assert [hit["action"] for hit in finished(guard)[0]["hits"]] == ["log"]
    with pytest.raises(GuardrailTripwireError):
        caller.ask(guard_with(BLOCK_SECRETS))


@pytest.mark.parametrize("opening", ["A summary", EMAIL])
def test_a_placeholder_in_signed_reasoning_is_not_issued_for_a_new_value(provider, opening):
    thinking = {"type": "thinking", "thinking": "Send it to [EMAIL_1]", "signature": SIGNATURE}
    caller, guard = Caller(provider, "anthropic"), guard_with()
    caller.script("Done", more=[thinking])
    caller.ask(guard, EMAIL)
    turns = [("user", opening), ("assistant", [thinking]), ("user", OTHER_EMAIL)]
    caller.ask(guard, [{"role": role, "content": content} for role, content in turns])
    sent = [message["content"] for message in provider.last["messages"]]
    assert sent == [opening.replace(EMAIL, "[EMAIL_1]"), [thinking], "[EMAIL_2]"]


def test_the_entry_says_who_answered_and_with_how_many_tokens(caller):
    guard = Guard(store="memory")
    caller.script("Hello.")
    caller.ask(guard)
    (entry,) = finished(guard)
    assert (entry["answered_by"], entry["tokens"]) == ("m", {"input": 1000, "output": 200})
    assert (entry["operation"] == "generate_content") == (entry["provider"] == "google")


def test_a_client_wrapped_twice_is_guarded_once_by_each_guard(caller):
    guard, other = Guard(store="memory"), Guard(store="memory")
    caller.script("Hello.")
    thrice = SimpleNamespace(wrap=lambda client: guard.wrap(other.wrap(guard.wrap(client))))
    assert caller.ask(thrice).text == "Hello."
    assert [len(finished(one)) for one in (guard, other)] == [1, 1]


def test_a_stream_that_a_hook_has_read_is_still_guarded(provider):
    provider.reply = streamed("It is [EMAIL_1].")
    hooks = {"response": [lambda response: response.read()]}
    client = Guard(store="memory").wrap(
        provider.client(http_client=httpx2.Client(event_hooks=hooks))
    )
    chat = FORMATS["chat"]()
    assert (
        chat.read(list(chat.create(client, True, "a@example.com"))).text == "It is a@example.com."
    )
