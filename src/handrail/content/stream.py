"""Exact streams: however a text is split into chunks, what comes out is the scan of the whole.

Text is released up to the last point where no detector has anything unfinished. Each released
piece is judged with the text before it as context, by the same rules as a whole text.
"""

from time import perf_counter

from msgspec.structs import replace

from handrail.content.echoes import echoes_of
from handrail.content.judge import judge
from handrail.content.plan import Plan, PlannedRule
from handrail.content.redaction import marked_by_segment, redact, typed_placeholders
from handrail.content.repeats import bare_numbers, mark_repeats, sought_values
from handrail.content.restoring import Restorer
from handrail.content.spans import Marked
from handrail.content.stream_tail import around_tables, context_of, is_spelling, tail_finder_for
from handrail.content.types import Context, Segment
from handrail.content.vault import Vault
from handrail.content.verdict import Verdict
from handrail.detect import PiiDetector
from handrail.detect.detector import LEFT_CONTEXT
from handrail.detect.tables import SKIP_LINE
from handrail.errors import GuardError, unreadable
from handrail.policy.content import Source
from handrail.steps import Steps

MAX_HELD_CHARACTERS = 32 << 20
# A longer tail is looked at again only once it has grown by an eighth, which keeps cost linear.
_SHORT_TAIL = 1024


