"""Takes base64 out of a message while the content rules read it.

Text that travels as base64 is read as text. Pictures and sound are set aside: a rule could only
match them by chance, and would then corrupt them. So may be a copy of the text under
`structuredContent`, which would double the work.
"""

import re
from base64 import b64decode, b64encode
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from contextlib import suppress
from typing import Any

_CARRIERS = ("content", "contents", "messages", "resource")
_UTF_16 = {BOM_UTF16_LE: "utf-16-le", BOM_UTF16_BE: "utf-16-be"}
_TEXT_TYPE = re.compile(r"^text/|[/+-](?:json|xml|yaml|toml)\b", re.I)
SERIES = "mcp"
"""A client keeps its history when a server restarts, so all MCP runs draw on one series of numbers."""


class Payloads:
    def __init__(self, message: Any, *, drops_copy: bool = False) -> None:
        """`message` is changed in place."""
        self._copy_key = _key_of_copy(message) if drops_copy else None
        if self._copy_key:
            del message["structuredContent"]
        self._found = [_take_out(block, key) for block, key in _places(message)]

    def put_back(self, message: Any) -> None:
        places = _places(message) if self._found else []
        for (block, key), (encoding, binary) in zip(places, self._found, strict=False):
            if encoding:
                block[key] = b64encode(block[key].encode(encoding, "replace")).decode()
            elif binary:
                block[key] = binary
        if self._copy_key:
            message["structuredContent"] = {self._copy_key: message["content"][0]["text"]}


def _key_of_copy(message: Any) -> str | None:
    """Only under a name that tells a detector nothing, as `token` would."""
    match message:
        case {"content": [{"type": "text", "text": str(text)}], "structuredContent": dict(copy)}:
            return next((key for key in ("content", "result") if copy == {key: text}), None)
    return None


def _take_out(block: dict[str, Any], key: str) -> tuple[str | None, str | None]:
    """The encoding of a text, or else the base64 that was set aside. Neither if it is not base64."""
    try:
        data = b64decode("".join(block[key].split()), validate=True)
    except ValueError:
        return None, None
    # Latin-1 gives back any bytes, so one stray byte cannot get a text past the rules.
    is_text = b"\0" not in data or _TEXT_TYPE.search(str(block.get("mimeType")))
    for encoding in (_UTF_16.get(data[:2], "utf-8"), *["latin-1"] * bool(is_text)):
        with suppress(UnicodeDecodeError):
            block[key] = data.decode(encoding)
            return encoding, None
    binary, block[key] = block[key], ""
    return None, binary


def _places(node: Any, depth: int = 0) -> list[tuple[dict[str, Any], str]]:
    if depth > 8:
        return []
    if type(node) is list:
        return [place for item in node for place in _places(item, depth + 1)]
    if type(node) is not dict:
        return []
    key = "data" if node.get("type") in ("image", "audio") else "blob"
    if type(node.get(key)) is str:
        return [(node, key)]
    found = [place for key in _CARRIERS if key in node for place in _places(node[key], depth + 1)]
    # Servers repeat their content there. It is theirs to shape, so a `blob` alone may be anything.
    repeated = _places(node.get("structuredContent"), depth + 1)
    return found + [(block, key) for block, key in repeated if "mimeType" in block]
