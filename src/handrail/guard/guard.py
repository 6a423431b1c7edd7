"""The guard."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, cast, get_args, overload

from handrail.audit import AuditSink, LoggingExporter
from handrail.audit.outbox import Outbox
from handrail.calls import agents
from handrail.calls import approvals as queue
from handrail.calls.approvals import Request
from handrail.calls.arguments import json_arguments
from handrail.calls.decision import Decision
from handrail.calls.judge import Judge
from handrail.calls.state import Rows, Store
from handrail.content.events import Reporter
from handrail.content.rules import Rules
from handrail.content.scanning import Engine
from handrail.content.vault import VaultStore
from handrail.engine import operator
from handrail.engine.flow import FlowControl
from handrail.engine.providers import ApprovalProvider
from handrail.engine.runtime import AuditTarget, Runtime
from handrail.engine.scope import Scope, current
from handrail.engine.text import Texts
from handrail.engine.tool import own_function
from handrail.engine.tool.approving import ask_about_content
from handrail.engine.tool.call import Gate
from handrail.engine.tool.dispatch import Dispatcher, afinish, finish
from handrail.engine.tool.explaining import explain
from handrail.engine.tool.registry import make_wrapper, register
from handrail.errors import PolicyError
from handrail.guard.session import Session
from handrail.guard.surface import Surface
from handrail.policy import Policy, PolicySource, load_policy, recommended_policy
from handrail.policy.bundle import BundleStageName
from handrail.policy.operations import Mode
from handrail.steps import Steps, arun, run

if TYPE_CHECKING:
    from handrail.checks.base import CheckResult
    from handrail.checks.bundle import Bundle
    from handrail.execution import Executor, Verifier
    from handrail.server.dashboard import Dashboard

Client = TypeVar("Client")
Function = TypeVar("Function", bound=Callable[..., Any])


def _exporters(policy: Policy) -> Iterator[Any]:
    if policy.telemetry.logging:
        yield LoggingExporter()
    if policy.telemetry.opentelemetry:
        from handrail.engine.telemetry import OpenTelemetry

        yield OpenTelemetry()


class Guard(Surface):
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
        agent_id: str = agents.UNNAMED_AGENT,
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
        loaded = recommended_policy() if policy is None else load_policy(policy)
        runtime = Runtime(
            loaded, audit, store, mode, context or {}, on_event, [*exporters, *_exporters(loaded)]
        )
        restorable = ("llm_request", "tool_result")
        engine = Engine(loaded.content, rules, restorable, partial(ask_about_content, runtime))
        reporter = Reporter(on_event, fingerprint) if on_event else None
        vaults = runtime.default_vaults() if vault_store is None else vault_store
        self._gate = Gate(
            runtime,
            Texts(runtime, engine, vaults, reporter),
            judge,
            approval,
            approval_timeout,
            turn_timeout,
            FlowControl(runtime, loaded.flow) if loaded.flow else None,
        )
        self._dispatcher = Dispatcher(self._gate)
        self._bundle: Bundle | None = None
        if loaded.pre_flight or loaded.input or loaded.output:
            from handrail.checks import bundle

            self._bundle = bundle.Bundle(loaded, guardrail_llm, runtime.fields, on_results)
        self._default = self._dispatcher.default_scope(agent_id)
        self.default_session = Session(self._dispatcher, self._default)
        """Where calls outside any session count towards caps and loops."""

    def _scope(self) -> Scope:
        return current(self._gate) or self._default

    @property
    def policy(self) -> Policy:
        return self._gate.runtime.policy

    @property
    def audit(self) -> AuditSink:
        return self._gate.runtime.audit

    @property
    def store(self) -> Store:
        return self._gate.runtime.store

    @property
    def tools(self) -> list[str]:
        """The names of the registered tools."""
        return list(self._dispatcher.registry)

    def new_session(
        self, agent_id: str | None = None, run_id: str | None = None, *, key: str | None = None
    ) -> Session:
        """The same agent and `run_id` resume the same run. A `key` names the agent that holds it."""
        if key is not None:
            agent_id = run(
                self._gate.runtime.read(lambda rows: agents.authenticate(rows, self.policy, key))
            )
        return Session(
            self._dispatcher, self._dispatcher.scope(agent_id or self._default.id.agent, run_id)
        )

    def wrap(self, client: Client, **checks: Any) -> Client:
        """A copy of an OpenAI, Anthropic or Gemini client, sync or async, whose calls are guarded.

        `checks` override the keys of the policy's `checks` block for this client.
        """
        from handrail.engine.model.starting import ModelCalls
        from handrail.integrations.sdk.clients import wrap_client

        return wrap_client(
            client, ModelCalls(self._dispatcher, self._scope, self._bundle, checks).begin
        )

    def check(self, stage: BundleStageName, text: str, history: Any = None) -> "list[CheckResult]":
        """Run one stage of the bundle. A tripwire or a failed check is a result, not an error."""
        return run(self._check(stage, text, history))

    async def acheck(
        self, stage: BundleStageName, text: str, history: Any = None
    ) -> "list[CheckResult]":
        return await arun(self._check(stage, text, history))

    def _check(self, stage: BundleStageName, text: str, history: Any) -> "Steps[list[CheckResult]]":
        from handrail.checks.conversation import to_guardrail_conversation
        from handrail.checks.stage import Reading

        if stage not in get_args(BundleStageName):
            raise PolicyError(
                f"A bundle has no stage {stage!r}.", "Use pre_flight, input or output."
            )
        if self._bundle is None:
            return []
        self._bundle.require_client(stage)
        reading = Reading(text, to_guardrail_conversation(history or ()))
        return (yield from self._bundle.results(stage, reading, self.policy.checks))

    @overload
    def tool(self, function: Function, /, **options: Any) -> Function: ...

    @overload
    def tool(self, /, **options: Any) -> Callable[[Function], Function]: ...

    def tool(
        self,
        function: Function | None = None,
        /,
        *,
        name: str | None = None,
        executor: "Executor | None" = None,
        verifier: "Verifier | None" = None,
        sandboxed: bool = False,
        **facts: Any,
    ) -> Any:
        """Register a function, and return the wrapper to give to agents in its place.

        `facts` are those of the policy's `tools` block: `capability`, `restore`, `path_arg`,
        `content_arg`, `command_arg`, `url_arg`, `recipient_args`, `trusted` and `authority`.
        """
        dispatcher = self._dispatcher

        def decorate(function: Function) -> Function:
            own_name = name or function.__name__
            if own_name in dispatcher.registry:
                raise ValueError(
                    f"A tool called '{own_name}' is already registered. Pass another name=."
                )
            given = {key: value for key, value in facts.items() if value is not None}
            registered = register(
                function, own_name, self.policy, given, executor, verifier, sandboxed
            )
            dispatcher.registry[own_name] = registered

            def call(arguments: dict[str, Any], instance: tuple[Any, ...]) -> Any:
                if admitted := own_function.take_over(registered, arguments):
                    return own_function.run_own(admitted, registered, instance)
                return finish(
                    dispatcher.named(self._scope(), own_name, arguments, instance)
                ).unwrap()

            async def acall(arguments: dict[str, Any], instance: tuple[Any, ...]) -> Any:
                if admitted := own_function.take_over(registered, arguments):
                    return await own_function.arun_own(admitted, registered, instance)
                return (
                    await afinish(dispatcher.named(self._scope(), own_name, arguments, instance))
                ).unwrap()

            return cast(Function, make_wrapper(registered, call, acall))

        return decorate if function is None else decorate(function)

    def explain(self, capability: str, args: Mapping[str, Any] | None = None) -> Decision:
        """What the policy would decide for a capability or a tool's name. Nothing runs or counts."""
        return explain(
            self._gate,
            self._dispatcher.registry.get(capability),
            self._default,
            capability,
            args or {},
        )

    def approvals(self, status: queue.Status | None = "pending") -> list[Request]:
        """Requests for approval, oldest first. None lists them all."""
        found = run(self._gate.runtime.read(lambda rows: queue.requests(rows, time.time())))
        return [request for request in found if status in (None, request.status)]

    def approve(
        self,
        request_id: str,
        by: str,
        *,
        note: str | None = None,
        edits: Mapping[str, Any] | None = None,
        scope: queue.Scope = "once",
        minutes: int = 15,
        token: str | None = None,
    ) -> Request:
        """Let the call run when it is repeated. Strong approval needs an approver's `token`."""
        changes = json_arguments(edits or {})

        def decision(rows: Rows, now: float) -> Request:
            return queue.approve(rows, request_id, now, by, note, scope, minutes, changes, token)

        return run(operator.decide(self._gate.runtime, decision, scope))

    def deny(self, request_id: str, by: str, *, note: str | None = None) -> Request:
        """Refuse the call, and its repeats until the request expires."""
        runtime = self._gate.runtime
        return run(
            operator.decide(runtime, lambda rows, now: queue.deny(rows, request_id, now, by, note))
        )

    def dashboard(self, port: int = 8765) -> "Dashboard":
        """Serve the dashboard on loopback until it is closed, and say where on standard error."""
        from handrail.server.dashboard import Dashboard

        served = Dashboard(self._gate.runtime, port=port)
        served.announce(sys.stderr)
        return served

    def halt(self, reason: str | None = "") -> None:
        """Refuse every tool call, in every process that shares the store."""
        # An emergency stop must not fail over the type of its reason.
        run(operator.halt(self._gate.runtime, str(reason or "")))

    def resume(self) -> None:
        """Turn the kill switch off, whatever turned it on."""
        run(operator.resume(self._gate.runtime))
