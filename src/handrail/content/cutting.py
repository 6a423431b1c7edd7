"""The step after judging, for a rule that redacts injections: it settles what is cut."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence

from handrail.content.paragraphs import Order, length_of_sentences
from handrail.content.passages import (
    MARKER,
    Passage,
    all_of,
    is_one_passage,
    is_wordy,
    joined,
    marker,
    passages_in,
)
from handrail.content.plan import INJECTIONS, Plan
from handrail.content.types import Context, Cut, Segment
from handrail.content.verdict import Firing, Verdict
from handrail.detect import Finding
from handrail.steps import Steps

PASSAGE = "injection.passage"
"""The category of the findings in `Verdict.cuts`."""
_MOSTLY_CUT, _MOSTLY_ORDERS = 0.8, 0.5
_OPENERS = ("injection.ignore_previous", "injection.new_instructions", "injection.role_tokens")

FileRead = Callable[[], str | None]
"""Names the file that a text was read from. It is asked only when there is something to cut."""


def cuts(firing: Firing) -> bool:
    """Whether it is a rule's own choice to redact, and what it found includes an injection."""
    is_redacted = firing.action == firing.rule.action == "redact"
    return is_redacted and any(finding.detector in INJECTIONS for finding in firing.findings)


def cut_passages(
    plan: Plan, ctx: Context, segments: Sequence[Segment], verdict: Verdict,
    file_read: FileRead | None = None, repeats: Collection[int] = (),
) -> Steps[None]:  # fmt: skip
    """Fill `verdict.cuts`. What a person has released is only recorded.

    `repeats` are the indexes of the segments that only repeat a part of another.
    """
    if verdict.refusal or plan.stage == "tool_description" or not any(map(cuts, verdict.firings)):
        return
    by_segment = defaultdict(list)
    for firing in verdict.firings:
        by_segment[firing.segment].append(firing)
    # At other stages the segments are messages, and not the fields of one value.
    labels = Counter(own.label for own in segments if plan.stage == "tool_result")
    found = [
        (index, own)
        for index, firings in by_segment.items()
        for own in _passages(segments[index], labels[segments[index].label], firings)
    ]
    ids: Sequence[str | None] = [""] * len(found)
    if plan.keep and found:
        texts = [Cut(segments[n].text[own.start : own.end], own.quoting) for n, own in found]
        ids = yield from plan.keep(ctx, texts, file_read and file_read())
    for (index, passage), passage_id in zip(found, ids, strict=True):
        if passage_id is not None:
            verdict.cuts.setdefault(index, []).append(
                as_finding(segments[index].text, passage, passage_id)
            )
            verdict.passage_ids += [passage_id] if passage_id else []

    own_texts = {n: own.text for n, own in enumerate(segments) if n not in repeats}
    is_withheld = plan.stage == "tool_result" and _is_mostly_hostile(own_texts, verdict)
    for firing in filter(cuts, verdict.firings):
        if firing.segment in verdict.cuts:
            firing.action = "block" if is_withheld else "redact"
        elif all(finding.detector in INJECTIONS for finding in firing.findings):
            firing.action = "log"
    verdict.reckon()


def orders_in(text: str, findings: Iterable[Finding]) -> list[Order]:
    """The injections among `findings`, less those that are only an earlier cut's marker."""
    return [
        Order(*((f.start, f.end) if f.spanned else (0, len(text))), f.category.startswith(_OPENERS))
        for f in findings
        if f.detector in INJECTIONS and not _is_marker(f.value)
    ]


def as_finding(text: str, passage: Passage, passage_id: str = "") -> Finding:
    """The finding that has the passage replaced by its marker."""
    start, end, _ = passage
    return Finding("injection", PASSAGE, start, end, 1, text[start:end], True, marker(passage_id))


def _is_mostly_hostile(texts: dict[int, str], verdict: Verdict) -> bool:
    """One long attack must not take other people's sentences with it, nor one short order a mail."""
    left: list[str] = []
    for index, text in texts.items():
        edges = [0, *(at for own in verdict.cuts.get(index, ()) for at in (own.start, own.end))]
        left += (text[a:b] for a, b in zip(edges[::2], [*edges[1::2], len(text)], strict=True))
    length, orders = sum(map(len, texts.values())), defaultdict[int, list[Order]](list)
    if sum(map(len, left)) >= (1 - _MOSTLY_CUT) * length or any(map(is_wordy, left)):
        return False
    for firing in (own for own in verdict.firings if own.segment in verdict.cuts):
        orders[firing.segment] += orders_in(texts[firing.segment], firing.findings)
    ordering = sum(length_of_sentences(texts[index], own) for index, own in orders.items())
    return ordering > _MOSTLY_ORDERS * length


def _is_marker(sentence: str) -> bool:
    rest, markers = MARKER.subn(" ", sentence)
    return bool(markers) and not is_wordy(rest)


def _passages(segment: Segment, namesakes: int, firings: list[Firing]) -> list[Passage]:
    text = segment.text
    orders = orders_in(text, (f for firing in filter(cuts, firings) for f in firing.findings))
    passages = passages_in(text, orders)
    if not passages:
        return []
    if is_one_passage(text, segment.label, namesakes):
        return [all_of(text)]
    # A value that runs over a passage's edge goes with it, or it could not be put back whole.
    hidden = (f for firing in firings if firing.action == "redact" for f in firing.findings)
    values = [Passage(f.start, f.end, -1) for f in hidden if f.detector not in INJECTIONS]
    starts, result = [passage.start for passage in passages], []
    for union in joined(passages + values):
        place = bisect_left(starts, union.start)
        if place < len(starts) and starts[place] < union.end:
            result.append(union._replace(quoting=passages[place].quoting))
    return result
