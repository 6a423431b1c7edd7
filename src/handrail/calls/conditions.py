"""One rule's conditions, compiled."""

import glob
import os
import re
import sys
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase, translate
from typing import Any, NamedTuple

from handrail.calls.arguments import as_number, value_at
from handrail.calls.recipients import USUAL_RECIPIENTS, addresses_in
from handrail.calls.roles import resolve
from handrail.calls.sql.report import TableUse
from handrail.detect.regex import compile_linear
from handrail.detect.view import encode
from handrail.hosts import host_key
from handrail.policy.capabilities import ArgumentTest, CallRule

_MISSING = object()
_MOST_NAMES = 50_000
# The usual macOS file system ignores case.
fold_path = str.casefold if sys.platform == "darwin" else str


def ancestors(path: str) -> Iterator[str]:
    """The path itself, then each folder above it."""
    while path:
        yield path
        path = path.rpartition("/")[0]
    yield "/"


class PathPattern(NamedTuple):
    """`base` is the part with no wildcards; `rest` must match what lies below it."""

    base: str
    rest: str
    below: re.Pattern[str] | None

    @classmethod
    def forms(cls, pattern: str, directory: str) -> tuple["PathPattern", "PathPattern"]:
        """As written, and with the links in its base resolved."""
        parts = pattern.split("/")
        wild = next((i for i, part in enumerate(parts) if re.search(r"[*?]", part)), len(parts))
        base, rest = "/".join(parts[:wild]) or ("/" if wild else "."), parts[wild:]
        steps = [
            r"(?:/[^/]+)*" if part == "**" else f"/{_component(part)}" for part in rest if part
        ]
        below = re.compile(fold_path("".join(steps))) if rest not in ([], ["**"]) else None
        written, real = resolve(base, directory)
        return cls(fold_path(written), "/".join(rest), below), cls(
            fold_path(real), "/".join(rest), below
        )

    def matches(self, path: str) -> bool:
        if not self.rest:
            return path == self.base
        stem = self.base.rstrip("/")
        if path != self.base and not path.startswith(stem + "/"):
            return False
        return self.below is None or self.below.fullmatch(path, len(stem)) is not None

    def has_file_under(self, folder: str, named: tuple[str, ...] = ()) -> bool:
        """Whether something that it matches exists below `folder`, under one of the names."""
        inside = folder.rstrip("/") + "/"
        found: Iterable[str]
        if self.below is None:
            found = (
                [self.base] if self.base.startswith(inside) and os.path.lexists(self.base) else []
            )
        else:
            pattern = f"{glob.escape(self.base.rstrip('/'))}/{self.rest.replace('[', '[[]')}"
            found = glob.iglob(pattern, recursive=True, include_hidden=True)
        paths = (path for path in found if fold_path(path).startswith(inside))
        return _has_name(paths, named) if named else any(paths)


def is_inside(path: str, pattern: str) -> bool:
    """Whether `pattern` is a whole folder, as `src/**` is, that holds all that `path` can match."""
    if not pattern.endswith("/**") or ".." in path:
        return False
    folder = pattern.removeprefix("./").removesuffix("**")
    return path.removeprefix("./").startswith(folder) if folder else not path.startswith(("/", "~"))


def _has_name(paths: Iterable[str], named: tuple[str, ...]) -> bool:
    """Whether such a name is in, above or below one of the paths. True if there are too many."""
    is_named = re.compile("|".join(map(translate, named)), re.I).match
    names = (name for path in paths for name in _names_around(path))
    return any(count > _MOST_NAMES or is_named(name) for count, name in enumerate(names))


def _names_around(path: str) -> Iterator[str]:
    yield from path.split("/")
    for _, folders, files in os.walk(path):
        yield from folders + files


def _component(part: str) -> str:
    return "[^/]*".join(re.escape(piece).replace(r"\?", "[^/]") for piece in re.split(r"\*+", part))


