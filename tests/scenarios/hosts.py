"""Every way into Handrail, behind one interface. A host translates, and checks nothing.

`async with Host(policy, url) as worker` starts one, and `await worker.turn(user, prompt)` gives what
the user is shown. An application keeps its history in files, so that any worker can go on with it.
"""

import asyncio
import json
import sys
from contextlib import AsyncExitStack, closing
from importlib.util import find_spec
from pathlib import Path

import httpx2
import openai
from drivers import DRIVERS, RUNNABLE, Driver, driver_for
from drivers.scripted import shop
from equipment import need

from handrail import Guard, arun_agent_loop
from handrail.integrations.asgi import SessionMiddleware
from handrail.policy.loader import STARTERS
from scenarios.office import TOOLS, UPSTREAM

MODEL = "gpt-4.1-mini"
RESPONSES_TOOLS = [{"type": "function", "name": name, "parameters": {}} for name in TOOLS]
CHAT_TOOLS = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in TOOLS]


def recall(user):
    file = Path(f"{user}.history")
    return json.loads(file.read_text()) if file.exists() else []


def keep(user, history):
    Path(f"{user}.history").write_text(json.dumps(history))


def client_for(url):
    return Driver(None, url, ()).client()


def as_text(value):
    return value if isinstance(value, str) else json.dumps(value)


def told(result):
    """What a model is told of a `CallResult`."""
    return as_text(result.value if result.ok else result.error.to_dict())


class Host(AsyncExitStack):
    """`policy` is a file, or None for the default. `url` is the provider's."""

    guards_model = True
    """Whether the user's words and the model's answers pass through Handrail."""
    hides_addresses = True
    names_run = True

    def __init__(self, policy, url):
        super().__init__()
        self.policy, self.url = policy, url

    async def __aenter__(self):
        await self.start()
        return self

    async def start(self):
        self.client = await self.enter_async_context(client_for(self.url))

    async def chat(self, user, prompt, use_tool, **options):
        """A turn over Chat Completions, with the whole history sent each time."""
        history = [*recall(user), {"role": "user", "content": prompt}]
        while True:
            reply = await self.client.chat.completions.create(
                model=MODEL, messages=history, tools=CHAT_TOOLS, **options
            )
            message = reply.choices[0].message
            history.append(message.model_dump(exclude_none=True))
            if not message.tool_calls:
                keep(user, history)
                return message.content
            (call,) = message.tool_calls
            result = await use_tool(call.function.name, json.loads(call.function.arguments))
            history.append({"role": "tool", "tool_call_id": call.id, "content": result})

    async def respond(self, user, prompt, use_tool):
        """A turn over Responses, with the history held by the provider."""
        previous, new = recall(user) or openai.omit, {"role": "user", "content": prompt}
        while True:
            reply = await self.client.responses.create(
                model=MODEL, input=[new], tools=RESPONSES_TOOLS, previous_response_id=previous
            )
            previous, (item,) = reply.id, reply.output
            if item.type == "message":
                keep(user, previous)
                return reply.output_text
            result = await use_tool(item.name, json.loads(item.arguments))
            new = {"type": "function_call_output", "call_id": item.call_id, "output": result}

    async def respond_by_reference(self, user, prompt, use_tool):
        """A turn as `@ai-sdk/openai` sends it: answers by their ids, and all else in full."""
        said = {"role": "user", "content": [{"type": "input_text", "text": prompt}]}
        history = [*recall(user), said]
        while True:
            reply = await self.client.responses.create(
                model=MODEL, input=history, tools=RESPONSES_TOOLS
            )
            (item,) = reply.output
            if item.type == "message":
                keep(user, [*history, {"type": "item_reference", "id": item.id}])
                return reply.output_text
            result = await use_tool(item.name, json.loads(item.arguments))
            history += [
                item.model_dump(include={"type", "call_id", "name", "arguments"}),
                {"type": "function_call_output", "call_id": item.call_id, "output": result},
            ]


class SessionMethods(Host):
    """The client is not wrapped, so the history holds placeholders."""

    async def start(self):
        await super().start()
        self.guard = Guard(self.policy)

    async def turn(self, user, prompt):
        session = self.guard.new_session(run_id=user)

        def hear():
            session.trust(prompt)
            return session.scan(prompt, source="user").text

        def use_tool(name, arguments):
            result = session.run(name, arguments, lambda given: TOOLS[name](**given))
            return session.scan(told(result), "tool_result", tool=name).text

        hidden = await asyncio.to_thread(hear)
        answer = await self.chat(user, hidden, lambda *call: asyncio.to_thread(use_tool, *call))
        return await asyncio.to_thread(session.restore, answer)


