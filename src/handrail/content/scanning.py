"""Chooses the rules for a scan, judges the text and edits it."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from time import perf_counter
from typing import Any

from msgspec.structs import replace

from handrail.content.echoes import echoes_of
from handrail.content.exemptions import Exemptions
from handrail.content.judge import judge
from handrail.content.masking import policy_reader
from handrail.content.plan import Ask, Keep, Plan, applies
from handrail.content.redaction import marked_by_segment, redact, typed_placeholders
from handrail.content.repeats import mark_repeats
from handrail.content.restoring import restore_answer
from handrail.content.rules import Rule, Rules, as_rules, policy_rules
from handrail.content.spans import Marked
from handrail.content.types import Context, Decisive, Hit, Segment
from handrail.content.vault import Vault
from handrail.content.verdict import Verdict, hits_of
from handrail.errors import PolicyError
from handrail.policy.content import STAGES, Action, Content, ContentRule, Stage
from handrail.steps import Steps, arun, run, settle


class ScanResult:
    """The outcome of a scan. Refused text is left unedited: check `action` before using it."""

    def __init__(
        self,
        verdict: Verdict,
        originals: Sequence[Segment],
        texts: list[str],
        vault: Vault,
        redactions: int,
        started: float,
    ) -> None:
        self.verdict = verdict
        self.texts = texts
        self.vault = vault
        self.redactions = redactions
        self._originals = originals
        self.latency_ms = (perf_counter() - started) * 1000

    @property
    def stage(self) -> Stage:
        """The stage whose rules ran."""
        return self.verdict.stage

    @property
    def action(self) -> Action:
        """The most severe action of any rule that fired, or `allow`."""
        action = self.verdict.action
        # A value that the vault already holds is hidden without any rule firing.
        return "redact" if self.redactions and action in ("allow", "log") else action

    @property
    def decisive(self) -> Decisive | None:
        """The rule that blocked the text or holds it for approval, if one did."""
        return self.verdict.decisive

    @property
    def text(self) -> str:
        """The edited texts, joined by line breaks."""
        return "\n".join(self.texts)

    @property
    def segments(self) -> list[Segment]:
        """The scanned segments, each with its edited text."""
        return [replace(s, text=text) for s, text in zip(self._originals, self.texts, strict=True)]

    @property
    def changed(self) -> bool:
        """Whether any text was edited."""
        return self.texts != [segment.text for segment in self._originals]

    @cached_property
    def hits(self) -> list[Hit]:
        """What each rule found, by category."""
        return hits_of(self.verdict.firings)

    def __repr__(self) -> str:
        return f"ScanResult({self.stage}, {self.action}, hits={self.hits})"


class RuleSet:
    """A policy's `content` block, joined with rules from code."""

    def __init__(
        self,
        content: Content,
        rules: Rules = (),
        restorable_stages: Collection[str] = (),
        ask: Ask | None = None,
        keep: Keep | None = None,
    ) -> None:
        self._ask, self._keep = ask, keep
        self._messages = content.messages
        self.exemptions = Exemptions(content.ignore) if content.ignore.model_fields_set else None
        self._restorable_stages = restorable_stages
        self._ask_for_rules = rules if callable(rules) else None
        self._rules = policy_rules(content) + ([] if callable(rules) else as_rules(rules))
        self._fixed_plan = lru_cache(maxsize=1024)(lambda *where: self._plan(self._rules, *where))
        self.reader_for_masking = lru_cache(maxsize=1024)(
            lambda tool: policy_reader(self._rules, tool, self.exemptions)
        )

    def plan(self, ctx: Context, extra: tuple[ContentRule, ...] = ()) -> Steps[Plan]:
        if self._ask_for_rules is None and not extra:
            return self._fixed_plan(ctx.stage, ctx.tool)
        try:
            more = (
                as_rules((yield from settle(self._ask_for_rules(ctx))))
                if self._ask_for_rules
                else []
            )
        except Exception as error:
            more = [_broken_rule(error)]
        return self._plan([*self._rules, *more, *extra], ctx.stage, ctx.tool)

    def plan_for_any_tool(self, ctx: Context) -> Steps[Plan]:
        """A result that could be any tool's meets every tool's rules, and gets no exemption."""
        rules = list(self._rules)
        if self._ask_for_rules:
            # `plan` asks too, and fails closed if the function does.
            with suppress(Exception):
                rules += as_rules((yield from settle(self._ask_for_rules(ctx))))
        widened = tuple(
            rule.model_copy(update={"match": rule.match.model_copy(update={"tools": None})})
            for rule in rules
            if rule.match.tools and rule.action != "allow"
        )
        return (yield from self.plan(ctx, widened))

    def scan(
        self, ctx: Context, segments: Sequence[Segment], vault: Vault, *, ask: bool = True
    ) -> Steps[ScanResult]:
        started = perf_counter()
        if self._ask_for_rules is None:
            plan = self._fixed_plan(ctx.stage, ctx.tool)
        else:
            plan = yield from self.plan(ctx)
        verdict = yield from judge(plan, ctx, segments, ask=ask)
        return apply(plan, verdict, segments, vault, started)

    def plan_across(self, stages: Sequence[Stage]) -> Plan:
        """The fixed rules of several stages, as one plan."""
        chosen = [
            rule for rule in self._rules if any(applies(rule, stage, None) for stage in stages)
        ]
        return Plan(chosen, stages[0], self._messages, self.exemptions, restorable=True)

    def _plan(self, rules: list[ContentRule], stage: Stage, tool: str | None) -> Plan:
        if stage not in STAGES:
            raise PolicyError(f"There is no stage {stage!r}.", f"Use one of: {', '.join(STAGES)}.")
        chosen = [rule for rule in rules if applies(rule, stage, tool)]
        restorable = stage in self._restorable_stages
        return Plan(
            chosen, stage, self._messages, self.exemptions, restorable, self._ask, self._keep
        )


