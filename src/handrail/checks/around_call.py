"""A bundle's three stages around one model call."""

from collections.abc import Hashable
from functools import lru_cache, partial
from typing import Any

from msgspec.structs import replace

from handrail.checks.base import Conversation, LocalCheck
from handrail.checks.bundle import Bundle
from handrail.checks.conversation import conversation_of, text_in_scope
from handrail.checks.local.masks import masked
from handrail.checks.stage import Reading, Stage
from handrail.content.echoes import Echoes
from handrail.content.stream_tail import context_of
from handrail.detect import CustomDetector, Detector, Finding
from handrail.detect.detector import LocalDetector
from handrail.detect.scanner import Marks
from handrail.detect.view import View
from handrail.policy.bundle import CheckSettings
from handrail.policy.content import ContentRule
from handrail.steps import Steps
from handrail.wire.slots import Slot, SlotTexts
from handrail.wire.transcript import Transcript

_PII, _SECRETS = "Contains PII", "Secret Keys"


class _AsDetector(LocalDetector):
    """Lets the stream gate mask for a check, or just hold back what the check could still match."""

    name = "bundle"

    def __init__(self, check: LocalCheck) -> None:
        self._check = self.config = check
        self.unfinished = check.unfinished

    def find(self, view: View, marks: Marks) -> list[Finding]:
        return self._check.find(view.text) if self._check.masks else []


def _gate_detector(check: LocalCheck) -> Detector:
    if not (check.is_slow and check.masks):
        return _AsDetector(check)
    # The gate runs this kind off the event loop.
    detector = CustomDetector(_AsDetector.name, lambda text, _: check.find(text), lookback_chars=0)
    detector.unfinished = check.unfinished
    return detector


@lru_cache(maxsize=32)
def _gate_rules(stage: Stage) -> tuple[ContentRule, ...]:
    named: Any = [
        (stage.checks[index][0], _gate_detector(check)) for index, check in stage.local.items()
    ]
    return tuple(
        ContentRule(id=name, action="redact", detectors=(detector,)) for name, detector in named
    )


class BundleCall:
    def __init__(
        self, bundle: Bundle, settings: CheckSettings, is_streamed: bool, generates: bool
    ) -> None:
        self.ignored_failures: list[str] = []
        self._bundle, self._settings, self._generates = bundle, settings, generates
        self._mode = settings.stream.mode if is_streamed else "buffer"
        self._output = bundle.stages.get("output") if generates and self._mode != "off" else None
        self.transcript = Transcript() if self._output else None
        self.answer_rules = _gate_rules(self._output) if self._output else ()
        self._history: Conversation = []
        self._checked: dict[Hashable, tuple[int, str]] = {}
        """For each answer, how many pieces have been checked, and the end of those."""
        self._asides_checked = 0

    def check_request(self, slots: list[Slot]) -> Steps[None]:
        for name in ("pre_flight", "input"):
            if stage := self._bundle.stages.get(name):
                text = text_in_scope(slots, self._settings.input_scope)
                if self._generates:
                    history = conversation_of(slots) if stage.needs_history else []
                    yield from self._enforce(name, Reading(text, history))
                if self._settings.mask_input:
                    yield from stage.locally(partial(_mask, stage, slots))
        if self._output and self._output.needs_history:
            self._history = conversation_of(slots)

    def may_release(self, is_over: bool) -> Steps[bool]:
        """Whether all that the transcript holds has now passed, checking it if the time has come."""
        transcript, stage = self.transcript, self._output
        if not (transcript and stage):
            return True
        if self._mode == "buffer" and not is_over:
            return False
        if not transcript.unchecked and not transcript.calls:
            return True
        if not (
            is_over
            or transcript.is_at_a_boundary
            or transcript.unchecked >= self._settings.stream.chunk_chars
        ):
            return False
        reading = yield from stage.locally(lambda: self._next_reading(transcript, stage))
        yield from self._enforce("output", reading)
        return True

    def _next_reading(self, transcript: Transcript, stage: Stage) -> Reading:
        """Local checks read only what is new, with the text before it as context."""
        news = []
        for channel, pieces in transcript.answers.items():
            done, context = self._checked.get(channel, (0, ""))
            new = "".join(pieces[done:])
            self._checked[channel] = len(pieces), context_of(context + new)
            news.append((context, new))
        if self._mode == "buffer":
            news = [("", "".join(new for _, new in news))]
        asides = "\n" + "\n".join(transcript.asides[self._asides_checked :])
        local = {
            index: _find(
                check,
                [*news, ("", asides)]
                if stage.checks[index][0] == _SECRETS and asides.strip()
                else news,
            )
            for index, check in stage.local.items()
        }
        self._history += conversation_of(transcript.calls)
        self._asides_checked, transcript.calls = len(transcript.asides), []
        transcript.unchecked, transcript.is_at_a_boundary = 0, False
        if not (stage.needs_history or self._bundle.is_observed):
            return Reading("".join(new for _, new in news), [], local)
        text = "".join("".join(pieces) for pieces in transcript.answers.values())
        return Reading(text, list(self._history), local)

    def _enforce(self, stage: str, reading: Reading) -> Steps[None]:
        return self._bundle.enforce(stage, reading, self._settings, self.ignored_failures)


def _find(check: LocalCheck, news: list[tuple[str, str]]) -> tuple[str, list[Finding]]:
    text, findings = "", []
    for context, new in news:
        shift = len(text) - len(context)
        found = (f for f in check.find(context + new) if f.start >= len(context))
        findings += [replace(f, start=f.start + shift, end=f.end + shift) for f in found]
        text += new
    return text, findings


@lru_cache(maxsize=1024)
def _remembered(check: LocalCheck, text: str) -> list[Finding]:
    return check.find(text)


def _mask(stage: Stage, slots: list[Slot]) -> None:
    """Earlier turns too, even under a blocking check, which reads only what is in scope.

    The system prompt is the application's own, and loses only values that the conversation holds.
    """
    checks = [check for index, check in stage.local.items() if stage.checks[index][0] == _PII]
    if not checks:
        return
    texts = SlotTexts(slot for slot in slots if slot.is_spoken and slot.origin.kind != "result")
    found = [
        [
            f
            for check in checks
            for f in (_remembered(check, s.text) if len(s.text) < 16_384 else check.find(s.text))
        ]
        if s.source != "system"
        else []
        for s in texts.segments
    ]
    stand_ins = {finding.value: finding.replacement or "" for own in found for finding in own}
    if stand_ins:
        echoes = Echoes(stand_ins)
        again = (
            [replace(f, replacement=f.category) for f in echoes.find(s.text)]
            for s in texts.segments
        )
        texts.write(
            [masked(s.text, a + b) for s, a, b in zip(texts.segments, found, again, strict=True)]
        )
