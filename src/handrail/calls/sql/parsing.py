"""What one statement does, by sqlglot's syntax tree. Only what is known to read counts as a read."""

import logging
import re
from collections.abc import Iterator
from contextvars import ContextVar
from typing import NamedTuple

from sqlglot import Dialect, exp

from handrail.calls.sql.conditions import may_match_every_row
from handrail.calls.sql.functions import READING_PRAGMAS, SCHEMA_PRAGMAS, only_computes
from handrail.calls.sql.report import UNKNOWN_FUNCTION, SqlReport, TableUse
from handrail.calls.sql.targets import changed_names, changed_through_queries, ignores_target
from handrail.policy.capabilities import SqlDialect, StatementKind

_GRAMMARS = ("postgres", "mysql", "sqlite", "tsql", "bigquery", "snowflake", "duckdb", "clickhouse")
_LONG = 10_000
_KINDS: dict[type[exp.Expr], StatementKind] = {
    **dict.fromkeys((exp.Select, exp.Union, exp.Intersect, exp.Except), "select"),
    **dict.fromkeys((exp.Subquery, exp.Values, exp.Describe), "select"),
    **dict.fromkeys((exp.Transaction, exp.Commit, exp.Rollback, exp.Set, exp.Use), "other"),
    exp.Insert: "insert",
    exp.Update: "update",
    exp.Delete: "delete",
    exp.Merge: "update",
    exp.Create: "create",
    exp.Into: "create",
    exp.Alter: "alter",
    exp.Drop: "drop",
    exp.TruncateTable: "truncate",
    exp.Grant: "grant",
    exp.Revoke: "grant",
}
_SIDE_EFFECTS = (exp.Lock, exp.NextValueFor, exp.PropertyEQ)
# SQL Server starts a new statement at one of these, where sqlglot sees an alias.
_NOT_ALIASES = frozenset(
    "insert update delete merge drop truncate alter create grant revoke deny exec execute kill "
    "shutdown reconfigure checkpoint commit rollback dbcc backup restore begin select".split()
)
_SHOW = re.compile(r"""show\s(?:\bin\s?\(['\w\s,%.]*+\)|[\w\s.,"'%*=<>@-])*+""", re.I)
_PRAGMA = re.compile(r"""pragma\s++(?:\w++\.)?(\w++)\s*+(\([\w\s."'\[\]]*+\))?""", re.I)
_PARAMETER = re.compile(r"(?<![\w%'])%(?:\(\w++\))?s\b|\$\d++|\?\d++|(?<![\w:]):\d++")

# sqlglot warns of syntax that it does not know by quoting it. Other users of it keep their warnings.
_IS_PARSING = ContextVar("is_parsing", default=False)
logging.getLogger("sqlglot").addFilter(lambda _record: not _IS_PARSING.get())


def parsed(statement: str, dialect: SqlDialect | None) -> SqlReport | None:
    """None if no grammar can read all of it. `statement` is one from `lexing.statements`."""
    if _SHOW.fullmatch(statement) or _is_reading_pragma(statement):
        words = re.findall(r"\w+", statement.lower())
        is_one_statement = _NOT_ALIASES.isdisjoint(set(words) - {"create"})
        return SqlReport((TableUse("select"),)) if is_one_statement else None
    statement = _PARAMETER.sub("?", statement)
    grammars = _GRAMMARS if len(statement) <= _LONG else _GRAMMARS[:2]
    for grammar in (dialect,) if dialect else grammars:
        if tree := _tree(statement, grammar):
            return _report(tree)
    return None


def _is_reading_pragma(statement: str) -> bool:
    pragma = _PRAGMA.fullmatch(statement)
    name = pragma[1].lower() if pragma else ""
    return name in SCHEMA_PRAGMAS or (name in READING_PRAGMAS and "(" not in statement)


