"""Who may use the dashboard, and what a request without a login can do."""

import io
import json
import re
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest
from calling import attempt, code_of, guard_with
from dashboards import HOSTILE, POLICY, Client, eventually, token_for, visit

from handrail import Guard, GuardError

VIEWS = "me status approvals approvals/{} grants events runs run names diff report".split()
ACTS = "approvals/{}/decision grants/{}/revoke kill resume verify logout".split()
APPROVE = {"decision": "approve"}


@pytest.fixture
def guard():
    return Guard({**POLICY, "dashboard": {"url": "https://rail.example.com/"}})


@pytest.fixture
def served(guard):
    with guard.dashboard(port=0) as served:
        yield served


@pytest.fixture
def held(guard):
    return attempt(guard, "refund", amount=90).error.request_id


def state_of(guard):
    return guard.store.read(lambda rows: rows.scan("")), list(guard.audit.entries())


def test_without_a_login_nothing_is_shown_or_changed(guard, served, held, cli):
    key = cli("key", "create", "bot").stdout.strip()
    before = state_of(guard)
    for headers in ({}, {"Authorization": f"Bearer {key}"}, {"Authorization": "Bearer"}):
        client = Client(served.url, **headers)
        answers = [client.get(path.format(held)) for path in VIEWS]
        answers += [client.post(path.format(held), json=APPROVE) for path in ACTS]
        answers += [client.log_in(secret) for secret in (key, "", "hrl_", "sha256:")]
        assert {answer.status_code for answer in answers} == {401}
    assert state_of(guard) == before


def test_a_get_changes_nothing_even_with_a_login(guard, served, held):
    client, link = Client(served.url), served.login_link()
    client.log_in(token_for(guard))
    before = state_of(guard)
    assert {client.get(path.format(held)).status_code for path in VIEWS} == {200}
    for path in (*ACTS, "login"):
        assert client.get(path.format(held), params=APPROVE).status_code == 405
    assert "set-cookie" not in Client(served.url).get(link).headers
    assert state_of(guard) == before
    assert client.log_in(link).status_code == 200


def test_a_link_works_once_and_both_it_and_a_login_expire(served, monkeypatch):
    client, link, late = Client(served.url), served.login_link("ana"), served.login_link()
    cookie = client.log_in(link).headers["set-cookie"].lower()
    assert "httponly" in cookie and "samesite=strict" in cookie
    assert Client(served.url).log_in(link).status_code == 401
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 16 * 60)
    assert Client(served.url).log_in(late).status_code == 401
    assert client.read("me") == {"name": "ana", "can_strong": False}
    # Sent by hand, since the client would drop an expired cookie itself.
    keeper = Client(served.url, cookie=cookie.partition(";")[0], **client.headers)
    assert keeper.get("me").status_code == 200
    monkeypatch.setattr(time, "time", lambda: now + 12 * 3600 + 1)
    assert keeper.get("me").status_code == 401


def test_neither_half_of_a_login_is_enough_and_no_file_holds_one(guard, served):
    client, token, unused = Client(served.url), token_for(guard), served.login_link()
    client.log_in(token)
    ((name, cookie),), csrf = client.cookies.items(), client.headers["X-Handrail-CSRF"]
    for half in ({"Cookie": f"{name}={cookie}"}, {"X-Handrail-CSRF": csrf}):
        assert Client(served.url, **half).get("me").status_code == 401
    # Read by another process: closing a database's file here would drop SQLite's locks on it.
    files = [path for path in Path().rglob("*") if path.is_file()]
    on_disk = subprocess.run(["cat", *files], capture_output=True, check=True).stdout
    assert b"login/sha256:" in on_disk
    for secret in (cookie, csrf, token, unused.rpartition("=")[2]):
        assert secret.encode() not in on_disk


