"""Puts values back into what a model wrote, except where that would send them to a stranger.

A value inside a URL leaves with the first request for it, and a chat window makes that request by
itself to show an image or a preview.
"""

import re
from collections.abc import Callable
from functools import cache

from handrail.content.vault import PLACEHOLDER, Vault
from handrail.detect import lazy
from handrail.detect.scanner import Scanner, Trigger
from handrail.detect.view import encode, unescape
from handrail.hosts import host_of

# Each form is an opener, in a group, and the rest of the URL.
_MARKED_UP = (
    r"""(=\s{0,2}\\?")\s{0,2}(?=(?:https?:)?[/\\]{2})[^"]*+"""
    r"""|(=\s{0,2}')\s{0,2}(?=(?:https?:)?[/\\]{2})[^']*+"""
    r"|(\]\(<)[^>\n]*+"
    r"|(\]\()(?!mailto:|tel:|[\"']\[)\S*+"
)
_BARE_OPENER = r"(//|:\\/\\/|(?<![a-z])www\.)"
_BARE_CHARACTER = r"""(?!"[,:]"|"[}\]]|\\n)[^\s<>]"""
# Neither of these changes what matches. They spare most characters the slower tests.
_FIRST = r"(?=[=\]/:w])"
_PLAIN_RUN = r"(?-i:[!#-;=?-\[\]-~]++)"
_URL = lazy.pattern(
    rf"{_FIRST}(?:{_MARKED_UP}|{_BARE_OPENER}(?:{_PLAIN_RUN}|{_BARE_CHARACTER})*+)", re.I
)
_BARE = 5
"""The group of `_BARE_OPENER`."""
# A cell of CSV or of a table, after one that holds a URL.
_NEXT_CELL = r"[,|](?-i:\[[A-Z0-9_]{1,80}_[1-9][0-9]{0,8}\])"
_URL_UP_TO_A_CELL = lazy.pattern(
    rf"{_FIRST}(?:{_MARKED_UP}|{_BARE_OPENER}"
    rf"(?:(?!{_NEXT_CELL}){_BARE_CHARACTER})*+[,|]?)",
    re.I,
)
_ADDRESS = lazy.pattern(r"(?:https?:)?((?://|www\.)[!-~]+)", re.I)
_CLOSING_MARKS = ".,;:!?)'\"`*|"
_LONGEST_KNOWN_URL = 2048
_REOPENERS = (None, '="// ', "='// ", "](<_", "](_", "//_")
_LONGEST_OPENER = 8
# A quote or a backslash ends a URL, unless a client could read on to another host.
_HOST = lazy.pattern(r"""//(?:[^/?#]*@|[\w.-]*+["'\\][\w.-])?[^\s"'<>\\]*""")
_HIDDEN_HOST = lazy.pattern(r"\A[^/\[]*//\[IP_ADDRESS_\d+\](?=(?::\d+)?(?:[/?#]|[^@]*\Z))")


