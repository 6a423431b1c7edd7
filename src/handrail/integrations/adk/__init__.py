"""Google ADK: `App(name=..., root_agent=agent, plugins=[Handrail(guard)])`."""

from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from contextlib import aclosing
from functools import partial
from typing import Any

from handrail.engine.conversation import Conversation
from handrail.errors import GuardError, unreadable
from handrail.extras import needs
from handrail.guard.guard import Guard
from handrail.integrations.framework.adapter import (
    Adapter,
    Arguments,
    Refused,
    ToolUse,
    unguardable,
)
from handrail.integrations.framework.subclassing import mix_in, unguarded
from handrail.integrations.framework.translation import (
    Delta,
    Editor,
    Step,
    Translation,
    Whole,
    changed,
    signs_reasoning,
)
from handrail.steps import arun
from handrail.wire.codec import TextKind, Usage

with needs("adk"):
    from google.adk.agents.callback_context import CallbackContext
    from google.adk.agents.invocation_context import InvocationContext
    from google.adk.code_executors import BuiltInCodeExecutor
    from google.adk.models.base_llm import BaseLlm
    from google.adk.models.llm_request import LlmRequest
    from google.adk.models.llm_response import LlmResponse
    from google.adk.plugins import BasePlugin
    from google.adk.tools.base_tool import BaseTool
    from google.adk.tools.tool_context import ToolContext
    from google.genai import types

_MARK = "_handrail"
# ADK passes other agents' words and tool results on in the user's name, inside this fence.
_RELAYED = "<<<BEGIN_QUOTED_AGENT_CONTENT>>>\n"


class Handrail(BasePlugin):
    """Guards the models and tools of every agent in an app. The session follows ADK's session.

    ADK's callbacks come before and after a call, never around it: they cannot hold back the tail
    of a stream, or keep a session's mutations in order. So they only mark the call, and the model
    or tool, which gets a subclass, does the rest.
    """

    def __init__(self, guard: Guard) -> None:
        super().__init__("handrail")
        self._adapter = Adapter(guard, "adk")

    async def before_run_callback(self, *, invocation_context: InvocationContext) -> None:
        """Refuse a live run, and guard the model that summarises the session."""
        config = invocation_context.run_config
        if invocation_context.live_request_queue is not None or (config and config.support_cfc):
            raise GuardError(
                "UNSUPPORTED_ROUTE",
                "Handrail cannot read a live connection, so the run was not started.",
                "Use run_async, without support_cfc.",
            )
        # A summary may be the first thing that a run asks for.
        compaction, agent = invocation_context.events_compaction_config, invocation_context.agent
        if compaction and compaction.summarizer:
            self._guard_models_of(compaction.summarizer)
        elif compaction:
            for own in (agent, getattr(agent, "root_agent", None)):
                if model := getattr(own, "canonical_model", None):
                    self._guard_model(model)

    async def before_model_callback(
        self, *, callback_context: CallbackContext, llm_request: LlmRequest
    ) -> None:
        """Mark the request for the guard, and refuse an agent whose tools it cannot reach."""
        agent: Any = callback_context.get_invocation_context().agent
        _refuse_ungated(agent, llm_request.tools_dict.values())
        self._guard_model(await agent.canonical_model_async(callback_context))
        vars(llm_request)[_MARK] = self._adapter, self._conversation(callback_context)

    async def before_tool_callback(
        self, *, tool: BaseTool, tool_args: Arguments, tool_context: ToolContext
    ) -> None:
        """Mark the tool's call for the guard."""
        self._guard_models_of(mix_in(tool, _GuardedTool))
        vars(tool_context)[_MARK] = self._adapter, self._conversation(tool_context)

    def _guard_model(self, model: BaseLlm) -> None:
        # The mark is for calls that pass no callback, such as a summariser's or an adviser's.
        vars(mix_in(model, _GuardedModel))[_MARK] = self._adapter

    def _guard_models_of(self, holder: object) -> None:
        for value in getattr(holder, "__dict__", {}).values():
            if BaseLlm in type(value).__mro__:
                self._guard_model(value)

    def _conversation(self, context: Any) -> Conversation:
        return self._adapter.conversation(context.session.id, context.session.user_id)


