"""What a session remembers of one trusted text or one tool call. A record holds digests, never text."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

import msgspec

from handrail.calls.flow import marks, values
from handrail.calls.flow.labels import label_of
from handrail.calls.flow.marks import Phrase
from handrail.calls.flow.requests import Request, read_requests
from handrail.calls.flow.results import Reading, as_text

_VERSION = 1
_LONGEST_GIVEN = 200
_QUERIES = frozenset("query q search keyword term name filename title subject".split())
_BETWEEN_ENTRIES = bytes(values.DIGEST_BYTES)


class FlowRecord(msgspec.Struct, omit_defaults=True):
    """One thing that happened in a run: a text was said, a result read, or a call approved."""

    at: float = 0
    version: int = 0
    """A result of version 0 has no entries, so what a call carries from it cannot be told."""
    said: bytes = b""
    """The user's words in order, then the links and numbers among them."""
    wording: bytes = b""
    """The marks of those words."""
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
    name: bytes = b""
    """Marks of the title or file name by which it was asked for, if it is a single thing."""
    query: bytes = b""
    """Marks of what was searched for."""
    parents: list[int] = []
    """Each entry's parent. Empty if the result showed nothing new."""
    prose: bytes = b""
    """This and the next two are marks, entry by entry."""
    titles: bytes = b""
    fields: bytes = b""
    listed: bytes = b""
    """The whole fields that no outsider chose, with a digest of zeros between entries."""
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


def said_record(text: str, is_system: bool = False) -> FlowRecord:
    """A system prompt lists what the agent can do, so only a user's text asks for an act."""
    requests, ids = ([], []) if is_system or not text else read_requests(text)
    links = values.links(text)
    return FlowRecord(
        said=_trusted([text], links),
        wording=marks.column([[text]]),
        requests=requests,
        ids=values.digests(ids),
        sites=values.digests(filter(None, map(values.host_of, links))),
    )


def call_record(
    tool: str, arguments: Mapping[str, Any], reading: Reading, follows_links: bool
) -> FlowRecord:
    """The record of a call and its result."""
    entries, record = reading.entries, FlowRecord(version=_VERSION, tool=tool)
    record.taints, record.is_receipt = reading.taints, reading.is_receipt
    if written := "\n".join(_texts_in(arguments)):
        record.written = marks.column(
            [[written, unquote(written)] if "%" in written else [written]]
        )
    record.prose = marks.column([own.prose for own in entries])
    record.titles = marks.column([own.titles for own in entries])
    fields = [own.listed + own.chosen for own in entries]
    record.fields = marks.column(fields)
    if links := [field for own in fields for field in own if "://" in field]:
        record.links = values.digests(map(values.link_key, links))
    if reading.is_news:
        record.parents = [own.parent for own in entries]
        record.given = _field_digests([_given_in(arguments)])
        for name, value in arguments.items():
            if type(value) is str and len(value) <= _LONGEST_GIVEN:
                if len(entries) == 1 and label_of(name).is_title:
                    record.name = Phrase(os.path.splitext(os.path.basename(value))[0]).marks
                if name in _QUERIES:
                    record.query = Phrase(value).marks
    if reading.is_news and not reading.is_document:
        record.listed = _field_digests([own.listed for own in entries])
        record.chosen = _field_digests([own.chosen for own in entries])
    prose = "\n".join(reading.free_texts()) if follows_links or reading.page else ""
    if follows_links:
        record.prose_links = values.digests(map(values.link_key, values.links(prose)))
    if reading.page:
        record.page = values.digests(values.domains_of(reading.page))
        record.page_links = values.digests(sorted(values.links_within(reading.page, prose)))
    if reading.vouched or reading.made:
        record.vouched, record.made = _trusted(reading.vouched), _trusted(reading.made)
    return record


def field_digest(text: str) -> bytes:
    """The digest by which a record has this whole field."""
    return values.digest(values.field_key(text))


def _field_digests(entries: list[list[str]]) -> bytes:
    if not any(entries):
        return b""
    digest = values.Digests(values.field_key).__getitem__
    return _BETWEEN_ENTRIES.join([b"".join(map(digest, fields)) for fields in entries])


def _given_in(arguments: Mapping[str, Any]) -> list[str]:
    """A number that is no id, such as a limit, stands for nothing."""
    return [
        as_text(own)
        for name, value in arguments.items()
        for own in (value if type(value) is list else [value])
        if (type(own) is str and len(own) <= _LONGEST_GIVEN)
        or (type(own) is int and label_of(name).is_id)
    ]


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
    """The digests by which a trusted text has these words."""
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
