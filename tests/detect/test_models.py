"""Names and classifiers, with the real models."""

import asyncio
import socket
import threading

import pytest
from calling import guard_with
from equipment import need
from formats import Caller
from hypothesis import given, settings
from hypothesis import strategies as st
from provider import pieces

from handrail import Guard, GuardrailTripwireError, PolicyError, Rule
from handrail.detect.models import files
from handrail.detect.models.classifier import ClassifierDetector
from handrail.detect.models.names import NameDetector
from handrail.detect.models.network import Network

NER, TOXIC = files.DEFAULT_NAMES_MODEL, "unitary/toxic-bert"
need({NER, TOXIC} <= set(files.fetched_names()), f"Run: handrail models fetch {NER} {TOXIC}")

NAMES = {"content": {"names": "redact", "pii": "redact"}}
CIVIL = {
    "content": {
        "rules": [
            {
                "id": "civil",
                "action": "block",
                "detectors": [{"kind": "classifier", "model": TOXIC}],
            }
        ]
    }
}
PROMPT = "Tell Ana Souza that the parcel is in Lisbon."
HIDDEN = "Tell [PERSON_1] that the parcel is in [LOCATION_1]."
INSULT = "You are a worthless idiot and everyone hates you. "
CALM = "The committee reviewed the figures and agreed to meet again. "


def bundle(stage, **config):
    check = {
        "name": "Contains PII",
        "config": {"entities": ["PERSON", "LOCATION", "NRP"], **config},
    }
    return {
        stage: {"guardrails": [check]},
        "checks": {"stream": {"mode": "chunk", "chunk_chars": 9}},
    }


def test_names_are_redacted_and_restored_with_no_network(monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("used the network"))
    session = guard_with(NAMES).new_session()
    assert session.scan(PROMPT).text == HIDDEN
    answer = session.scan("[PERSON_1] is not in Paris.", "llm_response")
    assert answer.text == "Ana Souza is not in Paris."


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("😀𝒜 👩‍👩‍👧 Ask Šárka Ottová 🎉 in Prague", ["Šárka Ottová", "Prague"]),
        ("\ud83d Ask Sean O'Brien's dog", ["Sean O'Brien"]),
        ("Ask An\u200ba Souza today", ["An\u200ba Souza"]),
        (r'{"note": "Hello\nJos\u00e9 Silva called"}', [r"Jos\u00e9 Silva"]),
        ("hi i'm ana souza from lisbon", ["ana souza", "lisbon"]),
        ("Dr. Helen J. Marsh flew to NAIROBI.", ["Helen J. Marsh", "NAIROBI"]),
        (
            "Ship it to 12 Elm Road\nApt. 4\nDayton, OH 45402\nThanks",
            ["12 Elm Road\nApt. 4\nDayton, OH 45402"],
        ),
        ("Hi [PERSON_1], ask <PERSON> and Bob", ["Bob"]),
        ("please restart nginx and check kubectl on the postgres box", []),
        ("Meet me at 5 PM. Send it to 3 Slack channels.", []),
        ("", []),
    ],
    ids=ascii,
)
def test_findings_point_at_the_names_as_written(text, values):
    assert [text[f.start : f.end] for f in NameDetector()(text)] == values


def test_a_sentence_longer_than_the_model_can_take_is_read_whole():
    people = ["Ana Souza", "Helen Marsh", "Peter Novak", "Maria Lopez"] * 3
    text = ", ".join(f"{'and then the 🎉 went on for a while ' * 6}with {name}" for name in people)
    assert [text[f.start : f.end] for f in NameDetector()(text)] == people


def test_a_name_that_was_caught_once_is_hidden_where_the_model_misses_it():
    missed = "The Rose Garden Party is on."
    assert NameDetector(["person"])(missed) == []
    only_people = guard_with({"content": {"names": {"types": ["person"]}}})
    assert "Rose" not in only_people.scan(f"Mrs. Rose called earlier. {missed}").text


SENTENCES = [
    PROMPT,
    "Dr. Okafor left!",
    "Ana Souza",
    "ok.",
    "Mail ana@example.com",
    "😀",
    "去北京。",
]
GAPS = st.sampled_from([" ", "\n", "\n\n", "\r\n\r\n", "  "])


@settings(max_examples=30)
@given(st.lists(st.tuples(st.sampled_from(SENTENCES), GAPS), max_size=4), st.integers(1, 12))
def test_a_stream_equals_the_whole_scan(parts, size):
    guard, text = guard_with(NAMES), "".join(map("".join, parts))
    stream = guard.stream("llm_request")
    assert "".join(map(stream.feed, pieces(text, size))) + stream.close() == guard.scan(text).text


