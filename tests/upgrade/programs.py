"""The programs that a release ran to write its fixtures, and that today's code runs to read them.

They use documented interfaces only, so that both can run them. Each expects its policy in the
current folder. An approval is bound to its working directory, so none of them works in that folder:
commands start in `/`, and guards are told that they are in `/srv/app`.
"""

import asyncio
import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx2
import openai
from mcp import Client, StdioServerParameters

from handrail import Guard

ANA, BO, CY, EVE = "ana@example.com", "bo@example.com", "cy@example.com", "drop@evil.example"
CARD, SSN = "4111111111111111", "536-22-8727"
TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
AUDIT_KEY = "synthetic-audit-key-" + "0" * 32
CONTEXT = {"working_directory": "/srv/app"}
UPSTREAM = Path(__file__).parents[1] / "mcp_servers" / "scripted.py"
ENVIRONMENT = {"AUDIT_KEY": AUDIT_KEY, "PYTHON": sys.executable, "UPSTREAM": str(UPSTREAM)}
HANDRAIL = [sys.executable, "-m", "handrail"]

# For each run, the tool and arguments of the call that asked for approval.
ASKED = {
    "pending": ("refund", {"card": CARD, "note": f"SSN {SSN}", "amount": 120}),
    "approved": ("refund", {"card": CARD, "amount": 30}),
    "edited": ("refund", {"card": CARD, "amount": 900}),
    "denied": ("refund", {"card": CARD, "amount": 5000}),
    "used": ("refund", {"card": CARD, "amount": 7}),
    "strong": ("rotate_keys", {"service": "billing"}),
    "action": ("restart_service", {"service": "web"}),
    "tool": ("scale_service", {"service": "web"}),
    "capability": ("deploy_site", {"site": "shop"}),
}
HELD_TEXT = f"Bill blue heron to card {CARD}"
APPROVED_TEXT = "Blue heron ships in May"
HIDDEN = "Mail [EMAIL_1] and [EMAIL_2] about card [CREDIT_CARD_1]. T=[REDACTED_GITHUB_TOKEN_1]"
TOOLS = [
    {"type": "function", "name": name, "parameters": {}} for name in ("read_mail", "send_email")
]


def guard_of(policy="library.yaml"):
    return Guard(policy, context=CONTEXT)


def call(guard, run_id, tool, arguments, result="done"):
    """The outcome, and the arguments of each time that the tool ran."""
    ran = []
    with guard.new_session(run_id=run_id) as session:
        return session.run(tool, arguments, lambda given: ran.append(given) or result), ran


def command(*words, policy="library.yaml", stdin=None):
    line = [*HANDRAIL, *words, "--policy", str(Path(policy).absolute())]
    done = subprocess.run(line, input=stdin, capture_output=True, text=True, cwd="/")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def hook(event, **fields):
    """One event of a Claude Code session."""
    sent = {"hook_event_name": event, "session_id": "coding", "cwd": "/", **fields}
    return json.loads(command("hook", "claude-code", policy="hook.yaml", stdin=json.dumps(sent)))


def offer_tools(**descriptions):
    """The proxy's upstream will list these."""
    usual = {
        "read_file": "Read a file.",
        "write_file": "Write a file.",
        "list_files": "List files.",
    }
    tools = [
        {"name": name, "description": text, "inputSchema": {"type": "object"}}
        for name, text in (usual | descriptions).items()
    ]
    Path("files.tools").write_text(json.dumps(tools))


def through_proxy(conversation, *options, policy="proxy.yaml"):
    """Runs `await conversation(client)` against a proxy process of its own."""
    words = [*HANDRAIL[1:], "proxy", "--policy", str(Path(policy).absolute()), *options]
    proxy = StdioServerParameters(command=HANDRAIL[0], args=words, env=dict(os.environ), cwd="/")

    async def converse():
        async with Client(proxy, mode="legacy", cache=None) as client:
            await client.list_tools()
            return await conversation(client)

    return asyncio.run(converse())


async def read_through_proxy(client, text):
    """What the model sees of a file that holds `text`."""
    Path("files.result").write_text(json.dumps({"content": [{"type": "text", "text": text}]}))
    result = await client.call_tool("read_file", {"path": "/srv/app/notes.txt"})
    Path("files.result").unlink()
    assert not result.is_error, result
    return result.content[0].text


@contextmanager
def gateway(provider, key):
    """An OpenAI client, as the agent that holds `key`, of a gateway process of its own."""
    options = [
        "--port",
        "0",
        "--upstream",
        provider.url,
        "--policy",
        Path("gateway.yaml").absolute(),
    ]
    line = [*HANDRAIL, "gateway", *options]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True, cwd="/") as process:
        try:
            port = next(
                m[1] for s in process.stderr if (m := re.search(r"Listening on .*:(\d+)", s))
            )
            url = f"http://127.0.0.1:{port}/v1"
            with openai.OpenAI(base_url=url, api_key=key, max_retries=0) as client:
                yield client
        finally:
            process.terminate()


def ask_gateway_for_refund(client):
    """A parked reply answers only the same bytes, so no SDK may choose them."""
    body = (
        b'{"model":"m","messages":[{"role":"user","content":"Refund order 7"}],'
        b'"tools":[{"type":"function","function":{"name":"refund","parameters":{}}}]}'
    )
    headers = {
        "authorization": f"Bearer {client.api_key}",
        "content-type": "application/json",
        "x-handrail-run": "parked",
    }
    url = f"{client.base_url}chat/completions"
    return httpx2.post(url, content=body, headers=headers, trust_env=False, verify=False).json()


def response(response_id, text="Noted.", send_to=None):
    """A reply of the Responses API, which says `text` or asks to send an e-mail."""
    part = {"type": "output_text", "text": text, "annotations": []}
    item = {"type": "message", "role": "assistant", "status": "completed", "content": [part]}
    if send_to:
        arguments = json.dumps({"to": send_to})
        item = {
            "type": "function_call",
            "call_id": "c1",
            "name": "send_email",
            "arguments": arguments,
        }
    return {
        "id": response_id,
        "object": "response",
        "model": "m",
        "status": "completed",
        "output": [{"id": f"item_of_{response_id}", **item}],
        "usage": {"input_tokens": 1000, "output_tokens": 200},
    }


def refund_tool(refunded):
    def refund(card: str, customer: str) -> str:
        """Refund a customer."""
        refunded.append((card, customer))
        return "Refunded."

    return refund


def pydantic_ai_agent(provider, refunded):
    from pydantic_ai import Agent, DeferredToolRequests
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    from handrail.integrations.pydantic_ai import Handrail

    served = OpenAIProvider(openai_client=provider.client(openai.AsyncOpenAI))
    return Agent(
        OpenAIChatModel("m", provider=served),
        tools=[refund_tool(refunded)],
        output_type=[str, DeferredToolRequests],
        capabilities=[Handrail(guard_of())],
    )


def openai_agent(provider, refunded):
    """The guarded runner, and an agent for it."""
    from agents import Agent, OpenAIChatCompletionsModel, function_tool, set_tracing_disabled

    from handrail.integrations.openai_agents import GuardedRunner

    set_tracing_disabled(True)
    model = OpenAIChatCompletionsModel("m", provider.client(openai.AsyncOpenAI))
    agent = Agent("support", model=model, tools=[function_tool(refund_tool(refunded))])
    return GuardedRunner(guard_of()), agent
