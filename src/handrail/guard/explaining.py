"""The policy's decision on a call that is not made."""

from collections.abc import Mapping
from typing import Any

from handrail.calls.agents import scope_refusal
from handrail.calls.decision import Decision
from handrail.calls.tool import describe_tool
from handrail.errors import GuardDenied
from handrail.guard import checks
from handrail.guard.call import Call, Gate
from handrail.guard.registry import Registered
from handrail.guard.scope import Scope
from handrail.steps import run


def explain(
    gate: Gate, registered: Registered | None, scope: Scope, name: str, arguments: Mapping[str, Any]
) -> Decision:
    """The pipeline's own checks, without the judge or anything that depends on history."""
    policy = gate.runtime.policy
    is_capability = name in policy.known_capabilities
    if registered:
        tool = registered.tool
    else:
        tool = describe_tool(name, policy, given={"capability": name} if is_capability else None)
    call = Call(
        Gate(gate.runtime, gate.texts, None, None, 0, 0), scope, tool, arguments, registered
    )
    try:
        call.refuse(None if is_capability else scope_refusal(tool, None, None))
        run(checks.check_arguments(call))
        checks.check_class(call)
        run(checks.check_content(call))
        run(checks.check_policy(call))
    except GuardDenied as refusal:
        if call.decision is None or call.decision.effect != "deny":
            return Decision("deny", "deny", reasons=(refusal.cause,))
    return call.decision or Decision("deny", "deny")
