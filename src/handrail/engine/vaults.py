"""The one keeper of vaults.

An operation works on a copy of its run's vault, and saves it before any of its text leaves. The save
is one transaction that claims the new numbers, and renumbers those that another process claimed first.

The numbers are kept apart from the values, in clear and for good. So when a vault is lost, by expiry
or because it was only in memory, its placeholders stay unknown and never come to mean something else.
"""

import time
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache, partial

from handrail.calls.state import Rows, dump, get_all, parse
from handrail.content.echoes import echoes_of
from handrail.content.vault import InMemoryVaultStore, Numbers, Renames, Vault, VaultStore
from handrail.engine.local_run import LocalRun
from handrail.engine.runtime import Runtime, in_store
from handrail.errors import GuardError
from handrail.sealing import StateKey
from handrail.steps import Steps, WouldBlock, settle
from handrail.store.keys import OnServer, require_key_variable
from handrail.store.vaults import StoredVaults, numbers_row, vault_row

_KEPT_IN_MEMORY = 4096


class VaultKeeper:
    """`given` is the user's own place for vaults, if there is one."""

    def __init__(self, runtime: Runtime, given: VaultStore | None) -> None:
        state, is_on_server = runtime.policy.state, isinstance(runtime.store, OnServer)
        self._runtime = runtime
        self._given = given if isinstance(given, StoredVaults) else None
        self._store = self._given.store if self._given else runtime.store
        self._users = None if self._given else given
        self._memory = InMemoryVaultStore(_KEPT_IN_MEMORY)
        self._unencrypted = self._memory if self._users is None else self._users
        self._under: Callable[[StateKey], StoredVaults] = lru_cache(maxsize=1)(
            partial(StoredVaults, self._store, lifetime_s=state.vault_days * 86400)
        )
        place = state.vaults or ("memory" if runtime.is_in_memory else "stored")
        self._encrypts = self._given is not None or (given is None and place == "stored")
        is_asked_for = bool(state.vaults or state.vault_key_env or is_on_server)
        self._keeps_unnamed = given is not None or (self._encrypts and is_asked_for)
        self._needs_variable = self._encrypts and given is None and is_on_server
        # A policy that redacts nothing may never have a value to store.
        if state.vault_key_env or (
            self._needs_variable and "content" in runtime.policy.model_fields_set
        ):
            require_key_variable(state)

    def adopt(self, run: LocalRun) -> None:
        """Give a run that this process has just opened what the process remembers of it."""
        run.vault = self._memory.load(run.key) or run.vault

    def load(
        self, run: LocalRun, held: Sequence[str] = (), names_a_reply: bool = False
    ) -> Steps[Vault]:
        """The vault for one operation. Outside a session that is a new one.

        `held` names the earlier turns that the operation continues, and that a provider keeps.
        """
        vault = (yield from self._load_own(run)) if run.is_session else Vault()
        earlier = (yield from self._load_held(run, held)) if held else []
        is_joined = all(vault.join(known) for known in earlier if known)
        # A reply that we do not know may use the session's numbers for other people.
        if not is_joined or (names_a_reply and vault.starts_low and not all(earlier)):
            raise GuardError(
                "INVALID_ARGUMENTS",
                "The call continues a conversation whose placeholders "
                "may mean something else in this session.",
                "Continue it in the session that began it, or as the first use of a new session.",
            )
        if not (all(earlier) or vault.starts_low):
            vault.follow_unknown_history()
        return vault

    def save(self, run: LocalRun, vault: Vault) -> Steps[Renames]:
        """Call this before the vault's text goes anywhere, and apply the result to that text."""
        if not (run.is_session and vault.has_news):
            return Renames()
        if self._stays_in_process(run):
            self._memory.save(run.key, vault)
            return Renames()
        return (yield from self._merge(run, vault))

    def save_sent(
        self,
        run: LocalRun,
        vault: Vault,
        history_ids: Sequence[str] = (),
        held: Collection[str] = (),
    ) -> Steps[None]:
        """For text that is past changing. Later calls may continue it by its `history_ids`."""
        restorable = list(vault.values) if vault.has_news else []
        if not (yield from self.save(run, vault)).keys().isdisjoint(restorable):
            raise _conflict()
        if history_ids:
            continued = {_held_key(run, own) for own in history_ids if own in held}
            keys = [_held_key(run, own) for own in history_ids]
            yield from self._save_held(keys, continued, vault.copy())

    def _stays_in_process(self, run: LocalRun) -> bool:
        """Nobody can name such a run, so its operations share one vault and nothing is stored."""
        return not (run.id.is_named or self._keeps_unnamed)

    def _load_own(self, run: LocalRun) -> Steps[Vault]:
        if self._stays_in_process(run):
            return run.vault
        stored, outside = yield from self._places_of(run)
        look = partial(self._latest, run, stored, outside)
        found: tuple[Vault, bool] = yield from in_store(self._store.read, look)
        vault, is_due = found
        vault.owner = run.key
        has_lost_past = self._runtime.is_in_memory if run.series else run.resumes_an_unnamed_run
        if has_lost_past and not vault.numbers:
            vault.follow_unknown_history()
        if is_due:
            yield from self._merge(run, vault)
        return vault

    def _places_of(self, run: LocalRun) -> Steps[tuple[StoredVaults | None, Vault | None]]:
        """Where the run's vault is encrypted, if it is, and what the user's own store has of it."""
        stored = (yield from self._encrypted()) if run.kind != "private" else None
        if self._users is None:
            return stored, None
        return stored, (yield from settle(self._users.load(run.key)))

    def _latest(
        self, run: LocalRun, stored: StoredVaults | None, outside: Vault | None, rows: Rows
    ) -> tuple[Vault, bool]:
        """A copy of all that is known, and whether the stored vault is due for renewal."""
        numbers, sealed = rows.get(numbers_row(run.series or run.key), vault_row(run.key))
        latest, is_due = run.vault, False
        if stored and sealed:
            latest, is_due = stored.open(run.key, sealed)
        elif stored and numbers:
            latest = Vault()  # It has expired.
        elif outside and outside is not latest:
            latest, here = outside.copy(), latest
            latest.join(here)
        # On the original, so that every copy finds the work done.
        echoes_of(latest)
        return latest.copy(parse(numbers, Numbers)), is_due

    def _merge(self, run: LocalRun, vault: Vault) -> Steps[Renames]:
        stored, outside = yield from self._places_of(run)

        def work(rows: Rows) -> tuple[Vault, Renames]:
            merged = self._latest(run, stored, outside, rows)[0]
            merged, renames = (
                (vault.copy(), Renames())
                if vault.grew_from(merged)
                else (merged, merged.absorb(vault))
            )
            expires = None if run.id.is_named else time.time() + run.id.lifetime_s
            rows.put(numbers_row(run.series or run.key), dump(merged.numbers), expires)
            if stored:
                self._put(stored, rows, run.key, merged)
            return merged, renames

        def commit(wait: bool = True) -> Renames:
            # The next thread's work must begin from this one's result.
            if not run.saving.acquire(wait):
                raise WouldBlock
            try:
                run.vault, renames = self._store.write(work, wait)
                vault.become(run.vault)
                vault.owner = run.key
                return renames
            finally:
                run.saving.release()

        renames = yield from in_store(commit)
        if not stored and run.kind != "private":
            yield from settle(self._unencrypted.save(run.key, run.vault))
        return renames

    def _load_held(self, run: LocalRun, held: Sequence[str]) -> Steps[list[Vault | None]]:
        keys, found = [_held_key(run, own) for own in held], list[Vault | None]()
        if stored := (yield from self._encrypted()):
            found = yield from in_store(self._store.read, partial(_open_all, stored, keys))
        for key in () if stored else keys:
            found.append((yield from settle(self._unencrypted.load(key))))
        return found

    def _save_held(self, keys: list[str], continued: set[str], vault: Vault) -> Steps[None]:
        """Other calls may have added to a history that keeps its id, and is `continued`."""

        def joined(earlier: Vault | None) -> Vault:
            if earlier and not (earlier := earlier.copy()).join(vault):
                raise _conflict()
            return earlier or vault

        def work(stored: StoredVaults, rows: Rows) -> None:
            for key in keys:
                earlier = _open_all(stored, [key], rows)[0] if key in continued else None
                self._put(stored, rows, key, joined(earlier))

        if stored := (yield from self._encrypted()):
            yield from in_store(self._store.write, partial(work, stored))
            return
        for key in keys:
            earlier = (yield from settle(self._unencrypted.load(key))) if key in continued else None
            yield from settle(self._unencrypted.save(key, joined(earlier)))

    def _encrypted(self) -> Steps[StoredVaults | None]:
        if self._given or not self._encrypts:
            return self._given
        return self._under((yield from self._runtime.unlock()))

    def _put(self, stored: StoredVaults, rows: Rows, key: str, vault: Vault) -> None:
        if self._needs_variable and vault.values:
            require_key_variable(self._runtime.policy.state)
        stored.put(rows, key, vault)


def _open_all(stored: StoredVaults, keys: list[str], rows: Rows) -> list[Vault | None]:
    found = zip(keys, get_all(rows, list(map(vault_row, keys))), strict=True)
    return [stored.open(key, sealed)[0] if sealed else None for key, sealed in found]


def _held_key(run: LocalRun, history_id: str) -> str:
    return f"held/{len(run.id.agent)}/{run.id.agent}/{history_id}"


def _conflict() -> GuardError:
    return GuardError(
        "INTERNAL",
        "Another call in this conversation gave out the same placeholder at the same moment.",
        "Repeat the call.",
        retryable=True,
    )
