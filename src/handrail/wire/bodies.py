"""JSON bodies, within limits."""

from typing import Any

import msgspec

from handrail.errors import GuardError, unreadable
from handrail.wire.slots import Json, too_deep

MAX_BODY_BYTES = 32 << 20

_decode = msgspec.json.Decoder(dict[str, Any]).decode
dump = msgspec.json.Encoder().encode


def too_large() -> GuardError:
    return unreadable("The body is over 32 MB.", "Send less at a time.")


def load(data: bytes) -> Json:
    if len(data) > MAX_BODY_BYTES:
        raise too_large()
    try:
        return _decode(data)
    except RecursionError:
        raise too_deep() from None
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise unreadable(
            "The body is not a JSON object in valid Unicode.",
            "Check that the base URL points at the provider's API.",
        ) from None
