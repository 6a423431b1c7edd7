"""Handrail guards the text that goes to and from a model, and the tools that the model calls."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from handrail.errors import (
    ApprovalPending,
    GuardDenied,
    GuardError,
    GuardrailCheckFailedError,
    GuardrailTripwireError,
    PolicyError,
    ToolError,
    find_block,
)

if TYPE_CHECKING:
    from handrail.calls.action import Action
    from handrail.calls.decision import Decision
    from handrail.calls.judge import Judgement, LLMJudge
    from handrail.content import Rule, Vault
    from handrail.engine.outcomes import CallResult
    from handrail.engine.providers import Approval, CLIApproval
    from handrail.engine.tool.executing import is_control_flow_signal
    from handrail.guard.guard import Guard
    from handrail.guard.session import Session
    from handrail.integrations.loop import (
        arun_agent_loop,
        decode_stream_event,
        encode_stream_event,
        run_agent_loop,
    )
    from handrail.policy import Policy, load_policy

# Loaded on first use, so that `handrail.detect` alone brings in no store or pipeline.
_HOMES = {
    "Action": "calls.action",
    "Approval": "engine.providers",
    "CLIApproval": "engine.providers",
    "CallResult": "engine.outcomes",
    "Decision": "calls.decision",
    "Guard": "guard.guard",
    "Judgement": "calls.judge",
    "LLMJudge": "calls.judge",
    "Policy": "policy",
    "Rule": "content",
    "Session": "guard.session",
    "Vault": "content",
    "load_policy": "policy",
    "arun_agent_loop": "integrations.loop",
    "run_agent_loop": "integrations.loop",
    "decode_stream_event": "integrations.loop",
    "encode_stream_event": "integrations.loop",
    "is_control_flow_signal": "engine.tool.executing",
}
_PACKAGES = ("audit", "checks", "content", "detect", "execution", "store", "wire")

__all__ = [
    "Action",
    "Approval",
    "ApprovalPending",
    "CLIApproval",
    "CallResult",
    "Decision",
    "Guard",
    "GuardDenied",
    "GuardError",
    "GuardrailCheckFailedError",
    "GuardrailTripwireError",
    "Judgement",
    "LLMJudge",
    "Policy",
    "PolicyError",
    "Rule",
    "Session",
    "ToolError",
    "Vault",
    "arun_agent_loop",
    "decode_stream_event",
    "encode_stream_event",
    "find_block",
    "is_control_flow_signal",
    "load_policy",
    "run_agent_loop",
]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"handrail.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'handrail' has no attribute '{name}'")
    return getattr(import_module(f"handrail.{_HOMES[name]}"), name)
