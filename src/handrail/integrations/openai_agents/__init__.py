"""OpenAI Agents SDK: `Runner = GuardedRunner(guard)`, used as the SDK's own `Runner` is."""

import json
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from inspect import isawaitable
from typing import Any, Unpack

from handrail.calls.state import Rows, dump, load
from handrail.extras import needs
from handrail.guard.guard import Guard
from handrail.integrations.framework.adapter import (
    Adapter,
    Arguments,
    Refused,
    ToolUse,
    arguments_of,
    new_thread,
    unguardable,
)
from handrail.integrations.framework.subclassing import mix_in, unguarded
from handrail.integrations.framework.translation import changed
from handrail.steps import Steps, arun, run

with needs("openai-agents"):
    import agents
    from agents import Agent, FunctionTool, Model, RunConfig, RunContextWrapper, RunState
    from agents.agent_tool_state import get_agent_tool_state_scope, peek_agent_tool_run_result
    from agents.run import RunOptions, get_default_agent_runner
    from agents.tool_context import ToolContext

    from handrail.integrations.openai_agents.models import ResponsesRelay
    from handrail.integrations.openai_agents.private import agent_behind

Input = str | list[agents.TResponseInputItem] | RunState[Any]
"""A prompt, a conversation so far, or a paused run."""
# These run in this process, and the SDK has no way to hand a refusal back for them.
_UNGATED = (
    agents.ApplyPatchTool, agents.ComputerTool, agents.CustomTool, agents.LocalShellTool,
    agents.ShellTool,
)  # fmt: skip
# These send the history through a client of their own.
_KEPT_BY_OPENAI = (agents.OpenAIConversationsSession, agents.OpenAIResponsesCompactionSession)
_RUN: "ContextVar[_Run | None]" = ContextVar("handrail_agents_run", default=None)


class GuardedRunner:
    """Guards every agent that a run reaches, with its model, its tools and its MCP servers.

    The session follows `session`, `conversation_id` or the configuration's `group_id`.
    """

    def __init__(self, guard: Guard) -> None:
        self._adapter = Adapter(guard, "openai-agents")

    async def run(
        self, starting_agent: Agent[Any], input: Input, **options: Unpack[RunOptions[Any]]
    ) -> agents.RunResult:
        """The SDK's `Runner.run`, guarded."""
        with _guarding(await arun(self._begin(starting_agent, input, options))):
            return await agents.Runner.run(starting_agent, input, **options)

    def run_sync(
        self, starting_agent: Agent[Any], input: Input, **options: Unpack[RunOptions[Any]]
    ) -> agents.RunResult:
        """The SDK's `Runner.run_sync`, guarded."""
        with _guarding(run(self._begin(starting_agent, input, options))):
            return agents.Runner.run_sync(starting_agent, input, **options)

    def run_streamed(
        self, starting_agent: Agent[Any], input: Input, **options: Unpack[RunOptions[Any]]
    ) -> agents.RunResultStreaming:
        """The SDK's `Runner.run_streamed`, guarded."""
        with _guarding(run(self._begin(starting_agent, input, options))):
            return agents.Runner.run_streamed(starting_agent, input, **options)

    def _begin(self, agent: Agent[Any], given: Input, options: RunOptions[Any]) -> Steps["_Run"]:
        mix_in(get_default_agent_runner(), _GuardedRuns)
        config = _guard_options(options)
        waiting = given.get_interruptions() if isinstance(given, RunState) else []
        session = options.get("session")
        thread = getattr(session, "session_id", None) or options.get("conversation_id")
        own = _Run(self._adapter, thread or config.group_id, waiting)
        for reached in (agent, *(item.agent for item in waiting)):
            own.add(reached)
        if own.is_unnamed and waiting:
            yield from own.rejoin()
        return own


@contextmanager
def _guarding(own: "_Run | None") -> Iterator[None]:
    token = _RUN.set(own)
    try:
        yield
    finally:
        _RUN.reset(token)


