import random
from urllib.parse import urlsplit

import httpx2
import pytest
import yarl
from calling import attempt

from handrail import Guard
from handrail.calls.flow import values
from handrail.checks.local.allow_list import parse
from handrail.content.restoring import restore_answer
from handrail.content.vault import Vault
from handrail.hosts import host_key, host_of, origin_of, web_origin_of

SPELLINGS = {
    "https://Shop.Example./a@b\\c": "shop.example",
    "//shop.example:8443?x": "shop.example",
    "HTTP://shop.example:#x": "shop.example",
    "https://BÜCHER.example": "xn--bcher-kva.example",
    "https://\uff53hop\u3002example": "shop.example",
    "http://my_service": "my_service",
    "http://192.0.2.1.:65535": "192.0.2.1",
    "http://[2001:DB8:0::1]:80/": "2001:db8::1",
    "http://[::ffff:192.0.2.1]": "192.0.2.1",
}
AMBIGUOUS = [
    "shop.example:0", "shop.example:65536", "shop.example:8o", "shop.example:\u0668\u0660",
    "shop.example..", ".shop.example", "sh%6fp.example", "shop .example", "straße.example",
    "sh\u200dop.example", "\U0001f142hop.example", "shop.example\uff0f.other.example",
    "2130706433", "0x7f.1", "127.1", "010.0.0.1", "[::1", "[192.0.2.1]", "[fe80::1%25eth0]",
    "[::1]x", "a" * 64 + ".example", "a." * 127 + "example", "",
]  # fmt: skip
MISLEADING = ["ana@shop.example", "shop.example\\@other.example", "shop.example'@other.example"]


@pytest.mark.parametrize(("url", "host"), SPELLINGS.items())
def test_a_host_has_one_spelling(url, host):
    assert host_of(url) == host == host_key(host)


@pytest.mark.parametrize("authority", AMBIGUOUS + MISLEADING)
def test_no_reader_finds_a_host_where_clients_disagree(authority):
    url = f"https://{authority}/a"
    assert origin_of(url) is None and values.host_of(url) is None
    if authority not in MISLEADING:
        with pytest.raises(ValueError):
            parse(url)


@pytest.mark.parametrize("url", ["ftp://a.example", "//a.example", "https://a.example/a b\\\x85"])
def test_a_url_to_request_is_http_and_sound_to_its_end(url):
    assert host_of(url) == "a.example" and web_origin_of(url) is None


@pytest.mark.parametrize(
    ("authority", "is_restored"),
    [
        ("SHOP.example.", True),
        ("shop.example\\@other.example", False),
        ("shop.example'@other.example", False),
        ("shop.example'.other.example", False),
        ("shop.example:99999", False),
    ],
)
def test_a_value_is_restored_only_into_a_url_of_the_trusted_host(authority, is_restored):
    vault = Vault()
    vault.values["[EMAIL_1]"] = "ana@shop.example"
    text = restore_answer(f"https://{authority}/?to=[EMAIL_1]", vault, "shop.example".__eq__)
    assert ("[EMAIL_1]" not in text) == is_restored


@pytest.mark.parametrize(
    ("host", "code"),
    [
        ("\uff42ad.example", "TOOL_DENIED"),
        ("[::ffff:c000:201]", "TOOL_DENIED"),
        ("3221225985", "INVALID_ARGUMENTS"),
        ("\U0001f131ad.example", "INVALID_ARGUMENTS"),
    ],
)
def test_no_spelling_gets_past_a_deny_rule(host, code):
    deny = {
        "effect": "deny",
        "capability": "network.request",
        "domains": ["bad.example", "192.0.2.1"],
    }
    guard = Guard({"rules": [deny, {"effect": "allow", "tools": ["fetch"]}]}, store="memory")

    @guard.tool(capability="network.request")
    def fetch(url: str):
        return "fetched"

    assert attempt(guard, "fetch", url="https://good.example/").ok
    assert attempt(guard, "fetch", url=f"https://{host}/").error.code == code


def test_every_client_reaches_the_host_that_we_name():
    pieces = [*"aB1.:@\\/?#%[] \t-_üß\uff41\u3002\xad", "shop", ".example", "::1", "0x7f", ":80"]
    readers = (
        lambda url: urlsplit(url).hostname,
        lambda url: yarl.URL(url).raw_host,
        lambda url: httpx2.URL(url).raw_host.decode(),
    )
    rng, compared = random.Random(0), 0
    for _ in range(10_000):
        url = "https://" + "".join(rng.choices(pieces, k=rng.randint(1, 6)))
        if not (host := host_of(url)):
            continue
        assert host.isascii() and host_key(host) == host
        for read in readers:
            try:
                theirs = read(url)
            except (ValueError, httpx2.InvalidURL):
                continue
            compared += 1
            assert host_key(theirs) == host, url
    assert compared > 2000
