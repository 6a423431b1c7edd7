"""The secret that keeps stored state private: it encrypts rows, and keys hashes against guessing.

A sealed value is a format byte, a nonce and AES-256-GCM text. Each name has a key of its own, so a
value that is copied under another name does not open.
"""

import hmac
import os
from functools import lru_cache
from hashlib import blake2b
from typing import TYPE_CHECKING

from handrail.errors import GuardError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_FORMAT = b"\x01"
_NONCE_BYTES = 12
HEADER_BYTES = len(_FORMAT) + _NONCE_BYTES
"""So much of a sealed value tells it from every other."""


class StateKey:
    """`secret` must be random, and at least 32 bytes long."""

    def __init__(self, secret: bytes) -> None:
        self._secret = secret
        self._hasher = blake2b(key=hmac.digest(secret, b"\0hashes", "sha256"), digest_size=32)

    def digest(self, data: bytes | str) -> str:
        """A hash that only a holder of the secret can test a guess against."""
        hasher = self._hasher.copy()
        hasher.update(data.encode() if isinstance(data, str) else data)
        return hasher.hexdigest()

    def seal(self, name: str | bytes, plain: bytes) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return _FORMAT + nonce + _cipher(self._secret, name).encrypt(nonce, plain, _FORMAT)

    def open(self, name: str | bytes, sealed: bytes) -> bytes | None:
        """None if it was sealed with another secret or name, or is damaged."""
        from cryptography.exceptions import InvalidTag

        if sealed[:1] > _FORMAT:
            raise GuardError(
                "INTERNAL",
                "A stored record comes from a newer Handrail, or is damaged.",
                "Upgrade Handrail here, or begin a new run.",
            )
        nonce, text = sealed[1:HEADER_BYTES], sealed[HEADER_BYTES:]
        try:
            return _cipher(self._secret, name).decrypt(nonce, text, sealed[:1])
        except (InvalidTag, ValueError):
            return None


@lru_cache(maxsize=256)
def _cipher(secret: bytes, name: str | bytes) -> "AESGCM":
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    data = name.encode(errors="surrogatepass") if isinstance(name, str) else name
    return AESGCM(hmac.digest(secret, data, "sha256"))
