"""The entry point, with its limits and its cache, and what is made of SQL that cannot be parsed."""

import re
from functools import lru_cache
from itertools import accumulate, pairwise

from handrail.calls.sql.lexing import HIDDEN, MAY_DIFFER, statements
from handrail.calls.sql.report import UNKNOWN_FUNCTION, SqlReport, TableUse, combined, unknowable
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
    | \bexec(?:ute)?\s*+(?:immediate\b|[(']|@\w++(?!\s*+=))
    | \\gexec\b | \b(?:sp_executesql|sp_msforeach\w*+|xp_cmdshell)\b
    | \b(?:dblink\w*+|query_to_xml\w*+|openquery|openrowset|ts_stat|external_query
        |(?:exec|execute|run)_?(?:sql|ddl)\w*+)"?\s*+\(""",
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
_LONE_SLASH = re.compile(r"^[ \t]*+/[ \t\r]*+$", re.M)
_WORD = re.compile(r"\w+")
_NAMES = re.compile(r"[\w$#]++(?:\.[\w$#]++)*+")
_QUOTED_NAME = re.compile(r"""["'`\[]([^"'`\]\[]{1,128}+)["'`\]]""")
_REPLACES = re.compile(
    r"""(?:create\sor\s)?replace\s(?:\w++\s)?table\b | insert\soverwrite\b | merge\b | restore\s\w
    | load\sdata\soverwrite\b | alter\stable\b.*?\bclear\scolumn\b""",
    re.X,
)
# Forms that sqlglot does not read, or misreads, and what they come to.
_RESPELLINGS = tuple(
    (re.compile(written, re.I), meant)
    for written, meant in (
        (r"\Areplace (?:into )?(?!(?:\w++ )?table\b)", "INSERT OR REPLACE INTO "),
        (r"\Aalter table (\S++) (?:on cluster \S++ )?delete (?=where\b)", r"DELETE FROM \1 "),
        (r"\Aalter table (\S++) (?:on cluster \S++ )?update ", r"UPDATE \1 SET "),
        (r"\b(?:identifier|table) ?\('([\w.]++)'\)", r"\1"),
        (r"\bas (begin|commit|rollback|backup|restore|checkpoint)(?= ?,| from\b)", r'AS "\1"'),
    )
)
# What ends an UPDATE or a DELETE in SQL Server, which needs no semicolon.
_CLAUSE_MARK = re.compile(
    r"[()]|(?<![a-z_$@#])(?:where|case|end|else|select|insert|merge|create|alter|commit|rollback"
    r"|if|while|begin|declare|print|exec|execute|return)\b(?!(?<=\bif)\()"
)
_KINDS: dict[str, StatementKind] = {
    "select": "select",
    "insert": "insert",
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
    text = text.removeprefix("\ufeff")
    # Drivers written in C stop at a NUL, and some clients end a statement at a lone slash.
    texts = dict.fromkeys((text, text.partition("\0")[0], _LONE_SLASH.sub(";", text)))
    reader = _Reader(dialect, has_one_reading=not MAY_DIFFER.search(text))
    report = combined(reader.read(own) for each in texts for own in statements(each, dialect))
    if UNKNOWN_FUNCTION not in report.uses:
        return report
    # It may take a table's name, or a whole query, as a string.
    names = _names_in(text)
    guesses = TableUse("other", names, True), TableUse("select", names, True)
    return report._replace(uses=(*(u for u in report.uses if u != UNKNOWN_FUNCTION), *guesses))


_cached = lru_cache(maxsize=1024)(_analyse)


class _Reader:
    """Reads the statements of one text, which share one allowance for parsing."""

    def __init__(self, dialect: SqlDialect | None, has_one_reading: bool) -> None:
        self._dialect, self._allowance = dialect, MAX_PARSED_LENGTH
        self._has_one_reading = has_one_reading

    def read(self, statement: str) -> SqlReport:
        if HIDDEN in statement:
            return unknowable("it holds an executable comment or an encoded name")
        explained = _EXPLAIN.match(statement)
        statement = statement[explained.end() :] if explained else statement
        if _RUNS_TEXT.search(_STRING.sub("''", statement)):
            return unknowable("it runs other SQL that it holds as text")
        for written, meant in _RESPELLINGS:
            statement = written.sub(meant, statement)
        if report := self._parsed(statement):
            if explained and not re.search("analy[sz]e", explained[0], re.I):
                return _only_planned(report)
            return report
        inner = (found.start() for found in _INNER_START.finditer(_unquoted(statement), 1))
        first, *rest = (statement[a:b] for a, b in pairwise((0, *inner, len(statement))))
        others = (self._parsed(piece) or self._guessed(piece) for piece in dict.fromkeys(rest))
        report = combined((self._guessed(first), *others))
        breaks_off = statement.count("'") % 2 or statement.count("(") > statement.count(")")
        # No database runs a statement that breaks off, so the model may as well get the error.
        is_mistyped = breaks_off and self._has_one_reading and not rest
        return report._replace(hazards=()) if is_mistyped else report

    def _guessed(self, statement: str) -> SqlReport:
        """What a statement that could not be parsed may do, by its words."""
        bare = _unquoted(statement).lower()
        words = _WORD.findall(bare)
        kind = _KINDS.get(words[0], "other") if words else "other"
        kinds: list[StatementKind] = [kind, "other"]
        if "select" in words:
            kinds.append("select")
        if kind in ("select", "other"):
            kinds += [_KINDS[_WORD.findall(own)[0]] for own in _CHANGES_ANYWHERE.findall(bare)]
        if kind == "insert" and not {"replace", "update"}.isdisjoint(words):
            kinds.append("update")
        names = _names_in(statement)
        uses = (TableUse(k, None if k == "drop" else names, True) for k in dict.fromkeys(kinds))
        hazards = []
        if kind in ("drop", "truncate") or (
            kind in ("update", "delete") and not self._is_narrowed(statement, bare)
        ):
            hazards.append(f"its {kind.upper()} could not be parsed, and may reach every row")
        elif _REPLACES.match(bare):
            hazards.append("it could not be parsed, and may replace every row")
        elif bare.startswith("copy") and re.search(r"\b(?:to|from) program\b", bare):
            hazards.append("it runs a program on the database's server")
        return SqlReport(tuple(uses), tuple(hazards), is_parsed=False)

    def _is_narrowed(self, statement: str, bare: str) -> bool:
        """Whether an UPDATE or DELETE that could not be parsed has a WHERE that can, and is sound."""
        # To MySQL, this is all that there is of `UPDATE #temporary ...`.
        if bare in ("update", "delete", "delete from"):
            return True
        clause = _where_clause(bare) if len(bare) == len(statement) else None
        report = self._parsed(f"DELETE FROM t {statement[clause]}") if clause else None
        return bool(report and not report.hazards)

    def _parsed(self, statement: str) -> SqlReport | None:
        from handrail.calls.sql.parsing import parsed

        if len(statement) > self._allowance or _nesting(statement) > MAX_NESTING:
            return None
        report = parsed(statement, self._dialect)
        # Even the shortest statement costs something, and one that fails has met every grammar.
        self._allowance -= max(len(statement), 20) * (1 if report else 8)
        return report


def _where_clause(bare: str) -> slice | None:
    depth, start = 0, None
    for mark in _CLAUSE_MARK.finditer(bare):
        if mark[0] in ("(", "case"):
            depth += 1
        elif depth:
            depth -= mark[0] in (")", "end")
        elif mark[0] == "where" and start is None:
            start = mark.start()
        else:
            return None if start is None else slice(start, mark.start())
    return None if start is None else slice(start, None)


def _names_in(text: str) -> tuple[str, ...]:
    """Whatever may be a table's name, with its schema and without."""
    text = text.lower()
    dotted = _NAMES.findall(re.sub(r"""["`\[\]]?\s?\.\s?["`\[]?""", ".", text))
    parts = (part for name in dotted for part in name.split("."))
    return tuple(dict.fromkeys((*dotted, *parts, *_QUOTED_NAME.findall(text))))


def _nesting(statement: str) -> int:
    steps = (1 if mark in "([" else -1 for mark in re.findall(r"[()\[\]]", statement))
    return max(accumulate(steps), default=0)


def _unquoted(statement: str) -> str:
    return _QUOTED.sub(lambda quoted: '"'.ljust(len(quoted[0]) - 1, "_") + '"', statement)


def _only_planned(report: SqlReport) -> SqlReport:
    # A planner may call a function, so what is unknown stays so.
    uses = (u if u.statement == "other" else u._replace(statement="select") for u in report.uses)
    return SqlReport(tuple(dict.fromkeys(uses)))