class Restorer:
    """Restores consecutive pieces of one text, remembering whether it stopped inside a URL."""

    def __init__(
        self,
        vault: Vault,
        trusts_host: Callable[[str], bool] | None = None,
        spell: Callable[[str, str], str] | None = None,
    ) -> None:
        """`spell` takes a placeholder and its value, and gives what to write for it."""
        self._vault, self._spell = vault, spell
        self._trusts_host = trusts_host
        self._before = ""

    def restore(self, piece: str) -> str:
        text, done = self._before + piece, len(self._before)
        if not _may_hold_url(text):
            self._before = text[-_LONGEST_OPENER:]
            return self._values(piece)
        # An argument that is nothing but a URL has no cells.
        is_one_url = self._trusts_host and _ADDRESS.fullmatch(text)
        search = (_URL if is_one_url else _URL_UP_TO_A_CELL).search
        pieces, url = list[str](), None
        while found := search(text, url.end() if url else 0):
            known = self._written_by_the_user(text, found.start())
            url = known or found
            start = max(url.start(), done)
            written = text[start : url.end()]
            pieces += self._values(text[done:start]), self._in_url(written, known is not None)
            if self._would_swallow_a_value(url) and not self._is_trusted(written):
                # Whatever makes links of text stops at a space, but not at a comma or a bar.
                pieces.append(" ")
            done = max(url.end(), done)
        pieces.append(self._values(text[done:]))
        if url and url.end() == len(text):
            self._before = _REOPENERS[url.lastindex or 0] or ""
        else:
            self._before = text[url.end() if url else 0 :][-_LONGEST_OPENER:]
        return "".join(pieces)

    def _values(self, text: str) -> str:
        return (
            PLACEHOLDER.sub(self._spelt if self._spell else self._value, text)
            if "[" in text
            else text
        )

    def _value(self, token: re.Match[str]) -> str:
        # A value first seen inside JSON was stored with its escapes.
        return unescape(self._vault.values.get(token[0], token[0]))

    def _spelt(self, token: re.Match[str]) -> str:
        is_known = token[0] in self._vault.values
        return self._spell(token[0], self._value(token)) if self._spell and is_known else token[0]

    def _written_by_the_user(self, text: str, start: int) -> re.Match[str] | None:
        """The URL at `start`, if it is one of the user's own: it takes nothing anywhere new."""
        url = _URL.match(text, start, start + _LONGEST_KNOWN_URL) if self._vault.urls else None
        is_known = url and len(url[0]) < _LONGEST_KNOWN_URL and _address(url) in self._vault.urls
        return url if is_known else None

    def _would_swallow_a_value(self, url: re.Match[str]) -> bool:
        if url.lastindex != _BARE or not url[0].endswith((",", "|")):
            return False
        return PLACEHOLDER.match(url.string, url.end()) is not None

    def _in_url(self, url: str, is_known: bool) -> str:
        if is_known:
            return self._values(url)
        if self._trusts_host is None or "[" not in url:
            return url
        # A hidden address may itself be the host, and then goes nowhere else.
        if self._is_trusted(_HIDDEN_HOST.sub(lambda m: PLACEHOLDER.sub(self._value, m[0]), url)):
            return self._values(url)
        return _HIDDEN_HOST.sub(lambda match: self._values(match[0]), url)

    def _is_trusted(self, url: str) -> bool:
        hosts = [host_of(match[0]) for match in _HOST.finditer(url)]
        trusts = self._trusts_host
        return bool(hosts and trusts and all(host and trusts(host) for host in hosts))


def remember_urls(redacted: str, original: str, vault: Vault) -> None:
    """Note the URLs in the user's own text that redaction has changed."""
    if not _addresses_with_values().scan(encode(redacted)):
        return
    # A placeholder that was typed, or pasted, is not a value that the user put there.
    typed = {match[0] for match in PLACEHOLDER.finditer(original)}
    for url in _URL.finditer(redacted):
        tokens = {match[0] for match in PLACEHOLDER.finditer(url[0])}
        if tokens and tokens.isdisjoint(typed) and (address := _address(url)):
            vault.urls.add(address)


@cache
def _addresses_with_values() -> Scanner:
    """Finds a little too much, but far quicker than `_URL`, which long texts then rarely meet."""
    return Scanner([Trigger(0, rb"(?://|[wW]{3}\.)[!-~]*_[0-9]+\]", once=True)])


def _address(url: re.Match[str]) -> str | None:
    """Without its scheme and the marks around it, which differ between prose, Markdown and HTML."""
    start = url.start() if url.lastindex == _BARE else url.end(url.lastindex or 0)
    address = _ADDRESS.fullmatch(url.string, start, url.end())
    return address[1].rstrip(_CLOSING_MARKS) if address else None


def _may_hold_url(text: str) -> bool:
    """Far quicker than the pattern, and true of everything that it matches."""
    slashes = "//" in text or ("\\" in text and ("\\/" in text or "/\\" in text or "\\\\" in text))
    return slashes or "](" in text or "www." in text.lower()


def restore_answer(
    text: str, vault: Vault, trusts_host: Callable[[str], bool] | None = None
) -> str:
    return Restorer(vault, trusts_host).restore(text) if vault.values and "[" in text else text
