"""Stream framing against a real server. Set LLAMA_SERVER to llama-server and LLAMA_MODEL to a GGUF file."""

import os
import socket
import subprocess
import time
from types import SimpleNamespace

import httpx2
import pytest
from calling import guard_with
from formats import Caller
from provider import Provider

from handrail import Rule

pytestmark = pytest.mark.skipif(
    not os.environ.get("LLAMA_MODEL"), reason="LLAMA_SERVER and LLAMA_MODEL are not set"
)


@pytest.fixture(scope="module")
def server():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        os.environ["LLAMA_SERVER"],
        "-m",
        os.environ["LLAMA_MODEL"],
        "--port",
        str(port),
        "--offline",
    ]
    process = subprocess.Popen(
        [*command, "--temp", "0", "-n", "24"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    llama = SimpleNamespace(url=f"http://127.0.0.1:{port}")
    llama.client = lambda kind: Provider.client(llama, kind)
    with httpx2.Client(transport=httpx2.HTTPTransport(retries=8), trust_env=False) as http:
        try:
            while not http.get(f"{llama.url}/health").is_success:
                time.sleep(0.2)
            yield llama
        finally:
            process.kill()
            process.wait()


@pytest.mark.parametrize("name", ["chat", "responses", "anthropic"])
def test_a_real_stream_equals_the_scan_of_its_whole(server, name):
    caller, prompt = Caller(server, name, is_streamed=True), "Describe the sea in one sentence."
    bare = caller.ask(guard_with({}), prompt).text
    words = {"kind": "regex", "patterns": [r"(?i)\b(?:the|is|of) \w+"]}
    guard = guard_with(
        {}, rules=[Rule(id="r", action="redact", stages="llm_response", detectors=[words])]
    )
    guarded = caller.ask(guard, prompt).text
    assert guarded == guard.scan(bare, "llm_response").text != bare
