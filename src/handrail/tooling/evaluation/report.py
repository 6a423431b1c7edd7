"""The HTML report: one file that loads nothing and runs nothing."""

import json
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import chain, zip_longest
from pathlib import Path

from handrail.audit.rendering import printable
from handrail.tooling.evaluation.chart import roc_figure
from handrail.tooling.evaluation.metrics import COLUMNS, Metrics, figures, grouped, roc_curve
from handrail.tooling.evaluation.outcomes import Outcome
from handrail.tooling.evaluation.privacy import Masker

_MOST_ROWS = 200
_LONGEST_TEXT = 3000
# These are the same on every row, and would bury what is not.
_SETTINGS = frozenset(
    "guardrail_name stage_name entity_types_checked block_mode detect_encoded_pii checked "
    "sanitized_keywords categories_checked config".split()
)
_STYLE = Path(__file__).with_name("report.css").read_text(encoding="utf-8")
_HEAD = f"""<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Handrail evaluation</title><style>
{_STYLE}</style>
<h1>Handrail evaluation</h1>"""
_KEY = """<p><small>TP: rightly tripped. FP: false alarms. FN: missed. TN: rightly passed.
Rows on which a check failed to run are in none of these. A dash is undefined.</small></p>"""


def render(
    about: str,
    warnings: Sequence[str],
    judged: Sequence[Sequence[Outcome]],
    summary: dict[str, dict[str, Metrics]],
) -> str:
    """`judged` has each row's outcomes."""
    groups = grouped(chain.from_iterable(judged), lambda o: (o.stage, o.check))
    by_row = {id(outcomes[0].row): outcomes for outcomes in judged}
    overview, sections = [], []
    for number, (stage, check) in enumerate((s, c) for s in summary for c in summary[s]):
        outcomes = groups[stage, check]
        metrics, name, where = summary[stage][check], _text(check), f"<small>{stage}</small>"
        overview.append((f'<a href="#check{number}">{name}</a> {where}', metrics))
        sources = [(_text(source), own) for source, own in metrics.get("by_source", {}).items()]
        curve = roc_curve(outcomes)
        sections += [
            f'<h2 id="check{number}">{name} {where}</h2><div class="pair">',
            _table("Source", sources or [("All rows", metrics)]),
            roc_figure(curve, metrics) if curve else "",
            "</div>",
            *_listings(outcomes, by_row),
        ]
    lead = f"<p>{_text(about)}</p>" + "".join(
        f'<p class="warning">{_text(w)}</p>' for w in warnings
    )
    return "\n".join([_HEAD, lead, _table("Check", overview), _KEY, *sections, "</html>\n"])


def _text(text: str) -> str:
    """Invisible characters are spelt out: they may be the very thing that was missed."""
    if len(text) > _LONGEST_TEXT:
        text = f"{text[:_LONGEST_TEXT]}… ({len(text) - _LONGEST_TEXT:,} more characters)"
    return escape("\n".join(map(printable, text.split("\n"))))


def _table(first: str, rows: Iterable[tuple[str, Metrics]]) -> str:
    head = "".join(f"<th>{column}</th>" for column in (first, *COLUMNS))
    body = "\n".join(
        f"<tr><th>{label}</th>{''.join(f'<td>{cell}</td>' for cell in figures(metrics))}</tr>"
        for label, metrics in rows
    )
    return f'<div class="scroll"><table><thead><tr>{head}</tr></thead>\n{body}</table></div>'


def _mistake(outcome: Outcome) -> tuple[str, str]:
    """Its name and its style."""
    if outcome.failed:
        return "Failed to run", "failed"
    return ("Missed", "missed") if outcome.expected else ("False alarm", "alarm")


def _listings(outcomes: Sequence[Outcome], by_row: dict[int, Sequence[Outcome]]) -> Iterator[str]:
    wrong = [o for o in outcomes if o.failed or o.expected != o.triggered]
    if not wrong:
        yield "<p>No row was misjudged.</p>"
    # Taken in turns, so that one large source cannot crowd out the rest.
    queues = grouped(wrong, lambda o: (o.row.source, _mistake(o))).values()
    sample = [o for turn in zip_longest(*queues) for o in turn if o is not None][:_MOST_ROWS]
    shown = grouped(sample, _mistake)
    for (name, style), every in sorted(grouped(wrong, _mistake).items()):
        chosen = shown.get((name, style), [])
        cut = f" <small>({len(chosen):,} shown)</small>" if len(chosen) < len(every) else ""
        yield f"<details><summary>{name}: {len(every):,}{cut}</summary>"
        yield from (_row(outcome, Masker(by_row[id(outcome.row)])) for outcome in chosen)
        yield "</details>"


def _row(outcome: Outcome, masker: Masker) -> str:
    row, (name, style) = outcome.row, _mistake(outcome)
    score = None if outcome.score is None or outcome.failed else f"score {outcome.score:.2f}"
    facts = " · ".join(filter(None, [row.id, row.source, score]))
    details = {
        key: value
        for key, value in masker.data(outcome.details).items()
        if key not in _SETTINGS and value not in (None, [], {})
    }
    blocks = [
        masker.text(row.text),
        *([json.dumps(details, ensure_ascii=False)] if details else []),
    ]
    body = "".join(f"<pre>{_text(block)}</pre>" for block in blocks)
    return f'<article><b class="{style}">{name}</b><small>{_text(facts)}</small>{body}</article>'
