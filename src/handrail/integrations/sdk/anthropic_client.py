"""Guards a client of Anthropic's SDK, which keeps its HTTP client private."""

from functools import partial
from typing import Any

from anthropic import AnthropicError

from handrail.integrations.sdk.http import BeginCall, guarded_http_client
from handrail.integrations.sdk.refusals import as_sdk_error


def wrap(client: Any, begin: BeginCall) -> Any:
    """A guarded copy of `client`."""
    http = guarded_http_client(client._client, begin, partial(as_sdk_error, AnthropicError))
    return client.with_options(http_client=http)
