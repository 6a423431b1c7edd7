"""The real SDK, over a transport that plays the CLI's part."""

import asyncio
import itertools
import json

from claude_agent_sdk import (
    ClaudeAgentOptions,
    ClaudeSDKClient,
    PermissionResultAllow,
    PermissionResultDeny,
    ResultMessage,
    Transport,
)

from drivers import Driver, Turn
from drivers.on_mcp import server_of
from handrail.integrations.claude_agent import guard_options


class ScriptedCli(Transport):
    def __init__(self, model, session, history=()):
        self.model, self.session, self.history = model, session, list(history)
        self._out, self._waiting, self._ids = asyncio.Queue(), {}, itertools.count()
        self.hooks = {}

    async def connect(self):
        pass

    def is_ready(self):
        return True

    async def close(self):
        self._out.put_nowait(None)

    end_input = connect

    async def read_messages(self):
        while message := await self._out.get():
            if isinstance(message, BaseException):
                raise message
            yield message

    async def write(self, data):
        message = json.loads(data)
        if message["type"] == "control_request":
            self.hooks = message["request"]["hooks"] or {}
            answer = {"subtype": "success", "request_id": message["request_id"]}
            answer["response"] = {"hook_on_failure_supported": True}
            self._out.put_nowait({"type": "control_response", "response": answer})
        elif message["type"] == "control_response":
            self._waiting.pop(message["response"]["request_id"]).set_result(message["response"])
        else:
            self._task = asyncio.create_task(self._turn(message["message"]["content"]))
            self._task.add_done_callback(
                lambda t: t.exception() and self._out.put_nowait(t.exception())
            )

    async def _request(self, **request):
        number = str(next(self._ids))
        answer = self._waiting[number] = asyncio.Future()
        self._out.put_nowait({"type": "control_request", "request_id": number, "request": request})
        assert (await answer)["subtype"] == "success", answer
        return (await answer)["response"]

    async def hook(self, name, **fields):
        given = {"hook_event_name": name, "session_id": self.session, "cwd": ".", **fields}
        reply = {}
        for matcher in self.hooks.get(name, ()):
            reply = await self._request(
                subtype="hook_callback",
                callback_id=matcher["hookCallbackIds"][0],
                input=given,
                tool_use_id=fields.get("tool_use_id"),
            )
        return reply.get("hookSpecificOutput", reply)

    async def _mcp(self, method, **params):
        message = {"jsonrpc": "2.0", "method": method, "params": params}
        message |= {} if method.startswith("notifications") else {"id": next(self._ids)}
        reply = await self._request(subtype="mcp_message", server_name="shop", message=message)
        assert "error" not in reply["mcp_response"], reply
        return reply["mcp_response"].get("result")

    async def _turn(self, prompt):
        client = {"name": "cli", "version": "1"}
        await self._mcp(
            "initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client
        )
        await self._mcp("notifications/initialized")
        offered = [
            {"type": "function", "function": tool}
            for tool in (await self._mcp("tools/list"))["tools"]
        ]
        await self.hook("UserPromptSubmit", prompt=prompt)
        self.history.append({"role": "user", "content": prompt})
        while True:
            reply = await self.model.chat.completions.create(
                model="m", messages=self.history, tools=offered
            )
            text, calls = reply.choices[0].message.content, reply.choices[0].message.tool_calls
            if not calls or "approval." in (text := await self._use(calls[0])):
                break
            answer = {"role": "tool", "tool_call_id": calls[0].id, "content": text}
            self.history += [reply.choices[0].message.model_dump(exclude_none=True), answer]
        times = dict.fromkeys(("duration_ms", "duration_api_ms", "num_turns"), 1)
        ending = {"type": "result", "subtype": "success", "is_error": False, "result": text}
        self._out.put_nowait(ending | times | {"session_id": self.session})

    async def _use(self, call):
        name, arguments = call.function.name, json.loads(call.function.arguments)
        use = {"tool_name": f"mcp__shop__{name}", "tool_input": arguments, "tool_use_id": call.id}
        before = await self.hook("PreToolUse", **use)
        if before.get("permissionDecision") == "deny":
            return before["permissionDecisionReason"]
        arguments = use["tool_input"] = before.get("updatedInput", arguments)
        meta = {"claudecode/toolUseId": call.id}
        content = (await self._mcp("tools/call", name=name, arguments=arguments, _meta=meta))[
            "content"
        ]
        after = await self.hook("PostToolUse", **use, tool_response=content)
        return after.get("updatedToolOutput", content)[0]["text"]


class ClaudeAgent(Driver):
    guards_model = False

    async def __aenter__(self):
        self.model = self.client()
        server = {"type": "sdk", "name": "shop", "instance": server_of(self.tools)._lowlevel_server}
        self._servers = {"shop": server}
        self._options = self._asking(None)
        return self

    def _asking(self, ask):
        options = ClaudeAgentOptions(mcp_servers=self._servers, can_use_tool=ask)
        return guard_options(self.guard, options) if self.guard else options

    async def run(self, prompt, thread, stream=False):
        return await self._run(prompt, ScriptedCli(self.model, thread), self._options)

    async def resume(self, saved, thread, approved):
        async def ask(tool, arguments, context):
            assert "approval" in context.decision_reason
            return PermissionResultAllow() if approved else PermissionResultDeny()

        cli = ScriptedCli(self.model, thread, json.loads(saved))
        return await self._run("Go on.", cli, self._asking(ask))

    async def _run(self, prompt, cli, options):
        async with ClaudeSDKClient(options, transport=cli) as client:
            await client.query(prompt)
            (result,) = [m async for m in client.receive_response() if isinstance(m, ResultMessage)]
        if "approval." not in result.result:
            return Turn(result.result)
        return Turn("", "", self.guard.approvals()[-1].id, json.dumps(cli.history))
