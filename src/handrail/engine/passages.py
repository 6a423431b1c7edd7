"""The keeper of cut passages. It gives one back only to the file that it was read from."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from handrail.audit.entries import masked
from handrail.bounded import BoundedCache
from handrail.calls.files import file_read_by, file_written_by
from handrail.calls.names import words_of
from handrail.calls.passages import KeptPassage, StoredPassages
from handrail.calls.roles import invalid
from handrail.calls.state import Rows, Store
from handrail.calls.tool import Tool
from handrail.content.layout import unescaped
from handrail.content.passages import ID_PREFIX, MARKER, PASSAGE_ID, Lookalikes, respelt
from handrail.content.types import Context, Cut
from handrail.detect.view import splice
from handrail.engine.runtime import Runtime, in_store
from handrail.errors import GuardDenied
from handrail.sealing import StateKey
from handrail.steps import Steps
from handrail.store import MemoryStore
from handrail.store.keys import is_key_beside_data

LONGEST_KEPT = 65_536
MOST_KEPT_OF_A_RESULT = 200
_REMEMBERED_CHARACTERS = 4 << 20
_MESSAGES = frozenset(
    "email emails mail gmail sendmail message messages sms dm reply comment notify tweet".split()
)
_AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")


class PassageKeeper:
    """Passages rest where vaults do, and for as long."""

    def __init__(self, runtime: Runtime) -> None:
        state, self._runtime = runtime.policy.state, runtime
        stays_here = state.vaults == "memory" or is_key_beside_data(state, runtime.store)
        self._store: Store = MemoryStore() if stays_here else runtime.store
        self._lifetime_s = state.vault_days * 86400
        self.written = BoundedCache[str, dict[str, str]](_REMEMBERED_CHARACTERS)
        """Texts that had a passage put back, each with those passages and their markers."""

    def keep(self, ctx: Context, cuts: list[Cut], file: str | None) -> Steps[list[str | None]]:
        """The id of each passage, which is the same every time, or None if it has been released."""
        key = yield from self._runtime.unlock()
        agent, now, passages = ctx.agent_name or "", time.time(), list[KeptPassage]()
        for text, quoting in cuts:
            passage = KeptPassage(
                _id_of(key, agent, file, text, quoting), text[:LONGEST_KEPT],
                len(text) <= LONGEST_KEPT, quoting, key.digest(_wording(text, quoting)), file,
                ctx.tool, agent, ctx.thread_id or "", now,
            )  # fmt: skip
            passages.append(passage)
        wanted = list({own.id: own for own in passages}.values())[:MOST_KEPT_OF_A_RESULT]

        def look(rows: Rows) -> tuple[list[str | None], list[KeptPassage | None]]:
            stored = StoredPassages(rows, key)
            releasers = stored.releasers([own.wording for own in passages])
            return releasers, stored.find([own.id for own in wanted])

        def add(rows: Rows) -> None:
            for passage in due:
                StoredPassages(rows, key).put(passage, self._lifetime_s)

        releasers, known = yield from in_store(self._store.read, look)
        # An agent sends its results again at every step, so most cuts need no write.
        stale = now - self._lifetime_s / 100
        due = [own for own, old in zip(wanted, known, strict=True) if not old or old.cut_at < stale]
        if due:
            yield from in_store(self._store.write, add)
        return [own.id if by is None else None for own, by in zip(passages, releasers, strict=True)]

    def file_read_by(
        self, tool: Tool, arguments: Mapping[str, Any], upstream: str | None = None
    ) -> str | None:
        """What to pass to `keep` for this call's result."""
        return file_read_by(tool, arguments, upstream, self._runtime.context.working_directory)

    def note_lookalikes(self, agent: str, file: str | None, ids: Sequence[str]) -> Steps[None]:
        """`ids` are in the file's own text. Anybody can type one, and that must not stop its edits."""
        if not file:
            return
        key, ids = (yield from self._runtime.unlock()), list(dict.fromkeys(ids))
        # The tool may be behind a guard itself, which has cut these.
        known = filter(None, (yield from self._find(ids, key)))
        cut = {own.id for own in known if (own.agent, own.file) == (agent, file)}

        def add(rows: Rows) -> None:
            stored = StoredPassages(rows, key)
            for own in [own for own in ids if own not in cut][:MOST_KEPT_OF_A_RESULT]:
                stored.put_lookalike(_lookalike(key, agent, file, own), self._lifetime_s)

        yield from in_store(self._store.write, add)

    def from_files(self, agent: str, ids: list[str]) -> Steps[dict[str, str]]:
        """By id, the text of those passages that this agent read from a file."""
        found = yield from self._find(list(set(ids)), (yield from self._runtime.unlock()))
        return {own.id: own.text for own in found if own and own.file and own.agent == agent}

    def for_write(
        self, agent: str, tool: Tool, arguments: Mapping[str, Any], upstream: str | None = None,
        can_edit: bool = True, lookalikes: Lookalikes = (),
    ) -> Steps[Callable[[str], str] | None]:  # fmt: skip
        """What puts passages back in the call's strings, or None if they are to stay as they are.

        A call that could store a marker in its passage's place is refused. `lookalikes` add to
        those that were noted. A history's are never noted: it may hold our marker of a lost passage.
        """
        if tool.kind == "read" or _sends_a_message(tool):
            return None
        holders = [name for name, value in arguments.items() if PASSAGE_ID.search(str(value))]
        if not holders:
            return None
        directory = self._runtime.context.working_directory
        file = file_written_by(tool, arguments, holders, upstream, directory)
        if not file:
            raise _refusal(holders[0])
        key, kept = (yield from self._runtime.unlock()), dict[str, KeptPassage]()
        for name in holders:
            texts = [str(arguments[name])]
            # A passage can hold the marker of one that was cut before it.
            for text in texts:
                ids = list(set(MARKER.findall(text)) - kept.keys())
                found = yield from self._as_cut_from(agent, file, ids, key)
                kept |= found
                texts += (passage.text for passage in found.values())
                strays = {*(set(ids) - found.keys()), *PASSAGE_ID.findall(MARKER.sub("", text))}
                strays = {own for own in strays if (file, own) not in lookalikes}
                if not (yield from self._are_lookalikes(agent, file, strays, key)):
                    raise _refusal(name)
        if not kept:
            return None
        if not (can_edit and tool.restores):
            raise _refusal(holders[0])

        def put_back(text: str) -> str:
            markers = [own for own in MARKER.finditer(text) if own[1] in kept]
            if not markers:
                return text
            places, inner = [own.span() for own in markers], (kept[own[1]] for own in markers)
            passages = respelt(
                text, places, [Cut(put_back(own.text), own.quoting) for own in inner]
            )
            whole = splice(text, ((*at, own) for at, own in zip(places, passages, strict=True)))
            written = {passage: own[0] for passage, own in zip(passages, markers, strict=True)}
            self.written.put(whole, written, len(whole))
            return whole

        return put_back

    def _as_cut_from(
        self, agent: str, file: str, ids: list[str], key: StateKey
    ) -> Steps[dict[str, KeptPassage]]:
        """By id, those that were cut from this file. The id itself may be from a write's echo."""
        found = [own for own in (yield from self._find(ids, key)) if own and own.is_whole]
        in_file = [_id_of(key, agent, file, own.text, own.quoting) for own in found]
        originals = yield from self._find(in_file, key)
        return {own.id: own for own, first in zip(found, originals, strict=True) if first}

    def _are_lookalikes(self, agent: str, file: str, ids: set[str], key: StateKey) -> Steps[bool]:
        names = [_lookalike(key, agent, file, own) for own in ids]
        return in_store(
            self._store.read, lambda rows: StoredPassages(rows, key).are_lookalikes(names)
        )

    def _find(self, ids: list[str], key: StateKey) -> Steps[list[KeptPassage | None]]:
        return in_store(self._store.read, lambda rows: StoredPassages(rows, key).find(ids))


def _id_of(key: StateKey, agent: str, file: str | None, text: str, quoting: int) -> str:
    digest = key.digest(json.dumps(["passage", agent, file, text, quoting]))
    return ID_PREFIX + digest[:16].translate(_AS_LETTERS)


def _lookalike(key: StateKey, agent: str, file: str, passage_id: str) -> str:
    return key.digest(json.dumps(["lookalike", agent, file, passage_id]))


def _wording(text: str, quoting: int) -> str:
    for _ in range(quoting):
        text = unescaped(text).text
    return json.dumps(["wording", *text.split()])


def _sends_a_message(tool: Tool) -> bool:
    """A message replaces nothing, so it may quote a marker."""
    if tool.capability:
        return tool.capability in ("email.send", "message.send")
    words, is_new = words_of(tool.name), tool.classification.verb in ("send", "create")
    return is_new and "file" not in words and not _MESSAGES.isdisjoint(words)


def _refusal(argument: str) -> GuardDenied:
    return invalid(
        masked(argument, 64),
        "holds the marker of a passage that Handrail cut, which cannot be put back here",
        "A marker can go back only to the file that it was read from, copied exactly and on one "
        "line: read that file again, by itself, or edit only the text around the marker. In any "
        "other text, leave the marker out.",
    )
