"""The guard."""

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, Unpack, cast, overload

from handrail.audit import AuditSink
from handrail.audit.outbox import Outbox
from handrail.calls.agents import UNNAMED_AGENT
from handrail.calls.approvals import Queue, Request, Scope, Status
from handrail.calls.decision import Decision
from handrail.calls.judge import Judge
from handrail.calls.state import Store
from handrail.content.rules import Rules
from handrail.content.vault import VaultStore
from handrail.engine.assembly import assemble
from handrail.engine.core import Engine
from handrail.engine.providers import ApprovalProvider
from handrail.engine.storage import AuditTarget
from handrail.guard.methods import ConversationMethods
from handrail.guard.session import Session
from handrail.policy import Policy, PolicySource, load_policy, recommended_policy
from handrail.policy.bundle import BundleStageName
from handrail.policy.operations import Mode
from handrail.steps import arun, run

if TYPE_CHECKING:
    from handrail.checks.base import CheckResult
    from handrail.execution import Executor, Verifier
    from handrail.server.dashboard import Dashboard

Client = TypeVar("Client")
Function = TypeVar("Function", bound=Callable[..., Any])
_Names = str | Sequence[str]


class ToolOptions(TypedDict, total=False):
    """The options of `guard.tool`. From `capability` on, they are those of the policy's `tools` block."""

    name: str | None
    executor: "Executor | None"
    verifier: "Verifier | None"
    sandboxed: bool
    capability: str | None
    restore: bool | None
    path_arg: _Names | None
    content_arg: str | None
    command_arg: str | None
    url_arg: str | None
    recipient_args: _Names | None
    sql_arg: _Names | None
    sql_dialect: str | None
    trusted: bool | _Names | None
    authority: _Names | None


class Guard(ConversationMethods):
    """Guards an agent's model calls and tool calls under one policy. Threads may share one.

    With no `policy` it uses the recommended one. State and the audit log go under `.handrail/`,
    made on first need; `store="memory"` keeps both off the disk.
    """

    def __init__(
        self,
        policy: PolicySource | None = None,
        audit: AuditTarget = None,
        *,
        store: Store | str | None = None,
        mode: Mode | None = None,
        agent_id: str = UNNAMED_AGENT,
        context: Mapping[str, Any] | None = None,
        approval: ApprovalProvider | None = None,
        approval_timeout: float = 30,
        turn_timeout: float = 60,
        judge: Judge | None = None,
        rules: Rules = (),
        vault_store: VaultStore | None = None,
        on_event: Callable[[Any], Any] | None = None,
        fingerprint: Callable[[str], str] | None = None,
        exporters: Sequence[Outbox] = (),
        guardrail_llm: Any = None,
        on_results: Callable[[Any], Any] | None = None,
    ) -> None:
        services = assemble(
            recommended_policy() if policy is None else load_policy(policy), audit, store, mode=mode,
            context=context, approval=approval, approval_timeout=approval_timeout,
            turn_timeout=turn_timeout, judge=judge, rules=rules, vault_store=vault_store, on_event=on_event,
            fingerprint=fingerprint, exporters=exporters, guardrail_llm=guardrail_llm,
            on_results=on_results,
        )  # fmt: skip
        self.engine = Engine(services, agent_id)
        self.default_session = Session(self.engine, self.engine.default)
        """Where calls outside any session count towards caps and loops."""

    @property
    def policy(self) -> Policy:
        """The policy as it was loaded."""
        return self.engine.policy

    @property
    def audit(self) -> AuditSink:
        """The audit log."""
        return self.engine.audit

    @property
    def store(self) -> Store:
        """The store of counters, approvals and placeholders."""
        return self.engine.store

    @property
    def tools(self) -> list[str]:
        """The names of the registered tools."""
        return list(self.engine.tools)

    def new_session(
        self, agent_id: str | None = None, run_id: str | None = None, *, key: str | None = None
    ) -> Session:
        """Open a session. The same agent and `run_id` resume the same run, in any process.

        A `key` names the agent that holds it.
        """
        agent = agent_id if key is None else run(self.engine.authenticate(key))
        return Session(self.engine, self.engine.conversation(agent, run_id))

    def wrap(self, client: Client, **checks: Any) -> Client:
        """Return a copy of an OpenAI, Anthropic or Gemini client, sync or async, whose calls are guarded.

        `checks` override the keys of the policy's `checks` block for this client.
        """
        from handrail.engine.model.call import ModelOptions
        from handrail.integrations.sdk.clients import wrap_client

        options = ModelOptions(self.engine.check_settings(checks))
        return wrap_client(client, partial(self.engine.client_call, options))

    def check(self, stage: BundleStageName, text: str, history: Any = None) -> "list[CheckResult]":
        """Run one stage of the bundle. A tripwire or a failed check is a result, not an error."""
        return run(self.engine.check(stage, text, history))

    async def acheck(
        self, stage: BundleStageName, text: str, history: Any = None
    ) -> "list[CheckResult]":
        """The async form of `check`."""
        return await arun(self.engine.check(stage, text, history))

    @overload
    def tool(self, function: Function, /, **options: Unpack[ToolOptions]) -> Function: ...

    @overload
    def tool(self, /, **options: Unpack[ToolOptions]) -> Callable[[Function], Function]: ...

    def tool(self, function: Function | None = None, /, **options: Unpack[ToolOptions]) -> Any:
        """Register a function, and return the wrapper to give to agents in its place."""
        given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}

        def decorate(function: Function) -> Function:
            return cast(Function, self.engine.add_tool(function, **given))

        return decorate if function is None else decorate(function)

    def explain(self, capability: str, args: Mapping[str, Any] | None = None) -> Decision:
        """Say what the policy would decide for a capability or a tool's name. Nothing runs or counts."""
        return self.engine.default.explain(capability, args or {})

    def approvals(self, status: Status | None = "pending") -> list[Request]:
        """List the requests for approval, oldest first. None lists them all."""
        found = run(self.engine.operator.look(Queue.requests))
        return [request for request in found if status in (None, request.status)]

    def approve(
        self, request_id: str, by: str, *, note: str | None = None, edits: Mapping[str, Any] | None = None,
        scope: Scope = "once", minutes: int = 15, token: str | None = None,
    ) -> Request:  # fmt: skip
        """Let the call run when it is repeated. Strong approval needs an approver's `token`."""
        return run(self.engine.operator.approve(request_id, by, note, scope, minutes, edits, token))

    def deny(self, request_id: str, by: str, *, note: str | None = None) -> Request:
        """Refuse the call, and its repeats until the request expires."""
        return run(self.engine.operator.deny(request_id, by, note))

    def dashboard(self, port: int = 8765) -> "Dashboard":
        """Serve the dashboard on loopback until it is closed, and say where on standard error."""
        from handrail.server.dashboard import Dashboard

        served = Dashboard(self.engine.operator, port=port)
        served.announce(sys.stderr)
        return served

    def halt(self, reason: str | None = "") -> None:
        """Turn the kill switch on, in every process that shares the store."""
        # An emergency stop must not fail over the type of its reason.
        run(self.engine.operator.halt(str(reason or "")))

    def resume(self) -> None:
        """Turn the kill switch off, whatever turned it on."""
        run(self.engine.operator.resume())
