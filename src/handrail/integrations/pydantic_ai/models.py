"""Any Pydantic AI model, guarded, with a streamed response of its own."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Iterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai import messages as m
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings
from pydantic_ai.usage import RequestUsage

from handrail.engine.conversation import Conversation
from handrail.errors import GuardError, unreadable
from handrail.integrations.framework.adapter import Adapter
from handrail.integrations.framework.pieces import PIECES, PIECES_COUNT
from handrail.integrations.framework.translation import (
    Delta,
    Editor,
    Step,
    Translation,
    Whole,
    changed,
    signs_reasoning,
    without_copies,
)
from handrail.integrations.pydantic_ai.parts import offered, response_part, usage_of, walk_message
from handrail.integrations.pydantic_ai.private import parts_of
from handrail.steps import arun
from handrail.wire.codec import Codec


class GuardedModel(WrapperModel):
    def __init__(
        self, wrapped: Model, adapter: Adapter, conversation: Conversation, prompt: object
    ) -> None:
        super().__init__(wrapped)
        self.adapter, self.conversation, self.prompt = adapter, conversation, prompt

    async def request(
        self, messages: list[m.ModelMessage], model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> m.ModelResponse:  # fmt: skip
        call = await self._begin(messages, model_settings, model_request_parameters)
        response: m.ModelResponse = await arun(call.whole(lambda own: self.wrapped.request(*own)))
        return response

    @asynccontextmanager
    async def request_stream(
        self, messages: list[m.ModelMessage], model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters, run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:  # fmt: skip
        call = await self._begin(messages, model_settings, model_request_parameters)
        own = await arun(call.guard_request(True))
        failure = None
        try:
            async with AsyncExitStack() as stack:
                if own:
                    with call.sending():
                        opening = self.wrapped.request_stream(*own, run_context)  # type: ignore[call-arg]
                        call.inner = await stack.enter_async_context(opening)
                parameters = call.inner.model_request_parameters if call.inner else None
                call.outer = _GuardedStream(parameters or model_request_parameters, call, self)
                yield call.outer
        except Exception as error:
            failure = error
            raise
        finally:
            await arun(call.finish(failure))

    async def count_tokens(
        self, messages: list[m.ModelMessage], model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> RequestUsage:  # fmt: skip
        call = _Call(self, messages, model_settings, model_request_parameters, PIECES_COUNT)
        try:
            return await self.wrapped.count_tokens(*await arun(call.guard_request(False)))
        finally:
            await arun(call.finish(outcome="ok"))

    async def compact_messages(
        self, request_context: Any, *, instructions: str | None = None
    ) -> m.ModelResponse:
        def send(own: tuple[Any, Any, Any]) -> Any:
            context = changed(request_context, messages=own[0], model_request_parameters=own[2])
            return self.wrapped.compact_messages(context, instructions=instructions)

        context = request_context
        call = _Call(
            self, context.messages, context.model_settings, context.model_request_parameters
        )
        response: m.ModelResponse = await arun(call.whole(send))
        return response

    async def batch_encode(self, request: Any) -> Any:
        raise GuardError(
            "UNSUPPORTED_ROUTE",
            "Handrail cannot read a batch's replies, so the request was not sent.",
            "List Handrail before BatchModelRequests among the capabilities.",
        )

    async def _begin(self, messages: list[m.ModelMessage], *rest: Any) -> "_Call":
        for part in messages[-1].parts if messages else ():
            if isinstance(part, m.ToolReturnPart) and part.outcome == "denied":
                await arun(self.adapter.decline(self.conversation, part.tool_call_id))
        return _Call(self, messages, *rest)


class _Call(Translation):
    outer: "_GuardedStream"

    def __init__(
        self, model: GuardedModel, messages: list[m.ModelMessage], settings: ModelSettings | None,
        parameters: ModelRequestParameters, codec: Codec = PIECES,
    ) -> None:  # fmt: skip
        super().__init__(
            model.adapter,
            model.conversation,
            model.model_name,
            {
                tool.name for tool in parameters.function_tools if tool.kind != "external"
            }.__contains__,
            max_tokens=(settings or {}).get("max_tokens"),
            wants_json=parameters.output_mode in ("native", "prompted"),
            codec=codec,
        )
        self._given, self._prompt = (messages, settings, parameters), model.prompt
        self.inner: StreamedResponse | None = None
        self.is_answer = {tool.name for tool in parameters.output_tools}.__contains__
        self._held: dict[int, Any] = {}
        self._is_signed = signs_reasoning(model.system, model.model_name)

    def walk_request(self, edit: Editor) -> Any:
        messages, settings, parameters = self._given
        edit.role = "system"
        instructions = parameters.instruction_parts and [
            changed(part, content=edit.text(part.content)) for part in parameters.instruction_parts
        ]
        parameters = changed(
            parameters,
            instruction_parts=instructions,
            function_tools=list(offered(parameters.function_tools, edit)),
            output_tools=list(offered(parameters.output_tools, edit)),
            native_tools=[
                t for t in parameters.native_tools if edit.definition(t.kind, {"name": t.kind})
            ],
        )
        return (
            [walk_message(message, self._prompt, edit) for message in messages],
            settings,
            parameters,
        )

    def walk_reply(self, response: m.ModelResponse, edit: Editor) -> m.ModelResponse:
        self.usage = usage_of(response.usage)
        details = edit.fields(without_copies(response.provider_details))
        return changed(walk_message(response, self._prompt, edit), provider_details=details)  # type: ignore[no-any-return]

    def split(self, event: Any) -> Iterator[Step]:
        if isinstance(event, m.PartStartEvent):
            yield from self._start(event.index, event.part)
        elif isinstance(event, m.PartDeltaEvent):
            yield from self._more(event.index, event.delta)

    def _start(self, index: int, part: Any) -> Iterator[Step]:
        yield from self.open_texts()
        # Parallel calls may arrive interleaved, so they are complete only when something else starts.
        if not isinstance(part, m.ToolCallPart):
            yield from self._release()
        if not isinstance(part, m.TextPart | m.ThinkingPart):
            self._held[index] = part
            return
        yield self._whole(index, replace(part, content=""))
        yield self._delta(index, part.content, isinstance(part, m.TextPart))

    def _more(self, index: int, delta: Any) -> Iterator[Step]:
        if isinstance(delta, m.ToolCallPartDelta):
            self._held[index] = None
            return
        if not isinstance(delta, m.TextPartDelta | m.ThinkingPartDelta):
            raise unreadable("The stream holds speech, which rules cannot read.", "Ask for text.")
        is_answer = isinstance(delta, m.TextPartDelta)
        yield self._delta(index, delta.content_delta or "", is_answer)
        signature = getattr(delta, "signature_delta", None)
        citations = getattr(delta, "citations_delta", None)
        if not (signature or citations or delta.provider_details):
            return
        details = delta.provider_details
        if callable(details):
            details = self._inner_part(index).provider_details

        def walk(edit: Editor) -> Iterable[Any]:
            parts, own = parts_of(self.outer), edit.fields(without_copies(details))
            common: dict[str, Any] = {"vendor_part_id": index, "provider_name": delta.provider_name}
            if is_answer:
                cited = citations and [edit.fields(citation) for citation in citations]
                return parts.handle_text_delta(
                    **common, content="", provider_details=own, citations=cited
                )
            return parts.handle_thinking_delta(**common, signature=signature, provider_details=own)

        yield Whole(walk, iter)

    def remainder(self) -> Iterator[Step]:
        self.usage = usage_of(self.inner.usage) if self.inner else None
        yield from self._release()
        details = without_copies(self.inner and self.inner.provider_details)
        yield Whole(lambda edit: edit.fields(details), self.outer.keep_details)

    def _release(self) -> Iterator[Step]:
        held, self._held = self._held, {}
        return (self._whole(index, self._inner_part(index)) for index in held)

    def _inner_part(self, index: int) -> Any:
        return self.inner and self.inner.get().parts[index]

    def _whole(self, index: int, part: Any) -> Whole:
        parts = parts_of(self.outer)
        return Whole(
            partial(response_part, part, self._is_signed),
            lambda own: [parts.handle_part(vendor_part_id=index, part=own)],
        )

    def _delta(self, index: int, text: str, is_answer: bool) -> Delta:
        parts = parts_of(self.outer)
        handle = parts.handle_text_delta if is_answer else parts.handle_thinking_delta
        kind: Any = "answer" if is_answer else "signed" if self._is_signed else "aside"
        return Delta(index, text, kind, lambda own: handle(vendor_part_id=index, content=own))

    def refusal_reply(self, message: str) -> m.ModelResponse:
        # Not marked `content_filter`, which Pydantic AI would turn back into an error.
        return m.ModelResponse([m.TextPart(message)], model_name=self._model, finish_reason="stop")

    def refusal_events(self, message: str) -> Iterable[Any]:
        return parts_of(self.outer).handle_text_delta(vendor_part_id=None, content=message)


class _GuardedStream(StreamedResponse):
    """It has parts of its own, so that deltas, output and history all hold the guarded text."""

    def __init__(self, parameters: ModelRequestParameters, call: _Call, model: Model) -> None:
        super().__init__(parameters)
        self._call, self._inner, self._model = call, call.inner, model
        self._began = datetime.now(UTC)

    async def _get_event_iterator(self) -> AsyncIterator[m.ModelResponseStreamEvent]:
        async with aclosing(self._call.relayed(lambda: self._inner)) as events:  # type: ignore[arg-type,return-value]
            async for event in events:
                yield event

    def keep_details(self, details: dict[str, Any] | None) -> Iterable[Any]:
        self.provider_details = details
        return ()

    def get(self) -> m.ModelResponse:
        own = super().get()
        if not self._inner:
            return own
        theirs = self._inner.get()
        is_suspended = theirs.state == "suspended" and own.state == "complete"
        state = theirs.state if is_suspended else own.state
        return replace(theirs, parts=own.parts, provider_details=own.provider_details, state=state)

    async def close_stream(self) -> None:
        if self._inner:
            await self._inner.cancel()

    @property
    def usage(self) -> RequestUsage:
        return self._inner.usage if self._inner else self._usage

    @property
    def model_name(self) -> str:
        return (self._inner or self._model).model_name

    @property
    def provider_name(self) -> str | None:
        return self._inner.provider_name if self._inner else None

    @property
    def provider_url(self) -> str | None:
        return self._inner.provider_url if self._inner else None

    @property
    def timestamp(self) -> datetime:
        return self._inner.timestamp if self._inner else self._began
