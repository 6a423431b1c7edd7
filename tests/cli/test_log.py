import json
from pathlib import Path

import pytest
from calling import attempt

from cli.conftest import POLICY


def test_verify(cli, guard):
    assert cli("verify").exit_code == 2
    head = attempt(guard, "get_x").entry["hash"]
    assert cli("verify").stdout == f"Verified: 1 entries, head {head}\n"
    log = Path(".handrail/audit.jsonl")
    log.write_text(log.read_text().replace("get_x", "get_y"))
    result = cli("verify", log, "--json")
    assert (result.exit_code, json.loads(result.stdout)["broken_at"], cli("report").exit_code) == (
        1,
        1,
        1,
    )


def test_reading_the_log(cli, guard):
    attempt(guard.new_session(run_id="old"), "get_x")
    session = guard.new_session(run_id="new")
    attempt(session, "delete_\x1b[2J[bold]", id="\u202e7")
    attempt(session, "shell", cmd="cat ~/.ssh/id_rsa")
    assert [
        json.loads(cli("report", "--json", *flags).stdout)["calls"]
        for flags in ([], ["--all"], ["--run", "old"], ["--dry-run-only"])
    ] == [2, 3, 1, 0]
    assert [
        e["tool"]
        for e in json.loads(
            cli("logs", "--json", "--risk", "critical", "--decision", "deny").stdout
        )
    ] == ["shell"]
    for words in (
        ["report"],
        ["report", "--markdown"],
        ["diff"],
        ["logs"],
        ["inspect", 2],
        ["inspect", 2, "--json"],
    ):
        shown = cli(*words).stdout
        assert "bold" in shown and "\x1b" not in shown and "\u202e" not in shown
    assert cli("inspect", 99).exit_code == 2


def test_looking_needs_no_signing_key(cli, guard):
    request = attempt(guard, "refund").error.request_id
    Path("handrail.yaml").write_text(POLICY + "audit: {key_env: UNSET_KEY}\n")
    assert cli("status").exit_code == 0 and request in cli("approvals").stdout
    for words in (
        ["approve", request],
        ["approvals", "--revoke", "grt_x"],
        ["key", "revoke", "a"],
        ["approvers", "remove", "a"],
    ):
        assert "UNSET_KEY" in cli(*words).stderr


@pytest.mark.parametrize(
    ("change", "cause"),
    [(lambda log: log.replace(b"\n", b"\r"), "end in CR"), (lambda log: b"", "no entries")],
)
def test_a_copy_with_nothing_readable_does_not_verify(cli, guard, change, cause):
    attempt(guard, "save_x")
    Path("copy.jsonl").write_bytes(change(Path(".handrail/audit.jsonl").read_bytes()))
    result = cli("verify", "copy.jsonl")
    assert result.exit_code == 1 and cause in result.stdout


@pytest.mark.parametrize("command", ["report", "diff", "logs"])
def test_an_unknown_run_is_an_error(cli, guard, command):
    attempt(guard, "get_x")
    result = cli(command, "--run", "nosuch")
    assert result.exit_code == 2 and "no run nosuch" in result.stderr


@pytest.mark.parametrize("folder", [".", "/", ".."])
def test_verify_wants_a_file(cli, folder):
    result = cli("verify", folder)
    assert result.exit_code == 2 and "is a folder" in result.stderr


@pytest.mark.parametrize(
    "words", ["report", "report --all", "diff", "diff --all", "diff --all --json", "logs --run x"]
)
def test_an_entry_without_its_fields_is_explained(cli, guard, words):
    attempt(guard, "get_x")
    with open(".handrail/audit.jsonl", "a") as log:
        log.write('{"kind":"call","seq":9}\n{"outcome":"faked","mutation":1}\n')
    result = cli(*words.split())
    assert result.exit_code == 2 and "handrail verify" in result.stderr
