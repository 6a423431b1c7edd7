"""`guard.wrap`: a client of the same type, with its HTTP traffic guarded."""

from importlib import import_module
from typing import TypeVar

from handrail.errors import GuardError
from handrail.integrations.sdk.http import BeginCall

Client = TypeVar("Client")

_MODULES = {"openai": "openai_client", "anthropic": "anthropic_client", "google": "gemini_client"}


def wrap_client(client: Client, begin: BeginCall) -> Client:
    """Clients are known by their package, so that no other SDK has to be installed or imported."""
    for base in type(client).__mro__:
        module = _MODULES.get(base.__module__.partition(".")[0])
        if module and (hasattr(client, "with_options") or hasattr(client, "_api_client")):
            wrapped: Client = import_module(f"{__package__}.{module}").wrap(client, begin)
            return wrapped
    raise GuardError(
        "INTERNAL",
        f"guard.wrap cannot guard a {type(client).__name__}.",
        "Pass an OpenAI, Azure OpenAI, Anthropic or Gemini client.",
    )
