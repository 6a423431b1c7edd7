"""Guards for measuring, which leave no trace."""

from typing import Any

from handrail.audit import MemoryLog
from handrail.guard.guard import Guard
from handrail.policy import Policy


def quiet_guard(policy: Policy, client: Any = None) -> Guard:
    """Test rows must stay out of the audit file, even one that the policy names."""
    return Guard(policy, MemoryLog(capacity=1), store="memory", guardrail_llm=client)


def without_approvals(policy: Policy) -> Policy:
    """The same findings, blocked instead: a request for approval would notify a real person."""

    def blocking(rule: Any) -> Any:
        asks = getattr(rule, "action", None) == "approve"
        return rule.model_copy(update={"action": "block"}) if asks else rule

    fields = {name: blocking(value) for name, value in policy.content}
    fields["rules"] = tuple(map(blocking, policy.content.rules))
    return policy.model_copy(update={"content": policy.content.model_copy(update=fields)})
