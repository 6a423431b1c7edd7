"""What is known of each thing that a provider keeps: a response, a conversation, a file or a cache."""

import hashlib
import time
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from handrail.calls.state import Rows, dump, get_all, parse
from handrail.errors import GuardError
from handrail.sealing import StateKey

_KEEP_S = 30 * 86400
_MOST_EARLIER_TOOLS = 64
_FILE = "history/file"


class PastCall(msgspec.Struct, array_like=True):
    """Holds no argument or result, only their keyed hashes."""

    tool: str
    id: str | None
    key: str
    method: str
    """All that the loop breaker asks of the arguments when it reads a result."""
    result: str | None = None
    is_copy: bool = False
    """Whether it counts as one with an earlier call of its reply."""


class Held(msgspec.Struct):
    """Its owner and, for a conversation, what is known of it besides its vault and flow state."""

    agent: str
    tools: dict[str, str] = {}
    """By call id, for results that come without the calls that they answer."""
    calls: list[PastCall] = []
    files: dict[str, bytes] = {}
    """By call id, the file that it read, encrypted. A passage cut from its result belongs there."""
    version: int = 1

    def continued(self, tools: dict[str, str], calls: list[PastCall]) -> "Held":
        """After a reply that called these tools."""
        earlier = dict(list(self.tools.items())[-_MOST_EARLIER_TOOLS:])
        files = {
            own: file for own, file in self.files.items() if own in earlier and own not in tools
        }
        return Held(self.agent, earlier | tools, calls, files)

    def note_file(self, key: StateKey, call_id: str, file: str) -> None:
        self.files[call_id] = key.seal(_FILE, file.encode(errors="surrogatepass"))

    def file_read_by(self, key: StateKey, call_id: str) -> str | None:
        file = key.open(_FILE, self.files[call_id]) if call_id in self.files else None
        return file.decode(errors="surrogatepass") if file else None


class Account(NamedTuple):
    """An agent's account with a provider. Ids may be the same in accounts that are not shared."""

    agent: str
    is_shared: bool

    def recall(self, rows: Rows, ids: Sequence[str]) -> Held:
        """What is known of the first of them that is. Refuses if any is another agent's."""
        stored = get_all(rows, list(map(self._key, ids)))
        known = [held for row in stored if (held := parse(row, Held))]
        if any(held.agent != self.agent for held in known):
            raise GuardError(
                "FORBIDDEN",
                "The request names a conversation or a file that belongs to another agent.",
                "Use one of your own.",
            )
        return known[0] if known else Held(self.agent)

    def keep(self, rows: Rows, ids: Sequence[str], held: Held) -> None:
        """Store `held` under each of a reply's ids."""
        row, expires = dump(held), time.time() + _KEEP_S
        for history_id in ids:
            rows.put(self._key(history_id), row, expires)

    def claim(self, rows: Rows, stored_id: str) -> None:
        """Make it this agent's for good, unless it has an owner."""
        if not rows.get(key := self._key(stored_id))[0]:
            rows.put(key, dump(Held(self.agent)))

    def _key(self, stored_id: str) -> str:
        account = "" if self.is_shared else self.agent
        return f"history/{hashlib.sha256(dump([account, stored_id])).hexdigest()}"
