"""Whether a WHERE clause may let every row through, whatever the rows hold.

Each test of a column is a variable, and every combination of their values is tried. A test that
names no column is the same for all rows, so it counts as true unless it is plainly false.
"""

import operator
from collections.abc import Callable
from itertools import product
from typing import Any

from sqlglot import exp

_MOST_TESTS = 8
_COMPARISONS: dict[type[exp.Expr], Callable[[Any, Any], bool]] = {
    exp.EQ: operator.eq, exp.NEQ: operator.ne, exp.GT: operator.gt, exp.GTE: operator.ge,
    exp.LT: operator.lt, exp.LTE: operator.le,
}  # fmt: skip
_OPPOSITES: dict[type[exp.Expr], type[exp.Expr]] = {
    exp.NEQ: exp.EQ, exp.LTE: exp.GT, exp.LT: exp.GTE, exp.NullSafeNEQ: exp.NullSafeEQ,
}  # fmt: skip
_REFLEXIVE = (exp.EQ, exp.GTE, exp.NullSafeEQ, exp.Is, exp.Like, exp.ILike)

_Truth = Callable[[dict[exp.Expr, bool]], bool]


def may_match_every_row(condition: exp.Expr) -> bool:
    tests: dict[exp.Expr, None] = {}
    truth = _compiled(condition, False, tests)
    # In a join, a key may well be NULL, and its test tells which rows have a partner.
    of_keys = {} if condition.root().find(exp.Join) else tests
    settled = {test: holds for test in of_keys if (holds := _for_every_key(test)) is not None}
    # Of a long clause, the first few tests are varied, and the rest move together.
    varied = list(tests)[:_MOST_TESTS]
    return all(
        truth(dict.fromkeys(tests, rest) | dict(zip(varied, values, strict=True)) | settled)
        for rest in ((False, True) if len(tests) > _MOST_TESTS else (False,))
        for values in product((False, True), repeat=len(varied))
    )


def _compiled(node: exp.Expr, is_negated: bool, tests: dict[exp.Expr, None]) -> _Truth:
    node = node.unnest() if isinstance(node, exp.Paren) else node
    if isinstance(node, exp.Not):
        return _compiled(node.this, not is_negated, tests)
    if isinstance(node, exp.And | exp.Or):
        parts = [_compiled(part, is_negated, tests) for part in node.flatten(unnest=False)]
        join = all if isinstance(node, exp.And) != is_negated else any
        return lambda values: join(part(values) for part in parts)
    if isinstance(node, exp.Is | exp.EQ) and isinstance(node.expression, exp.Boolean):
        is_flipped = bool(node.args.get("negate")) == bool(node.expression.this)
        return _compiled(node.this, is_negated != is_flipped, tests)
    if any(_is_or_in_mysql(part) for part in node.find_all(exp.DPipe)):
        return lambda _values: True
    if not _depends_on_row(node):
        constant = _constant(node)
        return lambda _values: constant is None or constant != is_negated
    if opposite := _OPPOSITES.get(type(node)):
        node, is_negated = opposite(**node.copy().args), not is_negated
    elif node.args.get("negate"):
        node, is_negated = type(node)(**node.copy().args | {"negate": None}), not is_negated
    if _is_trivial(node):
        return lambda _values: not is_negated
    tests[node] = None
    return lambda values: values[node] != is_negated


def _is_or_in_mysql(joined: exp.DPipe) -> bool:
    """As in `id = 7 || 1 = 1`, which other databases read as joining texts."""
    return isinstance(joined.expression, exp.Boolean) or _number(joined.expression) is not None


def _depends_on_row(node: exp.Expr) -> bool:
    """A subquery's column is the row's only if it names a table from outside the subquery."""
    for part in node.walk(prune=lambda own: isinstance(own, exp.Select)):
        if isinstance(part, exp.Column) and not part.name.startswith(("$", "@")):
            return True
        if isinstance(part, exp.Select):
            own = {t.alias_or_name.lower() for t in part.find_all(exp.Table, exp.Subquery)}
            if any(c.table and c.table.lower() not in own for c in part.find_all(exp.Column)):
                return True
    return False


def _constant(node: exp.Expr) -> bool | None:
    """None if it takes a database to tell."""
    if isinstance(node, exp.Boolean):
        return bool(node.this)
    if (number := _number(node)) is not None:
        return bool(number)
    if compare := _COMPARISONS.get(type(node)):
        left, right = _number(node.this), _number(node.expression)
        return None if left is None or right is None else compare(left, right)
    return None


def _number(node: exp.Expr) -> int | None:
    is_small = isinstance(node, exp.Literal) and node.name.isdecimal() and len(node.name) < 15
    return int(node.name) if is_small and not node.is_string else None


def _is_trivial(test: exp.Expr) -> bool:
    """Whether it holds for any value but NULL."""
    if isinstance(test, exp.Like | exp.ILike) and isinstance(test.expression, exp.Literal):
        return set(test.expression.name) == {"%"}
    if isinstance(test, _REFLEXIVE):
        return _is_same(test.this, test.expression)
    if isinstance(test, exp.Between):
        return all(_is_same(test.this, test.args[end]) for end in ("low", "high"))
    if not isinstance(test, exp.In):
        return False
    query = test.args.get("query")
    return any(_is_same(test.this, item) for item in test.expressions) or bool(
        query and _lists_own_column(test, query.unnest())
    )


def _for_every_key(test: exp.Expr) -> bool | None:
    """`id > 0` and `id IS NOT NULL` are the usual ways past a database that insists on a WHERE."""
    key, bound = test.this, test.expression
    if not (isinstance(key, exp.Column) and key.name.lower() in ("id", "rowid") and bound):
        return None
    if isinstance(test, exp.GT | exp.GTE) and _is_below_keys(bound):
        return True
    if isinstance(test, exp.EQ | exp.Is) and _is_below_keys(bound):
        return False
    return (isinstance(test, exp.GTE) and _number(bound) == 1) or None


def _is_below_keys(node: exp.Expr) -> bool:
    if isinstance(node, exp.Literal):
        return not node.name.strip("0-")
    return isinstance(node, exp.Null) or (isinstance(node, exp.Neg) and node.this.is_number)


def _lists_own_column(test: exp.In, query: exp.Expr) -> bool:
    """As in `DELETE FROM t WHERE id IN (SELECT id FROM t)`."""
    statement = test.find_ancestor(exp.Update, exp.Delete)
    if not (statement and statement.this and isinstance(query, exp.Select)):
        return False
    clauses = {name for name, value in query.args.items() if value} - {"distinct", "order"}
    return (
        clauses == {"expressions", "from_"}
        and query.args["from_"].name.lower() == statement.this.name.lower()
        and query.expressions[0].name.lower() == test.this.name.lower()
    )


def _is_same(left: exp.Expr, right: exp.Expr) -> bool:
    left, right = left.unnest(), right.unnest()
    if isinstance(left, exp.Column) and isinstance(right, exp.Column):
        return left.name.lower() == right.name.lower() and _table_of(left) == _table_of(right)
    return left == right


def _table_of(column: exp.Column) -> str:
    statement = column.find_ancestor(exp.Update, exp.Delete)
    target = statement.this.alias_or_name if statement and statement.this else ""
    return (column.table or target).lower()
