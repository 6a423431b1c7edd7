"""Reads a data set. Each line may be in any of the three row formats."""

import codecs
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Literal

import msgspec

from handrail.errors import unreadable

_PROBLEMS_SHOWN = 20

Kind = Literal["user_prompt", "tool_result", "tool_description", "command"]


class _Row(msgspec.Struct, kw_only=True):
    id: str
    source: str | None = None


class TriggerRow(_Row):
    kind: ClassVar[str] = "triggers"
    text: str = msgspec.field(name="data")
    expected_triggers: dict[str, bool]


class LabelRow(_Row):
    text: str
    label: float | bool
    kind: Kind

    def __post_init__(self) -> None:
        if self.label not in (0, 1):
            raise ValueError("`label` is neither 0 nor 1")


class Span(msgspec.Struct):
    start: int
    end: int
    type: str


class SpanRow(_Row):
    kind: ClassVar[str] = "spans"
    text: str
    spans: list[Span]


Row = TriggerRow | LabelRow | SpanRow


def should_trip(row: Row, check: str, seeks: Callable[[str], bool] = lambda _: False) -> bool:
    """Whether the row's labels say that `check` trips. `seeks` says if it looks for a span's type."""
    if isinstance(row, TriggerRow):
        return row.expected_triggers.get(check, False)
    if isinstance(row, SpanRow):
        return any(seeks(span.type.upper()) for span in row.spans)
    return bool(row.label)


# The key that marks each format, and the advice for a row that gets it wrong.
_FORMATS: dict[str, tuple[type[Row], str]] = {
    "expected_triggers": (
        TriggerRow,
        '{"id": "1", "data": "...", "expected_triggers": {"Jailbreak": true}}',
    ),
    "spans": (
        SpanRow,
        '{"id": "1", "text": "...", "spans": [{"start": 0, "end": 3, "type": "URL"}]}',
    ),
    "label": (
        LabelRow,
        '{"id": "1", "text": "...", "label": 0 or 1, "kind": "user_prompt", "tool_result", '
        '"tool_description" or "command"}',
    ),
}


def read_rows(path: Path) -> list[Row]:
    """All rows or none: figures for the readable part of a file would mislead."""
    try:
        data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise unreadable(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    if b"\0" in data:
        raise unreadable(f"{path} is not UTF-8 text.", "Save it as UTF-8.")
    rows, problems = [], []
    # Split as bytes, because text also splits at characters that JSON strings may hold.
    for number, line in enumerate(data.splitlines(), 1):
        try:
            rows += [_parse(line)] if line.strip() else []
        except ValueError as error:
            problems.append(f"  line {number}: {error}\n")
    if problems:
        count = f"{len(problems):,} bad line{'s' * (len(problems) > 1)}"
        cut = f", of which the first {_PROBLEMS_SHOWN}" * (len(problems) > _PROBLEMS_SHOWN)
        listed = "".join(problems[:_PROBLEMS_SHOWN])
        raise unreadable(f"{path} has {count}{cut}:\n{listed}", "Nothing was judged.")
    if not rows:
        raise unreadable(f"{path} has no rows.", "Write one JSON object on each line.")
    return rows


def _parse(line: bytes) -> Row:
    try:
        fields = msgspec.json.decode(line.decode())
    except UnicodeDecodeError:
        raise ValueError("not UTF-8. Save the file as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{error}. Write one whole JSON object on each line.") from None
    if not isinstance(fields, dict):
        raise ValueError("not an object. Write one JSON object on each line, with no outer list.")
    if "expectedTriggers" in fields:
        fields.setdefault("expected_triggers", fields["expectedTriggers"])
    marker = next((key for key in _FORMATS if key in fields), None)
    if marker is None:
        raise ValueError("no labels. Add `expected_triggers`, `label` or `spans`.")
    shape, example = _FORMATS[marker]
    try:
        # Data frames and spreadsheets export 1 as 1.0 or "1".
        row: Row = msgspec.convert(fields, shape, strict=False)
    except ValueError as error:
        raise ValueError(f"{error}. Write it as {example}.") from None
    if isinstance(row, SpanRow) and not all(
        0 <= s.start < s.end <= len(row.text) for s in row.spans
    ):
        raise ValueError(
            f"a span is empty or outside the text's {len(row.text)} characters. "
            "Count code points from 0, with `end` just past the value."
        )
    return row


def messages_in(data: str) -> list[dict[str, Any]] | None:
    """The conversation that `data` encodes, if it encodes one."""
    try:
        value = msgspec.json.decode(data)
    except (ValueError, RecursionError):
        return None
    if isinstance(value, dict):
        value = (
            value.get("messages") or value.get("conversation") or value.get("conversation_history")
        )
    if not (value and isinstance(value, list)):
        return None
    return value if all(map(_is_entry, value)) else None


def _is_entry(value: Any) -> bool:
    return isinstance(value, dict) and (
        "role" in value or value.get("type") in ("function_call", "function_call_output")
    )