class _Run:
    def __init__(self, adapter: Adapter, thread: str | None, waiting: list[Any]) -> None:
        self.adapter, self.is_unnamed = adapter, thread is None
        self._thread = thread or new_thread()
        self.conversation = adapter.conversation(self._thread)
        self._waiting = {item.call_id: item for item in waiting}
        self._judged: dict[str, tuple[Any, ToolUse]] = {}
        self._agents: set[int] = set()

    def add(self, agent: Agent[Any]) -> None:
        _guard_agent(agent)
        self._agents.add(id(agent))

    def run_for(self, agent: Agent[Any]) -> "_Run":
        """A guardrail's prompt is not the user's words, so its agent gets a session of its own."""
        is_own = id(agent) in self._agents or self.conversation.is_inside_tool
        own = self if is_own else _Run(self.adapter, None, [])
        own.add(agent)
        return own

    def rejoin(self) -> Steps[None]:
        """A saved state has no id of its run, so the run is known by the calls that it stopped at."""
        keys = []
        for item in self._waiting.values():
            keys.append(
                (yield from self._row(item.call_id, item.name, arguments_of(item.arguments or "")))
            )
        found = yield from self.adapter.engine.read(lambda rows: [load(rows, k, str) for k in keys])
        self._thread = next(filter(None, found), self._thread)
        self.conversation = self.adapter.conversation(self._thread)

    def note_rejections(self, context: RunContextWrapper[Any]) -> Steps[None]:
        for call_id, item in list(self._waiting.items()):
            if context.is_tool_approved(item.name or "", call_id) is False:
                del self._waiting[call_id]
                yield from self.adapter.decline(self.conversation, call_id)

    def guarded(self, tool: Any) -> Any:
        is_local = not isinstance(tool, agents.ShellTool) or tool.executor is not None
        if isinstance(tool, _UNGATED) and is_local:
            raise unguardable(
                f"gate a {type(tool).__name__}, so the agent was not run",
                "Offer it as a function tool, such as one made with guard.tool(executor=...).",
            )
        if not isinstance(tool, FunctionTool):
            return tool
        if agent := agent_behind(tool):
            self.add(agent)
        own = object.__new__(type(tool))
        # Not `copy`, which would check and rebuild the schema at every step.
        vars(own).update(vars(tool))
        own.needs_approval = partial(self._needs_approval, tool)
        own.on_invoke_tool = _Invoker(partial(self._invoke, tool))
        return own

    def _use(self, tool: FunctionTool, arguments: Any, call_id: str) -> ToolUse:
        hints = tool.mcp_annotations
        named = {"name": tool.name, "annotations": hints.model_dump()} if hints else tool.name
        return ToolUse(self.adapter, self.conversation, named, arguments, call_id, _not_yet)

    async def _needs_approval(
        self,
        tool: FunctionTool,
        context: RunContextWrapper[Any],
        arguments: Arguments,
        call_id: str,
    ) -> bool:
        if call_id in self._waiting:
            return True
        use = self._use(tool, arguments, call_id)
        if await arun(use.will_wait()):
            try:
                await arun(use.run())
            except Refused:
                await self._note_pause(tool, arguments, call_id)
                return True
        theirs: Any = tool.needs_approval
        theirs = theirs(context, arguments, call_id) if callable(theirs) else theirs
        if await theirs if isawaitable(theirs) else theirs:
            await self._note_pause(tool, arguments, call_id)
            return True
        self._judged[call_id] = (tool.name, arguments), use
        return False

    async def _note_pause(self, tool: FunctionTool, arguments: Arguments, call_id: str) -> None:
        def work(rows: Rows) -> None:
            # Some servers number their calls, so two runs may stop at the same one. Neither gets it.
            thread = self._thread if load(rows, key, str) in (None, self._thread) else ""
            rows.put(key, dump(thread), time.time() + self.conversation.id.lifetime_s)

        if self.is_unnamed:
            key = await arun(self._row(call_id, tool.name, arguments))
            await arun(self.adapter.engine.write(work))

    def _row(self, call_id: str | None, name: str | None, arguments: Any) -> Steps[str]:
        return f"pause-run/{(yield from self.adapter.keyed(call_id, name, arguments))}"

    async def _invoke(self, tool: FunctionTool, context: ToolContext[Any], text: str) -> Any:
        call_id, given = context.tool_call_id, arguments_of(text)
        judged, use = self._judged.pop(call_id, (None, None))
        if use is None or judged != (tool.name, given):
            use = self._use(tool, given, call_id)
        use.execute = lambda arguments: tool.on_invoke_tool(
            context, text if arguments == given else json.dumps(arguments)
        )
        scope_id = get_agent_tool_state_scope(context)
        if agent_behind(tool) and peek_agent_tool_run_result(context.tool_call, scope_id=scope_id):  # type: ignore[arg-type]
            # An agent that is used as a tool goes on from a pause of its own.
            return await use.go_on(given)
        if self._waiting.pop(call_id, None):
            await arun(use.answer(True))
        try:
            return (await arun(use.run())).value
        except Refused as refusal:
            return refusal.text


