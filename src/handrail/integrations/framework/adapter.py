"""What every framework's adapter shares: sessions, the tool gate, and pauses for approval."""

import json
import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from typing import Any

import msgspec

from handrail.audit.canonical import digest
from handrail.calls import approvals
from handrail.calls.flow.history import trusted_pages
from handrail.calls.state import Rows, dump, load
from handrail.engine import operator
from handrail.engine.model.starting import SENDING, ModelCalls
from handrail.engine.scope import EXECUTING, Scope, current
from handrail.engine.tool.call import CallResult
from handrail.engine.tool.dispatch import afinish, finish
from handrail.engine.tool.pipeline import judge_ahead
from handrail.errors import ApprovalPending, GuardError
from handrail.guard.guard import Guard
from handrail.steps import Blocking, Steps

Arguments = dict[str, Any]
History = tuple[list[str], list[tuple[str, Any]]]
"""What the user and the system said, and each result with its tool's name."""
_KEPT_SESSIONS = 128


class Pause(msgspec.Struct):
    """What the application is told about a call that waits."""

    approval_id: str
    reason: str
    expires_at: str | None

    @classmethod
    def of(cls, pending: ApprovalPending) -> "Pause":
        return cls(pending.request_id, pending.cause, pending.details["expiresAt"])

    def to_dict(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)


class _Paused(msgspec.Struct):
    """The times that one call has paused, oldest first."""

    call_hash: str
    pauses: list[Pause]
    has_begun: bool = False
    """Whether the last pause was the tool's own."""


class Refused(Exception):
    """The call failed in a way that the model should hear of. `pause` is set if it only waits."""

    def __init__(self, error: GuardError, pause: Pause | None = None) -> None:
        self.error, self.pause = error, pause
        self.body = {"error": error.to_dict()}
        self.text = json.dumps(self.body, ensure_ascii=False)
        super().__init__(self.text)


class Adapter:
    """One guard under one framework. `name` stands for whoever answers the framework's prompts.

    A tool pauses itself by raising one of `own_pauses`, and is run again when the run resumes.
    """

    def __init__(self, guard: Guard, name: str, *own_pauses: type[Exception]) -> None:
        if not isinstance(guard, Guard):
            raise GuardError(
                "INVALID_ARGUMENTS",
                f"An adapter takes a Guard, not a {type(guard).__name__}.",
                "Pass Guard(), or Guard(policy).",
            )
        self.guard, self.name, self.own_pauses = guard, name, own_pauses
        self.runtime = guard._gate.runtime
        # Between steps nothing else holds a session, whose caches and excerpts would be lost.
        self._scopes = lru_cache(_KEPT_SESSIONS)(guard._dispatcher.scope)

    @cached_property
    def model_calls(self) -> ModelCalls:
        guard = self.guard
        return ModelCalls(guard._dispatcher, guard._scope, guard._bundle, {})

    @property
    def is_sending(self) -> bool:
        """Whether this code runs inside a model call that is guarded already."""
        return SENDING.get() is self.guard._gate.texts

    def scope(self, thread: object, user: object = None) -> Scope:
        """A session that the application entered comes first, then the framework's own ids."""
        guard = self.guard
        if entered := current(guard._gate):
            return entered
        if thread in (None, ""):
            return guard._default
        run = str(thread) if user is None else f"{len(str(user))}/{user}/{thread}"
        if not (len(run) <= 128 and run.isprintable()):
            run = digest(run)
        return self._scopes(guard._default.id.agent, run)

    def recall(self, scope: Scope, history: Callable[[], History]) -> Steps[None]:
        """A resumed run goes straight to a tool, in a session that may not have seen its history."""
        flow, describe = self.guard._gate.flow, self.guard._dispatcher.describe
        if not flow or scope.is_default or scope.unstored or scope.recent:
            return
        said, results = history()
        if shown := [flow.shown(describe(tool), {}, value) for tool, value in results]:
            texts = [] if scope.is_inside_tool else said
            pages = [*(trusted_pages(texts, shown) if texts else ()), *(s.page for s in shown)]
            yield from flow.store(scope, pages, any(page.taints for page in pages))
            scope.remember(*shown)

    def decline(self, scope: Scope, call_id: str) -> Steps[None]:
        """For frameworks that answer a rejected call without coming back to the gate."""
        key = _key(scope, call_id)
        if paused := (yield from self.runtime.read(lambda rows: load(rows, key, _Paused))):
            if not paused.has_begun:
                yield from self.decide(paused.pauses[-1], False)
            yield from self.runtime.write(lambda rows: rows.delete(key))

    def decide(self, pause: Pause, is_approved: bool) -> Steps[None]:
        def decision(rows: Rows, now: float) -> approvals.Request:
            if is_approved:
                return approvals.approve(rows, pause.approval_id, now, self.name)
            return approvals.deny(rows, pause.approval_id, now, self.name, None)

        try:
            yield from operator.decide(self.runtime, decision)
        except GuardError as error:
            # It was decided elsewhere, has expired or needs a token. The gate will find out which.
            if error.code != "INVALID_ARGUMENTS":
                raise


