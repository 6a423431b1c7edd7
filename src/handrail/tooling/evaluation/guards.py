"""Guards for measuring, which leave no trace."""

import os
from typing import Any

from handrail.audit import MemoryLog
from handrail.errors import GuardError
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


def connect(base_url: str | None) -> Any:
    cause = "The policy's remote checks need"
    try:
        import openai
    except ImportError:
        fix = "Run: pip install 'handrail[openai]'"
        raise GuardError("INVALID_ARGUMENTS", f"{cause} the openai package.", fix) from None
    if not os.environ.get("OPENAI_API_KEY"):
        fix = "Set OPENAI_API_KEY, to any value if the server at --base-url needs none."
        raise GuardError("INVALID_ARGUMENTS", f"{cause} an API key.", fix)
    if base_url and not base_url.lower().startswith(("http://", "https://")):
        fix = "Write it like http://localhost:8000/v1."
        raise GuardError("INVALID_ARGUMENTS", "--base-url is not an HTTP URL.", fix)
    return openai.OpenAI(base_url=base_url)
