"""The steps that run an admitted call and look over its result."""

import inspect
from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import lru_cache, partial
from typing import Any, NoReturn

from handrail.audit.entries import masked
from handrail.calls.dry_run import fake_result
from handrail.calls.spend import reported_cost
from handrail.content.exemptions import Exemptions
from handrail.content.judge import judge
from handrail.content.masking import mask_field
from handrail.content.reader import Reader
from handrail.content.redaction import marked_by_segment, redact
from handrail.content.spans import Marked
from handrail.content.structured import Strings, edit_strings
from handrail.content.types import Segment
from handrail.content.verdict import Report, Verdict
from handrail.detect import SecretDetector
from handrail.errors import GuardDenied, GuardError, ToolError
from handrail.guard import recording
from handrail.guard.call import Call
from handrail.guard.scope import enter, leave
from handrail.guard.turns import HELD
from handrail.steps import Blocking, Steps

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
    verifier = call.registered.verifier if call.registered else None
    try:
        before = (yield Blocking(partial(verifier.before, call.action))) if verifier else None
    except Exception as error:
        raise _failure(call, error, "could not be verified, so it was not run") from error
    if call.is_mutation:
        yield from recording.record_start(call)
    call.has_run = True
    try:
        call.value = yield from _execute(call)
    except BaseException as error:
        if is_control_flow_signal(error):
            raise
        is_ordinary = isinstance(error, ToolError | GuardDenied) or not call.is_mutation
        call.halts = _may_halt(call) and not (is_ordinary or call.scope.is_default)
        if isinstance(error, GuardDenied):
            raise
        raise _failure(call, error, "failed") from error
    if verifier:
        call.verification = "failed"
        try:
            yield Blocking(partial(verifier.after, call.action, before, call.value))
        except Exception as error:
            call.halts = _may_halt(call)
            raise _failure(call, error, "ran, but its effects failed verification") from error
        call.verification = "passed"
    call.reported_usd = reported_cost(call.value, policy.spend.result_fields)


def _execute(call: Call) -> Steps[Any]:
    registered = call.registered
    function: Callable[[], Any]
    if call.execute:
        function = partial(call.execute, deepcopy(call.arguments))  # type: ignore[arg-type]
    elif registered and registered.executor:
        function = partial(registered.executor.execute, deepcopy(call.action))
    else:
        function = partial(registered.function, *call.instance, **call.keywords)  # type: ignore[union-attr]
    held = (*HELD.get(), call.turn) if call.turn else HELD.get()

    # The tool runs inside its session and turn, so that calls it makes are checked there, inline.
    def invoke() -> Any:
        token = HELD.set(held)
        enter(call.gate, call.scope)
        try:
            return function()
        finally:
            leave(call.scope)
            HELD.reset(token)

    async def finish(pending: Any) -> Any:
        # This is the call's own task, so nothing needs undoing.
        HELD.set(held)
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
    return call.execute is None and call.gate.runtime.policy.on_tool_error == "halt"


def _failure(call: Call, error: BaseException, what: str) -> GuardError:
    if isinstance(error, ToolError):
        return ToolError(masked(error.cause), masked(error.fix))
    if isinstance(error, GuardError) and error.code != "INTERNAL":
        return GuardError(
            error.code, masked(error.cause), masked(error.fix), retryable=error.retryable
        )
    code = "VERIFICATION_FAILED" if call.verification == "failed" else "UPSTREAM_ERROR"
    cause = f"'{call.tool.name}' {what}: {type(error).__name__}: {masked(str(error))}"
    fix = "Stop, and tell the user." if call.halts else "Try again, or try something else."
    return GuardError(code, cause, fix, retryable=not call.halts)


def check_result(call: Call) -> Steps[None]:
    """The blocking and one-way rules. Restorable redaction waits for the model's edge."""
    value, texts = call.value, call.gate.texts
    flags = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
    is_error = flags.get("isError") is True or flags.get("is_error") is True
    if value is not None:
        ctx = texts.runtime.content_context(call.scope, "tool_result", call.tool.name)
        plan = yield from texts.engine.plan(ctx)
        strings = Strings(value, source="tool")
        shown = strings.segments
        verdict = (
            (yield from judge(plan, ctx, shown)) if plan.rules else Verdict(plan.stage, (), [])
        )
        if decisive := verdict.decisive:
            call.value, shown = decisive.message, []
            call.reports.append(Report(ctx, verdict))
        elif verdict.firings:
            marked: list[list[Marked]] = [[] for _ in shown]
            marked_by_segment(verdict, marked)
            one_way = [[span for span in spans if not span[1]] for spans in marked]
            edited, count = redact(shown, one_way, call.vault)
            call.value = strings.replaced(edited) if count else value
            shown = [
                Segment(text, label=old.label) for text, old in zip(edited, shown, strict=True)
            ]
            verdict.firings = [
                f for f in verdict.firings if f.action != "redact" or one_way[f.segment]
            ]
            call.reports.append(Report(ctx, verdict, count))
            yield from texts.save_vault(call.scope, call.vault)
        read = _secret_reader(texts.engine.exemptions).read
        call.saw_secret = any(reading and reading[0] for reading in map(read, shown))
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


@lru_cache(maxsize=8)
def _secret_reader(exemptions: Exemptions | None) -> Reader:
    return Reader([SecretDetector()], exemptions)
