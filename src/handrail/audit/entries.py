"""What goes into an entry, and what is kept out of it."""

import time
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from handrail.audit.canonical import canonical
from handrail.content.masking import mask, mask_field
from handrail.content.structured import edit_strings
from handrail.content.verdict import Verdict, hits_of

_SAFE_INTEGER = 2**53


@lru_cache(maxsize=1)
def _second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def timestamp(now: float | None = None) -> str:
    """UTC, to the millisecond."""
    seconds, milliseconds = divmod(int((now or time.time()) * 1000), 1000)
    return f"{_second(seconds)}.{milliseconds:03}Z"


def valid_unicode(text: str, _label: str = "") -> str:
    return text if text.isascii() else text.encode(errors="replace").decode()


def masked(text: str, limit: int = 1000) -> str:
    """Text from a tool, a model or a caller, fit for the log."""
    return valid_unicode(mask(text)[:limit])


def _masked_field(text: str, label: str) -> str:
    return valid_unicode(mask_field(text, label))


def loggable(value: Any, max_chars: int, redact: bool = True) -> Any:
    """A JSON value with its personal data and secrets masked, cut short if it is long."""
    value = _portable(edit_strings(value, _masked_field if redact else valid_unicode))
    text = canonical(value).decode()
    return value if len(text) <= max_chars else {"_truncated": True, "preview": text[:max_chars]}


def _portable(value: Any) -> Any:
    """A copy in which integers too large for other languages' verifiers are text."""
    if isinstance(value, dict):
        return {key: _portable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_portable(item) for item in value]
    return str(value) if type(value) is int and abs(value) >= _SAFE_INTEGER else value


def hit_records(verdicts: Iterable[tuple[str | None, Verdict]]) -> list[dict[str, Any]]:
    """The fresh hits in these verdicts, each paired with its tool. Never their values."""
    return [
        {
            "stage": verdict.stage,
            "rule": hit.rule_id,
            "category": hit.category,
            "action": hit.action,
            "count": hit.count,
            **({"tool": masked(tool, 128)} if tool else {}),
            **({"fail_mode": hit.fail_mode} if hit.fail_mode else {}),
        }
        for tool, verdict in verdicts
        for hit in hits_of(firing for firing in verdict.firings if firing.fresh)
    ]
