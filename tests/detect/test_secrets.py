import base64
import json
import random
import time

import pytest
from key_samples import SAMPLES
from samples import KEY, PEM, REDACT_ALL

from handrail import Guard
from handrail.detect import detect_secrets, entropy

AWS = "q9Xv2Lm8Rt4Bn7Kd3Wp6" + "Hs1Jf5Yc0Ga/Ze+Uo8Ti"
JWT = "eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiIxIn0" + ".c2lnbmF0dXJl"
HEADER, *_, FOOTER = PEM.split("\n")
LINE = base64.b64encode(random.Random(3).randbytes(48)).decode()
ENCRYPTED = "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0F1E2D3C4B5A6978\n"

FOUND = [
    ("private_key", f"«{HEADER}\n{LINE}\n{LINE[:21]}»\n\nStep 2: restart the server."),
    ("private_key", f"«{HEADER}\n{ENCRYPTED}\n{LINE[:30]}» and so on"),
    ("private_key", f"«{HEADER}\nVersion: Keys 2.1\n\n{LINE}\n{FOOTER}» ok"),
    ("private_key", f"key: |\n    «{HEADER}\n    {LINE}\n    {LINE}»\nport: 22"),
    ("private_key", f'k = "«{HEADER}\\n" +\n  "{LINE}\\n" +\n  "{LINE}»\\n";\nreturn k'),
    ("private_key", f"«{HEADER}\n10:02 app INFO {LINE}\n10:02 app INFO {LINE}»\n10:03 app done"),
    ("private_key", f"It starts with {HEADER}, like so:\n«{HEADER}\n{LINE}\n{FOOTER}»"),
    ("basic_auth", "Authorization: Basic «dGFtOlBsdW03»"),
    ("basic_auth", '{"proxy-authorization": "basic «dGFtOlBsdW03Nw==»"}'),
    ("generic_secret", "DB_PASSWORD=«Zx8(kQp0Lm22»"),
    ("generic_secret", "DB_PASSWORD=«Plum7[Kettle9»\nDB_PORT=5432"),
    ("generic_secret", 'docker run -e "DB_PASSWORD=«Zx8(kQ)p0Lm22»" app'),
    ("generic_secret", "client_secret=«+x81kQp0Lm22aQ==»"),
    ("generic_secret", '"api_key": "«/x81kQp0Lm22aQzzT9==»"'),
    ("generic_secret", '"api_key": "«/x81kQp0Lm22aQzzT9»"'),
    ("generic_secret", 'password = "«Correct horse battery 9»"'),
    ("generic_secret", "curl -u tam:«plumkettle» https://api.example"),
    ("generic_secret", "curl -X POST \\\n  --user 'tam:«plum kettle; 7»' https://api.example"),
    ("generic_secret", '{"cmd": "curl -su \\"tam@shop:«Plum7»\\" localhost"}'),
    ("generic_secret", "  --user=tam:«Plum7Kettle» \\"),
    ("generic_secret", "sshpass -p «plumkettle» ssh db"),
    ("generic_secret", "sshpass -p'«Plum 7 & Kettle»' scp a db:"),
    ("generic_secret", "mysql -u app -p«Plum7Kettle»"),
    ("generic_secret", "mysqldump -h db -p'«Plum7;Kettle»' books"),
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
    f"The file starts with {HEADER} and must stay private.\n\nStep 2: restart.",
    f"It runs from {HEADER} to {FOOTER}.",
    f"{HEADER}\n...\n{FOOTER}",
    'DB_PASSWORD=os.getenv("DB_1")\nAPI_KEY=load_key2(path)\nAPI_KEY=keys_v2[0].value',
    'f(password=sha256(salt + word), api_key=b64decode(b"x"), secret_key=pbkdf2(word, 9))',
    "password=/run/secrets/db_1\napi_key: /Users/Tam/K8sSecrets2\npassword: /MyApp/DbPassword2",
    'url = "password="+s3SecretValue+"&x=1"',
    '"password": "At least 8 characters"\n"password": "Minimum length is 12"',
    "mysql -u app -p books; mysql -u app -p$DB_PASS; mysql -u app -pPASSWORD",
    "curl -u user:password x; curl -u tam:$TOKEN x; curl -u tam x; curl -u 'tam:<token>' x",
    "docker run -u 1000:1000 a; docker run --user node:staff a; date -u +%H:%M:%S",
    'sshpass -p "$PASS" ssh db; sshpass -p password ssh db; git push -u origin main:release',
    "find /var/lib/mysql -print0\ndocker run --name mysql -p3306:3306\ngcc -pthread",
    "Authorization: Basic credentials\nAuthorization: Basic dXNlcjpwYXNz",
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


@pytest.mark.parametrize("size", [1, 7])
def test_every_sample_streams_as_it_scans(size):
    guard = Guard(REDACT_ALL, store="memory")
    for text in [marked.replace("«", "").replace("»", "") for _, marked in FOUND] + CLEAN:
        stream = guard.new_session().stream("llm_response")
        pieces = [stream.feed(text[at : at + size]) for at in range(0, len(text), size)]
        assert (
            "".join(pieces) + stream.close() == guard.new_session().scan(text, "llm_response").text
        )


def test_every_provider_format_is_found_whole():
    assert len({name for name, _ in SAMPLES}) >= 100
    missed = [
        name
        for name, key in SAMPLES
        for text in (key, f'"a\\n{key}"', f"Use {key}, please")
        if (f"secret.{name}", key) not in [(f.category, f.value) for f in detect_secrets(text)]
    ]
    assert missed == []


@pytest.mark.parametrize("unit", ["\\", "9x ", f"{HEADER} a "])
def test_a_long_text_after_a_header_takes_linear_time(unit):
    started = time.process_time()
    detect_secrets(HEADER + unit * (200_000 // len(unit)))
    assert time.process_time() - started < 2


def test_entropy_is_bits_a_character():
    assert [entropy(text) for text in ("", "aaaa", "abab", "abcdefgh")] == [0, 0, 1, 3]


def test_a_finding_does_not_print_its_value():
    assert KEY not in repr(detect_secrets(KEY))
