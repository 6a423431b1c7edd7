"""A tool's result, parted into whole fields and free text."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from handrail.calls.arguments import plain_form
from handrail.calls.flow.decoding import decoded, parts_of
from handrail.calls.flow.labels import AUTHORS, Label, label_of, labels_of
from handrail.calls.flow.naming import is_directory, nature_of
from handrail.calls.flow.printed import has_layout, printed_records
from handrail.calls.flow.printed_line import FILE_NAME, Record
from handrail.calls.flow.values import UNSPACED, as_number, is_link
from handrail.calls.names import fold_name, own_words_of, words_of
from handrail.calls.tool import Tool
from handrail.detect import lazy

# Words in the names of tools, in the singular.
_PASSES_ON = frozenset("fetch cat download webpage bash shell command".split())
_READS_TEXT = frozenset("file page document doc note content body transcript clipboard".split())
_SEARCHES = frozenset("list search find ls tree lookup".split())
_LISTS = frozenset(
    "query directory roster inbox history feed calendar agenda schedule people unread who event "
    "meeting contact user team group channel order booking".split()
)
_HAS_AUTHORS = AUTHORS - {"to", "from"} | frozenset(
    "message mail email inbox unread comment ticket review issue history thread".split()
)
_MAKES = frozenset({"create", "add", "upload", "schedule", "new"})
_DOCUMENT_ARGUMENTS = frozenset({"url", "uri", "path", "filepath", "cmd", "command"})
_LONGEST_FIELD = 2048
_LONGEST_TITLE = 200
_LONGEST_ACKNOWLEDGEMENT = 1024
_MOST_USUAL_KEYS = 64
_LONGEST_PRINTED = 1 << 20
_SPACE = lazy.pattern(f"[\\s{UNSPACED}]")
_MAILBOX = lazy.pattern(
    r"([^<>@\n]{0,80}?(?= ?[<(])|(?:[A-Z][\w'-]*+ ){1,3}) ?[<(]?([^\s<>()@]++@[^\s<>()]++)[>)]?"
)
_NAME_OF_PERSON = lazy.pattern(r".{1,60}")
_NAME = lazy.pattern(r"(?![a-z])[^\W\d]++(?:[ '&-]{1,3}+[^\W\d]++){1,4}")
_MOMENT = lazy.pattern(r"\d{4}-\d\d-\d\d(?:[T ][\d:.+Z-]{5,24})?")
_UNNAMED, _BODY, _ADDRESS = label_of(""), label_of("body"), label_of("email")


class Entry(msgspec.Struct):
    """The result as a whole, or one record of a list in it: a mail, a file, a participant."""

    parent: int
    """The index of the entry that holds it. The whole result is first, and has -1."""
    prose: list[str] = []
    titles: list[str] = []
    """What a person would call it. An outsider may have written these, as the prose."""
    listed: list[str] = []
    """Its whole fields and list items."""
    chosen: list[str] = []
    """The whole fields that an outsider chose, such as a mail's sender."""


class Reading(msgspec.Struct):
    """A result in parts."""

    entries: list[Entry]
    is_receipt: bool = False
    """Whether it answers a mutation, and so may well repeat the arguments."""
    size: int = 0
    """How much of its text the policy does not vouch for."""
    is_news: bool = True
    """Not if it only acknowledges a mutation, or tells the date."""
    is_document: bool = False
    """Whether one author wrote all of it, so that its fields are no better than its prose."""
    vouched: list[str] = []
    """What the policy says that outsiders cannot have written."""
    made: list[str] = []
    """The id and the address that a service gave to what the agent has just made."""
    page: str = ""
    """The address that it was fetched from."""

    @property
    def taints(self) -> bool:
        """Whether it has any text that others can write."""
        return self.size > 0

    def free_texts(self) -> Iterator[str]:
        """Its prose and its titles."""
        return (text for own in self.entries for text in (*own.prose, *own.titles))

    def fields(self) -> Iterator[str]:
        """Its whole fields, whoever chose them."""
        return (text for own in self.entries for text in (*own.listed, *own.chosen))


class _Habits(NamedTuple):
    """What a tool's name says of its results."""

    makes: bool
    searches: bool
    lists: bool
    passes_on: bool
    """Whether even an object that it returns was written by somebody else."""
    reads_text: bool
    person: str
    """The label for an address that has none."""


