"""The report as a page and as a drafted policy, and over long logs."""

import json
import os
import pty
import shutil
import subprocess
import sys
import tracemalloc
from contextlib import suppress
from pathlib import Path

import pytest
from calling import attempt, code_of
from equipment import need
from hypothesis import given
from hypothesis import strategies as st
from samples import EMAIL

from handrail import Guard
from handrail.audit import FileLog, build_report, run_totals, verify_chain
from handrail.audit.chain import ChainCheck, Head, parse_line, seal

WATCHING = """
mode: observe
tools:
  read_file: {capability: filesystem.read}
  write_file: {capability: filesystem.write}
  shell: {capability: shell.execute}
  fetch: {capability: network.request}
  send_email: {capability: email.send}
"""
SEEN = [
    ("read_file", {"path": "notes/plan.md"}),
    *(("read_file", {"path": f"src/{number}.py"}) for number in range(130)),
    ("write_file", {"path": "out/é.txt", "content": "x"}),
    ("shell", {"cmd": "git status && ls *.py"}),
    ("fetch", {"url": "https://docs.example.com/a"}),
    ("send_email", {"to": [f"p{n}@brindlewick.org" for n in range(12)], "body": "Hello"}),
    ("get_order", {"id": 7}),
]
UNSEEN = [
    ("read_file", {"path": "notes/other.md"}),
    ("read_file", {"path": "src/deeper/1.py"}),
    ("write_file", {"path": "notes/plan.md", "content": "x"}),
    ("shell", {"cmd": "git status && git push"}),
    ("fetch", {"url": "https://other.example.com/a"}),
    ("get_invoice", {"id": 7}),
]


def outcomes(guard, calls):
    session = guard.new_session()
    return [code_of(attempt(session, tool, **arguments)) for tool, arguments in calls]


def drafted(cli, policy, calls):
    if policy:
        Path("handrail.yaml").write_text(policy)
    outcomes(Guard(policy and "handrail.yaml"), calls)
    result = cli("report", "--suggest")
    assert result.exit_code == 0, result.output
    Path("draft.yaml").write_text(result.stdout)
    return Guard("draft.yaml", store="memory")


@pytest.mark.parametrize(
    "policy",
    [
        WATCHING,
        WATCHING
        + "defaults: {effect: allow}\nlimits: {max_calls_per_minute: 200, max_recipients_per_action: 20}",
    ],
)
def test_a_draft_allows_what_was_seen_and_denies_the_rest(cli, policy):
    draft = drafted(cli, policy, SEEN)
    assert set(outcomes(draft, SEEN)) == {"ok"}
    assert set(outcomes(draft, UNSEEN)) == {"TOOL_DENIED"}
    mails = [("send_email", {"to": EMAIL, "body": str(number)}) for number in range(3)]
    assert outcomes(draft, mails) == ["ok", "ok", "CAP_EXCEEDED"]


def test_a_draft_from_the_recommended_policy_still_redacts(cli):
    draft = drafted(cli, None, [("get_order", {})])
    assert outcomes(draft, [("get_order", {}), ("get_other", {})]) == ["ok", "TOOL_DENIED"]
    assert draft.scan(EMAIL).text == "[EMAIL_1]"


def test_a_draft_keeps_what_only_the_default_allowed(cli):
    tools = WATCHING.replace("mode: observe", "")
    rules = "rules: [{capability: network.request, domains: [a.example.com], effect: allow}]"
    calls = [("fetch", {"url": f"https://{name}.example.com"}) for name in "abc"]
    draft = drafted(cli, f"{tools}defaults: {{effect: allow}}\n{rules}", calls[:2])
    assert outcomes(draft, calls) == ["ok", "ok", "TOOL_DENIED"]


def test_a_draft_is_no_looser_than_its_policy(cli):
    policy = """
caps: {per_run: {tool_calls: 4}}
rules:
  - {tools: [refund], args: {amount: {max: 50}}, effect: allow}
  - {tools: [get_order], args: {id: {equals: 0}}, effect: deny}
  - {tools: ["get_*"], effect: allow}
  - {tools: ["*"], effect: ask}
"""
    calls = [("refund", {"amount": 5}), ("refund", {"amount": 99}), ("get_order", {"id": 1})]
    calls += [("get_order", {"id": 0}), ("get_order", {"id": 2}), ("delete_a", {})]
    draft = drafted(cli, policy, calls)
    assert outcomes(draft, calls) == [
        "ok",
        "APPROVAL_REQUIRED",
        "ok",
        "TOOL_DENIED",
        "ok",
        "TOOL_DENIED",
    ]
    assert draft.policy.caps.per_run["tool_calls"] == 4


