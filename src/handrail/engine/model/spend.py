"""A model call's cost under the same caps as tools: reserved first, settled from usage."""

import time
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

from handrail.calls import agents
from handrail.calls.caps import Budget
from handrail.calls.prices import model_cost
from handrail.calls.state import Rows, RunId
from handrail.engine.local_run import LocalRun
from handrail.engine.runtime import Runtime
from handrail.engine.standing import Standing
from handrail.errors import GuardDenied, denied
from handrail.steps import Steps
from handrail.wire.codec import Usage

CHARACTERS_A_TOKEN = 3
"""On the low side for English, so that estimates run high."""
TOKENS_A_MEDIA_PART = 2000
UNLIMITED_OUTPUT_TOKENS = 4096


class Charge(NamedTuple):
    budget: Budget
    run_id: RunId
    usd: float
    at: float
    """When it was reserved, which says the day that it counts on."""
    force: bool


class Payer(NamedTuple):
    """Whose caps apply, and how to change their counters."""

    standing: Standing
    charge: Callable[[Charge], Steps[GuardDenied | None]]


def charge_all(runtime: Runtime, charges: Sequence[Charge]) -> Steps[list[GuardDenied | None]]:
    """Charges of one run, in one transaction. A forced one's refusal means nothing."""

    def work(rows: Rows) -> list[GuardDenied | None]:
        run_id = charges[0].run_id
        run = run_id.load(rows)
        refusals: list[GuardDenied | None] = []

        def add(like: Charge, usd: float) -> GuardDenied | None:
            amounts = {"spend_usd": usd}
            return like.budget.charge(rows, run, run_id, amounts, like.at, force=like.force)

        for _, alike in groupby(charges, lambda one: (one.force, one.at // 86400, one.budget)):
            first, *others = alike
            refusal = add(first, sum((other.usd for other in others), first.usd))
            if refusal and others and not first.force:
                # They do not all fit, but some may.
                refusals += [add(one, one.usd) for one in (first, *others)]
            else:
                refusals += [refusal] * (1 + len(others))
        run_id.save(rows, run, time.time())
        return refusals

    return runtime.write(work)


def payer_of(runtime: Runtime, run: LocalRun) -> Steps[Payer]:
    name, standing = run.id.agent, runtime.default_standing
    if name != agents.UNNAMED_AGENT:
        standing = yield from runtime.read(lambda rows: runtime.standing_in(rows, name))

    def charge(one: Charge) -> Steps[GuardDenied | None]:
        return (yield from charge_all(runtime, [one]))[0]

    return Payer(standing, charge)


class ModelSpend:
    def __init__(
        self, runtime: Runtime, run: LocalRun, provider: str, model: str, payer: Payer
    ) -> None:
        self._runtime, self._run_id, self._provider, self._model = (
            runtime,
            run.id,
            provider,
            model,
        )
        standing, self._pay = payer
        self._budget = standing.budget
        self._reserved, self._reserved_at = 0.0, time.time()
        self._observes = standing.mode == "observe"

    @property
    def is_counted(self) -> bool:
        """Only where something depends on it, since it costs two transactions."""
        return self._budget.caps_spend or bool(self._runtime.policy.spend.models)

    def reserve(self, estimate: Usage) -> Steps[None]:
        cost = self._cost(estimate, "")
        if cost is None and self._budget.caps_spend and not self._observes:
            raise denied(
                f"Spend is capped, and the model '{self._model}' has no known price.",
                "Give it a price, or the name of a model that has one, under spend.models.",
                "CAP_EXCEEDED",
            )
        refusal = yield from self._charge(cost or 0, force=self._observes)
        if refusal and not self._observes:
            raise refusal
        self._reserved = cost or 0

    def settle(self, usage: Usage, answered_by: str) -> Steps[float | None]:
        """What the call cost in the end."""
        cost = self._cost(usage, answered_by)
        if cost is not None and cost != self._reserved:
            yield from self._charge(cost - self._reserved, force=True)
        return cost

    def _cost(self, usage: Usage, answered_by: str) -> float | None:
        return model_cost(
            [answered_by, self._model], self._provider, usage, self._runtime.policy.spend.models
        )

    def _charge(self, usd: float, force: bool) -> Steps[GuardDenied | None]:
        return self._pay(Charge(self._budget, self._run_id, usd, self._reserved_at, force))
