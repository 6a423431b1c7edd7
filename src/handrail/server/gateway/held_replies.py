"""Replies that wait for an approval.

An approval is for exact arguments, which a model asked again would seldom write twice. So the
provider's reply is kept, and answers the same request when it comes again. It is encrypted under
a key made from the caller's credential and the request, neither of which is stored.
"""

import hashlib
import hmac
import os
import time
import zlib
from contextlib import suppress

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from handrail.calls.state import Rows
from handrail.engine.runtime import Runtime
from handrail.server.gateway.callers import Caller
from handrail.steps import Steps
from handrail.wire.bodies import dump
from handrail.wire.slots import Json

_FORMAT = b"\x01"
_NONCE_BYTES = 12
_BLOCK_BYTES = 16 << 10
# An approval that comes at the last moment still leaves time to repeat the request.
_GRACE_S = 15 * 60


class Recording(msgspec.Struct):
    """A reply as the provider sent it. Events are mostly envelope, so they are kept compressed."""

    is_stream: bool = False
    blocks: list[bytes] = []
    tail: bytearray = bytearray()
    permitted: dict[int, Json] = {}
    """By position, the arguments of the calls that have passed, and must not be counted again."""

    def add(self, chunk: bytes) -> None:
        self.tail += chunk
        if len(self.tail) > _BLOCK_BYTES:
            self.blocks.append(zlib.compress(self.tail, 1))
            self.tail = bytearray()

    def __bytes__(self) -> bytes:
        return b"".join([*map(zlib.decompress, self.blocks), self.tail])


class ParkingPlace:
    """For one request: `received` as it came, and `sent` as the provider gets it."""

    def __init__(
        self, runtime: Runtime, caller: Caller, target: str, received: bytes, sent: bytes
    ) -> None:
        self._runtime, self._sent = runtime, sent
        self._secret = hmac.digest(
            caller.key.encode(errors="replace"),
            dump([caller.conversation.id.key, target]) + received,
            "sha256",
        )
        self._row = f"parked/{hashlib.sha256(self._secret).hexdigest()}"

    def take(self) -> Steps[Recording | None]:
        """Of two requests at once, only one gets it."""

        def remove(rows: Rows) -> bytes | None:
            (sealed,) = rows.get(self._row)
            rows.delete(self._row)
            return sealed

        is_there = yield from self._runtime.read(lambda rows: rows.get(self._row)[0])
        if is_there and (sealed := (yield from self._runtime.write(remove))):
            nonce, text = sealed[1 : 1 + _NONCE_BYTES], sealed[1 + _NONCE_BYTES :]
            # Under a new policy the provider may be asked something else, and this is no answer.
            with suppress(InvalidTag):
                plain = self._cipher().decrypt(nonce, text, _FORMAT)
                return msgspec.msgpack.decode(plain, type=Recording)
        return None

    def put(self, recording: Recording) -> Steps[None]:
        nonce = os.urandom(_NONCE_BYTES)
        text = self._cipher().encrypt(nonce, msgspec.msgpack.encode(recording), _FORMAT)
        expires = time.time() + self._runtime.policy.approval.ttl_s + _GRACE_S
        return self._runtime.write(
            lambda rows: rows.put(self._row, _FORMAT + nonce + text, expires)
        )

    def _cipher(self) -> AESGCM:
        return AESGCM(hmac.digest(self._secret, self._sent, "sha256"))
