"""`guard.wrap`: a client of the same type, with its HTTP traffic guarded."""

from copy import copy
from functools import cache, partial
from typing import Any, NoReturn, TypeVar

from handrail.errors import GuardError
from handrail.integrations.sdk.http import BeginCall, guarded_http_client

Client = TypeVar("Client")


def wrap_client(client: Client, begin: BeginCall) -> Client:
    """Clients are known by their package, so that no SDK has to be installed or imported."""
    wrappers = {"openai": _wrap_openai, "anthropic": _wrap_anthropic, "google": _wrap_gemini}
    for base in type(client).__mro__:
        wrap = wrappers.get(base.__module__.partition(".")[0])
        if wrap and (hasattr(client, "with_options") or hasattr(client, "_api_client")):
            wrapped: Client = wrap(client, begin)
            return wrapped
    raise GuardError(
        "INTERNAL",
        f"guard.wrap cannot guard a {type(client).__name__}.",
        "Pass an OpenAI, Azure OpenAI, Anthropic or Gemini client.",
    )


def _wrap_openai(client: Any, begin: BeginCall) -> Any:
    import openai

    retries_on_anything = openai.__version__.startswith("2.")
    http = guarded_http_client(
        client._client,
        begin,
        partial(_as_sdk_error, openai.OpenAIError) if retries_on_anything else None,
    )
    return client.with_options(http_client=http, websocket_base_url=_NoWebSockets())


def _wrap_anthropic(client: Any, begin: BeginCall) -> Any:
    from anthropic import AnthropicError

    http = guarded_http_client(client._client, begin, partial(_as_sdk_error, AnthropicError))
    return client.with_options(http_client=http)


def _as_sdk_error(base: Any, error: Exception) -> Exception:
    """Some SDKs take any exception but their own for a lost connection, and ask the model again."""
    own: Any = error
    if not isinstance(error, GuardError):
        own = GuardError(
            "INTERNAL", f"A hook raised {type(error).__name__}.", "See this error's cause."
        )
        own.__cause__ = error
    kind: Any = type(own)
    twin: Exception = Exception.__new__(_with_base(kind, base), *own.args)
    vars(twin).update(vars(own))
    twin.__cause__ = own.__cause__
    return twin


@cache
def _with_base(kind: type[GuardError], base: Any) -> Any:
    def as_the_original(error: GuardError) -> tuple[Any, ...]:
        return Exception.__new__, (kind, *error.args), vars(error)

    return type(
        kind.__name__, (kind, base), {"__module__": kind.__module__, "__reduce__": as_the_original}
    )


def _wrap_gemini(client: Any, begin: BeginCall) -> Any:
    """That SDK cannot copy a client, so its services are rebuilt around a copy of its core."""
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
    core._websocket_base_url = _refuse_websocket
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


def _refuse_websocket(*_: Any) -> NoReturn:
    raise GuardError(
        "UNSUPPORTED_ROUTE",
        "Handrail cannot read WebSocket traffic, so the connection was not opened.",
        "Use the HTTP API, or an unwrapped client for this connection.",
    )


class _NoWebSockets(str):
    """WebSockets do not go through the HTTP client, so their URL is one that cannot be opened."""

    def __new__(cls) -> "_NoWebSockets":
        return super().__new__(cls, "unguarded://websocket")

    # The URL parser reads it by character, which is the chance to say why.
    __iter__ = _refuse_websocket
