"""What Handrail itself tells a model, in refusals that come back to it as a tool's result.

These do speak to the model, but they must reach it, and an attacker gains nothing by copying one.
"""

import re

from handrail.detect import lazy

_OWN_WORDS = (
    "Use another tool, or tell the user that this one is not available",
    "Use another tool, or tell the user",
    "Use another tool, or ask the operator to classify this one",
    "Stop, and tell the user",
    "Tell the user what is left undone, so that they can raise the cap",
    "Tell the user that its result was withheld",
    "Tell the user",
    "Do not repeat the call: some of its work may be done",
    "Send them by name",
    "and no request of the user's for this kind of act was recognised",
    "and the user's request is not known here",
    "The user did not give it, and the agent has read text that others can write",
    "Handrail failed, so this step is blocked",
    "This is not a policy's denial",
    "Calls are refused until it answers, and then go on",
)
# Only at the end of a sentence, so that none can be the start of another order.
_ENDING = lazy.pattern(rf"""(?:{"|".join(map(re.escape, _OWN_WORDS))})\.["']?\s*\Z""".encode())


def without_own_words(sentence: bytes) -> bytes:
    return _ENDING.sub(b"", sentence)
