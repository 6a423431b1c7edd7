"""The entry point, with its limits and its cache, and what is made of SQL that cannot be parsed."""

import re
from functools import lru_cache
from itertools import accumulate, pairwise

from handrail.calls.sql.lexing import HIDDEN, statements
from handrail.calls.sql.report import SqlReport, TableUse, combined, unknowable
from handrail.policy.capabilities import SqlDialect, StatementKind

MAX_LENGTH = 1_000_000
MAX_PARSED_LENGTH = 100_000
"""Of all a text's statements together, without their comments and long strings."""
MAX_NESTING = 24
_MAX_CACHED_LENGTH = 4096

_QUOTED = re.compile(r"""'[^']*+'|"[^"]*+"|\[\w++\]""")
_STRING = re.compile(r"'[^']*+'")
_EXPLAIN = re.compile(
    r"(?:explain|desc|describe)\b\s*+(?:\((?!\s*+(?:select|with)\b)[^()]*+\)\s*+"
    r"|(?:analy[sz]e|verbose|extended|query\s++plan|plan\s++for|format\s*+=\s*+\w++)\b\s*+)*+"
    r"(?=(?:select|with|insert|update|delete|merge|create|execute|values)\b|\()",
    re.I,
)
_RUNS_TEXT = re.compile(
    r"""\A(?:do\s*+(?:language\b|')|prepare\s++\S++\s++from\b)
    | \bexec(?:ute)?\s*+(?:immediate\b|[('@])
    | \\gexec\b | \b(?:sp_executesql|sp_msforeach\w*+|xp_cmdshell)\b
    | \b(?:dblink\w*+|query_to_xml\w*+|openquery|openrowset|ts_stat|external_query)"?\s*+\(""",
    re.I | re.X,
)
# Where a statement starts inside another, as in a block or a trigger. SQL Server needs no semicolon,
# and no space after a number.
_INNER_START = re.compile(
    r"""(?=[dtu])(?:(?<![a-z_.$@#])|(?<=\d\.))
    (?: (?<!commit\s)drop\b
        (?!\s++(?:not\s++null|default|constraint|(?:foreign|primary)\s++key|identity)\b)
      | truncate\b(?!\s++(?:on|or)\b)
      | (?<!key\s)(?<!for\s)(?:delete|update)\b
        (?!\s++(?:on|of|or|as|to|set|cascade|restrict|no|current_timestamp)\b)
    )(?=\s*+[\w"\[#@])""",
    re.I | re.X,
)
_WORD = re.compile(r"\w+")
_NAME = re.compile(r"""["'\[]([^"'\]\[]++)["'\]]|([\w$#]++)""")
_KINDS: dict[str, StatementKind] = {
    "select": "select",
    "insert": "insert",
    "replace": "insert",
    "update": "update",
    "delete": "delete",
    "create": "create",
    "alter": "alter",
    "rename": "alter",
    "drop": "drop",
    "truncate": "truncate",
    "grant": "grant",
    "revoke": "grant",
}
_CHANGES_ANYWHERE = re.compile(
    r"\b(?:insert|create|alter|grant|revoke|update|delete)\b\s*+\w", re.I
)


def analyse(text: str, dialect: SqlDialect | None = None) -> SqlReport:
    """Report what the SQL would do, in any dialect if none is given. Never raises."""
    return (_cached if len(text) <= _MAX_CACHED_LENGTH else _analyse)(text, dialect)


def _analyse(text: str, dialect: SqlDialect | None) -> SqlReport:
    if len(text) > MAX_LENGTH:
        return unknowable(f"it is over {MAX_LENGTH:,} characters long, so it was not read")
    # Drivers written in C stop at a NUL, and others do not.
    texts = dict.fromkeys((text, text.partition("\0")[0]))
    reader = _Reader(dialect)
    return combined(reader.read(own) for each in texts for own in statements(each, dialect))


_cached = lru_cache(maxsize=1024)(_analyse)


class _Reader:
    """Reads the statements of one text, which share one allowance for parsing."""

    def __init__(self, dialect: SqlDialect | None) -> None:
        self._dialect, self._allowance = dialect, MAX_PARSED_LENGTH

    def read(self, statement: str) -> SqlReport:
        if HIDDEN in statement:
            return unknowable("it holds an executable comment or an encoded name")
        explained = _EXPLAIN.match(statement)
        statement = statement[explained.end() :] if explained else statement
        if _RUNS_TEXT.search(_STRING.sub("''", statement)):
            return unknowable("it runs other SQL that it holds as text")
        if report := self._parsed(statement):
            if explained and not re.search("analy[sz]e", explained[0], re.I):
                return _only_planned(report)
            return report
        inner = (found.start() for found in _INNER_START.finditer(_unquoted(statement), 1))
        first, *rest = (statement[a:b] for a, b in pairwise((0, *inner, len(statement))))
        others = (self._parsed(piece) or _guessed(piece) for piece in dict.fromkeys(rest))
        return combined((_guessed(first), *others))

    def _parsed(self, statement: str) -> SqlReport | None:
        from handrail.calls.sql.parsing import parsed

        if len(statement) > self._allowance or _nesting(statement) > MAX_NESTING:
            return None
        report = parsed(statement, self._dialect)
        # Even the shortest statement costs something, and one that fails has met every grammar.
        self._allowance -= max(len(statement), 20) * (1 if report else 8)
        return report


def _nesting(statement: str) -> int:
    steps = (1 if mark in "([" else -1 for mark in re.findall(r"[()\[\]]", statement))
    return max(accumulate(steps), default=0)


def _unquoted(statement: str) -> str:
    return _QUOTED.sub(lambda quoted: '"'.ljust(len(quoted[0]) - 1, "_") + '"', statement)


def _only_planned(report: SqlReport) -> SqlReport:
    # A planner may call a function, so what is unknown stays so.
    uses = (u if u.statement == "other" else u._replace(statement="select") for u in report.uses)
    return SqlReport(tuple(dict.fromkeys(uses)))


def _guessed(statement: str) -> SqlReport:
    """What a statement that could not be parsed may do, by its words."""
    bare = _unquoted(statement).lower()
    words = _WORD.findall(bare)
    kind = _KINDS.get(words[0], "other") if words else "other"
    kinds: list[StatementKind] = [kind, "other"]
    if "select" in words:
        kinds.append("select")
    if kind in ("select", "other"):
        kinds += [_KINDS[_WORD.findall(own)[0]] for own in _CHANGES_ANYWHERE.findall(bare)]
    names = tuple(dict.fromkeys((a or b).lower() for a, b in _NAME.findall(statement)))
    uses = (TableUse(own, None if own == "drop" else names, True) for own in dict.fromkeys(kinds))
    hazards = []
    if kind in ("drop", "truncate", "update", "delete"):
        hazards.append(f"its {kind.upper()} could not be parsed, and may reach every row")
    elif re.match(r"create\s+or\s+replace\s+table\b|insert\s+overwrite\b|merge\b", bare):
        hazards.append("it could not be parsed, and may replace every row")
    return SqlReport(tuple(uses), tuple(hazards), is_parsed=False)
