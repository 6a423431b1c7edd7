"""The parts that a guard's pipelines share, put together from a policy."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any, TypeVar, get_args

import msgspec

from handrail.audit.chain import Entry
from handrail.audit.entries import shown_name, timestamp
from handrail.audit.log import QuickSink
from handrail.audit.outbox import Outbox
from handrail.calls.action import CallContext
from handrail.calls.agents import UNNAMED_AGENT, agent_key
from handrail.calls.assessment import Assessor
from handrail.calls.caps import Budget
from handrail.calls.state import Rows, Store
from handrail.calls.tool import Tool, describe_tool
from handrail.content.rules import policy_tiers
from handrail.content.types import Context, refuse_misspelt_options
from handrail.engine.alerts import Alerts, CallEvent
from handrail.engine.kill import KILL_KEY, KillSwitch
from handrail.engine.local_run import LocalRun
from handrail.engine.standing import Clearance, Standing
from handrail.engine.storage import AuditTarget, open_audit, open_store
from handrail.engine.upgrade import upgrade
from handrail.errors import GuardError, PolicyError
from handrail.policy import Policy
from handrail.policy.capabilities import Environment
from handrail.policy.content import Stage
from handrail.policy.operations import Mode
from handrail.sealing import StateKey
from handrail.steps import Blocking, Steps, notify
from handrail.store import SqliteStore
from handrail.store.keys import InFile, find_key, make_key

T = TypeVar("T")
_FIX_THE_DISK = "Free the disk, or set state.dir in the policy to a folder that can be written."


class Runtime:
    """A policy with its store, log and kill switch."""

    def __init__(
        self,
        policy: Policy,
        audit: AuditTarget,
        store: Store | str | None,
        mode: Mode | None = None,
        context: Mapping[str, Any] | None = None,
        on_event: Callable[[Any], Any] | None = None,
        exporters: Sequence[Outbox] = (),
    ) -> None:
        if mode not in (None, *get_args(Mode)):
            raise PolicyError(f"There is no mode {mode!r}.", "Use enforce, dry-run or observe.")
        self.policy, self.mode = policy, mode or policy.default_mode
        self.fields = dict(context or {})
        self._overrides = not self.fields.keys().isdisjoint(Context.__struct_fields__)
        self.context = _call_context(self.fields)
        self._state_dir = policy.path(policy.state.dir)
        self.store, self.is_in_memory = open_store(store, policy), store == "memory"
        self.audit = open_audit(audit, policy, self.store, self.is_in_memory)
        self._try_append = self.audit.try_append if isinstance(self.audit, QuickSink) else None
        self._key: StateKey | None = None
        self._sqlite, self._replacements = (
            self.store if isinstance(self.store, SqliteStore) else None,
            0,
        )
        self._unmade_store = self.store.path if isinstance(self.store, InFile) else None
        self.log_works = False
        """Whether the last entry that this process tried to write was written."""
        self.standing: Callable[[str, bytes | None], Standing] = lru_cache(maxsize=4096)(
            partial(Standing.of, policy, self.mode)
        )
        """Takes an agent's name and its row in the store."""
        self.default_standing = Standing(None, self.mode, Budget.of(policy.caps, None))
        self.kill = KillSwitch(policy.kill_file, policy.kill.env)
        self.describe: Callable[[str], Tool] = lru_cache(maxsize=4096)(
            partial(describe_tool, policy=policy)
        )
        # Read on every call, where a model's property would be slow.
        self.is_strict, self.breaks_loops = policy.has_capability_keys, policy.breaks_loops
        self.tiers = policy_tiers(policy.content)
        self._policy_hash = policy.hash
        self._on_event, self._exporters = on_event, exporters

    @cached_property
    def assessor(self) -> Assessor:
        own: list[object] = [self._state_dir, self.kill.file, self.policy.file]
        if isinstance(self.store, InFile):
            own += [self.store.path, self.store.path.with_name("vault.key")]
        if isinstance(self.audit, InFile):
            own += [self.audit.path, f"{self.audit.path}.checkpoint"]
        return Assessor(self.policy, self.context, [str(path) for path in own if path])

    @cached_property
    def alerts(self) -> Alerts:
        return Alerts(self.policy, self.store)

    @property
    def is_unlocked(self) -> bool:
        return self._key is not None

    @property
    def key(self) -> StateKey:
        """The state key, once `unlock` has given it."""
        assert self._key
        return self._key

    def unlock(self) -> Steps[StateKey]:
        """The state key. The first call makes it if need be, and brings old rows up to date."""

        def prepare() -> StateKey:
            key = make_key(self.policy.state, self.store)
            upgrade(self.store, key, self.policy)
            return key

        # If the state folder was deleted, other processes now have the key of its successor.
        replacements = self._sqlite.replacements if self._sqlite else 0
        if self._key is None or replacements != self._replacements:
            self._key = yield from _vital("state store", prepare, None)
            self._replacements = replacements
        return self._key

    def find_key(self) -> Steps[StateKey | None]:
        """The state key if this process has it, for an operator, who must not make another."""
        look = partial(find_key, self.policy.state, self.store)
        return self._key or (yield from _vital("state store", look, None))

    def standing_in(self, rows: Rows, agent: str) -> Standing:
        return self.standing(agent, rows.get(agent_key(agent))[0])

    def clearance(self, agent: str) -> Steps[Clearance]:
        """Reads it now. A store that nobody has made holds no kill, and is not made for this."""
        if self._unmade_store and not os.access(self._unmade_store, os.F_OK):
            return self.clearance_of(agent)
        self._unmade_store = None
        keys = (KILL_KEY,) if agent == UNNAMED_AGENT else (KILL_KEY, agent_key(agent))
        return self.clearance_of(agent, *(yield from self.read(lambda rows: rows.get(*keys))))

    def clearance_of(
        self, agent: str, kill_row: bytes | None = None, key_row: bytes | None = None
    ) -> Clearance:
        """From the store's rows for the kill switch and the agent."""
        standing = (
            self.default_standing if agent == UNNAMED_AGENT else self.standing(agent, key_row)
        )
        return Clearance(standing, self.kill.state(kill_row))

    def content_context(
        self,
        run: LocalRun,
        stage: Stage,
        tool: str | None = None,
        fields: Mapping[str, Any] | None = None,
    ) -> Context:
        thread = run.id.run if run.is_session else None
        if not (fields or self._overrides):
            return Context(
                stage, tool, thread, self.context.user, run.id.agent, None, None, self.fields
            )
        refuse_misspelt_options(fields or {})
        own = {"thread_id": thread, "actor": self.context.user, "agent_name": run.id.agent}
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
        quick = None if durable else self._try_append
        append = partial(self.audit.append, entry, durable)
        try:
            yield from _vital("audit log", append, quick and partial(quick, entry), self.audit)
        except GuardError:
            self.log_works = False
            raise
        self.log_works = True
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


def _vital(
    what: str, call: Callable[[], T], attempt: Callable[[], T] | None, place: object = None
) -> Steps[T]:
    """Work that a call cannot go on without."""
    try:
        result: T = yield Blocking(call, attempt, is_vital=True)
    except GuardError:
        raise
    except Exception as error:
        why = getattr(error, "strerror", None) or type(error).__name__
        why = "a record in it is damaged" if isinstance(error, msgspec.DecodeError) else why
        if path := place.path if isinstance(place, InFile) else getattr(error, "filename", None):
            why = f"{why} ({path})"
        fix = _FIX_THE_DISK if isinstance(error, OSError) else "An operator must repair it."
        raise GuardError("INTERNAL", f"The {what} failed: {why}.", fix, retryable=True) from error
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
