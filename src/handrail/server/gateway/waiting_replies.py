"""Replies that wait for an approval.

An approval is for exact arguments, which a model asked again would seldom write twice. So the
provider's reply is kept, and answers the same request when it comes again. It is encrypted under
a key made from the caller's credential and the request, neither of which is stored.
"""

import hashlib
import hmac
import time
import zlib

import msgspec

from handrail.calls.state import Rows
from handrail.engine.core import Engine
from handrail.sealing import StateKey
from handrail.server.gateway.callers import Caller
from handrail.steps import Steps
from handrail.wire.bodies import dump
from handrail.wire.slots import Json

_BLOCK_BYTES = 16 << 10
# An approval that comes at the last moment still leaves time to repeat the request.
_GRACE_S = 15 * 60


class RawReply(msgspec.Struct):
    """A reply as the provider sent it. Events are mostly envelope, so they are kept compressed."""

    is_stream: bool = False
    blocks: list[bytes] = []
    tail: bytearray = bytearray()
    permitted: dict[int, Json] = {}
    """By position, the arguments of the calls that have passed, and must not be counted again."""

    def add(self, chunk: bytes) -> None:
        """Append what has arrived."""
        self.tail += chunk
        if len(self.tail) > _BLOCK_BYTES:
            self.blocks.append(zlib.compress(self.tail, 1))
            self.tail = bytearray()

    def __bytes__(self) -> bytes:
        return b"".join([*map(zlib.decompress, self.blocks), self.tail])


class WaitingReply:
    """The row for one request's reply: `received` as it came, and `sent` as the provider gets it."""

    def __init__(
        self, engine: Engine, caller: Caller, target: str, received: bytes, sent: bytes
    ) -> None:
        request = dump([caller.conversation.id.key, target]) + received
        self._secret = hmac.digest(caller.key.encode(errors="replace"), request, "sha256")
        self._engine, self._sent = engine, sent
        self._row = f"parked/{hashlib.sha256(self._secret).hexdigest()}"

    def take(self) -> Steps[RawReply | None]:
        """Of two requests at once, only one gets it."""

        def remove(rows: Rows) -> bytes | None:
            (sealed,) = rows.get(self._row)
            rows.delete(self._row)
            return sealed

        is_there = yield from self._engine.read(lambda rows: rows.get(self._row)[0])
        sealed = (yield from self._engine.write(remove)) if is_there else None
        # Under a new policy the provider may be asked something else. The row then does not open.
        plain = sealed and StateKey(self._secret).open(self._sent, sealed)
        return msgspec.msgpack.decode(plain, type=RawReply) if plain else None

    def put(self, reply: RawReply) -> Steps[None]:
        """Keep it for as long as its approvals may take."""
        sealed = StateKey(self._secret).seal(self._sent, msgspec.msgpack.encode(reply))
        expires = time.time() + self._engine.policy.approval.ttl_s + _GRACE_S
        return self._engine.write(lambda rows: rows.put(self._row, sealed, expires))
