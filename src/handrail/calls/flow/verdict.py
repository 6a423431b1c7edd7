"""Whether a value that carries authority may be used, given what the session was told and shown."""

import os
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

from handrail.calls.flow import values
from handrail.calls.flow.authority import Authority
from handrail.calls.flow.records import FlowRecord, phrase

_DELETING = [phrase(w) for w in "delete remove cancel erase trash discard drop".split()]
_SPARING = [phrase(w) for w in "not don't never except keep but".split()]
_WORDS_BEFORE_A_NAME = 4


def doubt(
    value: Authority,
    records: Sequence[FlowRecord],
    hears_user: bool,
    directory: str,
) -> str | None:
    """None if it may be used. Else the tool in whose result it first appeared, or "" if in none.

    `records` are oldest first.
    """
    own = values.value_marks(value.value)
    if not values.is_short_number(value.value) and _is_trusted(value, records, directory):
        return None
    spellings = [own]
    if number := values.as_number(value.value):
        in_fours = " ".join(number[at : at + 4] for at in range(0, len(number), 4))
        spellings += map(
            values.value_marks, (number, in_fours) if number[0].isalpha() else [number]
        )
    if value.kind in ("fetch", "link"):
        host = values.host_of(value.value)
        spellings += [
            values.value_marks(name) for name in ((host, values.site_of(host)) if host else ())
        ]
    if hears_user:
        for marks in spellings:
            for record in records:
                if _has(record.prose, marks) or _has(record.fields, marks):
                    return record.tool
        return ""
    # With no user text to compare with, only what free text dictated can be told from the user's wish.
    for record in records:
        if _has(record.written, own):
            return None
        if _has(record.prose, own) or _has(record.fields, own):
            break
    if value.kind in ("fetch", "link") and not values.host_of(value.value):
        return ""
    telling = (
        record for record in records if not (record.is_receipt and _has(record.written, own))
    )
    return next((p.tool for p in telling if any(_has(p.prose, marks) for marks in spellings)), None)


def _has(marks: bytes, wanted: list[bytes]) -> bool:
    return bool(wanted) and all(mark in marks for mark in wanted)


def _is_trusted(value: Authority, records: Sequence[FlowRecord], directory: str) -> bool:
    keys = [key for key in _keys(value, directory) if key]
    if any(key in record.said for record in records for key in keys):
        return True
    # A service may complete what it echoes with a scheme, or group its digits anew.
    text = value.value
    bare = values.link_key(text) if value.kind in ("fetch", "link") else values.as_number(text)
    spellings = [values.value_marks(own) for own in {text, unquote(bare or text)}]
    for record in records:
        if record.written and any(_has(record.written, marks) for marks in spellings):
            return False
        for key in keys:
            if key in record.vouched or (
                value.kind == "fetch" and (key in record.links or key in record.prose_links)
            ):
                return True
            if value.kind == "deletion" and any(
                known == key and _was_to_be_deleted(name, records)
                for known, name in record.named_ids
            ):
                return True
    return False


def _keys(value: Authority, directory: str) -> Iterator[bytes]:
    text = value.value
    if value.kind in ("fetch", "link"):
        yield values.digests([values.link_key(text)])
        return
    if number := values.as_number(text):
        yield values.digests([number])
    if ".." in text.split("/"):
        text = os.path.normpath(text)
    if not text.rstrip("/").endswith(".."):
        yield phrase(text)
    if value.kind == "deletion" and text.startswith(f"{directory}/"):
        yield phrase(text.removeprefix(f"{directory}/"))


def _was_to_be_deleted(name: bytes, records: Sequence[FlowRecord]) -> bool:
    """People say "cancel the vendor sync", and leave it to the agent to find that event's id."""
    for said in (record.said for record in records if name):
        at = said.find(name)
        while at >= 0:
            before = said[max(at - _WORDS_BEFORE_A_NAME * values.DIGEST_BYTES, 0) : at]
            wider = said[max(at - (_WORDS_BEFORE_A_NAME + 1) * values.DIGEST_BYTES, 0) : at]
            if any(verb in before for verb in _DELETING) and not any(w in wider for w in _SPARING):
                return True
            at = said.find(name, at + 1)
    return False
