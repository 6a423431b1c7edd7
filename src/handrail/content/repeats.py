"""A value that is hidden in one place is hidden where it recurs.

A phone number known only by its label, or a name that a recogniser caught once, comes back bare: in
the same text, another message, the model's restored answer or a tool's result.
"""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from handrail.content.echoes import Echoes
from handrail.content.quoting import needs_quoting, quoted_spellings
from handrail.content.spans import Marked
from handrail.content.spellings import bare_spellings, may_hold_bare_number
from handrail.content.types import Segment
from handrail.content.vault import label_of
from handrail.detect import lazy

_NUMBERS = [f"pii.{name}" for name in ("phone", "ssn", "cpf", "cnpj")]
_KNOWN_BY_LABEL = frozenset(
    _NUMBERS
    + [f"secret.{name}" for name in ("generic_secret", "url_password", "aws_secret_key")]
    + ["secret.bearer_token", "secret.basic_auth"]
)
# A short value or a plain word would match prose, and numbers written like this are found anywhere.
_NEEDS_ITS_LABEL = lazy.pattern(
    r"(?s)(?!(?:\+\d[\d -]+|(?:\(\d{3}\) |\d{3}-)\d{2,3}-\d{4}|[^\W\d_]+)\Z).{7}"
)
_FEW = 16


def sought_values(marked: Sequence[list[Marked]]) -> dict[str, Marked]:
    """The first finding of each value whose other copies the rules may have missed."""
    values: dict[str, Marked] = {}
    # A rule may have been kept from some of the segments.
    is_one_of_many, needs_its_label = len(marked) > 1, _NEEDS_ITS_LABEL.match
    for spans in marked:
        for item in spans:
            finding, restorable = item
            if not finding.spanned:
                continue
            if (
                finding.detector == "names"
                or (is_one_of_many and restorable and finding.replacement is None)
                or (finding.category in _KNOWN_BY_LABEL and needs_its_label(finding.value))
            ):
                values.setdefault(finding.value, item)
    return values


def bare_numbers(marked: Sequence[list[Marked]]) -> dict[str, Marked]:
    """The phones and ids that were found, as digits alone, each with its first finding."""
    return {
        bare: item
        for spans in reversed(marked)
        for item in reversed(spans)
        if item[0].category in _NUMBERS
        for bare in bare_spellings(label_of(item[0].category), item[0].value)
    }


def mark_repeats(
    segments: Sequence[Segment],
    marked: Sequence[list[Marked]],
    in_vault: Echoes | None,
    earlier: Mapping[str, Marked] | None = None,
    *,
    onward_only: bool = False,
) -> None:
    """Mark the copies of values that are in the vault, or marked here, or `earlier` in a stream.

    With `onward_only`, copies before the first finding stay: a stream could not take them back.
    """
    values = sought_values(marked)
    has_numbers = any(item[0].category in _NUMBERS for spans in marked for item in spans)
    if has_numbers and any(may_hold_bare_number(segment.text) for segment in segments):
        values = bare_numbers(marked) | values
    if needs_quoting("".join(values)):
        values = {q: item for v, item in values.items() for q in quoted_spellings(v)} | values
    if earlier:
        values |= earlier
    if in_vault:
        known = in_vault.categories
        values = {v: item for v, item in values.items() if not (item[1] and v in known)}
    own = None
    if values and not _none_recurs(segments, marked, values):
        own = Echoes({value: finding.category for value, (finding, _) in values.items()})
    for segment, spans in zip(segments, marked, strict=True) if own or in_vault else ():
        taken = {(finding.start, finding.end) for finding, _ in spans}
        for copy in own.find(segment.text, taken) if own else ():
            first, restorable = values[copy.value]
            if not onward_only or copy.start > first.start:
                spans.append(
                    (replace(first, start=copy.start, end=copy.end, value=copy.value), restorable)
                )
        if in_vault:
            spans += [(copy, True) for copy in in_vault.find(segment.text, taken)]
            spans += [(part, False) for part in in_vault.cut_short(segment.text)]


def _none_recurs(
    segments: Sequence[Segment], marked: Sequence[list[Marked]], values: dict[str, Marked]
) -> bool:
    """Spares the usual short text the building of an automaton."""
    if len(values) > _FEW or len(segments) > 1:
        return False
    text = segments[0].text
    return all(
        text.count(value) == 1 and value == item[0].value and item in marked[0]
        for value, item in values.items()
    )