def domain_keys(host: str) -> Iterator[str]:
    """The entries that would match this host, however it is spelt."""
    host = host_key(host) or host
    yield host
    while "." in host:
        host = host.partition(".")[2]
        yield f"*.{host}"


def command_pattern(pattern: str) -> re.Pattern[str]:
    """`git push` matches that command with any arguments, as `git push*` does."""
    text = " ".join(pattern.split()).replace("[", "[[]")
    forms = [text, text.removesuffix(" *")] if text.endswith("*") else [text, f"{text} *"]
    return re.compile("|".join(map(translate, forms)))


def sql_passes(use: TableUse, rule: CallRule) -> bool:
    """An allow rule needs the very name. To ask or deny, it is enough that it may be the table."""
    if rule.statements and use.statement not in rule.statements:
        return False
    if not rule.tables:
        return True
    if rule.effect != "allow":
        return use.tables is None or any(
            may_be_table(name, pattern) for name in use.tables for pattern in rule.tables
        )
    if use.tables is None or use.is_guess:
        return False
    if not use.tables:
        return use.statement == "select"
    return all(any(fnmatchcase(name, pattern) for pattern in rule.tables) for name in use.tables)


def may_be_table(name: str, pattern: str) -> bool:
    """Either may leave out the schema. But `audit.*` is not every table that has none written."""
    parts, wanted = name.split("."), pattern.split(".")
    if len(parts) < len(wanted) and wanted[-1] == "*":
        return False
    return all(map(fnmatchcase, reversed(parts), reversed(wanted)))


def argument_passes(
    arguments: dict[str, Any],
    path: str,
    test: ArgumentTest,
    allows: bool,
    recipients: tuple[str, ...],
) -> bool:
    """An allow rule needs every value or address to pass; any one is enough to ask or deny."""
    values = _items(value_at(arguments, path, _MISSING), test)
    is_recipient = path in recipients
    if is_recipient or any(step in USUAL_RECIPIENTS for step in path.lower().split(".")):
        # Unless the tool says otherwise, `to` may as well be a date or a place.
        values = [
            item
            for value in values
            for item in (
                _addresses(value, test, allows)
                if type(value) is str and (is_recipient or "@" in value)
                else [value]
            )
        ]
    results = (value is not _MISSING and _passes(value, test, allows) for value in values)
    return all(results) if allows else any(results)


def _items(value: Any, test: ArgumentTest) -> list[Any]:
    """Lists are taken apart, except one that the test spells out whole."""
    items, waiting = [], [value]
    while waiting:
        item = waiting.pop()
        if type(item) is list and item and item != test.equals:
            waiting += item
        else:
            items.append(item)
    return items


def _addresses(text: str, test: ArgumentTest, allows: bool) -> list[str]:
    if allows:
        is_spelled_out = text == test.equals or text in (test.one_of or ())
        return [text] if is_spelled_out else addresses_in(text)
    # Most servers ignore case before the @ as well.
    return [text, *addresses_in(text), *addresses_in(text.lower())]


def _passes(value: Any, test: ArgumentTest, allows: bool) -> bool:
    if "equals" in test.model_fields_set and not _same(value, test.equals, allows):
        return False
    if test.one_of and not any(_same(value, option, allows) for option in test.one_of):
        return False
    if test.matches:
        if not isinstance(value, str | int | float):
            return value is not None and not allows
        if not compile_linear(test.matches).fullmatch(encode(str(value))):
            return False
    if test.min is None and test.max is None:
        return True
    number = as_number(value)
    if number is None:
        # What cannot be compared is never allowed, and is never let past a restriction.
        return value is not None and not allows
    return (test.min is None or number >= test.min) and (test.max is None or number <= test.max)


def _same(value: Any, expected: Any, allows: bool) -> bool:
    if value == expected and isinstance(value, bool) == isinstance(expected, bool):
        return True
    # A tool may well read "true" as true and "5" as 5, so a restriction does too.
    return not allows and str(value).strip().lower() == str(expected).lower()
