import json
from pathlib import Path

import pytest
from calling import attempt, code_of
from provider import streamed

from handrail import Guard
from handrail.tooling.demo.scripted_model import next_message

POLICY = """
caps: {per_day: {writes: 9}}
dry_run: {tools: ["delete_*"]}
tools: {shell: {capability: shell.execute}}
rules:
  - {tools: [refund], effect: ask}
  - {tools: ["*"], effect: allow}
"""


@pytest.fixture
def guard():
    Path("handrail.yaml").write_text(POLICY)
    return Guard("handrail.yaml")


def test_the_demo(cli, tmp_path):
    result = cli("demo")
    assert result.exit_code == 0
    expected = (
        "scripted",
        "[EMAIL_1]",
        "ana.souza@example.com",
        "withheld",
        "Flow control held the call",
        "blocked",
        "faked",
        "halted",
        "The cap on emails",
        "Approved by",
        "verified",
        "broken",
    )
    assert [word for word in expected if word not in result.stdout] == []
    assert "collector" not in result.stdout and list(tmp_path.iterdir()) == []


def test_the_demo_on_another_model_sends_it_nothing_personal(cli, provider):
    def reply(body):
        message = next_message(body["messages"])
        return streamed(message.get("content") or "", message.get("tool_calls", ()))

    provider.reply = reply
    result = cli("demo", "--base-url", provider.url, "--model", "mine")
    assert (result.exit_code, provider.last["model"], "scripted" in result.stdout) == (
        0,
        "mine",
        False,
    )
    assert not any(
        text in provider.everything
        for text in ("ana.souza", "4111", "538-41", "Plum7", "collector")
    )
    provider.status, provider.reply = 404, {}
    assert "--base-url" in cli("demo", "--base-url", provider.url, "--model", "mine").stderr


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


def test_kill_status_and_resume(cli, guard, tmp_path):
    assert json.loads(cli("status", "--json").stdout)["killed"] is None
    assert not (tmp_path / ".handrail").exists()
    attempt(guard.new_session("a/b", "r/1"), "save_x")
    cli("kill", "bad", "deploy")
    assert attempt(guard, "get_x").error.details["reason"] == "bad deploy"
    status = json.loads(cli("status", "--json", "--run", "r/1").stdout)
    assert (status["today"]["writes"], status["runs"][0]["agent"]) == (1, "a/b")
    assert "bad deploy" in cli("status", "--all").stdout
    cli("resume")
    assert attempt(guard, "get_x").ok


def test_approving_editing_and_denying(cli, guard):
    first, second = (attempt(guard, "refund", amount=n).error.request_id for n in (900, 800))
    assert first in cli("approvals").stdout and "900" in cli("inspect", first).stdout
    assert cli("approve", first, "--set", "amount=90", "--by", "ana").exit_code == 0
    cli("deny", second, "--note", "No")
    assert attempt(guard, "refund", amount=900).entry["args"] == {"amount": 90}
    assert code_of(attempt(guard, "refund", amount=800)) == "APPROVAL_DENIED"
    assert [
        r["status"] for r in json.loads(cli("approvals", "--all", "--json").stdout)["requests"]
    ] == ["consumed", "denied"]
    assert [cli("approve", name).exit_code for name in (first, "apr_absent")] == [2, 2]


@pytest.mark.parametrize("flags", [[], ["--keep-grants"]])
def test_removing_an_approver_revokes_their_grants(cli, guard, flags):
    token = cli("approvers", "add", "bo", "--strong").stdout
    cli(
        "approve",
        attempt(guard, "shell", cmd="sudo ls").error.request_id,
        "--scope",
        "tool",
        stdin=token,
    )
    assert attempt(guard, "shell", cmd="sudo id").ok and "grt_" in cli("approvals", "--all").stdout
    assert json.loads(cli("approvers", "list", "--json").stdout) == [
        {"name": "bo", "can_strong": True}
    ]
    cli("approvers", "remove", "bo", *flags)
    assert attempt(guard, "shell", cmd="sudo who").ok == bool(flags)


def test_keys(cli, guard):
    key = cli("key", "create", "bot", "--allow", "get_*,save_*", "--writes", 1).stdout.strip()
    session = guard.new_session(key=key)
    assert [code_of(attempt(session, name)) for name in ("save_a", "save_b", "send_c")] == [
        "ok",
        "CAP_EXCEEDED",
        "TOOL_DENIED",
    ]
    assert len(key) == 44 and all(
        key.encode() not in path.read_bytes() for path in Path(".handrail").iterdir()
    )
    cli("key", "revoke", "bot")
    assert not attempt(session, "get_x").ok and "revoked" in cli("key", "list").stdout
    assert cli("key", "webhook").stdout == cli("key", "webhook").stdout


def test_writing_and_trying_a_policy(cli, tmp_path):
    Path("p.yaml").write_text(cli("starter", "coding").stdout)
    assert json.loads(cli("check-policy", "p.yaml", "--json").stdout)["unmatched_calls"] == "allow"
    lines = "git status", "git push --force", "cat .env"
    assert [
        cli("explain", "p.yaml", "shell.execute", "--arg", f"cmd={line}").exit_code
        for line in lines
    ] == [0, 3, 1]
    assert (
        "Rule 2"
        in cli("explain", "--policy", "p.yaml", "filesystem.write", "--arg", "path=a").stdout
    )
    assert json.loads(cli("schema").stdout)["additionalProperties"] is False
    Path("p.yaml").write_text("mod: enforce\n")
    result = cli("check-policy", "p.yaml")
    assert (
        result.exit_code,
        "line 1: mod: unknown key. Did you mean 'mode'?" in result.stderr,
    ) == (1, True)
    assert not (tmp_path / ".handrail").exists()


@pytest.mark.parametrize("place", ["", "state:\n\n  dir: own\n", "kill: {file: STOP}\n"])
@pytest.mark.parametrize(
    "trouble",
    [
        "audit: {key_env: UNSET_KEY}\n",
        "upstreams: [{name: a, url: 'https://a.example', auth: '${UNSET_TOKEN}'}]\n",
        "mod: enforce\n",
        "deny: [unclosed\n",
    ],
)
def test_kill_needs_only_the_place_of_its_file(cli, place, trouble):
    file = Path("conf/p.yaml")
    file.parent.mkdir()
    file.write_text(f"mode: enforce\n{place}")
    running = Guard(file)
    file.write_text(trouble + place)
    result = cli("kill", "--policy", file)
    assert result.exit_code == 0 and "not in the audit log" in result.stderr
    assert code_of(attempt(running, "get_x")) == "KILLED"


@pytest.mark.parametrize(
    "text", ["state: {dir: '${UNSET_DIR}'}\n", "state: {dir: own\n", '{"state": {"dir": "own"']
)
def test_kill_does_not_guess_the_place_of_its_file(cli, text):
    Path("handrail.yaml").write_text(text)
    result = cli("kill")
    assert (result.exit_code, result.stdout) == (2, "")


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
