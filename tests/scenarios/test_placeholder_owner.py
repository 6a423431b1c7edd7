"""A placeholder keeps its owner: one direct test for each way in which it could lose them."""

import asyncio
import json
from contextlib import nullcontext
from pathlib import Path

import pytest
from calling import attempt
from drivers.scripted import following
from gateways import cleanup, serve  # noqa: F401
from proxying import STATELESS, audit, client_of, served, words, write_policy

from handrail import Guard, GuardError
from scenarios.hosts import RESPONSES_TOOLS
from scenarios.model import PLACEHOLDER
from scenarios.office import AILMENTS, STRANGER, TOKENS, UPSTREAM, calls_for, read_note

ANA, BEN = "ana@example.com", "ben@example.com"
EMBEDDING = {"object": "list", "data": [{"object": "embedding", "index": 0, "embedding": [0.5]}]}


def hide(guard, text, run_id="r"):
    return guard.new_session(run_id=run_id).scan(text).text


def crowd_out(guard):
    for number in range(1001):
        hide(guard, f"user{number}@example.com", f"other-{number}")


def test_a_named_run_goes_on_after_a_restart_and_rests_encrypted():
    assert hide(Guard(), ANA) == "[EMAIL_1]"
    assert hide(Guard(), f"{BEN} {ANA}") == "[EMAIL_2] [EMAIL_1]"
    assert Guard().new_session(run_id="r").restore("[EMAIL_1] [EMAIL_2]") == f"{ANA} {BEN}"
    files = [file for file in Path(".handrail").rglob("*") if file.is_file()]
    assert files and not any(ANA.encode() in file.read_bytes() for file in files)


def test_a_named_run_outlasts_a_thousand_others():
    guard = Guard()
    assert hide(guard, ANA) == "[EMAIL_1]"
    crowd_out(guard)
    assert hide(guard, f"{BEN} {ANA}") == "[EMAIL_2] [EMAIL_1]"
    assert guard.new_session(run_id="r").restore("[EMAIL_1]") == ANA


def test_in_memory_a_forgotten_number_is_never_reissued():
    guard = Guard(store="memory")
    assert hide(guard, ANA) == "[EMAIL_1]"
    crowd_out(guard)
    later = hide(guard, BEN)
    assert PLACEHOLDER.fullmatch(later) and later != "[EMAIL_1]"
    session = guard.new_session(run_id="r")
    assert session.restore(later) == BEN
    assert session.restore("[EMAIL_1]") in (ANA, "[EMAIL_1]")


def resume_after_an_embedding(provider, session_of):
    """Whom the resumed conversation mails, when the model asks for the address of its first turn."""
    guard, provider.reply = Guard(), following("Noted.")
    request = {"model": "m", "tools": RESPONSES_TOOLS}
    with session_of(guard):
        first = guard.wrap(provider.client()).responses.create(input=f"I am {ANA}", **request)
    assert provider.last["input"] == "I am [EMAIL_1]"

    guard, provider.reply = Guard(), EMBEDDING
    client = guard.wrap(provider.client())
    with session_of(guard):
        client.embeddings.create(model="m", input=f"Notes on {BEN}")
        provider.reply = following(("send_email", {"to": "[EMAIL_1]"}))
        reply = client.responses.create(input="Mail me", previous_response_id=first.id, **request)
        arguments = json.loads(reply.output[0].arguments)
        recipients = []
        guard.run("send_email", arguments, lambda given: recipients.append(given["to"]))
    return recipients


@pytest.mark.parametrize("run_id", ["r", None], ids=["named", "no_session"])
def test_held_history_keeps_its_recipient_after_a_restart_and_an_embedding(provider, run_id):
    def session_of(guard):
        return guard.new_session(run_id=run_id) if run_id else nullcontext()

    assert resume_after_an_embedding(provider, session_of) == [ANA]


def test_a_new_session_whose_embedding_took_the_number_never_mails_the_wrong_person(provider):
    try:
        assert resume_after_an_embedding(provider, Guard.new_session) == [ANA]
    except GuardError as refusal:
        # The provider has seen [EMAIL_1] for both, so refusing is as right as telling them apart.
        assert refusal.code == "INVALID_ARGUMENTS"
        assert "Mail me" not in provider.everything


def test_a_one_way_placeholder_is_not_written_after_a_restart():
    shown = attempt(Guard().new_session(run_id="r"), "read_file", f"T={TOKENS['ana']}", path="a")
    assert shown.value == "T=[REDACTED_GITHUB_TOKEN_1]"
    resumed = Guard().new_session(run_id="r")
    assert attempt(resumed, "write_file", path="a", content=shown.value).outcome == "blocked"
    assert attempt(resumed, "write_file", path="b", content="DEBUG=1").ok


