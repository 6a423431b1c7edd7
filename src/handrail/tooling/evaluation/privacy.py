"""Masks what a run writes down: data sets are often cut from real traffic."""

import re
from collections.abc import Sequence
from typing import Any

from handrail.content.masking import mask
from handrail.tooling.evaluation.outcomes import Outcome
from handrail.tooling.evaluation.rows import SpanRow


class Masker:
    """For one row. Besides what `mask` knows, it hides labelled spans and what the checks found."""

    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        row = outcomes[0].row
        values = [row.text[s.start : s.end] for s in row.spans] if isinstance(row, SpanRow) else []
        for outcome in outcomes:
            values += outcome.details.get("detected_secrets", ())
            for found in outcome.details.get("detected_entities", {}).values():
                values += found
        self._values = sorted({mask(v) for v in values if len(v) > 1}, key=len, reverse=True)

    def text(self, text: str) -> str:
        text = mask(text)
        for value in self._values:
            text = text.replace(value, _shape(value))
        return text

    def data(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {mask(str(key)): self.data(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.data(item) for item in value]
        return value if isinstance(value, int | float | None) else self.text(str(value))


def _shape(value: str) -> str:
    """The layout of a value is often why a check missed it, so that much stays."""
    return re.sub(
        r"\[REDACTED\w+\]|(\w)",
        lambda m: m[0] if not m[1] else "#" if m[1].isdigit() else "•",
        value,
    )
