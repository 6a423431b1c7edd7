"""The tool-call pipeline. The first refusal ends a call, and every call ends in the log."""

import time

from handrail.engine.tool import admission, approving, checks, executing, recording
from handrail.engine.tool.call import Call, CallResult
from handrail.errors import GuardError
from handrail.steps import Steps


def _judge(call: Call) -> Steps[None]:
    yield from checks.check_standing(call)  # kill switch, agent scope, live session, rate limit
    yield from checks.check_arguments(call)  # placeholders, types, roles
    checks.check_class(call)
    yield from checks.check_content(call)
    yield from checks.check_policy(call)  # rules, risk, flow, judge
    yield from approving.get_approval(call)


def judge_ahead(call: Call) -> Steps[None]:
    """For a host that must know whether a call waits before it starts it. `guard_call` goes on."""
    try:
        yield from _judge(call)
    except GuardError as error:
        call.early_refusal = error
    call.is_judged = True


def _steps(call: Call) -> Steps[None]:
    yield from checks.wait_for_turn(call)
    if call.early_refusal:
        raise call.early_refusal
    if not call.is_judged:
        yield from _judge(call)
    while not (yield from admission.admit(call)):  # loop breaker and caps, in one transaction
        yield from approving.get_approval(call)  # another call used the approval first
    yield from executing.perform(call)  # faked, or logged, executed and verified
    yield from executing.check_result(call)


def guard_call(call: Call) -> Steps[CallResult]:
    started = time.perf_counter()
    signal: BaseException | None = None
    try:
        try:
            yield from _steps(call)
        except GeneratorExit:
            raise
        except GuardError as error:
            call.error = error
        except BaseException as error:
            if executing.is_control_flow_signal(error):
                call.is_suspended, signal = True, error
            else:
                call.error = _internal(error)
        yield from admission.settle(call)  # spend, results for the loop breaker, halts
        # Only now, so that a tool stopped midway keeps its spend, which a failed one gets back.
        call.error = call.error or call.inner_refusal
        result = yield from recording.record(call, time.perf_counter() - started)
    finally:
        if call.turn:
            call.turn.end()
    if call.error or call.reports:
        yield from recording.announce(call, result)
    if signal:
        raise signal
    if call.error and call.error.code == "INTERNAL":
        raise call.error
    return result


def _internal(error: BaseException) -> GuardError:
    failure = GuardError(
        "INTERNAL",
        f"The guard itself failed ({type(error).__name__}).",
        "Report this to the operator.",
    )
    failure.__cause__ = error
    return failure
