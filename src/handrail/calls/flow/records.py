"""What a session remembers of one trusted text or one tool call. A record holds digests, never text."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

import msgspec

from handrail.calls.flow import values
from handrail.calls.flow.results import Reading, as_text


class FlowRecord(msgspec.Struct, omit_defaults=True):
    at: float = 0
    said: bytes = b""
    """The user's words in order, then the links and numbers among them."""
    tool: str = ""
    taints: bool = False
    is_receipt: bool = False
    written: bytes = b""
    """Marks of the arguments. The agent wrote those, so their echo proves nothing."""
    prose: bytes = b""
    fields: bytes = b""
    links: bytes = b""
    """The addresses that were whole fields."""
    prose_links: bytes = b""
    vouched: bytes = b""
    named_ids: list[tuple[bytes, bytes]] = msgspec.field(default=[], name="records")


def said_record(text: str) -> FlowRecord:
    return FlowRecord(said=_trusted([text]))


def call_record(
    tool: str, arguments: Mapping[str, Any], reading: Reading, follows_links: bool
) -> FlowRecord:
    prose = "\n".join(reading.prose)
    written = "\n".join(_texts_in(arguments))
    whole = (field for field in reading.fields if "://" in field)
    return FlowRecord(
        tool=tool,
        taints=reading.taints,
        is_receipt=reading.is_receipt,
        written=values.marks(f"{written} {unquote(written)}" if "%" in written else written),
        prose=values.marks(prose),
        fields=values.marks("\n".join(reading.fields)),
        links=values.digests(map(values.link_key, whole)),
        prose_links=values.digests(map(values.link_key, values.links(prose)))
        if follows_links
        else b"",
        vouched=_trusted(reading.vouched),
        named_ids=[(phrase(own), phrase(name)) for own, name in reading.records],
    )


def _texts_in(arguments: Mapping[str, Any]) -> Iterator[str]:
    waiting = list(arguments.values())
    while waiting:
        value = waiting.pop()
        if type(value) is dict:
            waiting += (*value, *value.values())
        elif type(value) is list:
            waiting += value
        else:
            yield as_text(value)


def phrase(text: str) -> bytes:
    return values.digests(values.words(text))


def _trusted(texts: Iterable[str]) -> bytes:
    """An empty key stands between things that must not be read as one phrase."""
    keys: list[str] = []
    for text in texts:
        keys += values.words(text)
        places = map(values.link_key, values.links(text))
        for key in (*places, *values.numbers(text), *values.labelled_addresses(text)):
            keys += ("", key)
        keys.append("")
    return values.digests(keys)


UNKNOWN_TURNS = FlowRecord(said=_trusted([""]), taints=True)
"""Stands for turns that may have held anything. After it, only what the user says is trusted."""
