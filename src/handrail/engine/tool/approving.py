"""The step that gets a person's approval for a call, or for a piece of content."""

import time
from functools import partial
from typing import Any

import msgspec

from handrail.audit.canonical import digest
from handrail.audit.entries import masked, shown_name, timestamp, valid_unicode
from handrail.calls import approvals
from handrail.calls.approvals import Grant, Request
from handrail.calls.decision import Decision
from handrail.calls.state import Rows
from handrail.calls.tool import Tool
from handrail.content.masking import mask_secrets
from handrail.content.structured import edit_strings
from handrail.content.types import Context
from handrail.engine.alerts import CallEvent
from handrail.engine.providers import ApprovalProvider, ask_provider
from handrail.engine.runtime import Runtime
from handrail.engine.tool import checks
from handrail.engine.tool.call import Call
from handrail.errors import ApprovalPending, GuardDenied, denied
from handrail.steps import Blocking, Steps

_POLL_S = 0.1
_FINAL = "This is final, not a passing error. Do not repeat the call; tell the user."


def with_listing(decision: Decision, tool: Tool) -> Decision:
    """The decision, once `approval.tools` has had its say."""
    if decision.effect != "allow" or not tool.needs_approval:
        return decision
    reasons = (f"The policy lists '{tool.name}' as needing approval.",)
    return msgspec.structs.replace(decision, effect="ask", reasons=reasons)


def get_approval(call: Call) -> Steps[None]:
    decision, runtime = call.decision, call.gate.runtime
    if call.is_resumed:
        return
    if call.is_faked or not decision or not (decision.effect == "ask" or call.tool.needs_approval):
        return
    decision = call.decision = with_listing(decision, call.tool)
    if call.mode == "observe":
        call.refuse(
            denied(" ".join(decision.reasons), "It would have waited.", "APPROVAL_REQUIRED")
        )
        return
    if call.host_asks and not decision.strong_approval:
        return
    if call.edits:
        raise denied("Another call has already used this approval.", _FINAL, "APPROVAL_DENIED")
    if call.upstream:
        # As a reason it reaches every approver: the queue's listing, alerts and providers.
        where = f"It goes to the upstream '{shown_name(call.upstream)}'."
        decision = msgspec.structs.replace(decision, reasons=(*decision.reasons, where))
    run_id = call.scope.id
    wanted = _request(
        runtime, call.tool.name, call.arguments or {}, run_id.agent, run_id.run, run_id.is_named
    )
    wanted.capability, wanted.is_listed = call.tool.capability, call.tool.needs_approval
    wanted.reasons, wanted.risk_score = decision.reasons, decision.risk_score
    wanted.strong, wanted.upstream = decision.strong_approval, call.upstream
    wanted.origins = decision.origins
    wanted.editable = tuple(
        call.registered.signature.names if call.registered else wanted.arguments
    )
    if call.gate.approval:
        yield from _ask_provider(call, call.gate.approval, wanted, decision)
    else:
        yield from _ask_queue(call, wanted)
    if call.edits:
        try:
            yield from _check_edited(call, wanted)
        except GuardDenied as refusal:
            if refusal.retryable:
                raise
            raise (yield from _refuse_edit(call, wanted, refusal)) from None


def _ask_queue(call: Call, wanted: Request) -> Steps[None]:
    runtime = call.gate.runtime
    deadline = time.monotonic() + runtime.policy.approval.wait_s
    answer = yield from _find_or_create(runtime, wanted)
    while _is_pending(answer) and time.monotonic() < deadline and not call.is_abandoned:
        yield Blocking(partial(time.sleep, _POLL_S), twin=_pause)
        answer = (
            yield from runtime.read(lambda rows: approvals.find(rows, wanted, time.time()))
        ) or answer
    if isinstance(answer, Grant):
        call.permit, call.approved_by = answer, answer.granted_by
    elif answer.status == "approved":
        call.permit, call.approved_by, call.edits = answer, answer.decided_by, answer.edits
    elif answer.status == "denied":
        raise _rejection(answer)
    else:
        raise _pending(wanted, answer.id, timestamp(answer.expires_at))


def _ask_provider(
    call: Call, provider: ApprovalProvider, wanted: Request, decision: Decision
) -> Steps[None]:
    runtime = call.gate.runtime
    earlier = yield from runtime.read(lambda rows: approvals.find(rows, wanted, time.time()))
    if isinstance(earlier, Request) and earlier.status == "denied":
        raise _rejection(earlier)
    answer = yield from ask_provider(provider, call.action, decision, call.gate.approval_timeout)
    if answer and answer.pending_id and not answer.approved:
        raise _pending(wanted, answer.pending_id, None)
    by = (answer.approved_by or "").strip() if answer and not answer.pending_id else ""
    if not (answer and by) or (answer.approved and wanted.strong and not answer.strong):
        needed = "strong approval" if wanted.strong else "approval"
        raise denied(
            f"No valid {needed} came. {' '.join(wanted.reasons)}",
            "Tell the user.",
            "APPROVAL_DENIED",
        )
    if not answer.approved:

        def remember(rows: Rows) -> Request:
            request = approvals.create(rows, wanted, time.time(), runtime.policy.approval.ttl_s)
            return approvals.deny(rows, request.id, time.time(), by, None)

        raise _rejection((yield from runtime.write(remember)))
    sent = call.arguments or {}
    own_names = {role: own for own, role in call.tool.roles.canonical.items() if own in sent}
    call.approved_by = by
    call.edits = {own_names.get(name, name): value for name, value in (answer.edits or {}).items()}
    if problem := approvals.edit_problem(wanted, call.edits):
        cause = f"The reviewer's edit cannot be used. {problem.cause} {problem.fix}"
        raise denied(cause, "Tell the user.", "APPROVAL_DENIED")