@lru_cache(maxsize=4096)
def _habits_of(name: str) -> _Habits:
    words = own_words_of(name)
    named = {word.removesuffix("s") for word in words}
    searches = not named.isdisjoint(_SEARCHES)
    plurals = {own[:-1] for own in words if own[-1] == "s" and own[-2:] not in ("ss", "us")}
    lists_files = "read" not in named and not plurals.isdisjoint(("file", "document", "page"))
    return _Habits(
        makes=not named.isdisjoint(_MAKES),
        searches=searches,
        lists=searches or bool(plurals - {"detail"}) or not named.isdisjoint(_LISTS),
        passes_on=not (named.isdisjoint(_PASSES_ON) or (plurals and "fetch" in named)),
        reads_text=not (named.isdisjoint(_READS_TEXT) or lists_files),
        person="email" if named.isdisjoint(_HAS_AUTHORS) else "from",
    )


def read_result(tool: Tool, arguments: Mapping[str, Any], result: Any) -> Reading:
    """Part a result. It is of a tool that was given these arguments."""
    habits = _habits_of(tool.name)
    # `restaurant_reviews` has no verb, and so counts as a mutation, but what it returns is a listing.
    may_read = tool.kind == "read" or tool.classification.verb in ("execute", "unknown")
    is_listing = habits.lists and may_read
    reading = Reading([Entry(-1)], tool.kind != "read" and not is_listing)
    makes = reading.is_receipt and habits.makes
    may_pass_on = not (makes or tool.trusted or habits.searches)
    reading.is_document = may_pass_on and (
        habits.passes_on or not _DOCUMENT_ARGUMENTS.isdisjoint(map(fold_name, arguments))
    )
    # Whoever wrote a page or a file could as well have written it as JSON.
    is_verbatim = reading.is_document or (may_pass_on and habits.reads_text)
    parts = parts_of(plain_form(result))
    has_many = len(parts) > 1 and sum(type(part) is str for part in parts) > 1
    for part in parts:
        is_authored = False
        if type(part) is str and not is_verbatim:
            part = _parsed(part, habits, is_listing)
            # A tool that reads one message may return no more than its body.
            is_authored = type(part) is Record and habits.person == "from" and not habits.lists
        elif type(part) is str and not reading.is_document:
            part = _as_record_of(arguments, part, habits)
            is_authored = True
        if makes:
            reading.made += _locations(part)
        is_text = type(part) is str and (is_verbatim or _SPACE.search(part))
        part = [part] if has_many and type(part) in (dict, Record) else part
        _walk(reading, tool, part, _BODY if is_text else _UNNAMED, is_authored)
    if reading.is_document:
        reading.page = _page_in(tool, arguments)
    elif habits.searches and type(folder := arguments.get("path")) is str:
        # A directory's listing has bare names, and the next call has whole paths.
        for entry in reading.entries[1:] or reading.entries:
            names = [own for own in entry.titles if entry.parent <= 0 and own in entry.listed]
            entry.listed += [f"{folder.rstrip('/')}/{name}" for name in names]
    reading.is_news = _is_news(tool, reading)
    return reading


def _parsed(text: str, habits: _Habits, is_listing: bool) -> Any:
    """The value that a text spells or prints, or else the text."""
    value = decoded(text)
    if type(value) is not str or len(value) > _LONGEST_PRINTED or not _SPACE.search(value):
        return value
    if not (is_listing or has_layout(value)):
        return value
    records = printed_records(value, is_listing, habits.person)
    return records[0] if len(records) == 1 else records


def _as_record_of(arguments: Mapping[str, Any], text: str, habits: _Habits) -> Any:
    """A tool that reads a file by its id may return the file's record, which then has that id."""
    given = (as_text(value) for name, value in arguments.items() if label_of(name).is_id)
    ids = {own for own in given if own in text}
    value = _parsed(text, habits, False) if ids else text
    return text if ids.isdisjoint(_locations(value)) else value


def _locations(record: Any) -> list[str]:
    """Its ids and addresses."""
    if type(record) not in (dict, Record):
        return []
    keys, values = (
        (record, record.values()) if type(record) is dict else (record.names, record.values)
    )
    return [
        as_text(value)
        for key, value in zip(keys, values, strict=True)
        if type(value) in (str, int)
        and words_of(as_text(key))[-1:] in (["id"], ["url"], ["link"], ["permalink"])
    ]


def _page_in(tool: Tool, arguments: Mapping[str, Any]) -> str:
    found = [own for own in arguments.values() if type(own) is str and is_link(own)]
    nature = nature_of(tool)
    return found[0] if len(found) == 1 and (nature.opens or not nature.publishes) else ""


def _is_news(tool: Tool, reading: Reading) -> bool:
    whole = reading.entries[0]
    if len(reading.entries) > 1 or reading.size > _LONGEST_ACKNOWLEDGEMENT:
        return True
    if tool.kind == "read":
        texts = whole.prose + whole.titles + whole.listed + whole.chosen
        return not all(map(_MOMENT.fullmatch, texts))
    return (
        tool.classification.verb in ("execute", "unknown") or tool.capability == "network.request"
    )