def test_what_the_log_cannot_name_is_never_allowed_wholesale(cli):
    calls = [
        ("*", {}),
        ("a\x1b[2J\nmode: observe", {}),
        ("read_file", {"path": "${HOME}"}),
        ("read_file", {"path": "a/**"}),
        ("read_file", {"path": f"mail/{EMAIL}"}),
        ("write_file", {"path": "big", "content": "word " * 20_000}),
    ]
    draft = drafted(cli, WATCHING, calls)
    assert outcomes(draft, calls) == [
        "TOOL_DENIED",
        "ok",
        "APPROVAL_REQUIRED",
        "ok",
        *["APPROVAL_REQUIRED"] * 2,
    ]
    assert outcomes(draft, [("read_file", {"path": "a/b/c"})]) == ["APPROVAL_REQUIRED"]
    assert "\x1b" not in Path("draft.yaml").read_text()


def test_nothing_is_drafted_from_no_calls_or_a_broken_log(cli):
    attempt(Guard({"deny": ["*"]}), "get_a")
    assert "No tool call ran" in cli("report", "--suggest").stderr
    attempt(Guard({}), "get_a")
    log = Path(".handrail/audit.jsonl")
    log.write_text(log.read_text().replace("get_a", "get_b"))
    result = cli("report", "--suggest")
    assert (result.exit_code, result.stdout) == (1, "")


def test_the_page_shows_markup_as_text_in_light_and_dark(cli):
    need(chromium := shutil.which("chromium"), "Chromium is not installed")
    from playwright.sync_api import sync_playwright

    name = "</td><img src=x onerror=alert(1)>é\x1b[31m\u202e"
    attempt(Guard({"deny": ["*"]}).new_session(run_id="<b>r</b>"), name, note="<script>a</script>")
    Path("report.html").write_text(cli("report", "--html").stdout, encoding="ascii")
    with sync_playwright() as playwright:
        page, colours = playwright.chromium.launch(executable_path=chromium).new_page(), set()
        page.goto(Path("report.html").absolute().as_uri())
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        text = page.inner_text("body")
        assert len(colours) == 2 and page.locator("img, script, b, link, a").count() == 0
    assert r"</td><img src=x onerror=alert(1)>é\x1b[31m\u202e" in text
    assert "<script>a</script>" in text and "<b>r</b>" in text


def spends(runs):
    return ({"kind": "spend", "outcome": "ok", "run_id": run, "usd": 0.25} for run in runs)


def test_a_report_on_many_runs_is_exact_in_flat_memory(monkeypatch):
    monkeypatch.setattr(run_totals, "_IN_MEMORY", 100)
    tracemalloc.start()
    report = build_report(spends(f"run{number % 5000}" for number in range(10_001)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert report["run_count"] == 5000 and peak < 400_000
    latest = [(run, totals["usd"]) for run, totals in report["runs"].items()][-2:]
    assert latest == [("run4999", 0.5), ("run0", 0.75)]


def test_a_long_log_gets_a_progress_bar_on_a_terminal_only(cli):
    log = FileLog(".handrail/audit.jsonl")
    for entry in spends("r" * 1000):
        log.append(entry | {"padding": "x" * 3000})
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "handrail", "report", "--json"]
    child = subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert json.loads(child.communicate()[0])["chain"]["entries"] == 1000
    assert b"Verifying" in shown and b"Reading" in shown and cli("verify").stderr == ""


@given(st.sampled_from([None, b"k"]), st.sampled_from([None, b"k"]), st.data())
def test_checking_a_line_agrees_with_checking_its_entry(signed_with, checked_with, data):
    line = bytearray(
        seal({"args": {"a": 1, "prev_hash": "é"}, "kind": "call"}, Head(), signed_with)
    )
    at = data.draw(st.integers(0, len(line)))
    line[at : at + data.draw(st.integers(0, 1))] = data.draw(
        st.sampled_from([b"", b" ", b"0", b'"', b"}"])
    )
    check = ChainCheck(checked_with)
    check.add_line(bytes(line))
    assert check.result() == verify_chain([parse_line(bytes(line))], checked_with)
