"""Refusals in the forms that an SDK passes on to its caller."""

from functools import cache
from typing import Any, NoReturn

from handrail.errors import GuardError


def as_sdk_error(base: Any, error: Exception) -> Exception:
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


def refuse_websocket(*_: Any) -> NoReturn:
    """Stands in for whatever an SDK calls to open a WebSocket."""
    raise GuardError(
        "UNSUPPORTED_ROUTE",
        "Handrail cannot read WebSocket traffic, so the connection was not opened.",
        "Use the HTTP API, or an unwrapped client for this connection.",
    )
