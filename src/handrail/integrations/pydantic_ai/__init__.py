"""Pydantic AI: `Agent(model, capabilities=[Handrail(guard)])`."""

from copy import copy
from functools import partial
from typing import Any, Self

from pydantic_core import to_jsonable_python

from handrail.engine.conversation import Conversation
from handrail.extras import needs
from handrail.guard.guard import Guard
from handrail.integrations.framework.adapter import Adapter, Arguments, Refused, ToolUse
from handrail.integrations.framework.translation import Editor, changed, recall
from handrail.steps import arun

with needs("pydantic-ai"):
    from pydantic_ai import ApprovalRequired, ModelRetry, RunContext, ToolDefinition
    from pydantic_ai import messages as m
    from pydantic_ai.capabilities import (
        AbstractCapability,
        CapabilityOrdering,
        WrapOutputProcessHandler,
        WrapToolExecuteHandler,
    )
    from pydantic_ai.exceptions import ToolFailed
    from pydantic_ai.models import Model
    from pydantic_ai.output import OutputContext

    from handrail.integrations.pydantic_ai.models import GuardedModel
    from handrail.integrations.pydantic_ai.parts import walk_message
    from handrail.integrations.pydantic_ai.private import can_pause


class Handrail(AbstractCapability[Any]):
    """Guards an agent's model calls and tools. The session follows `conversation_id`."""

    def __init__(self, guard: Guard) -> None:
        self._adapter = Adapter(guard, "pydantic-ai", ApprovalRequired)
        self._conversation: Conversation | None = None
        self._prompt: object = None

    @classmethod
    def get_serialization_name(cls) -> None:
        """A guard cannot be written in an agent's spec."""

    def get_ordering(self) -> CapabilityOrdering:
        """Handrail goes outermost: a model wrapper further out could send requests past it."""
        return CapabilityOrdering(position="outermost")

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        """Each run gets a copy that is bound to its conversation."""
        own: Self = copy(self)
        own._conversation, own._prompt = self._conversation_of(ctx), ctx.prompt
        return own

    def get_wrapper_model(self, model: Model) -> Model:
        """The run's model calls go through the guard."""
        conversation = self._conversation or self._adapter.conversation(None)
        return GuardedModel(model, self._adapter, conversation, self._prompt)

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: m.ToolCallPart, tool_def: ToolDefinition,
        args: Arguments, handler: WrapToolExecuteHandler,
    ) -> Any:  # fmt: skip
        """A tool's call goes through the guard, and pauses the run if it needs approval."""
        given = to_jsonable_python(args, fallback=str)
        returned: Any = None

        async def execute(arguments: Arguments) -> Any:
            nonlocal returned
            returned = await handler(args if arguments == given else _typed(ctx, call, arguments))
            return returned.return_value if isinstance(returned, m.ToolReturn) else returned

        conversation = self._conversation or self._conversation_of(ctx)
        call_id = call.tool_call_id if ctx.tool_call_approved or can_pause(ctx) else None
        use = ToolUse(self._adapter, conversation, call.tool_name, given, call_id, execute)
        if ctx.tool_call_approved:
            await arun(recall(self._adapter, conversation, partial(self._walk, ctx.messages)))
            await arun(use.answer(True))
        try:
            value = (await arun(use.run())).value
        except Refused as refusal:
            if refusal.pause:
                raise ApprovalRequired(refusal.pause.to_dict()) from None
            raise ToolFailed(refusal.text) from None
        return (
            changed(returned, return_value=value) if isinstance(returned, m.ToolReturn) else value
        )

    async def wrap_output_process(
        self,
        ctx: RunContext[Any],
        *,
        output_context: OutputContext,
        output: Any,
        handler: WrapOutputProcessHandler,
    ) -> Any:
        """An output function acts on the model's arguments, as a tool does."""
        if not (output_context.has_function and output_context.object_def):
            return await handler(output)
        if ctx.partial_output:
            raise ModelRetry("An output function runs once, when its arguments are complete.")
        call, plain = output_context.tool_call, to_jsonable_python(output, fallback=str)
        given = plain if isinstance(plain, dict) else _named(plain, output_context)
        name = output_context.function_name or (call.tool_name if call else "final_result")
        returned = []

        async def execute(arguments: Arguments) -> None:
            if arguments != given:
                raise ModelRetry("A rule or a reviewer changed these arguments, so it did not run.")
            returned.append(await handler(output))

        conversation = self._conversation or self._conversation_of(ctx)
        use = ToolUse(self._adapter, conversation, name, given, None, execute)
        try:
            result = await arun(use.run())
        except Refused as refusal:
            raise ModelRetry(refusal.text) from None
        return result.value if result.faked else returned[0]

    def _walk(self, messages: list[m.ModelMessage], edit: Editor) -> list[Any]:
        return [walk_message(message, self._prompt, edit) for message in messages]

    def _conversation_of(self, ctx: RunContext[Any]) -> Conversation:
        return self._adapter.conversation(ctx.conversation_id or ctx.run_id, ctx.user_id)


def _named(value: Any, context: Any) -> Arguments:
    """A function's only argument arrives without its name."""
    return {next(iter(context.object_def.json_schema.get("properties", ())), "value"): value}


def _typed(ctx: RunContext[Any], call: m.ToolCallPart, arguments: Arguments) -> Any:
    """Arguments that the guard changed, as the tool's function takes them."""
    tools = (ctx.tool_manager and ctx.tool_manager.tools) or {}
    validator = tools[call.tool_name].args_validator
    return validator.validate_python(arguments, context=ctx.validation_context)
