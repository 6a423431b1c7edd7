"""The checks of an OpenAI Guardrails bundle."""

from handrail.checks.base import CheckResult
from handrail.checks.catalog import register_check
from handrail.checks.conversation import (
    extract_content_text,
    extract_prompt_text,
    to_guardrail_conversation,
)

__all__ = [
    "CheckResult",
    "extract_content_text",
    "extract_prompt_text",
    "register_check",
    "to_guardrail_conversation",
]