def _tree(statement: str, grammar: str) -> exp.Expr | None:
    if grammar in ("mysql", "bigquery"):
        statement = statement.replace('"', "`")
    token = _IS_PARSING.set(True)
    try:
        # The parser backtracks, on some nestings exponentially, so its work is bounded.
        [tree] = Dialect.get_or_raise(grammar).parse(statement, max_nodes=200 + len(statement))
    except Exception:
        # Besides its own errors, odd input makes it raise IndexError, RecursionError and others.
        return None
    finally:
        _IS_PARSING.reset(token)
    if tree is None or type(tree) not in _KINDS:
        return None
    return None if any(map(_is_misread, tree.walk())) else tree


def _is_misread(node: exp.Expr) -> bool:
    if isinstance(node, exp.Identifier) and not node.quoted:
        name = node.name.lower()
        if name[:1].isdigit():
            return name.endswith(tuple(_NOT_ALIASES))
        is_alias = node.arg_key == "alias" or isinstance(node.parent, exp.TableAlias)
        return is_alias and name in _NOT_ALIASES
    return isinstance(node, exp.Command)


class _Scope(NamedTuple):
    """What the statement around a node does, and the WITH queries that the node can name."""

    kinds: list[StatementKind]
    changed: frozenset[str] | None = None
    """The names by which it knows the tables that it changes. None means all that it names."""
    queries: tuple[tuple[dict[str, int], int], ...] = ()
    """For each WITH clause, its queries' places by name, and how many of them are in scope."""

    def has_query(self, name: exp.Expr) -> bool:
        return any(places.get(_folded(name), count) < count for places, count in self.queries)


def _folded(name: exp.Expr) -> str:
    # Databases fold bare names differently, so one never equals a quoted name.
    return f'"{name.name}"' if name.args.get("quoted") else name.name.lower()


def _report(tree: exp.Expr) -> SqlReport:
    uses: list[TableUse] = []
    hazards: list[str] = []
    for node, scope in _scoped(tree):
        if isinstance(node, exp.Table) or (node.arg_key == "field" and type(node.parent) is exp.In):
            uses += _uses_of(node, scope)
        elif _has_side_effect(node) and (
            scope.kinds == ["select"] or not isinstance(node, exp.Func)
        ):
            uses.append(UNKNOWN_FUNCTION if isinstance(node, exp.Func) else TableUse("other"))
        elif hazard := _hazard(node):
            hazards.append(hazard)
            if isinstance(node, exp.Drop) and node.args.get("kind") in ("SCHEMA", "DATABASE"):
                uses.append(TableUse("drop", None))
    for table in changed_through_queries(tree):
        uses += _uses_of(table, _Scope(_kinds_of(tree)))
    named = {use.statement for use in uses}
    uses += [TableUse(kind) for kind in _kinds_of(tree) if kind not in named]
    if tree.find(exp.Into) and "create" not in named:
        uses.append(TableUse("other"))
    return SqlReport(tuple(uses), tuple(hazards))


def _scoped(tree: exp.Expr) -> Iterator[tuple[exp.Expr, _Scope]]:
    waiting = [(tree, _Scope([]))]
    while waiting:
        node, scope = waiting.pop()
        if _is_statement(node):
            scope = scope._replace(kinds=_kinds_of(node), changed=changed_names(node))
        yield node, scope
        clause, inner = node.args.get("with_"), scope
        if isinstance(clause, exp.With):
            places = {
                _folded(own.args["alias"].this): n for n, own in enumerate(clause.expressions)
            }
            for place, query in enumerate(clause.expressions):
                # A query sees those before it, and itself only if it is recursive.
                seen = (places, place + bool(clause.recursive))
                waiting.append((query, scope._replace(queries=(*scope.queries, seen))))
            inner = scope._replace(queries=(*scope.queries, (places, len(clause.expressions))))
        waiting += [(own, inner) for own in node.iter_expressions(True) if own is not clause]


