"""The agent loop on the real OpenAI client, recording both sides of the guard."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import openai

from handrail.audit.chain import Entry
from handrail.audit.reading import all_entries
from handrail.calls.approvals import Request
from handrail.integrations.loop import ApprovalRequested, ToolCall, run_agent_loop
from handrail.tooling.demo.shop import SYSTEM_PROMPT, USER_MESSAGE, open_shop

_MOST_STEPS = 8


class Story(NamedTuple):
    held: list[dict[str, Any]]
    """The conversation as the application holds it."""
    seen: list[dict[str, Any]]
    """The same conversation, as it last went over the wire."""
    written: str
    """The final answer, as it came over the wire."""
    calls: list[tuple[ToolCall, Entry]]
    """Each call, with the audit entry of its first attempt."""
    requests: list[Request]


def handle_ticket(
    folder: Path, base_url: str | None, model: str, api_key: str, trust_env: bool
) -> Story:
    guard = open_shop(folder)
    wire: list[Any] = []
    hooks: Any = {
        "response": [lambda response: wire.append((response.request.read(), response.read()))]
    }
    http = openai.DefaultHttpxClient(event_hooks=hooks, trust_env=trust_env)
    client = guard.wrap(openai.OpenAI(base_url=base_url, api_key=api_key, http_client=http))

    messages: list[Any] = [
        {"role": "system", "content": SYSTEM_PROMPT},
        {"role": "user", "content": USER_MESSAGE},
    ]
    asked: list[ToolCall] = []
    with client, guard.new_session(run_id="ticket-81"):
        for _ in range(_MOST_STEPS):
            events = list(
                run_agent_loop(guard, client, messages, model=model, max_steps=_MOST_STEPS)
            )
            asked += [event for event in events if isinstance(event, ToolCall)]
            if not (waiting := [event for event in events if isinstance(event, ApprovalRequested)]):
                break
            for event in waiting:
                guard.deny(event.request_id, by="demo", note="Not one of ours.")
    sent, received = wire[-1]
    return Story(
        messages,
        json.loads(sent)["messages"],
        _answer_in(received),
        _with_entries(asked, guard.audit),
        guard.approvals(None),
    )


def _with_entries(asked: list[ToolCall], log: Any) -> list[tuple[ToolCall, Entry]]:
    """Reads run together, so their entries come in any order."""
    entries = [
        entry for entry in all_entries(log) if entry["kind"] == "call" and "outcome" in entry
    ]
    first: dict[str, tuple[ToolCall, Entry]] = {}
    for call in asked:
        entry = next((entry for entry in entries if entry["tool"] == call.name), entries[0])
        entries.remove(entry)
        first.setdefault(call.id, (call, entry))
    return list(first.values())


def _answer_in(stream: bytes) -> str:
    chunks = (json.loads(line[5:]) for line in stream.splitlines() if line.startswith(b"data: {"))
    return "".join(c["delta"].get("content") or "" for chunk in chunks for c in chunk["choices"])
