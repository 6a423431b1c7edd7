"""Vaults for conversations that outlive a proxy process, or that span several.

A client keeps its history when its servers restart, so a placeholder may come back to a process that
never issued it. It must neither stand for another value there nor be written over the one it hid.
"""

import secrets
import time
from collections.abc import Awaitable, Iterable
from itertools import groupby
from weakref import WeakValueDictionary

from handrail.calls.state import Rows, dump, load
from handrail.content.vault import Vault
from handrail.engine.runtime import Runtime, in_store
from handrail.server.proxy.credentials import HIDDEN
from handrail.steps import Steps, arun
from handrail.store import StoredVaults

_ISSUED = "proxy/v1/placeholders"
_KEEP_S = 30 * 86400


def _row_of(token: str) -> str:
    """Up to a hundred neighbours share a row, so that a page of addresses takes few writes."""
    return f"{_ISSUED}/{token[:-3]}"


def _batches(rows: Rows, row: str) -> dict[str, str]:
    """For each placeholder in the row, where its value was stored."""
    return load(rows, row, dict[str, str]) or {}


class RunVault(Vault):
    def __init__(self) -> None:
        super().__init__()
        self.recorded: set[str] = set()
        """The placeholders that the store knows of, whoever issued them."""
        self.unrecorded: set[str] = set()

    def placeholder(self, category: str, value: str, restorable: bool = True) -> str:
        token = super().placeholder(category, value, restorable)
        if token not in self.recorded:
            self.unrecorded.add(token)
        return token

    def has_issued(self, token: str) -> bool:
        return token in self.recorded or token == HIDDEN or super().has_issued(token)

    def strangers(self, tokens: Iterable[str]) -> list[str]:
        """Those that were neither issued here nor read as they stand."""
        return [t for t in set(tokens) if not (self.has_issued(t) or t in self._reserved)]

    def adopt(self, token: str, value: str | None) -> None:
        self.recorded.add(token)
        self._reserved.add(token)
        if value is not None:
            self.values[token] = value


class Vaults:
    """The store learns which placeholders exist. It gets values, encrypted, only for shared runs.

    Copies never have to be merged, since each process numbers its own from a place of its own.
    """

    runtime: Runtime
    shared: StoredVaults | None = None

    def __init__(self) -> None:
        # A session holds its vault for as long as it lives.
        self._live: WeakValueDictionary[str, Vault] = WeakValueDictionary()

    def load(self, thread_id: str) -> Vault | Awaitable[Vault]:
        return self._live.get(thread_id) or arun(self._create(thread_id))

    def save(self, thread_id: str, vault: Vault) -> Awaitable[None] | None:
        if isinstance(vault, RunVault) and vault.unrecorded:
            return arun(self._record(thread_id, vault))
        return None

    def recognise(self, thread_id: str, vault: Vault, tokens: Iterable[str]) -> Steps[None]:
        """Teach `vault` those of `tokens` that another process, or an earlier one, issued."""
        if not (isinstance(vault, RunVault) and (strangers := vault.strangers(tokens))):
            return
        batches = yield from self.runtime.read(
            lambda rows: [_batches(rows, _row_of(token)).get(token) for token in strangers]
        )
        values: dict[str, str] = {}
        for batch in set(filter(None, batches)):
            stored = self.shared and (yield from in_store(self.shared.load, f"{thread_id}/{batch}"))
            values |= stored.values if stored else {}
        for token, is_issued in zip(strangers, batches, strict=True):
            if is_issued:
                vault.adopt(token, values.get(token))

    def _create(self, thread_id: str) -> Steps[Vault]:
        (has_past,) = yield from self.runtime.read(lambda rows: rows.get(_ISSUED))
        vault = RunVault.after_unknown_history() if has_past or self.shared else RunVault()
        return self._live.setdefault(thread_id, vault)

    def _record(self, thread_id: str, vault: RunVault) -> Steps[None]:
        tokens, batch, expiry = set(vault.unrecorded), secrets.token_hex(8), time.time() + _KEEP_S
        if self.shared and (restorable := tokens & vault.values.keys()):
            entries = [
                {"token": t, "value": vault.values[t], "restorable": True} for t in restorable
            ]
            part = Vault.from_json({"entries": entries})
            yield from in_store(self.shared.replace, f"{thread_id}/{batch}", part)

        def write(rows: Rows) -> None:
            rows.put(_ISSUED, b"1", expiry)
            for row, own in groupby(sorted(tokens, key=_row_of), _row_of):
                rows.put(row, dump(_batches(rows, row) | dict.fromkeys(own, batch)), expiry)

        yield from self.runtime.write(write)
        vault.recorded |= tokens
        vault.unrecorded -= tokens
