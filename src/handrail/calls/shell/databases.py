"""The SQL that a command gives to a database's client."""

import re

from handrail.calls.sql.report import SQL_HAZARD_RISK
from handrail.detect import lazy
from handrail.policy.capabilities import SqlDialect

from .options import names
from .state import Call

_CLIENTS: dict[str, SqlDialect | None] = {
    **dict.fromkeys(("psql", "pgcli", "cockroach"), "postgres"),
    **dict.fromkeys(("mysql", "mariadb", "mycli"), "mysql"),
    **dict.fromkeys(("sqlite", "sqlite3", "litecli", "turso", "wrangler"), "sqlite"),
    **dict.fromkeys(("clickhouse", "clickhouse-client"), "clickhouse"),
    "sqlcmd": "tsql",
    "sqlplus": "oracle",
    "bq": "bigquery",
    "snowsql": "snowflake",
    "duckdb": "duckdb",
    "usql": None,
}
CONTAINERS = names("docker docker-compose podman kubectl oc")
_OPTION = lazy.pattern(r"\A(?:--[\w-]++=|-[a-zA-Z]*?[ceqQ](?=.*\s))", re.S)
# The client's own commands, such as `\connect` and `.mode`, need no semicolon.
_CLIENT_COMMAND = lazy.pattern(r"^[ \t]*+[\\.][a-z](?:(?!\\\\).)*+(?:\\\\)?|\\[gG]\b", re.M)


def sql_given_to(call: Call) -> list[tuple[str, SqlDialect | None]]:
    """The SQL among a client's arguments and input, each text with its dialect."""
    words = [word.text for word in call.args] if call.name in CONTAINERS else [call.name]
    # A container may be named after its database, so the last such word is the program.
    client = next((word for word in reversed(words) if word in _CLIENTS), None)
    if client is None:
        return []
    from handrail.calls.sql.recognising import is_meant_for_database

    dialect = _CLIENTS[client]
    given = (_OPTION.sub("", word.text) for word in call.args if not word.text.isalnum())
    texts = [text for text in given if is_meant_for_database(text, dialect)]
    if call.stdin.content:
        texts.append(call.stdin.content.text)
    return [(text, dialect) for text in texts]


def check_sql(call: Call) -> None:
    if call.name not in _CLIENTS and call.name not in CONTAINERS:
        return
    findings = call.scope.findings
    for given, dialect in sql_given_to(call):
        from handrail.calls.sql.analysis import analyse

        for text in dict.fromkeys((given, _CLIENT_COMMAND.sub(";", given))):
            findings.spend(len(text) + 100)
            report = analyse(text, dialect)
            findings.sql |= dict.fromkeys(report.uses)
            for hazard in report.hazards:
                findings.floor(SQL_HAZARD_RISK, f"{call.name} is given SQL, and {hazard}")
