"""Money that is set aside under the caps while a model call is open.

Each reservation is a row, written and removed in the transactions that change the counters. So a
settlement that is repeated counts once, and what a dead process held can be found and released.
"""

import time
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

import msgspec

from handrail.calls.caps import Budget
from handrail.calls.state import Rows, Run, RunId, dump, get_all, load_all, parse
from handrail.errors import GuardDenied

_DAY_S = 86400


class Reservation(msgspec.Struct):
    """What one model call holds. `at` says the day that it counts on."""

    id: str
    run: RunId
    model: str
    usd: float
    at: float
    counts_for_agent: bool
    """Whether the agent has daily counters of its own."""

    @property
    def key(self) -> str:
        """Its row."""
        return f"reservation/{self.run.key}/{self.id}"


class Hold(msgspec.Struct, frozen=True):
    """Asks for a reservation. With `force`, no cap refuses it."""

    reservation: Reservation
    budget: Budget
    force: bool


class Settlement(msgspec.Struct, frozen=True):
    """Replaces whatever a reservation still holds with what the call cost."""

    reservation: Reservation
    usd: float


Charge = Hold | Settlement


def charge_all(rows: Rows, charges: Sequence[Charge]) -> list[GuardDenied | None]:
    """Apply charges of one run. Gives the refusal, if there is one, for each."""
    run_id, now = charges[0].reservation.run, time.time()
    settlements = [charge for charge in charges if isinstance(charge, Settlement)]
    run_row, *stored = get_all(rows, [run_id.key, *(own.reservation.key for own in settlements)])
    run = parse(run_row, Run) or Run()
    corrections: dict[tuple[float, bool], float] = defaultdict(float)
    for settlement, row in zip(settlements, stored, strict=True):
        if held := parse(row, Reservation):
            corrections[held.at // _DAY_S, held.counts_for_agent] += settlement.usd - held.usd
            rows.delete(held.key)
    for (day, counts_for_agent), usd in corrections.items():
        _correct(rows, run, run_id, usd, day * _DAY_S, counts_for_agent)

    refusals: dict[str, GuardDenied] = {}
    holds = [charge for charge in charges if isinstance(charge, Hold)]
    for _, alike in groupby(holds, lambda h: (h.force, h.reservation.at // _DAY_S, h.budget)):
        refusals |= _hold(rows, run, list(alike))
    run_id.save(rows, run, now)
    return [refusals.get(charge.reservation.id) for charge in charges]


def open_reservations(rows: Rows) -> list[Reservation]:
    """Those that hold money, oldest first."""
    every = load_all(rows, "reservation/", Reservation)
    return sorted((own for own in every if own.usd), key=lambda own: own.at)


def release(rows: Rows, reservation: Reservation) -> bool:
    """Give back what it holds, if it still does. Should its call yet end, that is charged in full."""
    run_id = reservation.run
    run_row, row = rows.get(run_id.key, reservation.key)
    held = parse(row, Reservation)
    if not (held and held.usd):
        return False
    run = parse(run_row, Run) or Run()
    _correct(rows, run, run_id, -held.usd, held.at, held.counts_for_agent)
    if run_row:
        run_id.save(rows, run, time.time())
    _put(rows, msgspec.structs.replace(held, usd=0))
    return True


def _hold(rows: Rows, run: Run, holds: list[Hold]) -> dict[str, GuardDenied]:
    """For holds that answer to the same caps. Gives the refusals, by reservation."""
    first, budget, force = holds[0].reservation, holds[0].budget, holds[0].force
    amounts = {"spend_usd": sum(hold.reservation.usd for hold in holds)}
    refusal = budget.charge(rows, run, first.run, amounts, first.at, force=force)
    if force or not refusal:
        for hold in holds:
            _put(rows, hold.reservation)
        return {}
    if len(holds) == 1:
        return {first.id: refusal}
    # They do not all fit, but some may.
    return {key: own for hold in holds for key, own in _hold(rows, run, [hold]).items()}


def _correct(rows: Rows, run: Run, run_id: RunId, usd: float, at: float, for_agent: bool) -> None:
    uncapped = Budget({}, {}, run_id.agent if for_agent else None)
    uncapped.charge(rows, run, run_id, {"spend_usd": usd}, at, force=True)


def _put(rows: Rows, reservation: Reservation) -> None:
    expires = reservation.at + reservation.run.lifetime_s + _DAY_S
    rows.put(reservation.key, dump(reservation), expires)
