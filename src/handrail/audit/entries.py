"""What goes into an entry, and what is kept out of it."""

import hashlib
import re
import time
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import msgspec

from handrail.audit.canonical import canonical
from handrail.content.masking import Masker
from handrail.content.plan import INJECTIONS
from handrail.content.structured import edit_strings
from handrail.content.verdict import Verdict, hits_of
from handrail.errors import GuardError

_SAFE_INTEGER = 2**53
_PASSAGES_IN_A_HIT = 20
_LONG_NUMBER = re.compile(rb"\d{16}")
_decode = msgspec.json.Decoder().decode


@lru_cache(maxsize=1)
def _second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def timestamp(now: float | None = None) -> str:
    """UTC, to the millisecond."""
    seconds, milliseconds = divmod(int((now or time.time()) * 1000), 1000)
    return f"{_second(seconds)}.{milliseconds:03}Z"


def valid_unicode(text: str) -> str:
    return text if text.isascii() else text.encode(errors="replace").decode()


def clipped(text: str, limit: int = 1000) -> str:
    """Text that is masked already, fit for the log."""
    return valid_unicode(text[:limit])


def masked(text: str, limit: int = 1000, masker: Masker | None = None) -> str:
    """Text from a tool, a model or a caller, fit for the log."""
    return clipped((masker or Masker()).mask(text), limit)


@lru_cache(maxsize=1024)
def shown_name(name: str) -> str:
    """The name of a tool, model, agent or run."""
    return masked(name, 128)


def entry_name(entry: Mapping[str, Any]) -> int | str:
    """Its number, after its writer's where each writer has a chain."""
    seq: int = entry["seq"]
    return f"{entry['writer']}:{seq}" if "writer" in entry else seq


def loggable(value: Any, max_chars: int, masker: Masker | None) -> tuple[Any, str]:
    """A JSON value, masked if there is a `masker` and cut short if it is long, and its hash."""
    exact = canonical(value)
    shown = masker.mask(value) if masker else value
    if b"\\ud" in exact:
        shown = edit_strings(shown, lambda text, _: valid_unicode(text))
    if shown is value and len(exact) <= max_chars and not _LONG_NUMBER.search(exact):
        shown = _decode(exact)
    elif len(text := canonical(shown := _portable(shown)).decode()) > max_chars:
        shown = {"_truncated": True, "preview": text[:max_chars]}
    return shown, hashlib.sha256(exact).hexdigest()


def error_record(error: GuardError, masker: Masker | None = None) -> dict[str, Any]:
    """The error as the log holds it. Readers rely on its keys and its code, so those stay."""
    return {
        key: item if key == "code" else edit_strings(item, lambda s, _: masked(s, masker=masker))
        for key, item in error.to_dict().items()
    }


def _portable(value: Any) -> Any:
    """A copy in which integers too large for other languages' verifiers are text."""
    if isinstance(value, dict):
        return {key: _portable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_portable(item) for item in value]
    return str(value) if type(value) is int and abs(value) >= _SAFE_INTEGER else value


def _passages_of(verdict: Verdict) -> dict[str, list[str]]:
    ids = list(dict.fromkeys(verdict.passage_ids))[:_PASSAGES_IN_A_HIT]
    return {"passages": ids} if ids else {}


def hit_records(verdicts: Iterable[tuple[str | None, Verdict]]) -> list[dict[str, Any]]:
    """The fresh hits in these verdicts, each paired with its tool. Never their values."""
    return [
        {
            "stage": verdict.stage,
            "rule": hit.rule_id,
            "category": hit.category,
            "action": hit.action,
            "count": hit.count,
            **({"tool": shown_name(tool)} if tool else {}),
            **({"fail_mode": hit.fail_mode} if hit.fail_mode else {}),
            **({"tier": hit.tier} if hit.tier else {}),
            **(_passages_of(verdict) if hit.detector in INJECTIONS else {}),
        }
        for tool, verdict in verdicts
        for hit in hits_of(firing for firing in verdict.firings if firing.fresh)
    ]
