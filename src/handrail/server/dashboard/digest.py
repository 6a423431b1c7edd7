"""What some entries add to the index: rows to search, and sums for each run and period."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import filterfalse
from typing import Any, NamedTuple

import msgspec

from handrail.audit import build_report
from handrail.audit.chain import Entry
from handrail.audit.report import is_intervention
from handrail.audit.starts import call_key, is_start
from handrail.errors import GuardError
from handrail.server.dashboard.words import tag, text_of

ALL_TIME = "all"
# Anyone may have edited the log, so an entry may have any shape.
_MALFORMED = (GuardError, LookupError, TypeError, ValueError, AttributeError)
_TAGGED = ("kind", "outcome", "agent", "tool")
_DECIDED_BY_RULES = ("TOOL_DENIED", "APPROVAL_REQUIRED")
_RULE = re.compile(r"Rule \d+ (?:asks about|denies)|No rule allows")
_encode = msgspec.json.Encoder().encode

Sums = dict[tuple[str, str], float]
"""From a series and a name in it, such as ("tool", "send_email"), to an amount."""


class Row(NamedTuple):
    ts: str
    body: bytes
    terms: str


class RunSummary(msgspec.Struct):
    agent: str
    run_id: str
    first_ts: str
    last_ts: str
    totals: dict[str, float] = {}
    counters: dict[str, Any] = {}
    """As its latest call recorded them."""

    def add(self, later: "RunSummary") -> "RunSummary":
        self.last_ts, self.counters = (
            max(self.last_ts, later.last_ts),
            later.counters or self.counters,
        )
        for name, amount in later.totals.items():
            self.totals[name] = round(self.totals.get(name, 0) + amount, 6)
        return self


class Digest:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self.rows: list[Row] = []
        self.started: dict[str, int] = {}
        """Calls that have no outcome yet, and their places among the rows."""
        self.finished: set[str] = set()
        """Calls from earlier digests that now have one."""
        self.runs: dict[tuple[str, str], RunSummary] = {}
        """The one with the latest entry comes last."""
        self.sums: dict[tuple[str, str, str], float] = defaultdict(float)
        """By series, span and name."""
        groups: dict[tuple[str, str, str], list[Entry]] = {}
        for entry in self._without_finished_starts(entries):
            row = _row(entry)
            self.rows.append(row)
            if is_start(entry):
                self.started[_start_key(entry)] = len(self.rows) - 1
            key = row.ts[:13], str(entry.get("agent", "")), str(entry.get("run_id", ""))
            group = groups[key] = groups.pop(key, [])
            group.append(entry)
        for key, group in groups.items():
            self._add_group(*key, group)

    def _without_finished_starts(self, entries: Iterable[Entry]) -> Iterable[Entry]:
        kept: dict[object, Entry] = {}
        for place, entry in enumerate(entries):
            if "started_seq" in entry and not kept.pop(key := _start_key(entry), None):
                self.finished.add(key)
            kept[_start_key(entry) if is_start(entry) else place] = entry
        return kept.values()

    def _add_group(self, hour: str, agent: str, run_id: str, entries: list[Entry]) -> None:
        sums = _sums(entries)
        for entry in entries if self.finished else ():
            # An earlier digest counted this call by its start.
            if "started_seq" in entry and _start_key(entry) in self.finished:
                sums["total", "model_calls" if entry.get("kind") == "model" else "calls"] -= 1
        for (series, name), amount in sums.items():
            for span in (f"hour {hour}", f"day {hour[:10]}", ALL_TIME):
                self.sums[series, span, name] += amount
        if not run_id:
            return
        self.sums["agent", ALL_TIME, agent] += len(entries)
        totals = {name: amount for (series, name), amount in sums.items() if series == "total"}
        recorded = (entry.get("counters") for entry in reversed(entries))
        counters = next((own for own in recorded if isinstance(own, dict)), {})
        first, last = (str(entries[end].get("ts", "")) for end in (0, -1))
        run = RunSummary(agent, run_id, first, last, totals, counters)
        earlier = self.runs.pop((agent, run_id), None)
        self.runs[agent, run_id] = earlier.add(run) if earlier else run


def _start_key(entry: Entry) -> str:
    return _encode(call_key(entry)).decode()


def _row(entry: Entry) -> Row:
    terms = [tag(field, str(entry[field])) for field in _TAGGED if field in entry]
    terms += tag("run", str(entry.get("agent")), str(entry.get("run_id"))), text_of(entry)
    if is_start(entry):
        terms.append(tag("outcome", "unfinished"))
    elif "outcome" in entry and is_intervention(entry):
        terms.append(tag("outcome", "refused"))
    if entry.get("hits"):
        terms.append(tag("outcome", "findings"))
    return Row(str(entry.get("ts", "")), _encode(entry), " ".join(terms))


def _sums(entries: list[Entry]) -> Sums:
    """A malformed entry is listed but not counted."""
    sums: Sums = defaultdict(float)
    try:
        report = build_report(entries)
        parts = {"total": _totals(report), "finding": report["findings"]}
        for series, amounts in parts.items():
            sums.update({(series, str(name)): float(n) for name, n in amounts.items() if n})
        for entry in filterfalse(is_start, entries):
            _rank(entry, sums)
    except _MALFORMED:
        sums.clear()
        for entry in entries if len(entries) > 1 else ():
            for key, amount in _sums([entry]).items():
                sums[key] += amount
    return sums


def _totals(report: Mapping[str, Any]) -> dict[str, float]:
    return {
        "calls": report["calls"],
        "model_calls": report["model_calls"],
        "refused": report["intervention_count"],
        "findings": sum(report["findings"].values()),
        "faked": report["by_outcome"].get("faked", 0),
        "usd": report["actual"]["usd"],
        **{f"would_have.{name}": amount for name, amount in report["would_have"].items() if amount},
    }


def _rank(entry: Entry, sums: Sums) -> None:
    """What the report lists only the first few of, or not at all."""
    kind = entry.get("kind")
    for hit in entry.get("hits", ()):
        sums["rule", str(hit["rule"])] += hit["count"]
    if kind == "call":
        sums["tool", str(entry["tool"])] += 1
    if kind not in ("call", "model"):
        return
    if not is_intervention(entry):
        sums["total", "allowed"] += 1
    else:
        sums["reason", _main_reason(entry)] += 1


def _main_reason(entry: Entry) -> str:
    """Without the path or amount that it names, so that one rule's refusals count together."""
    error = entry.get("error") or entry["would_refuse"][0]
    if error["code"] not in _DECIDED_BY_RULES:
        return str(error["code"]).replace("_", " ").capitalize()
    reason = str((entry.get("reasons") or [error["cause"]])[0])
    rule = _RULE.match(reason)
    return f"{rule[0]} … ({entry['tool']})" if rule else reason
