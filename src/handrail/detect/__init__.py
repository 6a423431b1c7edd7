"""Text to findings. Nothing here needs a policy, a store or a network."""

from collections.abc import Iterable
from typing import Literal

from handrail.detect.custom import CustomDetector
from handrail.detect.detector import Detector
from handrail.detect.finding import Finding
from handrail.detect.keywords import KeywordDetector
from handrail.detect.models.encoder import TierChoice
from handrail.detect.pii import PiiDetector
from handrail.detect.regex import RegexDetector
from handrail.detect.scoring import InjectionDetector, PoisoningDetector, Score
from handrail.detect.secrets import SecretDetector
from handrail.detect.tool_text import tool_text
from handrail.detect.validators import (
    card_brand,
    entropy,
    is_luhn_valid,
    is_valid_cnpj,
    is_valid_cpf,
    is_valid_iban,
    is_valid_ssn,
)

__all__ = [
    "CustomDetector",
    "Detector",
    "Finding",
    "InjectionDetector",
    "KeywordDetector",
    "PiiDetector",
    "PoisoningDetector",
    "RegexDetector",
    "Score",
    "SecretDetector",
    "card_brand",
    "detect_keywords",
    "detect_pii",
    "detect_regex",
    "detect_secrets",
    "entropy",
    "is_luhn_valid",
    "is_valid_cnpj",
    "is_valid_cpf",
    "is_valid_iban",
    "is_valid_ssn",
    "score_injection",
    "score_tool_text",
    "tool_text",
]


def detect_pii(text: str, types: Iterable[str] | None = None) -> list[Finding]:
    """Personal data of these types (all by default), as categories `pii.<type>`."""
    return PiiDetector(types)(text)


def detect_secrets(text: str, types: Iterable[str] | None = None) -> list[Finding]:
    """Secrets of these types (all by default), as categories `secret.<type>`."""
    return SecretDetector(types)(text)


def detect_regex(text: str, patterns: Iterable[str], label: str = "custom") -> list[Finding]:
    """Matches of RE2 patterns, as category `regex.<label>`."""
    return RegexDetector(patterns, label)(text)


def detect_keywords(text: str, words: Iterable[str], label: str = "keywords") -> list[Finding]:
    """Whole words or phrases, ignoring case and accents, as category `keywords.<label>`."""
    return KeywordDetector(words, label)(text)


def score_injection(
    text: str,
    threshold: float = 0.5,
    source: Literal["user", "tool"] = "user",
    tier: TierChoice = "auto",
) -> Score:
    """How strongly the text reads as a prompt injection, from 0 to 1.

    Give `source="tool"` for a tool's result, where an order for the reader is itself evidence.
    """
    return InjectionDetector(threshold, source, tier).score(text)


def score_tool_text(text: str, threshold: float = 0.5, tier: TierChoice = "auto") -> Score:
    """How strongly a tool's text (see `tool_text`) reads as poisoned, from 0 to 1."""
    return PoisoningDetector(threshold, tier).score(text)
