"""Where each database sees quotes, comments and the ends of statements.

Databases disagree about all three, so text that one reads as a string another may run. Unless the
dialect is known, the text is read once for each, and every reading counts.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Literal, NamedTuple
from zlib import crc32

from handrail.policy.capabilities import SqlDialect

Kind = Literal["string", "escaped", "raw", "name", "comment", "hidden", "unclosed"]
"""`escaped` is a string with backslash escapes, and `raw` one with no escapes at all. `hidden` is
code in a form that is not read here: an executable comment, or a name spelt in code points."""

_NEW_WORD = r"(?<![\w$\x80-\U0010ffff])"
_STRING = "string", r"'(?:[^']++|'')*+'"
_ESCAPED_BODY = r"'(?:[^'\\]++|''|\\.)*+'"
_ESCAPED = "escaped", _ESCAPED_BODY
_ESCAPED_DOUBLE = "escaped", r'"(?:[^"\\]++|""|\\.)*+"'
_NAME = "name", r'"(?:[^"]++|"")*+"'
_BACKTICKS = "name", r"`(?:[^`]++|``)*+`"
_ESCAPED_BACKTICKS = "name", r"`(?:[^`\\]++|``|\\.)*+`"
_DASHES = "comment", r"--[^\n]*+"
_DASHES_TO_RETURN = "comment", r"--[^\n\r]*+"
_BLOCK = "comment", r"/\*.*?(?:\*/|\Z)"
_NESTED_BLOCK = "nested", r"/\*"
# These mean the same to every database that accepts them, so they need no second reading.
_PLAIN_BACKTICKS = "name", r"`[\w .-]++`"
_NOT_PLAIN_BRACKETS = r"(?!\[(?:[\w\s,.:+]|-(?!-)|'[\w\s,.:+@%()-]*+')*+\](?!\]))"
_SQLITE_PARAMETER = rf"(?:{_NEW_WORD}\$|[@\#]|(?<!:):)(?:[\w$\x80-\U0010ffff]|::)++"
_POSTGRES = (
    # A string that goes on after a line break keeps its escapes.
    ("escaped", rf"{_NEW_WORD}e{_ESCAPED_BODY}(?:(?:\s|--[^\n\r]*+)++{_ESCAPED_BODY})*+"),
    ("hidden", rf'{_NEW_WORD}u&"(?:[^"]++|"")*+"'),
    ("raw", rf"{_NEW_WORD}\$(?P<tag>(?!\d)[\w\x80-\U0010ffff]*+)\$.*?(?:\$(?P=tag)\$|\Z)"),
    *(_STRING, _NAME, _PLAIN_BACKTICKS, _DASHES_TO_RETURN, _NESTED_BLOCK),
)
_TOKENS: dict[SqlDialect, tuple[tuple[str, str], ...]] = {
    "postgres": _POSTGRES,
    "mysql": (
        ("hidden", r"/\*m?!.*?(?:\*/|\Z)"),
        ("comment", r"(?:\#|--(?![!-~\x80-\U0010ffff]))[^\n]*+"),
        *(_ESCAPED, _ESCAPED_DOUBLE, _BACKTICKS, _BLOCK),
    ),
    "sqlite": (
        ("name", rf"{_NOT_PLAIN_BRACKETS}\[[^\]]*+\]?"),
        # A parameter's name may end in brackets that hold anything but white space.
        ("raw", rf"{_SQLITE_PARAMETER}\((?=[\w,]*+[^\w\s),])[^\s)]*+\)?"),
        ("code", _SQLITE_PARAMETER),
        *(_STRING, _NAME, _BACKTICKS, _DASHES, _BLOCK),
    ),
    "tsql": (
        ("name", rf"{_NOT_PLAIN_BRACKETS}\[(?:[^\]]++|\]\])*+\]?"),
        *(_STRING, _NAME, _PLAIN_BACKTICKS, _DASHES_TO_RETURN, _NESTED_BLOCK),
    ),
    "oracle": (
        ("raw", rf"{_NEW_WORD}n?q'(?:\[.*?(?:\]'|\Z)|\(.*?(?:\)'|\Z)|\{{.*?(?:\}}'|\Z)"
                r"|<.*?(?:>'|\Z)|(?P<tag>\S).*?(?:(?P=tag)'|\Z))"),
        *(_STRING, _NAME, _PLAIN_BACKTICKS, _DASHES, _BLOCK),
    ),
    "bigquery": (
        ("raw", r"""(?P<tag>'{3}|"{3})(?:\\.|.)*?(?:(?P=tag)|\Z)"""),
        ("comment", r"\#[^\n\r]*+"),
        *(_ESCAPED, _ESCAPED_DOUBLE, _ESCAPED_BACKTICKS, _DASHES_TO_RETURN, _BLOCK),
    ),
    "snowflake": (
        ("raw", rf"{_NEW_WORD}\$\$.*?(?:\$\$|\Z)"),
        ("comment", r"//[^\n\r]*+"),
        *(_ESCAPED, _NAME, _PLAIN_BACKTICKS, _DASHES_TO_RETURN, _BLOCK),
    ),
    "clickhouse": (
        ("comment", r"(?:\#[ !]|//)[^\n]*+"),
        *(_POSTGRES[2], _ESCAPED, _ESCAPED_DOUBLE, _ESCAPED_BACKTICKS, _DASHES, _NESTED_BLOCK),
    ),
    "duckdb": _POSTGRES,
}  # fmt: skip
EVERY_READING = tuple(dialect for dialect in _TOKENS if dialect != "duckdb")
BACKSLASH_DIALECTS = frozenset(own for own, tokens in _TOKENS.items() if _ESCAPED in tokens)
"""Those in whose ordinary strings a backslash is an escape."""
MAY_DIFFER = re.compile(r"""[\\$#\[`]|/[*/]|--|'''|\"\"\"|[qQ]'|&"|[@:][^\s(@:]*+\(|::\(""")
_COMMENT_MARK = re.compile(r"/\*|\*/")
_PLAIN_STRING = re.compile(r"'[\w %.-]{0,40}'")
_NOT_IN_NAME = re.compile(r"[^\w .$#@*-]")
_END = re.compile(r";|^[ \t]*+go[ \t\r]*+$", re.I | re.M)


