"""What the steps of one model call have, and what they leave for those that follow."""

from enum import IntEnum
from typing import TYPE_CHECKING

import msgspec

from handrail.audit.chain import Entry
from handrail.engine.local_run import LocalRun
from handrail.engine.model.flow import ModelFlow
from handrail.engine.model.held_history import Account, Held
from handrail.engine.model.options import ModelOptions
from handrail.engine.reservations import Reservation
from handrail.engine.services import Services
from handrail.engine.standing import Standing
from handrail.wire.codec import Codec, Usage
from handrail.wire.exchange import Exchange
from handrail.wire.reply import Reply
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
    model: str
    """Where the path does not name it, it is known once the body has been read."""
    is_streamed: bool
    checks: "BundleCall | None" = None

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


class Phase(IntEnum):
    """How far a call has got with its provider."""

    UNSENT = 0
    SENT = 1
    DECLINED = 2
    """The provider answered with an error."""
    ANSWERED = 3
    REPLAYED = 4


class Progress(msgspec.Struct):
    """What has happened to a call, from which its outcome is written."""

    began: float
    phase: Phase = Phase.UNSENT
    reservation: Reservation | None = None
    start: Entry | None = None
    summary: Json = {}
    """The reply, or of a stream its ids, model and usage."""
