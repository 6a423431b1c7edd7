"""Fetching from listed domains on the public internet."""

import http.client
import socket
import ssl
import string
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Any
from urllib.parse import quote, urlsplit

from handrail.calls.action import Action
from handrail.calls.conditions import domain_keys
from handrail.errors import ToolError
from handrail.execution import https
from handrail.execution.addresses import is_public
from handrail.execution.arguments import require_capability, system_argument
from handrail.execution.errors import ExecutorRefusal, execution_failed
from handrail.execution.settings import positive_count, timeout_seconds
from handrail.hosts import host_key, web_origin_of

Resolver = Callable[..., Sequence[tuple[Any, ...]]]


class NetworkExecutor:
    """An executor that sends an HTTPS GET to a host in `domains`, if all its addresses are public."""

    capabilities = frozenset({"network.request"})

    def __init__(
        self,
        domains: Iterable[str],
        timeout: float = 10,
        max_bytes: int = 65_536,
        *,
        resolver: Resolver = socket.getaddrinfo,
        ssl_context: ssl.SSLContext | None = None,
    ) -> None:
        self.domains = _checked_domains(domains)
        self.timeout = timeout_seconds(timeout)
        self.max_bytes = positive_count("max_bytes", max_bytes)
        if not callable(resolver):
            raise ValueError("`resolver` must be a function like socket.getaddrinfo.")
        self._resolver = resolver
        self._context = ssl.create_default_context() if ssl_context is None else ssl_context
        if not isinstance(self._context, ssl.SSLContext) or not self._context.check_hostname:
            raise ValueError("`ssl_context` must be an SSLContext that checks host names.")

    def execute(self, action: Action) -> str:
        """The result is the body of the response, as text."""
        require_capability(action, self.capabilities)
        host, target = _split_url(system_argument(action, "url"))
        if self.domains.isdisjoint(domain_keys(host)):
            raise ExecutorRefusal(
                "The host in `url` is not one of this tool's domains.",
                "Use a listed domain, or add this one to `domains`.",
            )
        try:
            return self._fetch(host, target).decode(errors="replace")
        except TimeoutError:
            raise execution_failed(
                f"Fetching `url` took more than {self.timeout:g} seconds.",
                "Try again later, or raise `timeout`.",
            ) from None
        except ssl.SSLCertVerificationError:
            raise ToolError(
                "The server at `url` has no valid certificate for its host name.",
                "Check the host name, or use another source.",
            ) from None
        # http.client lets ValueError out for some malformed chunk sizes.
        except (OSError, ValueError, http.client.HTTPException):
            raise ToolError(
                "The connection to `url` failed, or its response was incomplete or malformed.",
                "Check the address, or try again later.",
            ) from None

    def _fetch(self, host: str, target: str) -> bytes:
        deadline = https.Deadline(self.timeout)
        with https.connect(self._public_addresses(host, deadline), deadline) as connection:
            connection.settimeout(deadline.remaining())
            with self._context.wrap_socket(connection, server_hostname=host) as tls:
                return https.get(tls, host, target, deadline, self.max_bytes)

    def _public_addresses(
        self, host: str, deadline: https.Deadline
    ) -> list[IPv4Address | IPv6Address]:
        lookup = _start_lookup(self._resolver, host)
        try:
            records = lookup.result(deadline.remaining())
        except socket.gaierror:
            records = []
        addresses = list(dict.fromkeys(ip_address(record[4][0]) for record in records))
        if not addresses:
            raise ToolError("The host in `url` was not found.", "Check the host's spelling.")
        if not all(map(is_public, addresses)):
            raise ExecutorRefusal(
                "The host in `url` has an address that is not public.",
                "Use a host on the public internet.",
            )
        return addresses


def _start_lookup(resolver: Resolver, host: str) -> Future[Sequence[tuple[Any, ...]]]:
    """A look-up has no time-out of its own, so it runs on a thread that can be abandoned."""
    lookup: Future[Sequence[tuple[Any, ...]]] = Future()

    def resolve() -> None:
        try:
            lookup.set_result(resolver(host, https.HTTPS_PORT, type=socket.SOCK_STREAM))
        except Exception as error:
            lookup.set_exception(error)

    threading.Thread(target=resolve, name="handrail-lookup", daemon=True).start()
    return lookup


def _split_url(url: str) -> tuple[str, str]:
    """The host and the request target."""
    origin = web_origin_of(url)
    if not (
        origin
        and origin.scheme == "https"
        and origin.port in (None, https.HTTPS_PORT)
        and origin.written_host.isascii()
        and ":" not in origin.written_host
    ):
        raise ExecutorRefusal(
            "`url` is not a plain HTTPS address on port 443.",
            "Use https://, an ASCII host name and no credentials, port, spaces or backslashes.",
        )
    parts = urlsplit(url)
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    return origin.host, quote(target, safe=string.punctuation)


def _is_domain(name: object) -> bool:
    is_ascii_name = isinstance(name, str) and name.isascii() and ":" not in name
    return is_ascii_name and host_key(str(name).removeprefix("*.")) is not None


def _checked_domains(domains: Iterable[str]) -> frozenset[str]:
    is_collection = isinstance(domains, Iterable) and not isinstance(domains, str)
    listed = list(domains) if is_collection else []
    if not listed or not all(map(_is_domain, listed)):
        raise ValueError("`domains` must list ASCII names such as example.com or *.example.com.")
    return frozenset(name.lower().removesuffix(".") for name in listed)
