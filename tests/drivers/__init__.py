"""Each agent framework behind one interface, so that one suite of scenarios runs against them all."""

import gc
import os
import ssl
from functools import cache
from importlib import import_module
from typing import NamedTuple

QUIET = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "DO_NOT_TRACK": "1",
}
# Nothing here uses TLS, and a client would take longer to load the certificates than a test to run.
NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
# For each driver, its class and the package that it needs.
DRIVERS = {
    "pydantic-ai": ("on_pydantic_ai.PydanticAI", "pydantic_ai"),
    "langchain": ("on_langchain.LangChain", "langchain"),
    "langchain-sync": ("on_langchain.SyncLangChain", "langchain"),
    "langgraph": ("on_langchain.LangGraph", "langchain"),
    "openai-agents": ("on_openai_agents.Responses", "agents"),
    "openai-agents-chat": ("on_openai_agents.Chat", "agents"),
    "adk": ("on_adk.Adk", "google.adk"),
    "vercel": ("on_vercel.Vercel", "ai"),
    "mcp": ("on_mcp.Mcp", "mcp"),
    "mcp-legacy": ("on_mcp.LegacyMcp", "mcp"),
    "claude-agent": ("on_claude_agent.ClaudeAgent", "claude_agent_sdk"),
}
# `ai` needs Python 3.12, and has an environment of its own there.
RUNNABLE = [
    n for n in DRIVERS if (n == "vercel") == (os.environ.get("HANDRAIL_TEST_VERCEL") == "1")
]


class Turn(NamedTuple):
    text: str
    """The answer. Of a stream, what its deltas add up to."""
    everything: str = ""
    """All that the application was handed."""
    approval_id: str | None = None
    saved: str = ""
    """What another process needs to resume."""


class Driver:
    """With no guard it is the bare framework. `wrap` is applied to the provider's client."""

    is_async = True
    guards_model = True
    model_name = "gpt-4.1-mini"

    def __init__(self, guard, url, tools, wrap=lambda client: client, can_pause=True):
        self.guard, self.url, self.tools, self.wrap = guard, url, tools, wrap
        self.can_pause = can_pause

    def client(self, is_async=True):
        import openai

        kind = openai.AsyncOpenAI if is_async else openai.OpenAI
        http = openai.DefaultAsyncHttpxClient if is_async else openai.DefaultHttpxClient
        options = {"api_key": "dummy-key", "http_client": http(verify=NO_CERTIFICATES)}
        return self.wrap(kind(base_url=f"{self.url}/v1", max_retries=0, **options))

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        pass


def driver_for(name):
    os.environ.update(QUIET)
    module, _, kind = DRIVERS[name][0].partition(".")
    return getattr(_imported(module), kind)


@cache
def _imported(module):
    """A framework is so many objects that the collector would spend seconds going over them."""
    gc.disable()
    try:
        return import_module(f"drivers.{module}")
    finally:
        gc.freeze()
        gc.enable()