class Span(NamedTuple):
    kind: Kind
    start: int
    end: int


def spans(text: str, dialect: SqlDialect) -> Iterator[Span]:
    """The text's strings, quoted names and comments, in order."""
    search, padded, at = _pattern(dialect).search, f"{text}\n", 0
    # Only what is never closed takes in the added line break.
    while token := search(padded, at):
        kind, at = (token.lastgroup or "").partition("_")[0], token.end()
        if kind == "code":
            continue
        if kind == "nested":
            kind, at = "comment", _end_of_nested_comment(text, token.start())
        elif at > len(text) and kind not in ("comment", "hidden"):
            kind = "unclosed"
        yield Span(kind, token.start(), min(at, len(text)))  # type: ignore[arg-type]


def statements(text: str, dialect: SqlDialect | None) -> list[str]:
    """The distinct statements of every reading, with no comments, and with quotes made plain.

    A string becomes a short one in single quotes, and a quoted name has double quotes. Neither then
    holds a quote, a bracket or a semicolon.
    """
    dialects = (dialect,) if dialect else EVERY_READING[: None if MAY_DIFFER.search(text) else 1]
    outlines = dict.fromkeys(_outline(text, own) for own in dialects)
    readings = [
        [s for part in _END.split(own) if (s := " ".join(part.split()))] for own in outlines
    ]
    # If one database can read it all, then what breaks off for another was not meant for that one.
    is_whole = any(all(map(_is_whole, reading)) for reading in readings)
    found = dict.fromkeys(statement for reading in readings for statement in reading)
    return [statement for statement in found if not is_whole or _is_whole(statement)]


HIDDEN = "\x01"
"""Stands in a statement for a `hidden` span."""


def _outline(text: str, dialect: SqlDialect) -> str:
    pieces, done = list[str](), 0
    for kind, start, end in spans(text, dialect):
        pieces += text[done:start], _made_plain(kind, text[start:end])
        done = end
    return "".join((*pieces, text[done:]))


def _made_plain(kind: Kind, token: str) -> str:
    if kind in ("comment", "hidden", "unclosed"):
        return {"comment": " ", "hidden": HIDDEN, "unclosed": "'"}[kind]
    if kind == "name" or token[0] == '"':
        return f'"{_NOT_IN_NAME.sub("_", token[1:-1][:128])}"'
    if _PLAIN_STRING.fullmatch(token):
        return token
    return f"'s{crc32(token.encode(errors='replace'))}'"


def _is_whole(statement: str) -> bool:
    return statement.count("'") % 2 == 0 and statement.count("(") == statement.count(")")


@cache
def _pattern(dialect: SqlDialect) -> re.Pattern[str]:
    tokens = (*_TOKENS[dialect], ("unclosed", r"""['"].*"""))
    choices = "|".join(f"(?P<{kind}_{n}>{source})" for n, (kind, source) in enumerate(tokens))
    return re.compile(rf"""(?=['"`$#@:\[/-]|[enqu]['q&])(?:{choices})""", re.I | re.S)


def _end_of_nested_comment(text: str, start: int) -> int:
    depth = 0
    for mark in _COMMENT_MARK.finditer(text, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return len(text)
