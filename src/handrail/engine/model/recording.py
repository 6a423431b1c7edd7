"""A model call's two entries, and the writes that must be made even if they have to wait."""

import time
from collections.abc import Callable
from functools import partial

from handrail.audit.chain import Entry
from handrail.audit.entries import error_record, hit_records, shown_name
from handrail.audit.outbox import Outbox
from handrail.engine.model import spend
from handrail.engine.model.progress import GuardedRequest, ModelContext, Phase, Progress
from handrail.engine.reservations import Settlement
from handrail.errors import GuardError
from handrail.steps import Steps, run
from handrail.wire.codec import Usage

_RETRY_S = 0.25
_Write = Callable[[], Steps[object]]


def record_start(context: ModelContext, progress: Progress) -> Steps[Entry]:
    """Before the request is sent, so that no crash can hide it."""
    entry: Entry = {"kind": "model", "stage": "executing", "model": shown_name(context.model)}
    if reservation := progress.reservation:
        entry["reservation"], entry["reserved_usd"] = reservation.id, reservation.usd
    return context.services.runtime.record(context.run.id.agent, context.run.id.run, entry)


def outcome_entry(
    context: ModelContext, request: GuardedRequest | None, progress: Progress,
    error: BaseException | None, outcome: str,
) -> Entry:  # fmt: skip
    """An `error` that is no cancellation decides the outcome."""
    codec, summary, reports = context.codec, progress.summary, context.exchange.reports
    entry: Entry = {
        "kind": "model",
        "model": shown_name(context.model),
        "provider": codec.provider,
        "operation": codec.operation,
        "sent": progress.phase is not Phase.UNSENT,
        "outcome": outcome,
        "latency_ms": round((time.perf_counter() - progress.began) * 1000, 3),
        "hits": hit_records((report.ctx.tool, report.verdict) for report in reports),
    }
    if upstream := context.options.upstream:
        entry["upstream"] = upstream
    if answered_by := str(summary.get("model") or summary.get("modelVersion") or ""):
        entry["answered_by"] = shown_name(answered_by)
    usage = codec.usage(summary)
    if progress.phase is Phase.REPLAYED:
        entry["replayed"], entry["usd"], usage = True, 0, Usage()
    if usage:
        entry["tokens"] = {"input": usage.input, "output": usage.output}
    if request and progress.reservation:
        billed = spend.billed(context, request, progress.phase, usage, error)
        entry["usd"] = spend.cost(context, billed, answered_by) if billed else 0
    if (start := progress.start) and "seq" in start:
        entry["started_seq"] = start["seq"]
        if "writer" in start:
            entry["started_writer"] = start["writer"]
    if isinstance(error, GuardError):
        stopped = "halted" if error.code == "KILLED" else "blocked"
        entry["outcome"] = "pending" if "approvalId" in error.details else stopped
        entry["error"] = error_record(error)
    elif isinstance(error, Exception):
        entry["outcome"] = "error"
        entry["error"] = {"code": "UPSTREAM_ERROR", "cause": type(error).__name__}
    if context.checks and context.checks.ignored_failures:
        entry["failed_checks"] = context.checks.ignored_failures
    return entry


def settle_and_record(
    context: ModelContext, progress: Progress, entry: Entry
) -> Steps[GuardError | None]:
    """Gives the failure of either. A call that never started is owed no entry, and raises at once."""
    run_id, failure = context.run.id, None
    if progress.reservation:
        settlement = Settlement(progress.reservation, entry["usd"] or 0)
        queue = _OWED if progress.start else _REFUNDS
        failure = yield from _now_or_later(partial(spend.pay, context, settlement), queue)
    record = partial(context.services.runtime.record, run_id.agent, run_id.run, entry)
    if progress.start:
        return (yield from _now_or_later(record, _OWED)) or failure
    yield from record()
    return failure


def _now_or_later(write: _Write, queue: Outbox) -> Steps[GuardError | None]:
    """Gives the failure, if any. The write is then repeated until it succeeds or the process ends."""
    try:
        yield from write()
    except GuardError as error:
        queue.put(write)
        return error
    return None


def _retrying_queue() -> Outbox:
    def repeat(write: _Write) -> None:
        # A failure goes to the back, so that one guard's log holds up no other's.
        if run(_now_or_later(write, queue)):
            time.sleep(_RETRY_S)

    queue = Outbox(repeat)
    return queue


# Apart, because every call that a full disk refuses adds a refund, and a queue has its limit.
_OWED, _REFUNDS = _retrying_queue(), _retrying_queue()
