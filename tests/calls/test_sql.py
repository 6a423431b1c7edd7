"""What SQL is found to do, checked against real databases where they can tell."""

import logging
import random
import re
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import pytest
from postgres import sql

from handrail.calls.sql.analysis import MAX_LENGTH, MAX_NESTING, MAX_PARSED_LENGTH, analyse

READS = r"""
SELECT 1
select * from users where email = 'a;b' -- drop table users
SELECT 'DROP TABLE users; DELETE FROM users'
(SELECT a FROM t) UNION ALL (SELECT a FROM u) ORDER BY 1;
SELECT 1; SELECT 2;
SELECT * FROM grants WHERE privilege IN ('EXECUTE', 'DELETE', 'DROP')
/* report */ WITH r AS (SELECT * FROM orders) SELECT count(*), max(total) FROM r
WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 5) SELECT * FROM n
SELECT a FROM t WHERE a = %s AND b = %(b)s AND c LIKE 'x%'
SELECT a FROM t WHERE a = ? AND b = :b AND c = $1 AND d = @d AND e = ?2
SELECT data #>> '{a,b}', data->>'c', jsonb_array_length(data) FROM t WHERE a = ANY(ARRAY['x', 'y'])
SELECT date_trunc('month', at)::date, age(at), now() - interval '1 day' FROM t
SELECT strftime('%Y', at), julianday('now'), datetime('now', '-1 day'), group_concat(a) FROM t
SELECT `order`, DATE_FORMAT(at, '%Y'), IFNULL(a, 0), TRUNCATE(b, 2) FROM `my table` LIMIT 1, 2
SELECT TOP 5 [first name], [update] FROM [dbo].[users] WITH (NOLOCK)
SELECT * FROM `project.data.events` WHERE _TABLE_SUFFIX > '1'
SELECT * FROM t WHERE path = 'C:\' AND b = 1
SELECT * FROM t WHERE name = 'it\'s' OR name = 'it''s'
SELECT "delete", deleted_at, last_update FROM "drop"
SELECT rank() OVER (PARTITION BY a ORDER BY b), count(*) FILTER (WHERE c) FROM t
SELECT pg_size_pretty(pg_total_relation_size('t')), pg_catalog.format_type(1, 2), version()
SELECT * FROM generate_series(1, 3) g, json_each('[]'), pragma_table_info('t')
EXPLAIN SELECT 1
EXPLAIN (ANALYZE, BUFFERS) SELECT * FROM t
EXPLAIN QUERY PLAN SELECT * FROM t
EXPLAIN DELETE FROM t
SHOW TABLES
SHOW GRANTS FOR 'ana'@'localhost'
SHOW VARIABLES WHERE Variable_name IN ('a', 'b')
SELECT sha AS commit, max(at) AS begin FROM commits
SELECT toStartOfMonth(d), uniqExact(a), btrim(b), last_insert_id(), approx_distinct(c) FROM t
SHOW CREATE TABLE t
DESCRIBE users
PRAGMA table_info('users')
PRAGMA user_version
VALUES (1), (2)
"""
WRITES = r"""
SELECT * INTO copy FROM t
SELECT * FROM t INTO OUTFILE '/tmp/t'
SELECT * FROM t FOR UPDATE
WITH i AS (INSERT INTO t VALUES (1) RETURNING *) SELECT * FROM i
WITH u AS (UPDATE t SET a = 1 WHERE id = 2 RETURNING *) SELECT * FROM u
EXPLAIN ANALYZE INSERT INTO t VALUES (1)
SELECT 1; INSERT INTO t VALUES (1)
SELECT nextval('s')
SELECT s.nextval FROM dual
SELECT pg_catalog.setval('s', 1)
SELECT "setval"('s', 1)
SELECT pg_terminate_backend(1), 1
SELECT set_config('role', 'admin', false)
SELECT a FROM t WHERE a IN (SELECT lo_unlink(1))
SELECT load_extension('x')
SELECT close_accounts()
SELECT make_admin(1)
SELECT update_description(1)
SELECT * FROM close_accounts()
SELECT mine.lower('a')
SELECT * FROM mine.lower('a')
SELECT a[nextval('s')] FROM t
SELECT @a := 1
SELECT 1 SHUTDOWN
SELECT * FORM t
SELEC 1
SELECT 'unclosed
PRAGMA user_version = 3
PRAGMA user_version(3)
CALL refresh()
VACUUM
BEGIN; SELECT 1; COMMIT
INSERT INTO t VALUES ('DROP TABLE t') ON CONFLICT (a) DO UPDATE SET a = 1
INSERT INTO t VALUES (1) ON DUPLICATE KEY UPDATE a = 1
REPLACE INTO t VALUES (1)
UPDATE t SET a = 1 WHERE id = 2
UPDATE t SET a = 'it\'s' WHERE id = ?
UPDATE t SET a = '''x' WHERE 1 = 1 AND id = %s
UPDATE t SET a = 1 WHERE id > 0 AND b = 2
UPDATE t SET a = 1 WHERE stock > 0
UPDATE t SET a = 1 WHERE id IS NULL
UPDATE t SET a = 1 FROM t x WHERE x.id = 2
UPDATE t SET a += 1 WHERE id = 2
UPDATE #t SET a = 1 WHERE id = 2
UPDATE t SET a = ARRAY['a;b', 'it''s'] WHERE id = 2
UPDATE t SET name = 'O'Brien' WHERE id = 2
UPDATE t SET a = lower('A' WHERE id = 2
UPDATE t SET a = CASE WHEN b THEN 1 ELSE 2 END b = 2 WHERE id = 2
BEGIN TRAN UPDATE t SET a = 1 WHERE id = 2 COMMIT
IF EXISTS (SELECT 1 FROM t) UPDATE t SET a = 1 WHERE id = 1 ELSE INSERT INTO t VALUES (1)
ALTER TABLE t UPDATE a = 1 WHERE id = 2
EXEC @status = dbo.orders_of 5
MERGE INTO t USING u ON t.id = u.id WHEN MATCHED THEN DO NOTHING
UPDATE t SET a = u.a FROM u WHERE t.id = u.id
UPDATE t SET a = 1 WHERE name LIKE '%' || ? || '%'
CREATE TABLE t (a int REFERENCES u ON DELETE CASCADE ON UPDATE SET NULL)
CREATE TRIGGER x AFTER UPDATE ON t BEGIN UPDATE t SET at = 1 WHERE id = NEW.id; END
CREATE OR REPLACE VIEW v AS SELECT 1
ALTER TABLE t ADD COLUMN b int
ALTER TABLE t ALTER COLUMN b DROP NOT NULL
ALTER TABLE t DROP CONSTRAINT c
GRANT SELECT, UPDATE, DELETE ON t TO ana
MERGE INTO t USING u ON t.id = u.id WHEN MATCHED THEN UPDATE SET a = u.a
"""
DELETES = """
DELETE FROM t WHERE id = 1
DELETE FROM t WHERE id IN (1, 2) OR id = 3
DELETE FROM t WHERE 1 = 0
DELETE FROM t WHERE done
DELETE FROM t WHERE id > 100
DELETE * FROM t WHERE id = 1
DELETE FROM t USING u WHERE u.id = t.u AND u.id = 5
DELETE t FROM t LEFT JOIN u ON t.u = u.id WHERE u.id IS NOT NULL
ALTER TABLE t DELETE WHERE id = 1
DELETE FROM t WHERE done = true
DELETE FROM t WHERE deleted_at IS NOT NULL
DELETE FROM t WHERE id IN (SELECT id FROM t WHERE old)
DELETE FROM t WHERE NOT EXISTS (SELECT 1 FROM u WHERE u.id = t.id)
DELETE FROM t WHERE at < now() - interval '30 days' RETURNING id
"""
SWEEPING = r"""
DROP TABLE t
drop/**/table if exists a, b cascade
DROP DATABASE shop
DROP OWNED BY ana
TRUNCATE t
ALTER TABLE t DROP COLUMN b
ALTER TABLE t DROP b
CREATE OR REPLACE TABLE t AS SELECT 1
INSERT OVERWRITE TABLE t SELECT 1
DELETE FROM t
DELETE t
UPDATE t SET a = 1
UPDATE t SET a = (SELECT a FROM u WHERE id = 1)
UPDATE t SET a = 'WHERE id = 1'
DELETE FROM t -- WHERE id = 1
DELETE FROM t # WHERE id = 1
DELETE FROM t WHERE 1
DELETE FROM t WHERE true
DELETE FROM t WHERE id > 0
DELETE FROM t WHERE t.id >= 1
DELETE FROM t WHERE id <> -1
DELETE FROM t WHERE id != '00000000-0000-0000-0000-000000000000'
UPDATE t SET a = 1 WHERE id IS NOT NULL
DELETE FROM t USING u WHERE u.id = 5
UPDATE t SET a = 1 FROM u x WHERE x.id = 5
UPDATE t SET a += 1
UPDATE t SET a += 1 WHERE 1 = 1
UPDATE t SET a += (SELECT b FROM u WHERE id = 1)
UPDATE t SET a += 1 SELECT * FROM t WHERE id = 1
UPDATE t SET a += 1SELECT * FROM t WHERE id = 1
UPDATE t SET a += 1 DELETE FROM u WHERE id = 1
DELETE FROM t; UPDATE t SET a = 'x
DELETE FROM #t
ALTER TABLE t DELETE WHERE 1
ALTER TABLE t CLEAR COLUMN a
REPLACE TABLE t AS SELECT 1
LOAD DATA OVERWRITE t FROM FILES (uris = ['a'])
RESTORE DATABASE shop FROM DISK = 'a'
COPY t FROM PROGRAM 'true'
SELECT exec_sql('DROP TABLE t')
DELETE FROM t WHERE 1 = 1
DELETE FROM t WHERE 'a' = 'a'
DELETE FROM t WHERE NOT (1 > 2)
DELETE FROM t WHERE id = 1 OR 2 > 1
DELETE FROM t WHERE (id = 1 OR 1) IS TRUE
DELETE FROM t WHERE id = 1 || 1 = 1
DELETE FROM t WHERE id = t.id
DELETE FROM t WHERE id = 1 OR id <> 1
DELETE FROM t WHERE id < 5 OR id >= 5
DELETE FROM t WHERE a IS NULL OR a IS NOT NULL
DELETE FROM t WHERE name LIKE '%'
DELETE FROM t WHERE ? IS NULL OR id = ?
DELETE FROM t WHERE EXISTS (SELECT * FROM u)
DELETE FROM t WHERE id IN (SELECT id FROM t)
WITH d AS (DELETE FROM t RETURNING *) SELECT * FROM d
EXPLAIN ANALYZE DELETE FROM t
EXPLAIN (FORMAT JSON, ANALYZE) UPDATE t SET a = 1
MERGE INTO t USING u ON true WHEN MATCHED THEN DELETE
SELECT 1; DROP TABLE t
SELECT 1; DROP TABLE t; '
SELECT 1 DELETE FROM t
SELECT 1DELETE FROM t
SELECT 1 DROP TABLE t
SHOW TABLES DROP TABLE t
SELECT '\'; DROP TABLE t; --'
SELECT '\''; DROP TABLE t; --'
SELECT $$'$$; DROP TABLE t; --'
SELECT 1 AS [']; DROP TABLE t; --']
SELECT 1 /* /* */; DROP TABLE t; -- */
SELECT 1 /* /* */ ' */; DROP TABLE t; -- '
SELECT 1--1; DROP TABLE t
SELECT 1 /*! ; DROP TABLE t */
SELECT U&"\0061"(1)
DO $$ BEGIN DELETE FROM t; END $$
EXEC('DR' + 'OP TABLE t')
SELECT dblink_exec('DROP TABLE t')
IF 1 = 1 DROP TABLE t
"""


