"""The host of a URL, read by one rule everywhere.

A guard must judge the host that a client will reach. Where clients disagree about which host that
is, a URL has none: with user information, a backslash, a percent sign or a space before its path,
with a port outside 1 to 65535, or with an IPv4 address in any form but four decimal numbers.
"""

import re
import stringprep
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import NamedTuple

_LONGEST_NAME = 253
_HIGHEST_PORT = 65_535
_URL = re.compile(
    r"(?:([A-Za-z][A-Za-z0-9+.-]*+):)?//"
    r"(?:\[([0-9A-Fa-f.]*+:[0-9A-Fa-f:.]*+)\]|([^/?#:]{1,254}+))"
    r"(?::([0-9]{0,5}+))?(?=[/?#]|\Z)"
)
_NAME = re.compile(r"[a-z0-9_-]{1,63}+(?:\.[a-z0-9_-]{1,63}+)*+")
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
# The two editions of IDNA send these to different hosts: `ß` is `ss` in one and itself in the other.
_IDNA_DEVIATIONS = "ßς\u200c\u200d"
_UNSAFE_CHARACTER = re.compile(r"[\s\\\x00-\x1f\x7f-\x9f]")


class Origin(NamedTuple):
    """Where a URL leads."""

    scheme: str
    """In lower case, and empty for a URL that begins with `//`."""
    host: str
    """As `host_key` spells it."""
    port: int | None
    written_host: str
    """As the URL spells it, without brackets or a final dot."""


def origin_of(url: str) -> Origin | None:
    """Where `scheme://host...` or `//host...` leads, or None if clients could disagree."""
    if not (parts := _URL.match(url)):
        return None
    written, port = parts[2] or parts[3], int(parts[4]) if parts[4] else None
    host = host_key(written)
    if not host or (port is not None and not 0 < port <= _HIGHEST_PORT):
        return None
    return Origin((parts[1] or "").lower(), host, port, written.removesuffix("."))


def host_of(url: str) -> str | None:
    """The host of `origin_of(url)`."""
    origin = origin_of(url)
    return origin.host if origin else None


def web_origin_of(url: str) -> Origin | None:
    """The origin of a URL that is about to be requested: HTTP(S), and sound to its very end."""
    origin = None if _UNSAFE_CHARACTER.search(url) else origin_of(url)
    return origin if origin and origin.scheme in ("http", "https") else None


def host_key(host: str) -> str | None:
    """The spelling in which hosts are compared: lower-case ASCII, with no brackets or final dot.

    It is None for what is not a name or an address.
    """
    return _host_key(host) if len(host) <= _LONGEST_NAME + 1 else None


@lru_cache(maxsize=1024)
def _host_key(host: str) -> str | None:
    try:
        if ":" in host:
            address = IPv6Address(host)
            return None if address.scope_id else str(address.ipv4_mapped or address)
        name = (host if host.isascii() else _punycode(host)).lower().removesuffix(".")
        if _NUMBER.fullmatch(name.rpartition(".")[2]):
            return str(IPv4Address(name))
    except ValueError:
        return None
    return name if len(name) <= _LONGEST_NAME and _NAME.fullmatch(name) else None


def _punycode(name: str) -> str:
    # Python's IDNA knows Unicode 3.2. A browser may read a newer character as a plain letter.
    if any(c in _IDNA_DEVIATIONS or stringprep.in_table_a1(c) for c in name):
        raise ValueError("Clients disagree about this name.")
    return name.encode("idna").decode()


@lru_cache(maxsize=256)
def address_of(host: str) -> IPv4Address | IPv6Address | None:
    """The IP address that a host's key spells, or None for a name."""
    try:
        return ip_address(host)
    except ValueError:
        return None
