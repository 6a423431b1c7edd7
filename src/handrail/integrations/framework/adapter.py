"""What every framework's adapter shares: conversations, guarded tool calls, and pauses for approval."""

import json
import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, Self

import msgspec

from handrail.audit.canonical import digest
from handrail.calls.state import dump, load
from handrail.engine.conversation import Conversation, GuardedCall
from handrail.engine.core import SENDING
from handrail.engine.outcomes import Asker, CallResult
from handrail.errors import ApprovalPending, GuardError
from handrail.guard.guard import Guard
from handrail.steps import Steps

Arguments = dict[str, Any]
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

    def __init__(
        self, guard: Guard, name: str, *own_pauses: type[Exception], series: str | None = None
    ) -> None:
        if not isinstance(guard, Guard):
            raise GuardError(
                "INVALID_ARGUMENTS",
                f"An adapter takes a Guard, not a {type(guard).__name__}.",
                "Pass Guard(), or Guard(policy).",
            )
        self.guard, self.engine, self.name, self.own_pauses = guard, guard.engine, name, own_pauses
        # Between steps nothing else holds a conversation, whose caches and excerpts would be lost.
        self._named = lru_cache(_KEPT_SESSIONS)(
            partial(self.engine.conversation, None, series=series)
        )

    def __deepcopy__(self, _: Any) -> Self:
        """A guard is not copied along with a model that refers to it."""
        return self

    @property
    def is_sending(self) -> bool:
        """Whether this code runs inside a model call that is guarded already."""
        return SENDING.get() is self.engine

    def conversation(self, thread: object, user: object = None) -> Conversation:
        """A session that the application entered comes first, then the framework's own ids."""
        if entered := self.engine.entered():
            return entered
        if thread in (None, ""):
            return self.engine.default
        run = str(thread) if user is None else f"{len(str(user))}/{user}/{thread}"
        return self._named(run if len(run) <= 128 and run.isprintable() else digest(run))

    def decline(self, conversation: Conversation, call_id: str) -> Steps[None]:
        """For frameworks that answer a rejected call without coming back to the gate."""
        row = yield from self.row_of(conversation, call_id)
        if paused := (yield from self.engine.read(lambda rows: load(rows, row, _Paused))):
            if not paused.has_begun:
                yield from self.decide(paused.pauses[-1], False)
            yield from self.engine.write(lambda rows: rows.delete(row))

    def decide(self, pause: Pause, is_approved: bool) -> Steps[None]:
        return self.engine.operator.answer(pause.approval_id, is_approved, self.name)

    def keyed(self, *facts: Any) -> Steps[str]:
        """A hash that is safe to store, though the facts may be guessable."""
        return (yield from self.engine.key()).digest(digest(facts))

    def row_of(self, conversation: Conversation, call_id: str | None) -> Steps[str]:
        # A run without a name is a new run when it resumes.
        run = conversation.id
        return f"pause/{(yield from self.keyed(run.agent, run.is_named and run.run, call_id))}"


class ToolUse:
    """One call from a model. `execute`, sync or async, has the framework run it."""

    def __init__(
        self,
        adapter: Adapter,
        conversation: Conversation,
        tool: Any,
        arguments: Any,
        call_id: str | None,
        execute: Callable[[Arguments], Any],
    ) -> None:
        self.execute = execute
        self._adapter, self._conversation, self._call_id = adapter, conversation, call_id
        self._tool, self._arguments = tool, {} if arguments is None else arguments
        self._call: GuardedCall | None = None
        self._paused: _Paused | None = None
        self._has_paused = False
        self._raised: Exception | None = None

    def earlier_pauses(self) -> Steps[list[Pause]]:
        """An answer counts only for the very call that was shown when the run paused."""
        if self._call_id is not None:
            row = yield from self._adapter.row_of(self._conversation, self._call_id)
            found = yield from self._adapter.engine.read(lambda rows: load(rows, row, _Paused))
            self._paused = found if found and found.call_hash == (yield from self._hash()) else None
        if not self._paused:
            return []
        self.hold()
        return self._paused.pauses

    def hold(self) -> None:
        """Have the call run only if it is approved, though what held it may be gone by now."""
        self._has_paused, self._call = True, None

    def answer(self, is_approved: bool) -> Steps[None]:
        """Pass on what a person told the framework about this call."""
        if pauses := (yield from self.earlier_pauses()):
            yield from self._adapter.decide(pauses[-1], is_approved)

    def will_wait(self) -> Steps[bool]:
        """Judge the call now. `run` goes on from there."""
        self._call = self._guarded(is_async=True)
        return self._call.will_wait()

    def run(self, is_async: bool = True, asker: Asker | None = None) -> Steps[CallResult]:
        """The result has a value for the model. Else `Refused`, or the tool's own error, is raised."""
        call = self._call or self._guarded(is_async)
        try:
            result = yield from call.run(asker)
        except self._adapter.own_pauses:
            # A reviewer's edit is not kept, so an edited call must be approved again.
            if self._call_id is not None and not call.was_edited:
                yield from self._note(None)
            raise
        if result.pending and self._call_id is not None:
            yield from self._note(pause := Pause.of(result.pending))
            raise Refused(result.pending, pause)
        if self._paused:
            row = yield from self._adapter.row_of(self._conversation, self._call_id)
            yield from self._adapter.engine.write(lambda rows: rows.delete(row))
        if self._raised and not (isinstance(self._raised, GuardError) or call.is_registered):
            # The framework has its own ways with a tool of its own that fails.
            raise self._raised
        if result.error and not result.is_error_result:
            raise Refused(result.error)
        return result

    async def go_on(self, arguments: Any) -> Any:
        """Run the rest of a call that was admitted before something inside it paused."""
        with self._guarded(is_async=True).resumed():
            return await self.execute(arguments)

    def _guarded(self, is_async: bool) -> GuardedCall:
        return self._conversation.host_call(
            self._tool, self._arguments, self._aexecute if is_async else self._execute,
            has_paused=self._has_paused, is_resumed=bool(self._paused and self._paused.has_begun),
        )  # fmt: skip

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

    def _note(self, pause: Pause | None) -> Steps[None]:
        earlier = self._paused.pauses if self._paused else []
        record = _Paused(
            (yield from self._hash()), [*earlier, pause] if pause else earlier, pause is None
        )
        row = yield from self._adapter.row_of(self._conversation, self._call_id)
        expires = time.time() + self._conversation.id.lifetime_s
        yield from self._adapter.engine.write(lambda rows: rows.put(row, dump(record), expires))

    def _hash(self) -> Steps[str]:
        return self._adapter.keyed(self._adapter.engine.describe(self._tool).name, self._arguments)


def unguardable(what: str, fix: str) -> GuardError:
    return GuardError("INVALID_ARGUMENTS", f"Handrail cannot {what}.", fix)


def new_thread() -> str:
    return f"thread_{secrets.token_hex(8)}"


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
