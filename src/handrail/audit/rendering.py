"""Reports and the dry-run diff as text. What a model or a tool wrote stays inert in both."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from handrail.audit.chain import Entry
from handrail.audit.entries import entry_name
from handrail.audit.reading import whole_entries

_MARKS = {"delete": "-", "create": "+", "send": ">", "spend": "$"}
# Python calls these printable, but they show nothing: fillers, variation selectors and the like.
_BLANKS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)


class Section(NamedTuple):
    title: str
    columns: Sequence[str]
    rows: list[Sequence[Any]]


def printable(value: Any) -> str:
    """One line with no control, bidi or invisible characters."""
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else str(value)
    if not text.isprintable():
        text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return _BLANKS.sub(lambda blank: ascii(blank[0])[1:-1], text)


def report_sections(report: Mapping[str, Any]) -> list[Section]:
    """The report as tables, leaving out the empty ones."""

    def listed(counts: Mapping[str, Any]) -> str:
        parts = (
            f"${n:,.2f}" if name == "usd" else f"{n:,} {name}" for name, n in counts.items() if n
        )
        return ", ".join(parts) or "none"

    summary: list[Sequence[Any]] = [
        ("Calls", f"{report['calls']:,} to tools, {report['model_calls']:,} to models"),
        ("By class", listed(report["by_class"])),
        ("By outcome", listed(report["by_outcome"])),
        ("Really done", listed(report["actual"])),
        ("Would have done", listed(report["would_have"])),
    ]
    if chain := report["chain"]:
        where = f" at entry {chain['broken_at']}" if chain["broken_at"] else ""
        broken = f"BROKEN{where}: {chain['reason']}"
        summary.append(
            ("Audit chain", f"verified, {chain['entries']:,} entries" if chain["ok"] else broken)
        )
    interventions = report["interventions"]
    sections = [
        Section("Summary", ("", ""), summary),
        Section(
            "Interrupted mutations",
            ("Entry", "Time", "Tool", "Arguments"),
            [list(e.values()) for e in report["interrupted"]],
        ),
        Section(
            "Interrupted model calls",
            ("Entry", "Time", "Model", "Run", "Dollars reserved"),
            [list(e.values()) for e in report.get("interrupted_model_calls", ())],
        ),
        Section(
            f"Interventions (latest {len(interventions)} of {report['intervention_count']:,})",
            ("Entry", "Tool", "Code", "Reason"),
            [
                (i["seq"], i["tool"], i["code"] + " (observed)" * i["observed_only"], i["reason"])
                for i in interventions
            ],
        ),
        Section(
            "Asks and denials",
            ("Tool", "Asks", "Denials", "Highest risk", "Reasons", "Examples"),
            [
                (
                    tool,
                    r["asks"],
                    r["denials"],
                    r["highest_risk"],
                    " ".join(r["reasons"]),
                    r["examples"],
                )
                for tool, r in report["refusals"].items()
            ],
        ),
        Section("Findings", ("Category", "Count"), list(report["findings"].items())),
        Section("Busiest tools", ("Tool", "Calls"), list(report["busiest_tools"].items())),
        Section("Upstreams", ("Upstream", "Calls"), list(report["upstreams"].items())),
        Section(
            f"Runs (latest {len(report['runs'])} of {report['run_count']:,})",
            ("Run", "Calls", "Refused", "Dollars"),
            [
                (run, t["calls"], t["refused"], f"{t['usd']:,.2f}")
                for run, t in report["runs"].items()
            ],
        ),
    ]
    return [section for section in sections if section.rows]


@whole_entries()
def render_report_markdown(report: Mapping[str, Any]) -> str:
    """A report from `build_report`, as Markdown."""

    def row(cells: Iterable[Any]) -> str:
        escaped = (
            re.sub(r"([\\`*_\[\]<>|&!~#]|:(?=//)|(?<=www)\.)", r"\\\1", printable(cell))
            for cell in cells
        )
        return f"| {' | '.join(escaped)} |"

    lines = ["# Handrail report"]
    for title, columns, rows in report_sections(report):
        lines += ["", f"## {title}", "", row(columns), "|---" * len(columns) + "|", *map(row, rows)]
    return "\n".join(lines) + "\n"


def faked_mutations(entries: Iterable[Entry]) -> list[dict[str, Any]]:
    faked = (entry for entry in entries if entry.get("outcome") == "faked" and "mutation" in entry)
    return [{"seq": entry_name(entry), "ts": entry["ts"], **entry["mutation"]} for entry in faked]


@whole_entries()
def render_mutation_diff(entries: Iterable[Entry]) -> str:
    """What a dry run would have changed, oldest first."""
    mutations, lines = faked_mutations(entries), []
    for change in mutations:
        tool = "/".join(filter(None, [change["upstream"], change["tool"]]))
        cost = f"${change['usd']:,.2f}" if change["usd"] else None
        parts = change["verb"], tool, change["target"], cost, f"(#{change['seq']}, {change['ts']})"
        lines.append(
            f"{_MARKS.get(change['verb'], '~')} {printable(' '.join(filter(None, parts)))}"
        )
        lines.append(f"    {printable(change['args'])}")
    if not mutations:
        return "No faked calls.\n"
    verbs = ", ".join(
        f"{count} {verb}" for verb, count in Counter(c["verb"] for c in mutations).items()
    )
    total = sum(change["usd"] for change in mutations)
    return "\n".join([*lines, "", f"{len(mutations)} faked: {verbs}; ${total:,.2f}"]) + "\n"
