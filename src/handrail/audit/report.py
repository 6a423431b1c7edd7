"""What the agents did, from the log alone."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from typing import Any

from handrail.audit.chain import Entry, Verification
from handrail.audit.entries import entry_name
from handrail.audit.reading import whole_entries
from handrail.audit.run_totals import RunTotals
from handrail.audit.starts import CallKey, call_key, is_start

_INTERVENTIONS_SHOWN = 50
_TOOLS_SHOWN = 10
_RUNS_SHOWN = 30
_REASONS_SHOWN = 5
_REASONS_KEPT = 500
_EXAMPLES_SHOWN = 3
_SHAPES_KEPT = 1000
_PLURALS = {
    "create": "creates",
    "update": "updates",
    "delete": "deletes",
    "send": "sends",
    "execute": "executes",
}


def is_intervention(entry: Entry) -> bool:
    """Whether it was refused or held, or in observe mode would have been."""
    return entry["outcome"] in ("blocked", "halted", "pending") or "would_refuse" in entry


class _Refusals:
    """The asks and denials of one tool."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.highest_risk = 0
        self.reasons: Counter[str] = Counter()
        self.examples: list[Any] = []

    def add(self, entry: Entry) -> None:
        self.counts[entry["evaluated_decision"]] += 1
        self.highest_risk = max(self.highest_risk, entry.get("risk_score", 0))
        for reason in entry.get("reasons") or [entry["reason"]]:
            self.reasons[reason] += 1
        if len(self.reasons) > 2 * _REASONS_KEPT:
            self.reasons = Counter(dict(self.reasons.most_common(_REASONS_KEPT)))
        if len(self.examples) < _EXAMPLES_SHOWN and entry["args"] not in self.examples:
            self.examples.append(entry["args"])

    def summary(self) -> dict[str, Any]:
        return {
            "asks": self.counts["ask"],
            "denials": self.counts["deny"],
            "highest_risk": self.highest_risk,
            "reasons": [reason for reason, _ in self.reasons.most_common(_REASONS_SHOWN)],
            "examples": self.examples,
        }


class _Tally:
    def __init__(self) -> None:
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self.would_have: dict[str, float] = dict.fromkeys([*_PLURALS.values(), "usd"], 0)
        self.actual: dict[str, float] = dict.fromkeys(["writes", "deletes", "sends", "usd"], 0)
        self.runs = RunTotals()
        self.refusals: dict[str, _Refusals] = defaultdict(_Refusals)
        self.interventions: deque[dict[str, Any]] = deque(maxlen=_INTERVENTIONS_SHOWN)
        self.intervention_count = 0
        self.unfinished: dict[CallKey, Entry] = {}
        self._alike: dict[tuple[Any, ...], int] = {}
        """Calls that count the same way, not yet added to the totals."""

    def add(self, entry: Entry) -> None:
        kind = entry.get("kind")
        if "stage" in entry and is_start(entry):
            self.unfinished[call_key(entry)] = entry
            return
        if kind not in ("call", "model", "spend", "content"):
            return
        if "started_seq" in entry:
            self.unfinished.pop(call_key(entry), None)
        outcome = entry["outcome"]
        if "hits" in entry:
            for hit in entry["hits"]:
                self.counts["findings"][hit["category"]] += hit["count"]
        run = self.runs.of(entry["run_id"])
        if is_intervention(entry):
            run["refused"] += 1
            self._intervene(entry)
        if "usd" in entry and outcome != "blocked" and (usd := entry["usd"]):
            total = self.would_have if outcome == "faked" else self.actual
            for sums in (total, run):
                sums["usd"] = round(sums["usd"] + usd, 6)
        if kind != "call":
            self.counts["kinds"][kind] += 1
            return
        run["calls"] += 1
        tool, alike = entry["tool"], self._alike
        shape = (
            entry["class"],
            outcome,
            tool,
            entry.get("upstream"),
            entry["verb"],
            "mutation" in entry,
        )
        alike[shape] = alike.get(shape, 0) + 1
        if len(alike) > _SHAPES_KEPT:
            self.add_up()
        if entry["evaluated_decision"] != "allow" and outcome != "cancelled":
            self.refusals[tool].add(entry)

    def add_up(self) -> None:
        for (*values, verb, is_mutation), count in self._alike.items():
            self.counts["kinds"]["call"] += count
            for name, value in zip(("class", "outcome", "tools", "upstreams"), values, strict=True):
                if value is not None:
                    self.counts[name][value] += count
            outcome, plural = values[1], _PLURALS.get(verb)
            if outcome == "faked" and plural:
                self.would_have[plural] += count
            elif outcome == "ok" and is_mutation:
                for name in self.actual.keys() & {"writes", plural}:
                    self.actual[name] += count
        self._alike.clear()

    def _intervene(self, entry: Entry) -> None:
        observed = entry.get("would_refuse")
        error = entry.get("error") or (
            observed[0] if observed else {"code": "CONTENT_BLOCKED", "cause": ""}
        )
        self.intervention_count += 1
        self.interventions.append(
            {
                "seq": entry_name(entry),
                "ts": entry["ts"],
                "tool": entry.get("tool") or entry.get("model") or entry["kind"],
                "code": error["code"],
                "reason": error["cause"],
                "observed_only": bool(observed) and "error" not in entry,
            }
        )


@whole_entries()
def build_report(entries: Iterable[Entry], chain: Verification | None = None) -> dict[str, Any]:
    """The totals and findings of these entries, as JSON values. `chain` is their verification."""
    tally = _Tally()
    for entry in entries:
        tally.add(entry)
    tally.add_up()
    counts = tally.counts
    for entry in tally.unfinished.values():
        counts["kinds"][entry["kind"]] += 1
        tally.runs.of(entry["run_id"])["calls"] += entry["kind"] == "call"
        if entry["kind"] == "call":
            counts["outcome"]["interrupted"] += 1
    run_count, runs = tally.runs.finish(_RUNS_SHOWN)
    return {
        "calls": counts["kinds"]["call"],
        "model_calls": counts["kinds"]["model"],
        "by_class": dict(counts["class"]),
        "by_outcome": dict(counts["outcome"]),
        "would_have": tally.would_have,
        "actual": tally.actual,
        "findings": dict(counts["findings"].most_common()),
        "intervention_count": tally.intervention_count,
        "interventions": list(tally.interventions),
        "interrupted": [
            {"seq": entry_name(entry), **{key: entry[key] for key in ("ts", "tool", "args")}}
            for entry in tally.unfinished.values()
            if entry["kind"] == "call"
        ],
        "interrupted_model_calls": [
            {
                "seq": entry_name(entry),
                **{key: entry[key] for key in ("ts", "model", "run_id")},
                "reserved_usd": entry.get("reserved_usd", 0),
            }
            for entry in tally.unfinished.values()
            if entry["kind"] == "model"
        ],
        "busiest_tools": dict(counts["tools"].most_common(_TOOLS_SHOWN)),
        "run_count": run_count,
        "runs": runs,
        "upstreams": dict(counts["upstreams"]),
        "refusals": {tool: own.summary() for tool, own in tally.refusals.items()},
        "chain": chain
        and {
            "ok": chain.ok,
            "entries": chain.entries,
            "broken_at": chain.broken_at,
            "reason": chain.reason,
        },
    }