def apply(
    plan: Plan, verdict: Verdict, segments: Sequence[Segment], vault: Vault, started: float
) -> ScanResult:
    """Edit the text as `verdict` says. An answer then gets its placeholders restored."""
    is_clean = not (verdict.firings or vault.values or any(verdict.readings))
    if is_clean or verdict.refusal or plan.stage == "tool_description":
        return ScanResult(verdict, segments, [s.text for s in segments], vault, 0, started)
    marked: list[list[Marked]] = [[] for _ in segments]
    marked_by_segment(verdict, marked)
    typed = None
    if plan.restorable:
        typed = typed_placeholders(verdict)
        mark_repeats(segments, marked, echoes_of(vault), onward_only=len(segments) == 1)
    texts, count = redact(segments, marked, vault, typed, is_prompt=plan.stage == "llm_request")
    if plan.stage == "llm_response":
        texts = [restore_answer(text, vault) for text in texts]
    return ScanResult(verdict, segments, texts, vault, count, started)


def _broken_rule(error: Exception) -> ContentRule:
    """Stands in for the rules that a function failed to supply, and fails as they would."""

    def fail(_ctx: Context) -> bool:
        raise error

    return Rule(id="rules", action="block", priority=-(2**31), when=fail)


Segments = Sequence[Segment | Mapping[str, Any] | str]


def _scan(
    rules: Rules,
    ctx: Context | Mapping[str, Any],
    segments: Segments,
    vault: Vault | None,
    restorable_stages: Collection[str],
) -> Steps[ScanResult]:
    return RuleSet(Content(), rules, restorable_stages).scan(
        ctx if isinstance(ctx, Context) else Context.of(ctx),
        [
            s if isinstance(s, Segment) else Segment(s) if isinstance(s, str) else Segment(**s)
            for s in segments
        ],
        vault or Vault(),
    )


def scan(
    rules: Rules,
    ctx: Context | Mapping[str, Any],
    segments: Segments,
    vault: Vault | None = None,
    *,
    restorable_stages: Collection[str] = ("llm_request",),
) -> ScanResult:
    """Run `rules` over `segments`, with no policy, session or log."""
    return run(_scan(rules, ctx, segments, vault, restorable_stages))


async def ascan(
    rules: Rules,
    ctx: Context | Mapping[str, Any],
    segments: Segments,
    vault: Vault | None = None,
    *,
    restorable_stages: Collection[str] = ("llm_request",),
) -> ScanResult:
    """The async form of `scan`."""
    return await arun(_scan(rules, ctx, segments, vault, restorable_stages))
