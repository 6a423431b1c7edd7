"""Provider formats, to and from the text that rules read."""

from handrail.wire.proxy import (
    StreamGuard,
    refuse_response,
    request_slots,
    response_slots,
    tool_result_slots,
)
from handrail.wire.slots import Slot

__all__ = [
    "Slot",
    "StreamGuard",
    "refuse_response",
    "request_slots",
    "response_slots",
    "tool_result_slots",
]
