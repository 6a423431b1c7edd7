"""Signed reasoning that an agent was sent, known by its hash to every worker and replica."""

import hashlib
import time
from collections.abc import Sequence

from handrail.calls.state import Rows, get_all
from handrail.engine.core import Engine
from handrail.steps import Steps
from handrail.wire.bodies import dump
from handrail.wire.exchange import SignedTexts

_KEEP_S = 30 * 86400


class StoredSignedTexts(SignedTexts):
    """For one call. A text goes unread only from the agent that got it to the upstream that sent it."""

    def __init__(self, engine: Engine, agent: str, upstream: str) -> None:
        self._engine, self._owner = engine, (agent, upstream)
        self.arrived: list[str] = []

    def add(self, text: str) -> None:
        """Note one that has arrived, until `save`."""
        self.arrived.append(text)

    def known(self, texts: Sequence[str]) -> Steps[list[bool]]:
        """For each text, whether any worker saw it arrive."""
        keys = list(map(self._key, texts))
        return list(map(bool, (yield from self._engine.read(lambda rows: get_all(rows, keys)))))

    def save(self) -> Steps[None]:
        """Store those that have arrived."""
        keys, self.arrived = sorted(set(map(self._key, self.arrived))), []

        def work(rows: Rows) -> None:
            for key in keys:
                rows.put(key, b"1", time.time() + _KEEP_S)

        return self._engine.write(work)

    def _key(self, text: str) -> str:
        return f"signed/{hashlib.sha256(dump([*self._owner, text])).hexdigest()}"
