"""How a host may vary a model call."""

from collections.abc import Callable

import msgspec

from handrail.content.passages import Lookalikes
from handrail.engine.model.past_calls import PastCalls
from handrail.engine.reservations import Charge
from handrail.engine.standing import Clearance
from handrail.errors import GuardDenied
from handrail.policy.bundle import CheckSettings
from handrail.steps import Steps
from handrail.wire.exchange import SIGNED_TEXTS, SignedTexts
from handrail.wire.tool_calls import ToolCall

JudgeCalls = Callable[[list[ToolCall], PastCalls, Lookalikes], Steps[bool]]
"""Raises to refuse a reply's tool calls, or may edit them in place. Returns whether it edited any."""
Pay = Callable[[Charge], Steps[GuardDenied | None]]


class ModelOptions(msgspec.Struct, frozen=True):
    """The defaults are those of a wrapped client."""

    checks: CheckSettings | None = None
    """Default: the policy's."""
    is_gated: Callable[[str], bool] | None = None
    """Knows the tools whose calls will meet the tool pipeline. Default: the registered ones."""
    judge_calls: JudgeCalls | None = None
    """For a caller whose tools nobody guards. A stream's calls then wait for its end."""
    upstream: str | None = None
    """The provider's name in the log."""
    shares_account: bool = False
    """Whether all agents reach the provider under one key, and could name each other's history."""
    signed: SignedTexts = SIGNED_TEXTS
    clearance: Clearance | None = None
    """From a host that has just read it."""
    pay: Pay | None = None
    """For a host that joins the charges of many calls, with `Engine.charge`."""
    on_finish: Callable[[], Steps[None]] | None = None
    """Runs once the call is on record, before the caller sees the reply's end."""
