"""A model can tell that two spellings are one value, and each comes back as it was written."""

import pytest

from handrail import Guard, Vault


@pytest.mark.parametrize(
    ("label", "first", "second"),
    [
        ("EMAIL", "Ana@Example.com", "ana@example.com"),
        ("PHONE", "(415) 555-0132", "4155550132"),
        ("PHONE", "+1 415 555 0132", "415-555-0132"),
        ("PHONE", "+44 20 7946 0958", "2079460958"),
        ("CREDIT_CARD", "4111 1111 1111 1111", "4111-1111-1111-1111"),
        ("SSN", "536-22-8727", "536228727"),
        ("IBAN", "GB29 NWBK 6016 1331 9268 19", "GB29NWBK60161331926819"),
    ],
)
def test_a_further_spelling_is_numbered_under_the_first(label, first, second):
    text, hidden = (
        f"We have {first} and also {second} here.",
        f"We have [{label}_1] and also [{label}_1_2] here.",
    )
    guard = Guard(store="memory")
    whole = guard.scan(text)
    assert (whole.text, whole.vault.restore(whole.text)) == (hidden, text)
    stream = guard.stream("llm_request")
    assert "".join(map(stream.feed, text)) + stream.close() == hidden
    Guard().new_session(run_id="r").scan(first)
    assert Guard().new_session(run_id="r").scan(f"Or {second}").text == f"Or [{label}_1_2]"
    assert Guard().new_session(run_id="r").scan(hidden, "llm_response").text == text


def test_different_values_are_not_taken_for_one():
    text = "Call 212-555-0147 or 312-555-0147, about order 5550147212."
    assert (
        Guard(store="memory").scan(text).text
        == "Call [PHONE_1] or [PHONE_2], about order 5550147212."
    )


def test_phones_in_two_countries_are_two_values():
    text = "+33 6 12 34 56 78 or +31 6 12345678"
    assert Guard(store="memory").scan(text).text == "[PHONE_1] or [PHONE_2]"


def test_a_spelling_follows_its_renumbered_first():
    vault, late = Vault(), Vault()
    vault.placeholder("pii.email", "ben@example.com")
    for value in ("Ana@example.com", "ana@example.com"):
        late.placeholder("pii.email", value)
    assert vault.absorb(late) == {"[EMAIL_1]": "[EMAIL_2]", "[EMAIL_1_2]": "[EMAIL_2_2]"}
