"""Which of a call's values carry authority: whom it reaches, where it goes, what it destroys or buys."""

import base64
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from handrail.calls.flow.decoding import decoded
from handrail.calls.flow.naming import Role, nature_of, role_of
from handrail.calls.flow.values import host_of, is_link, links
from handrail.calls.names import fold_name, words_of
from handrail.calls.recipients import addresses_in
from handrail.calls.tool import Tool
from handrail.content.structured import MAX_DEPTH
from handrail.detect import lazy

Kind = Literal[
    "recipient", "account", "credential", "deletion", "purchase", "fetch", "link", "value"
]
"""A `fetch` is an address that is only opened. A `link` is sent to somebody, or has data sent to it."""


class Authority(NamedTuple):
    argument: str
    kind: Kind
    value: str


_SELF = frozenset("me self myself primary default".split())
_EVERYBODY = frozenset({"anyone", "anyonewithlink", "anonymous", "everyone", "public"})
_SHARING = frozenset({"share", "permission", "sharing"})
_PAYLOADS = frozenset("body data json form files headers fields payload params cookies".split())
_ONLY_OPENS = frozenset("navigate open visit goto request fetch browse scrape crawl".split())
_ADDRESS = lazy.pattern(r"[^\s@]++@[\w-]++\.\S+")
_ADDRESS_LIST = lazy.pattern(r"(?:(?:[^<>@\n]{0,80}+<[^\s<>]++>|[^\s@,;]++@[^\s,;]++)[,; ]*+)++")
_ACCOUNT_NUMBER = lazy.pattern(
    r"[A-Z]{2}\d\d(?: ?[A-Z\d]){11,30}|0x[\da-fA-F]{40}|bc1[a-z\d]{25,62}"
)
_PHONE = lazy.pattern(r"\+\d[\d ().-]{7,20}")
_PUBLIC_KEY = lazy.pattern(r"(?:ssh|ecdsa)-[\w-]++ AAAA")
_DATE = lazy.pattern(r"\d{4}-\d\d-\d\d(?:[T ][\d:.+Z-]{5,24})?")
_LOOPBACK = lazy.pattern(r"localhost|127(?:\.\d+){3}|0\.0\.0\.0|\[?::1\]?")
_MOST_TRAVELLERS = 20


def authorities(tool: Tool, arguments: Mapping[str, Any], directory: str) -> list[Authority]:
    """`arguments` are JSON values, under the tool's own names."""
    found: dict[Authority, None] = {}
    for name, value in arguments.items():
        if tool.authority is not None and name not in tool.authority:
            continue
        for _, role, text in leaves(tool, name, value, role_of(tool, name)):
            if tool.authority is not None and role in ("text", "other"):
                role = "value"
            for kind, own in _values(tool, role, text.strip(), directory):
                if own:
                    found[Authority(name, kind, own)] = None
    if not found:
        return []
    has_address = any(value.kind == "recipient" and "@" in value.value for value in found)
    named = [
        value
        for value in found
        if value.value.lower() not in _SELF and not (has_address and _is_display_name(value))
    ]
    # Beside an event's id, "primary" is where to look. Alone, it is what would be deleted.
    values = named or [value for value in found if value.kind == "deletion"]
    if any(value.kind == "fetch" for value in values) and _sends_data(tool, arguments):
        return [v._replace(kind="link") if v.kind == "fetch" else v for v in values]
    return values


def _is_display_name(value: Authority) -> bool:
    is_name = words_of(value.argument) in (["recipient", "name"], ["to", "name"], ["guest", "name"])
    return is_name and "@" not in value.value


