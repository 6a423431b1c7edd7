"""Texts made of values, their parts, their labels and what can stand between them."""

from hypothesis import strategies as st
from samples import CARD, EMAIL, KEY, PEM, SSN

PERSONAL = [
    EMAIL, "josé@münchen.example", "ａｎａ＠ｅｘ．ｃｏｍ", r"an\u0061@ex.com", "a\u200b@b.co", CARD,
    "4111111111111111", "3714 820956 31074", "1771234567803", SSN, "538 41 7296", "+1 212 555 0147",
    "(21) 98765-4321", "212-555-0148", "467 3395", "x204", "ext. 12", "DE89 3704 0044 0532 0130 00",
    "NL91 ABNA 0417 1643 00", "529.982.247-25", "12.ABC.345/01DE-35", "203.0.113.9", "2001:db8::1",
    "phone", "call me on", "card", "order", "SSN", "mobile", "(fax)", "12/29", "7",
]  # fmt: skip
SECRET = [
    KEY, PEM, PEM[:40], "-----END", "Bearer", "f3Kq9Zx2Lm8Vt4Bn7Rd1Wp6H", "password", "api key",
    'password = "correct horse 42"', "Plum7-Kettle", "postgres://app:Plum7-Kettle@db/x", "str",
]  # fmt: skip
GLUE = [
    "", " ", " ", " ", " ", "  ", "\n", ". ", ", ", ": ", " = ", "-", ".", '"', "(", ")", "/", "*", "\\n",
    "\\", "\u200b", "\u00a0", "中文", "😀", "é", "\0", "\ud800", " and ", " the end ", "\t",
]  # fmt: skip


def texts_of(fragments):
    pairs = st.tuples(st.sampled_from(fragments), st.sampled_from(GLUE))
    return st.lists(pairs, max_size=8).map(lambda parts: "".join(a + b for a, b in parts))
