"""The steps that run an admitted call and look over its result."""

import inspect
from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import partial
from typing import Any, NoReturn

from handrail.calls.dry_run import fake_result
from handrail.calls.spend import reported_cost
from handrail.content.masking import mask_field
from handrail.content.structured import edit_strings
from handrail.engine.scope import EXECUTING, enter, leave
from handrail.engine.tool import recording
from handrail.engine.tool.call import Call
from handrail.engine.tool.failures import cut_short, failure
from handrail.engine.tool.own_function import own_work
from handrail.engine.tool.result_rules import take_in
from handrail.engine.turns import HELD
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


def perform(call: Call) -> Steps[None]:
    tool, policy = call.tool, call.gate.runtime.policy
    if call.is_faked:
        call.has_run = True
        call.value = fake_result(
            tool.name, call.arguments or {}, tool.output_schema, policy.dry_run.synthesize
        )
        return
    if call.is_handed_over:
        call.has_run, call.value = True, call.arguments
        return
    verifier = call.registered.verifier if call.registered else None
    try:
        before = (yield Blocking(partial(verifier.before, call.action))) if verifier else None
    except Exception as error:
        raise (
            yield from failure(call, error, "could not be verified, so it was not run")
        ) from error
    if call.is_mutation:
        yield from recording.record_start(call)
    call.has_run = True
    try:
        call.value = yield from _execute(call)
        if call.own_error and not is_control_flow_signal(call.own_error):
            raise call.own_error
    except BaseException as error:
        if is_control_flow_signal(error):
            raise
        is_ordinary = isinstance(error, ToolError | GuardDenied) or not call.is_mutation
        call.halts = _may_halt(call) and not (is_ordinary or call.scope.is_default)
        if (inner := _inner_refusal(error)) and (call.is_mutation or call.usd):
            call.inner_refusal = cut_short(call, inner)
            return
        if isinstance(error, GuardDenied):
            raise
        raise (yield from failure(call, error, "failed")) from error
    if verifier:
        call.verification = "failed"
        try:
            yield Blocking(partial(verifier.after, call.action, before, call.value))
        except Exception as error:
            call.halts = _may_halt(call)
            raise (
                yield from failure(call, error, "ran, but its effects failed verification")
            ) from error
        call.verification = "passed"
    call.reported_usd = _cost(call)


def _inner_refusal(error: BaseException) -> GuardDenied | None:
    """Of a tool call, a model call or a spend that the tool made, perhaps after doing some work."""
    if isinstance(error, GuardrailTripwireError):
        return GuardDenied(error.code, error.cause, error.fix, details=error.details)
    # An executor's refusal is none of these, and comes before any work is done.
    if isinstance(error, GuardDenied) and (error.decision or error.code in _MIDWAY_CODES):
        return error
    return None


def _execute(call: Call) -> Steps[Any]:
    registered = call.registered
    function: Callable[[], Any]
    if call.execute:
        function = partial(call.execute, deepcopy(call.arguments))  # type: ignore[arg-type]
    else:
        function = own_work(call, registered, call.instance)  # type: ignore[arg-type]
    held = (*HELD.get(), call.turn) if call.turn else HELD.get()

    # The tool runs inside its session and turn, so that calls it makes are checked there, inline.
    def invoke() -> Any:
        token, outer = HELD.set(held), EXECUTING.set(call)
        enter(call.gate, call.scope)
        try:
            return function()
        finally:
            leave(call.scope)
            HELD.reset(token)
            EXECUTING.reset(outer)

    async def finish(pending: Any) -> Any:
        # This is the call's own task, so nothing needs undoing.
        HELD.set(held)
        EXECUTING.set(call)
        enter(call.gate, call.scope)
        return await pending

    value = function() if call.is_coroutine else (yield Blocking(invoke))
    if type(value) in (str, dict) or not inspect.isawaitable(value):
        return value
    return (yield Blocking(partial(_refuse_to_wait, value), twin=partial(finish, value)))


def _refuse_to_wait(pending: Any) -> NoReturn:
    if inspect.iscoroutine(pending):
        pending.close()
    raise GuardError("INTERNAL", "The tool is async, and this call is not.", "Use acall or arun.")


def _may_halt(call: Call) -> bool:
    is_own = call.execute is None or call.is_taken_over
    return is_own and call.gate.runtime.policy.on_tool_error == "halt"


def _cost(call: Call) -> float | None:
    tool, fields = call.tool, call.gate.runtime.policy.spend.result_fields
    cost = reported_cost(call.value, fields)
    if cost is None or tool.price or tool.kind == "spend" or fields != _DEFAULT_FIELDS:
        return cost
    # From a tool that spends nothing, an amount describes an order or an invoice, not the call.
    return reported_cost(call.value, tuple(field for field in fields if field != "amount_usd"))


def check_result(call: Call) -> Steps[None]:
    if call.is_handed_over:
        return
    value = call.value
    flags = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
    is_error = flags.get("isError") is True or flags.get("is_error") is True
    call.value = yield from take_in(call, value)
    if is_error:
        raise GuardError(
            "UPSTREAM_ERROR", f"'{call.tool.name}' reported an error.", "Read its result."
        )
    if call.edits:
        call.value = {
            "result": call.value,
            "edited_by_reviewer": edit_strings(call.edits, mask_field),
            "note": "A reviewer changed these arguments, and the changed call ran. "
            "That settles the request: do not make the original call again.",
        }
