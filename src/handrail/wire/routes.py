"""Which format a request is in, from its method and path."""

import re

from handrail.errors import GuardError
from handrail.policy.base import NamePatterns
from handrail.wire.chat import Chat
from handrail.wire.codec import Codec

_ROUTES: list[tuple[re.Pattern[str], Codec]] = [(re.compile(r"/chat/completions/?\Z"), Chat())]
_WITHOUT_CONTENT = re.compile(r"/models(?:/[^:]*)?\Z")


def codec_for(method: str, path: str, passthrough: NamePatterns) -> Codec | None:
    """None for a route that may pass unread. Any other unknown route is refused."""
    if method == "POST":
        for route, codec in _ROUTES:
            if route.search(path):
                return codec
    if (method == "GET" and _WITHOUT_CONTENT.search(path)) or path in passthrough:
        return None
    raise GuardError(
        "UNSUPPORTED_ROUTE",
        f"Handrail cannot read what {method} {path} carries, so it was not sent.",
        "To send it unguarded, list the path under passthrough.routes in the policy.",
    )
