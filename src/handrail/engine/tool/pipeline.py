"""The tool-call pipeline. The first refusal ends a call, and every call ends in the log."""

import time
from typing import Any

from handrail.engine.outcomes import CallResult
from handrail.engine.tool import approving, arguments, deciding, executing, failures
from handrail.engine.tool.admission import admit
from handrail.engine.tool.call import Call, Consent, Enforcer, Execution, Progress
from handrail.engine.tool.recording import Recorder
from handrail.engine.tool.results import read_result
from handrail.engine.tool.settling import settle
from handrail.engine.tool.standing import check_standing
from handrail.engine.turns import Turn
from handrail.errors import GuardDenied, GuardError, denied
from handrail.steps import Steps


def begin(call: Call) -> Progress:
    progress = Progress(Enforcer(call.services.runtime.default_standing), time.time())
    # Whether it is queued or faked depends on its class, and is settled before it is weighed.
    deciding.classify_by_sql(call, progress, call.given)
    return progress


def judge(call: Call, progress: Progress) -> Steps[None]:
    """The steps that count nothing, though one may queue a request for approval."""
    # 1. The kill switch, the agent's scope, the session's state and the rate limit.
    progress.state = yield from check_standing(call, progress.enforcer)
    if call.run.is_session:
        progress.vault = yield from call.services.vaults.load(call.run)
    yield from weigh(call, progress, call.given)
    # 5. Approval.
    yield from _get_consent(call, progress)


def weigh(call: Call, progress: Progress, given: Any) -> Steps[None]:
    """The steps that depend on the arguments. They run again after a reviewer's edit."""
    enforcer, vault = progress.enforcer, progress.vault
    # 2. Placeholders, types and roles.
    read = progress.arguments = arguments.validated(call, arguments.restored(call, given, vault))
    arguments.refuse_placeholders(call, read, vault)
    # 3. Classification.
    if progress.sql or read.values != call.given:
        deciding.classify_by_sql(call, progress, read.values)
    deciding.check_class(call, enforcer)
    # 4. Content rules; rules and risk, flow control and the judge; the price.
    screened, doubts = (yield from arguments.screen_arguments(call, read.values, vault)), []
    progress.firings += screened.firings
    if screened.report:
        progress.reports.append(screened.report)
        doubts = arguments.content_doubts(screened.report.verdict, read.values, enforcer)
    if screened.value is not read.values:
        read = progress.arguments = arguments.validated(call, screened.value)
    if call.is_mutation:
        progress.with_passages = yield from arguments.with_passages(call, read.values)
    progress.decision = yield from deciding.decide(call, read, progress, doubts)
    deciding.enforce(progress.decision, enforcer)
    progress.usd = deciding.price(call, read, enforcer)


def finish(
    call: Call, progress: Progress, judged: Steps[None], turn: Turn | None
) -> Steps[CallResult]:
    """`judged` is `judge`, or what a host's earlier run of it came to."""
    started, recorder = time.perf_counter(), Recorder(call, progress)
    try:
        try:
            yield from _carry_out(call, progress, judged, turn, recorder)
            error = progress.result.error
        except GeneratorExit:
            raise
        except GuardError as refusal:
            is_late = progress.execution.has_run and refusal.code == "INTERNAL"
            error = failures.after_running(call.tool.name, refusal) if is_late else refusal
        except BaseException as unexpected:
            is_signal = executing.is_control_flow_signal(unexpected)
            progress.execution.signal = unexpected if is_signal else None
            error = None if is_signal else failures.internal(unexpected)
        # 8. Spend is settled, the entry written and the event sent.
        settlement = yield from settle(call, progress, error)
        if settlement.failure and progress.execution.has_run:
            error = failures.after_running(call.tool.name, settlement.failure)
        result = yield from recorder.record(error, settlement, time.perf_counter() - started)
    finally:
        if turn:
            turn.end()
    if error or progress.reports:
        yield from recorder.announce(result)
    if progress.execution.signal:
        raise progress.execution.signal
    if error and error.code == "INTERNAL":
        raise error
    return result


def _carry_out(
    call: Call, progress: Progress, judged: Steps[None], turn: Turn | None, recorder: Recorder
) -> Steps[None]:
    if turn:
        services = call.services
        # The call ahead may spend this long on its approval before its tool starts.
        asking = (
            services.approval_timeout
            if services.approval
            else services.runtime.policy.approval.wait_s
        )
        yield from turn.wait(services.turn_timeout + asking)
    yield from judged
    # 6. The loop breaker and caps, in one transaction.
    while (read := progress.arguments) and not progress.admission:
        progress.admission = yield from admit(call, read, progress)
        if not progress.admission:
            was_edited, progress.consent = progress.consent.edits, Consent()
            if was_edited:
                raise approving.final_denial("Another call has already used this approval.")
            yield from _get_consent(call, progress)
    assert read
    # 7. The tool is faked, or run and verified; then the result rules.
    to_run = progress.with_passages or read
    if progress.enforcer.is_faked:
        progress.execution = executing.fake(call, read)
    elif call.runs_elsewhere:
        progress.execution = Execution(has_run=True, value=to_run.values)
    else:
        is_priced = bool(progress.usd)
        progress.execution = yield from executing.execute(
            call, to_run, turn, is_priced, recorder.record_start
        )
        if progress.sql and progress.sql.whole.may_be_mistyped_read:
            progress.execution.halts &= progress.execution.verification == "failed"
    progress.result = yield from read_result(call, read.values, progress)


def _get_consent(call: Call, progress: Progress) -> Steps[None]:
    decision, read, enforcer = progress.decision, progress.arguments, progress.enforcer
    assert decision and read
    if (
        call.is_resumed
        or enforcer.is_faked
        or not (decision.effect == "ask" or call.tool.needs_approval)
    ):
        return
    decision = progress.decision = approving.with_listing(decision, call.tool)
    if enforcer.observes:
        enforcer.refuse(
            denied(" ".join(decision.reasons), "It would have waited.", "APPROVAL_REQUIRED")
        )
        return
    if call.host_asks and not decision.strong_approval:
        return
    wanted = approving.request_of(call, read, decision)
    recorder = Recorder(call, progress)
    logged = recorder.masked(read.values)
    wanted.reasons = recorder.masker.mask_quotes(wanted.reasons)
    consent = yield from approving.ask(call, read, decision, wanted, logged)
    if consent.edits:
        try:
            yield from weigh(call, progress, read.values | consent.edits)
            if progress.decision.strong_approval and not wanted.strong:
                raise approving.final_denial("It needs strong approval, which it lacks.")
        except GuardDenied as refusal:
            if refusal.retryable:
                raise
            raise (
                yield from approving.refuse_edit(call.services.runtime, consent, wanted, refusal)
            ) from None
    progress.consent = consent
