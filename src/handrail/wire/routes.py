"""Which format a request is in, from its method and path."""

import re
from functools import lru_cache
from typing import NamedTuple

from handrail.errors import GuardError
from handrail.policy.base import NamePatterns
from handrail.wire.anthropic import Anthropic
from handrail.wire.chat import Chat
from handrail.wire.codec import Codec
from handrail.wire.embeddings import Embeddings
from handrail.wire.gemini import Gemini
from handrail.wire.responses import Responses

CODECS: dict[str, Codec] = {
    "openai": Chat(),
    "responses": Responses(),
    "anthropic": Anthropic(),
    "gemini": Gemini("generate_content"),
}

_MODEL = r"/(?P<model>[^/]+)"
_ROUTES: dict[str, Codec] = {
    "/chat/completions": CODECS["openai"],
    "/responses": CODECS["responses"],
    "/responses/input_tokens": Responses("count_tokens"),
    "/embeddings": Embeddings("embeddings"),
    "/v1/messages": CODECS["anthropic"],
    "/v1/messages/count_tokens": Anthropic("count_tokens"),
    f"{_MODEL}:(?:generateContent|(?P<stream>streamGenerateContent))": CODECS["gemini"],
    f"{_MODEL}:(?:embedContent|batchEmbedContents)": Gemini("embeddings"),
    f"{_MODEL}:(?:countTokens|computeTokens)": Gemini("count_tokens"),
}
_WITHOUT_CONTENT = re.compile(r"/models(?:/[^/]*)?\Z")


class Route(NamedTuple):
    """`model` and `is_streamed` are set where the path, not the body, says them."""

    codec: Codec
    model: str = ""
    is_streamed: bool = False


def route_for(method: str, path: str, passthrough: NamePatterns) -> Route | None:
    """None for a route that may pass unread. Any other unknown route is refused."""
    if method == "POST" and (route := _known(path)):
        return route
    if (method == "GET" and _WITHOUT_CONTENT.search(path)) or path in passthrough:
        return None
    raise GuardError(
        "UNSUPPORTED_ROUTE",
        f"Handrail cannot read what {method} {path} carries, so it was not sent.",
        "To send it unguarded, list the path under passthrough.routes in the policy.",
    )


@lru_cache(maxsize=256)
def _known(path: str) -> Route | None:
    for pattern, codec in _ROUTES.items():
        if match := re.search(rf"{pattern}/?\Z", path):
            parts = match.groupdict()
            return Route(codec, parts.get("model") or "", bool(parts.get("stream")))
    return None
