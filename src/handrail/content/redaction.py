"""Applies verdicts' redactions, numbering placeholders in order of appearance."""

from collections.abc import Mapping, Sequence
from threading import Lock

from msgspec.structs import replace

from handrail.content.echoes import echoes_of
from handrail.content.plan import INJECTIONS
from handrail.content.quoting import needs_quoting
from handrail.content.restoring import remember_urls
from handrail.content.spans import Marked, merge
from handrail.content.types import Segment
from handrail.content.vault import Vault
from handrail.content.verdict import Verdict

_INJECTION_REMOVED = "[removed: suspected prompt injection]"
NEVER_RESTORED = frozenset({"secrets", *INJECTIONS})
# Threads that share a session share its vault. With one lock for all, a large text would stall
# every other session, and a lock inside the vault could not be pickled.
_ISSUING = [Lock() for _ in range(251)]


def marked_by_segment(verdict: Verdict, marked: list[list[Marked]]) -> None:
    """Add the findings that `verdict` redacts to the list of the segment that holds each."""
    for firing in verdict.firings:
        if firing.action != "redact":
            continue
        rule, findings = firing.rule, firing.findings
        if rule.action != "redact":
            # An earlier turn's injection loses its payload too, not just the phrase that gave it away.
            whole = (replace(f, spanned=False) if f.detector in INJECTIONS else f for f in findings)
            marked[firing.segment] += [(finding, False) for finding in whole]
        else:
            restorable = rule.restorable
            marked[firing.segment] += [
                (f, restorable and f.detector not in NEVER_RESTORED)
                for f in findings
                if f.detector not in INJECTIONS
            ]
    for index, passages in verdict.cuts.items():
        marked[index] += [(passage, False) for passage in passages]


def typed_placeholders(verdict: Verdict) -> dict[int, list[str]]:
    """By segment, the placeholders that were already in the text."""
    readings = enumerate(verdict.readings)
    return {i: [f.value for f in reading[-1]] for i, reading in readings if reading and reading[-1]}


def redact(
    segments: Sequence[Segment],
    marked: list[list[Marked]],
    vault: Vault,
    typed: Mapping[int, list[str]] | None = None,
    *,
    is_prompt: bool = True,
) -> tuple[list[str], int]:
    """The segments' new texts, and how many spans were replaced.

    In a prompt, text of no stated source is taken to be the user's.
    """
    texts, count = [], 0
    with _ISSUING[id(vault) % len(_ISSUING)]:
        if typed:
            vault.reserve(_not_from_the_model(segments, typed))
        for index, (segment, spans) in enumerate(zip(segments, marked, strict=True)):
            # The model's own wait their turn: it repeats placeholders that earlier text is given.
            if typed and index in typed:
                vault.reserve(typed[index])
            text = segment.text
            if spans:
                spans = merge(text, spans)
                if segment.source == "assistant":
                    spans = _unquoted(spans, vault)
                text, replaced = _rewrite(text, spans, vault)
                count += replaced
                if is_prompt and segment.source in (None, "user", "system"):
                    remember_urls(text, segment.text, vault)
            texts.append(text)
    return texts, count


def _not_from_the_model(segments: Sequence[Segment], typed: Mapping[int, list[str]]) -> list[str]:
    first_in: dict[str, int] = {}
    for index in sorted(typed):
        for token in typed[index]:
            first_in.setdefault(token, index)
    return [token for token, index in first_in.items() if segments[index].source != "assistant"]


def _unquoted(spans: list[Marked], vault: Vault) -> list[Marked]:
    """A value that was quoted for the model's own call becomes the placeholder that it wrote.

    In any other text a quoted spelling is a value of its own, so that a file is written back as it was.
    """
    echoes = echoes_of(vault) if any(needs_quoting(f.value) for f, _ in spans) else None
    if not echoes:
        return spans
    values = echoes.unquoted
    return [(replace(f, value=values.get(f.value, f.value)), restorable) for f, restorable in spans]


def _rewrite(text: str, spans: list[Marked], vault: Vault) -> tuple[str, int]:
    pieces: list[str] = []
    done = 0
    placeholder = vault.placeholder
    for finding, restorable in spans:
        if finding.replacement is not None:
            stand_in = finding.replacement
        elif not restorable and finding.detector in INJECTIONS:
            stand_in = _INJECTION_REMOVED
        elif finding.spanned:
            stand_in = placeholder(finding.category, finding.value, restorable)
        else:
            stand_in = f"[removed: {finding.category}]"
        if not finding.spanned:
            return stand_in, 1
        pieces += text[done : finding.start], stand_in
        done = finding.end
    pieces.append(text[done:])
    return "".join(pieces), len(spans)
