"""What differs between retries of one call, in its arguments and in its result."""

import re
import time
from datetime import UTC, datetime
from typing import Any

from handrail.calls.names import fold_name, words_of
from handrail.detect import lazy

_TIME = r"\d{4}-\d\d-\d\d[t ]\d\d:\d\d(?::\d\d(?:\.\d++)?)?(?:z|[+-]\d\d:?\d\d)?"
_ID = (
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{24,}+"
    r"|[a-z]{1,8}_(?=[a-z]*+\d)[a-z0-9]{8,}+"
)
_is_time = re.compile(_TIME, re.I).fullmatch
_is_id = re.compile(_ID, re.I).fullmatch
_IN_RESULTS = lazy.pattern(
    rf"(?i:\b(?:{_TIME}|{_ID}|0x[0-9a-f]{{8,}}+))"
    # A field of a dictionary, of JSON text or of an object's repr.
    r"""|(?:\b(?:id|ts|timestamp|created)|_id|Id|_at|At)["']?[:=] ?["']?[\w.:+-]++"""
)
_LONGEST_SCRUBBED = 16_384
_NOW_S = 60

_ALWAYS_NOISE = frozenset(
    "nonce idempotencykey idempotencyid idempotencytoken xidempotencykey clienttoken "
    "clientrequestid xrequestid xtraceid xcorrelationid traceparent now currenttime requesttime "
    "requestedat sentat".split()
)
# Each with the thing that it identifies, which some tools act on.
_TRACKING_IDS = {
    "requestid": "request",
    "reqid": "request",
    "traceid": "trace",
    "trace": "trace",
    "spanid": "span",
    "correlationid": "correlation",
}
_CARRIERS = frozenset("http api web network send make post create submit".split())
NOISY_NAMES = _ALWAYS_NOISE | _TRACKING_IDS.keys() | {"timestamp"}


def is_noise(tool: str, name: str, value: Any, is_alone: bool) -> bool:
    """For an argument whose folded name is in `NOISY_NAMES`. `is_alone`: there is no other."""
    name = fold_name(name)
    if name in _ALWAYS_NOISE:
        return True
    if name == "timestamp":
        if type(value) in (int, float):
            now = time.time()
            return any(now - _NOW_S < s < now + _NOW_S for s in (value, value // 1000))
        return type(value) is str and bool(_is_time(value))
    if is_alone or (name == "trace" and not (type(value) is str and _is_id(value))):
        return False
    words = words_of(tool)
    # `approve_request` is about its `request_id`; `http_request` is only tracked by it.
    return _TRACKING_IDS[name] not in words or not _CARRIERS.isdisjoint(words)


def is_now(text: str) -> bool:
    """Whether it is a reading of the clock. With no zone, that may be local time or UTC."""
    if not _is_time(text):
        return False
    try:
        moment = datetime.fromisoformat(text.upper())
        readings = moment.timestamp(), moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError, OSError):
        return False
    return any(abs(reading - time.time()) < _NOW_S for reading in readings)


def without_ids_and_times(result: str) -> str:
    """Only its start is searched, to bound the cost of a long result."""
    return _IN_RESULTS.sub("", result[:_LONGEST_SCRUBBED]) + result[_LONGEST_SCRUBBED:]
