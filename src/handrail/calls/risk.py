"""What was found out about a call, and the decision that it adds up to."""

from typing import Any

import msgspec

from handrail.calls.decision import STRICTNESS, Decision
from handrail.calls.sensitive import SECRET_KINDS
from handrail.policy.capabilities import Effect, RiskThresholds


class Assessment(msgspec.Struct):
    thresholds: RiskThresholds
    is_strict: bool
    """Whether the whole score meets the thresholds, rather than only its floors."""
    baseline: int
    is_scored: bool
    is_outbound: bool
    sensitive: dict[str, str]
    arguments: dict[str, Any]
    recipients: tuple[str, ...]
    """The names of the arguments that hold recipients."""
    in_production: bool

    policy_result: Effect = "allow"
    rule_reasons: list[str] = []
    matched: list[int] = []
    accepted_risk: int = 100
    """The highest score that every matching rule accepts without asking; -1 if one says nothing."""
    hard_denials: list[str] = []
    floors: list[tuple[int, str]] = []
    doubts: list[str] = []
    """Reasons to ask that no score can outweigh."""
    notes: list[str] = []

    def rule(self, effect: Effect, reason: str) -> None:
        """The strictest verdict wins, and only its reasons are kept."""
        if STRICTNESS[effect] > STRICTNESS[self.policy_result]:
            self.policy_result, self.rule_reasons = effect, []
        if effect == self.policy_result and reason not in self.rule_reasons:
            self.rule_reasons.append(reason)

    def accept_up_to(self, max_risk: int | None) -> None:
        self.accepted_risk = min(self.accepted_risk, -1 if max_risk is None else max_risk)

    def decide(self, saw_secret: bool = False, denials: int = 0) -> Decision:
        """`saw_secret` and `denials` are the session's history."""
        result, matched = self.policy_result, tuple(dict.fromkeys(self.matched))
        if hard := self.hard_denials + self._exfiltration(saw_secret):
            reasons = tuple(dict.fromkeys(hard))
            return Decision(
                "deny", result, 100, reasons, is_hard_denial=True, matched_rules=matched
            )

        floors, additions = self.floors, self._additions(denials)
        floor = max(floors)[0] if floors else 0
        score = min(max(self.baseline, floor) + sum(points for points, _ in additions), 100)
        if "database_url" in self.sensitive and "production" in str(self.arguments).lower():
            floors = [*floors, (80, "The arguments hold a production database's URL.")]
            floor, score = max(floor, 80), max(score, 80)
        acting = score if self.is_strict else floor
        effect = "ask" if self.doubts and result == "allow" else result
        is_risky = acting >= self.thresholds.ask and acting > self.accepted_risk
        if is_risky and effect != "deny":
            effect = "deny" if acting >= self.thresholds.deny else "ask"
        because = [*(self.rule_reasons if effect == result else ()), *self.doubts]
        if is_risky and result != "deny":
            because.append(
                f"The risk score is {score}; {self.thresholds.ask} or more is not automatic."
            )
        because += [reason for _, reason in (*floors, *additions)] + self.notes
        strong = effect == "ask" and is_risky and acting >= self.thresholds.strong
        return Decision(
            effect, result, score, tuple(dict.fromkeys(because)), strong, False, matched
        )

    def _exfiltration(self, saw_secret: bool) -> list[str]:
        if not self.is_outbound:
            return []
        holders = {name for kind, name in self.sensitive.items() if kind in SECRET_KINDS}
        reasons = [f"Argument '{name}' would carry a secret out." for name in sorted(holders)]
        if saw_secret:
            reasons.append(
                "A secret reached the model earlier in this session, so nothing may go out."
            )
        return reasons

    def _additions(self, denials: int) -> list[tuple[int, str]]:
        if not self.is_scored:
            return []
        additions, kinds = [], self.sensitive.keys()
        if not SECRET_KINDS.isdisjoint(kinds):
            additions.append((20, "The arguments hold a secret."))
        if self.is_outbound and kinds & {"credit_card", "ssn", "iban"}:
            additions.append((30, "It sends out a card, social security or account number."))
        elif self.is_outbound and kinds & {"email", "phone"}:
            additions.append((10, "It sends out an e-mail address or a phone number."))
        if self.in_production:
            additions.append((15, "This is production."))
        if denials >= 3:
            additions.append((10, "Three or more calls were denied earlier in this session."))
        return additions
