"""Recorded calls, judged again under another policy. Nothing runs, and no state is touched."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from msgspec.structs import replace

from handrail.audit import MemoryLog
from handrail.audit.chain import Entry
from handrail.calls.caps import RateWindow, rate_key
from handrail.calls.recorded import recorded_effect, unknowable, with_stand_ins
from handrail.calls.state import Run
from handrail.calls.tool import Tool, describe_tool
from handrail.engine.tool.call import Call
from handrail.engine.tool.explaining import judge_alone
from handrail.guard.guard import Guard
from handrail.policy import Policy
from handrail.policy.capabilities import Effect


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


class _Verdict(NamedTuple):
    effect: Effect
    reason: str
    call: Call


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
        self.guard = Guard(policy, MemoryLog(), store="memory", context=context)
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
        call = self._call(entry, tool, arguments)
        decision = judge_alone(call)
        if decision.effect == "deny":
            call.run.denials += 1
        elif refusal := self._charge(call, entry, decision.effect):
            return _Verdict("deny", refusal, call)
        return _Verdict(decision.effect, " ".join(decision.reasons), call)

    def why_unsure(self, entry: Entry, verdict: _Verdict, is_reproduced: bool) -> str | None:
        """`is_reproduced`: whether the recording policy, tried again, decides as the log says."""
        call, gate = verdict.call, self.guard._gate
        if verdict.effect == "deny" and call.arguments is None:
            return None  # Its name alone decided.
        if hidden := unknowable(entry, call.tool, self._policy, gate.runtime.assessor.rules):
            return hidden
        if entry["outcome"] in ("halted", "cancelled"):
            return "The kill switch, the loop breaker or a cancellation stopped it."
        was_doubted = entry.get("flow_doubted")
        if not (is_reproduced or was_doubted) and entry.get("policy_hash") == self._recording.hash:
            return "Its verdict rested on something that the log does not hold."
        # Flow control can add a doubt, but lifts no denial.
        if not gate.flow or verdict.effect == "deny":
            return None
        if was_doubted:
            return "Flow control doubted it, and the log does not hold the results that it read."
        if self._flow_differs and gate.flow.values(call.tool, call.arguments or {}):
            return "Flow control would check it, and the log does not hold the results before it."
        return None

    def count_spend(self, entry: Entry) -> None:
        if entry.get("usd") and entry.get("outcome") != "blocked":
            call = self._call(entry, self._tool("spend", None, "spend"), {})
            judge_alone(call)
            call.budget.charge(
                self._rows,
                call.run,
                call.scope.id,
                {"spend_usd": entry["usd"]},
                _time(entry),
                force=True,
            )

    def _call(self, entry: Entry, tool: Tool, arguments: dict[str, Any]) -> Call:
        agent = entry["agent"]
        call = Call(self.guard._gate, self.guard._dispatcher.default_scope(agent), tool, arguments)
        call.upstream, call.run = (
            entry.get("upstream"),
            self._runs.setdefault((agent, entry["run_id"]), Run()),
        )
        return call

    def _charge(self, call: Call, entry: Entry, effect: Effect) -> str | None:
        """A call that waited counts when it is repeated. One that would wait is taken as approved."""
        if entry["outcome"] == "pending" or (effect == "ask" and entry["outcome"] == "blocked"):
            return None
        now, limits = _time(entry), self._policy.limits
        run_id = replace(call.scope.id, run=entry["run_id"])
        key = rate_key(limits.rate_limit_scope, run_id)
        window = RateWindow(self._rows.get(key)[0], now)
        refusal = (
            window.refusal(limits.max_calls_per_minute)
            if self._policy.has_capability_keys
            else None
        )
        usd = call.usd if entry["outcome"] != "error" else None
        amounts = call.tool.counters | ({} if usd is None else {"spend_usd": entry.get("usd", usd)})
        faked = entry["outcome"] == "faked"
        refusal = refusal or call.budget.charge(
            self._rows, call.run, run_id, amounts, now, faked=faked
        )
        if refusal:
            return refusal.cause
        window.count(self._rows, key)
        return None


def _time(entry: Entry) -> float:
    return datetime.fromisoformat(entry["ts"]).timestamp()
