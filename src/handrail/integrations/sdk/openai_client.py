"""Guards a client of OpenAI's SDK, which keeps its HTTP client private."""

from functools import partial
from typing import Any

import openai

from handrail.integrations.sdk.http import BeginCall, guarded_http_client
from handrail.integrations.sdk.refusals import as_sdk_error, refuse_websocket


def wrap(client: Any, begin: BeginCall) -> Any:
    """A guarded copy of `client`."""
    retries_on_anything = openai.__version__.startswith("2.")
    translate = partial(as_sdk_error, openai.OpenAIError) if retries_on_anything else None
    http = guarded_http_client(client._client, begin, translate)
    return client.with_options(http_client=http, websocket_base_url=_NoWebSockets())


class _NoWebSockets(str):
    """WebSockets do not go through the HTTP client, so their URL is one that cannot be opened."""

    def __new__(cls) -> "_NoWebSockets":
        return super().__new__(cls, "unguarded://websocket")

    # The URL parser reads it by character, which is the chance to say why.
    __iter__ = refuse_websocket
