import pytest
import re2
from hypothesis import given
from hypothesis import strategies as st

from handrail import PolicyError
from handrail.detect import detect_keywords, detect_regex
from handrail.detect.prefixes import prefix_pattern


def values(findings):
    return [finding.value for finding in findings]


def test_regex_spans_case_and_empty_matches():
    (finding,) = detect_regex("é😀 acct-1234", [r"(?i)ACCT-\d{4}", "x*"], label="account")
    assert (finding.category, finding.start, finding.end, finding.score) == (
        "regex.account",
        3,
        12,
        1,
    )
    assert values(detect_regex("ＡＣＣＴ-12\u200b34", [r"ACCT-\d{4}"])) == ["ＡＣＣＴ-12\u200b34"]
    assert values(detect_regex("编号：7", ["编号：\\d"])) == ["编号：7"]


def test_regex_cannot_take_exponential_time():
    assert detect_regex("a" * 100_000, ["(a+)+b"]) == []


@pytest.mark.parametrize("pattern", ["(", r"(a)\1", "a(?=b)"])
def test_invalid_patterns_fail_at_once(pattern):
    with pytest.raises(PolicyError, match="RE2"):
        detect_regex("", [pattern])


@pytest.mark.parametrize(
    ("text", "words", "expected"),
    [
        ("The CAFÉ and a cafe, not cafeteria", ["café"], ["CAFÉ", "cafe"]),
        ("cafe\u0301!", ["cafe"], ["cafe\u0301"]),
        ("Straße STRASSE", ["strasse"], ["Straße", "STRASSE"]),
        ("Project\n  Blue Heron.", ["project blue heron"], ["Project\n  Blue Heron"]),
        ("这是机密文件", ["机密"], ["机密"]),
        ("секретно, не секрет", ["СЕКРЕТ"], ["секрет"]),
        (r"a\nAcme ａｃｍｅ ac\u200bme acme_x", ["acme"], ["Acme", "ａｃｍｅ", r"ac\u200bme"]),
        ("I write C++ and C", ["c++"], ["C++"]),
    ],
)
def test_keywords_are_whole_words_whatever_their_case_and_accents(text, words, expected):
    assert values(detect_keywords(text, words)) == expected


PATTERNS = [r"ab{2,3}c", r"(?i)a(b|c a)*c", r"[^a]\d+ b?", r"\b(?:ab )+c$", r"(?s:a.)b|c\s\S"]


@given(st.sampled_from(PATTERNS), st.text("abcAB1 \n", max_size=12))
def test_every_beginning_of_a_match_is_a_prefix(pattern, text):
    prefixes = re2.compile(prefix_pattern(pattern))
    for match in re2.finditer(pattern, f"abbc ac ac x1 b {text} ab ab c"):
        assert all(prefixes.fullmatch(match[0][:end]) for end in range(len(match[0]) + 1))
