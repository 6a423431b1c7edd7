"""A restored value stays a value, in real databases and a real shell."""

import random
import shlex
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest
from equipment import need
from postgres import programs

from handrail import GuardDenied, load_policy
from handrail.calls.restoring import restorer
from handrail.calls.tool import describe_tool
from handrail.content.quoting import quoted_spellings
from handrail.content.structured import edit_strings
from handrail.content.vault import Vault

SEAN = "sean.o'brien@example.ie"
# Were a value ever run, all that it could do is print.
PIECES = [
    *"'\"\\$`;&|()<>*?#!~{}[]% \n\t-é",
    "''",
    "--",
    "/*",
    "*/",
    "$$",
    "$(pwd)",
    "EOF",
    "a",
    "b",
]


def restored(value, tool="run_sql", facts=None, **arguments):
    vault = Vault()
    assert vault.placeholder("name", value) == "[NAME_1]"
    described = describe_tool(tool, load_policy({}), given=facts)
    restore = restorer(described, arguments, vault, lambda host: False)
    [result] = edit_strings(list(arguments.values())[:1], lambda text, _: restore(text))
    return result if len(arguments) == 1 else edit_strings(arguments, lambda text, _: restore(text))


def values(seed, count):
    rng = random.Random(seed)
    made = ("".join(rng.choices(PIECES, k=rng.randint(1, 5))) for _ in range(count))
    return [SEAN, "+1 (415) 555-0100", "ana@example.com", *made]


def check_values(template, name, read_back, count=60, **options):
    """Each value comes back whole or is refused. Everyday ones, and most others, are not refused."""
    passed = []
    for value in values(template, count):
        try:
            text = restored(value, **{name: template}, **options)
        except GuardDenied as refusal:
            assert "[NAME_1]" in refusal.cause
            continue
        assert read_back(text) == value, text
        # It must be recognised when the model's history is sent again.
        assert any(spelling in text for spelling in {value, *quoted_spellings(value)}), text
        passed.append(value)
    assert passed[:3] == values(template, 0)
    assert len(passed) > count / 2


IN_SQL = [
    "SELECT '[NAME_1]'",
    "SELECT [NAME_1]",
    "SELECT substr('it''s [NAME_1]', 6) -- it's so",
    "/* isn't it */ SELECT CASE WHEN '[NAME_1]' = [NAME_1] THEN '[NAME_1]' END",
]


@pytest.mark.parametrize("dialect", [None, "sqlite"])
@pytest.mark.parametrize("template", [*IN_SQL, 'SELECT "[NAME_1]"'])
def test_in_sqlite(template, dialect):
    with closing(sqlite3.connect(":memory:")) as database:
        run = lambda text: database.execute(text).fetchone()[0]  # noqa: E731
        check_values(template, "sql", run, facts={"sql_dialect": dialect})


@pytest.mark.parametrize("dialect", [None, "postgres"])
def test_in_postgresql(postgres_url, dialect):
    import psycopg

    with psycopg.connect(postgres_url, autocommit=True) as database:
        run = lambda text: database.execute(text).fetchone()[0]  # noqa: E731
        for template in (*IN_SQL, "SELECT E'[NAME_1]'"):
            check_values(template, "sql", run, facts={"sql_dialect": dialect})


@pytest.mark.parametrize(
    ("tool", "expected"),
    [
        ("mcp__postgres__query", r"SELECT 'a\''b'"),
        ("mysql_query", r"SELECT 'a\\''b'"),
        ("bigquery_run", r"SELECT 'a\\\'b'"),
    ],
)
def test_a_backslash_is_spelt_for_the_database_that_the_tool_names(tool, expected):
    assert restored(r"a\'b", tool, query="SELECT '[NAME_1]'") == expected


