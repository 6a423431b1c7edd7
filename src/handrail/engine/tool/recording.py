"""A call's audit entries, its result and its event."""

from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from handrail.audit.chain import Entry
from handrail.audit.entries import (
    error_record,
    hit_records,
    loggable,
    masked,
    shown_name,
    valid_unicode,
)
from handrail.calls.arguments import encoded, json_arguments, json_form, plain_form
from handrail.calls.decision import Decision
from handrail.calls.dry_run import describe_target
from handrail.content.masking import Masker
from handrail.engine.alerts import CallEvent
from handrail.engine.outcomes import CallResult
from handrail.engine.tool.call import Call, Progress
from handrail.engine.tool.failures import after_running
from handrail.engine.tool.settling import Settlement
from handrail.errors import ApprovalPending, GuardDenied, GuardError
from handrail.steps import Steps

_OUTCOMES = {
    "KILLED": "halted",
    "LOOP_DETECTED": "halted",
    "CANCELLED": "cancelled",
    "APPROVAL_REQUIRED": "pending",
    "UPSTREAM_ERROR": "error",
    "VERIFICATION_FAILED": "error",
    "INTERNAL": "error",
}
_OWN_EVENTS = ("LOOP_DETECTED", "CAP_EXCEEDED", "KILLED")
_LARGEST_REFUSED_ARGUMENTS = 1 << 20


