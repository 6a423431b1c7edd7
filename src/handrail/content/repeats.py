"""A value known by its label, as in `password=...`, is the same value where it recurs bare."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from handrail.content.echoes import Echoes
from handrail.content.spans import Marked
from handrail.content.types import Segment

_KNOWN_BY_LABEL = frozenset(
    [f"pii.{name}" for name in ("phone", "ssn", "cpf", "cnpj")]
    + [f"secret.{name}" for name in ("generic_secret", "url_password", "aws_secret_key")]
    + ["secret.bearer_token"]
)
# Numbers written like this are found anywhere, so there is no need to search for them.
_NEEDS_NO_LABEL = re.compile(r"\+\d[\d -]+|(?:\(\d{3}\) |\d{3}-)\d{2,3}-\d{4}")
_SHORTEST = 7
_FEW = 16


def labelled_values(marked: Sequence[list[Marked]]) -> dict[str, Marked]:
    """The first finding of each such value. A password that is a plain word would match prose."""
    values: dict[str, Marked] = {}
    for spans in marked:
        for item in spans:
            finding = item[0]
            if finding.category in _KNOWN_BY_LABEL and finding.spanned:
                value = finding.value
                if len(value) >= _SHORTEST and not (
                    value.isalpha() or _NEEDS_NO_LABEL.fullmatch(value)
                ):
                    values.setdefault(value, item)
    return values


def mark_repeats(
    segments: Sequence[Segment],
    marked: Sequence[list[Marked]],
    values: dict[str, Marked],
    *,
    onward_only: bool = False,
) -> None:
    """Mark the other copies of `values`. A stream cannot take back those that came before."""
    if not values or _none_recurs(segments, marked, values):
        return
    echoes = Echoes({value: finding.category for value, (finding, _) in values.items()})
    for segment, spans in zip(segments, marked, strict=True):
        taken = {(finding.start, finding.end) for finding, _ in spans}
        for copy in echoes.find(segment.text, taken):
            first, restorable = values[copy.value]
            if not onward_only or copy.start > first.start:
                spans.append((replace(first, start=copy.start, end=copy.end), restorable))


def _none_recurs(
    segments: Sequence[Segment], marked: Sequence[list[Marked]], values: dict[str, Marked]
) -> bool:
    """Spares the usual short text the building of an automaton."""
    if len(values) > _FEW or len(segments) > 1:
        return False
    text = segments[0].text
    return all(text.count(value) == 1 and item in marked[0] for value, item in values.items())
