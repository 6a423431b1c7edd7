"""Content rules, and the policy's shorthands written out as rules."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any

from pydantic import ValidationError

from handrail import detect
from handrail.content.types import Context
from handrail.policy.content import Content, ContentRule
from handrail.policy.problems import describe, policy_error

RuleList = Iterable[ContentRule | Mapping[str, Any]]
Rules = RuleList | Callable[[Context], RuleList | Awaitable[RuleList]]
"""A list, or a function that is asked for one at every scan."""


class Rule(ContentRule):
    """A content rule made in code. It takes the keys of a rule in a policy, and `when`."""

    def __init__(self, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            problems = describe(error, ContentRule, lambda path: None)
            raise policy_error(f"Rule {fields.get('id', '')}".strip(), problems) from None


def as_rules(rules: RuleList) -> list[ContentRule]:
    return [rule if isinstance(rule, ContentRule) else Rule(**rule) for rule in rules]


def policy_rules(content: Content) -> list[ContentRule]:
    rules = list(content.rules)

    def add(detector: detect.Detector, shorthand: Any, **fields: Any) -> None:
        fields = {"stages": getattr(shorthand, "stages", "tool_description"), **fields}
        rules.append(
            ContentRule(id=detector.name, action=shorthand.action, detectors=[detector], **fields)  # type: ignore[arg-type]
        )

    if pii := content.pii:
        add(detect.PiiDetector(pii.types), pii, options={"restore": pii.restore})
    if names := content.names:
        add(names.detector(), names, options={"restore": names.restore})
    if secrets := content.secrets:
        add(detect.SecretDetector(secrets.types), secrets)
    if injection := content.injection:
        sources = {"sources": ["user", "tool"]}
        add(injection.detector(), injection, match=sources)
    if poisoning := content.tool_poisoning:
        add(poisoning.detector(), poisoning)
    return rules


def policy_tiers(content: Content) -> dict[str, str]:
    """Which tier each of the policy's injection detectors runs on."""
    shorthands = (own.detector() for own in (content.injection, content.tool_poisoning) if own)
    in_rules = (detector for rule in content.rules if rule.enabled for detector in rule.detectors)
    return tiers_of([*shorthands, *in_rules])


def tiers_of(detectors: Iterable[object]) -> dict[str, str]:
    """By the name of each kind of injection detector here, its tier, or both if some differ."""
    tiers = defaultdict(set)
    for detector in detectors:
        if isinstance(detector, detect.InjectionDetector):
            tiers[detector.name].add(detector.tier)
    return {name: ", ".join(sorted(own)) for name, own in tiers.items()}