class _Invoker:
    """The SDK reads the first annotation to choose the context that it passes."""

    def __init__(self, invoke: Callable[..., Awaitable[Any]]) -> None:
        self._invoke = invoke

    def __call__(self, context: ToolContext[Any], arguments: str) -> Awaitable[Any]:
        return self._invoke(context, arguments)


def _not_yet(_: Arguments) -> None:
    raise AssertionError


def _guard_agent(agent: Agent[Any]) -> None:
    mix_in(agent, _GuardedAgent)
    if isinstance(agent.model, Model):
        mix_in(agent.model, _GuardedModel)


def _guard_options(options: RunOptions[Any]) -> RunConfig:
    if isinstance(session := options.get("session"), _KEPT_BY_OPENAI):
        raise unguardable(
            f"read what an {type(session).__name__} sends to OpenAI, so the agent was not run",
            "Use a session that you store, or pass conversation_id.",
        )
    given = options.get("run_config") or {}
    config: RunConfig = RunConfig(**given) if isinstance(given, dict) else given
    # Traces go to OpenAI, and would carry the tools' real arguments and results.
    config = options["run_config"] = changed(config, trace_include_sensitive_data=False)
    mix_in(config.model_provider, _GuardedProvider)
    if isinstance(config.model, Model):
        mix_in(config.model, _GuardedModel)
    return config


def _run_for(agent: Agent[Any], options: Any) -> _Run | None:
    if (outer := _RUN.get()) is None:
        return None
    _guard_options(options)
    return outer.run_for(agent)


# Outside a guarded run, these change nothing.
class _GuardedRuns:
    """For the runs that a guardrail or a tool starts with the SDK's own `Runner`."""

    async def run(self, starting_agent: Agent[Any], input: Any, **options: Any) -> Any:
        with _guarding(_run_for(starting_agent, options)):
            return await unguarded(self).run(starting_agent, input, **options)

    def run_streamed(self, starting_agent: Agent[Any], input: Any, **options: Any) -> Any:
        with _guarding(_run_for(starting_agent, options)):
            return unguarded(self).run_streamed(starting_agent, input, **options)


class _GuardedAgent:
    async def get_all_tools(self: Any, run_context: RunContextWrapper[Any]) -> list[Any]:
        tools: list[Any] = await unguarded(self).get_all_tools(run_context)
        if (own := _RUN.get()) is None:
            return tools
        _guard_agent(self)
        for target in self.handoffs:
            if isinstance(target, Agent):
                _guard_agent(target)
            elif not isinstance(target.on_invoke_handoff, _Handoff):
                target.on_invoke_handoff = _Handoff(target.on_invoke_handoff)
        await arun(own.note_rejections(run_context))
        return [own.guarded(tool) for tool in tools]


class _Handoff:
    """Its target may be chosen only when it is invoked."""

    def __init__(self, invoke: Callable[..., Awaitable[Agent[Any]]]) -> None:
        self._invoke = invoke

    async def __call__(self, *given: Any) -> Agent[Any]:
        agent = await self._invoke(*given)
        _guard_agent(agent)
        return agent


class _GuardedProvider:
    def get_model(self, model_name: str | None) -> Any:
        return mix_in(unguarded(self).get_model(model_name), _GuardedModel)


class _GuardedModel:
    async def get_response(self, *given: Any, **named: Any) -> Any:
        send = unguarded(self).get_response
        if not (relay := _relay(self, given, named)):
            return await send(*given, **named)
        return await arun(relay.whole(lambda own: send(**own)))

    def stream_response(self, *given: Any, **named: Any) -> Any:
        send = unguarded(self).stream_response
        if not (relay := _relay(self, given, named)):
            return send(*given, **named)
        return relay.astream(lambda own: send(**own))


def _relay(model: Any, given: tuple[Any, ...], named: dict[str, Any]) -> ResponsesRelay | None:
    own = _RUN.get()
    if own is None or own.adapter.is_sending:
        return None
    return ResponsesRelay(own.adapter, own.conversation, model, given, named)
