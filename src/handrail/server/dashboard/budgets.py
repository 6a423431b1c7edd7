"""Counters beside their caps. They come from the store, where the caps are enforced."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from handrail.audit.entries import timestamp
from handrail.calls import agents
from handrail.calls.caps import Counters, day_key
from handrail.calls.state import Rows, parse
from handrail.engine.operator import Operator
from handrail.errors import GuardDenied
from handrail.policy import Policy
from handrail.server.dashboard.digest import RunSummary
from handrail.steps import run

_DAYS = 7


def daily_counters(rows: Rows, policy: Policy) -> dict[str, Any]:
    """A week of every counter in use or with a cap, and of each cap that an agent has of its own."""
    now = time.time()
    days = [now - 86400 * back for back in reversed(range(_DAYS))]
    keyed = (record.agent for record in agents.key_records(rows) if not record.revoked)
    owners: dict[str | None, dict[str, float]] = {None: policy.caps.per_day}
    owners |= {own.name: own.caps.per_day for own in (*policy.agents, *keyed) if own.caps.per_day}
    charts = []
    for agent, caps in owners.items():
        stored = rows.get(*(day_key(day, agent=agent) for day in days))
        used = [parse(data, Counters) or {} for data in stored]
        uncapped = () if agent else sorted({name for counters in used for name in counters})
        for name in dict.fromkeys([*caps, *uncapped]):
            values = [counters.get(name, 0) for counters in used]
            charts.append({"name": name, "agent": agent, "cap": caps.get(name), "values": values})
    return {
        "days": [timestamp(day)[:10] for day in days],
        "counters": charts,
        "spend_cap": policy.caps.per_day.get("spend_usd"),
    }


def run_budget(operator: Operator, summary: RunSummary) -> dict[str, Any]:
    caps: Mapping[str, float] = operator.policy.caps.per_run
    with suppress(GuardDenied):  # It may have been revoked since.
        caps = run(operator.standing(summary.agent)).budget.per_run
    # Model calls spend without recording the counters.
    spent = summary.totals.get("usd", 0) + summary.totals.get("would_have.usd", 0)
    return {
        "caps": caps,
        "counters": {**summary.counters, "spend_usd": spent},
    }
