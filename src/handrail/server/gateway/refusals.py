"""Errors as HTTP replies, in the shape that the caller's SDK expects."""

import asyncio
import logging
import traceback

from aiohttp import web

from handrail.errors import GuardError
from handrail.wire.bodies import dump
from handrail.wire.codec import error_body
from handrail.wire.slots import Json

_INFLATING_S = 1
_STATUSES = {
    "UNAUTHENTICATED": 401,
    "FORBIDDEN": 403,
    "KILLED": 403,
    "NOT_FOUND": 404,
    "UNSUPPORTED_ROUTE": 404,
    "REQUEST_TIMEOUT": 408,
    "TOO_LARGE": 413,
    "CAP_EXCEEDED": 429,
    "UPSTREAM_ERROR": 502,
    "CHECK_FAILED": 503,
    "INTERNAL": 503,
    "UPSTREAM_TIMEOUT": 504,
}
_GOOGLE_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    502: "UNAVAILABLE",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}


def json_response(body: object, status: int = 200) -> web.Response:
    """A reply with `body` as JSON."""
    return web.Response(body=dump(body), status=status, content_type="application/json")


def as_guard_error(error: BaseException) -> GuardError:
    """What a client may be told of any failure."""
    if isinstance(error, GuardError):
        return error
    if isinstance(error, asyncio.CancelledError):
        return GuardError("INTERNAL", "The gateway is stopping.", "Try again.", retryable=True)
    # The message could quote anything, so only the type and the place are logged.
    kind, place = type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger("handrail").error("A request failed with %s:\n%s", kind, place)
    return GuardError("INTERNAL", f"The gateway failed ({kind}).", "Report this to the operator.")


def error_response(request: web.BaseRequest, error: GuardError) -> web.Response:
    """The refusal, with headers that tell an SDK whether to retry."""
    status = _STATUSES.get(error.code, 400)
    response = json_response(_shaped(request, error_body(error), status), status)
    # Left to themselves, SDKs repeat any 429 or 5xx, and each repeat may be billed.
    may_retry = error.retryable and status >= 500
    response.headers["x-should-retry"] = "true" if may_retry else "false"
    response.headers["x-handrail-code"] = error.code
    if approval := error.details.get("approvalId"):
        response.headers["x-handrail-approval"] = approval
    if status == 401:
        response.headers["www-authenticate"] = "Bearer"
    if not request.content.is_eof():
        response.force_close()
        # The server reads on, so that the client can finish sending, and would inflate all of it.
        if request.transport and "content-encoding" in request.headers:
            asyncio.get_running_loop().call_later(_INFLATING_S, request.transport.close)
    return response


def _shaped(request: web.BaseRequest, error: Json, status: int) -> Json:
    path, headers = request.path, request.headers
    if "anthropic-version" in headers or "/v1/messages" in path:
        return {"type": "error", "error": error}
    if "x-goog-api-key" in headers or ":" in path.rpartition("/")[2]:
        word = _GOOGLE_STATUSES.get(status, "INVALID_ARGUMENT")
        return {"error": {**error, "code": status, "status": word}}
    return {"error": {**error, "param": None}}