def lines(text):
    return text.strip().split("\n")


@pytest.mark.parametrize(
    ("text", "effect"),
    [
        (text, effect)
        for effect, texts in {"read": READS, "write": WRITES, "delete": DELETES}.items()
        for text in lines(texts)
    ],
)
def test_ordinary_statements_have_their_class_and_no_hazard(text, effect):
    report = analyse(text)
    assert (report.effect, report.hazards) == (effect, ())


@pytest.mark.parametrize(
    "text", [*lines(SWEEPING), "SELECT 1 --\r; DROP TABLE t", "DELETE FROM t\n/\nWHERE id = 1"]
)
def test_what_may_reach_every_row_is_a_hazard(text):
    report = analyse(text)
    assert report.hazards
    assert report.effect != "read"


@pytest.mark.parametrize(
    ("text", "uses"),
    [
        ("INSERT INTO a SELECT * FROM s.B JOIN c USING (id)", "insert a, select c, select s.b"),
        ("WITH r AS (SELECT * FROM a) SELECT * FROM r", "select a"),
        ("WITH a AS (SELECT * FROM a) SELECT * FROM a", "select a"),
        ("SELECT * FROM a, (WITH a AS (SELECT 1) SELECT * FROM a) b", "select a"),
        ("WITH a AS (SELECT 1) DELETE FROM a WHERE id IN (SELECT id FROM b)", "delete a, select b"),
        ('SELECT * FROM ("a" JOIN `b` ON true) WHERE 1 IN c', "select a, select b, select c"),
        ("WITH R AS (SELECT * FROM a) SELECT * FROM r", "select a"),
        ('WITH "A" AS (SELECT 1) SELECT * FROM A', "select a"),
        ("UPDATE a SET n = 1 FROM b WHERE a.id = b.id", "select b, update a"),
        ("UPDATE a x JOIN b y ON x.id = y.id SET y.n = 1 WHERE x.n", "select a, update b"),
        ("UPDATE a JOIN b ON a.id = b.id SET n = 1 WHERE a.n", "update a, update b"),
        ("UPDATE x SET n = 1 FROM a x JOIN b ON true WHERE n", "select b, update a, update x"),
        ("DELETE FROM a USING b WHERE a.id = b.id", "delete a, select b"),
        ("DELETE x FROM a x JOIN b ON x.id = b.id WHERE b.n", "delete a, delete x, select b"),
        ("DELETE FROM x, y USING a x JOIN b y WHERE x.n", "delete a, delete b, delete x, delete y"),
        ("MERGE INTO a USING b ON a.id = b.id WHEN MATCHED THEN DELETE", "delete a, select b"),
        ("WITH x AS (SELECT * FROM a) DELETE FROM x WHERE n", "delete a, delete x, select a"),
        ("REPLACE INTO a VALUES (1)", "insert a, update a"),
        ("SELECT * FROM IDENTIFIER('s.a')", "select s.a"),
        ("DROP TABLE a, b", "drop a, drop b"),
        ("SELECT * INTO a FROM b", "create a, select b"),
    ],
)
def test_each_table_comes_with_what_is_done_to_it(text, uses):
    found = (f"{use.statement} {table}" for use in analyse(text).uses for table in use.tables)
    assert ", ".join(sorted(found)) == uses


