import json
import logging
import os
import threading
from pathlib import Path

import pytest
import rfc8785
from calling import attempt, guard_with
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import EMAIL, KEY

from handrail import Guard, PolicyError
from handrail.audit import (
    FileLog,
    HttpExporter,
    LoggingExporter,
    build_report,
    canonical,
    entry_hash,
    render_mutation_diff,
    render_report_markdown,
    verify_audit_file,
    verify_chain,
)

LOG = Path("audit.jsonl")
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**53) + 1, 2**53 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=4)
    ),
    max_leaves=10,
)


def write(count=5, **options):
    log = FileLog(LOG, **options)
    for number in range(count):
        log.append({"n": number})
    return LOG.read_bytes().splitlines(keepends=True)


@settings(max_examples=600)
@given(VALUES)
def test_the_canonical_form_is_rfc_8785(value):
    assert canonical(value) == rfc8785.dumps(value)


def test_the_check_value_and_the_edges_of_the_number_format():
    assert (
        entry_hash("0" * 64, {"run_id": "r", "seq": 1, "tool": "t"})
        == "3b8c04890f54e78c01c9f7dabab9bf87e793dedc0ea81d0d3c249f315b844487"
    )
    edges = [1e21, 1e20, 1e-6, 1.5e-7, -0.0, 123456789012345680000.0, {"\ue000": 1, "😀": 2}]
    assert canonical(edges) == rfc8785.dumps(edges)


@pytest.mark.parametrize(
    ("tamper", "broken_at", "reason"),
    [
        (lambda lines: [*lines[:2], lines[2].replace(b'"n":2', b'"n":7'), *lines[3:]], 3, "hash"),
        (lambda lines: lines[:1] + lines[2:], 2, "missing"),
        (lambda lines: lines[1:], 1, "missing"),
        (lambda lines: [lines[0], lines[2], lines[1], *lines[3:]], 2, "out of order"),
        (lambda lines: lines[:3], 4, "ends early"),
        (lambda lines: [], 1, "ends early"),
        (lambda lines: [*lines[:4], lines[4][:20]], 5, "ends early"),
        (lambda lines: [lines[0], b"junk\n", *lines[1:]], 2, "not a JSON entry"),
    ],
)
def test_tampering_shows_and_later_entries_do_not_hide_it(tamper, broken_at, reason):
    LOG.write_bytes(b"".join(tamper(write())))
    result = verify_audit_file(LOG)
    assert (result.ok, result.broken_at) == (False, broken_at) and reason in result.reason
    write(9)
    assert verify_audit_file(LOG).broken_at == broken_at


def test_a_missing_checkpoint_is_reported():
    write()
    os.remove("audit.jsonl.checkpoint")
    result = verify_audit_file(LOG)
    assert result.ok and "no checkpoint" in result.warnings[0]


def test_a_log_that_went_through_an_editor_still_verifies_and_grows():
    LOG.write_bytes(b"\xef\xbb\xbf" + b"\r\n\r\n".join(line.strip() for line in write()))
    assert verify_audit_file(LOG).ok
    write(1)
    assert (verify_audit_file(LOG).ok, verify_audit_file(LOG).entries) == (True, 6)


def test_a_torn_last_line_is_recorded_and_the_chain_goes_on():
    LOG.write_bytes(b"".join(write()) + b'{"n":5,"se')
    assert "unfinished" in verify_audit_file(LOG).warnings[0]
    assert json.loads(write(1)[5])["kind"] == "torn_line"
    assert (verify_audit_file(LOG).entries, verify_audit_file(LOG).warnings) == (7, [])


def test_a_signature_stops_a_rewritten_chain_or_checkpoint():
    lines = write(key=b"k")
    assert [verify_audit_file(LOG, key).ok for key in ("k", "other")] == [True, False]
    assert "no key was given" in verify_audit_file(LOG).warnings[0]
    last = json.loads(lines[3])
    LOG.write_bytes(b"".join(lines[:4]))
    Path("audit.jsonl.checkpoint").write_text(
        json.dumps({"entries": 4, "hash": last["hash"], "signature": last["signature"]})
    )
    assert not verify_audit_file(LOG, "k").ok
    with pytest.raises(PolicyError, match="NO_SUCH_KEY"):
        Guard({"audit": {"key_env": "NO_SUCH_KEY"}})


def test_writers_rotate_and_continue_one_chain():
    logs = [FileLog(LOG, max_bytes=600) for _ in range(2)]
    for number in range(30):
        logs[number % 2].append({"n": number})
    assert verify_audit_file(LOG).entries == 30
    os.remove("audit.000002.jsonl")
    assert not verify_audit_file(LOG).ok


def test_a_mutation_is_on_disk_before_it_runs_and_the_rest_soon_after(monkeypatch):
    guard, synced, later = Guard({}), [], threading.Event()
    attempt(guard, "save_first")

    def note(descriptor):
        synced.append(list(guard.audit.entries())[-1])
        if "outcome" in synced[-1] and synced[-1]["tool"] == "save_x":
            later.set()

    monkeypatch.setattr("handrail.audit.log._sync", note)
    assert guard.run("save_x", {}, lambda args: synced[-1]["stage"]).value == "executing"
    assert later.wait(10)


