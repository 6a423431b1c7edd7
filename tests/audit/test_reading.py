"""The contract that every log's reader keeps."""

from pathlib import Path

import pytest

from handrail import Guard, GuardError
from handrail.audit import (
    FileLog,
    MemoryLog,
    StaleCursor,
    build_report,
    render_mutation_diff,
    render_report_html,
)


@pytest.fixture(params=["memory", "file", "rotating", "postgres"])
def new_log(request):
    names = iter("ab")
    return {
        "postgres": lambda: (
            Guard({}, store=request.getfixturevalue("postgres").new_database()).audit
        ),
        "memory": MemoryLog,
        "file": lambda: FileLog(f"{next(names)}.jsonl"),
        "rotating": lambda: FileLog(f"{next(names)}.jsonl", max_bytes=500),
    }[request.param]


def read(log, cursor=None):
    numbers = []
    for batch in log.batches(cursor):
        numbers += [entry.get("n") for entry in batch.entries]
        cursor = batch.cursor
    return numbers, cursor


def test_each_entry_is_read_once(new_log):
    log, cursor, written = new_log(), None, 0
    for count in (0, 1, 0, 2, 11, 3, 1):
        for number in range(written, written + count):
            log.append({"n": number})
        numbers, cursor = read(log, cursor)
        assert numbers == list(range(written, written + count))
        written += count
    assert sum(batch.size for batch in log.batches()) == log.size()


def test_another_logs_cursor_is_refused(new_log):
    first, second = new_log(), new_log()
    first.append({"n": 1})
    second.append({"n": 2})
    for cursor in (read(first)[1], "nonsense"):
        with pytest.raises(StaleCursor):
            read(second, cursor)


def test_a_line_is_read_once_it_is_finished():
    log = FileLog("a.jsonl")
    Path("a.jsonl").write_text('{"n":1}\n{"n":')
    numbers, cursor = read(log)
    Path("a.jsonl").write_text('{"n":1}\n{"n":2}\n')
    assert (numbers, read(log, cursor)[0]) == ([1], [2])


@pytest.mark.parametrize("cursor", ["1.0.5.0", "1.-1.-1.0", "1.999.0.0", f"1.{10**30}.0.0"])
def test_a_cursor_outside_the_file_is_refused(cursor):
    (log := FileLog("a.jsonl")).append({})
    with pytest.raises(StaleCursor):
        read(log, cursor)


def test_a_damaged_cursor_into_memory_is_refused():
    (log := MemoryLog()).append({})
    for ending in ("x", "0"):
        with pytest.raises(StaleCursor):
            read(log, read(log)[1] + ending)


@pytest.mark.parametrize("depth", [400, 700, 900, 5000])
def test_a_deeply_nested_entry_is_a_broken_log(cli, depth):
    (log := FileLog(".handrail/audit.jsonl")).append({"args": 7})
    log.path.write_text(log.path.read_text().replace(":7,", f":{'[' * depth}{']' * depth},"))
    assert log.verify().broken_at == 1
    for words in (["logs", "--json"], ["inspect", "1"], ["report", "--all"]):
        assert "Traceback" not in cli(*words).output


@pytest.mark.parametrize("field", [{"usd": 10**400}, {"usd": "1"}, {"run_id": []}, {"mutation": 1}])
def test_a_field_of_the_wrong_kind_is_named_by_the_library_too(field):
    entry = {"kind": "spend", "outcome": "faked", "run_id": "r", "seq": 1, "ts": "", **field}
    with pytest.raises(GuardError, match="wrong type"):
        render_report_html(build_report([entry]))
        render_mutation_diff([entry])


def test_a_newer_checkpoint_is_neither_trusted_nor_overwritten():
    FileLog("a.jsonl").append({})
    mark = Path("a.jsonl.checkpoint")
    mark.write_text(newer := mark.read_text().replace('"v":1', '"v":2'))
    for work in (FileLog("a.jsonl").verify, lambda: FileLog("a.jsonl").append({})):
        with pytest.raises(GuardError, match="newer Handrail"):
            work()
    assert mark.read_text() == newer
