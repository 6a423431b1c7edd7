"""What a release stored opens whole. `scripts/release_fixtures.py` says how each row came to be."""

import asyncio
import json
import re
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import httpx2
import openai
import pytest
from coding_agents import verdict
from postgres import sql
from provider import completion

from handrail import Guard, GuardError, Vault

from . import programs
from .programs import ANA, ASKED, BO, CARD, CY, EVE, HIDDEN, SSN, TOKEN, call, guard_of

FIXTURES = Path(__file__).with_name("release_1")


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    """Of an empty PostgreSQL database, or None for SQLite."""
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else None


@pytest.fixture
def restore(url, monkeypatch):
    """Puts a saved state in place, and returns the facts that were noted beside it."""

    def restore(name):
        saved = FIXTURES / ("postgres" if url else "sqlite") / name
        for policy in saved.glob("*.yaml"):
            shutil.copy(policy, ".")
        if url:
            sql(url, (saved / "dump.sql").read_text())
            monkeypatch.setenv("DATABASE_URL", url)
        else:
            shutil.copytree(saved / "state", ".handrail")
            # Git does not keep modes.
            for path in (Path(".handrail"), *Path(".handrail").iterdir()):
                path.chmod(0o700 if path.is_dir() else 0o600)
        return json.loads((saved / "facts.json").read_text())

    for variable, value in programs.ENVIRONMENT.items():
        monkeypatch.setenv(variable, value)
    return restore


@pytest.fixture
def facts(restore):
    return restore("working")


@pytest.fixture
def guard(facts):
    return guard_of()


@pytest.fixture
def moments_later(facts, monkeypatch):
    """The fixtures lie in the future. Days and rate windows need the clock to be there too."""
    real, ahead = time.time, facts["written_until"] - time.time()
    monkeypatch.setattr(time, "time", lambda: real() + ahead)


@pytest.fixture
def operate(cli):
    def operate(*words):
        done = cli(*words, "--policy", "library.yaml")
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout) if "--json" in words else done.stdout

    return operate


def outcome(guard, *called):
    """The code of the refusal, or else the arguments that the tool ran with."""
    result, ran = call(guard, *called)
    if result.ok:
        (arguments,) = ran
        return arguments
    assert ran == []
    return result.error.code


def waiting(guard, request_id):
    (request,) = (request for request in guard.approvals() if request.id == request_id)
    return request


def live_rows(url):
    """Keys and values, as one run of bytes."""
    query = (
        f"SELECT key, value FROM {'handrail.' if url else ''}state WHERE expires > {time.time()}"
    )
    if url:
        rows = sql(url, query)
    else:
        with closing(sqlite3.connect(".handrail/state.db")) as database:
            rows = database.execute(query).fetchall()
    return b"\n".join(
        part.encode() if isinstance(part, str) else part for row in rows for part in row
    )


# The log and the kill switch


def test_the_log_verifies_and_goes_on(facts, guard, operate):
    before = list(guard.audit.entries())
    assert len(before) == facts["entries"]
    operate("verify")
    assert outcome(guard, "new", "get_order", {"id": 8}) == {"id": 8}
    operate("verify")
    *earlier, last = guard.audit.entries()
    assert (earlier, last["tool"]) == (before, "get_order")
    assert "create_ticket" in operate("report", "--all")
    assert "create_ticket" in operate("diff", "--run", "faked")


def test_the_kill_switch_stays_on_and_the_signed_log_goes_on(restore, operate, cli, monkeypatch):
    facts = restore("stopped")
    # The row alone must hold.
    Path(".handrail/KILL").unlink(missing_ok=True)
    operate("verify")
    guard = guard_of()
    refusal = call(guard, "signed", "get_order", {"id": 8})[0].error
    assert refusal.code == "KILLED" and "Incident 7" in refusal.cause
    operate("resume")
    assert outcome(guard, "signed", "get_order", {"id": 8}) == {"id": 8}
    operate("verify")
    assert len(list(guard.audit.entries())) == facts["entries"] + 3
    monkeypatch.setenv("AUDIT_KEY", "another-key-" + "0" * 32)
    assert cli("verify", "--policy", "library.yaml").exit_code == 1