def _refuse_ungated(agent: Any, tools: Iterable[BaseTool]) -> None:
    executor = agent.code_executor
    if executor and not isinstance(executor, BuiltInCodeExecutor):
        raise unguardable(
            f"gate a {type(executor).__name__}, so the agent was not run",
            "Offer it as a function tool, such as one made with guard.tool(executor=...).",
        )
    for tool in tools:
        if not getattr(tool, "include_plugins", True):
            raise unguardable(
                f"reach the agent behind '{tool.name}', which leaves plugins out",
                "Remove include_plugins=False.",
            )


def _was_paused_here(context: ToolContext) -> bool:
    call_id = context.function_call_id or ""
    asked = (e.actions.requested_tool_confirmations.get(call_id) for e in context.session.events)
    return any(
        own and isinstance(own.payload, dict) and "approval_id" in own.payload for own in asked
    )


class _GuardedTool:
    async def run_async(self: Any, *, args: Arguments, tool_context: ToolContext) -> Any:
        own_run = unguarded(self).run_async
        if (mark := vars(tool_context).pop(_MARK, None)) is None:
            return await own_run(args=args, tool_context=tool_context)

        def execute(arguments: Arguments) -> Any:
            return own_run(args=arguments, tool_context=tool_context)

        definition = getattr(self, "raw_mcp_tool", None)
        tool = changed(definition, name=self.name) if definition else self.name
        adapter, conversation = mark
        use = ToolUse(adapter, conversation, tool, args, tool_context.function_call_id, execute)
        if confirmation := tool_context.tool_confirmation:
            if _was_paused_here(tool_context):
                use.hold()
            await arun(use.answer(confirmation.confirmed))
        try:
            return (await arun(use.run())).value
        except Refused as refusal:
            if refusal.pause:
                pause = refusal.pause
                tool_context.request_confirmation(hint=pause.reason, payload=pause.to_dict())
                tool_context.actions.skip_summarization = True
            return refusal.body


class _GuardedModel:
    async def generate_content_async(
        self: Any, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse]:
        send = partial(unguarded(self).generate_content_async, stream=stream)
        own = vars(self)[_MARK]
        adapter, conversation = vars(llm_request).pop(_MARK, None) or (own, own.conversation(None))
        # Even a reply that is not streamed may come as several responses.
        replies = _Call(adapter, conversation, self, llm_request, stream).astream(send)
        async with aclosing(replies):
            async for response in replies:
                yield response


