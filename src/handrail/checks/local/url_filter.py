"""URL Filter: every URL must be on the allow list."""

import re
from typing import Annotated

from pydantic import AfterValidator

from handrail.checks.base import CheckResult, LocalCheck
from handrail.checks.local.allow_list import Entry, parse
from handrail.checks.local.url_spans import HOSTLESS, UNFINISHED, url_spans
from handrail.detect import Finding
from handrail.detect.finding import Kind
from handrail.detect.view import View
from handrail.policy.base import Many, Section, Some

_KIND = Kind("urls", "urls.url", 1.0)


def _entry(text: str) -> str:
    try:
        Entry(text)
    except ValueError:
        fix = "Write a domain, a URL, an IP address or a CIDR range"
        hint = ", and set allow_subdomains instead of using *." if "*" in text else "."
        raise ValueError(f"this entry can match no URL. {fix}{hint}") from None
    return text


def _scheme(text: str) -> str:
    scheme = text.strip().lower().removesuffix("//").removesuffix(":")
    if not re.fullmatch(r"[a-z][a-z0-9+.-]*", scheme):
        raise ValueError("this is not a scheme. Write one such as https.")
    return scheme


class UrlFilterConfig(Section):
    url_allow_list: Many[Annotated[str, AfterValidator(_entry)]] = ()
    allowed_schemes: Some[Annotated[str, AfterValidator(_scheme)]] = ("https",)
    block_userinfo: bool = True
    allow_subdomains: bool = False


class UrlFilter(LocalCheck):
    config_model = UrlFilterConfig
    unfinished = UNFINISHED

    def __init__(self, config: UrlFilterConfig) -> None:
        self._config = config
        self._entries = [Entry(text) for text in config.url_allow_list]

    def find(self, text: str) -> list[Finding]:
        view = View(text)
        spans = [(start, end, _KIND) for start, end in url_spans(view.data)]
        return view.findings(spans) if spans else []

    def report(self, text: str, findings: list[Finding]) -> CheckResult:
        config = self._config
        reasons = {url: self._objection(url) for url in dict.fromkeys(f.value for f in findings)}
        blocked = [url for url, reason in reasons.items() if reason]
        info = {
            "config": {
                "allowed_schemes": list(config.allowed_schemes),
                "block_userinfo": config.block_userinfo,
                "allow_subdomains": config.allow_subdomains,
                "url_allow_list": list(config.url_allow_list),
            },
            "detected": list(reasons),
            "allowed": [url for url, reason in reasons.items() if not reason],
            "blocked": blocked,
            "blocked_reasons": [f"{url}: {reasons[url]}" for url in blocked],
        }
        return CheckResult(bool(blocked), info=info)

    def _objection(self, text: str) -> str | None:
        """Judges the URL as it was written, because that is what a client will be given."""
        config = self._config
        if re.search(r"[\t\r\n]", text):
            return "Contains a tab or a line break"
        try:
            url = parse(text)
        except ValueError:
            return "Invalid URL"
        if url.scheme and url.scheme not in config.allowed_schemes:
            return f"Blocked scheme: {url.scheme}"
        if url.has_userinfo and config.block_userinfo:
            return "Contains userinfo"
        if url.scheme in HOSTLESS and not url.host:
            return None
        admitted = any(entry.admits(url, config.allow_subdomains) for entry in self._entries)
        return None if admitted else "Not in allow list"
