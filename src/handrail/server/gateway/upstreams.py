"""The providers that the configuration names. A request chooses among them, and nothing more."""

import os
import re
from collections.abc import Mapping
from functools import lru_cache
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from handrail.errors import GuardError, PolicyError
from handrail.policy.gateway import ModelUpstream
from handrail.server.gateway.callers import KEY_HEADERS, Caller

_CONNECT_S = 10
_VERSION = re.compile(r"/v\d\w*\Z")
# What a server might resolve to another path than the one that was judged.
_is_ambiguous = lru_cache(256)(re.compile(r"/\.\.?(?:/|\Z)|//|[^\w/.:@~+=,-]", re.A).search)
_PER_HOP = frozenset(
    "connection keep-alive proxy-authenticate proxy-authorization te trailer transfer-encoding "
    "upgrade content-length content-encoding".split()
)
# Some would have the provider, or a proxy before it, send the request elsewhere.
_NOT_SENT = _PER_HOP | frozenset(
    "host expect accept-encoding cookie forwarded x-real-ip x-original-url x-rewrite-url "
    "x-http-method-override x-http-method x-method-override content-md5 content-digest".split()
)
_NOT_SENT_PREFIXES = ("x-forwarded-", "x-handrail-")
# These choose whose account pays, which is not for the holder of an agent key to say.
_NOT_SENT_FOR_AGENTS = _NOT_SENT.union(
    KEY_HEADERS, ("openai-organization", "openai-project", "x-goog-user-project")
)
# The same in a query. Google's `$` parameters can set the method, the project or any header.
_NOT_ASKED = re.compile(r"(?:key|access_token|userProject|_method)\Z|\$(?!alt\Z)").match
_SHORTEST_SECRET = 12
_NOT_RETURNED = _PER_HOP | {"set-cookie", "alt-svc", "strict-transport-security", "date", "etag"}


def new_client() -> aiohttp.ClientSession:
    """Shared by all callers, so it keeps no cookies."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
    )


class Upstream:
    """One provider. With `holds_key`, its key takes the place of the caller's."""

    def __init__(self, name: str, settings: ModelUpstream, holds_key: bool) -> None:
        self.name, self._settings = name, settings
        self.key = os.environ.get(settings.key_env or "", "").strip() if holds_key else ""
        if holds_key and settings.key_env and not (self.key and self.key.isprintable()):
            raise PolicyError(
                f"The variable {settings.key_env} does not hold a key for the upstream '{name}'.",
                "Set it to the provider's key.",
            )
        self._secret = self.key if len(self.key) >= _SHORTEST_SECRET else ""
        base = URL(settings.url)
        self._base = str(base).rstrip("/")
        version = _VERSION.search(base.path)
        self._version = f"{version[0]}/" if version else None
        self._proxy = None if proxy_bypass(base.host or "") else getproxies().get(base.scheme)
        self._timeout = aiohttp.ClientTimeout(sock_connect=_CONNECT_S, sock_read=settings.timeout_s)
        self._url = lru_cache(maxsize=256)(self._url_of)

    async def send(
        self, client: aiohttp.ClientSession, request: web.BaseRequest, path: str, caller: Caller,
        body: bytes | None, is_json: bool,
    ) -> aiohttp.ClientResponse:  # fmt: skip
        """Returns once the headers of the reply have arrived."""
        url = self._url(path)
        if request.query_string:
            query = request.query.items()
            url = url.with_query([p for p in query if not (caller.agent and _NOT_ASKED(p[0]))])
        headers = self._headers(request, caller)
        if is_json:
            # Under another type or character set, the provider would read other text than we did.
            headers["content-type"] = "application/json"
        return await client.request(
            request.method,
            url,
            data=body,
            headers=headers,
            allow_redirects=False,
            proxy=self._proxy,
            timeout=self._timeout,
        )

    def refuse_redirect(self, reply: aiohttp.ClientResponse) -> None:
        """A client would follow it, round the gateway."""
        if 300 <= reply.status < 400:
            raise GuardError(
                "UPSTREAM_ERROR",
                f"The upstream '{self.name}' answered with a redirect, which is never followed.",
                "An operator must correct its URL.",
            )

    def failure(self, error: BaseException) -> GuardError:
        """The client's own message would name the provider's address."""
        is_late = isinstance(error, TimeoutError)
        return GuardError(
            "UPSTREAM_TIMEOUT" if is_late else "UPSTREAM_ERROR",
            f"The connection to the upstream '{self.name}' failed ({type(error).__name__}).",
            "Try again later.",
            retryable=True,
        )

    def without_key(self, data: bytes) -> bytes:
        """A provider may quote it. Local servers take any short word, which answers may hold."""
        return (
            data.replace(self._secret.encode(), b"[the provider's key]") if self._secret else data
        )

    def returned_headers(self, reply: aiohttp.ClientResponse) -> list[tuple[str, str]]:
        """Those of the provider's headers that the client may see."""
        secret = self._secret
        return [
            (name, value)
            for name, value in reply.headers.items()
            if name.lower() not in _NOT_RETURNED and not (secret and secret in value)
        ]

    def _url_of(self, path: str) -> URL:
        # Base URLs are written both with and without `/v1`, on either side.
        if self._version and path.startswith(self._version):
            path = path[len(self._version) - 1 :]
        return URL(self._base + path, encoded=True)

    def _headers(self, request: web.BaseRequest, caller: Caller) -> CIMultiDict[str]:
        dropped = _NOT_SENT_FOR_AGENTS if caller.agent else _NOT_SENT
        headers = request.headers.copy()
        for name in map(str.lower, request.headers):
            if name in dropped or name.startswith(_NOT_SENT_PREFIXES):
                headers.popall(name, None)
        if self.key:
            name = self._settings.key_header or caller.key_header
            headers[name] = f"Bearer {self.key}" if name.lower() == "authorization" else self.key
        return headers


def choose(upstreams: Mapping[str, Upstream], path: str) -> tuple[Upstream, str]:
    """The upstream that a path's first segment names, and the rest. A lone one needs no name."""
    if _is_ambiguous(path) or not path.startswith("/"):
        raise _no_route("The path holds a character or a segment that no provider's route has.")
    name, _, rest = path[1:].partition("/")
    if name in upstreams:
        return upstreams[name], f"/{rest}"
    if len(upstreams) == 1:
        return next(iter(upstreams.values())), path
    if upstreams:
        raise _no_route(f"The path does not begin with one of: /{', /'.join(upstreams)}.")
    raise _no_route("This gateway has no upstream, and gives only verdicts.")


def _no_route(cause: str) -> GuardError:
    return GuardError("UNSUPPORTED_ROUTE", cause, "Check the client's base URL.")
