"""The step that reads what a tool returned or raised: the `tool_result` rules, then flow control."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from handrail.engine.outcomes import note_on
from handrail.engine.screening import Screened, Treatment
from handrail.engine.tool import failures
from handrail.engine.tool.call import Call, Progress, Result
from handrail.engine.tool.recording import Recorder
from handrail.errors import GuardError
from handrail.steps import Steps

_TREATMENTS = Treatment(for_model=False), Treatment(for_model=True)


def read_result(call: Call, values: dict[str, Any], progress: Progress) -> Steps[Result]:
    """`values` are the call's arguments."""
    execution, name = progress.execution, call.tool.name
    if execution.signal or execution.refusal or call.runs_elsewhere:
        return Result(execution.value, execution.refusal)
    if execution.failure:
        error, what = execution.failure
        result = yield from screen_result(call, values, progress, failures.words_of(error))
        shown = Recorder(call, progress).masker.mask(result.value)
        result.error = failures.failure(name, execution, error, what, shown)
        result.value, result.error.__cause__ = None, error
        return result
    value = execution.value
    result = yield from screen_result(call, values, progress, value)
    flags = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
    if flags.get("isError") is True or flags.get("is_error") is True:
        result.error = GuardError(
            "UPSTREAM_ERROR", f"'{name}' reported an error.", "Read its result."
        )
    elif edits := progress.consent.edits:
        result.value = {"result": result.value, **note_on(edits)}
    return result


def screen_result(
    call: Call, values: dict[str, Any], progress: Progress, value: Any
) -> Steps[Result]:
    """Adds the rules' report to `progress`."""
    services, run, screened = call.services, call.run, Screened(None, None)
    if value is not None:
        ctx = services.runtime.content_context(run, "tool_result", call.tool.name)
        how = _TREATMENTS[call.for_model]
        file_read = partial(services.passages.file_read_by, call.tool, values, call.upstream)
        screened = yield from services.screener.screen(
            run, ctx, value, progress.vault, how, values, file_read
        )
        if ids := screened.marker_ids:
            yield from services.passages.note_lookalikes(run.id.agent, file_read(), ids)
    progress.firings += screened.firings
    if screened.report:
        progress.reports.append(screened.report)
    result = Result(
        screened.value,
        None,
        screened.withheld is not None,
        screened.shows_secret and run.is_session,
        is_cut=screened.is_cut,
    )
    if services.flow and run.kind != "shared":
        is_ours = progress.enforcer.is_faked or result.is_withheld
        seen = services.flow.seen(
            call.tool, values, None if is_ours else screened.with_personal_data
        )
        if seen.reading.taints or seen.reading.vouched or call.is_mutation:
            result.flow_records += services.flow.note_result(run, seen)
        if any(firing.is_injection for firing in screened.firings):
            result.flow_records += services.flow.note_injection(run)
    return result
