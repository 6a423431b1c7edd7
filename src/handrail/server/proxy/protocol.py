"""What the two eras of the protocol do differently, and the errors that cross the proxy."""

from importlib.metadata import version
from typing import Any

from mcp.shared.exceptions import MCPError
from mcp.shared.subscriptions import SUBSCRIPTION_ID_META_KEY
from mcp_types import (
    CLIENT_CAPABILITIES_META_KEY,
    CLIENT_INFO_META_KEY,
    INTERNAL_ERROR,
    LOG_LEVEL_META_KEY,
    PROTOCOL_VERSION_META_KEY,
    SERVER_INFO_META_KEY,
)
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, LATEST_HANDSHAKE_VERSION

from handrail.errors import GuardError

Json = dict[str, Any]

IDENTITY = {"name": "handrail", "version": version("handrail")}
CAPABILITY_TO_ANSWER = {
    "elicitation/create": "elicitation",
    "sampling/createMessage": "sampling",
    "roots/list": "roots",
}
MAY_ASK = frozenset({"tools/call", "prompts/get", "resources/read"})
"""The requests during which a stateless client can be asked for input."""
MAY_HAVE_RUN = "It may or may not have taken effect. Check that before you repeat the call."
LIST_CHANGES = {
    f"notifications/{kind}/list_changed": kind for kind in ("tools", "prompts", "resources")
}
_CACHEABLE = frozenset(
    "server/discover tools/list prompts/list resources/list resources/templates/list "
    "resources/read".split()
)
_ONE_HOP = frozenset({
    PROTOCOL_VERSION_META_KEY, CLIENT_CAPABILITIES_META_KEY, CLIENT_INFO_META_KEY, LOG_LEVEL_META_KEY,
    SERVER_INFO_META_KEY, SUBSCRIPTION_ID_META_KEY, "progressToken", "runId", "handrail",
})  # fmt: skip


class Unanswered(GuardError):
    """No usable answer came from the other end."""

    def __init__(self, cause: str, fix: str = "Try again.", *, was_sent: bool = True) -> None:
        super().__init__("UPSTREAM_ERROR", cause, fix, retryable=True)
        self.was_sent = was_sent


def handshake_version(wanted: Any) -> str:
    return str(wanted) if wanted in HANDSHAKE_PROTOCOL_VERSIONS else LATEST_HANDSHAKE_VERSION


def object_at(parent: Json, key: str) -> Json:
    value = parent.get(key)
    return value if type(value) is dict else {}


def objects_at(parent: Json, key: str, named_by: str) -> list[Json]:
    """The items of a list that have a name. The rest could not be used by anybody."""
    items = parent.get(key)
    return [
        item
        for item in (items if type(items) is list else ())
        if type(item) is dict and type(item.get(named_by)) is str
    ]


def without(fields: Json, *keys: str) -> Json:
    return {key: value for key, value in fields.items() if key not in keys}


def with_meta(fields: Json, entries: Json) -> Json:
    return {**fields, "_meta": {**object_at(fields, "_meta"), **entries}} if entries else fields


def onward(fields: Json) -> Json:
    """Parameters or a result, less what was meant for this hop alone."""
    if "_meta" not in fields:
        return fields
    meta = {k: v for k, v in object_at(fields, "_meta").items() if k not in _ONE_HOP}
    return with_meta(without(fields, "_meta"), meta)


def stateless_result(method: str, result: Json) -> Json:
    result = with_meta({"resultType": "complete", **result}, {SERVER_INFO_META_KEY: IDENTITY})
    if method in _CACHEABLE and result["resultType"] == "complete":
        # What a client is shown depends on its key and its run's placeholders.
        result |= {"ttlMs": 0, "cacheScope": "private"}
    return result


def error_fields(error: MCPError) -> Json:
    data = {} if error.error.data is None else {"data": error.error.data}
    return {"code": error.code, "message": error.message, **data}


def error_from(fields: Json) -> MCPError:
    code = fields.get("code")
    code = code if type(code) is int else INTERNAL_ERROR
    return MCPError(code, str(fields.get("message", "")), fields.get("data"))


def refusal_from(fields: Json) -> MCPError:
    """`fields` are those of a `GuardError`."""
    return MCPError(INTERNAL_ERROR, f"{fields['cause']} {fields['fix']}", {"handrail": fields})
