"""Vercel's `ai`: `agent = guard_agent(guard, ai.Agent(tools=[...]))`."""

import json
from collections.abc import AsyncGenerator, Iterable, Iterator, Sequence
from contextlib import aclosing
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeVar

from handrail.engine.conversation import Conversation
from handrail.extras import needs
from handrail.guard.guard import Guard
from handrail.integrations.framework.adapter import (
    Adapter,
    Arguments,
    Refused,
    ToolUse,
    arguments_of,
    new_thread,
)
from handrail.integrations.framework.subclassing import mix_in, unguarded
from handrail.integrations.framework.translation import (
    Delta,
    Editor,
    Flush,
    Step,
    Translation,
    Whole,
    changed,
    recall,
    signs_reasoning,
    unread,
)
from handrail.integrations.vercel.private import resolve_with
from handrail.steps import arun
from handrail.wire.codec import TextKind, Usage

with needs("vercel"):
    import ai
    from ai.agents.agent import BoundToolCall, GatedToolCall, ToolResolver, deferred_tool_result
    from ai.agents.hooks import HookDeferredException
    from ai.providers.base import ProviderProtocol
    from ai.types import events, messages
    from ai.types.tools import ToolApproval

Agent = TypeVar("Agent", bound=ai.Agent)
_THREAD_PREFIX = "handrail_"


def guard_agent(guard: Guard, agent: Agent) -> Agent:
    """Return a copy of the agent whose model calls and tools are guarded, under any `loop`.

    The package has no thread ids, so the session is named in the id of the first reply.
    """
    own = mix_in(copy(agent), _GuardedAgent)
    vars(own)["_handrail"] = Adapter(guard, "vercel-ai")
    return own


class _GuardedAgent:
    async def loop(self: Any, context: Any) -> AsyncGenerator[Any]:
        adapter: Adapter = vars(self)["_handrail"]
        named = (m.id for m in context.messages if m.id.startswith(_THREAD_PREFIX))
        known = next(named, None)
        thread = known or _THREAD_PREFIX + new_thread()
        run = _Run(
            adapter, adapter.conversation(thread), context.model, ToolResolver(self.tools),
            list(context.messages), None if known else thread,
        )  # fmt: skip
        context.model = run.model.with_protocol(_Protocol(run))
        resolve_with(context, run)
        _RUNS.set((*_RUNS.get(), (self, run)))
        async with aclosing(unguarded(self).loop(context)) as own:
            async for event in own:
                yield event

    def resolve(self, tool_part: Any) -> Any:
        run = next(run for agent, run in reversed(_RUNS.get()) if agent is self)
        return run.resolve(tool_part)


@dataclass
class _Run:
    """One run of an agent's loop. It resolves the model's calls to guarded ones."""

    adapter: Adapter
    conversation: Conversation
    model: Any
    tools: Any
    earlier: list[Any]
    """The messages that the run began with."""
    first_id: str | None
    """The id for its first reply, while no message names the thread."""

    def get(self, name: str) -> Any:
        return self.tools.get(name)

    def resolve(self, part: Any) -> Any:
        if isinstance(part, Sequence):
            return [self.resolve(own) for own in part]
        if part.cached_result or not (tool := self.get(part.tool_name)):
            return self.tools.resolve(part)
        call = _GuardedCall(self, part, tool)
        return GatedToolCall(call) if tool.require_approval else call


_RUNS: ContextVar[tuple[tuple[Any, _Run], ...]] = ContextVar("handrail_ai_runs", default=())


class _GuardedCall(BoundToolCall):  # type: ignore[misc,unused-ignore]
    def __init__(self, run: _Run, part: Any, tool: Any) -> None:
        super().__init__(part, tool)
        self._run, self._asked, self._called = run, part, tool

    async def __call__(self, **overrides: Any) -> Any:
        run, returned = self._run, None
        given = arguments_of(self._asked.tool_args)
        names = {"tool_call_id": self.id, "tool_name": self.name}

        async def execute(arguments: Arguments) -> Any:
            nonlocal returned
            part = changed(self._asked, tool_args=json.dumps(arguments, default=str))
            returned = await BoundToolCall(part, self._called)()
            if returned.exception:
                raise returned.exception
            return returned.results[0].get_model_input()

        await arun(recall(run.adapter, run.conversation, partial(_walk, run.earlier, False)))
        while True:
            arguments = {**given, **overrides} if isinstance(given, dict) else given
            use = ToolUse(run.adapter, run.conversation, self.name, arguments, self.id, execute)
            try:
                # On a replay the answer is waiting, so it is taken before the call is judged.
                if pauses := await arun(use.earlier_pauses()):
                    answer = await ai.hook(
                        f"handrail_{self.id}_{len(pauses)}",
                        payload=ToolApproval,
                        metadata={"tool": self.name, "kwargs": arguments, **pauses[-1].to_dict()},
                        tool_call_id=self.id,
                    )
                    await arun(use.answer(answer.granted))
                result = await arun(use.run())
                break
            except HookDeferredException as deferred:
                return deferred_tool_result(deferred.hook, **names)
            except Refused as refusal:
                if not refusal.pause:
                    return ai.tool_result(result=refusal.text, is_error=True, **names)
            except Exception as error:
                if returned is None or error is not returned.exception:
                    raise
                return returned
        if returned is not None and result.value is returned.results[0].get_model_input():
            return returned
        return ai.tool_result(result=result.value, **names)


