"""The report as one HTML page, with no script and nothing to fetch."""

from collections.abc import Mapping
from html import escape
from typing import Any

from handrail.audit.reading import whole_entries
from handrail.audit.rendering import Section, printable, report_sections

_STYLE = """
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --text: #1a1f29; --quiet: #5a6472;
  --line: #e1e4ea; --bar: #3563d8; --good: #15703f; --bad: #b3261e }
@media (prefers-color-scheme: dark) { :root { --page: #101318; --card: #191d25; --text: #e7eaf0;
  --quiet: #9ba5b4; --line: #2b313c; --bar: #7ba0ff; --good: #62d394; --bad: #ff8f87 } }
body { margin: 0 auto; padding: 2rem 1rem; max-width: 68rem; background: var(--page);
  color: var(--text); font: 15px/1.45 system-ui, sans-serif }
h1 { margin: 0; font-size: 1.6rem }
h2 { margin: 0 0 .5rem; font-size: 1.05rem }
header p { margin: .25rem 0 1.25rem; font-weight: 600 }
.good { color: var(--good) } .bad { color: var(--bad) }
dl { display: grid; grid-template-columns: repeat(auto-fit, minmax(9rem, 1fr)); gap: 1rem; margin: 0 }
dl div, section { padding: 1rem; background: var(--card); border: 1px solid var(--line);
  border-radius: .6rem }
dt, th { color: var(--quiet); font-size: .85rem; font-weight: 600 }
dd { margin: 0; font-size: 1.6rem; font-weight: 650 }
section { margin-top: 1rem; overflow-x: auto }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .4rem 1rem .4rem 0; text-align: left; vertical-align: top }
tr + tr td { border-top: 1px solid var(--line) }
td { white-space: nowrap }
td.long { min-width: 14rem; white-space: normal; overflow-wrap: anywhere }
td.long:nth-child(2):last-child { min-width: 0 }
td.bar { width: 55% }
.bar div { height: .55rem; margin-top: .4rem; min-width: 2px; border-radius: .3rem; background: var(--bar) }
"""
_LONG_CELL = 24


@whole_entries()
def render_report_html(report: Mapping[str, Any]) -> str:
    """A report from `build_report`, as one self-contained web page."""
    figures = {
        "Tool calls": f"{report['calls']:,}",
        "Model calls": f"{report['model_calls']:,}",
        "Interventions": f"{report['intervention_count']:,}",
        "Runs": f"{report['run_count']:,}",
        "Spent": f"${report['actual']['usd']:,.2f}",
    }
    verdict = ""
    if chain := report["chain"]:
        tone, word = ("good", "verified") if chain["ok"] else ("bad", "BROKEN")
        verdict = f'<p class="{tone}">The audit log is {word}.</p>'
    lines = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        '<meta http-equiv="Content-Security-Policy" '
        """content="default-src 'none'; style-src 'unsafe-inline'">""",
        f"<title>Handrail report</title>\n<style>{_STYLE}</style>",
        f"<header><h1>Handrail report</h1>{verdict}</header>\n<main>\n<dl>",
        *(f"<div><dt>{name}</dt><dd>{figure}</dd></div>" for name, figure in figures.items()),
        "</dl>",
        *map(_section, report_sections(report)),
        "</main>\n</html>\n",
    ]
    # ASCII, so that the page reads the same whatever encoding a shell saves it in.
    return "\n".join(lines).encode("ascii", "xmlcharrefreplace").decode()


def _section(section: Section) -> str:
    title, columns, rows = section
    is_count = len(columns) == 2 and all(type(row[1]) is int for row in rows)
    most = max(1, *(row[1] for row in rows)) if is_count else 0
    lines = [f"<section><h2>{escape(title)}</h2><table>"]
    if any(columns):
        lines.append("<tr>" + "".join(f'<th scope="col">{escape(name)}' for name in columns))
    for row in rows:
        bar = f'<td class="bar"><div style="width:{row[1] / most:.1%}"></div>' if most else ""
        lines.append(f"<tr>{''.join(map(_cell, row))}{bar}")
    return "\n".join([*lines, "</table></section>"])


def _cell(value: Any) -> str:
    text = f"{value:,}" if type(value) is int else printable(value)
    return ('<td class="long">' if len(text) > _LONG_CELL else "<td>") + escape(text)