class ToolUse:
    """One call from a model. `execute`, sync or async, has the framework run it."""

    def __init__(
        self,
        adapter: Adapter,
        scope: Scope,
        tool: Any,
        arguments: Any,
        call_id: str | None,
        execute: Callable[[Arguments], Any],
    ) -> None:
        self.execute = execute
        self._adapter, self._scope, self._call_id = adapter, scope, call_id
        self._call = adapter.guard._dispatcher.described(scope, tool, arguments, execute, None)
        self._paused: _Paused | None = None
        self._raised: Exception | None = None

    def earlier_pauses(self) -> Steps[list[Pause]]:
        """An answer counts only for the very call that was shown when the run paused."""
        if self._call_id is not None:
            key = _key(self._scope, self._call_id)
            found = yield from self._adapter.runtime.read(lambda rows: load(rows, key, _Paused))
            self._paused = found if found and found.call_hash == self._hash() else None
        if not self._paused:
            return []
        self.hold()
        self._call.is_resumed = self._paused.has_begun
        return self._paused.pauses

    def hold(self) -> None:
        """A call that has paused runs only if approved, though what held it may be gone by now."""
        self._call.tool = msgspec.structs.replace(self._call.tool, needs_approval=True)

    def answer(self, is_approved: bool) -> Steps[None]:
        """Pass on what a person told the framework about this call."""
        if pauses := (yield from self.earlier_pauses()):
            yield from self._adapter.decide(pauses[-1], is_approved)

    def will_wait(self) -> Steps[bool]:
        """Judge the call now. `run` goes on from there."""
        yield from judge_ahead(self._call)
        return isinstance(self._call.early_refusal, ApprovalPending)

    def run(self, is_async: bool = True) -> Steps[Any]:
        """The value for the model. Raises `Refused`, or what the tool itself raised."""
        call, runtime = self._call, self._adapter.runtime
        call.execute = self._aexecute if is_async else self._execute
        try:
            result: CallResult = yield Blocking(partial(finish, call), twin=partial(afinish, call))
        except self._adapter.own_pauses:
            # A reviewer's edit is not kept, so an edited call must be approved again.
            if self._call_id is not None and not call.edits:
                yield from runtime.write(partial(self._note, None))
            raise
        error = result.error
        if isinstance(error, ApprovalPending) and not call.has_run and self._call_id is not None:
            pause = Pause.of(error)
            yield from runtime.write(partial(self._note, pause))
            raise Refused(error, pause)
        if self._paused:
            yield from runtime.write(lambda rows: rows.delete(_key(self._scope, self._call_id)))
        if self._raised and not (isinstance(self._raised, GuardError) or call.halts):
            # The framework has its own ways with a tool that fails.
            raise self._raised
        is_error_result = error and error.code == "UPSTREAM_ERROR" and not error.__cause__
        if error and not (is_error_result and result.value is not None):
            raise Refused(error)
        return result.value

    async def go_on(self, arguments: Any) -> Any:
        """Run the rest of a call that was admitted before something inside it paused."""
        outer = EXECUTING.set(self._call)
        try:
            return await self.execute(arguments)
        finally:
            EXECUTING.reset(outer)

    def _execute(self, arguments: Arguments) -> Any:
        try:
            return self.execute(arguments)
        except Exception as error:
            self._raised = error
            raise

    async def _aexecute(self, arguments: Arguments) -> Any:
        # Some models run tools while their request is open, and a tool may call a model itself.
        SENDING.set(None)
        try:
            return await self.execute(arguments)
        except Exception as error:
            self._raised = error
            raise

    def _note(self, pause: Pause | None, rows: Rows) -> None:
        earlier = self._paused.pauses if self._paused else []
        record = _Paused(self._hash(), [*earlier, pause] if pause else earlier, pause is None)
        expires = time.time() + self._scope.id.lifetime_s
        rows.put(_key(self._scope, self._call_id), dump(record), expires)

    def _hash(self) -> str:
        return digest([self._call.tool.name, self._call.given])


def _key(scope: Scope, call_id: str | None) -> str:
    # A run without a name is a new run when it resumes.
    return f"paused/{digest([scope.id.agent, scope.id.is_named and scope.id.run, call_id])}"


def unguardable(what: str, fix: str) -> GuardError:
    return GuardError("INVALID_ARGUMENTS", f"Handrail cannot {what}.", fix)


def new_thread() -> str:
    return f"run_{secrets.token_hex(8)}"


def parsed(text: Any) -> Any:
    """Frameworks hand over a tool's result as JSON text, where rules name its fields."""
    if isinstance(text, str) and text.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return text


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def arguments_of(text: str) -> Mapping[str, Any] | str:
    """What is not a JSON object stays text, which the gate refuses."""
    value = parsed(text.strip() or "{}")
    return value if isinstance(value, dict) else text
