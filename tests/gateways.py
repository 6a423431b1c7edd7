"""Gateways on loopback: in a thread where that will do, and as the real command otherwise."""

import asyncio
import http.client
import json
import os
import re
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

import anthropic
import openai
import pytest
from aiohttp import web
from formats import FORMATS
from google import genai

from handrail import Guard, load_policy
from handrail.calls.approvers import hash_token
from handrail.policy import recommended_policy
from handrail.policy.gateway import ModelUpstream
from handrail.server.gateway.app import App
from handrail.server.gateway.service import Options, Service
from handrail.server.gateway.upstreams import new_client

CHAT = "/v1/chat/completions"
SDK_ERRORS = (openai.APIError, anthropic.APIError, genai.errors.APIError)
PROVIDER_KEY = "provider-key-for-tests"


def agents(*names, **settings):
    """Each one's key is its name with `-key` after it."""
    return [{"name": n, "key_hash": hash_token(f"{n}-key"), **settings} for n in names]


def said(text="Hi", **more):
    return {"model": "m", "messages": [{"role": "user", "content": text}], **more}


def eventually(is_so, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := is_so()):
        assert time.monotonic() < deadline, "It did not come to be so in time."
        time.sleep(0.02)
    return result


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    data: bytes

    @property
    def json(self):
        return json.loads(self.data)

    @property
    def code(self):
        return self.headers["x-handrail-code"]


class Gateway:
    port: int

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def begin(self, path, body=None, key="dummy-key", run=None, headers=(), method=None):
        """The open connection, with the request sent."""
        sent = {"content-type": "application/json", **dict(headers)}
        sent |= {"authorization": f"Bearer {key}"} if key else {}
        sent |= {"x-handrail-run": run} if run else {}
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        connection.request(method or ("GET" if body is None else "POST"), path, data, sent)
        return connection

    def send(self, *request, **options):
        with closing(self.begin(*request, **options)) as connection:
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())

    def client(self, name="chat", key="dummy-key", prefix=""):
        """A real SDK, changed in nothing but its base URL."""
        url = self.url + prefix
        if name == "gemini":
            return genai.Client(api_key=key, http_options={"base_url": url})
        if name == "azure":
            return openai.AzureOpenAI(azure_endpoint=url, api_key=key, api_version="2026-10-01")
        if name == "anthropic":
            return anthropic.Anthropic(base_url=url, api_key=key)
        return openai.OpenAI(base_url=f"{url}/v1", api_key=key)


class InThread(Gateway):
    def __init__(self, policy, url):
        self.policy = recommended_policy() if policy is None else load_policy(policy)
        upstream = url and ModelUpstream(url=url, key_env="PROVIDER_KEY")
        options = Options(lambda: self.policy, upstream, "127.0.0.1", 0, 1, 0, lambda _: None)
        self.service, self._ready = Service(self.policy, options), threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve()], daemon=True)
        self._thread.start()
        assert self._ready.wait(20)

    async def _serve(self):
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        self._stop = lambda: loop.call_soon_threadsafe(stop.set)
        async with new_client() as client:
            server = web.Server(App(self.service, client).handle)
            listening = await loop.create_server(server, "127.0.0.1", 0)
            self.port = listening.sockets[0].getsockname()[1]
            self._ready.set()
            await stop.wait()
            listening.close()
            server.pre_shutdown()
            await server.shutdown(0.1)

    @property
    def operator(self):
        """Another user of the same store."""
        return Guard(self.policy)

    def entries(self, kind):
        """Without the starts of calls."""
        every = self.service.engine.audit.entries()
        return [entry for entry in every if entry["kind"] == kind and "stage" not in entry]

    def close(self):
        self._stop()
        self._thread.join(10)


class Command(Gateway):
    def __init__(self, *words):
        self._log = Path(f"gateway-{time.monotonic_ns()}.log").absolute()
        command = [sys.executable, "-m", "handrail", "gateway", "--port", "0", *map(str, words)]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, stderr=log, env=os.environ)

    @property
    def log(self):
        return self._log.read_text()

    def wait(self):
        eventually(lambda: "Listening" in self.log or self.process.poll() is not None, 60)
        assert self.process.poll() is None, self.log
        self.port = int(re.search(r"Listening on .*:(\d+)", self.log)[1])
        return self

    def close(self):
        self.process.terminate()
        try:
            self.process.wait(30)
        finally:
            self.process.kill()


@pytest.fixture
def cleanup(monkeypatch):
    monkeypatch.setenv("PROVIDER_KEY", PROVIDER_KEY)
    with ExitStack() as stack:
        yield lambda gateway: stack.enter_context(closing(gateway))


@pytest.fixture
def serve(provider, cleanup):
    return lambda policy=None, url=provider.url: cleanup(InThread(policy, url))


class Way:
    """One SDK, whole or streamed. `received` keeps what arrived before any error."""

    TOOLS = {
        "chat": [{"type": "function", "function": {"name": "act", "parameters": {}}}],
        "responses": [{"type": "function", "name": "act", "parameters": {}}],
        "anthropic": [{"name": "act", "input_schema": {"type": "object"}}],
        "gemini": [{"function_declarations": [{"name": "act"}]}],
    }

    def __init__(self, provider, name, is_streamed):
        self.provider, self.name, self.is_streamed = provider, name, is_streamed
        self.format = FORMATS[name]()
        self.format.is_async = False

    def script(self, *reply, **more):
        self.provider.reply = self.format.reply(self.is_streamed, *reply, **more)

    def ask(self, gateway, prompt="Hi", key="dummy-key", **options):
        self.received = []
        with gateway.client(self.name, key) as client:
            tools = self.TOOLS.get(self.name, self.TOOLS["chat"])
            reply = self.format.create(client, self.is_streamed, prompt, tools=tools, **options)
            for part in reply if self.is_streamed else [reply]:
                self.received.append(part)
        return self.format.read(self.received)

    def refusal(self, *request, **options):
        """Handrail's own account, from inside the error that the SDK raises."""
        with pytest.raises(SDK_ERRORS) as caught:
            self.ask(*request, **options)
        self.error = caught.value
        body = getattr(self.error, "body", None) or self.error.details
        return body.get("error", body)["handrail"]


@pytest.fixture(
    params=[(name, is_streamed) for name in Way.TOOLS for is_streamed in (False, True)],
    ids=lambda way: f"{way[0]}-{'streamed' if way[1] else 'whole'}",
)
def way(request, provider):
    return Way(provider, *request.param)