class _Protocol(ProviderProtocol[Any]):  # type: ignore[misc,unused-ignore]
    protocol_class_id: Literal["handrail"] = "handrail"
    _run: Any = None

    def __init__(self, run: _Run | None = None, **data: Any) -> None:
        super().__init__(**data)
        self._run = run

    def stream(
        self, client: Any, model: Any, messages: Any, *, provider: str, **options: Any
    ) -> AsyncGenerator[Any]:
        run: _Run = self._run
        call = _Call(run, messages, options)
        return call.astream(lambda own: run.model.provider.stream(run.model, **own))


class _Call(Translation):
    def __init__(self, run: _Run, history: list[Any], options: dict[str, Any]) -> None:
        output = getattr(options.get("params"), "output", None)
        super().__init__(
            run.adapter,
            run.conversation,
            run.model.id,
            lambda name: run.get(name) is not None,
            max_tokens=output and output.max_tokens,
            wants_json=options.get("output_type") is not None,
        )
        self._run, self._history, self._options = run, history, options
        self._is_signed = signs_reasoning(run.model.id, run.model.provider.name)
        self._calls: dict[str, tuple[Any, list[Any]]] = {}
        self._end: Any = None

    def walk_request(self, edit: Editor) -> dict[str, Any]:
        tools = [own for tool in self._options.get("tools") or () if (own := _offered(tool, edit))]
        history = _walk(self._history, self._is_signed, edit)
        return self._options | {"messages": history, "tools": tools or None}

    def walk_reply(self, response: Any, edit: Editor) -> Any:
        return changed(response, provider_metadata=edit.fields(response.provider_metadata))

    def split(self, event: Any) -> Iterator[Step]:
        if usage := event.usage:
            cached = usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
            self.usage = Usage(usage.input_tokens, usage.output_tokens, *cached)
        subject, _, phase = event.kind.rpartition("_")
        whole = Whole(partial(self.walk_reply, event))
        if subject in ("text", "reasoning") and phase == "delta":
            aside: TextKind = "signed" if self._is_signed else "aside"
            bare = changed(event, provider_metadata=None)
            kind: TextKind = "answer" if subject == "text" else aside
            yield Delta(
                (subject, event.block_id), event.chunk, kind, lambda own: [changed(bare, chunk=own)]
            )
            if event.provider_metadata:
                yield Whole(partial(self.walk_reply, changed(event, chunk="")))
        elif subject in ("text", "reasoning") and phase == "end":
            yield from (Flush((subject, event.block_id)), whole)
        elif event.kind == "builtin_tool_result":
            yield Whole(
                lambda edit: changed(event, result=_part(event.result, self._is_signed, edit))
            )
        elif subject in ("tool", "builtin_tool"):
            yield from self._split_call(event, phase)
        elif event.kind == "stream_end":
            self._end = whole
        elif event.kind == "stream_start" and (first_id := self._run.first_id):
            self._run.first_id = None
            yield unread(
                changed(event, message=messages.Message(id=first_id, role="assistant", parts=[]))
            )
        else:
            yield whole

    def _split_call(self, event: Any, phase: str) -> Iterator[Step]:
        if phase == "start":
            self._calls[event.tool_call_id] = event, []
        elif phase == "delta":
            self._calls[event.tool_call_id][1].append(event)
        else:
            start, deltas = self._calls.pop(event.tool_call_id)
            written = "".join(delta.chunk for delta in deltas)

            def parts(arguments: str) -> list[Any]:
                end = changed(event, tool_call=changed(event.tool_call, tool_args=arguments))
                return [start, *(changed(delta, chunk=arguments) for delta in deltas[-1:]), end]

            yield Whole(lambda edit: edit.call(start.tool_name, start.tool_call_id, written), parts)

    def remainder(self) -> Iterable[Step]:
        return [self._end] if self._end else []

    def refusal_reply(self, message: str) -> list[Any]:
        block = {"block_id": "refusal"}
        said = events.TextDelta(chunk=message, **block)
        end = events.StreamEnd(finish_reason="content_filter")
        return [events.TextStart(**block), said, events.TextEnd(**block), end]

    refusal_events = refusal_reply


def _walk(history: list[Any], is_signed: bool, edit: Editor) -> list[Any]:
    walked = []
    for message in history:
        edit.role = message.role if message.role in ("system", "user") else "assistant"
        parts = [own for part in message.parts if (own := _part(part, is_signed, edit))]
        walked.append(changed(message, parts=parts))
    return walked


def _part(part: Any, is_signed: bool, edit: Editor) -> Any:
    match part.kind:
        case "text":
            return changed(part, text=edit.text(part.text))
        case "reasoning":
            text = edit.reasoning(part.text, is_signed)
            return None if text is None else changed(part, text=text)
        case "tool_call" | "builtin_tool_call":
            arguments = edit.call(part.tool_name, part.tool_call_id, part.tool_args)
            return changed(part, tool_args=arguments)
        case "tool_result":
            value = part.get_model_input()
            shown = _result(value, partial(edit.result, part.tool_name, part.tool_call_id), edit)
            return part if shown is value else changed(part, result=shown, model_input=shown)
        case "builtin_tool_return":
            return changed(part, result=edit.result(part.tool_name, part.tool_call_id, part.result))
        case "hook":
            return part
    return edit.media(part)


def _result(value: Any, read: Any, edit: Editor) -> Any:
    if not isinstance(value, messages.ContentOutput):
        return read(value)
    parts = [
        changed(p, text=read(p.text)) if p.kind == "text" else edit.media(p) for p in value.value
    ]
    return changed(value, value=parts)


def _offered(tool: Any, edit: Editor) -> Any:
    if not (spec := tool.spec):
        return edit.definition(tool.name, {"name": tool.name}) and tool
    shown = {"name": tool.name, "description": spec.description, "parameters": spec.params}
    own = edit.definition(tool.name, shown)
    return own and changed(
        tool, spec=changed(spec, description=own["description"], params=own["parameters"])
    )
