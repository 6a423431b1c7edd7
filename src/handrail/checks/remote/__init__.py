"""The checks that ask a model, through any client shaped like OpenAI's."""

from handrail.checks.base import RemoteCheck
from handrail.checks.remote.hallucination import HallucinationDetection
from handrail.checks.remote.moderation import Moderation
from handrail.checks.remote.text_checks import CustomPromptCheck, Jailbreak, NsfwText, OffTopic
from handrail.checks.remote.tool_traffic import PromptInjectionDetection

__all__ = ["REMOTE_CHECKS"]

REMOTE_CHECKS: dict[str, type[RemoteCheck]] = {
    "Moderation": Moderation,
    "Jailbreak": Jailbreak,
    "NSFW Text": NsfwText,
    "Off Topic Prompts": OffTopic,
    "Custom Prompt Check": CustomPromptCheck,
    "Prompt Injection Detection": PromptInjectionDetection,
    "Hallucination Detection": HallucinationDetection,
}