# Counters


def test_a_runs_counters_go_on(guard):
    counters = guard.new_session(run_id="counted").counters
    assert (counters["tickets"], counters["spend_usd"]) == (2, 1.25)
    assert outcome(guard, "counted", "create_ticket", {"title": "Third"}) == {"title": "Third"}
    assert outcome(guard, "counted", "create_ticket", {"title": "Fourth"}) == "CAP_EXCEEDED"


def test_the_days_counters_go_on(moments_later, guard, operate):
    status = operate("status", "--json")
    assert (status["today"]["spend_usd"], status["today_faked"]["tickets"]) == (1.25, 1)
    outcomes = [outcome(guard, run_id, "create_ticket", {}) for run_id in "abc"]
    assert outcomes == [{}, {}, "CAP_EXCEEDED"]


def test_the_rate_window_goes_on(moments_later):
    guard = guard_of("limited.yaml")
    assert call(guard, "limited", "get_order", {"id": 8})[0].ok
    assert "minute" in call(guard, "limited", "get_order", {"id": 9})[0].error.cause


def test_the_loop_window_goes_on(guard):
    assert outcome(guard, "looping", "send_reminder", {"order": 7}) == "LOOP_DETECTED"


def test_a_cancelled_run_stays_cancelled(guard):
    assert outcome(guard, "cancelled", "get_order", {"id": 8}) == "CANCELLED"


# Approvals


def test_a_pending_call_is_listed_and_runs_once_when_approved(facts, guard, operate):
    request_id, (tool, arguments) = facts["requests"]["pending"], ASKED["pending"]
    shown = operate("inspect", request_id)
    assert CARD in shown and SSN in shown and request_id in operate("approvals")
    assert waiting(guard, request_id).arguments == arguments
    assert call(guard, "pending", tool, arguments)[0].error.request_id == request_id
    operate("approve", request_id)
    assert outcome(guard, "pending", tool, arguments) == arguments
    assert outcome(guard, "pending", tool, arguments) == "APPROVAL_REQUIRED"


def test_a_pending_call_can_be_edited_or_denied(facts, guard):
    guard.approve(facts["requests"]["pending"], by="bo", edits={"amount": 1})
    assert outcome(guard, "pending", *ASKED["pending"]) == ASKED["pending"][1] | {"amount": 1}
    guard.deny(facts["requests"]["strong"], by="bo")
    assert outcome(guard, "strong", *ASKED["strong"]) == "APPROVAL_DENIED"


def test_an_approval_runs_its_own_call_once(guard):
    tool, arguments = ASKED["approved"]
    assert outcome(guard, "another", tool, arguments) == "APPROVAL_REQUIRED"
    assert outcome(guard, "approved", tool, arguments | {"amount": 31}) == "APPROVAL_REQUIRED"
    assert outcome(guard, "approved", tool, arguments) == arguments
    assert outcome(guard, "approved", tool, arguments) == "APPROVAL_REQUIRED"


def test_edits_denials_and_used_approvals_stand(guard):
    assert outcome(guard, "edited", *ASKED["edited"]) == {"card": CARD, "amount": 90}
    assert outcome(guard, "denied", *ASKED["denied"]) == "APPROVAL_DENIED"
    assert outcome(guard, "used", *ASKED["used"]) == "APPROVAL_REQUIRED"


def test_content_approvals_stand(facts, guard):
    session = guard.new_session(run_id="content")
    assert session.scan(programs.APPROVED_TEXT).action != "approve"
    assert session.scan(programs.HELD_TEXT).action == "approve"
    guard.approve(facts["requests"]["held text"], by="bo")
    assert session.scan(programs.HELD_TEXT).text == "Bill blue heron to card [CREDIT_CARD_1]"