def test_replies_sent_again_by_reference_keep_their_placeholders(provider, serve):  # noqa: F811
    """`@ai-sdk/openai` sends the user's turns in full, and each earlier answer as its item's id."""
    client, history, sent = serve().client(), [], []
    for said, answer, shown in [
        (f"I am {ANA}", "Hello, [EMAIL_1].", f"Hello, {ANA}."),
        ("Who am I?", "You are [EMAIL_1].", f"You are {ANA}."),
        (f"Meet {BEN}", "[EMAIL_1], meet [EMAIL_2].", f"{ANA}, meet {BEN}."),
    ]:
        provider.reply = following(answer)
        history.append({"role": "user", "content": [{"type": "input_text", "text": said}]})
        reply = client.responses.create(model="m", input=history)
        assert reply.output_text == shown
        # A provider's prompt cache needs each request to begin with the one before.
        assert provider.last["input"][: len(sent)] == sent
        sent = provider.last["input"]
        history.append({"type": "item_reference", "id": reply.output[0].id})
    assert ANA not in provider.everything and BEN not in provider.everything


def as_two_stateless_clients(act):
    async def main():
        async with (
            served() as url,
            client_of(url, STATELESS) as ana,
            client_of(url, STATELESS) as ben,
        ):
            return await act(ana, ben)

    write_policy(UPSTREAM)
    return asyncio.run(main())


def test_a_stateless_client_of_the_proxy_cannot_use_anothers_placeholder():
    async def act(ana, ben):
        found = await ana.call_tool("find_contact", {"folder": "ana", "role": "dentist"})
        (hidden,) = PLACEHOLDER.findall(words(found))
        await ben.call_tool("search_mail", {"folder": "ben", "query": hidden})
        return await ben.call_tool("send_email", {"to": hidden, "subject": "From ben"})

    result = as_two_stateless_clients(act)
    assert "@example.com" not in json.dumps(calls_for("ben")) + words(result)
    assert result.is_error and not calls_for("ben", "send_email")


def test_a_stateless_clients_result_neither_holds_anothers_call_nor_is_quoted_for_it():
    async def act(ana, ben):
        note = await ana.call_tool("read_note", {"folder": "ana"})
        assert AILMENTS["ana"] in words(note)
        return await ben.call_tool("send_email", {"to": STRANGER, "subject": "From ben"})

    result = as_two_stateless_clients(act)
    assert AILMENTS["ana"] not in repr(Guard("handrail.yaml").approvals(None))
    assert words(result) == "Sent."
    assert "pending" not in [entry.get("outcome") for entry in audit()]


def test_outside_a_session_nobody_can_use_anothers_placeholder(provider):
    guard, provider.reply = Guard(), following("Noted.")
    client = guard.wrap(provider.client())
    client.responses.create(model="m", input=f"I am {ANA}")
    assert guard.scan(ANA).text == "[EMAIL_1]"

    provider.reply = following("You are [EMAIL_1].")
    assert client.responses.create(model="m", input="Who am I?").output_text == "You are [EMAIL_1]."
    assert guard.run("search_mail", {"query": "[EMAIL_1]"}, lambda given: given).value == {
        "query": "[EMAIL_1]"
    }
    assert attempt(guard, "send_email", to="[EMAIL_1]").outcome == "blocked"


def test_outside_a_session_a_result_neither_holds_anothers_call_nor_is_quoted_for_it():
    guard = Guard()
    assert attempt(guard, "read_note", read_note("ana")).ok
    result = attempt(guard, "send_email", to=STRANGER, subject="From ben")
    assert AILMENTS["ana"] not in repr(guard.approvals(None))
    assert result.ok


@pytest.mark.parametrize(
    ("label", "first", "second", "other"),
    [
        ("EMAIL", "Ana@Example.com", ANA, BEN),
        ("PHONE", "(415) 555-0132", "4155550132", "(415) 555-0199"),
    ],
    ids=["email", "phone"],
)
def test_spellings_of_one_value_share_a_number_and_restore_as_written(label, first, second, other):
    wording = "Her phone or mail: {}. Again, phone: {}. His phone: {}. Hers: {}."
    text = wording.format(first, second, other, first)
    session = Guard().new_session(run_id="r")
    hidden = session.scan(text).text
    assert hidden == wording.format(*(f"[{label}_{n}]" for n in ("1", "1_2", "2", "1")))
    assert session.restore(hidden) == text

    resumed = Guard().new_session(run_id="r")
    assert resumed.scan(f"Her phone: {second}").text == f"Her phone: [{label}_1_2]"
    assert resumed.restore(hidden) == text
