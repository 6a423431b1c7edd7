"""Claude Agent SDK: `options = guard_options(guard, ClaudeAgentOptions(...))`."""

from dataclasses import replace
from functools import partial
from typing import Any

from handrail.bounded import BoundedCache
from handrail.calls.approvals import Request
from handrail.engine.conversation import Conversation
from handrail.engine.outcomes import Asker
from handrail.errors import GuardError
from handrail.extras import needs
from handrail.guard.guard import Guard
from handrail.integrations.framework.adapter import Adapter
from handrail.integrations.hook.dialects import ClaudeCode, Event
from handrail.integrations.hook.judging import Judge
from handrail.steps import arun

with needs("claude-agent"):
    from claude_agent_sdk import (
        CanUseTool,
        ClaudeAgentOptions,
        HookMatcher,
        PermissionResultAllow,
        ToolPermissionContext,
    )

    from handrail.integrations.mcp import McpUse

_ANSWER_WITHIN_S = 86400
_MOST_IN_FLIGHT = 10_000


def guard_options(guard: Guard, options: ClaudeAgentOptions | None = None) -> ClaudeAgentOptions:
    """Return a copy of `options` with hooks that guard every tool. The session follows the CLI's.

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
    def __init__(self, directory: str) -> None:
        self._directory = directory

    def root(self, payload: dict[str, Any]) -> str:
        return self._directory

    def can_ask(self, event: Event) -> bool:
        """Requests go through the queue, so that a call is counted only once it is approved."""
        return False


class _Hooks:
    def __init__(self, guard: Guard, options: ClaudeAgentOptions) -> None:
        self._adapter, self._options = Adapter(guard, "claude-agent-sdk"), options
        self._dialect = _Sdk(self._adapter.engine.context.working_directory)
        self._servers: dict[str, _Served] = {}
        servers = options.mcp_servers if isinstance(options.mcp_servers, dict) else {}
        for name, config in servers.items():
            if server := config.get("instance"):
                self._servers[name] = _Served.on(server)

    async def on_event(self, payload: Any, tool_use_id: str | None, _: Any) -> Any:
        if (event := self._dialect.read(payload)) is None:
            return {}
        conversation, asker = self._adapter.conversation(event.session), None
        if self._options.can_use_tool:
            asker = Asker(
                self._adapter.name, partial(_ask, self._options.can_use_tool, event, tool_use_id)
            )
        if served := self._server_of(event.tool):
            if event.phase == "before":
                served.names.update(self._adapter.engine.tools)
                served.announced.put(tool_use_id, (self._adapter, conversation, asker))
            return {}
        if event.phase == "prompt" and isinstance(self._options.system_prompt, str):
            system = [self._options.system_prompt]
            await arun(conversation.note_history(system, system=system))
        return await arun(
            Judge(conversation, self._dialect, event, self._adapter.engine.policy, asker).reply()
        )

    def _server_of(self, tool: str) -> "_Served | None":
        """A tool of the guard's own is gated where it runs, so that its wrapper does not count it again."""
        prefix, _, name = tool.rpartition("__")
        is_own = prefix.startswith("mcp__") and name in self._adapter.engine.tools
        return self._servers.get(prefix.removeprefix("mcp__")) if is_own else None


async def _ask(
    can_use_tool: CanUseTool, event: Event, tool_use_id: str | None, request: Request
) -> bool:
    context = ToolPermissionContext(
        tool_use_id=tool_use_id, decision_reason=" ".join(request.reasons)
    )
    answer = await can_use_tool(event.tool, event.arguments, context)
    # Consent to other arguments is not consent to this call.
    return isinstance(answer, PermissionResultAllow) and answer.updated_input in (
        None,
        event.arguments,
    )


class _Served:
    """Middleware for a server in this process. The hook tells it which calls to gate."""

    def __init__(self) -> None:
        self.names: set[str] = set()
        """The tools that may run only once announced."""
        self.announced = BoundedCache[str | None, tuple[Adapter, Conversation, Asker | None]](
            _MOST_IN_FLIGHT
        )

    @classmethod
    def on(cls, server: Any) -> "_Served":
        own = next((layer for layer in server.middleware if isinstance(layer, cls)), None)
        if own is None:
            server.middleware.append(own := cls())
        return own

    async def __call__(self, ctx: Any, call_next: Any) -> Any:
        if ctx.method != "tools/call" or ctx.params.get("name") not in self.names:
            return await call_next(ctx)
        announced = self.announced.pop((ctx.meta or {}).get("claudecode/toolUseId", ""))
        if announced is None:
            raise GuardError("INTERNAL", "No hook announced this call.", "Use guard_options.")
        adapter, conversation, asker = announced
        use = McpUse(adapter, conversation, ctx.params["name"], ctx, call_next)
        return use.with_payloads(await use.result(asker, {}))
