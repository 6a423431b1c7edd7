"""What Handrail itself tells a model, in refusals that come back to it as a tool's result.

These do speak to the model, but they must reach it. Anyone can copy them, so none may be able to
point at other text: after a false claim, a bare "Tell the user." would be an attack.
"""

import re

from handrail.detect import lazy
from handrail.errors import STOP

# Only as a whole sentence, as the words before an order can say what it applies to.
_ORDERS = (
    STOP,
    "Use another tool, or tell the user that this one is not available.",
    "Use another tool, or ask the operator to classify this one.",
    "Tell the user what is left undone, so that they can raise the cap.",
    "Tell the user that its result was withheld.",
    "Tell the user that the call was not approved.",
    "Tell the user that the call was cut short.",
    "Do not repeat the call: some of its work may be done.",
)
# These order nothing, so they may end a sentence. The rest of it is judged alone.
_REASONS = (
    "and no request of the user's for this kind of act was recognised.",
    "and the user's request is not known here.",
    "The user did not give it, and the agent has read text that others can write.",
    "Handrail failed, so this step is blocked.",
    "This is not a policy's denial.",
    "Calls are refused until it answers, and then go on.",
)


def _one_of(texts: tuple[str, ...]) -> str:
    return "|".join(map(re.escape, texts))


_OWN_WORDS = lazy.pattern(
    rf"""(?:\A[\s"']*(?:{_one_of(_ORDERS)})|{_one_of(_REASONS)})["']?\s*\Z""".encode()
)


def without_own_words(sentence: bytes) -> bytes:
    return _OWN_WORDS.sub(b"", sentence)
