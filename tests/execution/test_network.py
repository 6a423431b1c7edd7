import socket
import socketserver
import ssl
import threading
import time
from contextlib import suppress
from ipaddress import ip_address

import pytest
import trustme

from execution.test_executors import SECRET, action, failure
from handrail.errors import GuardError, ToolError
from handrail.execution import ExecutorRefusal, NetworkExecutor
from handrail.execution.addresses import is_public

PUBLIC = "93.184.216.34"
OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"


class Site(socketserver.ThreadingTCPServer):
    """A TLS server on loopback, with the fake DNS that leads to it."""

    def __init__(self, authority):
        super().__init__(("127.0.0.1", 0), None)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("site.test", "a.wild.test").configure_cert(self.tls)
        self.trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        authority.configure_trust(self.trust)
        self.addresses, self.unreachable = [PUBLIC], []
        self.lookups, self.connections, self.requests = [], [], []
        self.reply, self.pause = [OK + b"\r\nhello"], 0

    def finish_request(self, request, client_address):
        with suppress(OSError), self.tls.wrap_socket(request, server_side=True) as tls:
            self.requests.append(tls.recv(4096))
            for piece in self.reply:
                tls.sendall(piece)
                time.sleep(self.pause)

    def resolve(self, host, port, **options):
        self.lookups.append(host)
        return [(0, 0, 0, "", (address, port)) for address in self.addresses]

    def fetch(self, url=f"https://site.test/{SECRET}", **settings):
        settings = {"resolver": self.resolve, "ssl_context": self.trust, **settings}
        executor = NetworkExecutor(["Site.test.", "*.wild.test"], **settings)
        return executor.execute(action("network.request", url=url))


@pytest.fixture(autouse=True)
def site(monkeypatch):
    """Every connection lands on loopback, whatever the code under test asks for."""
    real_connect = socket.socket.connect

    def connect(self, address):
        server.connections.append(address)
        if address[0] in server.unreachable or self.family != socket.AF_INET:
            raise ConnectionRefusedError
        real_connect(self, server.server_address)

    monkeypatch.setattr(socket.socket, "connect", connect)
    monkeypatch.setattr(socket.socket, "connect_ex", connect)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("real look-up"))
    with Site(trustme.CA()) as server:
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        yield server
        server.shutdown()


def test_resolves_once_and_connects_to_that_address(site, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:1")
    assert site.fetch("https://SITE.test.:443/é%20?q=1#part") == "hello"
    assert (site.lookups, site.connections) == (["site.test"], [(PUBLIC, 443)])
    assert site.requests[0].startswith(b"GET /%C3%A9%20?q=1 HTTP/1.1\r\nHost: site.test\r\n")


def test_wildcards_and_chunked_bodies(site):
    site.reply = [CHUNKED, b"2\r\nhi\r\n1\r\n\xff\r\n0\r\n\r\n"]
    assert site.fetch("https://a.wild.test") == "hi\ufffd"


def test_falls_back_to_the_next_address(site):
    site.addresses = ["2606:2800::1", PUBLIC]
    assert site.fetch() == "hello"
    assert [host for host, _ in site.connections] == site.addresses


def test_refuses_other_urls_before_any_lookup(site):
    hosts = ["wild.test", "xwild.test", ".wild.test", "a.site.test", "site.test.other.test", ""]
    hosts += ["site.test:8443", f"u:{SECRET}@site.test", "site.test\\@a", "si\nte.test", "["]
    hosts += ["ſite.test", "site.test/a b", "site.test/\r\nA:b"]
    for url in ["http://site.test", "site.test", *(f"https://{host}" for host in hosts)]:
        failure(ExecutorRefusal, "`url`", site.fetch, url)
    assert site.lookups == site.connections == []


def test_one_private_address_refuses_the_host(site):
    ipv4 = "0.0.0.0 10.0.0.1 100.64.0.1 127.0.0.1 169.254.1.1 172.31.0.1 192.0.0.8 192.168.0.1"
    ipv6 = ":: ::1 fe80::1%lo fec0::1 fd00::1 ff0e::1 2001::1 2001:db8::1 64:ff9b:1::1"
    wrapped = "::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1:: ::ffff:100.64.0.1"
    for address in f"{ipv4} 224.0.0.1 255.255.255.255 {ipv6} {wrapped}".split():
        site.addresses = [PUBLIC, address]
        failure(ExecutorRefusal, "not public", site.fetch)
    assert site.connections == []


def test_wrapped_public_addresses_are_public():
    for address in f"::ffff:{PUBLIC}", f"64:ff9b::{PUBLIC}", "2002:5db8:d822::1":
        assert is_public(ip_address(address))


def test_the_certificate_must_be_trusted_and_match(site):
    failure(ToolError, "certificate", site.fetch, "https://b.wild.test")
    failure(ToolError, "certificate", lambda: site.fetch(ssl_context=None))
    assert site.requests == []
    site.trust.check_hostname = False
    with pytest.raises(ValueError, match="ssl_context"):
        site.fetch()


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (f"HTTP/1.1 404 {SECRET}\r\n\r\n{SECRET}".encode(), "404"),
        (b"HTTP/1.1 302 Found\r\nLocation: https://site.test/b\r\n\r\n", "redirects"),
        (OK + b"Content-Encoding: gzip\r\n\r\n", "compressed"),
        (OK + b"Content-Length: 9\r\n\r\nshort", "incomplete"),
        (CHUNKED + b"9\r\nshort", "incomplete"),
        (SECRET.encode(), "malformed"),
    ],
)
def test_bad_answers_are_ordinary_failures(site, reply, cause):
    site.reply = [reply]
    failure(ToolError, cause, site.fetch)
    assert len(site.connections) == 1


def test_unreachable_and_unknown_hosts(site):
    def unknown(*_, **__):
        raise socket.gaierror(SECRET)

    site.unreachable = [PUBLIC]
    failure(ToolError, "connection", site.fetch)
    failure(ToolError, "not found", lambda: site.fetch(resolver=unknown))


def test_the_size_limit_is_exact_and_covers_headers(site):
    assert site.fetch(max_bytes=5) == "hello"
    failure(GuardError, "larger", lambda: site.fetch(max_bytes=4))
    site.reply = [OK, *[b"A: " + b"a" * 60_000 + b"\r\n"] * 9]
    failure(GuardError, "larger", lambda: site.fetch(max_bytes=4))


@pytest.mark.parametrize("start", [OK, OK + b"\r\n"], ids=["headers", "body"])
def test_a_dripping_server_meets_one_deadline(site, start):
    site.reply, site.pause = [start, *[b"a"] * 100], 0.02
    failure(GuardError, "seconds", lambda: site.fetch(timeout=0.2))


def test_the_deadline_covers_the_lookup(site):
    started = time.monotonic()
    slow = {"resolver": lambda *_, **__: time.sleep(3), "timeout": 0.05}
    failure(GuardError, "seconds", lambda: site.fetch(**slow))
    assert time.monotonic() - started < 2
