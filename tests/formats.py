"""For each provider's format: replies as its server sends them, and calls through its real SDK."""

import asyncio
import json
from typing import NamedTuple

import anthropic
import openai
from google import genai
from provider import completion, pieces, streamed, tool_call

USAGE = {"input_tokens": 1000, "output_tokens": 200}


def named(events):
    return [
        b"event: %b\ndata: %b\n\n" % (e["type"].encode(), json.dumps(e).encode()) for e in events
    ]


class Answer(NamedTuple):
    """What the caller ends up with, and every byte that it was handed on the way."""

    text: str
    arguments: list
    everything: str
    stop: str


def dumped(items):
    return "".join(item.model_dump_json(warnings=False) for item in items)


class Chat:
    path, refusal = "/chat/completions", "content_filter"

    def client(self, provider, is_async):
        return provider.client(openai.AsyncOpenAI if is_async else openai.OpenAI)

    def reply(self, is_streamed, text, arguments=None):
        calls = [tool_call("act", arguments)] if arguments else []
        if not is_streamed:
            return completion(
                text,
                calls,
                logprobs={"content": [{"token": text, "logprob": 0, "top_logprobs": []}]},
            )
        *events, done = streamed(text, calls)
        return [*events, {**events[0], "choices": [], "usage": completion()["usage"]}, done]

    def create(self, client, is_streamed, prompt, model="m", **options):
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        return client.chat.completions.create(
            model=model, messages=messages, stream=is_streamed, **options
        )

    def read(self, parts):
        choices = [choice for part in parts for choice in part.choices]
        said = [getattr(choice, "delta", None) or choice.message for choice in choices]
        calls = [json.loads(call.function.arguments) for m in said for call in m.tool_calls or ()]
        return Answer(
            "".join(m.content or "" for m in said), calls, dumped(parts), choices[-1].finish_reason
        )


class Azure(Chat):
    def client(self, provider, is_async):
        kind = openai.AsyncAzureOpenAI if is_async else openai.AzureOpenAI
        return kind(azure_endpoint=provider.url, api_key="dummy-key", api_version="2026-10-01")


class Responses(Chat):
    path, refusal = "/responses", "incomplete"

    def reply(self, is_streamed, text, arguments=None, more=(), annotations=()):
        logprobs = [{"token": text[:40], "logprob": 0, "bytes": [], "top_logprobs": []}]
        part = {
            "type": "output_text",
            "text": text,
            "annotations": list(annotations),
            "logprobs": logprobs,
        }
        message = {
            "type": "message",
            "id": "msg_1",
            "role": "assistant",
            "status": "completed",
            "content": [part],
        }
        call = {
            "type": "function_call",
            "id": "fc_1",
            "call_id": "c1",
            "name": "act",
            "arguments": json.dumps(arguments),
        }
        output = [message, *([call] if arguments else []), *more]
        whole = {
            "id": "resp_1",
            "object": "response",
            "model": "m",
            "status": "completed",
            "output": output,
            "usage": USAGE,
        }
        if not is_streamed:
            return whole
        at = {"item_id": "msg_1", "output_index": 0, "content_index": 0}
        events = [
            (
                "created",
                {"response": {**whole, "status": "in_progress", "output": [], "usage": None}},
            ),
            ("output_item.added", {"output_index": 0, "item": {**message, "content": []}}),
            (
                "content_part.added",
                {**at, "part": {"type": "output_text", "text": "", "annotations": []}},
            ),
            *(
                ("output_text.delta", {**at, "delta": piece, "logprobs": logprobs})
                for piece in pieces(text)
            ),
            *(
                ("output_text.annotation.added", {**at, "annotation_index": 0, "annotation": a})
                for a in annotations
            ),
            ("output_text.done", {**at, "text": text, "logprobs": logprobs}),
            ("content_part.done", {**at, "part": part}),
            ("output_item.done", {"output_index": 0, "item": message}),
        ]
        for index, item in enumerate(output[1:], 1):
            if item is call:
                at = {"item_id": "fc_1", "output_index": 1}
                events.append(
                    ("output_item.added", {"output_index": 1, "item": {**call, "arguments": ""}})
                )
                events += [
                    ("function_call_arguments.delta", {**at, "delta": p})
                    for p in pieces(call["arguments"])
                ]
                events.append(
                    ("function_call_arguments.done", {**at, "arguments": call["arguments"]})
                )
            events.append(("output_item.done", {"output_index": index, "item": item}))
        events.append(("completed", {"response": whole}))
        return named(
            {"type": f"response.{kind}", "sequence_number": n, **e}
            for n, (kind, e) in enumerate(events)
        )

    def create(self, client, is_streamed, prompt, model="m", **options):
        return client.responses.create(model=model, input=prompt, stream=is_streamed, **options)

    def read(self, parts):
        whole = getattr(parts[-1], "response", parts[-1])
        calls = [item.arguments for item in whole.output if item.type == "function_call"]
        if len(parts) > 1 and whole.status == "completed":
            deltas = [
                [e.delta for e in parts if e.type == f"response.{k}.delta"]
                for k in ("output_text", "function_call_arguments")
            ]
            assert list(map("".join, deltas)) == [whole.output_text, "".join(calls)]
            assert [event.sequence_number for event in parts] == list(range(len(parts)))
        return Answer(whole.output_text, list(map(json.loads, calls)), dumped(parts), whole.status)


