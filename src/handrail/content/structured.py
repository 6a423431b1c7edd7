"""The strings inside structured data, as segments, and the same data with them replaced.

Keys are read too, and so are long integers: a card number is one as readily as it is a string.
"""

import dataclasses
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from copy import copy
from enum import Enum
from typing import Any

from pydantic import BaseModel

from handrail.content.secret_fields import is_secret_field
from handrail.content.types import Segment
from handrail.detect import lazy
from handrail.detect.labels import column_label
from handrail.detect.tables import PERSONAL
from handrail.errors import GuardError, unreadable
from handrail.policy.content import Source

MAX_DEPTH = 64
LONG_INTEGERS = range(10**6, 10**19)
_SECRET_HEADERS = {"authorization", "proxy-authorization", "cookie", "x-api-key", "api-key"}
_JSON_TOKEN = lazy.pattern(r'("(?:[^"\\]++|\\.)*+")(\s*+:)?|(?<![\w.+-])(\d{7,19})(?![\w.])')
_MAY_HOLD_A_TABLE = lazy.pattern(r'\[\s*+\[\s*+"|"columns"')

Edit = Callable[[str, str], str]
"""Takes a string and the name of its field, and returns its replacement."""


def edit_strings(value: Any, edit: Edit, label: str = "", depth: int = 0) -> Any:
    """`value` with every string edited. Parts that did not change are not copied."""
    if type(value) is str or (isinstance(value, str) and not isinstance(value, Enum)):
        edited = edit(value, label)
        return value if edited == value else edited
    if type(value) is dict and depth < MAX_DEPTH:
        return _edit_mapping(value, edit, label, depth + 1)
    if type(value) is int and value in LONG_INTEGERS:
        edited = edit(str(value), label)
        return value if edited == str(value) else edited
    if value is None or isinstance(value, int | float):
        return value
    if depth >= MAX_DEPTH:
        raise unreadable(f"The data is nested over {MAX_DEPTH} levels deep.", "Flatten it.")
    if isinstance(value, bytes):
        text = value.decode(errors="surrogateescape")
        edited = edit(text, label)
        return value if edited == text else edited.encode(errors="surrogateescape")
    if isinstance(value, Mapping):
        return _edit_mapping(value, edit, label, depth + 1)
    if isinstance(value, list | tuple | set | frozenset):
        return _edit_items(value, edit, label, depth + 1, _columns(next(iter(value), None)))
    return _edit_record(value, edit, depth)


def _columns(header: Any) -> dict[int, str]:
    """By position, what a table's header calls cards, SSNs or phones."""
    if not isinstance(header, list | tuple):
        return {}
    labels = ((n, column_label(cell)) for n, cell in enumerate(header) if type(cell) is str)
    return {n: label for n, label in labels if label and label in PERSONAL}


def _edit_items(
    value: Collection[Any], edit: Edit, label: str, depth: int, columns: Mapping[int, str]
) -> Any:
    items = [
        _edit_row(item, edit, name, depth + 1, columns)
        if columns and isinstance(item, list | tuple)
        else edit_strings(item, edit, name, depth)
        for item, name in zip(value, _item_labels(value, label), strict=True)
    ]
    return _with_items(value, items)


def _edit_row(
    row: Collection[Any], edit: Edit, label: str, depth: int, columns: Mapping[int, str]
) -> Any:
    cells = enumerate(zip(row, _item_labels(row, label), strict=True))
    return _with_items(
        row, [edit_strings(cell, edit, columns.get(n, name), depth) for n, (cell, name) in cells]
    )


def _with_items(value: Any, items: list[Any]) -> Any:
    if all(new is old for new, old in zip(items, value, strict=True)):
        return value
    return getattr(type(value), "_make", type(value))(items)


def _item_labels(items: Collection[Any], label: str) -> Iterator[str]:
    """An item can name those after it, in a header pair or the lines of a key file."""
    current = label
    for item in items:
        yield current
        if type(item) is not str:
            continue
        if "PRIVATE KEY-----" in item:
            current = label if "-----END" in item else "secret_key"
        elif len(items) == 2 and item.lower() in _SECRET_HEADERS:
            current = item


