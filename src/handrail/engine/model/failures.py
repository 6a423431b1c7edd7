"""Whether a provider may bill a request to which no reply began, judged by how the request failed."""

import sys

# The first row that fits decides. A library that is not loaded cannot have raised the error.
_MAY_BE_WORKING = (
    # The request did not all leave.
    ("httpx httpx2", "ConnectTimeout PoolTimeout WriteTimeout", False),
    ("aiohttp", "ConnectionTimeoutError", False),
    # We stopped waiting, and the provider may not have stopped.
    ("httpx httpx2", "ReadTimeout", True),
    ("builtins", "TimeoutError", True),
    # The connection was refused, or was closed or reset from the other side.
    ("httpx httpx2", "TransportError InvalidURL", False),
    ("aiohttp", "ClientConnectionError ClientHttpProxyError", False),
    ("builtins", "ConnectionError", False),
    # The answer was an error status.
    ("httpx httpx2", "HTTPStatusError", False),
    ("openai anthropic", "APIStatusError", False),
    ("google.genai.errors", "ClientError ServerError", False),
)


def may_be_billed(error: BaseException) -> bool:
    """True unless the error, or one that an SDK or a framework wrapped in it, shows otherwise."""
    cause: BaseException | None = error
    seen = set()
    # A cancellation is no `Exception`, and says nothing of the provider, whatever it interrupted.
    while isinstance(cause, Exception) and id(cause) not in seen:
        seen.add(id(cause))
        for modules, names, verdict in _MAY_BE_WORKING:
            loaded = [sys.modules.get(module) for module in modules.split()]
            if any(
                isinstance(cause, getattr(m, name, ())) for m in loaded for name in names.split()
            ):
                return verdict
        cause = cause.__cause__
    return True
