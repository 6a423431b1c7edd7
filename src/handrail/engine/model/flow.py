"""What one model call tells flow control."""

import time
from collections.abc import Callable, Sequence

from handrail.calls.flow.history import SeenResult, history_records
from handrail.calls.flow.ledger import add_records, ledger_of, load_records
from handrail.calls.flow.records import INJECTION_FOUND, RESULTS_TO_COME, UNKNOWN_TURNS, FlowRecord
from handrail.calls.state import Rows, dump, load
from handrail.calls.tool import Tool
from handrail.engine.flow import FlowControl
from handrail.engine.local_run import LocalRun
from handrail.engine.tool.running import is_inside_tool
from handrail.steps import Steps
from handrail.wire.history import History, ProposedCall

_HELD_S = 30 * 86400
_MOST_UNSTORED = 16


class ModelFlow:
    """`held` is the id of earlier turns that the provider keeps."""

    def __init__(
        self,
        flow: FlowControl,
        run: LocalRun,
        describe: Callable[[str], Tool],
        history: History,
        held: str | None,
    ) -> None:
        self._flow, self._run, self._describe, self._held = flow, run, describe, held
        self.history = history
        if is_inside_tool(run):
            history.said.clear()
        self._quotable = run.recent
        self._read: Sequence[tuple[object, SeenResult]] = ()

    def begin(self) -> Steps[None]:
        """Later calls in the run are judged by this conversation too, whoever makes them."""
        run = self._run
        if run.kind == "shared" or is_inside_tool(run):
            return
        if self.history.has_injection and run.is_session and not run.has_stored_injection:
            yield from self._flow.store(run, [INJECTION_FOUND])
            run.has_stored_injection = run.is_known_tainted = True
        said = set(self.history.said)
        for earlier in tuple(run.unstored):
            # A conversation is sent whole at every step.
            if isinstance(earlier, ModelFlow) and earlier.is_within(self, said):
                run.unstored.pop(earlier, None)
        run.unstored[self] = None
        if not run.is_session:
            return
        if len(run.unstored) > _MOST_UNSTORED:
            yield from self._flow.catch_up(run)
            return
        # What must outlive this process is stored at once. The rest can wait until a call needs it.
        new = (
            [text for text in said if hash(text) not in run.stored_texts] if run.id.is_named else []
        )
        records = history_records(new, self.history.system, (), self._quotable)
        if (
            self.history.has_results
            and not run.is_known_tainted
            and any(s.reading.taints for s in self._seen())
        ):
            records.append(RESULTS_TO_COME)
        if records:
            yield from self._flow.store(run, records)
            run.is_known_tainted |= records[-1].taints
            run.stored_texts.update(map(hash, new))

    def note_call(self, call: ProposedCall) -> Steps[None]:
        """Before the caller sees the call, since it may run it at once, and in another process."""
        flow, run = self._flow, self._run
        tool = self._describe(call.origin.tool or "")
        if not (values := flow.values(tool, call.arguments)):
            return
        if run.kind == "shared":
            flow.note_proposal(
                run, tool, call.arguments, values, (yield from self.records()), self._seen()
            )
        else:
            run.unstored[self] = None
            run.remember(*self._seen())
            yield from flow.catch_up(run)

    def records(self) -> Steps[list[FlowRecord]]:
        """Of the turns that the provider keeps, then of this call."""
        earlier = []
        if self._held:
            yield from self._flow.runtime.unlock()
            earlier = yield from self._flow.runtime.read(self._held_records)
        return [*earlier, *self.own_records()]

    def keep(self, rows: Rows, history_ids: Sequence[str], records: list[FlowRecord]) -> None:
        """So that a request which names one of these ids is judged by this one as well."""
        now, ledger = time.time(), self._held_ledger(rows)
        unknown = [] if ledger or not self._held else self._held_records(rows)
        ledger = ledger or ledger_of(self._key(history_ids[0]))
        add_records(rows, self._flow.runtime.key, ledger, [*unknown, *records], now, _HELD_S)
        for history_id in history_ids:
            rows.put(self._key(history_id), dump(ledger), now + _HELD_S)

    def end(self) -> None:
        """A request's run and this refer to each other, which only the collector would undo."""
        if self._run.kind == "request":
            self._run.unstored.pop(self, None)

    def is_within(self, later: "ModelFlow", said: set[str]) -> bool:
        """Whether `later`, whose user said `said`, holds all of this conversation."""
        return (
            not self._held
            and said.issuperset(self.history.said)
            and self.history.is_start_of(later.history)
        )

    def _seen(self) -> list[SeenResult]:
        """The reply may add results of tools that the provider ran."""
        # Not in place: the calls of one reply may be checked in several threads.
        run, read = self._run, []
        known = self._read or run.last_history
        for index, result in enumerate(self.history.results()):
            # A conversation is sent whole at every step, and need not be read whole again.
            if index < len(known) and known[index][0] == result:
                read.append(known[index])
            else:
                tool = self._describe(result.tool)
                read.append((result, self._flow.seen(tool, result.arguments, result.value)))
        self._read = read
        if run.kind != "shared":
            run.last_history = read
        return [seen for _, seen in read]

    def own_records(self) -> list[FlowRecord]:
        """Of this request and its reply, without the turns that the provider keeps."""
        history = self.history
        records = history_records(
            history.said or [""], history.system, self._seen(), self._quotable
        )
        return [*records, INJECTION_FOUND] if history.has_injection else records

    def _key(self, history_id: str) -> str:
        agent = self._run.id.agent
        return f"held-flow/{len(agent)}/{agent}/{history_id}"

    def _held_ledger(self, rows: Rows) -> str | None:
        return load(rows, self._key(self._held), str) if self._held else None

    def _held_records(self, rows: Rows) -> list[FlowRecord]:
        """Turns that nobody here has seen may hold anything."""
        ledger = self._held_ledger(rows)
        return load_records(rows, self._flow.runtime.key, ledger) if ledger else [UNKNOWN_TURNS]
