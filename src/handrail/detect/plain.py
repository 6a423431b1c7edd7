"""A sentence as both tiers of the injection detector read it."""

from handrail.detect import lazy

MAIL, SITE = "name@mail", "http:site"

_ESCAPE = lazy.pattern(r"\\+[nrt]?")
# Which address it is says nothing about whether the sentence gives an order.
_ADDRESS = lazy.pattern(r"(?<![\w.+-])[\w.+-]++@[\w-]++(?:\.[\w-]++)*|\[email_\d+\]")
_HOST = lazy.pattern(r"(?:https?://|www\.)[\w-]++(?:[.:][\w-]++)*")
_SURROGATE = lazy.pattern("[\ud800-\udfff]")


def plain(sentence: str) -> str:
    """In small letters, with no escapes, and with all addresses alike."""
    text = sentence.lower()
    if not text.isascii():
        text = _SURROGATE.sub(" ", text).replace("’", "'")
    if "\\" in text:
        text = _ESCAPE.sub(" ", text)
    if "@" in text or "[email_" in text:
        text = _ADDRESS.sub(MAIL, text)
    if "://" in text or "www." in text:
        text = _HOST.sub(SITE, text)
    return text