def test_a_known_dialect_is_the_only_reading():
    text = "UPDATE t SET a = data #> '{a}' WHERE id = 1"
    assert (bool(analyse(text).hazards), analyse(text, "postgres").hazards) == (True, ())


def test_the_limits():
    def nested(depth):
        return analyse(f"SELECT {'(' * depth}1{')' * depth}").effect

    assert (nested(MAX_NESTING), nested(MAX_NESTING + 1), nested(50_000)) == (
        "read",
        *["write"] * 2,
    )
    rows = "INSERT INTO t VALUES " + "(1, 'a'), " * (MAX_PARSED_LENGTH // 5) + "(1, 'a')"
    assert (analyse(rows).effect, analyse(rows).hazards) == ("write", ())
    assert analyse(f"{rows}; DELETE FROM t").hazards
    assert analyse(f"SELECT '{'a' * (MAX_LENGTH - 9)}'").effect == "read"
    assert analyse(f"SELECT '{'a' * MAX_LENGTH}'").hazards


def test_no_query_is_logged_but_other_users_of_sqlglot_keep_their_warnings(caplog):
    import sqlglot

    with caplog.at_level(logging.DEBUG):
        for text in ("CALL salaries()", "VACUUM salaries", "SELECT a -> 'salaries %' FROM t"):
            analyse(text)
        assert not caplog.records
        sqlglot.parse("CALL theirs()")
    assert "theirs" in caplog.text


def test_sqlglot_is_imported_only_for_sql():
    program = """
import sys
from handrail import Guard
guard = Guard(store="memory")
guard.run("query_orders", {"query": "select the newest order"}, str)
guard.run("run_command", {"command": "git status"}, str)
assert "sqlglot" not in sys.modules
guard.run("query", {"query": "SELECT 1"}, str)
assert "sqlglot" in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


WRAPPINGS = [
    *("'{}'", '"{}"', "`{}`", "[{}]", "$${}$$", "$a${}$a$", "E'{}'", "1 /*{}*/", "1 --{}\n"),
    *("1 AS [{}]", '1 AS "{}"', "1 AS `{}`", "$a({})", "1 #{}\n", "E'a'\n'{}'"),
]
MARKS = [*"'\"`[]\\\r\n#();", "''", "\\'", "$$", "$a$", "/*", "*/", "--", " "]
CHANGES = ["DELETE FROM t", "UPDATE t SET a = 0", "DROP TABLE t", "DELETE FROM t WHERE a = a"]


def disguised(seed):
    """A SELECT with a change inside, which stray quotes and comments may or may not let out."""
    rng = random.Random(seed)
    before, after = ("".join(rng.choices(MARKS, k=rng.randint(0, 3))) for _ in range(2))
    return "SELECT " + rng.choice(WRAPPINGS).format(f"{before}; {rng.choice(CHANGES)}; {after}")


def check_against(run, dialect, count):
    """`run` takes a text, and says whether the table is as it was."""
    changes = [text for text in map(disguised, range(count)) if not run(text)]
    assert len(changes) > 10
    assert [t for t in changes if not (analyse(t).hazards and analyse(t, dialect).hazards)] == []


def test_whatever_changes_sqlite_is_a_hazard():
    def run(text):
        with closing(sqlite3.connect(":memory:")) as database:
            database.executescript("CREATE TABLE t (a); INSERT INTO t VALUES (1)")
            with suppress(sqlite3.Error):
                database.executescript(text)
            return 'INSERT INTO "t" VALUES(1);' in database.iterdump()

    check_against(run, "sqlite", 4000)


def test_whatever_changes_postgresql_is_a_hazard(postgres_url):
    import psycopg

    def run(text):
        with database.transaction(force_rollback=True):
            try:
                database.execute(text)
            except psycopg.Error:
                return True
            with suppress(psycopg.Error):
                return database.execute("SELECT a FROM t").fetchall() == [(1,)]
        return False

    with psycopg.connect(postgres_url, autocommit=True) as database:
        database.execute("CREATE TABLE t AS SELECT 1 AS a")
        check_against(run, "postgres", 8000)


def test_no_function_that_postgresql_calls_volatile_is_a_read_unless_it_only_looks(postgres_url):
    only_looks = re.compile(
        r"random|gen_random_uuid|clock_timestamp|pg_\w+_size|pg_(stat_)?get_\w+|pg_is_in_recovery"
        r"|pg_blocking_pids|pg_\w+_lsn"
    )
    volatile = sql(
        postgres_url, "SELECT DISTINCT proname, pronargs FROM pg_proc WHERE provolatile = 'v'"
    )
    calls = {name: f"SELECT {name}({', '.join('a' * count)})" for name, count in volatile}
    reads = [name for name, text in calls.items() if analyse(text).effect == "read"]
    assert len(calls) > 150
    assert [name for name in reads if not only_looks.fullmatch(name)] == []


def test_no_text_makes_the_analysis_raise():
    rng, words = random.Random(1), (READS + WRITES + DELETES + SWEEPING).split()
    for text in rng.choices(lines(READS + WRITES + DELETES + SWEEPING), k=1500):
        parts = text.split(" ")
        parts[(at := rng.randrange(len(parts))) : at + rng.randint(0, 2)] = rng.choices(words, k=1)
        report = analyse(" ".join(parts))
        assert report.is_parsed or report.effect != "read"
