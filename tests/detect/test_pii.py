import json
import random
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st
from stdnum import iban, luhn
from stdnum.br import cnpj, cpf

from handrail import PolicyError, detect
from handrail.detect import detect_pii


def found(text, **options):
    findings = detect_pii(text, **options)
    assert all(text[f.start : f.end] == f.value for f in findings)
    return [(f.category.removeprefix("pii."), f.value) for f in findings]


# «...» marks the span.
FOUND = [
    ("email", "«ana@example.com».Then call"),
    ("email", "«Ana@Example.Com.Br» and"),
    ("email", "«ana@mail.ox.Edu»"),
    ("email", "_«ana@example.com»_"),
    ("email", "«_ana@example.com» wrote"),
    ("email", "«ana@163.com»"),
    ("phone", "Mobile: «2019-2023»"),
    ("phone", "call me on «256 512 1024»"),
    ("phone", "«+20 2 2603 1400»"),
    ("ssn", "SSN «128 64 1024»"),
    ("email", "Write to «ana.souza+x@mail.example.co.uk»."),
    ("email", "<«o'brien@example.ie»>, thanks"),
    ("email", "https://crm.example/u?e=«ana%40example.com»&x=1"),
    ("email", "b'«ana@example.com»'"),
    ("email", "«josé@münchen.example» or nobody"),
    ("email", "пишите «иван@почта.рф» сюда"),
    ("email", "请联系«ana@example.com»谢谢"),
    ("email", "😀«ana@example.com»😀"),
    ("email", "«ａｎａ＠ｅｘａｍｐｌｅ．ｃｏｍ»"),
    ("email", "\u200b«ana\u200b@exam\u200dple.com»\u200b"),
    ("email", r'"Hello,\n«ana@example.com»\nBye"'),
    ("email", r'"«jos\u00e9\u0040example.com»"'),
    ("email", "https://example.org:8080?to=«ana@example.com»&x=1"),
    ("email", "\ud800\0«ana@example.com»\0\udfff"),
    ("credit_card", "Charge «3714 820956 31074» today"),
    ("credit_card", "«4111-1111-1111-1111»."),
    ("credit_card", "«4111 1111 1111 1111» 12/29 123"),
    ("credit_card", "row 7 «4111111111111111» 0429"),
    ("credit_card", "17,«4111111111111111»,paid"),
    ("credit_card", "**«5555555555554444»**"),
    ("credit_card", "卡号«4111111111111111»已过期"),
    ("credit_card", "«4111\u00a01111\u00a01111\u00a01111»"),
    ("credit_card", "my card is «1771234567803»"),
    ("cpf", "CPF «417.305.928-05», obrigado"),
    ("cpf", "documento «52998224725»"),
    ("cnpj", "CNPJ «7K.2M9.4TB/0001-05»"),
    ("cnpj", "«11.222.333/0001-81»."),
    ("cnpj", "«11222333000181»"),
    ("cnpj", "empresa «12ABC34501DE35»: ativa"),
    ("cnpj", r'"«11.222.333\/0001-81»"'),
    ("ssn", "SSN «538-41-7296»."),
    ("ssn", "«123-45-6789»"),
    ("ssn", "it is «538 41 7296», yes"),
    ("ssn", '{"ssn": "«538417296»"}'),
    ("ssn", "SSN for the order: «538-41-7296»"),
    ("iban", "Pay «DE89 3704 0044 0532 0130 00» today"),
    ("iban", "«GB82WEST12345698765432»."),
    ("iban", "«NO93 8601 1117 947»"),
    ("iban", "to «nl91abna0417164300» please"),
    ("phone", "Call «+1 212 555 0147»"),
    ("phone", "«+1 212 555 0147» 25 times"),
    ("phone", "«(21) 98765-4321»"),
    ("phone", "«212-555-0148»."),
    ("phone", "«212\u2011555\u20110148»"),
    ("phone", "«(212) 555-0148 x204» after five"),
    ("phone", "«+44 (0)20 7946 0958»"),
    ("phone", "phone: «020 7946 0958»"),
    ("phone", '{"phoneNumber": «2125550147»}'),
    ("phone", "please call me on «0494 92 82 32» later"),
    ("phone", "«781 1704» (mobile)"),
    ("phone", "电话：«13812345678»"),
    ("ip_address", "from «203.0.113.9»:443"),
    ("ip_address", "root@«10.0.0.5»"),
    ("ip_address", "dns «8.8.8.8»."),
    ("ip_address", "[«2001:db8::8a2e:370:7334»]:80"),
    ("ip_address", "«6e40:4041:c617:e898:c11:40d2:c669:2eb4»"),
]