class _Call(Translation):
    def __init__(
        self,
        adapter: Adapter,
        conversation: Conversation,
        model: Any,
        request: LlmRequest,
        is_streamed: bool,
    ) -> None:
        config, name = request.config, request.model or model.model
        super().__init__(
            adapter,
            conversation,
            name,
            request.tools_dict.__contains__,
            max_tokens=config.max_output_tokens,
            wants_json=config.response_mime_type == "application/json",
        )
        self._given, self._is_signed = request, signs_reasoning(name, type(model).__name__)
        self._is_streamed, self.is_answer = is_streamed, "set_model_response".__eq__
        self._last: LlmResponse | None = None

    def walk_request(self, edit: Editor) -> LlmRequest:
        request, config = self._given, self._given.config
        edit.role, instruction = "system", config.system_instruction
        if isinstance(instruction, types.Content):
            instruction = changed(instruction, parts=self._parts(instruction, edit))
        else:
            instruction = (
                edit.text(instruction) if isinstance(instruction, str) else edit.fields(instruction)
            )
        tools = [own for tool in config.tools or () if (own := _offered(tool, edit))]
        config = config.model_copy(
            update={"system_instruction": instruction, "tools": tools or None}
        )
        contents = []
        for content in request.contents:
            edit.role = "assistant" if content.role == "model" else "user"
            contents.append(changed(content, parts=self._parts(content, edit)))
        return changed(request, config=config, contents=contents)

    def walk_reply(self, response: LlmResponse, edit: Editor) -> LlmResponse:
        content = response.content
        return changed(
            response,
            content=content and changed(content, parts=self._parts(content, edit)),
            logprobs_result=None,
            grounding_metadata=edit.fields(response.grounding_metadata),
            citation_metadata=edit.fields(response.citation_metadata),
            error_message=edit.fields(response.error_message),
        )

    def _parts(self, content: types.Content, edit: Editor) -> list[types.Part]:
        return [own for part in content.parts or () if (own := self._part(part, edit))]

    def _part(self, part: types.Part, edit: Editor) -> types.Part | None:
        if part.text and part.thought:
            text = edit.reasoning(part.text, self._is_signed)
            return None if text is None else changed(part, text=text)
        if part.text:
            is_relayed = edit.role == "user" and _RELAYED in part.text
            read: Callable[..., Any] = partial(edit.result, None, None) if is_relayed else edit.text
            return changed(part, text=read(part.text))
        if call := part.function_call:
            args = edit.call(call.name, call.id or call.name, call.args)
            return changed(part, function_call=changed(call, args=args))
        if answer := part.function_response:
            value = edit.result(answer.name, answer.id or answer.name, answer.response)
            value = {"result": value} if isinstance(value, str) else value
            if answer.parts:
                edit.media(answer.parts)
            return changed(part, function_response=changed(answer, response=value))
        if outcome := part.code_execution_result:
            output = edit.result("code_execution", None, outcome.output)
            return changed(part, code_execution_result=changed(outcome, output=output))
        return edit.media(part) if part.inline_data or part.file_data else edit.fields(part)

    def split(self, response: LlmResponse) -> Iterator[Step]:
        """Partial responses carry text alone. The rest comes again, complete, in the final one."""
        if usage := response.usage_metadata:
            written = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
            read = (usage.prompt_token_count or 0) + (usage.tool_use_prompt_token_count or 0)
            self.usage = Usage(read, written, usage.cached_content_token_count or 0)
        if not response.partial:
            yield from self.open_texts()
            # Held until another comes, so that the call is on record before ADK acts on its end.
            yield from self.remainder()
            self._last = response
            return
        yield from self.remainder()
        for part in (response.content and response.content.parts) or ():
            aside: TextKind = "signed" if self._is_signed else "aside"
            is_thought = bool(part.thought)
            wrap = partial(_partial, response.model_version, is_thought)
            yield from (
                flush for flush in self.open_texts() if part.text and flush.channel != is_thought
            )
            yield Delta(is_thought, part.text or "", aside if is_thought else "answer", wrap)

    def remainder(self) -> Iterator[Step]:
        last, self._last = self._last, None
        if last:
            yield Whole(partial(self.walk_reply, last))

    def refusal_reply(self, message: str) -> LlmResponse:
        return LlmResponse(
            content=types.ModelContent(message), finish_reason=types.FinishReason.SAFETY
        )

    def refusal_events(self, message: str) -> Iterable[LlmResponse]:
        said = _partial(None, False, message) if self._is_streamed else []
        return [*said, self.refusal_reply(message.lstrip())]


def _partial(version: str | None, is_thought: bool, text: str) -> list[LlmResponse]:
    content = types.Content(role="model", parts=[types.Part(text=text, thought=is_thought or None)])
    return [LlmResponse(content=content, partial=True, model_version=version)]


def _offered(tool: Any, edit: Editor) -> Any:
    if not isinstance(tool, types.Tool):
        raise unreadable(
            "A tool in the request is not a declaration.", "Give it to the agent's tools."
        )
    if not tool.function_declarations:
        name = next(iter(tool.model_dump(exclude_none=True)), "")
        return edit.definition(name, {"name": name}) and tool
    kept = []
    for declared in tool.function_declarations:
        shown = declared.model_dump(mode="json", exclude_none=True)
        if own := edit.definition(declared.name or "", shown):
            kept.append(declared if own is shown else types.FunctionDeclaration(**own))
    return kept and changed(tool, function_declarations=kept)
