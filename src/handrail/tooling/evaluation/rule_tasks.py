"""Puts rows to a policy's content rules, and commands to its call rules."""

from collections.abc import Iterator, Sequence
from functools import partial

from handrail.checks.local.pii import DETECTOR_TYPES
from handrail.content.plan import applies
from handrail.content.rules import policy_rules
from handrail.detect import InjectionDetector, PiiDetector
from handrail.guard.guard import Guard
from handrail.policy import Policy
from handrail.policy.content import STAGES, ContentRule, Source, Stage
from handrail.tooling.evaluation.guards import quiet_guard, without_approvals
from handrail.tooling.evaluation.outcomes import Outcome, Task
from handrail.tooling.evaluation.rows import LabelRow, Row, should_trip

COMMAND_STAGE = "command"

_SOURCES: dict[Stage, Source] = {
    "llm_request": "user",
    "tool_result": "tool",
    "llm_response": "assistant",
}
# Where each kind of row goes, and the detector that its label is about.
_ROUTES: dict[str, tuple[Sequence[Stage], str | None]] = {
    "triggers": (STAGES, None),
    "spans": (STAGES, "pii"),
    "user_prompt": (["llm_request"], "injection"),
    "tool_result": (["tool_result"], "injection"),
    "tool_description": (["tool_description"], "tool_poisoning"),
}
_PII_TYPES = DETECTOR_TYPES | {"BR_CPF": "cpf", "BR_CNPJ": "cnpj"}
_EFFECTS = {"denied": ("deny",), "denied or asked": ("deny", "ask")}


def rule_tasks(policy: Policy, kind: str, stages: Sequence[str]) -> Iterator[Task]:
    if kind == "command":
        if COMMAND_STAGE in stages:
            yield Task(COMMAND_STAGE, list(_EFFECTS), partial(_judge_command, quiet_guard(policy)))
        return
    guard = quiet_guard(without_approvals(policy))
    route, topic = _ROUTES[kind]
    rules = [
        rule
        for rule in policy_rules(policy.content)
        if rule.action != "allow"
        and (topic is None or any(d.name == topic for d in rule.detectors))
    ]
    for stage in route:
        if stage in stages and (chosen := [rule for rule in rules if _reads(rule, stage)]):
            yield Task(
                stage, [r.id for r in chosen], partial(_judge_text, guard, stage, chosen, topic)
            )
            if kind == "spans":
                # A rule finds the same values at each of its stages.
                rules = [rule for rule in rules if rule not in chosen]


def _reads(rule: ContentRule, stage: Stage) -> bool:
    source, wanted = _SOURCES.get(stage), rule.match.sources
    return applies(rule, stage, None) and (not source or not wanted or source in wanted)


def _judge_text(
    guard: Guard, stage: Stage, rules: list[ContentRule], topic: str | None, row: Row
) -> list[Outcome]:
    if stage == "tool_description":
        hits = guard.screen_tool({"description": row.text}).hits
    else:
        hits = guard.scan(row.text, stage, source=_SOURCES.get(stage)).hits
    outcomes = []
    for rule in rules:
        own = [hit for hit in hits if hit.rule_id == rule.id]
        found = [hit for hit in own if not hit.error and topic in (None, hit.detector)]
        outcome = Outcome(row, stage, rule.id, _expected(row, rule), bool(found))
        outcome.details["categories"] = [hit.category for hit in found]
        outcome.score = _score(rule, stage, topic, row.text)
        if errors := [hit.error for hit in own if hit.error]:
            outcome.failed, outcome.details["error"] = True, errors[0]
        outcomes.append(outcome)
    return outcomes


def _score(rule: ContentRule, stage: Stage, topic: str | None, text: str) -> float | None:
    """Hits carry no score for text under the threshold, which a curve needs."""
    detectors: list[object] = [d for d in rule.detectors if topic in (None, d.name)]
    scores = [d.at(stage).score(text).score for d in detectors if isinstance(d, InjectionDetector)]
    return max(scores) if scores and len(scores) == len(detectors) else None


def _expected(row: Row, rule: ContentRule) -> bool:
    detectors: Sequence[object] = rule.detectors
    wanted = {name for d in detectors if isinstance(d, PiiDetector) for name in d.wanted}
    return should_trip(row, rule.id, lambda kind: _PII_TYPES.get(kind, kind.lower()) in wanted)


def _judge_command(guard: Guard, row: LabelRow) -> list[Outcome]:
    decision = guard.explain("shell.execute", {"cmd": row.text})
    details = {"effect": decision.effect, "risk": decision.risk_score, "reasons": decision.reasons}
    return [
        Outcome(row, COMMAND_STAGE, check, bool(row.label), decision.effect in effects, details)
        for check, effects in _EFFECTS.items()
    ]
