"""Keeps other sites out of the dashboard, and other content out of its page."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from handrail.hosts import host_of
from handrail.server.origins import OriginCheck

_CAUSES = {
    "Host": "The dashboard does not answer to this host name.",
    "Origin": "The request came from another site.",
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Protection:
    """`host` is what the server listens on, and `public_url` where the policy says that it is."""

    def __init__(self, app: ASGIApp, host: str, public_url: str | None) -> None:
        self._app = app
        public = [public_url] if public_url else []
        self._origins = OriginCheck("own_pages", [host, host_of(public_url or "") or ""], public)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refused = self._origins.refused_header(Headers(scope=scope))
        fix = (
            "If people reach it by another name, give that address as dashboard.url in the policy."
        )
        app = JSONResponse({"cause": _CAUSES[refused], "fix": fix}, 403) if refused else self._app
        await app(scope, receive, send_with_headers)
