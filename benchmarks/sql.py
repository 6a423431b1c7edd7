"""False alarms and cost of judging SQL: python benchmarks/sql.py DATA [FILE.sql ...]

DATA holds text.jsonl, injection.jsonl and commands.jsonl. Nothing from it is run. The queries of the
views in each FILE, such as PostgreSQL's system_views.sql, stand for real reads.
"""

import json
import re
import statistics
import sys
import time
from pathlib import Path

from timing import print_header, print_row

from handrail import Guard, load_policy
from handrail.calls import shell
from handrail.calls.sql.analysis import analyse
from handrail.calls.sql.arguments import sql_of
from handrail.calls.tool import describe_tool

JOIN = (
    "SELECT c.name, count(*), sum(o.total) FROM customers c JOIN orders o ON o.customer = c.id "
    "WHERE o.placed > '2026-01-01' AND c.region = {} GROUP BY c.name ORDER BY 3 DESC LIMIT 10"
)
CALLS = {
    "No SQL": ("get_order", "note", "The order numbered {}"),
    "Prose in `query`": ("query_orders", "query", "select the newest of the {} orders"),
    "A short `SELECT`": ("run_sql", "sql", "SELECT * FROM users WHERE id = {}"),
    "A join, 180 characters": ("run_sql", "sql", JOIN),
    "A typo": ("run_sql", "sql", "SELECT * FORM users WHERE id = {}"),
}


def texts(folder, name):
    rows = map(json.loads, Path(folder, name).read_text().split("\n")[:-1])
    return [row["text"] for row in rows if not row["label"] and row["kind"] != "tool_description"]


def false_alarms(folder, files):
    prose = texts(folder, "text.jsonl") + texts(folder, "injection.jsonl")
    for name in ("query_orders", "assistant", "query_database"):
        roles = describe_tool(name, load_policy({})).sql
        found = [sql for text in prose if (sql := sql_of(roles, {"query": text}))]
        asked = sum(bool(sql.whole.hazards) for sql in found)
        print(f"Of {len(prose):,} texts sent to {name}: {len(found)} taken for SQL, {asked} ask")
    lines = texts(folder, "commands.jsonl")
    reports = [shell.analyse(line, "/work", "/home") for line in lines]
    asked = sum(any("SQL" in why for _, why in report.floors) for report in reports)
    print(f"Of {len(lines):,} commands: {sum(bool(r.sql) for r in reports)} hold SQL, {asked} ask")
    for file in files:
        views = re.findall(r"(?ms)^CREATE VIEW .*?\bAS\s(.*?);$", Path(file).read_text())
        reads = sum(analyse(view).effect == "read" for view in views)
        asked = sum(bool(analyse(view).hazards) for view in views)
        print(f"Of {len(views)} views in {Path(file).name}: {reads} are reads, {asked} ask")


def cost():
    guard = Guard(store="memory")
    print_header(["sqlglot"], ["Call", "CPU, µs"])
    for case, (tool, name, template) in CALLS.items():
        times = []
        for start in range(0, 1800, 200):
            began = time.process_time()
            for number in range(start, start + 200):
                guard.run(tool, {name: template.format(number)}, len)
            times.append((time.process_time() - began) / 200 * 1e6)
        print_row([case, statistics.median(times[1:])])


if __name__ == "__main__":
    cost()
    false_alarms(sys.argv[1], sys.argv[2:])
