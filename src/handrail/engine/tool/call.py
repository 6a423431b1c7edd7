"""A tool call as a host asks for it, and the values that the pipeline's steps pass on."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from handrail.calls.approvals import Grant, Request
from handrail.calls.decision import Decision
from handrail.calls.flow.records import FlowRecord
from handrail.calls.sql.arguments import CallSql
from handrail.calls.state import Run
from handrail.calls.tool import Tool
from handrail.content.passages import Lookalikes
from handrail.content.vault import Vault
from handrail.content.verdict import Firing, Report
from handrail.engine.local_run import LocalRun
from handrail.engine.services import Services
from handrail.engine.standing import Standing
from handrail.engine.tool.registry import Registered
from handrail.engine.tool.running import Arguments
from handrail.errors import GuardDenied, GuardError


class Call(msgspec.Struct, eq=False):
    """What was asked for. Only `is_abandoned` changes, and `tool` to fit the SQL that it is given."""

    services: Services
    run: LocalRun
    tool: Tool
    given: Any
    """The arguments as they came."""
    registered: Registered | None = None
    execute: Callable[[dict[str, Any]], Any] | None = None
    """Runs the tool. A registered tool's own function is used otherwise."""
    instance: tuple[Any, ...] = ()
    upstream: str | None = None
    runs_elsewhere: bool = False
    """Whether somebody else runs it. Its value is then the arguments to run it with."""
    host_asks: bool = False
    """Whether the host asks the user itself, so that no request need be queued."""
    for_model: bool = False
    """Whether its result goes straight to a model, and so has its personal data hidden now."""
    is_resumed: bool = False
    """Whether it was approved and counted already, and runs again because the tool itself paused."""
    loop_window: Run | None = None
    """To use in place of the run's, from a host that can see the conversation."""
    earlier_copies: int = 0
    """How many calls before it in its batch are the same."""
    can_edit: bool = True
    """Whether the host can run it with other arguments than those that it was given."""
    lookalikes: Lookalikes = ()
    """From a host that sees results only in the conversation."""
    is_abandoned: bool = False

    @property
    def is_mutation(self) -> bool:
        return self.tool.kind != "read"

    @property
    def is_coroutine(self) -> bool:
        if self.execute or self.runs_elsewhere or not self.registered:
            return inspect.iscoroutinefunction(self.execute)
        return self.registered.is_coroutine and not self.registered.executor


class Enforcer(msgspec.Struct):
    """Refuses a call or, if the mode is only to observe, notes what would have."""

    standing: Standing
    is_faked: bool = False
    would_refuse: list[GuardDenied] = []

    @property
    def observes(self) -> bool:
        return self.standing.mode == "observe"

    def refuse(self, refusal: GuardDenied | None) -> None:
        if refusal and not self.observes:
            raise refusal
        if refusal and all(seen.cause != refusal.cause for seen in self.would_refuse):
            self.would_refuse.append(refusal)


class Consent(NamedTuple):
    """A person's leave to make the call. `permit` is None if a provider gave it."""

    by: str | None = None
    permit: Request | Grant | None = None
    edits: dict[str, Any] | None = None


class Admission(NamedTuple):
    """The call was counted at this time, and left the run in this state."""

    at: float
    state: Run
    loop_key: str | None


class Execution(msgspec.Struct):
    """What the tool did. At most one of `value`, `failure`, `refusal` and `signal` is set."""

    has_run: bool = False
    started_seq: int | None = None
    value: Any = None
    failure: tuple[Exception, str] | None = None
    """The exception, and what it means for the call."""
    refusal: GuardDenied | None = None
    is_cut_short: bool = False
    """Whether `refusal` stopped the tool midway, so that its spend stands."""
    signal: BaseException | None = None
    verification: str | None = None
    reported_usd: float | None = None
    halts: bool = False


class Result(msgspec.Struct):
    """What may be shown of a result or a failure, and what the run must note of it."""

    value: Any = None
    error: GuardError | None = None
    is_withheld: bool = False
    """Whether `value` is a message in place of the whole result."""
    shows_secret: bool = False
    flow_records: list[FlowRecord] = []
    is_cut: bool = False


class Progress(msgspec.Struct):
    """What each step has given so far. A refusal leaves the rest as they begin."""

    enforcer: Enforcer
    began_at: float
    state: Run = msgspec.field(default_factory=Run)
    vault: Vault = msgspec.field(default_factory=Vault)
    arguments: Arguments | None = None
    sql: CallSql | None = None
    with_passages: Arguments | None = None
    """The arguments with cut passages put back, which nothing but the tool is shown."""
    decision: Decision | None = None
    usd: float | None = None
    consent: Consent = Consent()
    admission: Admission | None = None
    execution: Execution = msgspec.field(default_factory=Execution)
    result: Result = msgspec.field(default_factory=Result)
    reports: list[Report] = []
    firings: list[Firing] = []
