"""Recorded calls, judged again under another policy. Nothing runs, and no state is touched."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

import msgspec

from handrail.audit import MemoryLog
from handrail.audit.chain import Entry
from handrail.audit.entries import entry_name, shown_name
from handrail.calls.agents import scope_refusal
from handrail.calls.caps import RateWindow, rate_key
from handrail.calls.decision import Decision
from handrail.calls.recorded import recorded_effect, unknowable, with_stand_ins
from handrail.calls.state import Run, RunId
from handrail.calls.tool import Tool, describe_tool, running_sql
from handrail.engine.assembly import assemble
from handrail.engine.local_run import LocalRun
from handrail.engine.tool.call import Call, Progress
from handrail.engine.tool.explaining import judge_alone
from handrail.policy import Policy
from handrail.policy.capabilities import Effect

_MOST_ENTRIES = 5


class Replayed(NamedTuple):
    entry: Entry
    was: Effect
    now: Effect | None
    """None if it cannot be told."""
    reason: str


def replay(
    entries: Iterable[Entry], old: Policy, new: Policy, context: Mapping[str, Any]
) -> Iterator[Replayed]:
    """`old` is the policy that wrote the log."""
    before, after = _Judge(old, old, context), _Judge(new, old, context)
    for entry in entries:
        if entry["kind"] != "call":
            before.count_spend(entry)
            after.count_spend(entry)
        elif "outcome" in entry:
            was = recorded_effect(entry, before.tool(entry))
            is_reproduced = before.judge(entry).effect == was
            verdict = after.judge(entry)
            if why_not := after.why_unsure(entry, verdict, is_reproduced):
                yield Replayed(entry, was, None, why_not)
            else:
                yield Replayed(entry, was, verdict.effect, verdict.reason)


class Group(msgspec.Struct):
    """Calls to one tool whose verdict changed in one way, or could not be told."""

    tool: str
    was: Effect
    now: Effect | None
    reason: str
    calls: int = 0
    entries: list[int | str] = []
    """The first few."""


class Summary(msgspec.Struct):
    """How a new policy would have judged the recorded calls."""

    unchanged: int = 0
    changed: list[Group] = []
    unjudged: list[Group] = []


def summarise(calls: Iterable[Replayed], run_id: str | None) -> Summary:
    """The calls of one run, or of all, in groups."""
    summary, groups = Summary(), dict[tuple[object, ...], Group]()
    for entry, was, now, reason in calls:
        if run_id and shown_name(run_id) != entry["run_id"]:
            continue
        if was == now:
            summary.unchanged += 1
            continue
        # Reasons to refuse quote counts, so only the first of a group is kept.
        key = entry["tool"], was, now, reason[:24]
        group = groups.setdefault(key, Group(entry["tool"], was, now, reason))
        group.calls += 1
        if group.calls == 1:
            (summary.changed if now else summary.unjudged).append(group)
        if group.calls <= _MOST_ENTRIES:
            group.entries.append(entry_name(entry))
    return summary


class _Verdict(NamedTuple):
    effect: Effect
    reason: str
    tool: Tool
    progress: Progress


class _Counters:
    """Rows that never expire, since the log's own clock is the one that counts."""

    def __init__(self) -> None:
        self._rows: dict[str, bytes] = {}

    def get(self, *keys: str) -> Sequence[bytes | None]:
        return [self._rows.get(key) for key in keys]

    def put(self, key: str, value: bytes, expires: float | None = None) -> None:
        self._rows[key] = value


