import json

import pytest
from key_samples import SAMPLES
from samples import KEY, PEM

from handrail.detect import detect_secrets, entropy

AWS = "q9Xv2Lm8Rt4Bn7Kd3Wp6" + "Hs1Jf5Yc0Ga/Ze+Uo8Ti"
JWT = "eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiIxIn0" + ".c2lnbmF0dXJl"

FOUND = [
    ("private_key", f"key:\n«{PEM}»\ndone"),
    ("private_key", f"«{PEM[:50]}»"),
    ("private_key", f'"«{json.dumps(PEM)[1:-1]}»"'),
    ("openai_key", f'api_key = "«{KEY}»"'),
    ("openai_key", f"Authorization: Bearer «{KEY}»"),
    ("openai_key", f"密钥«{KEY}»。"),
    ("openai_key", f"«{KEY[:9]}\u200b{KEY[9:]}»"),
    ("aws_secret_key", f"aws_secret_access_key = «{AWS}»"),
    ("aws_secret_key", f'{{"SecretAccessKey": "«{AWS}»"}}'),
    ("jwt", f"token «{JWT}»."),
    ("bearer_token", "Bearer «f3Kq9Zx2Lm8Vt4Bn7Rd1Wp6H»."),
    ("url_password", "postgres://ledger:«Plum7-Kettle»@db.internal:5432/books"),
    ("url_password", "redis://:«p@ss#w0rd»@cache:6379"),
    ("url_password", r'"amqp:\/\/app:«Kettle7»@mq"'),
    ("generic_secret", "password: «Plum7-Kettle»."),
    ("generic_secret", "DB_PASSWORD=«super_secret_99»\n"),
    ("generic_secret", "password=«hunter2pass9»&user=ana"),
    ("generic_secret", "senha: «minhasenha123»"),
    ("generic_secret", r"{\"client_secret\": \"«Tr0ub4dor&3x»\"}"),
    ("generic_secret", 'password: str = "«correct horse battery staple»"'),
    ("generic_secret", "**Password:** «Plum7-Kettle»"),
]

CLEAN = [
    'token = reply.json()["access"]\nmax_tokens = 800',
    "password = self.password\napi_key=api_key,\naccess_token = oauth2_token",
    'api_key = os.environ["OPENAI_API_KEY"]\npassword = getpass.getpass()',
    "password: Optional[str] = None\napi_key: SecretStr",
    'password: "<your password>"\napi_key: ${API_KEY}\napi_key="your-api-key-here"',
    '"password": "Enter your password"\nprint("Password: " + value + "!!")',
    "password: aaaaaaaaaaaa\nPassword: must be eight characters",
    "risk-assessment-and-mitigation-plan sk-toggleable__label-arrow-container",
    "the bearer of_a_rather_long_name_here",
    "https://example.com:8080/a@b postgres://user:${PASSWORD}@db ftp://user:password@host",
    'HEADER = "-----BEGIN ' + 'PRIVATE KEY-----"\nrest of the file',
]


@pytest.mark.parametrize(("kind", "marked"), FOUND)
def test_finds_the_value_without_its_label(kind, marked):
    before, rest = marked.split("«")
    value, after = rest.split("»")
    (finding,) = detect_secrets(before + value + after)
    assert (finding.category, finding.start, finding.value) == (
        f"secret.{kind}",
        len(before),
        value,
    )


@pytest.mark.parametrize("text", CLEAN)
def test_code_and_templates_are_not_secrets(text):
    assert [finding.value for finding in detect_secrets(text)] == []


def test_every_provider_format_is_found_whole():
    assert len({name for name, _ in SAMPLES}) >= 100
    missed = [
        name
        for name, key in SAMPLES
        for text in (key, f'"a\\n{key}"', f"Use {key}, please")
        if (f"secret.{name}", key) not in [(f.category, f.value) for f in detect_secrets(text)]
    ]
    assert missed == []


def test_entropy_is_bits_a_character():
    assert [entropy(text) for text in ("", "aaaa", "abab", "abcdefgh")] == [0, 0, 1, 3]


def test_a_finding_does_not_print_its_value():
    assert KEY not in repr(detect_secrets(KEY))
