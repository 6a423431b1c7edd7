"""Puts values back into what a model wrote, except where that would send them to a stranger.

A value inside a URL leaves with the first request for it, and a chat window makes that request by
itself to show an image or a preview.
"""

import re
from collections.abc import Callable
from urllib.parse import urlsplit

from handrail.content.vault import PLACEHOLDER, Vault
from handrail.detect.view import unescape

# Each form is an opener, in a group, and the rest of the URL.
_URL = re.compile(
    r"""(=\s{0,2}\\?")\s{0,2}(?=(?:https?:)?[/\\]{2})[^"]*+"""
    r"""|(=\s{0,2}')\s{0,2}(?=(?:https?:)?[/\\]{2})[^']*+"""
    r"|(\]\(<)[^>\n]*+"
    r"|(\]\()(?!mailto:|tel:|[\"']\[)\S*+"
    r"""|(//|:\\/\\/|(?<![a-z])www\.)(?:(?!"[,:]"|"[}\]]|\\n)[^\s<>])*+""",
    re.I,
)
_REOPENERS = (None, '="// ', "='// ", "](<_", "](_", "//_")
_LONGEST_OPENER = 8
_HOST = re.compile(r"(?:https?:)?//[^\s\"'<>\\]*")
_HIDDEN_HOST = re.compile(r"\A[^/\[]*//\[IP_ADDRESS_\d+\](?=(?::\d+)?(?:[/?#]|[^@]*\Z))")


class Restorer:
    """Restores consecutive pieces of one text, remembering whether it stopped inside a URL."""

    def __init__(self, vault: Vault, trusts_host: Callable[[str], bool] | None = None) -> None:
        self._vault = vault
        self._trusts_host = trusts_host
        self._before = ""

    def restore(self, piece: str) -> str:
        text, done = self._before + piece, len(self._before)
        if not _may_hold_url(text):
            self._before = text[-_LONGEST_OPENER:]
            return self._values(piece)
        pieces, url = list[str](), None
        for url in _URL.finditer(text):
            start = max(url.start(), done)
            pieces += self._values(text[done:start]), self._in_url(text[start : url.end()])
            done = max(url.end(), done)
        pieces.append(self._values(text[done:]))
        if url and url.end() == len(text):
            self._before = _REOPENERS[url.lastindex or 0] or ""
        else:
            self._before = text[url.end() if url else 0 :][-_LONGEST_OPENER:]
        return "".join(pieces)

    def _values(self, text: str) -> str:
        if "[" not in text:
            return text
        values = self._vault.values
        # A value first seen inside JSON was stored with its escapes.
        return PLACEHOLDER.sub(lambda match: unescape(values.get(match[0], match[0])), text)

    def _in_url(self, url: str) -> str:
        if self._trusts_host is None or "[" not in url:
            return url
        # A hidden address may itself be the host, and then goes nowhere else.
        url = _HIDDEN_HOST.sub(lambda match: self._values(match[0]), url)
        hosts = [_host(match[0]) for match in _HOST.finditer(url)]
        return self._values(url) if hosts and all(map(self._trusts_host, hosts)) else url


def _may_hold_url(text: str) -> bool:
    """Far quicker than the pattern, and true of everything that it matches."""
    return "//" in text or "\\" in text or "](" in text or "www." in text.lower()


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
        return "" if "@" in parts.netloc else parts.hostname or ""
    except ValueError:
        return ""


def restore_answer(
    text: str, vault: Vault, trusts_host: Callable[[str], bool] | None = None
) -> str:
    return Restorer(vault, trusts_host).restore(text) if vault.values and "[" in text else text