class Anthropic:
    path, refusal = "/v1/messages", "refusal"

    def client(self, provider, is_async):
        return (anthropic.AsyncAnthropic if is_async else anthropic.Anthropic)(
            base_url=provider.url, api_key="dummy-key"
        )

    def reply(self, is_streamed, text, arguments=None, more=()):
        content = [*more, {"type": "text", "text": text}]
        content += (
            [{"type": "tool_use", "id": "toolu_1", "name": "act", "input": arguments}]
            if arguments
            else []
        )
        whole = {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": "m",
            "content": content,
            "stop_reason": "end_turn",
            "usage": USAGE,
        }
        if not is_streamed:
            return whole
        events = [
            {
                "type": "message_start",
                "message": {
                    **whole,
                    "content": [],
                    "stop_reason": None,
                    "usage": {**USAGE, "output_tokens": 1},
                },
            }
        ]
        for index, block in enumerate(content):
            kind, start, deltas = block["type"], block, []
            if kind == "tool_use":
                start = {**block, "input": {}}
                deltas = [
                    {"type": "input_json_delta", "partial_json": p}
                    for p in pieces(json.dumps(block["input"]))
                ]
            elif kind in ("text", "thinking"):
                start = {
                    "type": kind,
                    kind: "",
                    **({"signature": ""} if kind == "thinking" else {}),
                }
                deltas = [{"type": f"{kind}_delta", kind: piece} for piece in pieces(block[kind])]
                deltas += (
                    [{"type": "signature_delta", "signature": block["signature"]}]
                    if kind == "thinking"
                    else []
                )
                deltas += [
                    {"type": "citations_delta", "citation": c} for c in block.get("citations", ())
                ]
            events.append({"type": "content_block_start", "index": index, "content_block": start})
            events += [
                {"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas
            ]
            events.append({"type": "content_block_stop", "index": index})
        ending = {
            "type": "message_delta",
            "delta": {"stop_reason": "end_turn"},
            "usage": {"output_tokens": 200},
        }
        return named([*events, {"type": "ping"}, ending, {"type": "message_stop"}])

    def create(self, client, is_streamed, prompt, model="m", **options):
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        return client.messages.create(
            model=model, max_tokens=500, messages=messages, stream=is_streamed, **options
        )

    def read(self, parts):
        if len(parts) == 1:
            blocks = parts[0].content
            text = "".join(block.text for block in blocks if block.type == "text")
            return Answer(
                text,
                [b.input for b in blocks if b.type == "tool_use"],
                dumped(parts),
                parts[0].stop_reason,
            )
        deltas = [event.delta for event in parts if event.type == "content_block_delta"]
        arguments = "".join(getattr(delta, "partial_json", "") for delta in deltas)
        kinds = [event.type for event in parts]
        assert (
            kinds.count("content_block_start") == kinds.count("content_block_stop")
            and kinds.count("message_stop") == 1
        )
        text = "".join(getattr(delta, "text", "") for delta in deltas)
        return Answer(
            text,
            [json.loads(arguments)] if arguments else [],
            dumped(parts),
            parts[-2].delta.stop_reason,
        )


class Gemini:
    path, refusal = "/v1beta/models/m:generateContent", "SAFETY"

    def client(self, provider, is_async):
        client = genai.Client(api_key="dummy-key", http_options={"base_url": provider.url})
        self.is_async = is_async
        return client

    def reply(self, is_streamed, text, arguments=None, more=(), **candidate):
        call = [{"functionCall": {"name": "act", "args": arguments}}] if arguments else []
        usage = {"promptTokenCount": 1000, "candidatesTokenCount": 150, "thoughtsTokenCount": 50}
        ending = {
            "finishReason": "STOP",
            "logprobsResult": {"chosenCandidates": [{"token": text}]},
            **candidate,
        }

        def chunk(parts, **rest):
            return {
                "candidates": [{"content": {"role": "model", "parts": parts}, **rest}],
                "modelVersion": "m",
                "usageMetadata": usage,
            }

        if not is_streamed:
            return chunk([*more, {"text": text}, *call], **ending)
        return [
            *(chunk([part]) for part in (*more, *({"text": p} for p in pieces(text)))),
            chunk(call or [{"text": ""}], **ending),
        ]

    def create(self, client, is_streamed, prompt, model="m", **config):
        models = client.aio.models if self.is_async else client.models
        generate = models.generate_content_stream if is_streamed else models.generate_content
        return generate(model=model, contents=prompt, config=config or None)

    def read(self, parts):
        candidates = [candidate for part in parts for candidate in part.candidates]
        said = [part for candidate in candidates for part in candidate.content.parts]
        text = "".join(part.text or "" for part in said if not part.thought)
        calls = [part.function_call.args for part in said if part.function_call]
        return Answer(text, calls, dumped(parts), candidates[-1].finish_reason)


FORMATS = {kind.__name__.lower(): kind for kind in (Chat, Azure, Responses, Anthropic, Gemini)}


class Caller:
    """One format, one way of calling it. `received` keeps what arrived before any error."""

    def __init__(self, provider, name, is_async=False, is_streamed=False):
        self.provider, self.format = provider, FORMATS[name]()
        self.is_async, self.is_streamed = is_async, is_streamed
        self.received = []

    def script(self, *reply, **more):
        self.provider.reply = self.format.reply(self.is_streamed, *reply, **more)

    def ask(self, guard, prompt="Hi", checks=None, **options):
        client = guard.wrap(self.format.client(self.provider, self.is_async), **(checks or {}))
        self.received = []

        async def collect():
            reply = await self.format.create(client, self.is_streamed, prompt, **options)
            if not self.is_streamed:
                self.received.append(reply)
                return
            async for part in reply:
                self.received.append(part)

        if self.is_async:
            asyncio.run(collect())
        else:
            reply = self.format.create(client, self.is_streamed, prompt, **options)
            self.received.extend(reply if self.is_streamed else [reply])
        return self.format.read(self.received)
