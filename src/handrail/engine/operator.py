"""What operators and applications do to shared state, and ask of it. Each act goes in the log."""

import math
import os
import time
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, TypeVar

from handrail.audit import MemoryLog
from handrail.audit.chain import Entry
from handrail.audit.entries import loggable, masked, valid_unicode
from handrail.calls import agents, approvers
from handrail.calls.approvals import Queue, Request, Scope
from handrail.calls.arguments import json_arguments
from handrail.calls.passages import KeptPassage, StoredPassages
from handrail.calls.state import Rows, dump
from handrail.content.masking import Masker, policy_reader
from handrail.engine.alerts import CallEvent, webhook_secret
from handrail.engine.kill import KILL_KEY, Kill
from handrail.engine.outcomes import Asker
from handrail.engine.reservations import Reservation, open_reservations, release
from handrail.engine.runtime import Runtime
from handrail.engine.standing import Standing
from handrail.engine.status import Status, status_in
from handrail.errors import GuardError
from handrail.policy import Policy
from handrail.policy.operations import Agent
from handrail.sealing import StateKey
from handrail.steps import Steps, run

T = TypeVar("T")


class Operator:
    """It needs neither the vault key nor the policy's models. Without the key, requests come masked."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.policy, self.audit = runtime.policy, runtime.audit
        self.read, self.write = runtime.read, runtime.write

    @classmethod
    def of(cls, policy: Policy, *, makes_state: bool = True, logs: bool = True) -> "Operator":
        """A command that only looks makes no state folder, and needs no signing key."""
        exists = (
            policy.state.url is not None or policy.path(f"{policy.state.dir}/state.db").exists()
        )
        store = None if exists or makes_state else "memory"
        return cls(Runtime(policy, None if logs else MemoryLog(), store))

    def status(self, shows_run: Callable[[str], bool] | None = None) -> Steps[Status]:
        """The one report on the state of things, with the runs whose ids pass `shows_run`."""
        return self.read(lambda rows: status_in(rows, self._runtime, shows_run))

    def standing(self, agent: str) -> Steps[Standing]:
        """The agent's settings, mode and caps. An unknown or revoked agent is refused."""
        return self.read(lambda rows: self._runtime.standing_in(rows, agent))

    def killed(self) -> Steps[Kill | None]:
        """The kill switch, if it is on."""
        return self.read(lambda rows: self._runtime.kill.state(rows.get(KILL_KEY)[0]))

    def look(self, question: Callable[[Queue], T]) -> Steps[T]:
        """Ask something of the approval queue."""
        key = yield from self._runtime.find_key()
        return (yield from self.read(lambda rows: question(Queue(rows, key))))

    def approve(
        self, request_id: str, by: str, note: str | None = None, scope: Scope = "once",
        minutes: int = 15, edits: Mapping[str, Any] | None = None, token: str | None = None,
    ) -> Steps[Request]:  # fmt: skip
        changes = json_arguments(edits or {})
        return self._decide(
            lambda queue: queue.approve(request_id, by, note, scope, minutes, changes, token), scope
        )

    def deny(self, request_id: str, by: str, note: str | None = None) -> Steps[Request]:
        return self._decide(lambda queue: queue.deny(request_id, by, note), None)

    def answer(self, request_id: str, is_approved: bool, by: str) -> Steps[None]:
        """Pass on what a person told a host. A decision that was made elsewhere stands."""
        try:
            yield from (self.approve if is_approved else self.deny)(request_id, by)
        except GuardError as error:
            # It was decided, has expired or needs a token. The call's next try finds out which.
            if error.code != "INVALID_ARGUMENTS":
                raise

    def askable(self, request_id: str) -> Steps[Request | None]:
        """The request, unless it needs a token that a host's user cannot give, or is a provider's."""
        request = yield from self.look(lambda queue: queue.lookup(request_id))
        return request if request and not request.strong else None

    def put_to(self, asker: Asker, request_id: str) -> Steps[bool]:
        """Whether the person answered."""
        request = yield from self.askable(request_id)
        is_approved: bool | None = (yield asker.ask(request)) if request else None
        if is_approved is not None:
            yield from self.answer(request_id, is_approved, asker.by)
        return is_approved is not None

    def revoke_grant(self, grant_id: str, by: str | None = None) -> Steps[None]:
        return self._act(
            "revoke_grant",
            lambda rows: Queue(rows, None).revoke(grant_id),
            grant_id=grant_id,
            by=by,
        )

    def halt(self, reason: str, by: str | None = None) -> Steps[None]:
        kill = Kill.of("api", reason)
        return self._act(
            "kill", lambda rows: rows.put(KILL_KEY, dump(kill)), reason=kill.reason, by=by
        )

    def resume(self, by: str | None = None) -> Steps[None]:
        yield from self.note("resume", by=by)
        yield from self.write(lambda rows: rows.delete(KILL_KEY))
        self._runtime.kill.clear()

    def release(self, ids: Collection[str], older_than_s: float | None) -> Steps[list[Reservation]]:
        """Give back what the reservations with these ids hold, and those of this age."""
        every, released = (yield from self.read(open_reservations)), []
        if unknown := set(ids).difference(own.id for own in every):
            cause = f"There is no open reservation {masked(min(unknown), 64)}."
            raise GuardError("INVALID_ARGUMENTS", cause, "List them with `handrail status`.")
        before = -math.inf if older_than_s is None else time.time() - older_than_s

        def work(own: Reservation, rows: Rows) -> Entry | None:
            if not release(rows, own):
                return None
            entry = _entry("release", reservation=own.id, released_usd=own.usd)
            return run(self._runtime.record(own.run.agent, own.run.run, entry, exports=False))

        for own in every:
            if (own.id in ids or own.at <= before) and (
                entry := (yield from self.write(partial(work, own), durable=True))
            ):
                self._runtime.export(entry)
                released.append(own)
        return released

    def passages(self, question: Callable[[StoredPassages], T]) -> Steps[T]:
        """Ask something of the passages that were cut."""
        key = yield from self._key_to_passages()
        return (yield from self.read(lambda rows: question(StoredPassages(rows, key))))

    def release_passage(self, passage_id: str, by: str) -> Steps[KeptPassage]:
        """Let the passage reach the model from now on. The release and its entry stand together."""
        runtime, key = self._runtime, (yield from self._key_to_passages())

        def work(rows: Rows) -> tuple[KeptPassage, Entry]:
            lifetime_s = self.policy.state.vault_days * 86400
            own = StoredPassages(rows, key).release(passage_id, by, lifetime_s)
            tool = own.tool and masked(own.tool)
            entry = _entry("release_passage", passage=own.id, tool=tool, by=valid_unicode(by))
            return own, run(runtime.record(own.agent, own.run_id, entry, exports=False))

        passage, entry = yield from self.write(work, durable=True)
        runtime.export(entry)
        return passage

    def _key_to_passages(self) -> Steps[StateKey]:
        """Without the state key, one that opens nothing."""
        return (yield from self._runtime.find_key()) or StateKey(os.urandom(32))

    def check_log(self) -> Steps[None]:
        """Raises unless the log can be written. Where that is in doubt, an entry finds out."""
        if not self._runtime.log_works:
            yield from self.note("check_log")

    def add_approver(self, name: str, strong: bool) -> Steps[str]:
        """Returns the token, which cannot be shown again."""
        return self._act(
            "add_approver",
            lambda rows: approvers.add_approver(rows, name, strong),
            name=name,
            strong=strong,
        )

    def remove_approver(self, name: str, keep_grants: bool) -> Steps[None]:
        def work(rows: Rows) -> None:
            approvers.remove_approver(rows, name)
            if not keep_grants:
                Queue(rows, None).revoke_all_by(name)

        return self._act("remove_approver", work, name=name)

    def create_key(self, agent: Agent) -> Steps[str]:
        """Returns the key, which cannot be shown again."""
        return self._act(
            "create_key", lambda rows: agents.create_key(rows, self.policy, agent), name=agent.name
        )

    def revoke_key(self, name: str) -> Steps[None]:
        return self._act("revoke_key", lambda rows: agents.revoke_key(rows, name), name=name)

    def webhook_secret(self) -> str:
        return webhook_secret(self._runtime.store)

    def note(
        self, act: str, agent: str = "operator", run_id: str = "", **facts: Any
    ) -> Steps[Entry]:
        """Put an act on record."""
        return self._runtime.record(agent, run_id, _entry(act, **facts))

    def _act(self, act: str, work: Callable[[Rows], T], **facts: Any) -> Steps[T]:
        result = yield from self.write(work, durable=True)
        yield from self.note(act, **facts)
        return result

    def _decide(self, decision: Callable[[Queue], Request], scope: str | None) -> Steps[Request]:
        """An approval and its entry stand or fall together, so none is given off the record."""
        runtime = self._runtime
        key = yield from runtime.find_key()

        def work(rows: Rows) -> tuple[Request, Entry]:
            request = decision(Queue(rows, key))
            masker = Masker(policy=policy_reader(runtime.policy.content.rules, request.tool, None))
            masker.note_arguments(request.arguments)
            max_chars = runtime.policy.audit.max_chars
            edits = request.edits and loggable(request.edits, max_chars, masker)[0]
            entry = _entry(
                "deny" if request.status == "denied" else "approve",
                tool=masked(request.tool), approval_id=request.id, by=request.decided_by, scope=scope,
                reason=request.note and masked(request.note, masker=masker), edits=edits,
            )  # fmt: skip
            return request, run(runtime.record(request.agent, request.run_id, entry, exports=False))

        request, entry = yield from runtime.write(work, durable=True)
        # Only now, since the store may undo the work, or run it twice.
        runtime.export(entry)
        yield from runtime.announce(CallEvent.about("APPROVAL_DECIDED", request, entry))
        return request


def _entry(act: str, **facts: Any) -> Entry:
    return {"kind": "operator", "act": act, **{k: v for k, v in facts.items() if v is not None}}
