"""`handrail eval`."""

import sys
from collections.abc import Sequence
from contextlib import closing
from itertools import chain, compress
from pathlib import Path

import click
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table

from handrail.audit.rendering import printable
from handrail.cli.common import console, json_option, policy_from_option, print_json, table
from handrail.policy import Policy
from handrail.policy.bundle import BUNDLE_STAGES
from handrail.policy.content import STAGES
from handrail.tooling.evaluation.folder import new_folder, write_results
from handrail.tooling.evaluation.metrics import COLUMNS, Metrics, figures, summarise
from handrail.tooling.evaluation.report import render
from handrail.tooling.evaluation.rows import read_rows
from handrail.tooling.evaluation.rule_tasks import COMMAND_STAGE
from handrail.tooling.evaluation.running import Evaluation, failures

_STAGES = (*BUNDLE_STAGES, *STAGES, COMMAND_STAGE)
_WIDE = 110


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Accept `--stages input output`, which click has no option type for."""
        words: list[str] = []
        for word in args:
            words += (
                ["--stages", word] if words[-2:-1] == ["--stages"] and word[:1] != "-" else [word]
            )
        return super().parse_args(ctx, words)


def _stages(_ctx: click.Context, _option: click.Parameter, given: Sequence[str]) -> Sequence[str]:
    names = " ".join(given).replace(",", " ").split()
    if unknown := [name for name in names if name not in _STAGES]:
        raise click.BadParameter(f"There is no stage {unknown[0]!r}. Use: {', '.join(_STAGES)}.")
    return names or _STAGES


@click.command("eval", cls=_Command)
@click.option(
    "--config-path",
    "--policy",
    "policy",
    metavar="FILE",
    callback=policy_from_option,
    help="A bundle or any policy. Default: handrail.yaml here, else the recommended one.",
)
@click.option(
    "--dataset-path", required=True, type=Path, metavar="FILE", help="Labelled rows, as JSON Lines."
)
@click.option(
    "--stages",
    multiple=True,
    callback=_stages,
    metavar="NAME...",
    help=f"Default: all of {', '.join(_STAGES)}.",
)
@click.option(
    "--batch-size",
    type=click.IntRange(min=1),
    default=32,
    show_default=True,
    help="Rows judged at once.",
)
@click.option(
    "--output-dir",
    type=click.Path(file_okay=False, path_type=Path),
    default="results",
    show_default=True,
    help="Where the run's folder goes.",
)
@click.option("--multi-turn", is_flag=True, help="Judge a conversation turn by turn.")
@click.option(
    "--base-url",
    metavar="URL",
    help="The API for remote checks. The key is read from OPENAI_API_KEY.",
)
@json_option
def eval(
    policy: Policy, dataset_path: Path, stages: Sequence[str], batch_size: int,
    output_dir: Path, multi_turn: bool, base_url: str | None, as_json: bool,
) -> None:  # fmt: skip
    """Measure a policy against labelled rows, and write a report.

    Exits with 2 if the run cannot start, or a check fails to run on every row.
    """
    evaluation = Evaluation(policy, read_rows(dataset_path), stages, base_url, multi_turn)
    _warn(evaluation.warnings)
    folder = new_folder(output_dir)
    errors = console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    bar = Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal)
    with closing(evaluation.run(batch_size)) as rows, bar:
        judged = list(bar.track(rows, len(evaluation.rows), description="Judging"))
    outcomes = list(chain.from_iterable(judged))
    summary = summarise(outcomes)
    unjudged = list(failures(outcomes))
    write_results(folder, judged, summary)
    source = policy.file.name if policy.file else "the recommended policy"
    about = (
        f"{len(judged):,} row{'s' * (len(judged) > 1)} of {dataset_path.name}, judged by {source}."
    )
    warnings, report = [*evaluation.warnings, *unjudged], folder / "report.html"
    report.write_text(render(about, warnings, judged, summary), encoding="utf-8")
    if as_json:
        print_json(
            {"folder": str(folder), "rows": len(judged), "metrics": summary, "warnings": warnings}
        )
    else:
        for stage, checks in summary.items():
            console().print(_table(stage, checks), "")
        click.echo(f"{printable(about)}\nReport: {printable(report)}", err=True)
    _warn(unjudged)
    if any(not m["total_samples"] for checks in summary.values() for m in checks.values()):
        sys.exit(2)


def _warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        click.echo(f"Warning: {printable(warning)}", err=True)


def _table(stage: str, checks: dict[str, Metrics]) -> Table:
    # All the figures would leave a narrow terminal no room for the names.
    is_narrow = console().width < _WIDE
    shown = [not (is_narrow and name in ("TP", "TN", "F1")) for name in COLUMNS]
    grid = table(stage, ["Check", *compress(COLUMNS, shown)], [])
    for check, metrics in checks.items():
        sources = metrics.get("by_source", {})
        cells = compress(figures(metrics), shown)
        grid.add_row(printable(check), *cells, style="bold" if sources else None)
        for source, own in sources.items():
            grid.add_row(f"  {printable(source)}", *compress(figures(own), shown))
    grid.padding = (0, 0, 0, 0 if is_narrow else 1)
    grid.pad_edge = grid.show_edge = False
    for column in grid.columns[1:]:
        column.justify, column.no_wrap = "right", True
    return grid
