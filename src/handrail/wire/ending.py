"""How a stream that was refused is brought to an end."""

from contextlib import suppress

from handrail.errors import GuardError
from handrail.wire.bodies import load
from handrail.wire.codec import Codec
from handrail.wire.sse import Frame


def refusal_ending(codec: Codec, forwarded: list[Frame], error: GuardError) -> list[Frame]:
    """Frames that finish whatever the client has been sent, with the refusal as the answer."""
    sent = []
    for frame in forwarded:
        with suppress(GuardError):
            sent.append(load(frame.data or b""))
    return codec.refusal_frames(sent, error.cause)
