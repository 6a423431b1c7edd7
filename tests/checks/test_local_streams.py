"""The local checks on streams and on floods of near misses."""

import time
from itertools import pairwise

import pytest
from hypothesis import example, given, seed, settings
from hypothesis import strategies as st

from checks.test_local import ALLOW_LIST, DETECTED, KEYWORDS, SECRETS, VERDICTS, WORDS, build
from checks.test_local_pii import ENCODED, HARMLESS, VALUES
from handrail.content.stream_tail import context_of, tail_finder_for


@pytest.fixture(scope="module")
def checks():
    return [
        build("Keyword Filter", keywords=[*WORDS, "a\0b", "\ud7ff x"]),
        build("Secret Keys", custom_regex=[r"^shop_\d"]),
        build("URL Filter", url_allow_list=ALLOW_LIST),
        build("Contains PII", detect_encoded_pii=True),
        build("Contains PII", entities=["UK_NHS", "CVV", "IN_VEHICLE_REGISTRATION"]),
    ]


FLOODS = ["a.", "a-", "a@", "1 ", "(https://a)", "https://(", "](http://a\n", "data:", "h\n", "%41",
          "cvv ", "A Street ",
          "\ud800\0", "a.com/", "1.1.1.1-", "x:", "ß.", "data:.", "http://."]  # fmt: skip


@pytest.mark.parametrize("unit", FLOODS, ids=ascii)
def test_floods_take_linear_time(checks, unit):
    text = unit * (40_000 // len(unit))
    for check in checks:
        started = time.process_time()
        check.report(text, check.find(text))
        assert time.process_time() - started < 1


FRAGMENTS = [
    *(row[0] for rows in (KEYWORDS, SECRETS, DETECTED, VERDICTS) for row in rows),
    *(f"{label} {value}" for _, label, value in VALUES),
    *(encoded for _, encoded in ENCODED),
    *HARMLESS,
    *"acme corp 12 March Street passport cvv shop_1 https :// .com @ Bearer data: ht tp".split(),
]
JOINTS = ["", " ", " ", "\n", "\t", ", ", ". ", "文", "\u200b", "\xa0", "\0", "\ud800", "\\n", "—"]
TEXTS = st.lists(
    st.tuples(st.sampled_from(FRAGMENTS), st.sampled_from(JOINTS)).map("".join), max_size=6
).map("".join)


def streamed(check, text, step):
    tail_finder, released, found = tail_finder_for([check.unfinished]), 0, []
    for arrived in [*range(step, len(text), step), None]:
        end = released + tail_finder.find(text[released:arrived]) if arrived else len(text)
        if end > released:
            origin = released - len(context_of(text[:released]))
            spans = (
                (f.start + origin, f.end + origin, f.category) for f in check.find(text[origin:end])
            )
            found += (span for span in spans if span[0] >= released)
            released = end
    return found


@seed(7)
@settings(max_examples=300, deadline=None, database=None)
@example(text="8 rue des Lilas文文文文文文 x", step=1)
@given(text=TEXTS, step=st.integers(1, 9))
def test_a_stream_finds_what_the_whole_text_gives(checks, text, step):
    for check in checks:
        findings = check.find(text)
        assert streamed(check, text, step) == [(f.start, f.end, f.category) for f in findings]
        assert all(f.value == text[f.start : f.end] for f in findings)
        assert all(a.end <= b.start for a, b in pairwise(findings))
        check.report(text, findings)


def test_a_stream_of_plain_words_is_not_held(checks):
    text = "The parcel left our depot and should arrive soon "
    assert all(tail_finder_for([check.unfinished]).find(text) == len(text) for check in checks)
