"""What operators and applications do to shared state. Each act goes in the log."""

import time
from collections.abc import Callable
from typing import Any

from handrail.audit.entries import error_record, loggable, masked
from handrail.calls import agents, approvals
from handrail.calls.approvals import Request
from handrail.calls.arguments import as_number
from handrail.calls.caps import Budget
from handrail.calls.state import Rows, Run, dump, load
from handrail.engine.alerts import CallEvent
from handrail.engine.kill import KILL_KEY, Kill
from handrail.engine.runtime import Runtime
from handrail.engine.scope import Scope
from handrail.engine.tool.approving import approval_event
from handrail.errors import GuardDenied, GuardError
from handrail.steps import Steps, run


def note(
    runtime: Runtime, act: str, agent: str = "operator", run_id: str = "", **facts: Any
) -> Steps[dict[str, Any]]:
    return runtime.record(agent, run_id, _entry(act, **facts))


def _entry(act: str, **facts: Any) -> dict[str, Any]:
    return {"kind": "operator", "act": act, **{k: v for k, v in facts.items() if v is not None}}


def halt(runtime: Runtime, reason: str, by: str | None = None) -> Steps[None]:
    kill = Kill.of("api", reason)
    yield from runtime.write(lambda rows: rows.put(KILL_KEY, dump(kill)), durable=True)
    yield from note(runtime, "kill", reason=kill.reason, by=by)


def resume(runtime: Runtime, by: str | None = None) -> Steps[None]:
    yield from note(runtime, "resume", by=by)
    yield from runtime.write(lambda rows: rows.delete(KILL_KEY))
    runtime.kill.clear()


def revoke_grant(runtime: Runtime, grant_id: str, by: str | None = None) -> Steps[None]:
    yield from runtime.write(lambda rows: approvals.revoke(rows, grant_id), durable=True)
    yield from note(runtime, "revoke_grant", grant_id=grant_id, by=by)


def change_run(
    runtime: Runtime, scope: Scope, act: str, change: Callable[[Run], None]
) -> Steps[None]:
    def work(rows: Rows) -> None:
        state = scope.id.load(rows)
        change(state)
        scope.id.save(rows, state, time.time())

    yield from runtime.write(work)
    yield from note(runtime, act, scope.id.agent, scope.id.run)


def decide(
    runtime: Runtime, decision: Callable[[Rows, float], Request], scope: str | None = None
) -> Steps[Request]:
    """An approval and its entry stand or fall together, so none is given off the record."""

    def work(rows: Rows) -> tuple[Request, dict[str, Any]]:
        request = decision(rows, time.time())
        edits = request.edits and loggable(request.edits, runtime.policy.audit.max_chars)[0]
        entry = _entry(
            "deny" if request.status == "denied" else "approve",
            tool=masked(request.tool), approval_id=request.id, by=request.decided_by, scope=scope,
            reason=request.note and masked(request.note), edits=edits,
        )  # fmt: skip
        return request, run(runtime.record(request.agent, request.run_id, entry, exports=False))

    request, entry = yield from runtime.write(work, durable=True)
    # Only now, since the store may undo the work, or run it twice.
    runtime.export(entry)
    event = approval_event("APPROVAL_DECIDED", request)
    event.entry = entry
    yield from runtime.announce(event)
    return request


def spend(runtime: Runtime, scope: Scope, usd: float, label: str, force: bool) -> Steps[None]:
    amount, run_id = as_number(usd), scope.id
    if amount is None or amount < 0:
        raise GuardError(
            "INVALID_ARGUMENTS", "Spend must be a number of zero or more.", "Pass dollars spent."
        )

    def work(rows: Rows) -> GuardDenied | None:
        record = load(rows, agents.agent_key(run_id.agent), agents.KeyRecord)
        budget = Budget.of(
            runtime.policy.caps, agents.identify(run_id.agent, runtime.policy, record)
        )
        state, now = run_id.load(rows), time.time()
        refusal = budget.charge(rows, state, run_id, {"spend_usd": amount}, now, force=force)
        run_id.save(rows, state, now)
        return refusal

    refusal = yield from runtime.write(work)
    outcome = "blocked" if refusal and not force else "ok"
    entry: dict[str, Any] = {
        "kind": "spend",
        "tool": masked(label, 128),
        "usd": round(amount, 6),
        "outcome": outcome,
    }
    if refusal:
        entry["error"] = error_record(refusal)
    yield from runtime.record(run_id.agent, run_id.run, entry)
    if refusal:
        event = CallEvent(
            refusal.code, entry["run_id"], entry["tool"], entry["ts"], entry, entry["error"]
        )
        yield from runtime.announce(event)
        if not force:
            raise refusal
