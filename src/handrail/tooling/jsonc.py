"""JSON with comments and trailing commas, edited so that the text around an edit stays as it was."""

import json
import re
from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple

from handrail.errors import GuardError, unreadable

Keys = Sequence[str | int]

_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/|\A\ufeff)", re.S)
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*+[\]}}])")
_TO_NEXT = re.compile(r"[\s,:]*")
_decode = json.JSONDecoder().raw_decode


class _Item(NamedTuple):
    key: str | int
    start: int
    value_start: int
    end: int


def _blank(match: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", match[0]) if match[1] else match[0]


class Document:
    """One file, whose top level is an object. `name` is for messages."""

    def __init__(self, text: str, name: str) -> None:
        self.name = name
        self._newline = "\r\n" if "\r\n" in text else "\n"
        indent = re.search(r'^([ \t]+)"', text, re.M)
        self._indent = indent[1] if indent else "  "
        is_blank = not _COMMENT.sub(_blank, text).strip()
        self._load(f"{text}{self._newline * bool(text)}{{}}{self._newline}" if is_blank else text)

    def _load(self, text: str) -> None:
        self.text = text
        # Both are as long as the text, so their offsets are its offsets.
        self._uncommented = _COMMENT.sub(_blank, text)
        self._plain = _TRAILING_COMMA.sub(_blank, self._uncommented)
        try:
            self.data: dict[str, Any] = json.loads(self._plain, object_pairs_hook=self._object)
        except json.JSONDecodeError as error:
            raise self.problem(f"line {error.lineno}: {error.msg}") from None
        except RecursionError:
            raise self.problem("it is nested too deeply") from None
        if not isinstance(self.data, dict):
            raise self.problem("it is not a JSON object")

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            # "//" is how people write comments in strict JSON.
            if key in found and key != "//":
                raise self.problem(f"the key {json.dumps(key)} appears twice")
            found[key] = value
        return found

    def problem(self, what: str) -> GuardError:
        return unreadable(f"Cannot use {self.name}: {what}.", "Correct it and try again.")

    def get(self, keys: Sequence[str], kind: type = dict) -> Any:
        """The object or list at `keys`, which is empty if they lead nowhere."""
        value: Any = self.data
        for depth, key in enumerate(keys, 1):
            value = value.get(key)
            if value is None:
                return kind()
            wanted = kind if depth == len(keys) else dict
            if not isinstance(value, wanted):
                raise self.problem(f"{key} is not {'a list' if wanted is list else 'an object'}")
        return value

    def put(self, keys: Keys, value: Any) -> None:
        """Makes missing objects on the way. An index past a list's end appends."""
        start = _skip(self._plain, 0)
        for depth, key in enumerate(keys, 1):
            items = self._items(start)
            item = next((item for item in items if item.key == key), None)
            if item and depth < len(keys) and self._plain[item.value_start] in "{[":
                start = item.value_start
                continue
            for inner in reversed(keys[depth:]):
                value = {inner: value} if isinstance(inner, str) else [value]
            if item:
                shown = self._comments(item.value_start, item.end) + self._shown(
                    value, self._margin(item.start)
                )
                self._load(self.text[: item.value_start] + shown + self.text[item.end :])
            else:
                self._add(start, items, key, value)
            return

    def part(self, keys: Keys) -> "Document":
        """A copy of the object at `keys`, for many edits: each edit reads its whole document."""
        item, part = self._find(keys)[0], copy(self)
        part._load(self._margin(item.start) + self.text[item.value_start : item.end])  # noqa: SLF001
        return part

    def put_part(self, keys: Keys, part: "Document") -> None:
        item = self._find(keys)[0]
        self._load(self.text[: item.value_start] + part.text.lstrip() + self.text[item.end :])

    def _find(self, keys: Keys) -> tuple[_Item, list[_Item]]:
        """The item, and all those of its parent."""
        start = _skip(self._plain, 0)
        for key in keys:
            items = self._items(start)
            item = next(item for item in items if item.key == key)
            start = item.value_start
        return item, items

    def remove(self, keys: Keys) -> None:
        item, items = self._find(keys)
        text, kept = self.text, self._comments(item.start, item.end)
        comma = self._comma_after(item.end)
        if comma is None and len(items) > 1:
            comma = self._comma_after(items[-2].end)
        if comma is not None:
            text = f"{text[:comma]}\0{text[comma + 1 :]}"
        before, after = (
            part.replace("\0", "") for part in (text[: item.start] + kept, text[item.end :])
        )
        if before.rstrip(" \t").endswith("\n") and (rest := re.match(r"[ \t]*\r?\n", after)):
            before, after = before.rstrip(" \t"), after[rest.end() :]
        elif not before.rstrip(" \t").endswith("\n"):
            before = before.rstrip(" ")
        self._load(before + after)

    def _comments(self, start: int, end: int) -> str:
        """Those inside a value that is about to go. They stay, in its place."""
        found = filter(None, _COMMENT.findall(self.text, start, end))
        return "".join(comment + self._newline + self._margin(start) for comment in found)

    def _items(self, start: int) -> list[_Item]:
        plain, items = self._plain, list[_Item]()
        at = _skip(plain, start + 1)
        while plain[at] not in "]}":
            key, value_start = len(items), at
            if plain[start] == "{":
                key, after_key = _decode(plain, at)
                value_start = _skip(plain, after_key)
            items.append(_Item(key, at, value_start, _decode(plain, value_start)[1]))
            at = _skip(plain, items[-1].end)
        return items

    def _add(self, start: int, items: list[_Item], key: str | int, value: Any) -> None:
        last_end = items[-1].end if items else start + 1
        close, text = _skip(self._plain, last_end), self.text
        outer = self._newline + self._margin(start)
        margin = self._margin(start) + self._indent
        label = f"{json.dumps(key, ensure_ascii=False)}: " if isinstance(key, str) else ""
        comma = "," if items and self._comma_after(last_end) is None else ""
        head = text[:last_end] + comma + text[last_end:close].rstrip()
        if items and "\n" not in text[start:close]:
            self._load(f"{head} {label}{json.dumps(value, ensure_ascii=False)}{text[close:]}")
            return
        self._load(
            f"{head}{self._newline}{margin}{label}{self._shown(value, margin)}{outer}{text[close:]}"
        )

    def _comma_after(self, end: int) -> int | None:
        found = re.compile(r"\s*,").match(self._uncommented, end)
        return found.end() - 1 if found else None

    def _margin(self, at: int) -> str:
        line = self.text[self.text.rfind("\n", 0, at) + 1 : at]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _shown(self, value: Any, margin: str) -> str:
        text = json.dumps(value, indent=self._indent, ensure_ascii=False)
        return text.replace("\n", self._newline + margin)


def _skip(text: str, at: int) -> int:
    return _TO_NEXT.match(text, at).end()  # type: ignore[union-attr]


def decode(data: bytes, name: str) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise unreadable(f"{name} is not UTF-8 text.", "Save it as UTF-8.") from None
