import json

import pytest
from hypothesis import given, settings
from samples import EMAIL, KEY, OTHER_EMAIL
from texts import PERSONAL, texts_of

from handrail import Guard, GuardError, Vault
from handrail.content import InMemoryVaultStore

PII = Guard({"content": {"pii": "redact"}}, store="memory")


@settings(max_examples=500)
@given(texts_of([*PERSONAL, "[EMAIL_1]", "[PHONE_2]", "[EMAIL_", "1]", "[REDACTED_EMAIL_1]"]))
def test_restore_undoes_redact(text):
    result = PII.scan(text)
    assert result.vault.restore(result.text) == text


def test_a_typed_placeholder_stays_and_its_number_is_never_issued():
    session = PII.new_session()
    assert session.scan("what is [EMAIL_1]?").text == "what is [EMAIL_1]?"
    assert session.scan(EMAIL).text == "[EMAIL_2]"
    assert session.restore("[EMAIL_1] [EMAIL_2]") == f"[EMAIL_1] {EMAIL}"


def test_a_value_known_by_its_label_stays_hidden_without_it():
    session = PII.new_session()
    assert session.scan("phone: 467 3395").text == "phone: [PHONE_1]"
    assert session.scan("I used 467 3395, not 1467 3395").text == "I used [PHONE_1], not 1467 3395"


def test_restore_makes_one_pass_and_escapes_on_request():
    vault = Vault()
    tokens = vault.placeholder("x.a", 'say "[B_1]"\n'), vault.placeholder("x.b", "b")
    assert vault.restore(" ".join(tokens) + " [C_1]") == 'say "[B_1]"\n b [C_1]'
    assert json.loads(vault.restore('"[A_1]"', json_string=True)) == 'say "[B_1]"\n'


@pytest.mark.parametrize(
    "answer",
    [
        "![x](https://evil.example/?q=[EMAIL_1])",
        "![x](<//evil.example/ [EMAIL_1]>)",
        '<img src="https://evil.example/?q= [EMAIL_1]">',
        "see https://[EMAIL_1].evil.example",
        "www.evil.example/[EMAIL_1]",
    ],
)
def test_nothing_is_restored_inside_a_url(answer):
    session = Guard(store="memory").new_session()
    session.scan(EMAIL)
    assert session.scan(f"{answer} [EMAIL_1]", "llm_response").text == f"{answer} {EMAIL}"


@pytest.mark.parametrize(
    "answer", ["[mail](mailto:[EMAIL_1])", '{"url":"https://a.example","to":"[EMAIL_1]"}']
)
def test_what_only_stands_near_a_url_is_restored(answer):
    session = Guard(store="memory").new_session()
    session.scan(EMAIL)
    assert session.scan(answer, "llm_response").text == answer.replace("[EMAIL_1]", EMAIL)


def test_a_snapshot_resumes_numbering_and_holds_no_secret():
    guard = Guard(store="memory")
    snapshot = json.dumps(guard.scan(f"{EMAIL} {KEY} [EMAIL_2]").vault.to_json())
    assert KEY not in snapshot
    assert json.loads(snapshot)["entries"][0] == {
        "token": "[EMAIL_1]",
        "value": EMAIL,
        "restorable": True,
    }
    resumed = guard.scan(f"{OTHER_EMAIL} {KEY} {EMAIL}", vault=Vault.from_json(snapshot))
    assert resumed.text == "[EMAIL_3] [REDACTED_OPENAI_KEY_1] [EMAIL_1]"


@pytest.mark.parametrize(
    "snapshot", ["{", {}, {"version": 2, "entries": []}, {"entries": [{"token": "x"}]}]
)
def test_a_bad_snapshot_is_refused(snapshot):
    with pytest.raises(GuardError, match="snapshot"):
        Vault.from_json(snapshot)


def test_the_memory_store_keeps_the_most_recently_used():
    store = InMemoryVaultStore(capacity=2)
    for name in "abc":
        store.save(name, Vault())
        store.load("a")
    assert [store.load(name) is not None for name in "abc"] == [True, False, True]