class StreamGate:
    """One stream of text. `verdict` gathers what the rules have found so far."""

    def __init__(
        self, plan: Plan, ctx: Context, vault: Vault, source: Source | None = None
    ) -> None:
        self.verdict = Verdict(plan.stage, (), [])
        self.redactions = 0
        self.seconds = 0.0
        self._ctx, self._vault, self._source = ctx, vault, source
        rules = [r for r in plan.rules if not (source and r.sources) or source in r.sources]
        # Rules that only record need not hold text back: they read it all at the end.
        late = [rule for rule in rules if rule.action == "log" and not _streams_alone(rule)]
        if any(rule.action == "allow" or (rule in late and rule.fails_closed) for rule in rules):
            late = []
        self._plan = plan.with_rules([rule for rule in rules if rule not in late])
        self._late_plan = plan.with_rules(late) if late else None
        self._released: list[str] = []

        live = self._plan.rules
        self._echoes = echoes_of(vault) if plan.restorable else None
        endings = [detector.unfinished for rule in live for detector in rule.detectors]
        # An `allow` that fires on the last word would exempt the first, and people approve wholes.
        # A passage begins before the words that give it away.
        endings += [
            None
            for r in live
            if r.action == "approve" or (r.action == "allow" and r.detectors) or r.cuts_passages
        ]
        self._tail_finder = tail_finder_for(
            endings + (self._echoes.unfinished() if self._echoes else [])
        )
        reads_tables = any(isinstance(d, PiiDetector) for rule in live for d in rule.detectors)
        self._line = "" if reads_tables else None
        """What has been released of the current line, which may turn out to be a header."""
        self._lookback = max((d.lookback_chars for rule in live for d in rule.custom), default=0)
        restores = plan.stage == "llm_response" and vault.values
        self._restorer = Restorer(vault) if restores else None
        self.active = bool(rules or self._restorer or self._echoes or plan.restorable)

        self._known = frozenset(vault.values)
        self._context = self._passed = ""
        self._held: list[str] = []
        self._held_size = self._look_again_at = 0
        self._is_removed = False
        self._labelled: dict[str, Marked] = {}
        self._error: GuardError | None = None

    def feed(self, chunk: str) -> Steps[str]:
        """The text that may now be released. Raises if a rule refuses."""
        if self._error:
            raise self._error
        if not self.active:
            self._passed = chunk
            return chunk
        self._held.append(chunk)
        self._held_size += len(chunk)
        if self._held_size > MAX_HELD_CHARACTERS:
            raise self._fail(
                unreadable("The stream has 32 MB of text that cannot yet be judged.", "Shorten it.")
            )
        if self._tail_finder is None or self._held_size <= self._look_again_at + self._lookback:
            return ""
        if is_spelling(chunk) and not (self._lookback or self._look_again_at):
            # The word goes on, and so does whatever was unfinished before it.
            return ""
        text = "".join(self._held)
        split = self._tail_finder.find(text[: -self._lookback] if self._lookback else text)
        released = (yield from self._release(text, split)) if split else None
        if released is not None:
            text = text[split:]
        self._held, self._held_size = [text], len(text)
        self._look_again_at = len(text) + len(text) // 8 if len(text) > _SHORT_TAIL else 0
        if self._lookback:
            # A custom detector may be remote, so it is not asked about every token.
            self._look_again_at = max(self._look_again_at, len(text) - self._lookback * 3 // 4)
        return released or ""

    def close(self) -> Steps[str]:
        """The rest of the text."""
        if self._error:
            raise self._error
        text = "".join(self._held)
        self._held, self._held_size = [], 0
        released = yield from self._release(text, len(text), is_last=True)
        if self._late_plan:
            whole = [Segment("".join(self._released), self._source)]
            self._record((yield from judge(self._late_plan, self._ctx, whole)))
            self._released = []
        return released or ""

    def take_passed(self) -> str:
        """The last piece that was released, as it was written."""
        piece, self._passed = self._passed, ""
        return piece

    def _release(self, text: str, split: int, is_last: bool = False) -> Steps[str | None]:
        """`text[:split]` as it may be shown, or None if a table or a finding runs past the split."""
        started = perf_counter()
        piece, context, line = text[:split], self._context, self._line
        if line is not None:
            if (around := around_tables(line, piece, context, is_last)) is None:
                return None
            context, line = around
            if self._lookback:
                # A user's own detector is shown only what was written.
                context = context.lstrip(SKIP_LINE)
        offset = len(context)
        seen = Segment(context + (text if self._lookback else piece), self._source)
        reader = self._plan.reader
        # A slow reader is left to `judge`, which keeps it off the event loop.
        if self._plan.needs_findings and not (
            self._echoes or self._labelled or self._late_plan or reader.is_slow or reader.read(seen)
        ):
            self._context, self._line, self._passed = context_of(seen.text), line, piece
            return self._restorer.restore(piece) if self._restorer else piece
        window = range(offset, offset + split)
        verdict = yield from judge(self._plan, self._ctx, [seen], window=window)
        found = (f for firing in verdict.firings for f in firing.findings if f.spanned)
        if self._lookback and not verdict.refusal and any(f.end > window.stop for f in found):
            return None
        self._context = context_of(seen.text[: window.stop], max(LEFT_CONTEXT, self._lookback))
        self._line, self._passed = line, piece
        if self._late_plan:
            self._released.append(piece)
        self._record(verdict)
        if self._is_removed:
            piece = ""
        elif (
            verdict.firings
            or self._labelled
            or self._echoes
            or (self._plan.restorable and any(verdict.readings))
        ):
            piece = self._edit(piece, offset, verdict)
        if self._restorer:
            piece = self._restorer.restore(piece)
        self.seconds += perf_counter() - started
        return piece

    def _record(self, verdict: Verdict) -> None:
        self.verdict.request_id = verdict.request_id
        for firing in verdict.firings:
            # A rule with no detectors fires for every piece, but is one hit.
            if firing.rule.detectors or all(
                f.rule is not firing.rule for f in self.verdict.firings
            ):
                self.verdict.add(firing)
        if error := self.verdict.error():
            raise self._fail(error)

    def _edit(self, piece: str, offset: int, verdict: Verdict) -> str:
        marked: list[list[Marked]] = [[]]
        marked_by_segment(verdict, marked)
        spans = [
            (replace(f, start=max(f.start - offset, 0), end=f.end - offset), restorable)
            for f, restorable in marked[0]
        ]
        self._is_removed = any(not finding.spanned for finding, _ in spans)
        typed = typed_placeholders(verdict) if self._plan.restorable else {}
        if any(
            token in self._vault.values and token not in self._known for token in typed.get(0, ())
        ):
            raise self._fail(
                unreadable(
                    "The stream spells a placeholder that was just issued for another value.",
                    "Scan this text whole, which numbers around it.",
                )
            )
        if self._plan.restorable:
            self._mark_repeats(piece, spans)
        (text,), count = redact(
            [Segment(piece, self._source)],
            [spans],
            self._vault,
            typed,
            is_prompt=self._plan.stage == "llm_request",
        )
        self.redactions += count
        return text

    def _mark_repeats(self, piece: str, spans: list[Marked]) -> None:
        own, bare = sought_values([spans]), bare_numbers([spans])
        mark_repeats([Segment(piece)], [spans], self._echoes, self._labelled, onward_only=True)
        for value, (finding, restorable) in (bare | own).items():
            self._labelled.setdefault(value, (replace(finding, start=-1), restorable))
            # A bare copy could straddle any split, so the rest is read in one piece. Names are
            # spared that: their recogniser allows splits only between sentences.
            if finding.detector != "names" and value in own:
                self._tail_finder = None

    def _fail(self, error: GuardError) -> GuardError:
        self._error, self._held = error, []
        return error


def _streams_alone(rule: PlannedRule) -> bool:
    return not rule.custom and all(detector.unfinished is not None for detector in rule.detectors)
