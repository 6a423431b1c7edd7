"""The step that gets a person's approval for a call."""

import time
from functools import partial
from typing import Any

from msgspec.structs import replace

from handrail.audit.entries import masked, shown_name, timestamp
from handrail.calls.approvals import Grant, Queue, Request, edit_problem
from handrail.calls.decision import Decision
from handrail.calls.state import Rows
from handrail.calls.tool import Tool
from handrail.engine.alerts import CallEvent
from handrail.engine.asking import find_or_create, request_for
from handrail.engine.providers import ApprovalProvider, ask_provider
from handrail.engine.runtime import Runtime
from handrail.engine.tool.call import Call, Consent
from handrail.engine.tool.running import Arguments
from handrail.errors import ApprovalPending, GuardDenied, denied
from handrail.steps import Blocking, Steps

_POLL_S = 0.1
_FINAL = "This is final, not a passing error. Do not repeat the call; tell the user."
_NOT_APPROVED = "Tell the user that the call was not approved."


def with_listing(decision: Decision, tool: Tool) -> Decision:
    """The decision, once `approval.tools` has had its say."""
    if decision.effect != "allow" or not tool.needs_approval:
        return decision
    reasons = (f"The policy lists '{tool.name}' as needing approval.",)
    return replace(decision, effect="ask", reasons=reasons)


def final_denial(cause: str) -> GuardDenied:
    return denied(cause, _FINAL, "APPROVAL_DENIED")


def request_of(call: Call, arguments: Arguments, decision: Decision) -> Request:
    run_id, tool, reasons = call.run.id, call.tool, decision.reasons
    if call.upstream:
        # As a reason it reaches every approver: the queue's listing, alerts and providers.
        reasons += (f"It goes to the upstream '{shown_name(call.upstream)}'.",)
    wanted = request_for(
        call.services.runtime,
        tool.name,
        arguments.values,
        run_id.agent,
        run_id.run,
        run_id.is_named,
    )
    return replace(
        wanted, capability=tool.capability, is_listed=tool.needs_approval, reasons=reasons,
        risk_score=decision.risk_score, strong=decision.strong_approval, upstream=call.upstream,
        origins=decision.origins,
        editable=tuple(call.registered.signature.names if call.registered else wanted.arguments),
    )  # fmt: skip


def ask(
    call: Call, arguments: Arguments, decision: Decision, wanted: Request, logged: dict[str, Any]
) -> Steps[Consent]:
    """Raises unless the call is approved. `logged` are the arguments as the log has them."""
    if provider := call.services.approval:
        return _ask_provider(
            call, provider, arguments, replace(decision, reasons=wanted.reasons), wanted, logged
        )
    return _ask_queue(call, wanted, logged)


def refuse_edit(
    runtime: Runtime, consent: Consent, wanted: Request, refusal: GuardDenied
) -> Steps[GuardDenied]:
    """The model cannot correct a reviewer's edit, so the request goes back to the reviewer."""
    cause, permit = f"The reviewer's edit cannot be used. {refusal.cause}", consent.permit
    is_malformed = refusal.code == "INVALID_ARGUMENTS"
    if isinstance(permit, Request):
        wanted.reasons, ttl_s = (*wanted.reasons, cause), runtime.policy.approval.ttl_s
        reopened = yield from runtime.write(
            lambda rows: Queue(rows, runtime.key).reopen(permit, wanted.reasons, ttl_s)
        )
        if reopened:
            yield from runtime.announce(CallEvent.about("APPROVAL_REQUIRED", reopened))
        if is_malformed:
            return _pending(wanted, permit.id, timestamp((reopened or permit).expires_at))
    return denied(cause, _NOT_APPROVED, "APPROVAL_DENIED" if is_malformed else refusal.code)


def _ask_queue(call: Call, wanted: Request, logged: dict[str, Any]) -> Steps[Consent]:
    runtime = call.services.runtime
    deadline = time.monotonic() + runtime.policy.approval.wait_s
    answer = yield from find_or_create(runtime, wanted, logged)
    while _is_pending(answer) and time.monotonic() < deadline and not call.is_abandoned:
        yield Blocking(partial(time.sleep, _POLL_S), twin=_pause)
        answer = (yield from _find(runtime, wanted)) or answer
    if isinstance(answer, Grant):
        return Consent(answer.granted_by, answer)
    if answer.status == "approved":
        return Consent(answer.decided_by, answer, answer.edits)
    if answer.status == "denied":
        raise _rejection(answer)
    raise _pending(wanted, answer.id, timestamp(answer.expires_at))


def _ask_provider(
    call: Call, provider: ApprovalProvider, arguments: Arguments, decision: Decision, wanted: Request,
    logged: dict[str, Any],
) -> Steps[Consent]:  # fmt: skip
    runtime = call.services.runtime
    earlier = yield from _find(runtime, wanted)
    if isinstance(earlier, Request) and earlier.status == "denied":
        raise _rejection(earlier)
    answer = yield from ask_provider(
        provider, arguments.action, decision, call.services.approval_timeout
    )
    if answer and answer.pending_id and not answer.approved:
        raise _pending(wanted, answer.pending_id, None)
    by = (answer.approved_by or "").strip() if answer and not answer.pending_id else ""
    if not (answer and by) or (answer.approved and wanted.strong and not answer.strong):
        needed = "strong approval" if wanted.strong else "approval"
        cause = f"No valid {needed} came. {' '.join(wanted.reasons)}"
        raise denied(cause, _NOT_APPROVED, "APPROVAL_DENIED")
    if not answer.approved:

        def remember(rows: Rows) -> Request:
            queue = Queue(rows, runtime.key)
            return queue.deny(queue.create(wanted, logged, runtime.policy.approval.ttl_s).id, by)

        raise _rejection((yield from runtime.write(remember)))
    canonical = call.tool.roles.canonical
    own_names = {role: own for own, role in canonical.items() if own in arguments.values}
    edits = {own_names.get(name, name): value for name, value in (answer.edits or {}).items()}
    if problem := edit_problem(wanted, edits):
        cause = f"The reviewer's edit cannot be used. {problem.cause} {problem.fix}"
        raise denied(cause, _NOT_APPROVED, "APPROVAL_DENIED")
    return Consent(by, None, edits or None)


def _find(runtime: Runtime, wanted: Request) -> Steps[Request | Grant | None]:
    return runtime.read(lambda rows: Queue(rows, runtime.key).find(wanted))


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
