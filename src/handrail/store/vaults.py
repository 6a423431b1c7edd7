"""Vaults in a store, encrypted, so that a run can go on in another process."""

import json
import time
from typing import NamedTuple

from handrail.bounded import BoundedCache
from handrail.calls.state import Rows, Store
from handrail.content.vault import Vault
from handrail.errors import GuardError
from handrail.sealing import HEADER_BYTES, StateKey
from handrail.store.keys import checked_key


class _Opened(NamedTuple):
    header: bytes
    vault: Vault
    saved_at: float


def vault_row(thread_id: str) -> str:
    return f"vault/{thread_id}"


def numbers_row(series: str) -> str:
    """Holds the numbers that a run, or a series of runs, has given out. It outlasts their vaults."""
    return f"numbers/{series}"


class StoredVaults:
    """A `VaultStore` whose vaults expire `lifetime_s` after their last use.

    `key` is a random secret of 32 bytes or more.
    """

    def __init__(
        self, store: Store, key: bytes | str | StateKey, lifetime_s: float = 30 * 86400
    ) -> None:
        self.store, self._lifetime_s = store, lifetime_s
        self._key = key if isinstance(key, StateKey) else checked_key(key)
        self._opened: BoundedCache[str, _Opened] = BoundedCache(256)

    def load(self, thread_id: str) -> Vault | None:
        """The caller's own copy."""
        sealed = self.store.read(lambda rows: rows.get(vault_row(thread_id))[0])
        return self.open(thread_id, sealed)[0].copy() if sealed else None

    def save(self, thread_id: str, vault: Vault) -> None:
        """Replace what is stored."""
        self.store.write(lambda rows: self.put(rows, thread_id, vault.copy()))

    def open(self, thread_id: str, sealed: bytes) -> tuple[Vault, bool]:
        """The vault in a row, which must not be changed, and whether its lifetime is due for renewal."""
        known = self._opened.get(thread_id)
        if not (known and sealed.startswith(known.header)):
            if (plain := self._key.open(vault_row(thread_id), sealed)) is None:
                raise GuardError(
                    "INTERNAL",
                    "A stored vault cannot be opened: it was written with another key, or is damaged.",
                    "Give every process the same vault key, or begin a new run.",
                )
            snapshot = json.loads(plain)
            known = _Opened(sealed[:HEADER_BYTES], Vault.from_json(snapshot), snapshot["saved_at"])
            self._opened.put(thread_id, known)
        return known.vault, time.time() - known.saved_at > self._lifetime_s / 100

    def put(self, rows: Rows, thread_id: str, vault: Vault) -> None:
        """Store a vault, which must not be changed afterwards."""
        now, row = time.time(), vault_row(thread_id)
        # This encoder, because a value may hold a lone surrogate.
        sealed = self._key.seal(row, json.dumps(vault.to_json() | {"saved_at": now}).encode())
        rows.put(row, sealed, now + self._lifetime_s)
        self._opened.put(thread_id, _Opened(sealed[:HEADER_BYTES], vault, now))
