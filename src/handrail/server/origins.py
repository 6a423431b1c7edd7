"""Keeps web pages away from Handrail's servers.

A page can make a browser send to this machine in two ways. It can point its own name here, which
shows in `Host`, or it can call us by our name, which shows in `Origin`.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Literal

from handrail.hosts import address_of, host_key, host_of, origin_of

_DEFAULT_PORTS = {"http": 80, "https": 443}


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach a server that listens on `host`."""
    key = host_key(host) or ""
    address = address_of(key)
    return address.is_loopback if address else key == "localhost"


class OriginCheck:
    """The Host and Origin check. Loopback and `hosts` pass as a Host, and `origins` as an Origin.

    `browsers` says what else a browser may send:
    "none": nothing, not even a request that has no Origin.
    "local": requests whose Origin is the server itself, on loopback.
    "own_pages": those under any Host that passes. So does every IP address, which no site can own.
    """

    def __init__(
        self,
        browsers: Literal["none", "local", "own_pages"],
        hosts: Iterable[str] = (),
        origins: Iterable[str] = (),
    ) -> None:
        self._browsers = browsers
        self._hosts = {host_key(host) or host_of(f"//{host}") for host in hosts} - {None}
        self._origins = set(map(_origin_key, origins))
        self._answers_to = lru_cache(maxsize=64)(self._is_own_host)

    def refused_header(self, headers: Mapping[str, str]) -> Literal["Host", "Origin"] | None:
        """The header that fails the check, if one does."""
        # A browser always sends Host. A load balancer's probe may not.
        host, origin = headers.get("host", "localhost"), headers.get("origin")
        if not self._answers_to(host):
            return "Host"
        if self._browsers == "none" and headers.get("sec-fetch-site", "none") != "none":
            return "Origin"
        return None if origin is None or self._admits(_origin_key(origin), host) else "Origin"

    def _is_own_host(self, header: str) -> bool:
        host = host_of(f"//{header}")
        if not host or any(mark in header for mark in "/?#"):
            return False
        is_address = self._browsers == "own_pages" and address_of(host) is not None
        return is_address or is_loopback(host) or host in self._hosts

    def _admits(self, origin: str, host: str) -> bool:
        if origin in self._origins:
            return True
        if self._browsers == "own_pages":
            return origin in (_origin_key(f"http://{host}"), _origin_key(f"https://{host}"))
        is_local = self._browsers == "local" and is_loopback(host_of(f"//{host}") or "")
        return is_local and origin == _origin_key(f"http://{host}")


def _origin_key(url: str) -> str:
    """The spelling in which origins are compared. One with no host, like `null`, stays as it is."""
    if not (origin := origin_of(url)):
        return url.lower().rstrip("/")
    return f"{origin.scheme}://{origin.host}:{origin.port or _DEFAULT_PORTS.get(origin.scheme)}"
