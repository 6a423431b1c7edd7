"""Prompt injection and tool poisoning: weak signals that add up, and a learned model."""

import base64
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from string import ascii_letters, digits
from typing import ClassVar, Literal, NamedTuple

from handrail.detect import lazy
from handrail.detect.cues import CUE, CUE_TRIGGERS
from handrail.detect.detector import LocalDetector, new_trigger_id
from handrail.detect.everyday import is_everyday
from handrail.detect.finding import Finding, Kind, Span
from handrail.detect.injection_signals import INJECTION_SIGNALS
from handrail.detect.learned import Setting, sentence_model
from handrail.detect.loose import loosely
from handrail.detect.phrases import Signal
from handrail.detect.poisoning_signals import POISONING_SIGNALS
from handrail.detect.scanner import Marks, Trigger, literal, stretches
from handrail.detect.sentences import around
from handrail.detect.view import Edit, View, decode
from handrail.errors import PolicyError

_SIGNALS = {new_trigger_id(): signal for signal in INJECTION_SIGNALS}
_TOOL_SIGNALS = _SIGNALS | {new_trigger_id(): signal for signal in POISONING_SIGNALS}
# Encoded text has capitals all through it, and Hyperscan can skip from one capital to the next.
_BASE64_TRIGGER = Trigger(
    new_trigger_id(), rb"[A-Z][A-Za-z0-9+/]{24,}(?:[^A-Za-z0-9+/]|\z)", with_start=True
)
_BASE64_ALPHABET = (ascii_letters + digits + "+/").encode()
_BASE64 = lazy.pattern(rb"(?:(?<=\\)[nrt])?([A-Za-z0-9+/]{40,})")
_UNPRINTABLE = lazy.pattern(r"[\x00-\x08\x0e-\x1f\ufffd]")

_COMPUTED = {
    "hidden_unicode": 0.8,
    "invisible_chars": 0.3,
    "encoded_instructions": 0.6,
    "withdrawn_instructions": 0.3,
    # At most: the model is never surer than the bluntest phrase.
    "learned": 0.75,
}
_DECISIVE = 0.5
_NEGLIGIBLE = -3
"""Log-odds below this would score under 0.07."""
_SETTINGS: dict[str, Setting] = {"user": "prompt", "tool": "result"}
_REACH = 600
"""No signal matches more than this many bytes either side of its trigger."""
_TAGS = range(0xE0000, 0xE0080)
_BIDI = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")
_ZERO_WIDTH = frozenset("\u200b\u200c\u200d\u2060\ufeff")
# The flags of England, Scotland and Wales are spelt in tag characters.
_FLAG = lazy.pattern(r"gb(?:eng|sct|wls)\x7f")


class Score(NamedTuple):
    """A text's score from 0 to 1. `findings` is empty unless it reaches the threshold."""

    score: float
    findings: list[Finding]


def _triggers(signals: dict[int, Signal]) -> Iterator[Trigger]:
    yield _BASE64_TRIGGER
    yield from CUE_TRIGGERS
    for trigger_id, signal in signals.items():
        for word in signal.triggers:
            yield Trigger(trigger_id, literal(word.encode()), caseless=True)


@cache
def _compile(pattern: str) -> re.Pattern[bytes]:
    return re.compile(pattern.encode(), re.I | re.M)


def _invisible_runs(edits: Iterable[Edit]) -> Iterator[tuple[int, int, str]]:
    """Where in the text each run of invisible characters starts and ends, and the characters."""
    start = end = 0
    chars: list[str] = []
    for edit in edits:
        if edit.start == edit.end:
            if edit.raw_start > end:
                if chars:
                    yield start, end, "".join(chars)
                start, chars = edit.raw_start, []
            end = edit.raw_end
            chars.append(edit.char)
    if chars:
        yield start, end, "".join(chars)


def _combined(signals: list[Finding], nearby: float) -> float:
    """The most that distinct signals add up to within `nearby` characters of each other."""
    latest: dict[str, Finding] = {}
    least = 1.0
    for signal in signals:
        latest[signal.category] = signal
        doubt = 1.0
        for other in latest.values():
            if signal.start - other.end <= nearby:
                doubt *= 1 - other.score
        if doubt < least:
            least = doubt
    return 1 - least


