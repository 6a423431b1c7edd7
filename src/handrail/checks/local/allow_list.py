"""URLs as a browser reads them, and the entries that admit them."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_network
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from handrail.checks.local.url_spans import HOSTLESS
from handrail.hosts import address_of, origin_of

_SCHEME = re.compile(rf"([a-z][a-z0-9+.-]*)://|({'|'.join(HOSTLESS)}):", re.I)
_DEFAULT_PORTS = {"": 80, "http": 80, "https": 443}
_DOT_SEGMENT = re.compile(r"[/\\]\.\.?(?:[/\\;]|\Z)")
_CIDR = re.compile(r"/\d{1,3}")


class Url(NamedTuple):
    scheme: str
    """Empty if none is stated."""
    has_userinfo: bool = False
    host: str = ""
    address: IPv4Address | IPv6Address | None = None
    port: int | None = None
    path: str = ""
    query: str = ""
    fragment: str = ""


def parse(text: str) -> Url:
    """Raises ValueError for what is no URL."""
    text = text.replace("\\/", "/")
    stated = _SCHEME.match(text)
    if stated and stated[2]:
        return Url(stated[2].lower())
    scheme, rest = (stated[1].lower(), text[stated.end() :]) if stated else ("", text)
    # Browsers end the host at a backslash and other clients do not, so `@` counts on both sides.
    has_userinfo = "@" in re.split(r"[/?#]", rest, maxsplit=1)[0]
    parts = urlsplit("//" + rest.replace("\\", "/"))
    if not (origin := origin_of("//" + parts.netloc.rpartition("@")[2])):
        raise ValueError("the host is not a name or an address")
    host, port = origin.host, origin.port
    return Url(
        scheme, has_userinfo, host, address_of(host), port, parts.path, parts.query, parts.fragment
    )


class Entry:
    """A domain, a URL, an IP address or a CIDR range. Raises ValueError for anything else."""

    def __init__(self, text: str) -> None:
        text = text.strip()
        if re.fullmatch(r"[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*(?:/\d+)?", text):
            address, slash, bits = text.partition("/")
            text = f"[{address}]{slash}{bits}"
        self._url = url = parse(text)
        self._host = url.host.removeprefix("www.")
        self._path = url.path.rstrip("/")
        self._network = ip_network(url.address) if url.address else None
        if url.address and _CIDR.fullmatch(url.path):
            self._network, self._path = ip_network(url.host + url.path, strict=False), ""

    def admits(self, url: Url, subdomains: bool) -> bool:
        own = self._url
        return (
            self._admits_host(url, subdomains)
            and (own.scheme == url.scheme or not (own.scheme and url.scheme))
            and own.port in (None, _DEFAULT_PORTS.get(url.scheme) if url.port is None else url.port)
            and own.query in ("", url.query)
            and own.fragment in ("", url.fragment)
            and (not self._path or self._admits_path(url.path))
        )

    def _admits_host(self, url: Url, subdomains: bool) -> bool:
        if self._network or url.address:
            return bool(self._network and url.address and url.address in self._network)
        return url.host.removeprefix("www.") == self._host or (
            subdomains and url.host.endswith(f".{self._host}")
        )

    def _admits_path(self, path: str) -> bool:
        # A proxy and the server behind it may each decode once.
        climbs = _DOT_SEGMENT.search(unquote(unquote(path)))
        return f"{path}/".startswith(f"{self._path}/") and not climbs
