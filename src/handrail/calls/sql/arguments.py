"""Which of a call's arguments hold SQL, and what that makes of the call."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from handrail.calls.names import own_words_of, word_set, words_of
from handrail.calls.sql.report import SqlEffect, SqlReport, combined
from handrail.policy.capabilities import SqlDialect, ToolFacts

_MAX_DEPTH = 3
_NESTED = frozenset({dict, list, tuple})


DIALECTS: dict[str, SqlDialect] = {
    **dict.fromkeys(("postgres", "postgresql", "pg", "psql", "supabase", "neon"), "postgres"),
    **dict.fromkeys(("mysql", "mariadb"), "mysql"),
    **dict.fromkeys(("sqlite", "sqlite3"), "sqlite"),
    **dict.fromkeys(("mssql", "sqlserver", "sqlcmd", "tsql"), "tsql"),
    "bigquery": "bigquery",
    "snowflake": "snowflake",
    "clickhouse": "clickhouse",
    "duckdb": "duckdb",
}
"""By the words that name a database or its client."""
# Words in the names of tools.
_DATABASES = word_set("sql db database oracle redshift athena trino databricks") | DIALECTS.keys()
_RUNS = word_set("run exec execute")
_PLAIN = _RUNS | word_set("query queries statement read write raw batch tool")
_SEARCHES = word_set("search find grep google lookup ask")
_LIBRARIES = word_set("doc docs documentation knowledge kb wiki web rag semantic help")
# Words in the names of arguments.
_SQL_ENDINGS = word_set(
    "sql ddl query queries statement statements text string script code command"
)
_QUERIES = word_set("query queries q statement statements stmt")
_INPUTS = word_set("command cmd input script code text operation")
_BOUND = word_set("params parameters args values bind binds bindings variables")
_PLACES = word_set(
    "database db schema catalog connection conn project dataset datasource warehouse branch "
    "instance cluster workgroup"
)
"""Whatever follows one of these, as in `db_path` and `project_ref`, says where to run the SQL."""
_SETTINGS = (
    _BOUND
    | _PLACES
    | word_set(
        "role dialect source environment env region location limit max maximum row rows results "
        "offset page size bytes billed wait timeout ms seconds format read only readonly fetch dry run "
        "analyze description explanation reason purpose thought"
    )
)

_Role = Literal["sql", "query", "input", "bound", "setting", "other"]


class SqlRoles(NamedTuple):
    """What a tool's name and facts say about SQL in its arguments."""

    setting: Literal["database", "search", "reading", "other"] = "other"
    declared: tuple[str, ...] | None = None
    dialect: SqlDialect | None = None
    parameters: frozenset[str] | None = None


class CallSql(NamedTuple):
    """The SQL of one call."""

    texts: list[tuple[str, str]]
    """Each with the name of its argument."""
    reports: list[tuple[str, SqlReport]]
    is_all: bool
    """Whether the call's other arguments only say where and how to run it."""

    @property
    def whole(self) -> SqlReport:
        return combined(report for _, report in self.reports)

    @property
    def effect(self) -> SqlEffect:
        return self.whole.effect


def sql_roles(
    tool: str, facts: ToolFacts, reads: bool, parameters: Collection[str] | None, server: str = ""
) -> SqlRoles:
    """`reads` is whether the tool is a read by its name or hints. `server` may name a dialect."""
    # `words_of` would take PostgreSQL and BigQuery apart.
    named = {*words_of(tool), *words_of(tool.lower())}
    own = set(own_words_of(tool))
    dialects = {DIALECTS[word] for word in {*named, *words_of(server.lower())} & DIALECTS.keys()}
    roles = SqlRoles(
        "reading" if reads else "other",
        facts.sql_arg,
        facts.sql_dialect or (dialects.pop() if len(dialects) == 1 else None),
        None if parameters is None else frozenset(parameters),
    )
    # `run_google_spanner_query` runs SQL, and `run_search` does not.
    searches = "search" in own or (own & _SEARCHES and not own & _RUNS)
    if own & _LIBRARIES or (searches and not named & _DATABASES):
        return roles._replace(setting="search")
    # A server may be named for what its database holds, so `mcp__wiki__query` may take SQL.
    if named & _LIBRARIES and not named & _DATABASES:
        return roles._replace(setting="reading")
    if not own & _SEARCHES and (facts.sql_dialect or named & _DATABASES or own <= _PLAIN):
        return roles._replace(setting="database")
    return roles


