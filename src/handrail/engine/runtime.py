"""The parts that a guard's pipelines share, put together from a policy."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard, TypeVar, get_args

import msgspec

from handrail.audit import AuditSink, FileLog, MemoryLog
from handrail.audit.chain import Entry
from handrail.audit.entries import shown_name, timestamp
from handrail.audit.outbox import Outbox
from handrail.audit.postgres import PostgresLog
from handrail.calls.action import CallContext
from handrail.calls.assessment import Assessor
from handrail.calls.state import Rows, Store
from handrail.calls.tool import Tool, describe_tool
from handrail.content.types import Context
from handrail.content.vault import InMemoryVaultStore, VaultStore
from handrail.engine.alerts import Alerts, CallEvent
from handrail.engine.kill import KillSwitch
from handrail.engine.scope import Scope
from handrail.errors import GuardError, PolicyError
from handrail.policy import Policy
from handrail.policy.capabilities import Environment
from handrail.policy.content import Stage
from handrail.policy.operations import Mode
from handrail.steps import Blocking, Steps, notify
from handrail.store import MemoryStore, SqliteStore, stored_vaults

if TYPE_CHECKING:
    from handrail.store.postgres import PostgresStore

T = TypeVar("T")
AuditTarget = AuditSink | str | os.PathLike[str] | None


def audit_path(policy: Policy) -> Path:
    return policy.path(policy.audit.path or f"{policy.state.dir}/audit.jsonl")


def audit_reader(policy: Policy, key: bytes | None = None) -> FileLog | PostgresLog:
    """The log that the policy names, to read or verify. This makes no file."""
    return _open_log(None, policy, _open_store(None, policy) if policy.state.url else None, key)


def signing_key(variable: str | None) -> bytes | None:
    if variable and not os.environ.get(variable):
        raise PolicyError(f"The audit key's variable {variable} is unset or empty.", "Set it.")
    return os.environb[variable.encode()] if variable else None


class Runtime:
    def __init__(
        self,
        policy: Policy,
        audit: AuditTarget,
        store: Store | str | None,
        mode: Mode | None,
        context: Mapping[str, Any],
        on_event: Callable[[Any], Any] | None,
        exporters: Sequence[Outbox],
    ) -> None:
        if mode not in (None, *get_args(Mode)):
            raise PolicyError(f"There is no mode {mode!r}.", "Use enforce, dry-run or observe.")
        self.policy, self.mode = policy, mode or policy.default_mode
        self.fields = dict(context)
        self._overrides = not self.fields.keys().isdisjoint(Context.__struct_fields__)
        self.context = _call_context(context)
        self._state_dir = policy.path(policy.state.dir)
        self.store = _open_store(store, policy)
        self.audit = _open_audit(audit, policy, self.store, in_memory=store == "memory")
        self.kill = KillSwitch(policy.kill_file, policy.kill.env)
        self.describe: Callable[[str], Tool] = lru_cache(maxsize=4096)(
            partial(describe_tool, policy=policy)
        )
        # Read on every call, where a model's property would be slow.
        self.is_strict, self.breaks_loops = policy.has_capability_keys, policy.breaks_loops
        self._policy_hash = policy.hash
        self._on_event, self._exporters = on_event, exporters

    @cached_property
    def assessor(self) -> Assessor:
        own = [self._state_dir, self.kill.file, self.policy.file, getattr(self.store, "path", None)]
        if log := getattr(self.audit, "path", None):
            own += [log, f"{log}.checkpoint"]
        return Assessor(self.policy, self.context, [str(path) for path in own if path])

    @cached_property
    def alerts(self) -> Alerts:
        return Alerts(self.policy, self.store)

    def default_vaults(self) -> VaultStore:
        state = self.policy.state
        is_implied = state.vault_key_env or getattr(self.store, "is_remote", False)
        if state.vaults == "memory" or not (state.vaults or is_implied):
            return InMemoryVaultStore()
        # A policy that redacts nothing may never need the key.
        lazily = not state.vault_key_env and "content" not in self.policy.model_fields_set
        return stored_vaults(self.policy, self.store, lazily=lazily)

    def content_context(
        self,
        scope: Scope,
        stage: Stage,
        tool: str | None = None,
        fields: Mapping[str, Any] | None = None,
    ) -> Context:
        thread = None if scope.is_default else scope.id.run
        if not (fields or self._overrides):
            return Context(
                stage, tool, thread, self.context.user, scope.id.agent, None, None, self.fields
            )
        own = {"thread_id": thread, "actor": self.context.user, "agent_name": scope.id.agent}
        return Context.of({**own, **self.fields, **(fields or {}), "stage": stage, "tool": tool})

    def read(self, work: Callable[[Rows], T]) -> Steps[T]:
        return in_store(self.store.read, work)

    def write(self, work: Callable[[Rows], T], durable: bool = False) -> Steps[T]:
        write = self.store.write
        return _vital(
            "state store", partial(write, work, True, durable), partial(write, work, False, durable)
        )

    def record(
        self, agent: str, run: str, entry: Entry, durable: bool = False, exports: bool = True
    ) -> Steps[Entry]:
        entry["ts"], entry["policy_hash"] = timestamp(), self._policy_hash
        entry["agent"], entry["run_id"] = shown_name(agent), shown_name(run)
        quick = None if durable else getattr(self.audit, "try_append", None)
        yield from _vital(
            "audit log", partial(self.audit.append, entry, durable), quick and partial(quick, entry)
        )
        if exports:
            self.export(entry)
        return entry

    def export(self, entry: Entry) -> None:
        for exporter in self._exporters:
            exporter.put(entry)

    def announce(self, event: CallEvent) -> Steps[None]:
        self.alerts.send(event)
        if self._on_event:
            yield from notify(partial(self._on_event, event))


def in_store(method: Callable[..., T], *arguments: Any) -> Steps[T]:
    """Call a method whose next argument is `wait`."""
    return _vital("state store", partial(method, *arguments), partial(method, *arguments, False))


def _vital(what: str, call: Callable[[], T], attempt: Callable[[], T] | None) -> Steps[T]:
    """Work that a call cannot go on without."""
    try:
        result: T = yield Blocking(call, attempt)
    except GuardError:
        raise
    except Exception as error:
        why = getattr(error, "strerror", None) or type(error).__name__
        why = "a record in it is damaged" if isinstance(error, msgspec.DecodeError) else why
        raise GuardError(
            "INTERNAL", f"The {what} failed: {why}.", "An operator must repair it.", retryable=True
        ) from error
    return result


def _call_context(given: Mapping[str, Any]) -> CallContext:
    directory = os.path.realpath(given.get("working_directory") or ".")
    context = CallContext(
        directory, **{key: given[key] for key in ("user", "environment") if key in given}
    )
    if context.environment not in get_args(Environment):
        choices = ", ".join(get_args(Environment))
        raise PolicyError(
            f"There is no environment {context.environment!r}.", f"Use one of: {choices}."
        )
    return context


def _is_url(target: object) -> TypeGuard[str]:
    return isinstance(target, str) and "://" in target


def _postgres(url: str) -> "PostgresStore":
    from handrail.store.postgres import PostgresStore

    return PostgresStore(url)


def _open_store(store: Store | str | None, policy: Policy) -> Store:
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


def _open_audit(audit: AuditTarget, policy: Policy, store: Store, in_memory: bool) -> AuditSink:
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
    if not (target or policy.audit.path) and (pool := getattr(store, "pool", None)):
        return PostgresLog(pool, key)
    return FileLog(target or audit_path(policy), key, policy.audit.max_bytes)
