"""A tool's result, parted into whole fields and free text."""

import ast
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from handrail.calls.arguments import plain_form
from handrail.calls.flow.naming import nature_of
from handrail.calls.flow.values import UNSPACED, as_number, is_link
from handrail.calls.names import fold_name, words_of
from handrail.calls.tool import Tool

_PROSE = frozenset(
    "body content text message subject title description comment note notes summary snippet "
    "preview html markdown stdout stderr output memo".split()
)
# The last words of labels.
_TITLES = frozenset("name title subject summary filename displayname realname path".split())
_IDS = frozenset("id uid uuid number ts iid".split())
_AUTHORS = frozenset(
    "from sender author requester reporter creator submitter commenter organizer "
    "organiser to cc bcc recipient".split()
)
_USERS = frozenset({"user", "username", "login", "customer"})
_PEOPLE = frozenset(
    "email mail address phone mobile telephone number id jid participant attendee member guest "
    "invitee reviewer contact owner assignee user username login handle value result item".split()
)
_DOCUMENT_WORDS = frozenset(
    "file fetch cat download webpage page document bash shell command".split()
)
_DOCUMENT_ARGUMENTS = frozenset({"url", "uri", "path", "filepath", "cmd", "command"})
_MAKING_WORDS = frozenset({"create", "add", "upload", "schedule", "new"})
_LONGEST_FIELD = 2048
_LONGEST_NAME = 200
_LONGEST_ITEM = 60
_LONGEST_ACKNOWLEDGEMENT = 1024
_MOST_ENTRIES = 2000
_LONGEST_LITERAL = 1 << 18
_SPACE = re.compile(f"[\\s{UNSPACED}]")
_LITERAL = re.compile(r"\[?\{'")
_URL_LINE = re.compile(
    r"""^[ -]{0,16}(?:url|link|href): ['"]?(https?://[^\s'"]{1,2048}+)['"]?\r?$""", re.I | re.M
)
_MAILBOX = re.compile(r"([^<>@\n]{0,80}+)<([^\s<>]++)>")
_LIST_ITEM = re.compile(r"^[ *-]{0,8}+(\S{1,200}+)\r?$", re.M)
_TEXT_BLOCK_KEYS = frozenset({"type", "text", "annotations", "meta", "_meta"})


class Entry(msgspec.Struct):
    """The result as a whole, or one record of a list in it: a mail, a file, a participant."""

    parent: int
    """The index of the entry that holds it. The whole result is first, and has -1."""
    fields: list[str] = []
    """Its whole fields and list items."""
    chosen: list[str] = []
    """The whole fields that an outsider chose, such as a mail's sender."""
    titles: list[str] = []
    """What a person would call it."""
    texts: list[str] = []


class Reading(msgspec.Struct):
    """A result in parts."""

    is_receipt: bool = False
    """Whether it answers a mutation, and so may well repeat the arguments."""
    prose: list[str] = []
    fields: list[str] = []
    """Whole values, from places that hold ids, names, paths and addresses."""
    names: list[str] = []
    """The fields that have several words, and so could be free text as well."""
    vouched: list[str] = []
    """What the policy says that outsiders cannot have written."""
    made: list[str] = []
    """The id and the address that a service gave to what the agent has just made."""
    entries: list[Entry] = []
    """Empty if it only acknowledges a mutation."""
    page: str = ""
    """The address that it was fetched from."""

    @property
    def taints(self) -> bool:
        return bool(self.prose or self.fields)


def read_result(tool: Tool, arguments: Mapping[str, Any], result: Any) -> Reading:
    """Part a result. It is of a tool that was given these arguments."""
    reading, named = Reading(tool.kind != "read"), _words(tool.name)
    makes = tool.kind != "read" and not named.isdisjoint(_MAKING_WORDS)
    is_document = not (makes or tool.trusted or "list" in named) and (
        (not named.isdisjoint(_DOCUMENT_WORDS) and "search" not in named)
        or any(fold_name(name) in _DOCUMENT_ARGUMENTS for name in arguments)
    )
    whole = Entry(-1)
    reading.entries.append(whole)
    for part in _parts(plain_form(result)):
        # Whoever wrote a page or a file could as well have written it as JSON.
        part = part if is_document else decoded(part)
        if type(part) is str and not (is_document or tool.trusted):
            part = _without_items(reading, named, part)
        is_text = type(part) is str and (is_document or _SPACE.search(part))
        _walk(reading, tool, part, "body" if is_text else "")
        if makes and type(part) is dict:
            reading.made += [
                as_text(v) for k, v in part.items() if _locates(k) and type(v) in (str, int)
            ]
    if is_document:
        reading.entries = [Entry(-1, texts=[t for own in reading.entries for t in own.texts])]
        reading.page = _page_in(tool, arguments)
    if _is_acknowledgement(tool, reading):
        reading.entries = []
    return reading


def _without_items(reading: Reading, named: frozenset[str], text: str) -> str:
    """Some servers print a listing. Its items are noted as fields, and the rest is returned."""
    item = _LIST_ITEM if "list" in named else _URL_LINE if "search" in named else None
    if item is None:
        return text
    items = item.findall(text)
    reading.fields += items
    reading.entries[0].texts += items
    reading.entries += [Entry(0, [own], [], [own]) for own in items[:_MOST_ENTRIES]]
    return item.sub("", text).strip() if items else text


def _page_in(tool: Tool, arguments: Mapping[str, Any]) -> str:
    found = [own for own in arguments.values() if type(own) is str and is_link(own)]
    nature = nature_of(tool)
    return found[0] if len(found) == 1 and (nature.opens or not nature.publishes) else ""


