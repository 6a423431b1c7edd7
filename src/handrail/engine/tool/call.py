"""One tool call as it moves through the pipeline, and its result."""

import inspect
import time
from collections.abc import Callable
from typing import Any

import msgspec

from handrail.audit.chain import Entry
from handrail.calls.action import Action
from handrail.calls.approvals import Grant, Request
from handrail.calls.caps import Budget
from handrail.calls.decision import Decision
from handrail.calls.flow.pages import Page
from handrail.calls.judge import Judge
from handrail.calls.roles import Targets
from handrail.calls.state import Run
from handrail.calls.tool import Tool
from handrail.content.vault import Vault
from handrail.content.verdict import Report
from handrail.engine.flow import FlowControl
from handrail.engine.providers import ApprovalProvider
from handrail.engine.runtime import Runtime
from handrail.engine.scope import Scope
from handrail.engine.text import Texts
from handrail.engine.tool.registry import Registered
from handrail.engine.turns import Turn
from handrail.errors import GuardDenied, GuardError
from handrail.policy.operations import Mode


class CallResult(msgspec.Struct):
    ok: bool
    value: Any
    error: GuardError | None
    outcome: str
    faked: bool
    entry: Entry
    decision: Decision

    def unwrap(self) -> Any:
        """The value, or the error raised."""
        if self.error:
            raise self.error
        return self.value


class Gate(msgspec.Struct):
    """What a guard brings to every call."""

    runtime: Runtime
    texts: Texts
    judge: Judge | None
    approval: ApprovalProvider | None
    approval_timeout: float
    turn_timeout: float
    flow: FlowControl | None = None


class Call(msgspec.Struct):
    gate: Gate
    scope: Scope
    tool: Tool
    given: Any
    """The arguments as they came."""
    registered: Registered | None = None
    execute: Callable[[dict[str, Any]], Any] | None = None
    """From `guard.run`. A registered tool's own function is used otherwise."""
    instance: tuple[Any, ...] = ()
    upstream: str | None = None
    is_handed_over: bool = False
    """Whether somebody else runs it. Its value is then the arguments to run it with."""
    host_asks: bool = False
    """Whether the host asks the user itself, so that no request need be queued."""
    is_resumed: bool = False
    """Whether it was approved and counted already, and runs again because the tool itself paused."""
    history: Run | None = None
    """A loop window to use in place of the run's, from a caller who can see the conversation."""

    # Filled in by the steps, in this order.
    began_at: float = msgspec.field(default_factory=time.time)
    turn: Turn | None = None
    run: Run = msgspec.field(default_factory=Run)
    mode: Mode = "enforce"
    budget: Budget = Budget({}, {})
    vault: Vault = msgspec.field(default_factory=Vault)
    arguments: dict[str, Any] | None = None
    keywords: dict[str, Any] = {}
    action: Action = None  # type: ignore[assignment]
    targets: Targets = None  # type: ignore[assignment]
    is_faked: bool = False
    reports: list[Report] = []
    content_doubts: list[str] = []
    decision: Decision | None = None
    permit: Request | Grant | None = None
    approved_by: str | None = None
    edits: dict[str, Any] | None = None
    loop_key: str | None = None
    usd: float | None = None
    admitted_at: float | None = None
    logged_arguments: tuple[Any, str] | None = None
    started_seq: int | None = None
    is_judged: bool = False
    early_refusal: GuardError | None = None
    is_taken_over: bool = False
    own_error: Exception | None = None
    """What the tool raised after a handover. Some frameworks turn that into a result."""
    has_run: bool = False
    is_suspended: bool = False
    reported_usd: float | None = None
    verification: str | None = None
    value: Any = None
    saw_secret: bool = False
    page: Page | None = None
    halts: bool = False
    inner_refusal: GuardDenied | None = None
    error: GuardError | None = None
    would_refuse: list[GuardDenied] = []
    is_abandoned: bool = False

    @property
    def is_mutation(self) -> bool:
        return self.tool.kind != "read"

    @property
    def is_coroutine(self) -> bool:
        if self.execute or self.is_handed_over or not self.registered:
            return inspect.iscoroutinefunction(self.execute)
        return self.registered.is_coroutine and not self.registered.executor

    def refuse(self, refusal: GuardDenied | None) -> None:
        """Raise it, unless the mode is only to observe."""
        if refusal and self.mode != "observe":
            raise refusal
        if refusal and all(seen.cause != refusal.cause for seen in self.would_refuse):
            self.would_refuse.append(refusal)