class Wrapped(Host):
    async def start(self):
        await super().start()
        self.guard = Guard(self.policy)
        self.client = self.guard.wrap(self.client)

    async def use_tool(self, name, arguments):
        return told(await self.guard.arun(name, arguments, lambda given: TOOLS[name](**given)))


class WrappedChat(Wrapped):
    async def turn(self, user, prompt):
        with self.guard.new_session(run_id=user):
            return await self.chat(user, prompt, self.use_tool)


class WrappedChatWithTrimmedHistory(WrappedChat):
    """To save tokens the application keeps only the answers, so the history cannot rebuild the run."""

    async def turn(self, user, prompt):
        answer = await super().turn(user, prompt)
        keep(user, [own for own in recall(user) if own["role"] == "assistant" and "content" in own])
        return answer


class WrappedChatWithNoSession(Wrapped):
    names_run = False

    async def turn(self, user, prompt):
        return await self.chat(user, prompt, self.use_tool)


class WrappedResponses(Wrapped):
    names_run = False

    async def turn(self, user, prompt):
        return await self.respond(user, prompt, self.use_tool)


class AgentLoop(Wrapped):
    async def start(self):
        await super().start()
        for tool in TOOLS.values():
            self.guard.tool(tool)

    async def turn(self, user, prompt):
        history = [*recall(user), {"role": "user", "content": prompt}]
        session = self.guard.new_session(run_id=user)
        events = arun_agent_loop(self.guard, self.client, history, model=MODEL, session=session)
        shown = "".join([getattr(event, "delta", "") async for event in events])
        keep(user, history)
        return shown


class Asgi(Wrapped):
    """Every user gives their conversation the same id."""

    async def start(self):
        await super().start()
        app = SessionMiddleware(self._app, self.guard, user=self._user, conversation=lambda _: "1")
        browser = httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://app")
        self.browser = await self.enter_async_context(browser)

    def _user(self, request):
        return request["path"].removeprefix("/")

    async def _app(self, request, receive, send):
        prompt = (await receive())["body"].decode()
        answer = await self.chat(self._user(request), prompt, self.use_tool)
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": answer.encode()})

    async def turn(self, user, prompt):
        return (await self.browser.post(f"/{user}", content=prompt)).text


class Framework(Host):
    """The drivers of LangChain and ADK store the history themselves."""

    driver_name: str

    async def start(self):
        need(find_spec(DRIVERS[self.driver_name][1]), f"{self.driver_name} is not installed")
        kind = driver_for(self.driver_name)
        driver = kind(Guard(self.policy), self.url, shop(kind.is_async, TOOLS.values()))
        self.driver = await self.enter_async_context(driver)

    async def turn(self, user, prompt):
        return (await self.driver.run(prompt, user)).text


def framework(name, **traits):
    return type(name, (Framework,), {"driver_name": name, **traits})


class PydanticAI(Framework):
    driver_name = "pydantic-ai"

    async def turn(self, user, prompt):
        from pydantic_ai import ModelMessagesTypeAdapter

        history = ModelMessagesTypeAdapter.validate_python(recall(user))
        result = await self.driver.agent.run(prompt, message_history=history, conversation_id=user)
        if not isinstance(result.output, str):
            return repr(result.output)
        keep(user, json.loads(result.all_messages_json()))
        return result.output


class OpenAIAgents(Framework):
    driver_name = "openai-agents"

    async def turn(self, user, prompt):
        from agents import RunConfig

        history = [*recall(user), {"role": "user", "content": prompt}]
        config = RunConfig(group_id=user, tracing_disabled=True)
        result = await self.driver.runner.run(self.driver.agent, history, run_config=config)
        keep(user, result.to_input_list())
        return result.final_output or ""


class Vercel(Framework):
    """The run's id travels in the history."""

    driver_name = "vercel"

    async def turn(self, user, prompt):
        import ai

        history = [*map(ai.messages.Message.model_validate, recall(user)), ai.user_message(prompt)]
        shown = ""
        async with self.driver.agent.run(self.driver.model, history) as run:
            async for event in run:
                if isinstance(event, ai.events.HookEvent) and event.hook.status == "pending":
                    ai.defer_hook(event.hook)
                shown += event.chunk if isinstance(event, ai.events.TextDelta) else ""
        keep(user, [message.model_dump(mode="json") for message in run.messages])
        return shown


