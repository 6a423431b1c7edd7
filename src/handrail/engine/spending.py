"""`guard.spend`: money that was spent elsewhere, under the same caps as calls."""

import time
from typing import Any

from handrail.audit.entries import error_record, masked
from handrail.calls.arguments import as_number
from handrail.calls.state import Rows, RunId
from handrail.content.masking import Masker
from handrail.engine.alerts import CallEvent
from handrail.engine.runtime import Runtime
from handrail.errors import GuardDenied, GuardError
from handrail.steps import Steps


def count_spend(
    runtime: Runtime, run_id: RunId, usd: float, label: str, force: bool, masker: Masker
) -> Steps[None]:
    """Past a cap it raises, unless `force` says that the money is gone or the mode is to observe."""
    amount = as_number(usd)
    if amount is None or amount < 0:
        raise GuardError(
            "INVALID_ARGUMENTS", "Spend must be a number of zero or more.", "Pass dollars spent."
        )

    def work(rows: Rows) -> tuple[GuardDenied | None, bool]:
        standing = runtime.standing_in(rows, run_id.agent)
        state, now, observes = run_id.load(rows), time.time(), standing.mode == "observe"
        amounts = {"spend_usd": amount}
        refusal = standing.budget.charge(rows, state, run_id, amounts, now, force=force or observes)
        run_id.save(rows, state, now)
        return refusal, observes

    refusal, observes = yield from runtime.write(work)
    is_refused = refusal is not None and not (force or observes)
    entry: dict[str, Any] = {
        "kind": "spend",
        "tool": masked(label, 128, masker),
        "usd": round(amount, 6),
        "outcome": "blocked" if is_refused else "ok",
    }
    if refusal:
        told = error_record(refusal)
        entry |= {"would_refuse": [told]} if observes else {"error": told}
    yield from runtime.record(run_id.agent, run_id.run, entry)
    if refusal and not observes:
        yield from runtime.announce(CallEvent.of(refusal.code, entry))
    if refusal and is_refused:
        raise refusal
