"""How to write a value at each place in a SQL text."""

import re
from bisect import bisect
from itertools import pairwise

from handrail.calls.restoring.stand_ins import Spellings, StandIns, UnquotableError, filled
from handrail.calls.sql.lexing import BACKSLASH_DIALECTS, EVERY_READING, Span, spans
from handrail.content.quoting import sql_quote
from handrail.policy.capabilities import SqlDialect

_BIND = "Put it alone between single quotes, or pass it as a bound parameter."
_NAME_THE_DIALECT = "Pass it as a bound parameter, or ask the operator to set `sql_dialect`."
# What means nothing between any quotes.
_INERT = re.compile(r"(?:[\w@.+:,() ]|-(?!-))*+")
_HOLDS_CODE = re.compile(
    r"(?:\A|;)\s*+(?:do\b|prepare\s++\S++\s++from|create\s++(?:or\s++replace\s++)?(?:func|proc))"
    r"|\bexec(?:ute)?\s*+(?:immediate\b|\()|\b(?:sp_executesql|dblink\w*+|query_to_xml|openquery)\b",
    re.I,
)
_PERCENT_PARAMETER = re.compile(r"%(?:s\b|\(\w+\)s)")


def sql_spellings(text: str, stand_ins: StandIns, dialect: SqlDialect | None) -> Spellings:
    """Raises `UnquotableError`. If the dialect is unknown, a spelling must suit every database."""
    places = list(stand_ins.found_in(text))
    holds_code, has_percents = bool(_HOLDS_CODE.search(text)), _PERCENT_PARAMETER.search(text)
    spellings: Spellings = {}
    readings = _readings(text, dialect)
    expected: dict[SqlDialect, int] = {}
    for own, found in readings.items():
        starts, expected[own] = [span.start for span in found], len(found)
        for place in places:
            value, index = stand_ins.values[place[0]], bisect(starts, place.start()) - 1
            span = found[index] if index >= 0 and place.start() < found[index].end else None
            expected[own] += span is None
            if "\0" in value or (has_percents and "%" in value):
                raise UnquotableError(place[0], "in SQL whose driver would misread it", _BIND)
            if span and holds_code and not _INERT.fullmatch(value):
                raise UnquotableError(place[0], "in SQL that runs text as more SQL", _BIND)
            if span and span.kind == "comment" and not re.search(r"[\r\n*/]", value):
                # Any spelling suits a comment, so a database that reads code here has its way.
                continue
            spelling = _spelling(place, value, span, own, is_known=dialect is not None)
            if spellings.setdefault(place[0], spelling) != spelling:
                raise UnquotableError(place[0], "where databases would differ", _NAME_THE_DIALECT)
    spellings = {place[0]: stand_ins.values[place[0]] for place in places} | spellings
    restored = filled(text, spellings)
    for own, count in expected.items():
        # A value's first or last character may pair with its neighbour.
        if places and sum(1 for _ in spans(restored, own)) != count:
            raise UnquotableError(places[0][0], "where it would end a quote or a comment", _BIND)
    return spellings


def split_after_strings(text: str, dialect: SqlDialect | None) -> list[str]:
    """A URL ends with its string, so the next value in `('https://a.example','[EMAIL_1]')` is not in it."""
    if "'," not in text:
        return [text]
    readings = _readings(text, dialect).values()
    ends = set.intersection(*({span.end for span in found} for found in readings))
    cuts = sorted(end for end in ends if text.startswith("',", end - 1))
    return [text[start:end] for start, end in pairwise((0, *cuts, len(text)))]


def _readings(text: str, dialect: SqlDialect | None) -> dict[SqlDialect, list[Span]]:
    # The values may bring in what databases disagree about, so every dialect is asked.
    every = {own: list(spans(text, own)) for own in ((dialect,) if dialect else EVERY_READING)}
    whole = {own: s for own, s in every.items() if not (s and s[-1].kind == "unclosed")}
    return whole or every


def _spelling(
    place: re.Match[str], value: str, span: Span | None, dialect: SqlDialect, is_known: bool
) -> str:
    text, (start, end) = place.string, place.span()
    # BigQuery refuses a doubled quote outright, so that is safe when the dialect is unknown.
    doubles = not (is_known and dialect == "bigquery")
    if span is None:
        if re.search(r"[\w'\"\\$@]", text[start - 1 : start] + text[end : end + 1]):
            raise UnquotableError(place[0], "in the middle of a word of SQL", _BIND)
        return f"'{sql_quote(chr(39), dialect in BACKSLASH_DIALECTS, doubles)(value)}'"
    if _INERT.fullmatch(value) and text[start - 1] != "\\":
        return value
    mark = text[span.end - 1]
    if span.kind == "unclosed":
        raise UnquotableError(place[0], "after a quote that is never closed", "Close the quote.")
    if span.kind not in ("string", "escaped", "name") or mark not in "'\"`":
        raise UnquotableError(place[0], "in SQL where nothing can be escaped", _BIND)
    if text[start - 1] == "\\":
        raise UnquotableError(place[0], "after a backslash in SQL", _BIND)
    if mark == "'" and text[start - 1] == text[end] == '"' and re.search(r'["\\]', value):
        raise UnquotableError(place[0], "in JSON inside SQL", _BIND)
    return sql_quote(mark, span.kind == "escaped", doubles)(value)