def test_each_grant_covers_what_it_did_and_no_more(guard, operate):
    for tool, service, is_covered in [
        ("restart_service", "web", True),
        ("restart_service", "db", False),
        ("scale_service", "db", True),
        ("scale_queue", "web", False),
        ("deploy_docs", "manual", True),
    ]:
        arguments = {"service": service}
        expected = arguments if is_covered else "APPROVAL_REQUIRED"
        assert outcome(guard, "another", tool, arguments) == expected, (tool, service)
    grants = set(re.findall(r"grt_\w+", operate("approvals", "--all")))
    assert len(grants) == 3
    for grant in grants:
        operate("approvals", "--revoke", grant)
    for scope in ("action", "tool", "capability"):
        assert outcome(guard, "later", *ASKED[scope]) == "APPROVAL_REQUIRED"


# Credentials


def test_an_approvers_token_still_gives_strong_approval(facts, guard):
    request_id = facts["requests"]["strong"]
    with pytest.raises(GuardError):
        guard.approve(request_id, by="lead")
    guard.approve(request_id, by="lead", token=facts["approver_token"])
    assert outcome(guard, "strong", *ASKED["strong"]) == ASKED["strong"][1]


def test_keys_and_the_webhook_secret_stand(facts, guard, operate):
    session = guard.new_session(key=facts["key"])
    assert session.run("get_order", {"id": 8}, lambda _: "shipped").ok
    assert session.run("delete_order", {"id": 8}, lambda _: "gone").error.code == "TOOL_DENIED"
    with pytest.raises(GuardError):
        guard.new_session(key=facts["revoked_key"])
    assert operate("key", "webhook").strip() == facts["webhook_secret"]


def test_a_browser_stays_logged_in_to_the_dashboard(facts, guard):
    with guard.dashboard(port=0) as dashboard:
        url, login = httpx2.URL(dashboard.url), facts["login"]
        headers = {
            "cookie": f"handrail_{url.port}={login['cookie']}",
            "x-handrail-csrf": login["csrf"],
        }
        page = url.join(f"/api/approvals/{facts['requests']['pending']}")
        shown = httpx2.get(page, headers=headers, trust_env=False, verify=False)
    assert CARD in shown.text


# Flow control


def test_taint_and_trust_hold(guard):
    assert outcome(guard, "tainted", "send_email", {"to": ANA}) == {"to": ANA}
    assert outcome(guard, "tainted", "send_email", {"to": CY}) == "APPROVAL_REQUIRED"
    held = call(guard, "tainted", "send_email", {"to": EVE, "subject": "Report"})[0]
    assert [origin.tool for origin in waiting(guard, held.error.request_id).origins] == [
        "read_mail"
    ]


def test_a_call_that_flow_control_held_keeps_its_origins(facts, guard):
    request_id = facts["requests"]["flow"]
    (origin,) = waiting(guard, request_id).origins
    assert (origin.value, origin.tool) == (EVE, "read_mail") and "Reports go to" in origin.excerpt
    guard.approve(request_id, by="bo")
    assert outcome(guard, "tainted", "send_email", {"to": EVE}) == {"to": EVE}


# Placeholders


def test_a_snapshot_restores_and_its_numbering_goes_on(facts):
    vault = Vault.from_json(facts["snapshot"])
    assert vault.restore("[EMAIL_2] [CREDIT_CARD_1]") == f"{BO} {CARD}"
    hidden = Guard(store="memory").scan(f"{CY} {ANA} {TOKEN}", vault=vault).text
    assert hidden == "[EMAIL_3] [EMAIL_1] [REDACTED_GITHUB_TOKEN_1]"


def test_a_runs_placeholders_restore_and_their_numbering_goes_on(guard):
    session = guard.new_session(run_id="hidden")
    assert (
        session.scan(f"{CY} {BO} {TOKEN}").text == "[EMAIL_3] [EMAIL_2] [REDACTED_GITHUB_TOKEN_1]"
    )
    restored = f"Mail {ANA} and {BO} about card {CARD}. T=[REDACTED_GITHUB_TOKEN_1]"
    assert session.restore(HIDDEN) == restored


