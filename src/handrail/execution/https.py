"""One HTTPS GET to addresses that the caller has checked, within one deadline."""

import http.client
import io
import socket
import ssl
import time
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv6Address
from typing import Any, cast

from handrail.errors import GuardError, ToolError
from handrail.execution.errors import execution_failed

HTTPS_PORT = 443

# Headers and chunk framing do not count as body, yet must not be endless. A one-byte chunk
# takes six bytes to send.
_HEADER_ALLOWANCE = 262_144
_FRAMING_FACTOR = 6


class Deadline:
    """The time left for all the steps of a request."""

    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    def remaining(self) -> float:
        """Seconds left; raises TimeoutError when there are none."""
        seconds = self._end - time.monotonic()
        if seconds <= 0:
            raise TimeoutError
        return seconds


def connect(addresses: Sequence[IPv4Address | IPv6Address], deadline: Deadline) -> socket.socket:
    """Connect to the first address that answers, with no further look-up."""
    *earlier, last = addresses
    for tried, address in enumerate(earlier):
        # Each gets a share of the time, so a silent address leaves some for the others.
        share = deadline.remaining() / (len(addresses) - tried)
        try:
            return _connect_to(address, share)
        except OSError:
            continue
    return _connect_to(last, deadline.remaining())


def get(tls: ssl.SSLSocket, host: str, target: str, deadline: Deadline, max_bytes: int) -> bytes:
    """The body of a successful response."""
    request = (
        f"GET {target} HTTP/1.1\r\nHost: {host}\r\nUser-Agent: handrail\r\n"
        "Accept: */*\r\nAccept-Encoding: identity\r\nConnection: close\r\n\r\n"
    )
    tls.settimeout(deadline.remaining())
    tls.sendall(request.encode("ascii"))
    reader = _BoundedReader(tls, deadline, max_bytes)
    with http.client.HTTPResponse(cast(socket.socket, reader), method="GET") as response:
        response.begin()
        _require_plain_success(response)
        body = response.read(max_bytes + 1)
        if len(body) > max_bytes:
            raise _too_large(max_bytes)
        # A read with a size does not complain when the server stops short of Content-Length.
        if response.length:
            raise http.client.IncompleteRead(b"")
        return body


class _BoundedReader(io.RawIOBase):
    """A socket's own time-out restarts on each read, which a dripping server could exploit."""

    def __init__(self, tls: ssl.SSLSocket, deadline: Deadline, max_bytes: int) -> None:
        self._tls = tls
        self._deadline = deadline
        self._max_bytes = max_bytes
        self._allowance = _HEADER_ALLOWANCE + _FRAMING_FACTOR * max_bytes

    def makefile(self, mode: str) -> io.BufferedReader:
        """All that `HTTPResponse` asks of a socket."""
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._tls.settimeout(self._deadline.remaining())
        received = self._tls.recv_into(buffer)
        self._allowance -= received
        if self._allowance < 0:
            raise _too_large(self._max_bytes)
        return received


def _connect_to(address: IPv4Address | IPv6Address, timeout: float) -> socket.socket:
    connection = socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6)
    try:
        connection.settimeout(timeout)
        connection.connect((str(address), HTTPS_PORT))
    except BaseException:
        connection.close()
        raise
    return connection


def _require_plain_success(response: http.client.HTTPResponse) -> None:
    answer = f"The server at `url` answered HTTP {response.status}"
    if 300 <= response.status < 400:
        raise ToolError(f"{answer}, and redirects are not followed.", "Request the final address.")
    if not 200 <= response.status < 300:
        raise ToolError(f"{answer}.", "Check the address, or try again later.")
    if response.getheader("Content-Encoding", "").strip().lower() not in ("", "identity"):
        raise ToolError(f"{answer} with a compressed body.", "Request an uncompressed resource.")


def _too_large(max_bytes: int) -> GuardError:
    return execution_failed(
        f"The response from `url` is larger than {max_bytes} bytes.",
        "Request something smaller, or raise `max_bytes`.",
    )
