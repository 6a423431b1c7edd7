"""Whose each thing is that a provider keeps: a response, a conversation, a file or a cache.

All agents reach the provider under one key, so the provider cannot tell them apart.
"""

import hashlib
import re
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress

import msgspec

from handrail.calls.state import Rows, dump, get_all, parse
from handrail.engine.runtime import Runtime
from handrail.errors import GuardError
from handrail.server.gateway import loops
from handrail.server.gateway.callers import Caller
from handrail.steps import Steps
from handrail.wire import bodies
from handrail.wire.slots import text_at

_KEEP_HISTORY_S = 30 * 86400
# In compact JSON, the fields that name something stored. Inside a string, quotes are escaped.
_NAMING = re.compile(
    rb'(?:_ids?|ile_?[uU]ri|"container|ached_?[cC]ontent|"container":\{"id)":("[^"]*"|\[[^][]*\])'
)
_STRING = re.compile(rb'"([^"]*)"')


class Held(msgspec.Struct):
    """Its owner and, for a conversation, what is known of it besides its vault and flow state."""

    agent: str
    tools: dict[str, str] = {}
    """By call id, for the results that come next."""
    calls: list[loops.PastCall] = []
    version: int = 1


def recall(runtime: Runtime, caller: Caller, ids: Sequence[str]) -> Steps[list[Held | None]]:
    """Refuses the request if any of them is another agent's."""
    keys = [_key(caller, one) for one in ids]
    known = yield from runtime.read(lambda rows: [parse(r, Held) for r in get_all(rows, keys)])
    if any(one and one.agent != caller.conversation.id.agent for one in known):
        raise GuardError(
            "FORBIDDEN",
            "The request names a conversation or a file that belongs to another agent.",
            "Use one of your own.",
        )
    return known


def keep(runtime: Runtime, caller: Caller, records: dict[str, Held]) -> Steps[None]:
    def work(rows: Rows) -> None:
        for history_id, record in records.items():
            rows.put(_key(caller, history_id), dump(record), time.time() + _KEEP_HISTORY_S)

    return runtime.write(work)


def check_named(
    runtime: Runtime, caller: Caller, body: bytes, more: Iterable[str] = ()
) -> Steps[None]:
    """`body` is JSON as we write it. An id is the last segment of a name or an address."""
    names = (name for field in _NAMING.findall(body) for name in _STRING.findall(field))
    ids = {name.rpartition(b"/")[2].decode(errors="replace") for name in names}
    if named := ids.union(more):
        yield from recall(runtime, caller, sorted(named))


def check_unread(runtime: Runtime, caller: Caller, target: str, body: bytes) -> Steps[set[str]]:
    """For a route that passes unread. Returns the ids that its path and query may hold."""
    words, compact = set(re.findall(r"[^/:?&=]+", target)), body
    with suppress(GuardError):
        compact = bodies.dump(bodies.load_request(body))
    yield from check_named(runtime, caller, compact, words)
    return words


def claim_made(runtime: Runtime, caller: Caller, reply: bytes, named: set[str]) -> Steps[None]:
    """What a POST made is its maker's for good. One that it `named` was there before."""
    try:
        made = bodies.load(reply)
    except GuardError:
        return
    name = text_at(made, "id") or text_at(made, "file", "name") or text_at(made, "name") or ""
    if not (new := name.rpartition("/")[2]) or new in named:
        return
    key, record = _key(caller, new), dump(Held(caller.conversation.id.agent))
    yield from runtime.write(lambda rows: None if rows.get(key)[0] else rows.put(key, record))


def _key(caller: Caller, stored_id: str) -> str:
    """Without agent keys, callers have accounts of their own, whose ids may be the same."""
    account = "" if caller.agent else caller.conversation.id.agent
    return f"history/{hashlib.sha256(dump([account, stored_id])).hexdigest()}"
