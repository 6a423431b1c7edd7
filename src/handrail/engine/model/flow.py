"""What one model call tells flow control."""

import time
from collections.abc import Callable, Sequence

from handrail.calls.flow.history import Shown, trusted_pages
from handrail.calls.flow.ledger import add_pages, ledger_of, load_pages
from handrail.calls.flow.pages import Page, said_page
from handrail.calls.state import Rows, dump, load
from handrail.calls.tool import Tool
from handrail.engine.flow import FlowControl
from handrail.engine.scope import Scope
from handrail.steps import Steps
from handrail.wire.history import History, ProposedCall

_HELD_S = 30 * 86400
_MOST_UNSTORED = 16


class ModelFlow:
    """`held` is the id of earlier turns that the provider keeps."""

    def __init__(
        self,
        flow: FlowControl,
        scope: Scope,
        describe: Callable[[str], Tool],
        history: History,
        held: str | None,
    ) -> None:
        self._flow, self._scope, self._describe, self._held = flow, scope, describe, held
        self.history = history
        if scope.is_inside_tool:
            history.said.clear()
        self._quotable = scope.recent
        self._read: Sequence[tuple[object, Shown]] = ()

    def begin(self) -> Steps[None]:
        """In a session, later calls are judged by this conversation too, whoever makes them."""
        scope = self._scope
        if scope.is_default or scope.is_inside_tool:
            return
        said = set(self.history.said)
        for earlier in tuple(scope.unstored):
            # A conversation is sent whole at every step.
            if isinstance(earlier, ModelFlow) and earlier._is_within(self, said):
                scope.unstored.pop(earlier, None)
        scope.unstored[self] = None
        if len(scope.unstored) > _MOST_UNSTORED:
            yield from self._flow.catch_up(scope)
        elif (
            self.history.has_results
            and not scope.is_known_tainted
            and any(s.reading.taints for s in self._shown())
        ):
            # At once, so that the taint outlives this process. Trust can wait until a call needs it.
            yield from self._flow.store(scope, [said_page("")], taints=True)
            scope.is_known_tainted = True

    def note_call(self, call: ProposedCall) -> Steps[None]:
        """Before the caller sees the call, since it may run it at once, and in another process."""
        flow, scope = self._flow, self._scope
        if not (values := flow.values(self._describe(call.origin.tool or ""), call.arguments)):
            return
        if scope.is_default:
            pages = yield from self.pages()
            doubts = flow.doubts(values, pages, self._shown())
            flow.note_proposal(scope, call.arguments, values, doubts, pages)
        else:
            scope.unstored[self] = None
            scope.remember(*self._shown())
            yield from flow.catch_up(scope)

    def pages(self) -> Steps[list[Page]]:
        earlier = (yield from self._flow.runtime.read(self._held_pages)) if self._held else []
        return [*earlier, *self._own_pages()]

    def keep_for(self, history_ids: Sequence[str]) -> Steps[None]:
        """So that a request which names one of these ids is judged by this one as well."""
        pages = self._own_pages()

        def work(rows: Rows) -> None:
            now, ledger = time.time(), self._held_ledger(rows)
            unknown = [] if ledger or not self._held else self._held_pages(rows)
            ledger = ledger or ledger_of(self._key(history_ids[0]))
            add_pages(rows, ledger, [*unknown, *pages], now, _HELD_S)
            for history_id in history_ids:
                rows.put(self._key(history_id), dump(ledger), now + _HELD_S)

        yield from self._flow.runtime.write(work)

    def _is_within(self, later: "ModelFlow", said: set[str]) -> bool:
        return (
            not self._held
            and said.issuperset(self.history.said)
            and self.history.is_start_of(later.history)
        )

    def _shown(self) -> list[Shown]:
        """The reply may add results of tools that the provider ran."""
        # Not in place: the calls of one reply may be checked in several threads.
        scope, read = self._scope, []
        known = self._read or scope.last_history
        for index, result in enumerate(self.history.results()):
            # A conversation is sent whole at every step, and need not be read whole again.
            if index < len(known) and known[index][0] == result:
                read.append(known[index])
            else:
                tool = self._describe(result.tool)
                read.append((result, self._flow.shown(tool, result.arguments, result.value)))
        self._read = read
        if not scope.is_default:
            scope.last_history = read
        return [shown for _, shown in read]

    def _own_pages(self) -> list[Page]:
        said = trusted_pages(self.history.said or [""], self._quotable)
        return [*said, *(shown.page for shown in self._shown())]

    def _key(self, history_id: str) -> str:
        agent = self._scope.id.agent
        return f"held-flow/{len(agent)}/{agent}/{history_id}"

    def _held_ledger(self, rows: Rows) -> str | None:
        return load(rows, self._key(self._held), str) if self._held else None

    def _held_pages(self, rows: Rows) -> list[Page]:
        """Turns that nobody here has seen may hold anything."""
        ledger = self._held_ledger(rows)
        return load_pages(rows, ledger) if ledger else [Page(taints=True)]
