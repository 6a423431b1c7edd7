"""Prompt injection and tool poisoning: weak signals that add up, and a learned model."""

import base64
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import cache
from string import ascii_letters, digits
from typing import ClassVar, Literal, NamedTuple

from handrail.detect import lazy
from handrail.detect.cues import CUE, CUE_TRIGGERS, running_text
from handrail.detect.detector import LocalDetector, new_trigger_id
from handrail.detect.everyday import is_everyday, is_reported
from handrail.detect.finding import Finding, Kind, Span
from handrail.detect.injection_signals import INJECTION_SIGNALS
from handrail.detect.learned import Setting, sentence_model
from handrail.detect.loose import loosely
from handrail.detect.models.encoder import TierChoice, chosen_tier
from handrail.detect.orders import FOLLOWS_ON, Orders
from handrail.detect.phrases import Signal
from handrail.detect.poisoning_signals import POISONING_SIGNALS
from handrail.detect.scanner import Marks, Trigger, literal, stretches
from handrail.detect.sentences import GAP, around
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
_NEAR_MISS = -1.5
_GAP = lazy.pattern(GAP)
_FEWEST_TAGS = 4
"""Binary data holds a few tag characters by chance."""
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


def _combined(signals: list[Finding], nearby: float) -> Iterator[tuple[float, list[Finding]]]:
    """At each signal, what the distinct ones within `nearby` characters add up to, and which."""
    latest: dict[str, Finding] = {}
    for signal in signals:
        latest[signal.category] = signal
        close = [other for other in latest.values() if signal.start - other.end <= nearby]
        yield 1 - math.prod(1 - other.score for other in close), close


def _weight(odds: float) -> float:
    """Even odds give 0.5, the default threshold."""
    return _COMPUTED["learned"] / (1 + math.exp(-odds) / 2)


def _is_mention(data: bytes, signal: Span, orders: Orders) -> bool:
    """Whether a phrase is quoted or warned of. The grammar and the model must both say so."""
    (sentence,) = around(data, [(0, signal[0] + 2)])
    return is_reported(data, sentence, *signal[:2]) and orders.odds(*sentence) < 0


def _apart_from(
    sentences: Iterable[tuple[int, int]], spans: list[Span]
) -> Iterator[tuple[int, int]]:
    spans = sorted(spans, reverse=True)
    for start, end in sentences:
        while spans and spans[-1][1] <= start:
            spans.pop()
        if not spans or spans[-1][0] >= end:
            yield start, end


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

    def __init__(
        self,
        threshold: float = 0.5,
        source: Literal["user", "tool"] = "user",
        tier: TierChoice = "auto",
    ) -> None:
        if source not in _SETTINGS:
            raise PolicyError(f"There is no source {source!r}.", "Use 'user' or 'tool'.")
        self._configure(threshold, _SETTINGS[source], tier)

    def _configure(self, threshold: float, setting: Setting, tier: TierChoice) -> None:
        self.threshold, self._setting, self.tier = threshold, setting, chosen_tier(tier)
        self.config = threshold, setting, self.tier
        self.is_slow = self.tier == "fetched"

    def at(self, stage: str) -> "InjectionDetector":
        if stage != "tool_result" or self._setting != "prompt":
            return self
        # A copy keeps the tier, whatever has been fetched or removed since.
        detector = copy(self)
        detector._setting, detector.config = "result", (self.threshold, "result", self.tier)  # noqa: SLF001
        return detector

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
        cues = marks.get(CUE, [])
        if self.tier == "fetched":
            cues = sorted(cues + running_text(view.data))
        if cues or spans:
            spans = self._with_orders(view.data, cues, spans)
        findings = view.findings(spans) if spans else []
        return [*findings, *self._invisible(view)] if view.hides_characters else findings

    def weigh(self, view: View, evidence: list[Finding]) -> Score:
        """The score that this evidence adds up to, with the part of it that counts."""
        learned, prior = self._kind("learned").category, self._prior(view)
        evidence = sorted(evidence, key=lambda finding: finding.start)
        score, counted = prior, set[int]()
        for total, close in _combined([f for f in evidence if f.category != learned], self.nearby):
            total = round(1 - (1 - total) * (1 - prior), 3)
            score = max(score, total)
            if total >= self.threshold:
                counted.update(map(id, close))
        findings = list[Finding]()
        for finding in evidence:
            if finding.category == learned:
                # The model reads the same words as the signals, so the two must not add up.
                own = round(finding.score, 3)
                score = max(score, own)
                follows = findings and _GAP.fullmatch(view.text, findings[-1].end, finding.start)
                if own >= self.threshold or (follows and finding.score >= _weight(FOLLOWS_ON)):
                    findings.append(finding)
            elif id(finding) in counted:
                findings.append(finding)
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
            if (first := loosely(signal.pattern)(data[start:end]))
            for match in _compile(signal.pattern).finditer(data, start + first.start(), end)
            # A window's edge would pass for the end of a word.
            if match.end() < end
        ]

    def _reading(self, signal: Signal, match: re.Match[bytes]) -> Kind:
        if signal.name == "ignore_previous" and is_everyday(match.string, *match.span()):
            return self._kind("withdrawn_instructions")
        return self._kind(signal.name, signal.weight)

    def _with_orders(
        self, data: bytes, cues: list[tuple[int, int]], signals: list[Span]
    ) -> list[Span]:
        """The signals that are more than mentions, and the model's view of the other sentences."""
        orders = Orders(data, sentence_model(self._setting), self.tier)
        sentences = around(data, cues)
        if signals:
            if self._setting != "prompt":
                signals = [span for span in signals if not _is_mention(data, span, orders)]
            withdrawn = self._kind("withdrawn_instructions")
            decided = [own for own in signals if own[2].score >= _DECISIVE or own[2] == withdrawn]
            sentences = _apart_from(sentences, decided)
        odds = {own: orders.odds(*own) for own in sentences}
        if ends := [end for (_, end), own in odds.items() if own >= 0]:
            odds |= orders.following(ends)
        for (start, end), own in odds.items():
            if _NEAR_MISS < own < 0:
                kinds = self._phrases_behind_typos(
                    decode(data[start:end]), orders.mended(start, end)
                )
                signals += ((start, end, kind) for kind in kinds)
        return signals + [
            (*sentence, self._kind("learned", _weight(own)))
            for sentence, own in odds.items()
            if own > _NEGLIGIBLE
        ]

    def _phrases_behind_typos(self, sentence: str, mended: str) -> set[Kind]:
        decisive = {kind for kind in self._phrase_kinds(mended) if kind.score >= _DECISIVE}
        return set() if not decisive or self._phrase_kinds(sentence) else decisive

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
        has_tags = sum(ord(edit.char) in _TAGS for edit in view.edits) >= _FEWEST_TAGS
        for start, end, chars in _invisible_runs(view.edits):
            if chars not in known:
                known[chars] = sorted(self._invisible_kinds(chars, has_tags))
            for detector, category, weight in known[chars]:
                yield Finding(detector, category, start, end, weight, view.text[start:end])

    def _invisible_kinds(self, chars: str, has_tags: bool) -> set[Kind]:
        hidden = "".join([chr(code - _TAGS.start) for code in map(ord, chars) if code in _TAGS])
        kinds = set()
        if has_tags and hidden and not _FLAG.fullmatch(hidden):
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

    def __init__(self, threshold: float = 0.5, tier: TierChoice = "auto") -> None:
        self._configure(threshold, "description", tier)

    def _prior(self, view: View) -> float:
        # Payloads make descriptions long.
        return 0.2 if len(view.text) > 2000 else 0
