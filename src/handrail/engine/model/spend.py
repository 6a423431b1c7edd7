"""A model call's cost under the same caps as tools: reserved first, settled from usage."""

import os
import time

from handrail.audit.entries import shown_name
from handrail.calls.prices import model_cost
from handrail.calls.state import RunId
from handrail.engine.reservations import Hold, Reservation
from handrail.engine.standing import Standing
from handrail.errors import denied
from handrail.policy import Policy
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


def cut_short(seen: Usage, characters: int) -> Usage:
    """For a stream that never reported its whole usage, and of which `characters` arrived."""
    return seen._replace(output=max(seen.output, characters // _CHARACTERS_A_TOKEN))


def hold_for(
    policy: Policy, standing: Standing, run_id: RunId, provider: str, model: str, usage: Usage
) -> Hold:
    """What to reserve. Under a cap, a model with no price is refused."""
    usd, budget = model_cost([model], provider, usage, policy.spend.models), standing.budget
    observes = standing.mode == "observe"
    if usd is None and budget.caps_spend and not observes:
        raise denied(
            f"Spend is capped, and the model '{model}' has no known price.",
            "Give it a price, or the name of a model that has one, under spend.models.",
            "CAP_EXCEEDED",
        )
    own_id, for_agent = f"res_{os.urandom(8).hex()}", budget.agent is not None
    reservation = Reservation(own_id, run_id, shown_name(model), usd or 0, time.time(), for_agent)
    return Hold(reservation, budget, observes)