def sql_of(roles: SqlRoles, arguments: Any, known: CallSql | None = None) -> CallSql | None:
    """None if the call holds no SQL. `known` spares parsing the same texts again."""
    texts, is_all = sql_texts(roles, arguments)
    if not texts:
        return None
    if known and known.texts == texts:
        return known._replace(is_all=is_all)
    from handrail.calls.sql.analysis import analyse

    return CallSql(texts, [(name, analyse(text, roles.dialect)) for name, text in texts], is_all)


def sql_texts(
    roles: SqlRoles, arguments: Any, depth: int = 0
) -> tuple[list[tuple[str, str]], bool]:
    """The SQL with its arguments' names, and whether the rest only says where and how to run it."""
    texts: list[tuple[str, str]] = []
    is_all = type(arguments) is dict or isinstance(arguments, Mapping)
    for name, value in arguments.items() if is_all else ():
        role = _role(name) if roles.declared is None else _declared_role(name, roles.declared)
        if role == "bound" or value is None:
            continue
        if role in ("other", "setting") and not (
            type(value) in _NESTED and (roles.declared or _may_nest_sql([value], depth))
        ):
            is_all = is_all and role == "setting"
            continue
        # A tool may ignore an argument that it does not declare, and do what it always does.
        is_all &= bool(depth) or roles.parameters is None or name in roles.parameters
        for item in value if isinstance(value, list | tuple) else (value,):
            if isinstance(item, dict) and depth < _MAX_DEPTH:
                inner, is_inner_all = sql_texts(roles, item, depth + 1)
                texts += inner
                is_all &= is_inner_all
            elif isinstance(item, str) and _is_sql(item, role, roles):
                texts.append((name, item))
            else:
                is_all &= role == "setting"
    return texts, is_all


def _may_nest_sql(values: list[Any], depth: int) -> bool:
    """Looks at a whole level's names at once, which spares a table of records the walk."""
    items = (item for value in values for item in ([value] if type(value) is dict else value))
    objects = [item for item in items if type(item) is dict]
    if not objects or depth >= _MAX_DEPTH:
        return False
    if any(_role(name) in ("sql", "query", "input") for name in set().union(*objects)):
        return True
    inner = [value for own in objects for value in own.values() if type(value) in _NESTED]
    return _may_nest_sql(inner, depth + 1)


def _is_sql(text: str, role: _Role, roles: SqlRoles) -> bool:
    if role == "sql":
        return bool(text.strip())
    if role == "query" and roles.setting == "search":
        return False
    if not (role == "query" or (role == "input" and roles.setting == "database")):
        return False
    from handrail.calls.sql.recognising import is_meant_for_database, looks_like_sql

    if role == "query" and roles.setting == "database":
        return is_meant_for_database(text, roles.dialect)
    return looks_like_sql(text, is_likely_prose=roles.setting == "reading")


def _declared_role(name: str, declared: tuple[str, ...]) -> _Role:
    if name in declared:
        return "sql"
    return role if (role := _role(name)) in ("bound", "setting") else "other"


@lru_cache(maxsize=4096)
def _role(name: str) -> _Role:
    words = words_of(name[:80]) if isinstance(name, str) else []
    if not words:
        return "other"
    if words[-1] in _BOUND:
        return "bound"
    if words[-1] in _SQL_ENDINGS and not {"sql", "ddl"}.isdisjoint(words):
        return "other" if words[0] in ("is", "use", "show", "include", "return") else "sql"
    if words[-1] in _QUERIES or words in (["query", "text"], ["query", "string"]):
        return "other" if not _SEARCHES.isdisjoint(words) else "query"
    if words[-1] in _INPUTS:
        return "input"
    named = words[:-1] if words[1:] and words[-1] in ("id", "name") else words
    is_setting = words[0] in _PLACES or words[-1] == "format" or _SETTINGS.issuperset(named)
    return "setting" if is_setting else "other"
