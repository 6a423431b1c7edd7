import asyncio
import statistics
from pydoc_data.topics import topics

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from provider import pieces
from samples import EMAIL, INJECTION, KEY, REDACT_ALL
from texts import PERSONAL, SECRET, texts_of

from handrail import Guard, GuardError, GuardrailTripwireError, Rule
from handrail.content.reader import Reader
from handrail.detect import CustomDetector

OWN = [
    {"kind": "regex", "patterns": [r"ACCT \d+(?: \d+)?", r"(?i)\bx y\b", r"\d\d中"]},
    {"kind": "keywords", "words": ["blue heron", "café noir", "机密"]},
]
GUARD = Guard(REDACT_ALL, store="memory", rules=[Rule(id="own", action="redact", detectors=OWN)])
FRAGMENTS = [*PERSONAL, *SECRET, "ACCT 12", "X", "y", "Blue", "héron", "cafe", "noir", "机", "机密"]
ANSWERS = [
    "[EMAIL_1]",
    "[PHONE_1]",
    "[EMAIL_",
    "https://e.example/",
    "](",
    "](<",
    '<a src="//e',
    "www.",
]
SIZES = st.lists(st.integers(0, 9), min_size=1, max_size=6).filter(any)


def cut(text, sizes):
    while text:
        for size in sizes:
            yield text[:size]
            text = text[size:]


def primed():
    session = GUARD.new_session()
    session.scan(f"{EMAIL}, phone 467 3395")
    return session


def check_exact(text, sizes, stage):
    whole = primed().scan(text, stage).text
    stream, released = primed().stream(stage), ""
    for chunk in cut(text, sizes):
        released += stream.feed(chunk)
        # Being a prefix of the whole result, it holds no part of a hidden value.
        assert whole.startswith(released)
    assert released + stream.close() == whole


@settings(max_examples=1000)
@given(texts_of(FRAGMENTS + ANSWERS), SIZES)
def test_an_answer_streams_exactly_however_it_is_cut(text, sizes):
    check_exact(text, sizes, "llm_response")


@settings(max_examples=500)
@given(texts_of(FRAGMENTS), SIZES)
def test_a_prompt_streams_exactly_however_it_is_cut(text, sizes):
    check_exact(text, sizes, "llm_request")


def test_a_split_value_is_never_released():
    stream = Guard(store="memory").stream("llm_request")
    assert [stream.feed("Mail odile@brind"), stream.feed("lewick.net today"), stream.close()] == [
        "Mail ",
        "[EMAIL_1] ",
        "today",
    ]
    assert stream.vault.restore("[EMAIL_1]") == EMAIL


@pytest.mark.parametrize(
    "prose",
    [topics["execmodel"], "这是一个没有空格的普通句子，它会一直流动。" * 50],
    ids=["english", "chinese"],
)
def test_prose_flows_with_a_short_tail(prose):
    session = Guard(REDACT_ALL, store="memory").new_session()
    session.scan(EMAIL)
    stream, held, tails = session.stream(), 0, []
    for chunk in pieces(prose, 4):
        held += len(chunk) - len(stream.feed(chunk))
        tails.append(held)
    assert statistics.median(tails) <= 16


def test_a_block_raises_before_the_value_and_stays_raised():
    guard = Guard({"content": {"secrets": "block"}}, store="memory")
    stream, released = guard.stream(), []
    with pytest.raises(GuardrailTripwireError) as caught:
        released.extend(map(stream.feed, pieces(f"Use {KEY} for that")))
    assert "".join(released) == "Use "
    assert KEY not in str(caught.value)
    with pytest.raises(GuardrailTripwireError):
        stream.close()
    assert [entry["outcome"] for entry in guard.audit.entries()] == ["blocked"]


def test_scored_text_waits_whole_unless_it_is_only_logged():
    guard = Guard(store="memory")
    result, prompt = guard.stream("tool_result"), guard.stream("llm_request")
    assert [result.feed(f"{INJECTION} "), prompt.feed(f"{INJECTION} ")] == ["", f"{INJECTION} "]
    with pytest.raises(GuardrailTripwireError):
        result.close()
    assert (prompt.close(), prompt.hits[0].action) == ("", "log")


@pytest.mark.parametrize("incremental", [True, False])
def test_a_custom_detector_gets_its_lookback(incremental):
    async def names(text, ctx):
        await asyncio.sleep(0)
        return [
            {"start": at, "end": at + 9}
            for at in range(len(text))
            if text.startswith("Ana Souza", at)
        ]

    detector = CustomDetector("name", names, lookback_chars=20, incremental=incremental)
    stream = Guard({}, rules=[Rule(id="n", action="redact", detectors=[detector])]).stream()

    async def consume():
        return "".join(
            [await stream.afeed(chunk) for chunk in pieces("We met Ana Souza there. " * 9)]
        ), await stream.aclose()

    early, late = asyncio.run(consume())
    assert early + late == "We met [REDACTED_NAME_1] there. " * 9
    assert bool(early) == incremental


def test_a_placeholder_typed_after_its_number_was_issued_is_refused():
    stream = Guard(store="memory").stream("llm_request")
    assert stream.feed(f"{EMAIL} or ") == "[EMAIL_1] or "
    with pytest.raises(GuardError, match="Scan this text whole"):
        stream.feed("[EMAIL_1] ")


@pytest.mark.parametrize("unit", ["some words ", "A", "1 ", "\u200b"])
def test_work_grows_with_length_alone(unit, monkeypatch):
    from handrail.content.stream_tail import TailFinder

    looked_at = []
    cut, read = TailFinder.find, Reader.read
    monkeypatch.setattr(
        TailFinder, "find", lambda self, text: looked_at.append(len(text)) or cut(self, text)
    )
    monkeypatch.setattr(
        Reader, "read", lambda self, s: looked_at.append(len(s.text)) or read(self, s)
    )

    def work(length):
        looked_at.clear()
        stream, text = Guard(REDACT_ALL).stream(), unit * (length // len(unit))
        assert "".join(map(stream.feed, pieces(text, 4))) + stream.close() == text
        return sum(looked_at)

    assert work(20_000) < 5 * work(5_000)


HEADER, FOOTER = "-----BEGIN RSA PRIVATE KEY-----", "-----END RSA PRIVATE KEY-----"
MATERIAL = "MIIEow" + "q7Zx1B" * 10
PROSE = "and then the file goes on in some way that need not concern us here. " * 3


@pytest.mark.parametrize("opening", [f"It starts with {HEADER}", f"{HEADER}\n{MATERIAL}\n{FOOTER}"])
def test_text_flows_again_after_a_key_or_a_mention_of_its_header(opening):
    stream = primed().stream()
    assert "".join(map(stream.feed, pieces(f"{opening} {PROSE * 3}The end "))).endswith("The end ")


@settings(max_examples=150)
@given(
    st.lists(
        st.sampled_from(
            [HEADER, FOOTER, MATERIAL, PROSE, "\n", " ", "Comment: a b\n", "<br />", ". " * 170]
        ),
        max_size=8,
    ),
    SIZES,
)
def test_keys_and_mentions_of_them_stream_exactly(parts, sizes):
    check_exact(HEADER + "".join(parts), sizes, "llm_response")
