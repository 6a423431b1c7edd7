"""The policy's decision on a call that is not made."""

from collections.abc import Mapping
from typing import Any

from handrail.calls.agents import identify, scope_refusal
from handrail.calls.caps import Budget
from handrail.calls.decision import Decision
from handrail.calls.tool import describe_tool
from handrail.engine.scope import Scope
from handrail.engine.tool import checks
from handrail.engine.tool.approving import with_listing
from handrail.engine.tool.call import Call, Gate
from handrail.engine.tool.registry import Registered
from handrail.errors import GuardDenied
from handrail.steps import run


def explain(
    gate: Gate, registered: Registered | None, scope: Scope, name: str, arguments: Mapping[str, Any]
) -> Decision:
    policy = gate.runtime.policy
    is_capability = name in policy.known_capabilities
    if registered:
        tool = registered.tool
    else:
        tool = describe_tool(name, policy, given={"capability": name} if is_capability else None)
    return judge_alone(Call(gate, scope, tool, arguments, registered), by_name=not is_capability)


def judge_alone(call: Call, by_name: bool = True) -> Decision:
    """The pipeline's own checks, without the judge or anything that depends on history."""
    runtime = call.gate.runtime
    call.gate = Gate(runtime, call.gate.texts, None, None, 0, 0)
    try:
        listed = any(agent.name == call.scope.id.agent for agent in runtime.policy.agents)
        agent = identify(call.scope.id.agent, runtime.policy, None) if listed else None
        call.budget = Budget.of(runtime.policy.caps, agent)
        call.refuse(scope_refusal(call.tool, agent, call.upstream) if by_name else None)
        run(checks.check_arguments(call))
        checks.check_class(call)
        run(checks.check_content(call))
        run(checks.check_policy(call))
    except GuardDenied as refusal:
        if call.decision is None or call.decision.effect != "deny":
            return Decision("deny", "deny", reasons=(refusal.cause,))
    decision = call.decision or Decision("deny", "deny")
    return with_listing(decision, call.tool) if by_name else decision
