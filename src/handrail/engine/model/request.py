"""The steps from a request as it came to the bytes that may be sent."""

from functools import partial
from typing import TYPE_CHECKING

import msgspec

from handrail.engine.local_run import LocalRun
from handrail.engine.model.flow import ModelFlow
from handrail.engine.model.held_history import Account, Held
from handrail.engine.model.options import ModelOptions
from handrail.engine.model.spend import estimate, is_counted
from handrail.engine.services import Services
from handrail.engine.standing import Standing
from handrail.steps import Steps
from handrail.wire.bodies import dump
from handrail.wire.codec import Codec, Usage
from handrail.wire.exchange import Exchange
from handrail.wire.history import History
from handrail.wire.reply import Reply, well_formed
from handrail.wire.request import guard_request
from handrail.wire.slots import Json

if TYPE_CHECKING:
    from handrail.checks.around_call import BundleCall


class ModelContext(msgspec.Struct):
    """What every step of one call has."""

    services: Services
    run: LocalRun
    codec: Codec
    options: ModelOptions
    exchange: Exchange

    @property
    def account(self) -> Account:
        """Where the provider keeps this caller's history."""
        return Account(self.run.id.agent, self.options.shares_account)


class GuardedRequest(msgspec.Struct):
    """A request that the rules have passed, and what they leave for its reply."""

    received: bytes
    body: Json
    data: bytes
    """`body`, as it is to be sent."""
    standing: Standing
    estimate: Usage | None
    """None if its cost is not counted."""
    held_ids: list[str]
    """The earlier turns that it names, and that the provider keeps."""
    held: Held | None
    flow: ModelFlow | None
    reply: Reply


def guard(
    context: ModelContext,
    received: bytes,
    body: Json,
    is_streamed: bool,
    checks: "BundleCall | None",
) -> Steps[GuardedRequest]:
    """`body` is edited in place."""
    services, run, codec, exchange = context.services, context.run, context.codec, context.exchange
    runtime, options = services.runtime, context.options
    # 1. The kill switch, and the agent's standing.
    standing = (options.clearance or (yield from runtime.clearance(run.id.agent))).check()

    # 2. The content rules, with the placeholders of the run and of the turns that it continues.
    with well_formed():
        held, held_ids = None, codec.held_references(body)
        if held_ids:
            held = yield from runtime.read(partial(context.account.recall, ids=held_ids))
            exchange.called_earlier = held.tools
        exchange.vault = yield from services.vaults.load(
            run, held_ids, bool(held_ids) and codec.names_a_reply(body)
        )
        exchange.history = History() if services.flow and codec.generates else None
        slots = yield from guard_request(exchange, codec, body)
        exchange.wants_json = codec.wants_json(body)
    renames = yield from services.vaults.save(run, exchange.vault)

    # 3. Flow control learns who wrote what.
    flow = None
    if services.flow and exchange.history:
        latest = held_ids[0] if held_ids else None
        flow = ModelFlow(services.flow, run, services.describe, exchange.history, latest)
        # A call that is judged here is noted then, with the arguments that the caller would get.
        exchange.on_call = None if options.judge_calls else flow.note_call
        yield from flow.begin()

    # 4. The bundle's checks, which may add rules for the reply.
    if checks:
        yield from checks.check_request(slots)
    answer_rules = checks.answer_rules if checks else ()
    plan = yield from exchange.rules.plan(exchange.at("llm_response"), answer_rules)
    reply = Reply(exchange, codec, plan, checks.transcript if checks else None)

    # 5. What it may cost.
    counts = codec.is_billed and is_counted(runtime.policy, standing)
    if counts and is_streamed:
        with well_formed():
            reply.stream.hides_usage = codec.ask_for_usage(body)
    data = renames.apply(dump(body).decode()).encode() if renames else dump(body)
    usage = estimate(codec, body, slots, len(data)) if counts else None
    return GuardedRequest(received, body, data, standing, usage, held_ids, held, flow, reply)
