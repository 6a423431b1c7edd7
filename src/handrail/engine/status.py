"""The status report that the command, the dashboard and the proxy all give."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from handrail.audit.entries import timestamp
from handrail.calls.approvals import Queue
from handrail.calls.caps import day_key
from handrail.calls.state import Counters, Rows, Run, load, parse
from handrail.engine.kill import KILL_KEY, Kill
from handrail.engine.reservations import open_reservations
from handrail.engine.runtime import Runtime
from handrail.policy.operations import Mode


class RunStatus(msgspec.Struct):
    agent: str
    run_id: str
    state: str
    counters: Counters


class OpenReservation(msgspec.Struct):
    """What a model call holds that is under way, or whose process has died."""

    id: str
    since: str
    agent: str
    run_id: str
    model: str
    usd: float


class Status(msgspec.Struct):
    """The mode, the kill switch, today's counters and how many calls wait for a person."""

    mode: Mode
    killed: Kill | None
    pending_approvals: int
    today: Counters
    today_faked: Counters
    caps: dict[str, Any]
    runs: list[RunStatus]
    reservations: list[OpenReservation]
    tiers: dict[str, str]
    """For `injection` and `tool_poisoning`, if they are on, which tier judges."""


def status_in(rows: Rows, runtime: Runtime, shows_run: Callable[[str], bool] | None) -> Status:
    now = time.time()
    return Status(
        runtime.mode,
        runtime.kill.state(rows.get(KILL_KEY)[0]),
        len(Queue(rows, None).pending()),
        load(rows, day_key(now), Counters) or {},
        load(rows, day_key(now, faked=True), Counters) or {},
        runtime.policy.caps.model_dump(),
        [run for run in _runs(rows) if shows_run(run.run_id)] if shows_run else [],
        [
            OpenReservation(
                own.id, timestamp(own.at), own.run.agent, own.run.run, own.model, own.usd
            )
            for own in open_reservations(rows)
        ],
        runtime.tiers,
    )


def _runs(rows: Rows) -> Iterator[RunStatus]:
    for key, data in rows.scan("run/"):
        _, length, names = key.split("/", 2)
        run = parse(data, Run) or Run()
        state = "cancelled" if run.cancelled else "halted" if run.halted else "live"
        yield RunStatus(names[: int(length)], names[int(length) + 1 :], state, run.counters)
