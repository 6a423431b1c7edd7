"""The step that runs an admitted call, and verifies it."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any, NoReturn

from handrail.calls.dry_run import fake_result
from handrail.calls.spend import reported_cost
from handrail.engine.local_run import enter, leave
from handrail.engine.tool.call import Call, Execution
from handrail.engine.tool.failures import cut_short
from handrail.engine.tool.running import RUNNING, Arguments, Running, own_work
from handrail.engine.turns import HELD, Turn
from handrail.errors import GuardDenied, GuardError, GuardrailTripwireError, ToolError
from handrail.policy.operations import Spend
from handrail.steps import Blocking, Steps

_DEFAULT_FIELDS = Spend.model_fields["result_fields"].default
_MIDWAY_CODES = ("CAP_EXCEEDED", "KILLED", "APPROVAL_REQUIRED", "APPROVAL_DENIED")

# Exceptions with which agent frameworks pause, retry or hand off, by the name of a base class.
_SIGNALS = frozenset(
    "GraphBubbleUp GraphInterrupt ParentCommand ModelRetry ApprovalRequired CallDeferred "
    "SkipToolExecution ToolRetryError UrlElicitationRequiredError".split()
)


def is_control_flow_signal(error: BaseException) -> bool:
    """Whether it must pass untouched. Give your own an `is_control_flow_signal = True` attribute."""
    names = {base.__name__ for base in type(error).__mro__}
    is_marked = getattr(error, "is_control_flow_signal", False) is True
    return is_marked or not isinstance(error, Exception) or not _SIGNALS.isdisjoint(names)


def fake(call: Call, arguments: Arguments) -> Execution:
    tool, settings = call.tool, call.services.runtime.policy.dry_run
    return Execution(
        True,
        value=fake_result(tool.name, arguments.values, tool.output_schema, settings.synthesize),
    )


def execute(
    call: Call,
    arguments: Arguments,
    turn: Turn | None,
    is_priced: bool,
    record_start: Callable[[], Steps[int | None]],
) -> Steps[Execution]:
    """Whatever the tool raises is in the outcome. A mutation's start is on record before it runs."""
    registered, done = call.registered, Execution()
    verifier = registered.verifier if registered else None
    try:
        before = (yield Blocking(partial(verifier.before, arguments.action))) if verifier else None
    except Exception as error:
        return Execution(failure=(error, "could not be verified, so it was not run"))
    if call.is_mutation:
        done.started_seq = yield from record_start()
    running = Running(
        call, call.run, (registered, arguments) if registered and call.execute else None
    )
    done.has_run = True
    try:
        done.value = yield from _invoke(call, arguments, running, turn)
        if running.tool_error and not is_control_flow_signal(running.tool_error):
            raise running.tool_error
    except GeneratorExit:
        raise
    except BaseException as error:
        done.value = None
        if not isinstance(error, Exception) or is_control_flow_signal(error):
            done.signal = error
            return done
        is_ordinary = isinstance(error, ToolError | GuardDenied) or not call.is_mutation
        halts = call.run.is_session and call.services.runtime.policy.on_tool_error == "halt"
        done.halts = halts and _is_own(call, running) and not is_ordinary
        if (inner := _inner_refusal(error)) and (call.is_mutation or is_priced):
            done.refusal, done.is_cut_short = cut_short(call.tool.name, inner), True
        elif isinstance(error, GuardDenied):
            done.refusal = error
        else:
            done.failure = error, "failed"
        return done
    if verifier:
        try:
            yield Blocking(partial(verifier.after, arguments.action, before, done.value))
        except Exception as error:
            done.value, done.failure = None, (error, "ran, but its effects failed verification")
            done.verification, done.halts = "failed", _is_own(call, running)
            return done
        done.verification = "passed"
    done.reported_usd = _cost(call, done.value)
    return done


def _inner_refusal(error: BaseException) -> GuardDenied | None:
    """Of a tool call, a model call or a spend that the tool made, perhaps after doing some work."""
    if isinstance(error, GuardrailTripwireError):
        return GuardDenied(error.code, error.cause, error.fix, details=error.details)
    # An executor's refusal is none of these, and comes before any work is done.
    if isinstance(error, GuardDenied) and (error.decision or error.code in _MIDWAY_CODES):
        return error
    return None


def _invoke(call: Call, arguments: Arguments, running: Running, turn: Turn | None) -> Steps[Any]:
    function: Callable[[], Any]
    if call.execute:
        function = partial(call.execute, deepcopy(arguments.values))
    else:
        assert call.registered
        function = own_work(call.registered, arguments, call.instance)
    held = (*HELD.get(), turn) if turn else HELD.get()

    # The tool runs inside its session and turn, so that calls it makes are checked there, inline.
    def invoke() -> Any:
        token, outer = HELD.set(held), RUNNING.set(running)
        enter(call.services, call.run)
        try:
            return function()
        finally:
            leave(call.run)
            HELD.reset(token)
            RUNNING.reset(outer)

    async def finish(pending: Any) -> Any:
        # This is the call's own task, so nothing needs undoing.
        HELD.set(held)
        RUNNING.set(running)
        enter(call.services, call.run)
        return await pending

    # A coroutine is made only once it is sure to be awaited.
    value = yield Blocking(function, attempt=function) if call.is_coroutine else Blocking(invoke)
    if type(value) in (str, dict) or not inspect.isawaitable(value):
        return value
    return (yield Blocking(partial(_refuse_to_wait, value), twin=partial(finish, value)))


def _refuse_to_wait(pending: Any) -> NoReturn:
    if inspect.iscoroutine(pending):
        pending.close()
    raise GuardError("INTERNAL", "The tool is async, and this call is not.", "Use acall or arun.")


def _is_own(call: Call, running: Running) -> bool:
    """Whether a registered tool's function has run."""
    return call.execute is None or running.has_reached_tool


def _cost(call: Call, value: Any) -> float | None:
    tool, fields = call.tool, call.services.runtime.policy.spend.result_fields
    cost = reported_cost(value, fields)
    if cost is None or tool.price or tool.kind == "spend" or fields != _DEFAULT_FIELDS:
        return cost
    # From a tool that spends nothing, an amount describes an order or an invoice, not the call.
    return reported_cost(value, tuple(field for field in fields if field != "amount_usd"))
