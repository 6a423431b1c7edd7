"""Which of the tables in an UPDATE, a DELETE or a MERGE it changes. It only reads the others."""

from sqlglot import exp


def changed_names(statement: exp.Expr) -> frozenset[str] | None:
    """Names or aliases, in lower case. None for other statements, and where the text cannot tell."""
    target = statement.this
    if not isinstance(statement, exp.Update | exp.Delete | exp.Merge):
        return None
    if listed := statement.args.get("tables"):
        # MySQL and SQL Server: `DELETE o FROM orders o JOIN ...`.
        names = [table.db if table.name == "*" else table.name for table in listed]
    elif not isinstance(target, exp.Table):
        return None
    elif not target.args.get("joins"):
        names = [target.alias_or_name]
    else:
        # MySQL: `UPDATE a JOIN b ON ... SET b.total = 0`.
        columns = [assignment.this for assignment in statement.expressions]
        names = [own.table if isinstance(own, exp.Column) else "" for own in columns]
    # `DELETE TOP (10) FROM t` reads as a list of tables that holds a function.
    return frozenset(map(str.lower, names)) if names and all(names) else None


def changed_through_queries(statement: exp.Expr) -> list[exp.Table]:
    """As in SQL Server's `WITH twice AS (SELECT ... FROM users) DELETE FROM twice WHERE ...`."""
    if not (changed := changed_names(statement)):
        return []
    tables = statement.find_all(exp.Table)
    changed |= {table.name.lower() for table in tables if table.alias.lower() in changed}
    queries = [query for query in statement.find_all(exp.CTE, exp.Subquery) if query.alias]
    if changed.isdisjoint(query.alias.lower() for query in queries):
        return []
    return [table for query in queries for table in query.find_all(exp.Table)]


def ignores_target(statement: exp.Update | exp.Delete) -> bool:
    """As in `DELETE FROM orders USING users WHERE users.id = 7`, which lacks its join."""
    joined = statement.args.get("using") or [statement.args.get("from_")]
    tables = [table for own in joined if own for table in own.find_all(exp.Table)]
    others = {table.alias_or_name.lower() for table in tables}
    names = others | {table.name.lower() for table in tables}
    changed = changed_names(statement)
    if not (tables and changed and changed.isdisjoint(names)):
        return False
    columns = statement.args["where"].find_all(exp.Column)
    return all(column.table.lower() in others for column in columns)
