"""Faults that other guards are known for, where no test of the feature itself would catch them."""

import pytest
from provider import chunk

from handrail import Guard, Rule
from handrail.detect import CustomDetector, detect_pii

ADDRESS = "ines@larkfield.net"


@pytest.mark.parametrize(
    ("kind", "right", "wrong"),
    [
        ("cpf", "862.883.667-57", "862.883.667-58"),
        ("cnpj", "5H.Q82.RW3/0001-64", "5H.Q82.RW3/0001-65"),
    ],
)
def test_a_brazilian_number_needs_its_check_digits(kind, right, wrong):
    assert [finding.value for finding in detect_pii(f"{right} ou {wrong}", [kind])] == [right]


def test_a_call_gets_real_values_however_deep_they_lie(caller):
    def nested(text):
        return {"batch": [{"lines": [[{"contact": {"cc": [text]}}]]}]}

    caller.script("Sending.", nested("[EMAIL_1]"))
    assert caller.ask(Guard(store="memory"), f"Bill {ADDRESS}").arguments == [nested(ADDRESS)]


def test_a_long_stream_that_is_redacted_and_restored_never_falls_far_behind(provider):
    parts = ["and then ", "write to [EMA", "IL_1] about ", "the tide "] * 50 + ["at [EMA"]
    provider.reply = lambda _: [*(chunk({"content": part}) for part in parts), chunk({}, "stop")]
    guard = Guard({"content": {"pii": "redact", "secrets": "redact"}}, store="memory")
    stream = guard.wrap(provider.client()).chat.completions.create(
        model="m", messages=[{"role": "user", "content": ADDRESS}], stream=True
    )
    texts = [part.choices[0].delta.content or "" for part in stream]
    assert "".join(texts) == "".join(parts).replace("[EMAIL_1]", ADDRESS)
    assert max(map(len, texts)) < 60


def test_a_check_that_times_out_stops_the_tool_and_is_no_denial():
    def too_slow(text, context):
        raise TimeoutError

    rule, ran = Rule(id="r", action="block", detectors=[CustomDetector("slow", too_slow)]), []
    result = Guard({}, store="memory", rules=[rule]).run("erase_invoice", {"id": "12"}, ran.append)
    assert (ran, result.error.code) == ([], "CHECK_FAILED")


def test_an_edited_approval_runs_once_and_never_as_first_asked():
    guard, ran = Guard({"approval": {"tools": ["give_credit"]}}, store="memory"), []

    def ask():
        return guard.run("give_credit", {"days": 300}, ran.append)

    guard.approve(ask().error.request_id, by="ines", edits={"days": 30})
    assert (ask().ok, ask().outcome, ran) == (True, "pending", [{"days": 30}])