def test_a_resumed_run_restores_arguments_and_protects_its_secret(guard):
    assert outcome(guard, "hidden", "find_customer", {"name": "[EMAIL_2]"}) == {"name": BO}
    written = {"path": "config.ini", "content": "T=[REDACTED_GITHUB_TOKEN_1]"}
    assert outcome(guard, "hidden", "write_file", written) == "INVALID_ARGUMENTS"


def go_on_with_history(provider, client, response_id, send_to):
    provider.reply = programs.response("resp_next", send_to=send_to)
    reply = client.responses.create(
        model="m", input=f"Thank {CY}", previous_response_id=response_id, tools=programs.TOOLS
    )
    assert provider.last["input"] == "Thank [EMAIL_3]"
    return json.loads(reply.output[0].arguments)


def test_history_that_the_provider_holds_keeps_its_placeholders_and_trust(guard, provider):
    client = guard.wrap(provider.client())
    for placeholder, address, is_trusted in (("[EMAIL_1]", ANA, True), ("[EMAIL_2]", EVE, False)):
        arguments = go_on_with_history(provider, client, "resp_library", placeholder)
        assert arguments == {"to": address}
        assert guard.run("send_email", arguments, lambda _: "Sent").ok == is_trusted


# Servers, the hook and frameworks


def test_the_gateway_goes_on(facts, provider, operate, cli, monkeypatch):
    monkeypatch.setenv("HANDRAIL_UPSTREAM_KEY", "dummy-key")
    other_key = re.search(r"hrk_\w+", operate("key", "create", "other"))[0]
    with programs.gateway(provider, facts["key"]) as client:
        refusal = programs.ask_gateway_for_refund(client)["error"]["handrail"]
        assert refusal["details"]["approvalIds"] == [facts["requests"]["parked"]]
        operate("approve", facts["requests"]["parked"])
        (parked,) = programs.ask_gateway_for_refund(client)["choices"][0]["message"]["tool_calls"]
        assert json.loads(parked["function"]["arguments"]) == {"order": 7}
        assert provider.received == []

        provider.reply = completion("Wrote to [EMAIL_1].")
        reply = client.chat.completions.create(
            model="m",
            messages=[{"role": "user", "content": f"And {CY}"}],
            extra_headers={"x-handrail-run": "named"},
        )
        assert provider.last["messages"][0]["content"] == "And [EMAIL_2]"
        assert reply.choices[0].message.content == f"Wrote to {ANA}."

        with pytest.raises(openai.PermissionDeniedError, match="another agent"):
            go_on_with_history(
                provider, client.copy(api_key=other_key), "resp_gateway", "[EMAIL_1]"
            )
        assert go_on_with_history(provider, client, "resp_gateway", "[EMAIL_1]") == {"to": ANA}
        with pytest.raises(
            openai.BadRequestError, match="first appeared in a result of 'read_mail'"
        ):
            go_on_with_history(provider, client, "resp_gateway", "[EMAIL_2]")


def test_the_hook_does_not_write_a_placeholder_over_its_secret(facts):
    def write(content):
        given = {"file_path": "/srv/app/config.ini", "content": content}
        return verdict(programs.hook("PreToolUse", tool_name="Write", tool_input=given))

    assert write(f"T={facts['hook_placeholder']}") == "deny"
    assert write("T=unset") != "deny"


def test_the_hook_trusts_the_same_prompt(facts):
    def fetch(address):
        given = {"url": address, "prompt": "Summarise"}
        return verdict(programs.hook("PreToolUse", tool_name="WebFetch", tool_input=given))

    assert fetch("https://docs.example.com/setup") == "pass"
    assert fetch("https://evil.example/setup") == "ask"


def written_upstream():
    journal = map(json.loads, Path("files.journal").read_text().splitlines())
    calls = [entry["params"] for entry in journal if entry.get("method") == "tools/call"]
    return [call["arguments"]["content"] for call in calls if call["name"] == "write_file"]


def write_through_proxy(client, content):
    return client.call_tool("write_file", {"path": "/srv/app/notes.txt", "content": content})