class _Judge:
    def __init__(self, policy: Policy, recording: Policy, context: Mapping[str, Any]) -> None:
        self._services = assemble(policy, MemoryLog(), "memory", context=context)
        self._policy, self._recording = policy, recording
        self._flow_differs = (policy.flow, policy.tools) != (recording.flow, recording.tools)
        self._rows: Any = _Counters()
        self._runs: dict[tuple[str, str], Run] = {}
        self._tool = cache(self._describe)

    def tool(self, entry: Entry) -> Tool:
        return self._tool(entry["tool"], entry.get("capability"), entry.get("class"))

    def _describe(self, name: str, capability: str | None, recorded_class: str | None) -> Tool:
        """What the recording policy does not account for came from a decorator or an annotation."""
        known = describe_tool(name, self._recording)
        given = (
            {"capability": capability} if capability and capability != known.capability else None
        )
        is_annotated = not capability and recorded_class != known.classification.kind
        hints = {"readOnlyHint": recorded_class == "read"} if is_annotated else None
        return describe_tool(name, self._policy, given=given, annotations=hints)

    def judge(self, entry: Entry) -> _Verdict:
        tool = self.tool(entry)
        own_names = {role: own for own, role in tool.roles.canonical.items()}
        arguments = {
            own_names.get(name, name): v for name, v in with_stand_ins(entry["args"]).items()
        }
        decision, progress = self._judge(entry, tool, arguments)
        tool = running_sql(tool, progress.sql, self._policy) if progress.sql else tool
        if decision.effect == "deny":
            progress.state.denials += 1
        elif refusal := self._charge(tool, progress, entry, decision.effect):
            return _Verdict("deny", refusal, tool, progress)
        return _Verdict(decision.effect, " ".join(decision.reasons), tool, progress)

    def why_unsure(self, entry: Entry, verdict: _Verdict, is_reproduced: bool) -> str | None:
        """`is_reproduced`: whether the recording policy, tried again, decides as the log says."""
        tool, arguments, services = verdict.tool, verdict.progress.arguments, self._services
        if scope_refusal(tool, verdict.progress.enforcer.standing.agent, entry.get("upstream")):
            return None  # Its name alone decided.
        if hidden := unknowable(entry, tool, self._policy, services.runtime.assessor.rules):
            return hidden
        if entry["outcome"] in ("halted", "cancelled"):
            return "The kill switch, the loop breaker or a cancellation stopped it."
        was_doubted = entry.get("flow_doubted")
        if not (is_reproduced or was_doubted) and entry.get("policy_hash") == self._recording.hash:
            return "Its verdict rested on something that the log does not hold."
        # Flow control can add a doubt, but lifts no denial.
        if not services.flow or verdict.effect == "deny":
            return None
        if was_doubted:
            return "Flow control doubted it, and the log does not hold the results that it read."
        if self._flow_differs and arguments and services.flow.values(tool, arguments.values):
            return "Flow control would check it, and the log does not hold the results before it."
        return None

    def count_spend(self, entry: Entry) -> None:
        if entry.get("usd") and entry.get("outcome") != "blocked":
            progress = self._judge(entry, self._tool("spend", None, "spend"), {})[1]
            progress.enforcer.standing.budget.charge(
                self._rows,
                progress.state,
                _run_id(entry),
                {"spend_usd": entry["usd"]},
                _time(entry),
                force=True,
            )

    def _judge(
        self, entry: Entry, tool: Tool, arguments: dict[str, Any]
    ) -> tuple[Decision, Progress]:
        run = LocalRun(entry["agent"], None, "shared")
        state = self._runs.setdefault((entry["agent"], entry["run_id"]), Run())
        return judge_alone(
            Call(self._services, run, tool, arguments, upstream=entry.get("upstream")), state
        )

    def _charge(self, tool: Tool, progress: Progress, entry: Entry, effect: Effect) -> str | None:
        """A call that waited counts when it is repeated. One that would wait is taken as approved."""
        if entry["outcome"] == "pending" or (effect == "ask" and entry["outcome"] == "blocked"):
            return None
        now, limits = _time(entry), self._policy.limits
        run_id = _run_id(entry)
        key = rate_key(limits.rate_limit_scope, run_id)
        window = RateWindow(self._rows.get(key)[0], now)
        refusal = (
            window.refusal(limits.max_calls_per_minute)
            if self._policy.has_capability_keys
            else None
        )
        usd = progress.usd if entry["outcome"] != "error" else None
        amounts = tool.counters | ({} if usd is None else {"spend_usd": entry.get("usd", usd)})
        faked = entry["outcome"] == "faked"
        refusal = refusal or progress.enforcer.standing.budget.charge(
            self._rows, progress.state, run_id, amounts, now, faked=faked
        )
        if refusal:
            return refusal.cause
        window.count(self._rows, key)
        return None


def _run_id(entry: Entry) -> RunId:
    return RunId(entry["agent"], entry["run_id"], 0)


def _time(entry: Entry) -> float:
    return datetime.fromisoformat(entry["ts"]).timestamp()
