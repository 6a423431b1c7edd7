"""Stores what a later request needs, if it continues this call in the provider's history."""

from handrail.calls.state import Rows
from handrail.engine.model.held_history import Held, PastCall
from handrail.engine.model.holdback import Holdback
from handrail.engine.model.progress import GuardedRequest, ModelContext
from handrail.steps import Steps
from handrail.wire.history import ProposedCall


def keep_history(
    context: ModelContext, request: GuardedRequest, holdback: Holdback | None, ids: list[str]
) -> Steps[None]:
    """Its placeholders, its tool calls and what flow control has seen, under each of `ids`."""
    services, run, exchange, account = (
        context.services,
        context.run,
        context.exchange,
        context.account,
    )
    yield from services.vaults.save_sent(run, exchange.vault, ids, request.held_ids)
    earlier = request.held or Held(run.id.agent)
    calls: list[PastCall] = []
    if holdback and (holdback.past or earlier.calls):
        calls = (yield from holdback.past_calls()).calls
    held = earlier.continued(exchange.called, calls)
    for call_id, slots in exchange.call_slots.items():
        arguments = ProposedCall.of(slots).arguments
        if file := exchange.tools.file_read_by(exchange.called[call_id], arguments):
            held.note_file((yield from services.runtime.unlock()), call_id, file)
    # With no tools about, nothing will ask. If a later turn has some, it finds this one unknown.
    flow = request.flow if request.body.get("tools") or request.held_ids else None
    records = flow.own_records() if flow else []
    is_worth_a_row = held.tools or held.calls or earlier.calls or account.is_shared

    def work(rows: Rows) -> None:
        if is_worth_a_row:
            account.keep(rows, ids, held)
        if flow:
            flow.keep(rows, ids, records)

    if is_worth_a_row or flow:
        yield from services.runtime.unlock()
        yield from services.runtime.write(work)
