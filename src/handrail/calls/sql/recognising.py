"""Whether a text is SQL, or prose that begins with the same word."""

import re

from handrail.calls.sql.analysis import MAX_LENGTH, analyse
from handrail.calls.sql.lexing import HIDDEN, statements
from handrail.policy.capabilities import SqlDialect

_NAME = r"""(?:[\w$#@.-]|"[^"]*+"|'[^']*+'|\[[^\]]*+\])++"""
_OBJECT = r"""(?:(?:or\s++replace|temp|temporary|unique|materialized|foreign|external|virtual)\s++)*+
    (?:table|tables|database|schema|view|index|trigger|function|procedure|sequence|type|extension
      |user|role|owned|policy|domain|tablespace)\b"""
_OPENING = re.compile(
    rf"""[(\s]*+(?:(?:explain|begin)\b[\w\s]{{0,30}}?(?:\([^()]*+\)\s*+)?)??
    (?: select\b\s*+(?:[*\d'"(@]|.*?(?:\w\(|\bfrom\b\s*+[\w"'(\[]))
      | with\s++(?:recursive\s++)?{_NAME}\s*+(?:\([^()]*+\)\s*+)?as\s*+(?:\w++\s*+){{0,2}}\(
      | (?:insert|replace|merge)\s++(?:or\s++\w++\s++|ignore\s++)?(?:into|overwrite)\b
      | update\b.{{1,400}}?\bset\b\s*+(?:\(|{_NAME}\s*+[-+]?=)
      | delete\s*+(?:{_NAME}[\s,]++){{0,3}}?from\b
      | (?:drop|create|alter|truncate)\s++{_OBJECT}
      | (?:truncate|delete)\s++{_NAME}\s*+\Z
      | (?:grant|revoke)\s.{{1,200}}?\bon\b.{{1,200}}?\b(?:to|from)\b
      | (?:pragma|do)\s++(?:'|[\w.]++\s*+(?:[=(]|\Z)) | (?:call|exec|execute)\s*+[\w.]*+\s*+[('@]
      | show\s++(?:tables|databases|columns|schemas|create|index)\b )""",
    re.I | re.X | re.S,
)
# A database's tool is given little but SQL, so there these openings are enough.
_RARE_OPENING = re.compile(
    r"""(?:truncate|vacuum|reindex|exec)\b | declare\s(?:@|\w++\s(?:\w++\s){0,3}cursor\b)
    | (?:begin|commit|rollback|execute|attach|detach|table|from)\b(?:\s?\S++){0,3}+\Z
    | (?:table|from)\s\S++\s(?:\w++\s)?(?:select|where|order|limit|join|union)\b | values\s?\(
    | (?:update|merge)\b(?=.*=).*?\b(?:set|using)\b | delete\b.*?\b(?:from|where)\b
    | (?:insert|replace)\s(?:\S++\s){0,3}?\S*?(?:\(|\b(?:values|select|set)\b)
    | (?:with|prepare)\b.*?\bas\s?(?:\(|(?:not\s)?materialized|select|insert|update|delete)
    | explain\s?(?:\(|analy[sz]e\b)
    | (?:lock|rename|refresh|analy[sz]e|comment|load)\s++(?:table|materialized|on|data)\b
    | copy\b.{0,4000}?\b(?:to|from)\s*+(?:'|std|program) | set\s[\w\s.@]{1,100}+= | do\s++language\b
    | (?:if|while|print|set|use)\b.{0,400}?(?:[=(@]|\bexists\b).{0,400}?
      \b(?:delete|drop|truncate|set|into)\s++\S++\s*+(?:\Z|=|\(|from\b|where\b|values\b)
    | (?-i:SELECT|INSERT|UPDATE|DELETE|DROP|CREATE|ALTER)\b | select\s++\S++\s*+\Z
    | drop\s++(?:\W|\w++\s++(?:if\s++exists\s++)?\S++\s*+(?:cascade\s*+)?\Z)
    | (?:describe|desc|show|explain)\s++\S++\s*+\Z""",
    re.I | re.X | re.S,
)
_CHANGE = re.compile(r"\b(?:(?:drop|truncate)\s++table|delete\s++from)\b", re.I)
_KEYWORD = re.compile(
    r"\b(?:select|insert|replace|merge|update|delete|drop|create|alter|truncate|grant|revoke"
    r"|pragma|do|call|exec|execute|show)\b|/\*m?!",
    re.I,
)
_MARK = re.compile(r"""[*=_]|\w\(|\b(?:SELECT|FROM|TABLE|INTO|DROP|TRUNCATE|WHERE)\b""")
_SHORT = re.compile(
    r"""(?:(?:drop|truncate)\s++\w++\s++(?:if\s++exists\s++)?|delete\s++from\s++
      | select\s++[\w.]++(?:\s*+,\s*+[\w.]++)*+\s++from\s++)
    [\w."]++(?:\s\w\b)?(?:\s(?:cascade|(?:where|join|(?:order|group)\sby|limit|returning)\b.*+))?""",
    re.I | re.X | re.S,
)


def is_meant_for_database(text: str, dialect: SqlDialect | None = None) -> bool:
    """For text that goes to a database's own tool, where all but plain prose is SQL."""
    return len(text) > MAX_LENGTH or any(
        HIDDEN in own
        or _OPENING.match(own)
        or _RARE_OPENING.match(own)
        or (_MARK.search(own) and _CHANGE.search(own))
        for own in statements(text, dialect)
    )


def looks_like_sql(text: str, is_likely_prose: bool = False) -> bool:
    """For text that could be anything. It must open as SQL does, and be written as SQL is."""
    if not _KEYWORD.search(text):
        return False
    found = statements(text[:MAX_LENGTH], None)
    is_ended = text.rstrip().endswith(";")
    for own in filter(_OPENING.match, found):
        if not (is_ended or _MARK.search(own) or _SHORT.fullmatch(own)):
            continue
        # "DROP TABLE or TRUNCATE" is a question. With a sign or a semicolon, a typo is likelier.
        if not is_likely_prose or re.search("[*=;]", text) or analyse(text).is_parsed:
            return True
    return any(HIDDEN in own for own in found) or (len(text) > MAX_LENGTH and not found)
