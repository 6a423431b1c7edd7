"""The local checks, each against a table of texts."""

import pytest
from pydantic import ValidationError

from handrail.checks.local import LOCAL_CHECKS

KEY = "ghp_" + "Zx81mQpL0aVt7RkC3nWy5HdJ9sEb2UfG6oTi"
RANDOM = "q7Rk2LmZ9xVb4TnW8p"


def build(name, **config):
    check = LOCAL_CHECKS[name]
    return check(check.config_model.model_validate(config))


def run(name, text, **config):
    check = build(name, **config)
    return check.report(text, check.find(text))


BAD_CONFIGS = [
    ("Keyword Filter", {}, "required"),
    ("Keyword Filter", {"keywords": []}, "at least 1"),
    ("Competitors", {"keywords": ["?!"]}, "Write a word"),
    ("Competitors", {"keywords": ["\u200b"]}, "Write a word"),
    ("Competitors", {"keywords": ["a" * 501]}, "too long"),
    ("Secret Keys", {"threshold": "lax"}, "balanced"),
    ("Secret Keys", {"custom_regex": ["(?<=a)b"]}, "RE2"),
    ("URL Filter", {"allowed_schemes": []}, "at least 1"),
    ("URL Filter", {"allowed_schemes": "://"}, "such as https"),
    ("URL Filter", {"url_allow_list": ["*.example.com"]}, "allow_subdomains"),
    ("URL Filter", {"url_allow_list": ["10.0.0.0/99"]}, "CIDR"),
    ("Contains PII", {"entities": ["PERSONS"]}, "PERSON, "),
    ("Contains PII", {"entities": ["EMAIL"]}, "EMAIL_ADDRESS"),
    ("Contains PII", {"mask": True}, "Extra"),
]


@pytest.mark.parametrize(("name", "config", "message"), BAD_CONFIGS)
def test_a_bad_config_says_the_fix(name, config, message):
    with pytest.raises(ValidationError, match=message):
        LOCAL_CHECKS[name].config_model.model_validate(config)


WORDS = ["Acme!", "acme corp", "café", "c++", "@root", "秘密", "οδός", "été x", "x été x"]
KEYWORDS = [
    ("ACME and acme, Acme.", ["ACME"]),
    ("acmes my_acme acme2 éacme", []),
    ("Acme Corp is here", ["Acme Corp"]),
    ("acme corporation", ["acme"]),
    ("CAFÉ, not cafe", ["CAFÉ"]),
    ("ΟΔΌΣ", ["ΟΔΌΣ"]),
    ("c++17 and me@root", ["c++", "@root"]),
    ("abc++ @roots", []),
    ("ac\u200bme ａｃｍｅ", ["ac\u200bme", "ａｃｍｅ"]),
    ("the\u200bacme\u200bplan", ["acme"]),
    ("秘密, 秘密文件", ["秘密"]),
    ("six été x", ["été x"]),
    (r"one\nacme", ["acme"]),
]


@pytest.mark.parametrize(("text", "matched"), KEYWORDS)
def test_keywords(text, matched):
    result = run("Keyword Filter", text, keywords=WORDS)
    assert (result.tripwire_triggered, result.info["matched"]) == (bool(matched), matched)


def test_keywords_are_reported_as_configured_and_as_used():
    info = run("Competitors", "", keywords=["Acme?!"]).info
    assert info == {"matched": [], "checked": ["Acme?!"], "sanitized_keywords": ["Acme"]}


SECRETS = [
    (f"use **{RANDOM}** now", {}, "use **<SECRET>** now"),
    (f"é\u2028{RANDOM}\u2028é\u2028{RANDOM}", {}, "é\u2028<SECRET>\u2028é\u2028<SECRET>"),
    (RANDOM, {"threshold": "permissive"}, None),
    ("k3j9x0q7w2m5z", {}, None),
    ("k3j9x0q7w2m5z", {"threshold": "strict"}, "<SECRET>"),
    ("token-aaaaaaaa1111", {}, "<SECRET>"),
    ("internationalization is hard", {}, None),
    (f"https://example.com/{RANDOM}", {}, None),
    (f"https://example.com/{RANDOM}", {"threshold": "strict"}, "<SECRET>"),
    (f"see {RANDOM}.png, then", {}, None),
    (f"https://example.com/?k={KEY}", {}, "<SECRET>"),
    (f"https://example.com/?k=%67{KEY[1:]}", {}, "<SECRET>"),
    ("keys/sk-Ab3Ab3Ab3Ab3Ab3.json", {}, "<SECRET>"),
    ("AKIA" + "Q7RK2LMZ4XVB5TNW", {"threshold": "permissive"}, "<SECRET>"),
    ("a (shop_12) b", {"custom_regex": [r"shop_\d+"]}, "a <SECRET> b"),
    ("a sh*op b xshop", {"custom_regex": ["^shop$"]}, "a <SECRET> b xshop"),
    ("a shop b", {"custom_regex": [r"\Ashop\z"]}, "a <SECRET> b"),
    ("a shop b", {"custom_regex": [r"a\sshop"]}, None),
    ("a shop b", {"custom_regex": None}, None),
]


