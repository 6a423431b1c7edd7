"""A model call's cost under the same caps as tools: reserved first, settled from usage."""

import os
import time

from handrail.audit.entries import shown_name
from handrail.calls.prices import model_cost
from handrail.engine.model.failures import may_be_billed
from handrail.engine.model.progress import GuardedRequest, ModelContext, Phase, Progress
from handrail.engine.reservations import Charge, Hold, Reservation, charge_all
from handrail.engine.standing import Standing
from handrail.errors import GuardDenied, denied
from handrail.policy import Policy
from handrail.steps import Steps
from handrail.wire.bodies import dump
from handrail.wire.codec import Codec, Usage
from handrail.wire.reply import well_formed
from handrail.wire.slots import Json, Slot

# On the low side for English, so that estimates run high.
_CHARACTERS_A_TOKEN = 3
_TOKENS_A_MEDIA_PART = 2000
_UNLIMITED_OUTPUT_TOKENS = 4096


def is_counted(policy: Policy, standing: Standing) -> bool:
    """Only where something depends on it, since it costs two transactions."""
    return bool(policy.spend.models) or standing.budget.caps_spend


def estimate(codec: Codec, body: Json, slots: list[Slot], size: int) -> Usage:
    """The most that a request of `size` bytes is likely to use."""
    media = [len(dump(slot.holder)) for slot in slots if slot.form == "media"]
    read = max(size - sum(media), 0) // _CHARACTERS_A_TOKEN + len(media) * _TOKENS_A_MEDIA_PART
    with well_formed():
        limit, answers = codec.output_limit(body)
    return Usage(read, (limit or _UNLIMITED_OUTPUT_TOKENS) * answers * codec.generates)


def reserve(context: ModelContext, request: GuardedRequest, progress: Progress) -> Steps[None]:
    """Set its estimated cost aside. Under a cap, a model with no price is refused."""
    usd = cost(context, request.estimate or Usage())
    budget, observes = request.standing.budget, request.standing.mode == "observe"
    if usd is None and budget.caps_spend and not observes:
        raise denied(
            f"Spend is capped, and the model '{context.model}' has no known price.",
            "Give it a price, or the name of a model that has one, under spend.models.",
            "CAP_EXCEEDED",
        )
    # Noted first, since a write that fails may have been committed all the same.
    progress.reservation = Reservation(
        f"res_{os.urandom(8).hex()}", context.run.id, shown_name(context.model), usd or 0,
        time.time(), counts_for_agent=budget.agent is not None,
    )  # fmt: skip
    if refusal := (yield from pay(context, Hold(progress.reservation, budget, observes))):
        progress.reservation = None
        raise refusal


def billed(
    context: ModelContext, request: GuardedRequest, phase: Phase, reported: Usage | None,
    error: BaseException | None,
) -> Usage | None:  # fmt: skip
    """What the provider may charge for, if anything."""
    estimated, reply = request.estimate or Usage(), request.reply
    if phase is Phase.SENT:
        return estimated if error is None or may_be_billed(error) else None
    if phase is not Phase.ANSWERED:
        return None
    if not context.is_streamed or (reported and reply.stream.is_complete):
        return reported or estimated
    seen = reported or Usage(estimated.input)
    return seen._replace(output=max(seen.output, reply.characters // _CHARACTERS_A_TOKEN))


def cost(context: ModelContext, usage: Usage, answered_by: str = "") -> float | None:
    """In dollars. None if the model has no price."""
    prices = context.services.runtime.policy.spend.models
    return model_cost((answered_by, context.model), context.codec.provider, usage, prices)


def pay(context: ModelContext, charge: Charge) -> Steps[GuardDenied | None]:
    """Change the counters. Gives the refusal, if a cap is in the way."""
    if context.options.pay:
        return context.options.pay(charge)
    return context.services.runtime.write(lambda rows: charge_all(rows, [charge])[0])