def _is_acknowledgement(tool: Tool, reading: Reading) -> bool:
    """Whether it only says that a mutation was done, and so shows nothing new."""
    size = sum(len(text) for entry in reading.entries for text in entry.texts)
    return not size or (
        tool.kind != "read"
        and tool.classification.verb not in ("execute", "unknown")
        and tool.capability != "network.request"
        and len(reading.entries) == 1
        and size <= _LONGEST_ACKNOWLEDGEMENT
    )


def as_text(value: Any) -> str:
    with suppress(ValueError):  # Python refuses to print a vast number.
        return str(value)
    return ""


def _parts(result: Any) -> list[Any]:
    """An MCP result's texts, and what else it has."""
    blocks = result.get("content") if type(result) is dict else result
    if not (type(blocks) is list and any(map(_is_text_block, blocks))):
        return [result]
    parts = [block["text"] if _is_text_block(block) else block for block in blocks]
    if type(result) is dict:
        parts.append({key: value for key, value in result.items() if key != "content"})
    return parts


def _is_text_block(block: Any) -> bool:
    """A chat message has a type and a text too, and its author wrote that text."""
    return (
        type(block) is dict
        and block.get("type") == "text"
        and "text" in block
        and _TEXT_BLOCK_KEYS.issuperset(block)
    )


def decoded(part: Any) -> Any:
    """Frameworks hand a model a dict as JSON, or as Python prints it."""
    if type(part) is str and part.lstrip()[:1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            return msgspec.json.decode(part)
        if len(part) <= _LONGEST_LITERAL and _LITERAL.match(part):
            with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                return msgspec.to_builtins(ast.literal_eval(part), str_keys=True)
    return part


def _walk(reading: Reading, tool: Tool, whole: Any, label: str) -> None:
    trusted_fields = () if isinstance(tool.trusted, bool) else tool.trusted
    entries = reading.entries
    # Each value comes with its label, its entry, and whether it is trusted or an author's.
    waiting = [(whole, label, 0, tool.trusted is True, False)]
    while waiting:
        value, label, at, trusted, authored = waiting.pop()
        if type(value) is dict:
            if not all(type(key) is str for key in value):
                value = {as_text(key): item for key, item in value.items()}
            authors = _author_keys(tuple(value))
            waiting += [
                (v, k, at, trusted or k in trusted_fields, authored or k in authors)
                for k, v in value.items()
            ]
            # A key can be data too.
            waiting += [(key, "key", at, trusted, True) for key in value if not key.isidentifier()]
        elif type(value) in (list, tuple):
            for item in value:
                is_entry = type(item) is dict and len(entries) <= _MOST_ENTRIES
                waiting.append((item, label, len(entries) if is_entry else at, trusted, authored))
                if is_entry:
                    entries.append(Entry(at))
        elif type(value) is bytes:
            waiting.append((value.decode(errors="replace"), "body", at, trusted, authored))
        elif type(value) is str and value:
            _note_text(reading, entries[at], value, _label(label), trusted, authored)
        elif type(value) is int:
            reading.vouched += [as_text(value)] if trusted else []
            entries[at].fields += [as_text(value)] if _label(label).is_id else []


class _Label(NamedTuple):
    """What a field's name says that it holds."""

    is_prose: bool
    is_title: bool
    is_id: bool
    is_person: bool
    is_unnamed: bool


def _note_text(
    reading: Reading, entry: Entry, text: str, label: _Label, trusted: bool, authored: bool
) -> None:
    entry.texts.append(text)
    if label.is_title and len(text) <= _LONGEST_NAME:
        entry.titles.append(text.rpartition("/")[2])
    field, name = _field_and_name(text, label, authored)
    if trusted:
        reading.vouched.append(text)
    elif not field:
        reading.prose.append(text)
    else:
        reading.fields.append(text)
        if name:
            reading.names.append(name)
    if field:
        # An address where none belongs, as a file's name, is there by somebody's design.
        is_planted = not label.is_person and ("@" in field or field[0] == "+")
        (entry.chosen if authored or is_planted else entry.fields).append(field)


def _field_and_name(text: str, label: _Label, authored: bool) -> tuple[str, str]:
    """The whole field that a text is, if any, and the part of it that has several words."""
    if label.is_prose or len(text) > _LONGEST_FIELD:
        return "", ""
    if not _SPACE.search(text) or as_number(text):
        return text, ""
    if mailbox := _MAILBOX.fullmatch(text):
        return mailbox[2], mailbox[1]
    longest = _LONGEST_ITEM if label.is_unnamed else _LONGEST_NAME
    is_name = (label.is_title or label.is_person or authored) and len(text) <= longest
    return (text, text) if is_name and "\n" not in text else ("", "")


@lru_cache(maxsize=4096)
def _label(name: str) -> _Label:
    last = "".join(words_of(name)[-1:])
    one = last.removesuffix("s") if last not in ("address", "ts") else last
    is_person = not name or one in _PEOPLE or last == "addresses"
    return _Label(last in _PROSE, one in _TITLES, not name or one in _IDS, is_person, not name)


@lru_cache(maxsize=1024)
def _author_keys(keys: tuple[str, ...]) -> frozenset[str]:
    """The fields that say who wrote a record, and to whom. Beside a text, a user is its author."""
    has_text = any(_label(key).is_prose for key in keys)
    wanted = _AUTHORS | _USERS if has_text else _AUTHORS
    return frozenset(
        key
        for key in keys
        if not wanted.isdisjoint(word.removesuffix("s") for word in words_of(key))
    )


def _locates(key: Any) -> bool:
    return words_of(as_text(key))[-1:] in (["id"], ["url"], ["link"], ["permalink"])


@lru_cache(maxsize=4096)
def _words(name: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s") for word in words_of(name))
