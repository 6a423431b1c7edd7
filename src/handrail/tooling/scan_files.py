"""Reads a text of any length a piece at a time, and places its findings by line and column."""

import io
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple, TextIO

from msgspec.structs import replace

from handrail.content.cutting import as_finding, orders_in
from handrail.content.judge import judge
from handrail.content.passages import passages_in
from handrail.content.plan import INJECTIONS, Plan
from handrail.content.redaction import NEVER_RESTORED, redact, typed_placeholders
from handrail.content.scanning import RuleSet
from handrail.content.spans import merge
from handrail.content.stream_tail import context_of, tail_finder_for
from handrail.content.types import Context, Segment
from handrail.content.vault import Vault
from handrail.detect import Finding
from handrail.detect.view import splice
from handrail.errors import PolicyError, unreadable
from handrail.policy import Policy
from handrail.policy.content import Stage
from handrail.steps import run

_PIECE_CHARACTERS = 1 << 20


class Located(NamedTuple):
    finding: Finding
    """Its offsets are into the piece."""
    rule: str
    line: int
    column: int


class Piece(NamedTuple):
    text: str
    offset: int
    found: list[Located]
    typed: dict[int, list[str]]

    def redacted(self, vault: Vault) -> str:
        marked = [
            (f, f.detector not in NEVER_RESTORED)
            for f, *_ in self.found
            if f.detector not in INJECTIONS
        ]
        orders = orders_in(self.text, (item.finding for item in self.found))
        marked += [(as_finding(self.text, own), False) for own in passages_in(self.text, orders)]
        return redact([Segment(self.text)], [marked], vault, self.typed)[0][0]

    def dotted_out(self) -> str:
        """The text with dots for its values, since a scan's output often ends up in a CI log."""
        values = [(f, False) for f, *_ in self.found if f.detector != "injection"]
        dots = ((f.start, f.end, "•" * (f.end - f.start)) for f, _ in merge(self.text, values))
        return splice(self.text, dots)


def plan_for(policy: Policy, stage: Stage | None) -> Plan:
    """With no stage, every rule that would meet the text on its way to a model."""
    plan = RuleSet(policy.content).plan_across([stage] if stage else ["llm_request", "tool_result"])
    if not plan.rules:
        raise PolicyError("The policy has no content rules to scan with.", "Add a `content` block.")
    return plan


def scan_file(
    name: str, plan: Plan, opener: Callable[[str, str], IO[bytes]] = open
) -> Iterator[Piece]:
    """The pieces of a UTF-8 file, each with its findings."""
    try:
        with opener(name, "rb") as raw:
            yield from _pieces(io.TextIOWrapper(raw, encoding="utf-8", newline=""), plan)
    except UnicodeDecodeError:
        raise unreadable(f"{name} is not UTF-8 text.", "Save it as UTF-8.") from None
    except OSError as error:
        raise unreadable(f"Cannot read {name}: {error.strerror}.", "Name a text file.") from None


def _pieces(file: TextIO, plan: Plan) -> Iterator[Piece]:
    endings = (detector.unfinished or "" for rule in plan.rules for detector in rule.detectors)
    tail_finder = tail_finder_for(endings)
    held = context = ""
    offset, line, column = 0, 1, 1
    while True:
        more = file.read(max(_PIECE_CHARACTERS, len(held)))
        held += more
        is_last = len(more) < _PIECE_CHARACTERS
        # Ending on a line keeps a phrase whole for the detectors that score it.
        end = held.rfind("\n") + 1 or len(held)
        cut = len(held) if is_last else tail_finder.find(held[:end]) if tail_finder else 0
        text, held = held[:cut], held[cut:]
        window = range(len(context), len(context) + cut)
        verdict = run(judge(plan, Context(plan.stage), [Segment(context + text)], window=window))
        unique = {
            (f.start, f.end, f.category): (f, firing.rule.name)
            for firing in verdict.firings
            if firing.action != "allow" and firing.rule.detectors
            for f in firing.findings
        }
        # A byte-order mark takes up no column.
        found, done = [], int(offset == 0 and text.startswith("\ufeff"))
        for _, (finding, rule) in sorted(unique.items()):
            finding = replace(
                finding, start=finding.start - window.start, end=finding.end - window.start
            )
            line, column = _advance(text, done, finding.start, line, column)
            done = finding.start
            found.append(Located(finding, rule, line, column))
        line, column = _advance(text, done, cut, line, column)
        yield Piece(text, offset, found, typed_placeholders(verdict))
        if is_last:
            return
        offset, context = offset + cut, context_of(context + text)


def _advance(text: str, start: int, end: int, line: int, column: int) -> tuple[int, int]:
    ends = (
        text.count("\n", start, end) + text.count("\r", start, end) - text.count("\r\n", start, end)
    )
    if not ends:
        return line, column + max(end - start, 0)
    return line + ends, end - max(text.rfind("\n", start, end), text.rfind("\r", start, end))
