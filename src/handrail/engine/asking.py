"""Puts a request for approval in the queue, for a tool call or for a piece of content."""

from typing import Any

from handrail.audit.canonical import digest
from handrail.audit.entries import valid_unicode
from handrail.calls.approvals import Grant, Queue, Request
from handrail.calls.state import Rows
from handrail.content.masking import mask_secrets
from handrail.content.structured import edit_strings
from handrail.content.types import Context
from handrail.engine.alerts import CallEvent
from handrail.engine.runtime import Runtime
from handrail.steps import Steps


def request_for(
    runtime: Runtime, tool: str, arguments: dict[str, Any], agent: str, run: str, is_run_bound: bool
) -> Request:
    shown = edit_strings(mask_secrets(arguments), lambda text, _: valid_unicode(text))
    where, args_hash = runtime.context, runtime.key.digest(digest(arguments))
    return Request(
        tool,
        args_hash,
        shown,
        agent,
        run,
        is_run_bound,
        None,
        where.environment,
        where.working_directory,
    )


def find_or_create(
    runtime: Runtime, wanted: Request, masked_arguments: dict[str, Any]
) -> Steps[Request | Grant]:
    """What answers for `wanted`. A request is announced once, when it is made."""

    def work(rows: Rows) -> tuple[Request | Grant, bool]:
        queue = Queue(rows, runtime.key)
        found = queue.find(wanted)
        return found or queue.create(
            wanted, masked_arguments, runtime.policy.approval.ttl_s
        ), not found

    answer, is_new = yield from runtime.write(work)
    if is_new and isinstance(answer, Request):
        yield from runtime.announce(CallEvent.about("APPROVAL_REQUIRED", answer))
    return answer


def ask_about_content(
    runtime: Runtime, ctx: Context, texts: list[str], reasons: list[str]
) -> Steps[str | bool]:
    """An approval here lasts until it expires, because an agent re-sends its text at every step."""
    yield from runtime.unlock()
    run, agent = ctx.thread_id or "", ctx.agent_name or ""
    wanted = request_for(runtime, f"content:{ctx.stage}", {"text": texts}, agent, run, bool(run))
    wanted.reasons, wanted.is_listed = tuple(reasons), True
    answer = yield from find_or_create(runtime, wanted, {})
    if isinstance(answer, Grant):
        return True
    return answer.id if answer.status == "pending" else answer.status == "approved"