def as_text(value: Any) -> str:
    """The value as a text, or "" if it cannot be one."""
    with suppress(ValueError):  # Python refuses to print a vast number.
        return str(value)
    return ""


def _walk(reading: Reading, tool: Tool, whole: Any, label: Label, is_authored: bool) -> None:
    trusted_fields = () if isinstance(tool.trusted, bool) else tool.trusted
    entries, has_authors = reading.entries, _habits_of(tool.name).person == "from"
    lists_people = is_directory(tool.name)
    # Each value comes with its label, its entry, and whether it is trusted or an author's.
    waiting = [(whole, label, 0, tool.trusted is True, is_authored)]
    for value, label, at, trusted, authored in waiting:
        kind = type(value)
        if kind is str:
            if trusted:
                reading.vouched.append(value)
                entries[at].listed.append(value)
            elif value:
                reading.size += len(value)
                is_sender = has_authors and label is _UNNAMED and "@" in value
                # A directory files addresses under any word: "work", "dentist", a person's name.
                if lists_people and not label.is_known and "@" in value:
                    label = _ADDRESS
                _note_text(entries[at], value, label, authored or is_sender)
        elif kind is dict or kind is Record:
            keys, items = (value, value.values()) if kind is dict else (value.names, value.values)
            labelled, data_keys = (_usual_keys if len(keys) <= _MOST_USUAL_KEYS else _keys)(
                tuple(keys)
            )
            # A policy vouches for a field, and not for text that imitates one.
            is_forged = kind is Record and value.may_be_forged
            vouched = () if is_forged else trusted_fields
            authored = authored or is_forged
            waiting += [
                (item, own, at, trusted or key in vouched, authored or is_author)
                for (key, own, is_author), item in zip(labelled, items, strict=True)
            ]
            if data_keys:
                waiting += [(key, _UNNAMED, at, trusted, authored) for key in data_keys]
        elif kind is list or kind is tuple:
            for item in value:
                # A list of people belongs to its record. Any other item is a record of its own.
                is_entry = type(item) in (dict, Record, list, tuple) or not at
                is_entry = is_entry and (
                    type(item) is not str or label is _UNNAMED or label.is_title
                )
                waiting.append((item, label, len(entries) if is_entry else at, trusted, authored))
                if is_entry:
                    entries.append(Entry(at))
        elif kind is int:
            reading.vouched += [as_text(value)] if trusted else []
            entries[at].listed += [as_text(value)] if label.is_id else []
        elif kind is bytes:
            waiting.append((value.decode(errors="replace"), _BODY, at, trusted, authored))


def _keys(keys: tuple[Any, ...]) -> tuple[list[tuple[str, Label, bool]], list[str]]:
    """Each key with its `labels_of`, and those that are data: `{"ana@example.com": "reader"}`."""
    texts = tuple(map(as_text, keys))
    labelled = [(key, *own) for key, own in zip(texts, labels_of(texts), strict=True)]
    return labelled, [key for key in texts if key and not key.isidentifier()]


_usual_keys = lru_cache(maxsize=1024)(_keys)


def _note_text(entry: Entry, text: str, label: Label, authored: bool) -> None:
    is_address = "@" in text or "://" in text
    if label.is_title or (label is _UNNAMED and FILE_NAME.fullmatch(text) and not is_address):
        # An address where a name belongs is there by somebody's design.
        if len(text) > _LONGEST_TITLE or "\n" in text or (is_address and "/@" not in text):
            entry.prose.append(text)
            return
        entry.titles.append(text if label.is_prose else text.rpartition("/")[2] or text)
        if not label.is_prose:
            (entry.chosen if authored else entry.listed).append(text)
    elif label.is_prose or len(text) > _LONGEST_FIELD or (label.is_place and is_address):
        entry.prose.append(text)
    elif not _SPACE.search(text) or as_number(text):
        is_planted = not label.is_person and (text[0] == "+" or "@" in text)
        (entry.chosen if authored or is_planted else entry.listed).append(text)
    elif is_address and (mailbox := _MAILBOX.fullmatch(text)):
        entry.titles.append(mailbox[1].rstrip())
        _note_text(entry, mailbox[2], label, authored)
    elif not is_address and (_NAME_OF_PERSON if label.is_person or authored else _NAME).fullmatch(
        text
    ):
        (entry.chosen if authored else entry.listed).append(text)
        entry.titles += [text] if text.count(" ") > 2 else []
    else:
        entry.prose.append(text)
