"""What one model call tells the loop breaker."""

import hashlib
from collections.abc import Sequence

from handrail.calls.user_turns import UserTurns
from handrail.wire.history import ProposedCall
from handrail.wire.slots import Slot


class ReplyCalls:
    """Notes each call of the reply to the request with these slots."""

    def __init__(self, turns: UserTurns, slots: Sequence[Slot]) -> None:
        self._turns, self._slots = turns, slots
        self._reply, self._turn = object(), ""

    def __call__(self, call: ProposedCall) -> None:
        self._turn = self._turn or self._turns.turn_of(*_users_part(self._slots))
        self._turns.expect(self._reply, self._turn, call.origin.tool or "", call.arguments)


def _users_part(slots: Sequence[Slot]) -> tuple[str | None, bool]:
    """A digest of the user's latest message and its place, and whether no call has followed it."""
    is_new = True
    for place in reversed(range(len(slots))):
        slot = slots[place]
        if slot.origin.source == "user":
            count = len({own.origin for own in slots[:place] if own.origin.source == "user"})
            said = ascii((count, slot.holder[slot.key])).encode()
            return hashlib.blake2b(said, digest_size=8).hexdigest(), is_new
        is_new &= slot.origin.kind not in ("call", "result")
    return None, False
