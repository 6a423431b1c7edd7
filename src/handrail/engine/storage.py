"""Opens the store and the log that a policy, or the options of a guard, name."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, TypeGuard

from handrail.audit import AuditSink, FileLog, MemoryLog
from handrail.audit.postgres import PostgresLog
from handrail.errors import PolicyError
from handrail.policy import Policy
from handrail.store import MemoryStore, SqliteStore, Store
from handrail.store.keys import OnServer

if TYPE_CHECKING:
    from handrail.store.postgres import PostgresStore

AuditTarget = AuditSink | str | os.PathLike[str] | None


def audit_path(policy: Policy) -> Path:
    return policy.path(policy.audit.path or f"{policy.state.dir}/audit.jsonl")


def audit_reader(policy: Policy, key: bytes | None = None) -> FileLog | PostgresLog:
    """The log that the policy names, to read or verify. This makes no file."""
    return _open_log(None, policy, open_store(None, policy) if policy.state.url else None, key)


def signing_key(variable: str | None) -> bytes | None:
    if variable and not os.environ.get(variable):
        raise PolicyError(f"The audit key's variable {variable} is unset or empty.", "Set it.")
    return os.environb[variable.encode()] if variable else None


def _is_url(target: object) -> TypeGuard[str]:
    return isinstance(target, str) and "://" in target


def _postgres(url: str) -> "PostgresStore":
    from handrail.store.postgres import PostgresStore

    return PostgresStore(url)


def open_store(store: Store | str | None, policy: Policy) -> Store:
    if store is None and policy.state.url is not None:
        return _postgres(policy.state.url.get_secret_value())
    if store is None:
        return SqliteStore(policy.path(policy.state.dir) / "state.db")
    if store == "memory":
        return MemoryStore()
    if _is_url(store):
        return _postgres(store)
    if isinstance(store, str):
        raise PolicyError(
            "That is not a store.",
            'Pass "memory", a postgresql:// URL or a store object, or leave it out.',
        )
    return store


def open_audit(audit: AuditTarget, policy: Policy, store: Store, in_memory: bool) -> AuditSink:
    if audit is not None and not isinstance(audit, str | os.PathLike):
        return audit
    key = signing_key(policy.audit.key_env)
    if in_memory and not (audit or policy.audit.path):
        return MemoryLog(key)
    return _open_log(audit, policy, store, key)


def _open_log(
    target: str | os.PathLike[str] | None, policy: Policy, store: Store | None, key: bytes | None
) -> FileLog | PostgresLog:
    """The log goes with the state, unless it has been given a place of its own."""
    if _is_url(target):
        return PostgresLog(_postgres(target).pool, key)
    if not (target or policy.audit.path) and isinstance(store, OnServer):
        return PostgresLog(store.pool, key)
    return FileLog(target or audit_path(policy), key, policy.audit.max_bytes)