CLEAN = [
    "Mobile sales 2019-2023 grew",
    "dims 256 512 1024",
    "sizes 128 64 1024",
    "+2026-03-14\n+2026-03-14 10:30 started",
    "pkg@1.2.3-beta.rc netty@4.1.9.Final",
    "",
    "created_ms=1771234567803",
    "4111 1111-1111 1111",
    "4111 1111 1111 1112",
    "a4111111111111111 and 4111111111111111b",
    "0.4111111111111111",
    "rng = default_rng(4111111111111111)",
    "x = 52998224725*y",
    "111.111.111-11 and 529.982.247-26",
    "000-12-3456 666-12-3456 900-12-3456 123-00-4567 123-45-0000",
    "order 538-41-7296",
    "Passport no. 538-41-7296",
    "DE89 3704 0044 0532 0130 01 and ZZ89 3704 0044 0532 0130 00",
    "127.0.0.1 0.0.0.0 256.1.1.1 10.01.1.1 1.3.6.1.4.1",
    'nvidia-cublas-cu12==12.1.3.1\nversion = "10.3.2.106"\ncublas-12.1.3.1.whl Chrome/120.0.0.0',
    "see section 3.2.2.1",
    "2024-01-02 10:30:00, 02/01/2024, 20240102103000, call me on 2024-01-02",
    '{"phone": null, "created": 1771234567}',
    "call it 10000000 times; 100 200 3000; 1.602 176 6208",
    "git@github.com:org/repo.git icon@2x.png lodash@4.17.21 @property x@self.weight",
    "postgres://ledger:Plum7-Kettle@db.internal:5432/books",
    "x[100::2] std::vector Face::add 12:30:45 00:1a:2b:3c:4d:5e",
    "a" * 65 + "@example.com",
]


@pytest.mark.parametrize(("kind", "marked"), FOUND, ids=lambda value: ascii(value))
def test_finds_the_exact_span(kind, marked):
    before, rest = marked.split("«")
    value, after = rest.split("»")
    (finding,) = detect_pii(before + value + after)
    assert (finding.category, finding.start, finding.value) == (f"pii.{kind}", len(before), value)


@pytest.mark.parametrize("text", CLEAN)
def test_leaves_look_alikes_alone(text):
    assert found(text) == []


@pytest.mark.parametrize(
    ("brand", "prefix", "length"),
    [
        ("elo", "401178", 16),
        ("elo", "506700", 16),
        ("hipercard", "606282", 16),
        ("visa", "4", 13),
        ("visa", "42", 19),
        ("mastercard", "2720", 16),
        ("amex", "34", 15),
        ("discover", "644", 17),
        ("diners", "305", 14),
        ("jcb", "3589", 18),
        ("unionpay", "81", 19),
        ("maestro", "6759", 13),
    ],
)
def test_cards_of_every_brand_and_length(brand, prefix, length):
    body = prefix.ljust(length - 1, "7")
    number = body + luhn.calc_check_digit(body)
    grouped = " ".join(number[start : start + 4] for start in range(0, length, 4))
    assert detect.card_brand(number) == brand
    assert found(f"Use {number} now") == [("credit_card", number)]
    assert found(f"Use {grouped} now") == [("credit_card", grouped)]


def test_ids_hashes_and_times_are_not_findings():
    rng = random.Random(7)
    lines = [
        f"{uuid.UUID(int=rng.getrandbits(128), version=4)} sha256:{rng.randbytes(32).hex()} "
        f"{rng.randbytes(20).hex()} ts={rng.randrange(15 * 10**11, 19 * 10**11)} {rng.random()} "
        f"20{rng.randrange(10, 30)}-{rng.randrange(10, 13)}-14T10:{rng.randrange(10, 60)}:00Z"
        for _ in range(20_000)
    ]
    assert found("\n".join(lines)) == []


@given(st.text("0123456789", min_size=22, max_size=22))
def test_checksums_agree_with_stdnum(digits):
    assert detect.is_luhn_valid(digits[:16]) == luhn.is_valid(digits[:16])
    for last in map("{:02}".format, range(100)):
        person, company, account = digits[:9] + last, digits[:12] + last, f"DE{last}{digits[:18]}"
        assert detect.is_valid_cpf(person) == (cpf.is_valid(person) and len(set(person)) > 1)
        assert detect.is_valid_cnpj(company) == (cnpj.is_valid(company) and len(set(company)) > 1)
        assert detect.is_valid_iban(account) == iban.is_valid(account, check_country=False)


@given(st.text(st.characters(exclude_categories=["Nd"]), max_size=30), st.booleans())
def test_spans_hold_after_any_text(prefix, as_json):
    text = f"{prefix} . ana@example.com 538-41-7296"
    text = json.dumps(text) if as_json else text
    assert found(text)[-2:] == [("email", "ana@example.com"), ("ssn", "538-41-7296")]


def test_types_narrow_the_search_and_free_the_digits():
    assert found("ana@example.com 538-41-7296", types=["ssn"]) == [("ssn", "538-41-7296")]
    assert found("phone 52998224725", types=["phone"]) == [("phone", "52998224725")]
    with pytest.raises(PolicyError, match="credit_card"):
        detect_pii("", ["cards"])
