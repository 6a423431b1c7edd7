"""Runs a plan's rules over segments, in order of priority."""

import logging
from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from handrail.content.cutting import FileRead, cut_passages
from handrail.content.masking import mask
from handrail.content.plan import Plan, PlannedRule
from handrail.content.reader import Reading
from handrail.content.types import Context, Segment
from handrail.content.verdict import Firing, Verdict
from handrail.detect import CustomDetector, Detector, Finding
from handrail.detect.models.detector import ModelDetector
from handrail.detect.models.encoder import one_scan
from handrail.errors import GuardError
from handrail.steps import Blocking, Steps, settle

_LONGEST_ERROR = 300

_Answer = list[Finding] | Exception


def judge(
    plan: Plan,
    ctx: Context,
    segments: Sequence[Segment],
    *,
    remember: bool = False,
    window: range | None = None,
    judged: Mapping[int, Collection[str]] | None = None,
    ask: bool = True,
    cut: bool = True,
    file_read: FileRead | None = None,
) -> Steps[Verdict]:
    """The verdict, with nothing edited yet.

    With a `window`, only findings that start in it count; the rest of the text is context.
    `judged` gives, by segment, the ids of rules that have already read it at another stage.
    Without `ask`, text that needs approval is left for the caller to queue.
    Without `cut`, the caller must call `cut_passages` before any text is edited.
    """
    read = plan.reader.recall if remember else plan.reader.read
    if plan.reader.is_slow:
        try:
            readings: list[Reading] = yield Blocking(one_scan()(lambda: list(map(read, segments))))
        except GuardError as error:
            return _unread(plan, error, segments)
    else:
        readings = list(map(read, segments))
    if window is not None:
        readings = [[[f for f in found if f.start in window] for found in r] for r in readings]
    verdict = Verdict(plan.stage, readings, [])
    if plan.needs_findings and not any(readings):
        return verdict

    exempt: set[int] = set()
    asked: dict[tuple[Detector, int], _Answer] = {}
    for rule in plan.rules:
        if rule.when:
            try:
                if not (yield from settle(rule.when(ctx))):
                    continue
            except Exception as error:
                verdict.add(failure(rule, error, segments))
                continue
        fired = False
        chosen = [
            index
            for index, segment in enumerate(segments)
            if (readings[index] or rule.custom)
            and index not in exempt
            and _in_scope(rule, segment)
            and not (judged and rule.id in judged.get(index, ()))
        ]
        for detector in rule.custom:
            new = [i for i in chosen if segments[i].text and (detector, i) not in asked]
            answers = yield from _ask(detector, [segments[i].text for i in new], ctx, window)
            for index, answer in zip(new, answers, strict=True):
                asked[detector, index] = _counted(answer, plan, window)
        for index in chosen:
            segment = segments[index]
            findings = _local_findings(rule, readings[index])
            for detector in rule.custom if segment.text else ():
                answer = asked[detector, index]
                if isinstance(answer, Exception):
                    verdict.add(failure(rule, answer, segments))
                else:
                    findings = sorted(findings + answer, key=lambda finding: finding.start)
            if findings:
                fired = True
                # Refusing what was said in an earlier turn would end the conversation for good.
                is_past = not segment.fresh and rule.action in ("approve", "block")
                action = "redact" if is_past else rule.action
                verdict.add(Firing(rule, action, index, findings, segment.fresh))
        if not (fired or rule.detectors) and _scope_matches(rule, segments, exempt):
            fired = True
            verdict.add(Firing(rule, rule.action, 0, [Finding("scope", "scope.match", 0, 0)]))
        if fired and rule.action == "allow":
            exempt.update(i for i, segment in enumerate(segments) if _in_scope(rule, segment))
            if len(exempt) == len(segments):
                break
    if verdict.action == "approve" and ask and plan.ask:
        reasons = [f"A content rule matched {category}." for category in verdict.categories]
        held = [firing for firing in verdict.firings if firing.action == "approve"]
        indexes = (
            {f.segment for f in held}
            if all(f.rule.detectors for f in held)
            else range(len(segments))
        )
        reply = yield from plan.ask(ctx, [segments[i].text for i in sorted(indexes)], reasons)
        if isinstance(reply, str):
            verdict.request_id = reply
        else:
            verdict.decide(reply)
    if cut and verdict.action == "redact":
        yield from cut_passages(plan, ctx, segments, verdict, file_read)
    return verdict


def failure(rule: PlannedRule, error: Exception, segments: Sequence[Segment]) -> Firing:
    """A check that could not run. Exceptions often quote their input, so the message is masked."""
    message = str(error)
    for segment in segments:
        message = message.replace(segment.text, "...") if len(segment.text) > 3 else message
    summary = f"{type(error).__name__}: {mask(message)}"[:_LONGEST_ERROR]
    finding = Finding("detector_error", "error.detector_unavailable", 0, 0)
    return Firing(rule, "block" if rule.fails_closed else "log", 0, [finding], error=summary)


def _unread(plan: Plan, error: GuardError, segments: Sequence[Segment]) -> Verdict:
    """The rules share one reading, so without it even a rule that only logs must block."""
    logging.getLogger("handrail").warning("%s", error)
    rule = next(own for own in plan.rules if own.tiers)
    verdict = Verdict(plan.stage, [()] * len(segments), [])
    verdict.add(replace(failure(rule, error, segments), action="block", explained=error))
    return verdict


def _in_scope(rule: PlannedRule, segment: Segment) -> bool:
    return rule.sources is None or segment.source is None or segment.source in rule.sources


def _scope_matches(rule: PlannedRule, segments: Sequence[Segment], exempt: set[int]) -> bool:
    qualifying = (_in_scope(rule, s) for i, s in enumerate(segments) if i not in exempt)
    return rule.sources is None or any(qualifying)


def _local_findings(rule: PlannedRule, reading: Reading) -> list[Finding]:
    if not reading:
        return []
    if len(rule.local) == 1:
        return reading[rule.local[0]]
    return sorted((f for index in rule.local for f in reading[index]), key=lambda f: f.start)


def _ask(
    detector: CustomDetector | ModelDetector, texts: list[str], ctx: Context, window: range | None
) -> Steps[list[_Answer]]:
    answers: list[_Answer] = []
    if isinstance(detector, CustomDetector):
        for text in texts:
            try:
                answers.append((yield from detector.find(text, ctx)))
            except Exception as error:
                answers.append(error)
    elif texts:
        try:
            answers = yield Blocking(
                lambda: detector.find_all(texts, window.start if window else 0)
            )
        except Exception as error:
            answers = [error] * len(texts)
    return answers


def _counted(findings: _Answer, plan: Plan, window: range | None) -> _Answer:
    if isinstance(findings, Exception):
        return findings
    if window is not None:
        findings = [f for f in findings if f.end > window.start and f.start < window.stop]
    return plan.exemptions.without_values(findings) if plan.exemptions else findings
