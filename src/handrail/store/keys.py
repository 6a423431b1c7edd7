"""Where the state key comes from: a variable, a file beside the database, or the store itself."""

import os
import secrets
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from handrail.calls.state import Rows, Store
from handrail.errors import PolicyError
from handrail.policy.state import State
from handrail.sealing import StateKey
from handrail.store.files import create_whole

KEY_VARIABLE = "HANDRAIL_VAULT_KEY"
_SHORTEST_KEY = 32
_MAKE_A_KEY = "Make one with `openssl rand -hex 32`, and give every process the same."
_KEY_ROW = "state_key"


@runtime_checkable
class InFile(Protocol):
    """A store or a log that is one file on this machine."""

    path: Path


@runtime_checkable
class OnServer(Protocol):
    """A store in a database server, where the log can go too."""

    pool: Any


def find_key(settings: State, store: Store) -> StateKey | None:
    """The key, if there is one already. An operator's command can do without."""
    if given := os.environ.get(settings.vault_key_env or KEY_VARIABLE):
        return checked_key(os.fsencode(given).strip())
    if isinstance(store, InFile):
        file = store.path.with_name("vault.key")
        return _key_in(file) if file.exists() else None
    stored = store.read(lambda rows: rows.get(_KEY_ROW)[0])
    return StateKey(stored) if stored else None


def _key_in(file: Path) -> StateKey:
    if len(secret := file.read_text("utf-8-sig").strip().encode()) < _SHORTEST_KEY:
        raise PolicyError(
            f"The vault key in {file} is shorter than {_SHORTEST_KEY} characters.",
            "Restore the file from a backup. A new key cannot open the runs that are stored.",
        )
    return StateKey(secret)


def make_key(settings: State, store: Store) -> StateKey:
    """The key, made now if there is none."""

    def keep_in_store(rows: Rows) -> None:
        if not rows.get(_KEY_ROW)[0]:
            rows.put(_KEY_ROW, secrets.token_bytes(_SHORTEST_KEY))

    while (key := find_key(settings, store)) is None:
        if isinstance(store, InFile):
            create_whole(
                store.path.with_name("vault.key"),
                lambda draft: draft.write_text(secrets.token_hex(32) + "\n"),
            )
        else:
            store.write(keep_in_store, True, True)
    return key


def is_key_beside_data(settings: State, store: Store) -> bool:
    """Whether the key is in a server's database, where it protects nothing else that is there."""
    variable = settings.vault_key_env or KEY_VARIABLE
    return isinstance(store, OnServer) and not os.environ.get(variable)


def require_key_variable(settings: State) -> None:
    """A key that is kept in a server's database would not protect the values beside it."""
    variable = settings.vault_key_env or KEY_VARIABLE
    if not os.environ.get(variable):
        raise PolicyError(
            f"Stored placeholders are encrypted, and the key's variable {variable} is unset or empty.",
            f"{_MAKE_A_KEY} Or keep them in this process with `state: {{vaults: memory}}`.",
        )
    checked_key(os.fsencode(os.environ[variable]).strip())


def checked_key(secret: bytes | str) -> StateKey:
    if len(data := secret.encode() if isinstance(secret, str) else secret) < _SHORTEST_KEY:
        raise PolicyError(f"The vault key is shorter than {_SHORTEST_KEY} characters.", _MAKE_A_KEY)
    return StateKey(data)
