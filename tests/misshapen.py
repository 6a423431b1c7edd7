"""Real exchanges with a few things changed, put through the gateway's pipeline without a socket."""

import asyncio
import json

from formats import FORMATS
from gateways import Way, agents
from provider import tool_call

from handrail import GuardError, load_policy
from handrail.server.gateway.call import GatewayCall
from handrail.server.gateway.callers import Caller
from handrail.server.gateway.service import Options, Service
from handrail.steps import arun

TEXT = "To ana@example.com"
ARGUMENTS = {"to": "[EMAIL_1]"}
THINKING = {"type": "thinking", "thinking": TEXT, "signature": "c2ln"}
CITATION = {"type": "url_citation", "start_index": 0, "end_index": 2, "url": "https://a.example"}
REQUESTS = {
    "chat": {
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": TEXT}]},
            {"role": "assistant", "tool_calls": [tool_call("act", ARGUMENTS)]},
            {"role": "tool", "tool_call_id": "call_1", "content": json.dumps({"a": TEXT})},
        ],
        "stream_options": {"include_usage": False},
        "response_format": {"type": "json_object"},
        "tool_choice": {"type": "allowed_tools", "allowed_tools": {"tools": []}},
        "max_tokens": 9,
    },
    "responses": {
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": TEXT}]},
            {"type": "function_call", "call_id": "c0", "name": "act", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c0", "output": TEXT},
        ],
        "previous_response_id": "resp_1",
        "prompt": {"id": "p", "variables": {"a": TEXT}},
    },
    "anthropic": {
        "system": TEXT,
        "messages": [
            {"role": "user", "content": [{"type": "document", "source": {"type": "text"}}]},
            {"role": "assistant", "content": [THINKING, {"type": "tool_use", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result", "content": TEXT}]},
        ],
        "thread": {"previous_message_id": "msg_1"},
    },
    "gemini": {
        "contents": [
            {"parts": [{"text": TEXT}, {"inlineData": {"mimeType": "text/plain", "data": "YQ=="}}]},
            {"role": "model", "parts": [{"functionCall": {"name": "act", "args": ARGUMENTS}}]},
            {"parts": [{"functionResponse": {"name": "act", "response": {"a": TEXT}}}]},
        ],
        "generationConfig": {"maxOutputTokens": 9, "responseMimeType": "application/json"},
    },
}
EXTRAS = {
    "responses": {"annotations": [CITATION]},
    "anthropic": {"more": [THINKING]},
    "gemini": {"groundingMetadata": {"groundingSupports": [{"segment": {"endIndex": 1}}]}},
}
_DEEP = "@deep@"
VALUES = [None, True, 0, -1, 1.5, 1e308, 10**400, "", "x", "7", "zebra", "a\r\nb", "\ud800", TEXT]
VALUES += [_DEEP, [], {}, [None], [[]], [{}], ["x"], {"type": "x"}, {"a": {}}, "[" * 2000]


def _places(node):
    for key in list(node) if type(node) is dict else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from _places(node[key])


def _encoded(node):
    return json.dumps(node).replace(f'"{_DEEP}"', "[" * 900 + "]" * 900).encode()


def _parsed(event):
    data = event.rpartition(b"data: ")[2] if isinstance(event, bytes) else json.dumps(event)
    return "[DONE]" if data[:6] == b"[DONE]" else json.loads(data)


class Exchanges:
    def __init__(self, folder):
        self._loop, self._services, self._seeds = asyncio.new_event_loop(), [], []
        word = {"kind": "keywords", "words": ["zebra"]}
        stages = ["llm_request", "llm_response", "tool_description", "tool_result"]
        rule = {"id": "word", "action": "block", "stages": stages, "detectors": [word]}
        for on_block in ("error", "refusal"):
            policy = {
                "content": {"pii": "redact", "rules": [rule]},
                "checks": {"on_block": on_block},
                "spend": {"models": {"*": {"input_per_mtok": 1, "output_per_mtok": 1}}},
                "passthrough": {"media": True, "routes": ["/v1/files"]},
                "flow": {},
                "agents": agents("ana"),
                "state": {"dir": f"{folder}/{on_block}"},
            }
            options = Options(None, None, "127.0.0.1", 0, 1, 0, lambda _: None)
            self._services.append(Service(load_policy(policy), options))
        for name, request in REQUESTS.items():
            for is_streamed in (False, True):
                format_ = FORMATS[name]()
                reply = format_.reply(is_streamed, "[EMAIL_1].", ARGUMENTS, **EXTRAS.get(name, {}))
                asked = {"model": "m", "stream": is_streamed, "tools": Way.TOOLS[name], **request}
                parts = [asked, list(map(_parsed, reply)) if is_streamed else [reply]]
                self._seeds.append((format_.path, is_streamed, json.dumps(parts)))

    def close(self):
        self._loop.close()

    def try_one(self, choose):
        """`choose(n)` gives a number below n. Anything but a clear refusal is raised."""

        def pick(items):
            return items[choose(len(items))]

        service, (path, is_streamed, seed) = pick(self._services), pick(self._seeds)
        request, events = json.loads(seed)
        for _ in range(1 + choose(3)):
            places = list(_places(pick([request, events, events]))) or [([0], 0)]
            (holder, key), (other, other_key) = pick(places), pick(places)
            copy = json.loads(json.dumps(other[other_key]))
            match choose(6):
                case 0:
                    del holder[key]
                case 1:
                    holder[key] = copy
                case 2 if type(holder) is list:
                    holder.insert(key, copy)
                case 2:
                    holder[str(other_key)] = copy
                case _:
                    holder[key] = json.loads(json.dumps(pick(VALUES)))
        steps = self._exchange(service, path, is_streamed, request, events)
        try:
            self._loop.run_until_complete(arun(steps))
        except GuardError as error:
            if error.code == "INTERNAL":
                raise

    def _exchange(self, service, path, is_streamed, request, events):
        caller = Caller(
            service.engine.conversation("ana"), service.engine.clearance_of("ana"), "", ""
        )
        call = GatewayCall(service, caller, service.engine.route("POST", path), "default", path)
        yield from call.request(_encoded(request))
        if call.model.is_over:
            return
        call.model.accept()
        if not is_streamed:
            call.collect(b"".join(map(_encoded, events)))
            yield from call.model.reply()
            return
        chunks = (b"[DONE]" if event == "[DONE]" else _encoded(event) for event in events)
        for chunk in (*(b"data: %b\n\n" % data for data in chunks), None):
            if not call.model.is_over:
                yield from call.push(chunk)
