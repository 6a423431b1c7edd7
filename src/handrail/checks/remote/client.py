"""The client for remote checks, where no application passes one in."""

import os
from typing import Any

from handrail.checks.base import RemoteCheck
from handrail.errors import GuardError
from handrail.extras import needs
from handrail.policy import Policy


def connect(base_url: str | None = None) -> Any:
    """An OpenAI client with the key in OPENAI_API_KEY."""
    with needs("openai"):
        import openai
    if not os.environ.get("OPENAI_API_KEY"):
        fix = "Set OPENAI_API_KEY, to any value if the server at --base-url needs none."
        raise GuardError("INVALID_ARGUMENTS", "The policy's remote checks need an API key.", fix)
    if base_url and not base_url.lower().startswith(("http://", "https://")):
        fix = "Write it like http://localhost:8000/v1."
        raise GuardError("INVALID_ARGUMENTS", "--base-url is not an HTTP URL.", fix)
    return openai.OpenAI(base_url=base_url)


def client_for(policy: Policy) -> Any:
    """A client if the policy has a remote check, and None if it has not."""
    stages = filter(None, (policy.pre_flight, policy.input, policy.output))
    checks = (guardrail.check for stage in stages for guardrail in stage.guardrails)
    return connect() if any(isinstance(check, RemoteCheck) for check in checks) else None
