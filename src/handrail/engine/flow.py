"""Flow control's steps: what a session notes, and the check of a call against that."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from handrail.calls.flow.authority import Authority, authorities
from handrail.calls.flow.case import Case
from handrail.calls.flow.history import SeenResult, history_records
from handrail.calls.flow.ledger import add_records, ledger_of, load_records
from handrail.calls.flow.policy_trust import PolicyTrust, allowed_by_rule
from handrail.calls.flow.proposals import Proposals
from handrail.calls.flow.records import INJECTION_FOUND, FlowRecord
from handrail.calls.flow.results import read_result
from handrail.calls.flow.values import host_of
from handrail.calls.flow.verdict import Objection, approval_key, objection_to
from handrail.calls.state import Rows, Run
from handrail.calls.tool import Tool
from handrail.content.verdict import Firing
from handrail.engine.doubts import Doubt
from handrail.engine.local_run import LocalRun
from handrail.engine.runtime import Runtime
from handrail.engine.tool.running import is_inside_tool
from handrail.policy.flow import Flow
from handrail.steps import Steps

_MOST_VALUES = 5000
_MOST_SHOWN = 10


class _Made(NamedTuple):
    """Records that are made on first need."""

    make: Callable[[], list[FlowRecord]]

    def records(self) -> Steps[list[FlowRecord]]:
        yield from ()
        return self.make()


class FlowControl:
    """A run's calls are judged by that run's history alone."""

    def __init__(self, runtime: Runtime, settings: Flow) -> None:
        self.runtime, self.settings = runtime, settings
        self._directory = runtime.context.working_directory
        self._proposals: Proposals[Doubt] = Proposals()

    @cached_property
    def _policy_trust(self) -> PolicyTrust:
        return PolicyTrust(self.settings.trust, self.runtime.assessor.rules)

    def seen(self, tool: Tool, arguments: Mapping[str, Any], result: Any) -> SeenResult:
        reading = read_result(tool, arguments, result)
        return SeenResult(tool.name, arguments, reading, self.settings.follow_links)

    def values(self, tool: Tool, arguments: Mapping[str, Any]) -> list[Authority]:
        """Those that carry authority, and that the policy does not trust outright."""
        found = authorities(tool, arguments, self._directory)
        return [value for value in found if not self._policy_trust.covers(value)]

    def note_result(self, run: LocalRun, seen: SeenResult) -> list[FlowRecord]:
        """Returns what the caller must store now, which it does with `add`."""
        run.remember(seen)
        if run.kind == "session":
            return [seen.record]
        run.unstored[_Made(lambda: [seen.record])] = None
        run.is_known_tainted |= seen.reading.taints
        return []

    def note_injection(self, run: LocalRun) -> list[FlowRecord]:
        """Note that the detector found one in a result. Returns as `note_result` does."""
        if run.kind == "session":
            return [INJECTION_FOUND]
        run.unstored[_Made(lambda: [INJECTION_FOUND])] = None
        run.is_known_tainted = True
        return []

    def note_findings(self, run: LocalRun, firings: Iterable[Firing]) -> Steps[None]:
        """Note what the content rules found in a result that was screened apart from its call."""
        is_news = run.kind != "shared" and any(own.is_injection for own in firings)
        if is_news and (records := self.note_injection(run)):
            yield from self.store(run, records)

    def approval(self, tool: Tool, arguments: Mapping[str, Any]) -> list[FlowRecord]:
        """What to store when a person has approved this call."""
        keys = b"".join(approval_key(tool, value) for value in self.values(tool, arguments))
        return [FlowRecord(approved=keys)] if keys else []

    def note_history(
        self,
        run: LocalRun,
        said: Sequence[str],
        system: Collection[str],
        seen: Sequence[SeenResult],
    ) -> Steps[None]:
        """Note what was said, which of that the system said, and what tools returned."""
        run.remember(*seen)
        # A prompt that a tool makes is built from the agent's arguments and from what the tool read.
        texts = () if is_inside_tool(run) else said
        records = history_records(texts, system, seen, [*seen, *run.recent])
        if records:
            run.unstored[_Made(lambda: records)] = None
            yield from self.catch_up(run)

    def catch_up(self, run: LocalRun) -> Steps[None]:
        """Store what the run has read in this process. A single request's history is never stored."""
        for source in tuple(run.unstored) if run.is_session else ():
            yield from self.store(run, (yield from source.records()))
            run.unstored.pop(source, None)

    def store(self, run: LocalRun, records: list[FlowRecord]) -> Steps[None]:
        def work(rows: Rows) -> None:
            # The run's row first, as everywhere: on PostgreSQL that is the order of the locks.
            state = run.id.load(rows)
            was_tainted = state.tainted
            self.add(rows, run, state, records)
            if state.tainted != was_tainted:
                run.id.save(rows, state, time.time())

        yield from self.runtime.unlock()
        yield from self.runtime.write(work)

    def add(self, rows: Rows, run: LocalRun, state: Run, records: list[FlowRecord]) -> None:
        """The caller saves `state`."""
        key, ledger = self.runtime.key, ledger_of(run.key)
        add_records(rows, key, ledger, records, time.time(), run.id.lifetime_s)
        state.tainted |= any(record.taints for record in records)

    def check(
        self,
        run: LocalRun,
        is_tainted: bool,
        tool: Tool,
        arguments: Mapping[str, Any],
        rules: Sequence[int],
    ) -> Steps[list[Doubt]]:
        """`rules` are the indexes of the policy's rules that the call matched."""
        # A record may have been stored since the call read its run.
        is_tainted = run.is_session and (is_tainted or run.is_known_tainted)
        if not (self._proposals if run.kind == "shared" else is_tainted or run.unstored):
            return []
        matched = [self.runtime.policy.rules[index] for index in rules]
        values = [v for v in self.values(tool, arguments) if not allowed_by_rule(v, matched)]
        if not values:
            return []
        if run.kind == "shared":
            return self._proposed_doubts(run, values, arguments)
        records: list[FlowRecord] = []
        if run.is_session:
            yield from self.catch_up(run)
            key, ledger = self.runtime.key, ledger_of(run.key)
            records = yield from self.runtime.read(lambda rows: load_records(rows, key, ledger))
        else:
            for source in tuple(run.unstored):
                records += yield from source.records()
        return self._doubts(tool, arguments, values, records, run.recent, is_tainted)

    def _doubts(
        self,
        tool: Tool,
        arguments: Mapping[str, Any],
        values: list[Authority],
        records: Sequence[FlowRecord],
        seen: Sequence[SeenResult],
        is_tainted: bool = False,
    ) -> list[Doubt]:
        if not (is_tainted or any(record.taints for record in records)):
            return []
        if len(values) > _MOST_VALUES:
            return [Doubt(values[_MOST_VALUES], Objection("many"))]
        case, found = Case(tool, arguments, values, records, self._directory), []
        for value in values:
            if objection := objection_to(value, case):
                found.append(Doubt(value, objection, _excerpt(value, objection.tool, seen)))
                if len(found) == _MOST_SHOWN:
                    break
        return found

    def note_proposal(
        self, run: LocalRun, tool: Tool, arguments: Mapping[str, Any], values: list[Authority],
        records: Sequence[FlowRecord], seen: Sequence[SeenResult],
    ) -> None:  # fmt: skip
        """Outside a session, judge now a call that a reply asks for, while its history is at hand."""
        verdicts: dict[str, Doubt | None] = dict.fromkeys(value.value for value in values)
        doubts = self._doubts(tool, arguments, values, records, seen)
        verdicts |= {found.value.value: found for found in doubts}
        self._proposals.note(run.id.agent, arguments, verdicts, records)

    def _proposed_doubts(
        self, run: LocalRun, values: list[Authority], arguments: Mapping[str, Any]
    ) -> list[Doubt]:
        found = []
        for value in values:
            verdicts = set(self._proposals.verdicts(run.id.agent, arguments, value.value))
            for own in [own for own, _ in verdicts if own][:1]:
                # Unless one conversation asked for exactly this call, it may be another user's.
                found.append(
                    own if verdicts == {(own, True)} else Doubt(value, Objection("shared"))
                )
        return found[:_MOST_SHOWN]


def _excerpt(value: Authority, tool: str, seen: Iterable[SeenResult]) -> str:
    own = [earlier for earlier in seen if earlier.tool == tool]
    spellings = (value.value, value.kind in ("fetch", "link") and host_of(value.value))
    excerpts = (earlier.excerpt(text) for text in spellings if text for earlier in own)
    return next(filter(None, excerpts), "")