def field_label(key: Any, record: Mapping[Any, Any], parent: str) -> str:
    """The name that says what `record[key]` holds. `parent` is the record's own."""
    if not isinstance(key, str):
        return ""
    if key in ("value", "Value"):
        # `{"name": "Authorization", "value": ...}`
        names = (record.get(field) for field in ("name", "Name", "key", "Key"))
        return next((name for name in names if isinstance(name, str)), key)
    return parent if parent in ("credentials", "Credentials") and not is_secret_field(key) else key


def _edit_mapping(
    value: Mapping[Any, Any], edit: Edit, label: str, depth: int
) -> Mapping[Any, Any]:
    edited: dict[Any, Any] = {}
    has_changed = False
    # `{"columns": ["name", "ssn"], "rows": [[...]]}`
    columns = type(value) is dict and "columns" in value and _columns(value["columns"])
    for key, item in value.items():
        new_key, name = edit_strings(key, edit, "", depth), field_label(key, value, label)
        if new_key is not key and new_key in edited and type(new_key) is str:
            # Two keys can be masked alike, and neither item may be lost.
            new_key = f"{new_key} {len(edited) + 1}"
        new_item = edited[new_key] = (
            _edit_items(item, edit, name, depth + 1, columns)
            if columns and type(item) is list
            else edit_strings(item, edit, name, depth)
        )
        has_changed = has_changed or new_key is not key or new_item is not item
    return edited if has_changed else value


def _edit_record(value: Any, edit: Edit, depth: int) -> Any:
    if isinstance(value, BaseModel):
        fields = dict(value)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    else:
        # Any other object reaches a model as its text.
        text = str(value)
        shown = edit(text, "")
        return value if shown == text else shown
    edited = {name: edit_strings(item, edit, name, depth + 1) for name, item in fields.items()}
    changes = {name: item for name, item in edited.items() if item is not fields[name]}
    if not changes:
        return value
    if isinstance(value, BaseModel):
        return value.model_copy(update=changes)
    record = copy(value)
    for name, item in changes.items():
        object.__setattr__(record, name, item)
    return record


def edit_json(text: str, edit: Edit) -> str:
    """Like `edit_strings` for JSON text, keeping its layout. Other text is edited as one string."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return edit(text, "")
    label, cells = "", _personal_cells(value) if _MAY_HOLD_A_TABLE.search(text) else {}

    def token(match: re.Match[str]) -> str:
        nonlocal label
        quoted, colon, number = match.groups()
        old: str = number or (json.loads(quoted) if "\\" in quoted else quoted[1:-1])
        name = cells[old] if old in cells and not is_secret_field(label) else label
        new = edit(old, "" if colon else name)
        if colon:
            label = old
        if new == old:
            return match[0]
        # Keep an escaped string escaped: it may hold a lone surrogate.
        return json.dumps(new, ensure_ascii="\\u" in match[0]) + (colon or "")

    return _JSON_TOKEN.sub(token, text)


def _personal_cells(value: Any) -> dict[str, str]:
    """The strings that stand under a heading for cards, SSNs or phones, each with that label."""
    cells: dict[str, str] = {}

    def note(text: str, label: str) -> str:
        if label in PERSONAL:
            cells[text] = label
        return text

    # Text has no limit on depth, and what lies deeper is still read without its heading.
    with suppress(GuardError):
        edit_strings(value, note)
    return cells


class Strings:
    """The segments of one value, for `edit_strings` or `edit_json`."""

    def __init__(
        self,
        value: Any,
        walk: Callable[[Any, Edit], Any] = edit_strings,
        source: Source | None = None,
        fresh: bool = True,
    ) -> None:
        self._value, self._walk = value, walk
        self.segments: list[Segment] = []

        def collect(text: str, label: str) -> str:
            self.segments.append(Segment(text, source, fresh, label))
            return text

        walk(value, collect)

    def replaced(self, texts: Iterable[str]) -> Any:
        """The value with its strings, in the order of `segments`, replaced by `texts`."""
        remaining = iter(texts)
        return self._walk(self._value, lambda _text, _label: next(remaining))
