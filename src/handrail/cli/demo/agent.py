"""An ordinary agent loop on the real OpenAI client, recording both sides of the guard."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import openai

from handrail.cli.demo.shop import SYSTEM_PROMPT, USER_MESSAGE, open_shop
from handrail.guard.call import CallResult

_MOST_STEPS = 8


class Story(NamedTuple):
    held: list[dict[str, Any]]
    """The conversation as the application holds it."""
    seen: list[dict[str, Any]]
    """The same conversation, as it last went over the wire."""
    written: str
    """The final answer, as it came over the wire."""
    calls: list[tuple[str, str, CallResult]]


def handle_ticket(
    folder: Path, base_url: str | None, model: str, api_key: str, trust_env: bool
) -> Story:
    guard, tools = open_shop(folder)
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
    calls = []
    with client, guard.new_session(run_id="ticket-81") as session:
        for _ in range(_MOST_STEPS):
            reply = client.chat.completions.create(model=model, messages=messages, tools=tools)  # type: ignore[arg-type]
            message = reply.choices[0].message.model_dump(
                include={"role", "content", "tool_calls"}, exclude_none=True
            )
            messages.append(message)
            if not message.get("tool_calls"):
                break
            for call in message["tool_calls"]:
                name, arguments = call["function"]["name"], call["function"]["arguments"]
                (result,) = session.call_many([(name, _parsed(arguments))])
                calls.append((name, arguments, result))
                value = result.error.to_dict() if result.error else result.value
                content = value if isinstance(value, str) else json.dumps(value)
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": content})
    sent, received = map(json.loads, wire[-1])
    return Story(
        messages, sent["messages"], received["choices"][0]["message"].get("content") or "", calls
    )


def _parsed(arguments: str) -> Any:
    try:
        return json.loads(arguments)
    except ValueError:
        # The guard refuses it, and tells the model why.
        return arguments
