"""Caps for a run and for a day, and the rate limit."""

import time
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from handrail.calls.state import Counters as Counters
from handrail.calls.state import Rows, Run, RunId, SummingRows, dump, parse
from handrail.errors import GuardDenied, denied
from handrail.policy.operations import Agent, Caps

_Seconds = list[tuple[float, int]]
_KEEP_DAYS_S = 8 * 86400
_MINUTE = 60


@lru_cache(maxsize=2)
def _date(day: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(day * 86400))


def day_key(now: float, faked: bool = False, agent: str | None = None) -> str:
    return f"day/{_date(now // 86400)}/{'faked' if faked else 'real'}{f'/{agent}' if agent else ''}"


class Budget(NamedTuple):
    """The caps that one agent's calls answer to."""

    per_run: Mapping[str, float]
    per_day: Mapping[str, float]
    """For all agents together."""
    agent: str | None = None
    agent_per_day: Mapping[str, float] = {}

    @classmethod
    def of(cls, caps: Caps, agent: Agent | None) -> "Budget":
        if agent is None:
            return cls(caps.per_run, caps.per_day)
        return cls(caps.per_run | agent.caps.per_run, caps.per_day, agent.name, agent.caps.per_day)

    @property
    def caps_spend(self) -> bool:
        return any("spend_usd" in caps for caps in (self.per_run, self.per_day, self.agent_per_day))

    def charge(
        self, rows: Rows, run: Run, run_id: RunId, amounts: Counters, now: float,
        *, faked: bool = False, force: bool = False,
    ) -> GuardDenied | None:  # fmt: skip
        """Add `amounts` everywhere, or nowhere if that would pass a cap and `force` is off.

        Returns the refusal for the first cap passed. The caller saves `run`.
        """
        days = {day_key(now, faked): self.per_day}
        if self.agent:
            days[day_key(now, faked, self.agent)] = self.agent_per_day
        add, used = rows.add if isinstance(rows, SummingRows) else None, {}
        # Where no cap depends on the day's totals, they need not be read.
        if not add or any(name in caps for caps in days.values() for name in amounts):
            add, stored = None, zip(days, rows.get(*days), strict=True)
            used = {key: parse(data, Counters) or {} for key, data in stored}
        refusal = _excess("run", self.per_run, run.counters, amounts, run_id)
        for key, counters in used.items():
            refusal = refusal or _excess("day", days[key], counters, amounts, run_id)
        if refusal and not force:
            return refusal
        for counters in (run.counters, *used.values()):
            for name, amount in amounts.items():
                counters[name] = max(round(counters.get(name, 0) + amount, 6), 0)
        for key in days:
            if add:
                add(key, amounts, now + _KEEP_DAYS_S)
            else:
                rows.put(key, dump(used[key]), now + _KEEP_DAYS_S)
        return refusal


def _excess(
    scope: str, caps: Mapping[str, float], counters: Counters, amounts: Counters, run_id: RunId
) -> GuardDenied | None:
    for name, limit in caps.items():
        used, amount = counters.get(name, 0), amounts.get(name)
        # A call of unknown price may cost anything, so it needs some budget to be left.
        if (
            amount is None
            or amount < 0
            or (round(used + amount, 6) <= limit and (amount or used < limit))
        ):
            continue
        remaining = max(round(limit - used, 6), 0)
        return GuardDenied(
            "CAP_EXCEEDED",
            f"The cap on {name} for this {scope} is {limit:g}; {used:g} "
            f"is used, and this needs {amount:g}.",
            "Do not retry. Tell the user what is left undone, so that they can raise the cap.",
            details={"scope": scope, "counter": name, "limit": limit, "used": used,
                     "attempted": amount, "remaining": remaining, "runId": run_id.run},
        )  # fmt: skip
    return None


def rate_key(scope: str, run_id: RunId) -> str:
    if scope == "session":
        return f"rate/{run_id.key}"
    return f"rate/agent/{run_id.agent}" if scope == "agent" else "rate/all"


class RateWindow:
    """Admitted calls, counted by the second. A second's calls leave with the last of them."""

    def __init__(self, stored: bytes | None, now: float) -> None:
        self._now = now
        seconds = parse(stored, _Seconds) or []
        self._seconds = [second for second in seconds if second[0] > now - _MINUTE]

    def refusal(self, limit: int) -> GuardDenied | None:
        if sum(count for _, count in self._seconds) < limit:
            return None
        wait = int(self._seconds[0][0] + _MINUTE - self._now) + 1
        return denied(
            f"The rate limit of {limit} calls a minute is reached.",
            f"Wait {wait} seconds, then call again.",
            retryable=True,
        )

    def count(self, rows: Rows, key: str) -> None:
        seconds, now = self._seconds, self._now
        earlier = seconds.pop()[1] if seconds and int(seconds[-1][0]) == int(now) else 0
        rows.put(key, dump([*seconds, (now, earlier + 1)]), now + _MINUTE)