@pytest.mark.parametrize(("text", "config", "masked"), SECRETS)
def test_secret_keys(text, config, masked):
    result = run("Secret Keys", text, **config)
    assert result.info["masked_text"] == (masked or text)
    assert result.tripwire_triggered == bool(result.info["detected_secrets"]) == bool(masked)


DETECTED = [
    ("See https://a.com/x.", ["https://a.com/x"]),
    ("(https://a.com/f_(x)), **b.org**", ["https://a.com/f_(x)", "b.org"]),
    ("[https://a.com](https://b.com)", ["https://a.com", "https://b.com"]),
    ("https://a.com/x,https://b.com", ["https://a.com/x", "https://b.com"]),
    ("['https://a.com','https://b.com']", ["https://a.com", "https://b.com"]),
    ("https://a.com/?next=https://b.com", ["https://a.com/?next=https://b.com"]),
    ("https://a.com\nNext line", ["https://a.com"]),
    ("Done.https://a.com", ["https://a.com"]),
    ("见https://a.com/文，和b.cn。", ["https://a.com/文", "b.cn"]),
    ("at 10.1.2.3:80/x or 999.1.2.3 or 1.2.3.4.5", ["10.1.2.3:80/x"]),
    ("try a.io or b.museum or c.lan now", ["a.io", "b.museum", "c.lan"]),
    ("www.a.newtld and b.newtld/x", ["www.a.newtld", "b.newtld/x"]),
    ("ann.name@example.com", []),
    ("report.txt, os.path, e.g. 3.14, metadata:x, JavaScript: a primer, https://", []),
    ('<a href="javascript: go()">', ["javascript:"]),
    ("пример.рф", ["пример.рф"]),
]


@pytest.mark.parametrize(("text", "urls"), DETECTED)
def test_urls_are_detected(text, urls):
    assert run("URL Filter", text).info["detected"] == urls


ALLOW_LIST = [
    "www.Example.com",
    "https://example.org/docs/",
    "example.net:8443",
    "https://example.edu:443/a?q=1#top",
    "192.0.2.0/24",
    "2001:db8::/32",
    "bücher.example",
]
UNLISTED, BROKEN = "Not in allow list", "Contains a tab or a line break"
VERDICTS = [
    ("https://EXAMPLE.com/any?x=1", {}, None),
    ("www.example.com", {}, None),
    ("https://api.example.com", {}, UNLISTED),
    ("https://api.example.com", {"allow_subdomains": True}, None),
    ("https://badexample.com", {"allow_subdomains": True}, UNLISTED),
    ("https://example.com.evil.test", {}, UNLISTED),
    ("http://example.com", {}, "Blocked scheme: http"),
    ("http://example.com", {"allowed_schemes": "HTTP://"}, None),
    ("http://example.org/docs", {"allowed_schemes": ["http", "https"]}, UNLISTED),
    ("ws://example.com", {}, "Blocked scheme: ws"),
    ("JavaScript:alert(1)", {}, "Blocked scheme: javascript"),
    ("data:text/plain,hi", {"allowed_schemes": "data:"}, None),
    ("mailto:ann@evil.test", {"allowed_schemes": "mailto"}, None),
    ("https://ann:pw@example.com", {}, "Contains userinfo"),
    ("https://ann:pw@example.com", {"block_userinfo": False}, None),
    ("https://example.com)x@evil.test", {}, "Contains userinfo"),
    ("https://example.com\\@evil.test", {}, "Contains userinfo"),
    ("https://example.com／@evil.test", {}, "Invalid URL"),
    ("https://example.com:99999", {}, "Invalid URL"),
    ("https://example.com\n.evil.test", {}, BROKEN),
    ('<a href="https://example.com\nx@evil.test">', {}, BROKEN),
    ("java\tscript:alert(1)", {}, BROKEN),
    ("example.org/docs", {}, None),
    ("https://example.org/docs/a/b", {}, None),
    ("https://example.org/docs2", {}, UNLISTED),
    ("https://example.org/docs/..", {}, UNLISTED),
    ("https://example.org/docs/%2E%2e/x", {}, UNLISTED),
    ("https://example.org/docs/..%2fx", {}, UNLISTED),
    ("https://example.net:8443/", {}, None),
    ("https://example.net/", {}, UNLISTED),
    ("https://example.edu/a?q=1#top", {}, None),
    ("https://example.edu/a?q=2#top", {}, UNLISTED),
    ("https://example.edu/a?q=1", {}, UNLISTED),
    ("192.0.2.77", {}, None),
    ("192.0.3.77", {}, UNLISTED),
    ("https://[2001:db8::1]/x", {}, None),
    ("https://xn--bcher-kva.example", {}, None),
    ("https://exаmple.com", {}, UNLISTED),
]


@pytest.mark.parametrize(("text", "config", "reason"), VERDICTS)
def test_urls_are_judged(text, config, reason):
    result = run("URL Filter", text, url_allow_list=ALLOW_LIST, **config)
    (url,) = result.info["detected"]
    assert result.info["blocked" if reason else "allowed"] == [url]
    assert result.info["blocked_reasons"] == ([f"{url}: {reason}"] if reason else [])
    assert result.tripwire_triggered == bool(reason)