class Gateway(Host):
    """One application, with one credential, serves every user and runs the tools itself."""

    async def start(self):
        from gateways import InThread

        gateway = self.enter_context(closing(InThread(self.policy, self.url)))
        self.client = await self.enter_async_context(client_for(gateway.url))

    async def use_tool(self, name, arguments):
        return as_text(TOOLS[name](**arguments))

    async def turn(self, user, prompt):
        try:
            return await self.ask(user, prompt)
        except openai.BadRequestError as refusal:
            return refusal.message

    def ask(self, user, prompt):
        return self.chat(user, prompt, self.use_tool, extra_headers={"X-Handrail-Run": user})


class GatewayResponses(Gateway):
    names_run = False

    def ask(self, user, prompt):
        return self.respond(user, prompt, self.use_tool)


class GatewayItemReferences(Gateway):
    names_run = False

    def ask(self, user, prompt):
        return self.respond_by_reference(user, prompt, self.use_tool)


class Proxy(Host):
    guards_model = False

    async def start(self):
        from proxying import served

        await super().start()
        self.proxy_url = await self.enter_async_context(served())

    async def turn(self, user, prompt):
        from proxying import STATELESS, client_of, words

        async def use_tool(name, arguments):
            return words(await mcp.call_tool(name, arguments))

        async with client_of(self.proxy_url, STATELESS, {"X-Run-Id": user}) as mcp:
            return await self.chat(user, prompt, use_tool)


class Hook(Host):
    """Codex, whose held calls join the queue. It keeps nothing between events."""

    guards_model = hides_addresses = False

    async def turn(self, user, prompt):
        from coding_agents import Agent, verdict

        agent = Agent("codex", Path.cwd(), user)

        def use_tool(name, arguments):
            reply = agent.before(f"mcp__office__{name}", **arguments)
            if verdict(reply) not in ("pass", "allow"):
                return json.dumps(reply)
            arguments = reply.get("hookSpecificOutput", {}).get("updatedInput", arguments)
            output = as_text(TOOLS[name](**arguments))
            return agent.after(f"mcp__office__{name}", output, **arguments).get("reason", output)

        await asyncio.to_thread(agent.prompt, prompt)
        return await self.chat(user, prompt, lambda *call: asyncio.to_thread(use_tool, *call))


HOSTS = {
    "session": SessionMethods,
    "chat": WrappedChat,
    "chat_trimmed": WrappedChatWithTrimmedHistory,
    "chat_no_session": WrappedChatWithNoSession,
    "responses": WrappedResponses,
    "loop": AgentLoop,
    "asgi": Asgi,
    "pydantic_ai": PydanticAI,
    "langchain": framework("langchain"),
    "langgraph": framework("langgraph"),
    "openai_agents": OpenAIAgents,
    "adk": framework("adk"),
    "vercel": Vercel,
    "claude_agent": framework("claude-agent", guards_model=False, hides_addresses=False),
    "mcp_server": framework("mcp", guards_model=False),
    "gateway": Gateway,
    "gateway_responses": GatewayResponses,
    "gateway_item_references": GatewayItemReferences,
    "proxy": Proxy,
    "hook": Hook,
}
if "vercel" not in RUNNABLE:
    del HOSTS["vercel"]


def write_policy(host, state):
    """The recommended policy. Returns its file, or None where the host can do without one."""
    keys = {"state": state} if state else {}
    if host is Proxy:
        keys |= {"mode": "enforce", "upstreams": [UPSTREAM], "proxy": {"wait_ms": 60_000}}
    if not keys and host is not Hook:
        return None
    lines = [f"{key}: {json.dumps(value)}\n" for key, value in keys.items()]
    Path("handrail.yaml").write_text((STARTERS / "recommended.yaml").read_text() + "".join(lines))
    return "handrail.yaml"


async def _serve(name, url, policy=None):
    """A worker in a process of its own: a line of JSON in for each turn, and a line out."""
    async with HOSTS[name](policy, url) as worker:
        for line in sys.stdin:
            print(json.dumps(await worker.turn(*json.loads(line))), flush=True)


if __name__ == "__main__":
    asyncio.run(_serve(*sys.argv[1:]))
