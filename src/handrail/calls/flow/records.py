"""What a session remembers of one trusted text or one tool call. A record holds digests, never text."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

import msgspec

from handrail.calls.flow import values
from handrail.calls.flow.cargo import source_marks
from handrail.calls.flow.requests import Request, name_marks, read_requests
from handrail.calls.flow.results import Reading, as_text

_VERSION = 1
_LONGEST_PARTY = 200


class StoredEntry(msgspec.Struct, array_like=True):
    """An `Entry` of a result, as digests."""

    parent: int
    parties: bytes
    """Its whole fields. Whoever is among them is a party to it."""
    title: list[int]
    wording: bytes


_encode = msgspec.msgpack.Encoder().encode
_decode_entries = msgspec.msgpack.Decoder(list[StoredEntry]).decode


class FlowRecord(msgspec.Struct, omit_defaults=True):
    """One thing that happened in a run: a text was said, a result read, or a call approved."""

    at: float = 0
    version: int = 0
    """A result of version 0 has no entries, so what a call carries from it cannot be told."""
    said: bytes = b""
    """The user's words in order, then the links and numbers among them."""
    requests: list[Request] = []
    ids: bytes = b""
    """The short numbers that the user gave as ids, each with its noun."""
    sites: bytes = b""
    """The hosts of the user's links."""
    approved: bytes = b""
    has_injection: bool = False
    tool: str = ""
    taints: bool = False
    is_receipt: bool = False
    written: bytes = b""
    """Marks of the arguments. The agent wrote those, so their echo proves nothing."""
    given: bytes = b""
    """The arguments as whole values."""
    prose: bytes = b""
    names: bytes = b""
    fields: bytes = b""
    listed: bytes = b""
    """The whole fields that no outsider chose."""
    chosen: bytes = b""
    """Those that one did."""
    links: bytes = b""
    """The addresses that were whole fields."""
    prose_links: bytes = b""
    page: bytes = b""
    """The domains of the page that it is."""
    page_links: bytes = b""
    """That page's links to its own site."""
    vouched: bytes = b""
    made: bytes = b""
    packed_entries: bytes = b""
    """Few checks need them, so they are unpacked only then."""

    @property
    def entries(self) -> list[StoredEntry]:
        """The result as a whole, then the records in it."""
        return _decode_entries(self.packed_entries) if self.packed_entries else []


def said_record(text: str, is_system: bool = False) -> FlowRecord:
    """A system prompt lists what the agent can do, so only a user's text asks for an act."""
    requests, ids = ([], []) if is_system or not text else read_requests(text)
    links = values.links(text)
    return FlowRecord(
        said=_trusted([text], links),
        requests=requests,
        ids=values.digests(ids),
        sites=values.digests(filter(None, map(values.host_of, links))),
    )


def call_record(
    tool: str, arguments: Mapping[str, Any], reading: Reading, follows_links: bool
) -> FlowRecord:
    """The record of a call and its result."""
    prose = "\n".join(reading.prose)
    given = list(_texts_in(arguments))
    written = "\n".join(given)
    whole = (field for field in reading.fields if "://" in field)
    entries = reading.entries
    listed = [_field_digests(entry.fields) for entry in entries]
    chosen = [_field_digests(entry.chosen) for entry in entries]
    stored = [
        StoredEntry(own.parent, a + b, name_marks(" ".join(own.titles)), source_marks(own.texts))
        for own, a, b in zip(entries, listed, chosen, strict=True)
    ]
    whole_arguments = _field_digests(
        [own for own in given if stored and len(own) <= _LONGEST_PARTY]
    )
    if stored:
        # A channel is a party to its own history.
        stored[0].parties += whole_arguments
    return FlowRecord(
        version=_VERSION,
        tool=tool,
        taints=reading.taints,
        is_receipt=reading.is_receipt,
        written=values.marks(f"{written} {unquote(written)}" if "%" in written else written),
        given=whole_arguments,
        prose=values.marks(prose),
        names=values.marks("\n".join(reading.names)),
        fields=values.marks("\n".join(reading.fields)),
        listed=b"".join(listed),
        chosen=b"".join(chosen),
        links=values.digests(map(values.link_key, whole)),
        prose_links=values.digests(map(values.link_key, values.links(prose)))
        if follows_links
        else b"",
        page=values.digests(values.domains_of(reading.page)) if reading.page else b"",
        page_links=values.digests(sorted(values.links_within(reading.page, prose)))
        if reading.page
        else b"",
        vouched=_trusted(reading.vouched),
        made=_trusted(reading.made),
        packed_entries=_encode(stored) if stored else b"",
    )


def field_digest(text: str) -> bytes:
    """The digest by which a record has this whole field."""
    return values.digests([values.field_key(text)])


def _field_digests(fields: list[str]) -> bytes:
    return values.digests(map(values.field_key, fields)) if fields else b""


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


def _trusted(texts: Iterable[str], links: list[str] | None = None) -> bytes:
    """An empty key stands between things that must not be read as one phrase."""
    keys: list[str] = []
    for text in texts:
        keys += values.words(text)
        places = list(map(values.link_key, values.links(text) if links is None else links))
        places += [first for own in places if (first := values.first_page(own)) != own]
        for key in (*places, *values.numbers(text), *values.labelled_addresses(text)):
            keys += ("", key)
        keys.append("")
    return values.digests(keys)


UNKNOWN_TURNS = FlowRecord(said=_trusted([""]), taints=True)
"""Stands for turns that may have held anything. After it, no listed value passes but a link."""
RESULTS_TO_COME = FlowRecord(version=_VERSION, said=_trusted([""]), taints=True)
"""Stands for results whose own records are stored once a reply asks for a call that needs them."""
INJECTION_FOUND = FlowRecord(version=_VERSION, taints=True, has_injection=True)
"""Says that the detector has found an injection in something that the run read."""