class Recorder:
    """Writes what `progress` says of a call."""

    def __init__(self, call: Call, progress: Progress) -> None:
        self._call, self._progress, self._runtime = call, progress, call.services.runtime
        self._logged_arguments: tuple[Any, str | None] | None = None
        self._masker: Masker | None = None

    @property
    def masker(self) -> Masker:
        """It knows the run's vault, the call's arguments, the policy, and what its rules found."""
        if self._masker is None:
            call = self._call
            self._masker = call.services.screener.masker(call.tool.name, self._progress.vault)
            self._masker.note_arguments(self._arguments())
            if self._progress.firings:
                self._masker.note_firings(self._progress.firings)
        return self._masker

    def masked(self, values: dict[str, Any]) -> Any:
        """`values` with nothing private in them, whatever `audit.redact` says."""
        return loggable(values, self._runtime.policy.audit.max_chars, self.masker)[0]

    def record_start(self) -> Steps[int | None]:
        """On disk before a mutation runs, so that no crash can hide one. Returns the entry's number."""
        run_id, entry = self._call.run.id, self._describe(self._progress.decision)
        entry["stage"] = "executing"
        yield from self._runtime.record(run_id.agent, run_id.run, entry, durable=True)
        return entry.get("seq")

    def record(
        self, error: GuardError | None, settlement: Settlement, seconds: float
    ) -> Steps[CallResult]:
        call, progress, run_id = self._call, self._progress, self._call.run.id
        execution, result, enforcer = progress.execution, progress.result, progress.enforcer
        decision = _final_decision(progress.decision, error)
        call.run.summary[decision.effect] += 1
        entry, masker = self._describe(decision), self.masker
        if execution.started_seq and progress.firings:
            # The masker was made before there was a result.
            masker.note_firings(progress.firings)
        entry["outcome"] = outcome = _outcome(progress, error, decision)
        entry["latency_ms"] = round(seconds * 1000, 3)
        entry["evaluated_decision"] = decision.effect
        entry["reason"] = (
            masked(error.cause, masker=masker)
            if error
            else " ".join(entry.get("reasons", ())) or call.tool.classification.reason
        )
        if progress.admission:
            entry["counters"] = settlement.state.counters
        if settlement.usd:
            entry["usd"] = settlement.usd
        if execution.started_seq:
            entry["started_seq"] = execution.started_seq
        if decision.origins:
            entry["flow_doubted"] = sorted(
                {masked(origin.argument, 64, masker) for origin in decision.origins}
            )
        if call.runs_elsewhere:
            entry["handed_over"] = True
        if execution.verification:
            entry["verification"] = execution.verification
        if error:
            entry["error"] = error_record(error, masker)
        if enforcer.would_refuse:
            entry["would_refuse"] = [
                error_record(refusal, masker) for refusal in enforcer.would_refuse
            ]
        if progress.reports:
            entry["hits"] = hit_records((None, report.verdict) for report in progress.reports)
        if call.is_mutation and execution.has_run:
            shown = entry["args"]
            target = describe_target(shown) if isinstance(shown, dict) else None
            what = {key: entry.get(key) for key in ("tool", "verb", "upstream", "args")}
            entry["mutation"] = {**what, "target": target, "usd": settlement.usd or 0}
        has_result = execution.has_run and not (error or call.runs_elsewhere)
        if has_result and self._runtime.policy.audit.include_results:
            entry["result"], entry["result_hash"] = self._loggable(
                json_form(plain_form(result.value))
            )
        try:
            # A mutation that somebody else will run has only this entry, so it must be on disk first.
            durable = call.runs_elsewhere and call.is_mutation and outcome == "ok"
            yield from self._runtime.record(run_id.agent, run_id.run, entry, durable)
        except GuardError as failure:
            told = after_running(call.tool.name, failure) if execution.has_run else failure
            raise told from failure.__cause__
        marked = progress.with_passages and progress.arguments
        return CallResult(
            not error, result.value if error is result.error else None, error, outcome, outcome == "faked",
            entry, decision, result.is_withheld or result.is_cut, progress.consent.edits, execution.has_run,
            execution.halts, result.is_withheld, marked.values if marked else None,
        )  # fmt: skip

    def announce(self, result: CallResult) -> Steps[None]:
        yield from self._call.services.screener.tell(self._progress.reports)
        # A request for approval is announced once, when it is made.
        if result.error and result.outcome in ("blocked", "halted"):
            kind = result.error.code if result.error.code in _OWN_EVENTS else "TOOL_DENIED"
            yield from self._runtime.announce(CallEvent.of(kind, result.entry))

    def _describe(self, decision: Decision | None) -> Entry:
        """The fields that a call's two entries share."""
        call, progress, tool = self._call, self._progress, self._call.tool
        self._logged_arguments = self._logged_arguments or self._loggable(self._arguments())
        entry: Entry = {
            "kind": "call",
            "tool": shown_name(tool.name),
            "class": tool.classification.kind,
            "verb": tool.classification.verb,
            "mode": progress.enforcer.standing.mode,
            "args": self._logged_arguments[0],
            "args_hash": self._logged_arguments[1],
        }
        if call.run.is_session:
            entry["session_id"] = shown_name(call.run.id.run)
        if call.upstream:
            entry["upstream"] = shown_name(call.upstream)
        if tool.capability:
            entry["capability"] = tool.capability
        if decision and (tool.capability or decision.reasons):
            entry["risk_score"], entry["policy_result"] = (
                decision.risk_score,
                decision.policy_result,
            )
            entry["reasons"] = list(self.masker.mask_quotes(decision.reasons))
        if progress.consent.by:
            entry["approved_by"] = valid_unicode(progress.consent.by)
        return entry

    def _loggable(self, value: Any) -> tuple[Any, str | None]:
        """The value as the log shows it, and its keyed hash. A store that has failed gave no key."""
        runtime, settings = self._runtime, self._runtime.policy.audit
        shown, exact = loggable(value, settings.max_chars, self.masker if settings.redact else None)
        return shown, runtime.key.digest(exact) if runtime.is_unlocked else None

    def _arguments(self) -> dict[str, Any]:
        if self._progress.arguments:
            return self._progress.arguments.action.arguments
        with suppress(GuardDenied):
            arguments = json_arguments(self._call.given)
            encoded(arguments, _LARGEST_REFUSED_ARGUMENTS)
            return arguments
        return {"_unreadable": True}


def _outcome(progress: Progress, error: GuardError | None, decision: Decision) -> str:
    if error is None:
        return (
            "suspended"
            if progress.execution.signal
            else "faked"
            if progress.enforcer.is_faked
            else "ok"
        )
    # A refusal from inside a running tool is that tool's failure, unless its executor refused.
    if progress.execution.has_run and not (
        isinstance(error, GuardDenied) and error.decision is decision
    ):
        return "error"
    return _OUTCOMES.get(error.code, "blocked")


def _final_decision(decision: Decision | None, error: GuardError | None) -> Decision:
    is_refused = isinstance(error, GuardDenied) and error.decision is None
    if decision is None or (
        is_refused and decision.effect != "deny" and not isinstance(error, ApprovalPending)
    ):
        reasons = tuple(error.details.get("reasons") or [error.cause]) if error else ()
        decision = replace(decision or Decision("deny", "deny"), effect="deny", reasons=reasons)
    if isinstance(error, GuardDenied) and is_refused:
        error.decision = decision
    return decision
