"""Takes the rows of a store from layout 1, where some were in clear, to layout 2.

Each row is changed in a transaction that first finds it unchanged, so any number of processes may do
this at once, and one may stop at any point.
"""

import json
import re
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec.structs import replace

from handrail.audit.entries import loggable
from handrail.calls.approvals import Grant, Queue, Request
from handrail.calls.flow.ledger import add_records
from handrail.calls.flow.records import FlowRecord
from handrail.calls.state import Rows, Store, dump, get_all, load, parse
from handrail.content.masking import Masker
from handrail.content.vault import PLACEHOLDER, Numbers, Vault, high_numbers
from handrail.errors import GuardError
from handrail.policy import Policy
from handrail.sealing import StateKey
from handrail.store import SqliteStore
from handrail.store.vaults import StoredVaults, numbers_row, vault_row

_LAYOUT_ROW, _LAYOUT = "layout", b"2"
_ROWS_AT_ONCE = 50
_KEEP_S = 30 * 86400
_UNKEYED_LOOP_HASH = 16
_DAMAGE = AttributeError, GuardError, LookupError, TypeError, ValueError
_BATCH_ID = re.compile(rb'"([0-9a-f]{16})"')
_PROXY_PLACEHOLDERS = "proxy/v1/placeholders"


def upgrade(store: Store, key: StateKey, policy: Policy) -> None:
    """Bring the rows up to date, unless they are."""
    if store.read(lambda rows: rows.get(_LAYOUT_ROW)[0]) == _LAYOUT:
        return
    changes = _Changes(store, key, policy)
    steps = [
        ("approval/", changes.approval),
        *((f"flow/{digit:x}", changes.flow_record) for digit in range(16)),
        ("one-way/", changes.hook_vault),
        (f"{_PROXY_PLACEHOLDERS}/", changes.proxy_numbers),
        ("run/", changes.run),
        ("history/", changes.history),
        ("paused/", changes.pause),
        ("paused-run/", changes.pause),
    ]
    changes.join_proxy_vaults()
    has_changed = False
    for prefix, change in steps:
        keys = [row for row, _ in store.read(partial(_scan, prefix))]
        has_changed |= bool(keys)
        for start in range(0, len(keys), _ROWS_AT_ONCE):
            store.write(partial(_change_all, change, keys[start : start + _ROWS_AT_ONCE]))
    store.write(lambda rows: rows.put(_LAYOUT_ROW, _LAYOUT))
    if has_changed and isinstance(store, SqliteStore):
        store.empty_journal()


def _scan(prefix: str, rows: Rows) -> list[tuple[str, bytes]]:
    return rows.scan(prefix)


def _change_all(change: Callable[[Rows, str, bytes], None], keys: list[str], rows: Rows) -> None:
    for row, data in zip(keys, get_all(rows, keys), strict=True):
        # A damaged row stays as it is, and fails only the run that reads it.
        with suppress(*_DAMAGE):
            if data is not None:
                change(rows, row, data)


class _Changes:
    def __init__(self, store: Store, key: StateKey, policy: Policy) -> None:
        self._store, self._key, self._max_chars = store, key, policy.audit.max_chars
        self._vaults = StoredVaults(store, key, policy.state.vault_days * 86400)
        self._expires = time.time() + _KEEP_S

    def approval(self, rows: Rows, row: str, data: bytes) -> None:
        """The rows that point to a request are named after its hash, and move with that."""
        if json.loads(data).get("sealed") or not (old := parse(data, Request)):
            return
        new, queue = replace(old, args_hash=self._key.digest(old.args_hash)), Queue(rows, self._key)
        is_content = old.tool.startswith("content:")
        queue.save(new, {} if is_content else loggable(old.arguments, self._max_chars, Masker())[0])
        if load(rows, asked := f"asked/{old.key('once')}", str) == old.id:
            rows.delete(asked)
            queue.index(new)
        if grant := load(rows, granted := f"grant/{old.key('action')}", Grant):
            rows.delete(granted)
            grant.key = new.key("action")
            rows.put(f"grant/{grant.key}", dump(grant), grant.expires_at)

    def flow_record(self, rows: Rows, row: str, data: bytes) -> None:
        if data.startswith(b"{") and (record := parse(data, FlowRecord)):
            rows.delete(row)
            add_records(
                rows, self._key, f"{row.rpartition('/')[0]}/", [record], time.time(), _KEEP_S
            )

    def hook_vault(self, rows: Rows, row: str, data: bytes) -> None:
        self._vaults.put(rows, row.removeprefix("one-way/"), Vault.from_json(data.decode()))
        rows.delete(row)

    def join_proxy_vaults(self) -> None:
        """The proxy stored a run's values in batches, each under the run's key and an id."""
        listed = self._store.read(partial(_scan, f"{_PROXY_PLACEHOLDERS}/"))
        ids = {batch.decode() for _, data in listed for batch in _BATCH_ID.findall(data)}
        batches = defaultdict(list)
        for row, _ in self._store.read(partial(_scan, vault_row("run/"))) if ids else ():
            run, _, batch = row.removeprefix(vault_row("")).rpartition("/")
            if batch in ids:
                batches[run].append(f"{run}/{batch}")
        for run, own in batches.items():
            with suppress(GuardError):  # They were written with another key.
                self._store.write(partial(self._join, run, own))

    def _join(self, run: str, batches: list[str], rows: Rows) -> None:
        vault = Vault()
        for name in (run, *batches):
            if sealed := rows.get(vault_row(name))[0]:
                vault.join(self._vaults.open(name, sealed)[0])
                rows.delete(vault_row(name))
        self._vaults.put(rows, run, vault)

    def proxy_numbers(self, rows: Rows, row: str, data: bytes) -> None:
        numbers = load(rows, numbers_row("mcp"), Numbers) or {}
        for label, number in PLACEHOLDER.findall(data.decode()):
            numbers[label] = max(numbers.get(label, 0), int(number))
        rows.put(numbers_row("mcp"), dump(numbers))
        rows.delete(row)
        rows.delete(_PROXY_PLACEHOLDERS)

    def run(self, rows: Rows, row: str, data: bytes) -> None:
        """A run with no stored vault had one in memory, whose numbers we cannot know."""
        run = json.loads(data)
        run["window"] = list(map(self._loop_hash, run.get("window", ())))
        run["repeats"] = {self._loop_hash(k): n for k, n in run.get("repeats", {}).items()}
        run["results"] = {
            self._loop_hash(k): self._loop_hash(v) for k, v in run.get("results", {}).items()
        }
        rows.put(row, dump(run), self._expires)
        if not any(rows.get(vault_row(row), numbers_row(row))):
            rows.put(numbers_row(row), dump(high_numbers()))

    def history(self, rows: Rows, row: str, data: bytes) -> None:
        held = json.loads(data)
        for call in held.get("calls", ()):
            call[2], call[4] = self._loop_hash(call[2]), self._loop_hash(call[4])
        if held.get("calls"):
            rows.put(row, dump(held), self._expires)

    def pause(self, rows: Rows, row: str, data: bytes) -> None:
        kind, _, name = row.partition("/")
        paused = json.loads(data)
        if kind == "paused":
            paused["call_hash"] = self._key.digest(paused["call_hash"])
        rows.delete(row)
        new_kind = kind.replace("paused", "pause")
        rows.put(f"{new_kind}/{self._key.digest(name)}", dump(paused), self._expires)

    def _loop_hash(self, old: Any) -> Any:
        return self._key.digest(old)[:20] if old and len(old) == _UNKEYED_LOOP_HASH else old
