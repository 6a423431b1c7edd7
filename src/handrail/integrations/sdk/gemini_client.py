"""Guards a client of Google's SDK, which has no public way to copy one."""

from copy import copy
from typing import Any

from handrail.errors import GuardError
from handrail.integrations.sdk.http import BeginCall, guarded_http_client
from handrail.integrations.sdk.refusals import refuse_websocket


def wrap(client: Any, begin: BeginCall) -> Any:
    """A guarded copy of `client`, whose services are rebuilt around a copy of its core."""
    own = client._api_client
    if own._async_httpx_client is None or own._use_google_auth_sync():
        raise GuardError(
            "INTERNAL",
            "This Gemini client sends through google-auth, where Handrail cannot reach.",
            "Give it HttpOptions(httpx_client=..., httpx_async_client=...).",
        )
    core = copy(own)
    # The original closes the connections when it is collected, so it must outlive the copy.
    core._guarded_client = client
    core._httpx_client = guarded_http_client(own._httpx_client, begin)
    core._async_httpx_client = guarded_http_client(own._async_httpx_client, begin)
    # Naming both clients in the options also keeps the SDK from switching to aiohttp.
    clients = {"httpx_client": core._httpx_client, "httpx_async_client": core._async_httpx_client}
    core._http_options = own._http_options.model_copy(update=clients)
    core._websocket_base_url = refuse_websocket
    if not hasattr(client, "aio"):
        return type(client)(core)
    wrapped = copy(client)
    for name, service in vars(client).items():
        if getattr(service, "_api_client", None) is own:
            setattr(wrapped, name, type(service)(core))
        elif name not in ("_api_client", "_debug_config"):
            # The rest are made on first use.
            setattr(wrapped, name, None)
    wrapped._api_client = core
    return wrapped