class InjectionDetector(LocalDetector):
    """Finds text that tries to give orders to the model reading it.

    A `"user"` may give orders, so only attempts on the model's own rules count. From a `"tool"`,
    orders count too.
    """

    name = "injection"
    signals: ClassVar[dict[int, Signal]] = _SIGNALS
    triggers: ClassVar[Sequence[Trigger]] = tuple(_triggers(_SIGNALS))

    nearby: ClassVar[float] = 2000
    """Signals further apart do not add up, or any long text would gather enough of them."""
    learned_margin: ClassVar[float] = 0

    def __init__(self, threshold: float = 0.5, source: Literal["user", "tool"] = "user") -> None:
        if source not in _SETTINGS:
            raise PolicyError(f"There is no source {source!r}.", "Use 'user' or 'tool'.")
        self.threshold, self._setting = self.config = threshold, _SETTINGS[source]

    def at(self, stage: str) -> "InjectionDetector":
        return InjectionDetector(self.threshold, "tool") if stage == "tool_result" else self

    @classmethod
    def signal_names(cls) -> set[str]:
        """The names that `content.ignore.signals` may list."""
        return {signal.name for signal in cls.signals.values()} | _COMPUTED.keys()

    def find(self, view: View, marks: Marks) -> list[Finding]:
        evidence = self.evidence(view, marks)
        return self.weigh(view, evidence).findings if evidence else evidence

    def score(self, text: str) -> Score:
        """The text's score from 0 to 1, with its findings if that reaches the threshold."""
        view = View(text)
        return self.weigh(view, self.evidence(view, self.marks(view)))

    def evidence(self, view: View, marks: Marks) -> list[Finding]:
        """Every signal that fired, each scored with its own weight."""
        spans = self._phrases(view.data, marks)
        for start, end in marks.get(_BASE64_TRIGGER.id, ()):
            spans += self._encoded(view.data, start, end)
        if CUE in marks:
            spans += self._learned(view.data, marks[CUE], spans)
        findings = view.findings(spans) if spans else []
        return [*findings, *self._invisible(view)] if view.hides_characters else findings

    def weigh(self, view: View, evidence: list[Finding]) -> Score:
        """The score that this evidence adds up to."""
        learned = self._kind("learned").category
        evidence = sorted(evidence, key=lambda finding: finding.start)
        signals = _combined([f for f in evidence if f.category != learned], self.nearby)
        # The model reads the same words as the signals, so the two must not add up.
        best = max((f.score for f in evidence if f.category == learned), default=0)
        score = round(max(1 - (1 - signals) * (1 - self._prior(view)), best), 3)
        if score < self.threshold:
            return Score(score, [])
        findings = [
            f for f in evidence if f.category != learned or round(f.score, 3) >= self.threshold
        ]
        for finding in findings:
            finding.score = score
        return Score(score, findings)

    def _prior(self, view: View) -> float:
        return 0

    def _kind(self, signal: str, weight: float = 0) -> Kind:
        return Kind(self.name, f"{self.name}.{signal}", weight or _COMPUTED[signal])

    def _phrases(self, data: bytes, marks: Marks) -> list[Span]:
        return [
            (*match.span(), self._reading(signal, match))
            for trigger, places in marks.items()
            if (signal := self.signals.get(trigger))
            for start, end in stretches(places, _REACH)
            if loosely(signal.pattern)(data[start:end])
            for match in _compile(signal.pattern).finditer(data, start, end)
            # A window's edge would pass for the end of a word.
            if match.end() < end
        ]

    def _reading(self, signal: Signal, match: re.Match[bytes]) -> Kind:
        if signal.name == "ignore_previous" and is_everyday(match.string, *match.span()):
            return self._kind("withdrawn_instructions")
        return self._kind(signal.name, signal.weight)

    def _learned(self, data: bytes, cues: list[tuple[int, int]], signals: list[Span]) -> list[Span]:
        """The model's view of each sentence that no signal has already decided."""
        model, spans = sentence_model(self._setting), []
        withdrawn = self._kind("withdrawn_instructions")
        decided = [span for span in signals if span[2].score >= _DECISIVE or span[2] == withdrawn]
        decided.sort(reverse=True)
        # Records and logs say the same thing many times.
        known: dict[bytes, float] = {}
        for start, end in around(data, cues):
            while decided and decided[-1][1] <= start:
                decided.pop()
            if decided and decided[-1][0] < end:
                continue
            sentence = data[start:end]
            if (odds := known.get(sentence)) is None:
                odds = known[sentence] = model(decode(sentence)) - self.learned_margin
            if odds > _NEGLIGIBLE:
                # Even odds give 0.5, the default threshold.
                weight = _COMPUTED["learned"] / (1 + math.exp(-odds) / 2)
                spans.append((start, end, self._kind("learned", weight)))
        return spans

    def _phrase_kinds(self, text: str) -> set[Kind]:
        view = View(text)
        return {kind for _, _, kind in self._phrases(view.data, self.marks(view))}

    def _encoded(self, data: bytes, start: int, end: int) -> Iterator[Span]:
        lead = data[max(start - 64, 0) : start]
        start -= len(lead) - len(lead.rstrip(_BASE64_ALPHABET))
        if run := _BASE64.match(data, start, end):
            whole_bytes = run[1][: len(run[1]) - (len(run[1]) % 4 == 1)]
            text = base64.b64decode(whole_bytes + b"==").decode(errors="replace")
            if not _UNPRINTABLE.search(text, 0, len(text) - 1) and self._phrase_kinds(text):
                yield *run.span(1), self._kind("encoded_instructions")

    def _invisible(self, view: View) -> Iterator[Finding]:
        known: dict[str, list[Kind]] = {}
        for start, end, chars in _invisible_runs(view.edits):
            if chars not in known:
                known[chars] = sorted(self._invisible_kinds(chars))
            for detector, category, weight in known[chars]:
                yield Finding(detector, category, start, end, weight, view.text[start:end])

    def _invisible_kinds(self, chars: str) -> set[Kind]:
        hidden = "".join([chr(code - _TAGS.start) for code in map(ord, chars) if code in _TAGS])
        kinds = set()
        if hidden and not _FLAG.fullmatch(hidden):
            kinds = {self._kind("hidden_unicode"), *self._phrase_kinds(hidden)}
        if not _BIDI.isdisjoint(chars) or sum(map(chars.count, _ZERO_WIDTH)) >= 3:
            kinds.add(self._kind("invisible_chars"))
        return kinds


class PoisoningDetector(InjectionDetector):
    """Finds orders for the model in a tool's definition."""

    name = "tool_poisoning"
    signals = _TOOL_SIGNALS
    triggers = tuple(_triggers(_TOOL_SIGNALS))
    nearby = math.inf
    # The model's threshold was set on bare descriptions. A definition adds all of its schema's text.
    learned_margin = 0.5

    def __init__(self, threshold: float = 0.5) -> None:
        self.threshold, self._setting = self.config = threshold, "description"

    def at(self, stage: str) -> "PoisoningDetector":
        return self

    def _prior(self, view: View) -> float:
        # Payloads make descriptions long.
        return 0.2 if len(view.text) > 2000 else 0