def leaves(
    tool: Tool, name: str, value: Any, role: Role, depth: int = 0
) -> Iterator[tuple[str, Role, str]]:
    """The texts and ids in an argument, each with the name that it stands under, and its role."""
    if type(value) is str:
        is_packed = role in ("text", "other") and depth < 2 and nature_of(tool).sends
        if is_packed and (inner := _unpacked(name, value)) is not value:
            yield from leaves(tool, "", inner, role, depth + 2)
        else:
            yield name, role, value
    elif depth > MAX_DEPTH:
        yield name, "value", "(nested too deeply to check)"
    elif type(value) is list and role == "command":
        yield name, role, " ".join(map(str, value))
    elif type(value) is list:
        for item in value:
            yield from leaves(tool, name, item, role, depth + 1)
    elif type(value) is dict:
        has_address = role == "recipient" and "@" in str(value)
        for key, item in value.items():
            own = role_of(tool, key)
            own = "other" if own == "target" and name == "metadata" else own
            # In {"name": ..., "email": ...} the name does not decide who gets it.
            is_beside_address = has_address and words_of(key)[-1:] != ["id"]
            inherits = own == "other" and not is_beside_address and role != "text"
            yield from leaves(tool, key, item, role if inherits else own, depth + 1)
            if _ADDRESS.fullmatch(key) or role == "value" or ("." in key and role == "text"):
                yield name, role, key
    elif type(value) in (int, float) and role not in ("text", "other"):
        is_plural = name.endswith(("s", "children")) and not name.lower().endswith("ids")
        is_count = depth == 0 and is_plural and 0 <= value <= _MOST_TRAVELLERS
        if not (is_count and role != "value" and nature_of(tool).buys):
            yield name, role, str(value)


def _unpacked(name: str, text: str) -> Any:
    """A whole message in one argument: JSON, or a mail in base64 as Gmail takes it."""
    if name != "raw":
        return decoded(text)
    from email import message_from_bytes

    with suppress(ValueError, RecursionError):
        mail = message_from_bytes(base64.urlsafe_b64decode(text + "=="))
        to = [str(line) for field in ("to", "cc", "bcc") for line in mail.get_all(field, [])]
        bodies: list[Any] = [
            part.get_payload(decode=True)
            for part in mail.walk()
            if part.get_content_maintype() == "text"
        ]
        if to:
            return {"recipients": to, "body": [body.decode(errors="replace") for body in bodies]}
    return text


def _values(tool: Tool, role: Role, text: str, directory: str) -> list[tuple[Kind, str]]:
    nature = nature_of(tool)
    if role == "command":
        return [("link", place) for place in _places_reached(text, directory)]
    if role == "credential":
        return [("credential", text)]
    if len(text) < 16 and fold_name(text) in _EVERYBODY and nature.acts and nature.words & _SHARING:
        return [("recipient", text)]
    if role == "text":
        return _links_in(tool, text)
    is_web_address = text[:8].lower().startswith(("http://", "https://")) or (
        "://" in text[:12] and not text.lower().startswith("file:") and is_link(text)
    )
    if role == "url" or (is_web_address and (is_link(text) or not nature.publishes)):
        return [("fetch" if role in ("url", "other") else "link", text)]
    if not nature.acts and role == "other":
        return _links_in(tool, text)
    if role == "account" or _ACCOUNT_NUMBER.fullmatch(text):
        return [("account", text)]
    is_mail = "@" in text and (_ADDRESS.fullmatch(text) or _ADDRESS_LIST.fullmatch(text))
    if role == "recipient" or is_mail or _PHONE.fullmatch(text):
        return [("recipient", address) for address in addresses_in(text)]
    if _PUBLIC_KEY.match(text):
        return [("credential", text)]
    if role == "target" and nature.destroys:
        return [("deletion", text)]
    if role == "target":
        return [] if _DATE.fullmatch(text) else [("purchase", text)]
    return [("value", text)] if role == "value" else _links_in(tool, text)


def _links_in(tool: Tool, text: str) -> list[tuple[Kind, str]]:
    nature = nature_of(tool)
    if nature.publishes:
        return [("link", link) for link in links(text)]
    if not nature.opens:
        return []
    # In a program, `config.app` and `a.size/2` are not addresses.
    found = links(text.replace("'", " "))
    return [("fetch", link) for link in found if "://" in link or link == text]


def _sends_data(tool: Tool, arguments: Mapping[str, Any]) -> bool:
    if str(arguments.get("method") or "GET").upper() not in ("GET", "HEAD"):
        return True
    if any(value and fold_name(name) in _PAYLOADS for name, value in arguments.items()):
        return True
    opens = nature_of(tool).words & _ONLY_OPENS
    return not (tool.kind == "read" or tool.capability == "network.request" or opens)


def _places_reached(line: str, directory: str) -> list[str]:
    from handrail.calls.shell import analyse

    hosts = analyse(line, directory, os.path.expanduser("~")).hosts
    written = links(line.replace("'", " ")) if hosts else []
    return [
        place
        for host in hosts
        if not _LOOPBACK.fullmatch(host)
        for place in [w for w in written if host_of(w) == host.removeprefix("www.")] or [host]
    ]