def test_bound_parameters_and_other_text_are_left_as_they_are():
    given = {"sql": "SELECT ?, '[NAME_1]'", "params": ["[NAME_1]"], "note": "For '[NAME_1]'"}
    assert restored(SEAN, **given) == {
        "sql": "SELECT ?, 'sean.o''brien@example.ie'",
        "params": [SEAN],
        "note": f"For '{SEAN}'",
    }
    assert restored(SEAN, "search", query="select mail from [NAME_1]") == f"select mail from {SEAN}"
    assert restored(SEAN, "smart_home", command="call [NAME_1]") == f"call {SEAN}"


def bash(line):
    words = ["bash", "-c", line] if isinstance(line, str) else line
    done = subprocess.run(words, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert not done.stderr, line
    return done.stdout


@pytest.mark.parametrize(
    "template",
    [
        "printf '%s\\n' [NAME_1]",
        "printf '%s\\n' '[NAME_1]'",
        "printf '%s\\n' \"[NAME_1]\" # it's [NAME_1]",
        "printf '%s\\n' $'[NAME_1]' | cat",
        "echo x[NAME_1] | sed '1s/^x//'",
        "who='[NAME_1]'; printf '%s\\n' \"$who\"",
        "cat <<EOF\n[NAME_1]\nEOF",
        "cat <<'EOF' | cat\n[NAME_1]\nEOF",
        "cat <<< [NAME_1]",
        "printf '%s\\n' \"$(cat <<'EOF'\n[NAME_1]\nEOF\n)\"",
        "bash -c \"printf '%s\\n' '[NAME_1]'\"",
        "env sh -c 'printf \"%s\\n\" [NAME_1]'",
        "eval \"printf '%s\\n' '[NAME_1]'\"",
        "bash <<EOF\nprintf '%s\\n' \"[NAME_1]\"\nEOF",
    ],
)
def test_in_bash(template):
    check_values(template, "command", lambda line: bash(line)[:-1], 40, tool="run_command")


@pytest.mark.parametrize(
    "template",
    [
        "psql -Atc \"SELECT '[NAME_1]'\"",
        "psql -At --command='SELECT [NAME_1]'",
        "psql -At <<EOF\nSELECT '[NAME_1]';\nEOF",
        "echo \"SELECT '[NAME_1]'\" | psql -At",
        "bash -c 'psql -Atc \"SELECT [NAME_1]\"'",
    ],
)
def test_in_sql_inside_bash(template, postgres_url):
    need(shutil.which("psql", path=programs()), "psql is not installed")
    setup = f'psql() {{ {programs()}/psql -X {postgres_url} "$@"; }}; export -f psql\n'
    check_values(template, "command", lambda line: bash(setup + line)[:-1], 16, tool="Bash")


def test_in_the_words_of_a_command():
    for words in (["printf", "%s", "[NAME_1]"], ["bash", "-c", "printf %s '[NAME_1]'"]):
        assert bash(restored(SEAN, "shell", command=words)) == SEAN


# These join and pass on their words as the real programs do, with no other host or container.
RELAYS = 'ssh() { shift; bash -c "$*"; }; docker() { shift 2; "$@"; }\n'


@pytest.mark.parametrize(
    "template",
    [
        "ssh host printf %s [NAME_1]",
        "ssh host \"printf %s '[NAME_1]'\"",
        "docker exec box sh -c 'printf %s \"[NAME_1]\"'",
    ],
)
def test_in_a_line_for_another_shell(template):
    check_values(template, "command", lambda line: bash(RELAYS + line), 30, tool="Bash")


@pytest.mark.parametrize(
    "template",
    [
        "python3 -Sc 'print(\"[NAME_1]\")'",
        "python3 -Sc \"print('[NAME_1]')\"",
        "python3 -S - <<'EOF'\n# it's fine\nprint('to [NAME_1]'[3:])\nEOF",
        "python3 -Sc 'import sys; print(sys.argv[1])' [NAME_1]",
        "echo a | sed 's/a/[NAME_1]/'",
        "printf '%s\\n' [NAME_1] b | sed -n '/[NAME_1]/p'",
        "awk -v who=[NAME_1] 'BEGIN { print who }'",
    ],
)
def test_in_other_programs_code(template):
    for value in values(template, 0):
        assert bash(restored(value, "bash", command=template)) == f"{value}\n"


@pytest.mark.parametrize(
    "template",
    [
        "python send.py -e [NAME_1]",
        "gcloud config set account [NAME_1]",
        "docker run -e WHO=[NAME_1] image bash",
        "redis-cli GET user:[NAME_1]",
        "uv run python send.py [NAME_1]",
    ],
)
def test_a_word_that_is_only_data_is_not_refused(template):
    assert any(
        word.endswith(SEAN) for word in shlex.split(restored(SEAN, "bash", command=template))
    )


def test_a_url_ends_with_its_string_in_sql():
    row = "INSERT INTO t VALUES ('https://a.example/?to=[NAME_1]','[NAME_1]')"
    assert restored("Ana", sql=row) == row.replace(",'[NAME_1]'", ",'Ana'")
    inside = "SELECT $$https://a.example/','[NAME_1]$$"
    assert restored("Ana", sql=inside) == inside


def test_what_only_some_databases_take_for_a_comment_or_a_name():
    assert "o''brien" in restored(SEAN, sql="SELECT data #>> '{a}' = '[NAME_1]'")
    assert "(415)" in restored("(415) 555-0100", sql="SELECT ARRAY['[NAME_1]', 'b']")


def test_sql_for_a_client_in_a_container():
    line = "docker exec db psql -c \"SELECT '[NAME_1]'\""
    assert "o''brien" in restored(SEAN, "bash", command=line)


@pytest.mark.parametrize(
    ("value", "name", "text"),
    [
        ("a\\b", "sql", "SELECT '[NAME_1]'"),
        (SEAN, "sql", "SELECT x[NAME_1]"),
        (SEAN, "sql", "SELECT '\\[NAME_1]'"),
        (SEAN, "sql", "DO $$ BEGIN PERFORM '[NAME_1]'; END $$"),
        (SEAN, "sql", "EXEC('SELECT ''[NAME_1]''')"),
        ("a\nb", "sql", "SELECT 1 -- [NAME_1]"),
        ('a"b', "sql", 'SELECT \'{"name": "[NAME_1]"}\''),
        ("a%sb", "sql", "SELECT %s, '[NAME_1]'"),
        (SEAN, "command", "python -c \"print(r'[NAME_1]')\""),
        (SEAN, "command", "python <<EOF\nprint([NAME_1])\nEOF"),
        (SEAN, "command", "python <<EOF\nrun(\"SELECT '[NAME_1]'\")\nEOF"),
        ("a b", "command", "python -c \"os.system('echo [NAME_1]')\""),
        (SEAN, "command", "ssh host <<EOF\necho [NAME_1]\nEOF"),
        (SEAN, "command", "ssh a ssh b echo [NAME_1]"),
        (SEAN, "command", "docker exec box fish -c 'echo [NAME_1]'"),
        (SEAN, "command", "gcloud compute ssh vm --command 'echo [NAME_1]'"),
        (SEAN, "command", "rails runner \"User.find_by(email: '[NAME_1]')\""),
        (SEAN, "command", "node -r setup.js -e 'f([NAME_1])'"),
        ("b/g", "command", "sed 's/a/[NAME_1]/' log"),
        ("(1) 2", "command", "sed -E 's/[NAME_1]/a/' log"),
        (SEAN, "command", "echo `echo '[NAME_1]'`"),
        (SEAN, "command", "echo ${who:-[NAME_1]}"),
        (SEAN, "command", "echo '[NAME_1]"),
        (SEAN, "command", "echo [NAME_1] | xargs echo"),
        ("-r@example.com", "command", "grep [NAME_1] log"),
        ("EOF", "command", "cat <<EOF\n[NAME_1]\npwd\nEOF"),
    ],
)
def test_what_cannot_be_quoted_is_refused_without_showing_the_value(value, name, text):
    with pytest.raises(GuardDenied, match=r"holds \[NAME_1\]") as raised:
        restored(value, "run_command", **{name: text})
    assert value not in str(raised.value.to_dict())
