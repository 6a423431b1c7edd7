"""Keeps agents from naming each other's files and caches.

All agents reach the provider under one key, so the provider cannot tell them apart.
"""

import re
from collections.abc import Iterable
from contextlib import suppress

from handrail.engine.conversation import Conversation
from handrail.errors import GuardError
from handrail.steps import Steps
from handrail.wire import bodies
from handrail.wire.slots import text_at

# In compact JSON, the fields that name something stored. Inside a string, quotes are escaped.
_NAMING = re.compile(
    rb'(?:_ids?|ile_?[uU]ri|"container|ached_?[cC]ontent|"container":\{"id)":("[^"]*"|\[[^][]*\])'
)
_STRING = re.compile(rb'"([^"]*)"')


def check_named(conversation: Conversation, body: bytes, more: Iterable[str] = ()) -> Steps[None]:
    """`body` is JSON as we write it. An id is the last segment of a name or an address."""
    names = (name for field in _NAMING.findall(body) for name in _STRING.findall(field))
    ids = {name.rpartition(b"/")[2].decode(errors="replace") for name in names}
    if named := ids.union(more):
        yield from conversation.check_owner(sorted(named))


def check_unread(conversation: Conversation, target: str, body: bytes) -> Steps[set[str]]:
    """For a route that passes unread. Returns the ids that its path and query may hold."""
    words, compact = set(re.findall(r"[^/:?&=]+", target)), body
    with suppress(GuardError):
        compact = bodies.dump(bodies.load_request(body))
    yield from check_named(conversation, compact, words)
    return words


def claim_made(conversation: Conversation, reply: bytes, named: set[str]) -> Steps[None]:
    """What a POST made is its maker's for good. One that it `named` was there before."""
    try:
        made = bodies.load(reply)
    except GuardError:
        return
    name = text_at(made, "id") or text_at(made, "file", "name") or text_at(made, "name") or ""
    if not (new := name.rpartition("/")[2]) or new in named:
        return
    yield from conversation.claim(new)