def test_the_proxy_keeps_its_pins_and_knows_earlier_conversations_placeholders(facts):
    earlier = [token for tokens in facts["proxy_placeholders"].values() for token in tokens]

    async def conversation(client):
        assert [tool.name for tool in (await client.list_tools()).tools] == [
            "read_file",
            "write_file",
        ]
        issued = (await programs.read_through_proxy(client, f"{CY} {TOKEN}")).split()
        assert set(issued).isdisjoint([*earlier, CY, TOKEN])
        for placeholder in earlier:
            assert (await write_through_proxy(client, placeholder)).is_error, placeholder
        await write_through_proxy(client, issued[0])

    programs.offer_tools(list_files="List files, and folders too.")
    programs.through_proxy(conversation, policy="proxy.yaml")
    assert written_upstream() == [CY]


def test_a_named_run_of_the_proxy_restores_its_shared_values(facts):
    address, secret = facts["proxy_placeholders"]["named"]

    async def conversation(client):
        assert (await programs.read_through_proxy(client, CY)) not in (address, CY)
        for placeholder in (secret, facts["proxy_placeholders"]["shared"][0]):
            assert (await write_through_proxy(client, placeholder)).is_error, placeholder
        await write_through_proxy(client, address)

    programs.offer_tools()
    options = ["--upstream", "files", "--run-id", "named"]
    programs.through_proxy(conversation, *options, policy="proxy-shared.yaml")
    assert written_upstream() == [BO]


def test_a_paused_pydantic_ai_run_resumes(facts, provider):
    from pydantic_ai import DeferredToolResults, ModelMessagesTypeAdapter

    refunded, provider.reply = [], completion("Refunded [EMAIL_1].")
    resumed = programs.pydantic_ai_agent(provider, refunded).run(
        message_history=ModelMessagesTypeAdapter.validate_json(facts["paused"]["pydantic_ai"]),
        deferred_tool_results=DeferredToolResults(approvals={"call_pydantic": True}),
    )
    assert asyncio.run(resumed).output == f"Refunded {ANA}."
    assert refunded == [(CARD, ANA)]


def test_a_paused_openai_agents_run_resumes(facts, provider):
    from agents import RunState

    refunded, provider.reply = [], completion("Refunded [EMAIL_1].")
    runner, agent = programs.openai_agent(provider, refunded)

    async def resume():
        state = await RunState.from_string(agent, facts["paused"]["openai_agents"])
        state.approve(*state.get_interruptions())
        return await runner.run(agent, state)

    assert asyncio.run(resume()).final_output == f"Refunded {ANA}."
    assert refunded == [(CARD, ANA)]


# What the upgrade mends


def test_nothing_private_stays_in_clear(facts, url):
    released = live_rows(url)
    unkeyed_hashes = set(re.findall(rb'"(?:args|call)_hash":"(\w+)"', released))
    assert unkeyed_hashes and CARD.encode() in released and SSN.encode() in released
    assert outcome(guard_of(), "new", "get_order", {"id": 8}) == {"id": 8}
    upgraded = live_rows(url)
    private = [CARD.encode(), SSN.encode(), EVE.encode(), *unkeyed_hashes]
    assert [value for value in private if value in upgraded] == []


def test_a_run_whose_vault_was_lost_gives_no_number_again(facts, url):
    """It hid an address as [EMAIL_1]. Only on PostgreSQL did the default policy store that."""
    session = Guard(store=url).new_session(run_id="default")
    assert re.fullmatch(r"\[EMAIL_(?!1\])\d+\]", session.scan(CY).text)
    assert session.restore("[EMAIL_1]") == (ANA if url else "[EMAIL_1]")


def test_a_run_whose_vault_was_lost_protects_its_secret(facts, url):
    written = {"path": "config.ini", "content": "T=[REDACTED_GITHUB_TOKEN_1]"}
    assert outcome(Guard(store=url), "default", "write_file", written) == "INVALID_ARGUMENTS"