def _has_side_effect(node: exp.Expr) -> bool:
    if isinstance(node, exp.Column):
        return node.name.lower() == "nextval"
    if isinstance(node, exp.Func):
        parent = node.parent
        if isinstance(parent, exp.Dot) and node.arg_key == "expression":
            schema = parent.this.name
        else:
            schema = parent.db if isinstance(parent, exp.Table) else ""
        if schema.lower() not in ("", "pg_catalog", "safe"):
            return True
        if isinstance(node, exp.Anonymous | exp.AnonymousAggFunc):
            return not only_computes(node.name.lower())
    # A struct's field is written as an assignment is.
    return isinstance(node, _SIDE_EFFECTS) and not isinstance(node.parent, exp.Struct)


def _is_statement(node: exp.Expr) -> bool:
    # Brackets around a join make a subquery too, and a MERGE's or an ALTER's clauses are parts of it.
    is_part = isinstance(node, exp.Subquery) or isinstance(node.parent, exp.When | exp.Alter)
    return node.parent is None or (type(node) in _KINDS and not is_part)


def _uses_of(table: exp.Expr, scope: _Scope) -> Iterator[TableUse]:
    if isinstance(table.this, exp.Func) or not isinstance(table, exp.Table | exp.Column):
        return
    name = ".".join(part.name for part in table.parts).lower()
    is_query = len(table.parts) == 1 and scope.has_query(table.this)
    known_as = {table.name.lower(), table.alias.lower()}
    is_joined = scope.changed is not None and scope.changed.isdisjoint(known_as)
    kinds: list[StatementKind] = ["select"] if is_joined else scope.kinds
    for kind in kinds:
        if kind != "select" or not is_query:
            yield TableUse(kind, (name,))


def _kinds_of(statement: exp.Expr) -> list[StatementKind]:
    kinds = [_KINDS[type(statement)]]
    if isinstance(statement, exp.Merge):
        actions = [when.args["then"] for when in statement.find_all(exp.When)]
        actions = [own for own in actions if own.name.upper() != "DO NOTHING"]
        kinds = list(dict.fromkeys(_KINDS.get(type(own), "delete") for own in actions)) or kinds
    elif isinstance(statement, exp.Insert):
        conflict = statement.args.get("conflict")
        if statement.args.get("overwrite"):
            kinds.append("truncate")
        elif (conflict and conflict.expressions) or statement.args.get("alternative") == "REPLACE":
            kinds.append("update")
    elif _drops_data(statement):
        kinds.append("drop")
    return kinds


def _drops_data(node: exp.Expr) -> bool:
    if isinstance(node, exp.Create):
        return bool(node.args.get("replace")) and node.kind in ("TABLE", "SCHEMA", "DATABASE")
    return isinstance(node, exp.Alter) and any(
        isinstance(action, exp.DropPartition)
        or (isinstance(action, exp.Drop) and action.args.get("kind") == "COLUMN")
        for action in node.actions
    )


def _hazard(node: exp.Expr) -> str | None:
    if isinstance(node, exp.Update | exp.Delete) and _is_statement(node):
        where = node.args.get("where")
        if where is None:
            return f"its {node.key.upper()} has no WHERE, so it reaches every row"
        if may_match_every_row(where.this) or ignores_target(node):
            return f"the WHERE of its {node.key.upper()} may be true of every row"
    elif isinstance(node, exp.Merge):
        on, whens = node.args.get("on"), list(node.find_all(exp.When))
        is_open = any(when.args.get("source") for when in whens) or (on and may_match_every_row(on))
        if is_open and set(_kinds_of(node)) != {"insert"}:
            return "its MERGE may change every row"
    elif isinstance(node, exp.Drop) and not isinstance(node.parent, exp.Alter):
        return "it holds a DROP"
    elif isinstance(node, exp.TruncateTable):
        return "it holds a TRUNCATE"
    elif _drops_data(node) or (isinstance(node, exp.Insert) and node.args.get("overwrite")):
        return "it drops or replaces a table, or a part of one"
    return None
