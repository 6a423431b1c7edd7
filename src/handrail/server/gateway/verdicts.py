"""Verdicts on text and on tool calls, for programs that make their own model calls."""

from typing import Annotated, Any, Literal, TypeVar

import msgspec
from aiohttp import web
from msgspec import Meta

from handrail.audit.entries import masked, timestamp
from handrail.calls import approvals
from handrail.engine.conversation import Treatment
from handrail.errors import ApprovalPending, GuardError
from handrail.policy.content import Action, Source, Stage
from handrail.server.gateway.bodies import drive, read_body
from handrail.server.gateway.callers import Caller
from handrail.server.gateway.permits import permit
from handrail.server.gateway.service import Service
from handrail.steps import Steps, arun
from handrail.wire.bodies import load_request

T = TypeVar("T")
ToolName = Annotated[str, Meta(min_length=1, max_length=256)]


class ScanRequest(msgspec.Struct, forbid_unknown_fields=True):
    """A text, and where it is going."""

    text: str
    stage: Stage = "llm_request"
    source: Annotated[Source | None, Meta(description="Who wrote the text.")] = None
    tool: Annotated[ToolName | None, Meta(description="The tool that it is from or for.")] = None


class Hit(msgspec.Struct):
    """What one rule found in one category. Never the values."""

    rule: str
    category: str
    action: Action
    score: float
    count: int


class ScanReply(msgspec.Struct):
    """The verdict on a text."""

    action: Action
    text: Annotated[str | None, Meta(description="The text to use. Null if it was refused.")]
    hits: list[Hit]
    message: Annotated[str | None, Meta(description="Why it was refused.")]
    approval_id: str | None


class ToolResult(msgspec.Struct, forbid_unknown_fields=True):
    """An earlier call, and what it returned."""

    tool: ToolName
    result: Any
    arguments: dict[str, Any] = {}


class DecideRequest(msgspec.Struct, forbid_unknown_fields=True):
    """A tool call, and the conversation that led to it."""

    tool: ToolName
    arguments: dict[str, Any] = {}
    trusted: Annotated[list[str], Meta(description="What the user and the system wrote.")] = []
    results: Annotated[list[ToolResult], Meta(description="What the model has read since.")] = []


class DecideReply(msgspec.Struct):
    """The verdict on a tool call."""

    effect: Annotated[Literal["allow", "ask", "deny"], Meta(description="Run it only on allow.")]
    arguments: Annotated[dict[str, Any] | None, Meta(description="Run it with these.")]
    code: str | None
    message: str | None
    reasons: list[str]
    risk_score: int
    approval_id: str | None


class ApprovalReply(msgspec.Struct):
    """The state of a request for approval."""

    id: str
    status: approvals.Status
    tool: str
    expires_at: str


async def scan(caller: Caller, request: web.BaseRequest) -> ScanReply:
    """`POST /v1/scan`."""
    data = await read_body(request)
    return await drive(_scan(caller, data), len(data))


async def decide(caller: Caller, request: web.BaseRequest) -> DecideReply:
    """`POST /v1/decide`."""
    data = await read_body(request)
    return await drive(_decide(caller, data), len(data))


async def approval(service: Service, caller: Caller, request_id: str) -> ApprovalReply:
    """Another caller's request is as good as absent."""
    found = None
    if request_id.isidentifier():
        found = await arun(service.engine.operator.look(lambda queue: queue.lookup(request_id)))
    if found is None or found.agent != caller.conversation.id.agent:
        raise GuardError("NOT_FOUND", "You have no approval request with this id.", "Check the id.")
    return ApprovalReply(found.id, found.status, found.tool, timestamp(found.expires_at))


def _scan(caller: Caller, data: bytes) -> Steps[ScanReply]:
    asked = _parsed(data, ScanRequest)
    result = yield from caller.conversation.scan(asked.text, asked.stage, asked.source, asked.tool)
    hits = [Hit(hit.rule_id, hit.category, hit.action, hit.score, hit.count) for hit in result.hits]
    if error := result.verdict.error():
        return ScanReply(result.action, None, hits, error.cause, result.verdict.request_id)
    return ScanReply(result.action, result.text, hits, None, None)


def _decide(caller: Caller, data: bytes) -> Steps[DecideReply]:
    asked, conversation, window = _parsed(data, DecideRequest), caller.conversation, None
    results = [(seen.tool, seen.arguments, seen.result) for seen in asked.results]
    if conversation.is_session:
        for seen in results:
            yield from conversation.review(*seen)
        yield from conversation.note_history(asked.trusted)
    else:
        # Outside a run, a request is all that is known of its conversation.
        yield from conversation.note_history(asked.trusted, results)
        for tool, _, value in results:
            yield from conversation.screen(value, "tool_result", tool, Treatment())
        window = yield from conversation.loop_window(results)
    result = yield from permit(conversation, asked.tool, asked.arguments, window)
    reasons, risk = list(result.decision.reasons), result.decision.risk_score
    if (error := result.error) is None:
        return DecideReply("allow", result.value, None, None, reasons, risk, None)
    request_id = error.request_id if isinstance(error, ApprovalPending) else None
    return DecideReply(
        "ask" if request_id else "deny", None, error.code, str(error), reasons, risk, request_id
    )


def _parsed(data: bytes, kind: type[T]) -> T:
    try:
        return msgspec.convert(load_request(data), kind)
    except msgspec.ValidationError as error:
        raise GuardError(
            "INVALID_ARGUMENTS", f"{masked(str(error), 200)}.", "See /openapi.json for the fields."
        ) from None
