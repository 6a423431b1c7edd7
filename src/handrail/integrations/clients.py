"""`guard.wrap`: the same client, with its HTTP traffic guarded."""

from typing import Any, NoReturn, TypeVar

from handrail.errors import GuardError
from handrail.integrations.http import BeginCall, guarded_http_client

Client = TypeVar("Client")


def wrap_client(client: Client, begin: BeginCall) -> Client:
    sdk: Any = client
    packages = {base.__module__.partition(".")[0] for base in type(client).__mro__}
    if "openai" not in packages or not hasattr(client, "with_options"):
        raise GuardError(
            "INTERNAL",
            f"guard.wrap cannot guard a {type(client).__name__}.",
            "Pass an OpenAI or AsyncOpenAI client.",
        )
    wrapped: Client = sdk.with_options(
        http_client=guarded_http_client(sdk._client, begin), websocket_base_url=_NoWebSockets()
    )
    return wrapped


class _NoWebSockets(str):
    """WebSockets do not go through the HTTP client, so their URL is one that cannot be opened."""

    def __new__(cls) -> "_NoWebSockets":
        return super().__new__(cls, "unguarded://websocket")

    def __iter__(self) -> NoReturn:
        # The URL parser reads it by character, which is the chance to say why.
        raise GuardError(
            "UNSUPPORTED_ROUTE",
            "Handrail cannot read WebSocket traffic, so the connection was not opened.",
            "Use the HTTP API, or an unwrapped client for this connection.",
        )
