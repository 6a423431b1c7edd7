"""The steps from a request as it came to the bytes that may be sent."""

from functools import partial

from handrail.calls.user_turns import UserTurns
from handrail.engine.model.flow import ModelFlow
from handrail.engine.model.progress import GuardedRequest, ModelContext
from handrail.engine.model.spend import estimate, is_counted
from handrail.engine.model.user_turn import ReplyCalls
from handrail.policy.bundle import CheckSettings
from handrail.steps import Steps
from handrail.wire.bodies import dump, load_request
from handrail.wire.history import History
from handrail.wire.reply import Reply, well_formed
from handrail.wire.request import guard_request


def guard(context: ModelContext, received: bytes, settings: CheckSettings) -> Steps[GuardedRequest]:
    """Raises if the request is refused."""
    services, run, codec, exchange = context.services, context.run, context.codec, context.exchange
    runtime, options = services.runtime, context.options
    body = load_request(received)
    context.model = context.model or str(body.get("model", ""))
    context.is_streamed |= body.get("stream") is True
    exchange.ctx.fields = {**exchange.ctx.fields, "model": context.model}

    # 1. The kill switch, and the agent's standing.
    standing = (options.clearance or (yield from runtime.clearance(run.id.agent))).check()

    # 2. The content rules, with the placeholders of the run and of the turns that it continues.
    with well_formed():
        held, held_ids = None, codec.held_references(body)
        if held_ids:
            held = yield from runtime.read(partial(context.account.recall, ids=held_ids))
            exchange.called_earlier = held.tools
            if held.files:
                key = yield from runtime.unlock()
                exchange.file_read_earlier = partial(held.file_read_by, key)
        exchange.vault = yield from services.vaults.load(
            run, held_ids, bool(held_ids) and codec.names_a_reply(body)
        )
        exchange.history = History() if services.flow and codec.generates else None
        slots = yield from guard_request(exchange, codec, body)
        exchange.wants_json = codec.wants_json(body)
    renames = yield from services.vaults.save(run, exchange.vault)

    # 3. Flow control and the loop breaker learn who wrote what.
    flow = None
    if services.flow and exchange.history:
        latest = held_ids[0] if held_ids else None
        flow = ModelFlow(services.flow, run, services.describe, exchange.history, latest)
        # A call that is judged here is noted then, with the arguments that the caller would get.
        exchange.on_call = None if options.judge_calls else flow.note_call
        yield from flow.begin()

    if runtime.breaks_loops and not options.judge_calls:
        turns = run.user_turns = run.user_turns or UserTurns()
        exchange.on_each_call = ReplyCalls(turns, slots)

    # 4. The bundle's checks, which may add rules for the reply.
    checks = None
    if services.bundle:
        from handrail.checks.around_call import BundleCall

        checks = BundleCall(services.bundle, settings, context.is_streamed, codec.generates)
        context.checks = checks
        yield from checks.check_request(slots)
    answer_rules = checks.answer_rules if checks else ()
    plan = yield from exchange.rules.plan(exchange.at("llm_response"), answer_rules)
    reply = Reply(exchange, codec, plan, checks.transcript if checks else None)

    # 5. What it may cost.
    counts = codec.is_billed and is_counted(runtime.policy, standing)
    if counts and context.is_streamed:
        with well_formed():
            reply.stream.hides_usage = codec.ask_for_usage(body)
    data = renames.apply(dump(body).decode()).encode() if renames else dump(body)
    usage = estimate(codec, body, slots, len(data)) if counts else None
    return GuardedRequest(received, body, data, standing, usage, held_ids, held, flow, reply)
