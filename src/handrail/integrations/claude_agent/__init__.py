"""Claude Agent SDK: `options = guard_options(guard, ClaudeAgentOptions(...))`."""

from collections import OrderedDict
from dataclasses import replace
from functools import partial
from typing import Any

from handrail.engine.scope import Scope
from handrail.errors import ApprovalPending, GuardError
from handrail.extras import needs
from handrail.guard.guard import Guard
from handrail.guard.session import Session
from handrail.integrations.framework.adapter import Adapter, Pause
from handrail.integrations.hook.dialects import ClaudeCode, Event, Reply
from handrail.integrations.hook.judging import Judge
from handrail.steps import arun

with needs("claude-agent"):
    from anyio import to_thread
    from claude_agent_sdk import (
        ClaudeAgentOptions,
        HookMatcher,
        PermissionResultAllow,
        ToolPermissionContext,
    )

    from handrail.integrations.mcp import McpUse

_ANSWER_WITHIN_S = 86400
_MOST_IN_FLIGHT = 10_000


def guard_options(guard: Guard, options: ClaudeAgentOptions | None = None) -> ClaudeAgentOptions:
    """A copy of `options` with hooks that guard every tool. The session follows the CLI's.

    Model calls leave from the CLI's own process, so only the gateway can guard those.
    """
    options = options or ClaudeAgentOptions()
    own = _Hooks(guard, options)
    hooks = dict(options.hooks or {})
    for name in ClaudeCode.phases:
        # Otherwise a hook that fails or times out counts as having no objection.
        matcher = HookMatcher(hooks=[own.on_event], timeout=_ANSWER_WITHIN_S, on_failure="block")
        hooks[name] = [*hooks.get(name, ()), matcher]  # type: ignore[index,call-overload]
    return replace(options, hooks=hooks)


class _Sdk(ClaudeCode):
    def root(self, payload: dict[str, Any]) -> str:
        return self.directory

    def can_ask(self, event: Event) -> bool:
        """Requests go through the queue, so that a call is counted only once it is approved."""
        return False

    directory = ""


class _Judge(Judge):
    pause: Pause | None = None

    def _refusal(self, error: GuardError) -> Reply:
        if isinstance(error, ApprovalPending):
            self.pause = Pause.of(error)
        return super()._refusal(error)


class _Hooks:
    def __init__(self, guard: Guard, options: ClaudeAgentOptions) -> None:
        self._adapter, self._options = Adapter(guard, "claude-agent-sdk"), options
        self._dialect = _Sdk()
        self._dialect.directory = self._adapter.runtime.context.working_directory
        self._servers: dict[str, _Served] = {}
        servers = options.mcp_servers if isinstance(options.mcp_servers, dict) else {}
        for name, config in servers.items():
            if server := config.get("instance"):
                self._servers[name] = _Served.on(server)

    async def on_event(self, payload: Any, tool_use_id: str | None, _: Any) -> Any:
        if (event := self._dialect.read(payload)) is None:
            return {}
        guard = self._adapter.guard
        scope = self._adapter.scope(event.session)
        ask = partial(self._ask, event, tool_use_id)
        if served := self._server_of(event.tool):
            if event.phase == "before":
                served.expect(tool_use_id, self._adapter, scope, ask)
            return {}
        session = Session(guard._dispatcher, scope)
        if event.phase == "prompt" and isinstance(self._options.system_prompt, str):
            await session.atrust(self._options.system_prompt)
        judge = _Judge(session, self._dialect, event, guard.policy)
        reply = await to_thread.run_sync(judge.reply)
        if judge.pause is None or (answer := await ask(judge.pause)) is None:
            return reply
        await arun(self._adapter.decide(judge.pause, answer))
        # The person has answered, and is not asked again by the CLI.
        reply = await to_thread.run_sync(judge.reply)
        return reply or self._dialect.decide(event, "allow", "Handrail: approved.")

    def _server_of(self, tool: str) -> "_Served | None":
        """A tool of the guard's own is gated where it runs, so that its wrapper does not count it again."""
        prefix, _, name = tool.rpartition("__")
        is_own = prefix.startswith("mcp__") and name in self._adapter.guard.tools
        return self._servers.get(prefix.removeprefix("mcp__")) if is_own else None

    async def _ask(self, event: Event, tool_use_id: str | None, pause: Pause) -> bool | None:
        if not (can_use_tool := self._options.can_use_tool):
            return None
        context = ToolPermissionContext(tool_use_id=tool_use_id, decision_reason=pause.reason)
        answer = await can_use_tool(event.tool, event.arguments, context)
        # Consent to other arguments is not consent to this call.
        return isinstance(answer, PermissionResultAllow) and answer.updated_input in (
            None,
            event.arguments,
        )


class _Served:
    """Middleware for a server in this process. The hook tells it which calls to gate."""

    def __init__(self) -> None:
        self._expected: OrderedDict[str | None, tuple[Adapter, Scope, Any]] = OrderedDict()
        self._names: set[str] = set()

    @classmethod
    def on(cls, server: Any) -> "_Served":
        own = next((layer for layer in server.middleware if isinstance(layer, cls)), None)
        if own is None:
            server.middleware.append(own := cls())
        return own

    def expect(self, tool_use_id: str | None, adapter: Adapter, scope: Scope, ask: Any) -> None:
        self._expected[tool_use_id] = adapter, scope, ask
        self._names.update(adapter.guard.tools)
        if len(self._expected) > _MOST_IN_FLIGHT:
            self._expected.popitem(last=False)

    async def __call__(self, ctx: Any, call_next: Any) -> Any:
        if ctx.method != "tools/call" or ctx.params.get("name") not in self._names:
            return await call_next(ctx)
        expected = self._expected.pop((ctx.meta or {}).get("claudecode/toolUseId", ""), None)
        if expected is None:
            raise GuardError("INTERNAL", "No hook announced this call.", "Use guard_options.")
        adapter, scope, ask = expected
        use = McpUse(adapter, scope, ctx.params["name"], ctx, call_next)
        return use.with_payloads(await use.result(ask, {}))