def _check_edited(call: Call, approved: Request) -> Steps[None]:
    call.given, call.content_doubts = {**(call.arguments or {}), **(call.edits or {})}, []
    yield from checks.check_arguments(call)
    yield from checks.check_content(call)
    yield from checks.check_policy(call)
    if call.decision and call.decision.strong_approval and not approved.strong:
        raise denied("It needs strong approval, which it lacks.", _FINAL, "APPROVAL_DENIED")


def _refuse_edit(call: Call, wanted: Request, refusal: GuardDenied) -> Steps[GuardDenied]:
    """The model cannot correct a reviewer's edit, so the request goes back to the reviewer."""
    runtime, permit = call.gate.runtime, call.permit
    cause = f"The reviewer's edit cannot be used. {refusal.cause}"
    is_malformed = refusal.code == "INVALID_ARGUMENTS"
    call.approved_by = None
    if isinstance(permit, Request):
        wanted.reasons, ttl_s = (*wanted.reasons, cause), runtime.policy.approval.ttl_s
        reopened = yield from runtime.write(
            lambda rows: approvals.reopen(rows, permit, wanted.reasons, time.time(), ttl_s)
        )
        if reopened:
            yield from runtime.announce(approval_event("APPROVAL_REQUIRED", reopened))
        if is_malformed:
            return _pending(wanted, permit.id, timestamp((reopened or permit).expires_at))
    return denied(cause, "Tell the user.", "APPROVAL_DENIED" if is_malformed else refusal.code)


def ask_about_content(
    runtime: Runtime, ctx: Context, texts: list[str], reasons: list[str]
) -> Steps[str | None]:
    """An approval here lasts until it expires, because an agent re-sends its text at every step."""
    run = ctx.thread_id or ""
    wanted = _request(
        runtime, f"content:{ctx.stage}", {"text": texts}, ctx.agent_name or "", run, bool(run)
    )
    wanted.reasons, wanted.is_listed = tuple(reasons), True
    answer = yield from _find_or_create(runtime, wanted)
    return None if isinstance(answer, Grant) or answer.status == "approved" else answer.id


def approval_event(kind: str, request: Request) -> CallEvent:
    approval = {"id": request.id, "status": request.status, "expires_at": timestamp(request.expires_at),
                "strong": request.strong, "decided_by": request.decided_by}  # fmt: skip
    error = (
        {"code": kind, "cause": " ".join(request.reasons)} if request.status == "pending" else None
    )
    return CallEvent(kind, masked(request.run_id), request.tool, timestamp(), None, error, approval)


def _request(
    runtime: Runtime, tool: str, arguments: dict[str, Any], agent: str, run: str, bound: bool
) -> Request:
    shown = edit_strings(arguments, lambda text, label: valid_unicode(mask_secrets(text, label)))
    where = runtime.context
    return Request(
        tool,
        digest(arguments),
        shown,
        agent,
        run,
        bound,
        None,
        where.environment,
        where.working_directory,
    )


def _find_or_create(runtime: Runtime, wanted: Request) -> Steps[Request | Grant]:
    def work(rows: Rows) -> tuple[Request | Grant, bool]:
        found = approvals.find(rows, wanted, time.time())
        return found or approvals.create(
            rows, wanted, time.time(), runtime.policy.approval.ttl_s
        ), not found

    answer, is_new = yield from runtime.write(work)
    if is_new and isinstance(answer, Request):
        yield from runtime.announce(approval_event("APPROVAL_REQUIRED", answer))
    return answer


def _is_pending(answer: Request | Grant) -> bool:
    return isinstance(answer, Request) and answer.status == "pending"


def _pending(wanted: Request, request_id: str, expires_at: str | None) -> ApprovalPending:
    cause = f"The call has not run: it waits for a person's approval. {' '.join(wanted.reasons)}"
    return ApprovalPending(cause, request_id, expires_at)


def _rejection(request: Request) -> GuardDenied:
    note = masked(request.note) if request.note else None
    cause = "A reviewer rejected this call" + (f": {note}" if note else ".")
    details = {
        "approvalId": request.id,
        "decidedBy": masked(request.decided_by or ""),
        "note": note,
    }
    return GuardDenied("APPROVAL_DENIED", cause, _FINAL, details=details)


async def _pause() -> None:
    import asyncio

    await asyncio.sleep(_POLL_S)