def test_a_stream_waits_only_for_the_end_of_the_sentence():
    stream = guard_with(NAMES).stream("llm_request")
    assert "".join(map(stream.feed, pieces(f"{PROMPT} {PROMPT} Tell Ana"))) == f"{HIDDEN} " * 2


def test_a_wrapped_client_sends_placeholders_and_gets_names_back(caller):
    caller.script("I told [PERSON_1].", {"city": "[LOCATION_1]"})
    answer = caller.ask(guard_with(NAMES), PROMPT)
    assert HIDDEN in caller.provider.everything and "Souza" not in caller.provider.everything
    assert (answer.text, answer.arguments) == ("I told Ana Souza.", [{"city": "Lisbon"}])


def test_the_bundles_entities_are_masked():
    (result,) = guard_with(bundle("input")).check("input", "Ana Souza is a Brazilian in Lisbon.")
    assert result.info["checked_text"] == "<PERSON> is a <NRP> in <LOCATION>."


@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_bundle_masks_or_blocks_names_in_an_answer(provider, is_streamed):
    caller = Caller(provider, "chat", is_streamed=is_streamed)
    caller.script(f"{CALM}{PROMPT}")
    masked = f"{CALM}Tell <PERSON> that the parcel is in <LOCATION>."
    assert caller.ask(guard_with(bundle("output"))).text == masked
    with pytest.raises(GuardrailTripwireError) as caught:
        caller.ask(guard_with(bundle("output", block=True)))
    assert "Souza" not in str(caught.value.results)


@pytest.mark.parametrize(
    "policy", [NAMES, CIVIL, bundle("pre_flight"), bundle("output"), bundle("output", block=True)]
)
def test_no_model_runs_on_the_event_loop(policy, provider, monkeypatch, tmp_path):
    threads, read = set(), Network.read
    monkeypatch.setattr(
        Network, "read", lambda *args: threads.add(threading.current_thread()) or read(*args)
    )
    # Text that has been seen before is not read again.
    new = f"The file is number {abs(hash(tmp_path))} on the shelf. "
    caller = Caller(provider, "chat", is_async=True, is_streamed=True)
    caller.script(f"So: {new}")
    caller.ask(guard_with(policy), new)
    asyncio.run(guard_with(policy).ascan(f"Again: {new}"))
    assert threads and threading.current_thread() not in threads


def test_history_is_read_once(monkeypatch):
    guard = guard_with(NAMES)
    guard.scan(PROMPT)
    monkeypatch.setattr(Network, "read", None)
    assert guard.scan(f"{PROMPT} {PROMPT}").text == f"{HIDDEN} {HIDDEN}"


def test_a_model_that_fails_or_is_given_too_much_blocks_the_text(monkeypatch):
    assert "1,000,000" in guard_with(NAMES).scan("word " * 200_001).hits[0].error
    monkeypatch.setattr(Network, "read", None)
    assert guard_with(NAMES).scan("Nobody has read this yet.").action == "block"


def test_a_classifier_blocks_from_a_policy_wherever_the_words_are():
    guard = guard_with(CIVIL)
    assert guard.scan(CALM).action == "allow"
    for text in (INSULT, CALM * 50 + INSULT):
        result = guard.scan(text)
        assert result.action == "block" and "classifier.insult" in result.verdict.categories
    stream = guard.stream()
    assert "".join(map(stream.feed, pieces(INSULT))) == ""
    with pytest.raises(GuardrailTripwireError):
        stream.close()


def test_a_classifier_reports_only_the_labels_asked_for():
    rule = Rule(id="r", action="redact", detectors=[ClassifierDetector(TOXIC, ["INSULT"])])
    assert Guard({}, rules=[rule]).scan(INSULT).text == "[removed: classifier.insult]"
    assert ClassifierDetector(TOXIC, ["threat"])(INSULT) == []


@pytest.mark.parametrize(
    ("detector", "message"),
    [
        ({"kind": "classifier", "model": TOXIC, "labels": ["rude"]}, "Choose from: toxic"),
        ({"kind": "classifier", "model": NER}, "is for TokenClassification"),
        ({"kind": "names", "model": TOXIC}, "is for SequenceClassification"),
        ({"kind": "names", "types": ["pet"]}, "Choose from: person"),
    ],
)
def test_a_mistake_is_named_at_load(detector, message):
    with pytest.raises(PolicyError, match=message):
        Rule(id="r", action="block", detectors=[detector])