def test_logging_out_or_removing_the_approver_ends_a_login(guard, served, cli):
    token, first, second = token_for(guard), Client(served.url), Client(served.url)
    first.log_in(token), second.log_in(token)
    first.post("logout")
    assert (first.get("me").status_code, second.get("me").status_code) == (401, 200)
    cli("approvers", "remove", "ana")
    token_for(guard, "ana")
    assert second.get("me").status_code == 401


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "[::1]:8765"}, 200),
        ({"Host": "Rail.Example.com"}, 200),
        ({"Origin": "https://rail.example.com"}, 200),
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
        ({"Host": "["}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_other_hosts_and_origins_are_refused(guard, served, headers, status):
    client = Client(served.url, Authorization=f"Bearer {token_for(guard)}", **headers)
    answer = client.post("kill")
    assert answer.status_code == status
    assert code_of(attempt(guard, "get_x")) == ("KILLED" if status == 200 else "ok")
    policy = answer.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy


def test_strong_approval_needs_the_token_again(guard, served):
    path = f"approvals/{attempt(guard, 'drop_table').error.request_id}/decision"
    strong, client = token_for(guard, "bo", is_strong=True), Client(served.url)
    client.log_in(strong)
    for token in (None, token_for(guard), "hra_wrong"):
        assert client.post(path, json={**APPROVE, "token": token}).status_code == 400
    assert client.post(path, json={**APPROVE, "token": strong}).json()["decided_by"] == "bo"
    assert attempt(guard, "drop_table").ok


def test_bad_input_is_named_and_decides_nothing(guard, held):
    path = f"approvals/{held}/decision"
    with visit(guard) as client:
        for body, named in [
            ({}, "decision"),
            ({**APPROVE, "by": "someone else"}, "`by`"),
            ({**APPROVE, "edits": {"amount": "ninety"}}, "not JSON"),
            ({**APPROVE, "edits": {"amuont": "9"}}, "amuont"),
            ({**APPROVE, "scope": "tool", "minutes": 0}, "1440"),
        ]:
            answer = client.post(path, json=body)
            assert answer.status_code == 400 and named in answer.json()["cause"]
        for data in (b"\xff", b'{"decision":"\xff"}', b"[" * 100_000):
            assert client.post(path, content=data).status_code == 400
        for query in ("cursor=x", "cursor=" + "9" * 30, "days=0", "having=1=1", "q=" + "a+" * 13):
            assert client.get(f"events?{query}").status_code == 400
        assert client.get("approvals/%00").status_code == 400
    assert [request.id for request in guard.approvals()] == [held]


def test_a_link_is_never_written_to_a_file_and_to_a_pipe_only_on_first_use(guard, served):
    def said(served, out, **options):
        served.announce(out, **options)
        out.seek(0)
        return out.read()

    assert "#login=" in said(served, io.StringIO())
    with open("out.log", "w+") as file:
        assert "#login=" not in said(served, file)
        assert "#login=" in said(served, file, always_link=True)
    token_for(guard)
    with guard.dashboard(port=0) as later:
        assert "#login=" not in said(later, io.StringIO())


def test_an_agents_shell_cannot_start_a_dashboard():
    guard = guard_with({"tools": {"bash": {"capability": "shell.execute"}}})
    assert guard.explain("bash", {"command": "handrail dashboard --link"}).is_hard_denial


def test_the_command_serves_until_it_is_interrupted():
    command = [sys.executable, "-m", "handrail", "dashboard", "--port", "0"]
    # A shell starts its background jobs with interrupts ignored, and children inherit that.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=heed) as process:
        try:
            link = next(line.strip() for line in process.stdout if "#login=" in line)
            client = Client(link.partition("/#")[0])
            assert client.log_in(link).status_code == 200
            with pytest.raises(GuardError, match="another port"):
                Guard().dashboard(client.base_url.port)
            process.send_signal(signal.SIGINT)
            assert process.wait(20) == 0
        finally:
            process.kill()


def test_slack_gets_inert_text_and_a_link(provider):
    policy = {"alerts": {"slack": provider.url}, "dashboard": {"url": "https://rail.example/a/"}}
    guard = guard_with({**policy, "approval": {"tools": "*"}})
    request_id = attempt(guard, HOSTILE).error.request_id
    message = json.loads(eventually(lambda: provider.received)[0][2])
    text, link = (block["text"] for block in message["blocks"])
    assert text == {"type": "plain_text", "text": message["text"], "emoji": False}
    assert re.fullmatch(r"[ -;=?-~]+", text["text"])
    assert r"&lt;!channel&gt;*b*\x1b[2J\u202egpj\u200b\u3164\U000e0041\ufe01" in text["text"]
    assert link["text"].startswith(f"<https://rail.example/a/#/inbox?id={request_id}|")

    guard.halt()
    attempt(guard.new_session(run_id="a>|b"), "get_x")
    link = json.loads(eventually(lambda: provider.received[1:])[0][2])["blocks"][1]["text"]
    assert link["text"].startswith("<https://rail.example/a/#/run?agent=agent&amp;run=a%3E%7Cb|")
