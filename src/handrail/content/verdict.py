"""What the rules made of some text, before anything is edited."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec

from handrail.content.plan import PlannedRule
from handrail.content.reader import Reading
from handrail.content.types import Context, Decisive, Hit
from handrail.detect import Finding
from handrail.errors import GuardError, GuardrailCheckFailedError, GuardrailTripwireError
from handrail.policy.content import Action, Stage

SEVERITY: dict[Action, int] = {"allow": 0, "log": 1, "redact": 2, "approve": 3, "block": 4}
_VALUES_IN_A_HIT = 20


class Firing(msgspec.Struct):
    """One rule's findings in one segment, and what is done about them."""

    rule: PlannedRule
    action: Action
    segment: int
    findings: list[Finding]
    fresh: bool = True
    error: str | None = None
    explained: GuardError | None = None
    """The failure itself, if it is Handrail's own and so quotes none of the text."""

    @property
    def is_injection(self) -> bool:
        """Whether the detector found an injection, and the rule does not allow it."""
        return self.action != "allow" and any(f.detector == "injection" for f in self.findings)


class Verdict(msgspec.Struct):
    stage: Stage
    readings: Sequence[Reading]
    firings: list[Firing]
    action: Action = "allow"
    refusal: Firing | None = None
    request_id: str | None = None
    cuts: dict[int, list[Finding]] = {}
    """By segment, the passages that go in place of the injections that were found in them."""
    passage_ids: list[str] = []

    def add(self, firing: Firing) -> None:
        self.firings.append(firing)
        if SEVERITY[firing.action] > SEVERITY[self.action]:
            self.action = firing.action
            if firing.action in ("approve", "block"):
                self.refusal = firing

    def decide(self, is_approved: bool) -> None:
        """A person has answered. What asked for that is now only on record, or blocks."""
        outcome: Action = "log" if is_approved else "block"
        for firing in self.firings:
            firing.action = outcome if firing.action == "approve" else firing.action
        self.reckon()

    def reckon(self) -> None:
        """Work out `action` and `refusal` again, once the firings' actions have changed."""
        firings, self.firings, self.action, self.refusal = self.firings, [], "allow", None
        for firing in firings:
            self.add(firing)

    @property
    def is_denied(self) -> bool:
        """Whether a reviewer has refused the text."""
        refusal = self.refusal
        return bool(
            refusal
            and not refusal.error
            and refusal.rule.action == "approve"
            and refusal.action == "block"
        )

    @property
    def decisive(self) -> Decisive | None:
        if self.refusal is None:
            return None
        decisive = self.refusal.rule.refusal
        if self.is_denied:
            return decisive._replace(message="A reviewer rejected this text.")
        if self.refusal.error is None:
            return decisive
        return decisive._replace(message="A content check was unable to run.")

    @property
    def categories(self) -> list[str]:
        """What was found by the rules that refused."""
        refusing = (firing for firing in self.firings if firing.action == self.action)
        return list(dict.fromkeys(f.category for firing in refusing for f in firing.findings))

    def error(self) -> GuardrailTripwireError | None:
        """The exception that reports this verdict, if it is a refusal."""
        if self.refusal is None or (decisive := self.decisive) is None:
            return None
        if self.refusal.error is not None:
            cause = f"{decisive.message} It failed with {self.refusal.error.partition(':')[0]}."
            fix = f"Repair the check in rule '{decisive.name}', or set its fail_mode to 'open'."
            if own := self.refusal.explained:
                cause, fix = own.cause, own.fix
            return GuardrailCheckFailedError(
                cause, fix, stage=self.stage, guardrail_name=decisive.name
            )
        categories = self.categories
        code = "APPROVAL_REQUIRED" if self.action == "approve" else "CONTENT_BLOCKED"
        error = GuardrailTripwireError(
            decisive.message,
            f"Rule '{decisive.name}' matched {', '.join(categories)} at {self.stage}: "
            "take that out, or change the rule.",
            stage=self.stage,
            guardrail_names=[decisive.name],
            categories=categories,
            code="APPROVAL_DENIED" if self.is_denied else code,
        )
        if self.request_id:
            error.retryable, error.details["approvalId"] = True, self.request_id
        return error


class Report(NamedTuple):
    """A verdict on its way to the observer and the log."""

    ctx: Context
    verdict: Verdict
    redactions: int = 0
    latency_ms: float = 0


def hits_of(firings: Iterable[Firing]) -> list[Hit]:
    """One hit for each rule and category."""
    hits: dict[tuple[str, str], Hit] = {}
    for firing in firings:
        rule = firing.rule
        for finding in firing.findings:
            hit = hits.get((rule.id, finding.category))
            if hit is None:
                hit = hits[rule.id, finding.category] = Hit(
                    rule.id, rule.name, "allow", finding.detector, finding.category, 0, 0, [], False
                )
                hit.tier = rule.tiers.get(finding.detector)
            if SEVERITY[firing.action] > SEVERITY[hit.action]:
                hit.action = firing.action
            if firing.error is not None:
                hit.error, hit.fail_mode = firing.error, "closed" if rule.fails_closed else "open"
            hit.count += 1
            hit.score = max(hit.score, finding.score)
            hit.fresh |= firing.fresh
            value = finding.value
            if value and len(hit.values) < _VALUES_IN_A_HIT and value not in hit.values:
                hit.values.append(value)
    return list(hits.values())
