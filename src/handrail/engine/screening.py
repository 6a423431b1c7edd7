"""The content rules over a text or a structured value, tied to a run's vault, the observer and the log."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from time import perf_counter
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from handrail.audit.entries import hit_records
from handrail.content.cutting import FileRead
from handrail.content.events import Reporter
from handrail.content.exemptions import Exemptions
from handrail.content.judge import judge
from handrail.content.masking import Masker
from handrail.content.passages import ids_in
from handrail.content.plan import Plan
from handrail.content.reader import Reader
from handrail.content.redaction import marked_by_segment, redact, typed_placeholders
from handrail.content.scanning import RuleSet, ScanResult, apply
from handrail.content.spans import Marked
from handrail.content.structured import Edit, Strings, edit_strings
from handrail.content.types import Context, Hit, Segment
from handrail.content.vault import OneWayVault, Vault
from handrail.content.verdict import Firing, Report, Verdict
from handrail.detect import PiiDetector, SecretDetector
from handrail.detect.tool_text import tool_fields, tool_text
from handrail.engine.local_run import LocalRun
from handrail.engine.runtime import Runtime
from handrail.engine.vaults import VaultKeeper
from handrail.errors import GuardError, GuardrailTripwireError
from handrail.steps import Steps

_SECRETS = SecretDetector()


class Screening(NamedTuple):
    """Whether a tool's definition may be shown to a model."""

    allowed: bool
    reason: str | None
    hits: list[Hit]


class Screened(msgspec.Struct):
    """A value after the content rules. If it is `withheld`, `value` is the message that says so."""

    value: Any
    with_personal_data: Any
    """The same, but for the placeholders that can be restored."""
    withheld: GuardrailTripwireError | None = None
    report: Report | None = None
    shows_secret: bool = False
    """Whether a secret is left in it."""
    firings: Sequence[Firing] = ()
    """All that the rules found, even what `report` leaves to the model's edge."""
    is_cut: bool = False
    """Whether a passage that gives orders was taken out, and the rest kept."""
    marker_ids: Sequence[str] = ()
    """What looked like a passage's id in a result before anything was cut."""


class Treatment(NamedTuple):
    """How a structured value is screened."""

    for_model: bool = False
    """Whether a model reads it next, so that personal data is hidden now."""
    withholds: bool = True
    """If not, a refusal is left to the caller, and so is asking for approval."""
    only_hides: bool = False
    """For text that gives orders by nature, such as a tool's description."""
    walk: Callable[[Any, Edit], Any] = edit_strings


