"""The rules that apply to one stage and tool, laid out for running."""

from collections.abc import Callable, Iterable
from copy import copy
from functools import lru_cache
from typing import Any, cast

import msgspec
from msgspec.structs import replace

from handrail.content.exemptions import Exemptions
from handrail.content.reader import Reader
from handrail.content.rules import tiers_of
from handrail.content.types import Context, Cut, Decisive
from handrail.detect import CustomDetector, Detector
from handrail.detect.detector import LocalDetector
from handrail.detect.models.detector import ModelDetector
from handrail.policy.base import NamePatterns
from handrail.policy.content import Action, ContentRule, Messages, Stage
from handrail.steps import Steps

INJECTIONS = ("injection", "tool_poisoning")
"""The detectors whose findings are orders, where others' are values."""
_TOOL_STAGES = ("tool_result", "tool_args", "tool_description")


Ask = Callable[[Context, list[str], list[str]], Steps[str | bool]]
"""Given texts and reasons, the id of the request that they wait on, or whether it was approved."""
Keep = Callable[[Context, list[Cut], str | None], Steps[list[str | None]]]
"""Given passages and the file that they are from, the id of each, or None if it is released."""


class PlannedRule(msgspec.Struct, eq=False):
    id: str
    name: str
    action: Action
    refusal: Decisive
    fails_closed: bool
    restorable: bool
    sources: tuple[str, ...] | None
    when: Callable[[Any], Any] | None
    detectors: tuple[Detector, ...]
    local: list[int]
    """Where this rule's local detectors are in a `Reading`."""
    custom: list[CustomDetector | ModelDetector]
    """Those that may have to be waited for."""
    tiers: dict[str, str]

    @property
    def cuts_passages(self) -> bool:
        return self.action == "redact" and any(own.name in INJECTIONS for own in self.detectors)


class Plan:
    def __init__(
        self,
        rules: Iterable[ContentRule],
        stage: Stage,
        messages: Messages,
        exemptions: Exemptions | None,
        restorable: bool,
        ask: Ask | None = None,
        keep: Keep | None = None,
    ) -> None:
        self.ask, self.keep = ask, keep
        self.stage = stage
        self.restorable = restorable
        self.exemptions = exemptions
        self.rules: list[PlannedRule] = []
        local: dict[LocalDetector, int] = {}
        for rule in sorted(rules, key=lambda rule: (rule.priority, rule.name or rule.id)):
            listed = cast(tuple[Detector, ...], rule.detectors)
            detectors = tuple(dict.fromkeys(detector.at(stage) for detector in listed))
            default = getattr(messages, "approval_message" if rule.action == "approve" else stage)
            name, options = rule.name or rule.id, rule.options
            planned = PlannedRule(
                id=rule.id,
                name=name,
                action=rule.action,
                refusal=Decisive(rule.id, name, options.message or default),
                fails_closed=options.fail_mode == "closed"
                or (options.fail_mode is None and rule.action != "log"),
                restorable=restorable and options.restore,
                sources=rule.match.sources,
                when=rule.when,
                detectors=detectors,
                local=_places(detectors, local),
                custom=[d for d in detectors if isinstance(d, CustomDetector | ModelDetector)],
                tiers=tiers_of(detectors),
            )
            self.rules.append(planned)
        self.reader = _reader(tuple(local), exemptions)
        self.needs_findings = all(
            rule.local and not (rule.custom or rule.when) for rule in self.rules
        )
        """Whether no rule can fire unless a local detector finds something."""

    def with_rules(self, rules: list[PlannedRule]) -> "Plan":
        """The same plan for some of its rules, or for changed copies of them."""
        narrowed = copy(self)
        narrowed.rules = rules
        if self.reader.is_slow:
            # The slow detector may belong to a rule that was left out.
            local: dict[LocalDetector, int] = {}
            narrowed.rules = [replace(own, local=_places(own.detectors, local)) for own in rules]
            narrowed.reader = _reader(tuple(local), self.exemptions)
        return narrowed


def _places(detectors: Iterable[Detector], local: dict[LocalDetector, int]) -> list[int]:
    """Where the local ones among `detectors` are in `local`, which gains those that are new."""
    return [local.setdefault(d, len(local)) for d in detectors if isinstance(d, LocalDetector)]


@lru_cache(maxsize=32)
def _reader(detectors: tuple[LocalDetector, ...], exemptions: Exemptions | None) -> Reader:
    # Shared, so that plans made afresh for every scan still remember history.
    return Reader(detectors, exemptions)


def applies(rule: ContentRule, stage: Stage, tool: str | None) -> bool:
    if not (rule.enabled and stage in rule.stages):
        return False
    if not rule.detectors and rule.action in ("log", "redact"):
        return False
    if rule.match.tools is None:
        return True
    return stage in _TOOL_STAGES and tool is not None and tool in NamePatterns(rule.match.tools)
