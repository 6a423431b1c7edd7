"""Puts a guard's services together, from its policy and the options that were given in code."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from handrail.audit import LoggingExporter
from handrail.audit.outbox import Outbox
from handrail.calls.judge import Judge
from handrail.calls.state import Store
from handrail.content.events import Reporter
from handrail.content.rules import Rules
from handrail.content.scanning import RuleSet
from handrail.content.vault import VaultStore
from handrail.engine.asking import ask_about_content
from handrail.engine.flow import FlowControl
from handrail.engine.operator import Operator
from handrail.engine.passages import PassageKeeper
from handrail.engine.providers import ApprovalProvider
from handrail.engine.runtime import Runtime
from handrail.engine.screening import Screener
from handrail.engine.services import Services
from handrail.engine.storage import AuditTarget
from handrail.engine.vaults import VaultKeeper
from handrail.policy import Policy
from handrail.policy.operations import Mode

_RESTORABLE_STAGES = ("llm_request", "tool_result")


def assemble(
    policy: Policy, audit: AuditTarget, store: Store | str | None, *, mode: Mode | None = None,
    context: Mapping[str, Any] | None = None, approval: ApprovalProvider | None = None,
    approval_timeout: float = 0, turn_timeout: float = 0, judge: Judge | None = None, rules: Rules = (),
    vault_store: VaultStore | None = None, on_event: Callable[[Any], Any] | None = None,
    fingerprint: Callable[[str], str] | None = None, exporters: Sequence[Outbox] = (),
    guardrail_llm: Any = None, on_results: Callable[[Any], Any] | None = None,
) -> Services:  # fmt: skip
    """The options are those of `Guard`."""
    outputs: list[Any] = [*exporters, *([LoggingExporter()] if policy.telemetry.logging else ())]
    if policy.telemetry.opentelemetry:
        from handrail.engine.telemetry import OpenTelemetry

        outputs.append(OpenTelemetry())
    runtime = Runtime(policy, audit, store, mode, context, on_event, outputs)
    passages, ask = PassageKeeper(runtime), partial(ask_about_content, runtime)
    rule_set = RuleSet(policy.content, rules, _RESTORABLE_STAGES, ask, passages.keep)
    vaults, bundle = VaultKeeper(runtime, vault_store), None
    reporter = Reporter(on_event, fingerprint) if on_event else None
    if policy.pre_flight or policy.input or policy.output:
        from handrail.checks.bundle import Bundle

        bundle = Bundle(policy, guardrail_llm, runtime.fields, on_results)
    return Services(
        runtime, Operator(runtime), Screener(runtime, rule_set, vaults, reporter), vaults, passages,
        FlowControl(runtime, policy.flow) if policy.flow else None,
        bundle, judge, approval, approval_timeout, turn_timeout,
    )  # fmt: skip