class Screener:
    """The content side of a guard."""

    def __init__(
        self, runtime: Runtime, rules: RuleSet, vaults: VaultKeeper, reporter: Reporter | None
    ) -> None:
        self.runtime, self.rules, self.vaults, self.reporter = runtime, rules, vaults, reporter

    def scan(
        self, run: LocalRun, ctx: Context, segment: Segment, vault: Vault | None
    ) -> Steps[ScanResult]:
        if type(segment.text) is not str:
            segment.text = as_text(segment.text)
        uses_own = run.is_session and (vault is None or vault.owner == run.key)
        if vault is None:
            vault = (yield from self.vaults.load(run)) if uses_own else Vault()
        result = yield from self.rules.scan(ctx, [segment], vault)
        if uses_own and (renames := (yield from self.vaults.save(run, vault))):
            result.texts = [renames.apply(text) for text in result.texts]
        if self.reporter:
            self.reporter.begin_turn(ctx)
        for firing in result.verdict.firings:
            if self.reporter or firing.action != "redact":
                report = Report(ctx, result.verdict, result.redactions, result.latency_ms)
                yield from self.conclude(run, report)
                break
        return result

    def screen_tool(self, run: LocalRun, definition: Any) -> Steps[Screening]:
        fields = tool_fields(definition)
        named = fields.get("function", fields)
        server = {"server": fields["server"]} if "server" in fields else None
        ctx = self.runtime.content_context(run, "tool_description", named.get("name"), server)
        result = yield from self.scan(run, ctx, Segment(tool_text(fields)), Vault())
        if not result.decisive:
            return Screening(True, None, result.hits)
        found = ", ".join(result.verdict.categories)
        return Screening(False, f"{result.decisive.message} ({found})", result.hits)

    def screen(
        self, run: LocalRun, ctx: Context, value: Any, vault: Vault, how: Treatment,
        answers: Mapping[str, Any] | None = None, file_read: FileRead | None = None,
    ) -> Steps[Screened]:  # fmt: skip
        """`answers` has the call's arguments, if `value` is a tool's own result."""
        started, is_result = perf_counter(), ctx.stage == "tool_result"
        plan = yield from self.rules.plan(ctx)
        plan = _only_hiding(plan) if how.only_hides else plan
        if not (plan.rules or is_result):
            return Screened(value, value)
        strings = Strings(value, how.walk, "tool" if is_result else None)
        segments = strings.segments
        verdict = Verdict(ctx.stage, (), [])
        if plan.rules:
            verdict = yield from judge(plan, ctx, segments, ask=how.withholds, file_read=file_read)
        firings = verdict.firings
        if how.withholds and (refusal := verdict.error()):
            return Screened(
                refusal.cause, refusal.cause, refusal, Report(ctx, verdict), False, firings
            )
        if answers is not None and (typed := typed_placeholders(verdict)):
            # An echo of the agent's words is no original. Most of a series' numbers are other runs'.
            asked = str(answers)
            found = (token for own in typed.values() for token in own if token not in asked)
            vault.note_originals(own for own in found if run.series or not vault.has_issued(own))

        kept, count = [segment.text for segment in segments], 0
        hidden = None
        if how.for_model and plan.restorable:
            hidden = apply(plan, verdict, segments, vault if run.is_session else OneWayVault(), 0)
        if verdict.firings:
            marked: list[list[Marked]] = [[] for _ in segments]
            marked_by_segment(verdict, marked)
            one_way = [[span for span in spans if not span[1]] for spans in marked]
            kept, count = redact(segments, one_way, vault, is_prompt=False)
            if not hidden:
                verdict.firings = [
                    f for f in verdict.firings if f.action != "redact" or one_way[f.segment]
                ]
        shown, redactions = (hidden.texts, hidden.redactions) if hidden else (kept, count)
        if vault.has_news and (renames := (yield from self.vaults.save(run, vault))):
            kept, shown = list(map(renames.apply, kept)), list(map(renames.apply, shown))
        screened = Screened(value, strings.replaced(kept) if count else value, firings=firings)
        screened.is_cut = bool(verdict.cuts)
        screened.marker_ids = ids_in(own.text for own in segments) if is_result else ()
        if redactions:
            screened.value = strings.replaced(shown) if hidden else screened.with_personal_data
        if verdict.firings:
            screened.report = Report(ctx, verdict, redactions, (perf_counter() - started) * 1000)
        screened.shows_secret = is_result and _shows_secret(plan, verdict, segments, shown)
        return screened

    def masker(self, tool: str | None, vault: Vault | None) -> Masker:
        """A masker for the records of one call."""
        return Masker(vault, self.rules.reader_for_masking(tool))

    def conclude(self, run: LocalRun, report: Report) -> Steps[None]:
        """A redaction is in the caller's hands. Refusals and `log` hits also go on record."""
        verdict = report.verdict
        if any(own.fresh and own.action not in ("allow", "redact") for own in verdict.firings):
            outcome = {"block": "blocked", "approve": "pending"}.get(verdict.action, "ok")
            hits = hit_records([(report.ctx.tool, verdict)])
            entry = {"kind": "content", "outcome": outcome, "hits": hits}
            yield from self.runtime.record(run.id.agent, run.id.run, entry)
        yield from self.tell([report])

    def tell(self, reports: Sequence[Report]) -> Steps[None]:
        """Pass them to the user's `on_event`."""
        if self.reporter:
            for report in reports:
                yield from self.reporter.report(*report)


def as_text(value: Any) -> str:
    if not isinstance(value, str):
        raise GuardError(
            "INVALID_ARGUMENTS",
            f"Only text can be scanned, not {type(value).__name__}.",
            "Decode it first.",
        )
    return value


def _only_hiding(plan: Plan) -> Plan:
    return plan.with_rules(
        [
            rule if rule.action in ("allow", "log") else replace(rule, action="redact")
            for rule in plan.rules
            if (rule.action in ("allow", "redact") and not rule.cuts_passages)
            or (
                rule.detectors
                and all(isinstance(d, PiiDetector | SecretDetector) for d in rule.detectors)
            )
        ]
    )


def _shows_secret(plan: Plan, verdict: Verdict, segments: list[Segment], shown: list[str]) -> bool:
    read = _secret_reader(plan.exemptions).read
    # Text in which the rules' own search found no secret need not be searched again.
    place = plan.reader.place_of(_SECRETS)
    return any(
        (reading := read(Segment(text, label=segments[index].label))) and reading[0]
        for index, text in enumerate(shown)
        if place is None or (verdict.readings[index] and verdict.readings[index][place])
    )


@lru_cache(maxsize=8)
def _secret_reader(exemptions: Exemptions | None) -> Reader:
    return Reader([_SECRETS], exemptions)