def test_what_an_entry_holds():
    guard = Guard({"audit": {"include_results": True, "max_chars": 120}})
    arguments = {"to": EMAIL, "Authorization": "abc", "big": 2**70, "half": 0.5}
    entry = attempt(
        guard.new_session("a", "r1"), "save_x", returns={"text": f"\ud800{KEY} " * 9}, **arguments
    ).entry
    assert entry["args"] == {
        "to": "[REDACTED_EMAIL]",
        "Authorization": "[REDACTED_SECRET]",
        "big": str(2**70),
        "half": 0.5,
    }
    assert (entry["result"]["_truncated"], len(entry["result"]["preview"])) == (True, 120)
    assert (entry["seq"], entry["v"], entry["policy_hash"]) == (2, 1, guard.policy.hash)
    assert list(guard.audit.entries())[-1] == entry and KEY not in json.dumps(entry)
    assert verify_chain(guard.audit.entries()).ok


def test_exporters_follow_the_write_and_count_what_they_drop(provider, caplog):
    exporters = [HttpExporter(provider.url), LoggingExporter()]
    guard = guard_with(exporters=exporters)
    with caplog.at_level(logging.INFO, "handrail.audit"):
        for provider.status in (200, 500):
            entry = attempt(guard, "get_x").entry
            for exporter in exporters:
                exporter.flush(10)
    assert provider.last == entry and entry["hash"] in caplog.text
    assert [exporter.dropped for exporter in exporters] == [1, 0]


def test_the_report_and_the_diff_come_from_the_log_alone():
    guard = guard_with(
        {"deny": "drop_*", "dry_run": {"tools": ["pay*", "delete_*"]}, "spend": {"default_usd": 2}}
    )
    for name in ("get_x", "send_x", "pay_x", "delete_x", "drop_<b>|\x1b"):
        attempt(guard, name, id=7)
    attempt(guard.new_session(), "save_x")
    entries = list(guard.audit.entries())[:-1]
    report = build_report(entries, verify_chain(entries))
    assert report["by_outcome"] == {"ok": 2, "faked": 2, "blocked": 1, "interrupted": 1}
    assert (report["would_have"]["deletes"], report["would_have"]["usd"]) == (1, 2)
    assert report["actual"] == {"writes": 1, "deletes": 0, "sends": 1, "usd": 0}
    assert report["refusals"]["drop_<b>|\x1b"]["examples"] == [{"id": 7}]
    markdown = render_report_markdown(report)
    assert r"drop\_\<b\>\|" in markdown and "\x1b" not in markdown
    diff = render_mutation_diff(entries).splitlines()
    assert [line.partition(" (#")[0] for line in diff[:4:2]] == [
        "$ spend pay_x id=7 $2.00",
        "- delete delete_x id=7",
    ]
    assert diff[-1] == "2 faked: 1 spend, 1 delete; $2.00"


@pytest.mark.parametrize("checkpoint", [None, "", "junk", "forged"])
@pytest.mark.parametrize("is_live", [False, True])
def test_a_lost_checkpoint_stays_visible_in_a_signed_log(checkpoint, is_live):
    log, mark = FileLog(LOG, b"k"), Path("audit.jsonl.checkpoint")
    for number in range(4):
        log.append({"n": number})
    kept = LOG.read_bytes().splitlines(keepends=True)[:2]
    LOG.write_bytes(b"".join(kept))
    if checkpoint is None:
        mark.unlink()
    else:
        forged = json.dumps({"entries": 2, "hash": json.loads(kept[1])["hash"]})
        mark.write_text(forged if checkpoint == "forged" else checkpoint)
    assert not verify_audit_file(LOG, "k").ok
    (log if is_live else FileLog(LOG, b"k")).append({"n": 9})
    result = verify_audit_file(LOG, "k")
    assert (result.ok, result.broken_at) == (False, 3) and "checkpoint" in result.reason


def test_a_lost_checkpoint_stays_a_warning_in_an_unsigned_log():
    write()
    os.remove("audit.jsonl.checkpoint")
    write(1)
    result = verify_audit_file(LOG)
    assert result.ok and "at entry 6" in result.warnings[0]


@pytest.mark.parametrize("survived", range(4))
def test_dying_before_any_checkpoint_write_is_no_alarm(monkeypatch, survived):
    writes = [os.pwrite] * survived
    with monkeypatch.context() as patch, pytest.raises(IndexError):
        patch.setattr(os, "pwrite", lambda *args: writes.pop()(*args))
        write(key=b"k", max_bytes=400)
    assert not survived or verify_audit_file(LOG, "k").ok
    write(1, key=b"k")
    result = verify_audit_file(LOG, "k")
    assert (result.ok, result.entries, result.warnings) == (True, survived + 1, [])


def test_logging_a_result_does_not_use_up_a_generator():
    guard = guard_with({"audit": {"include_results": True}})
    result = guard.run("get_rows", {}, lambda _: {"rows": (n for n in range(3))})
    assert list(result.value["rows"]) == [0, 1, 2] and "rows" in result.entry["result"]
