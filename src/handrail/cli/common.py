"""Options and output that the commands share."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

import click
import msgspec
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from handrail.audit.rendering import printable
from handrail.engine.operator import Operator
from handrail.policy import Policy, load_policy, recommended_policy
from handrail.policy.capabilities import Environment

_LOCAL_POLICY = Path("handrail.yaml")
_LONG_INPUT_BYTES = 2 << 20
_MANY_ENTRIES = 5000
_COLOURS = {
    "green": ("ok", "allow", "approved", "verified"),
    "yellow": ("ask", "pending", "faked", "cut"),
    "red": ("deny", "denied", "blocked", "halted", "error", "broken"),
}
_STYLES = {word: colour for colour, words in _COLOURS.items() for word in words}


def policy_file(path: str | None) -> Path | None:
    """None stands for the recommended policy."""
    return None if path is None and not _LOCAL_POLICY.exists() else Path(path or _LOCAL_POLICY)


def policy_from_option(_ctx: click.Context, _option: click.Parameter, path: str | None) -> Policy:
    file = policy_file(path)
    return load_policy(file) if file else recommended_policy()


POLICY_HELP = "Default: handrail.yaml here, else the recommended policy."
policy_option = click.option(
    "--policy", metavar="FILE", callback=policy_from_option, help=POLICY_HELP
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
cwd_option = click.option(
    "--cwd", type=click.Path(file_okay=False), default=".", help="The agent's working directory."
)
env_option = click.option("--env", type=click.Choice(get_args(Environment)), default="development")


def onlooker(policy: Policy) -> Operator:
    """For commands that only look, and so must not make a state folder or need the signing key."""
    return Operator.of(policy, makes_state=False, logs=False)


def console(stderr: bool = False) -> Console:
    # A pipe has no width, and its reader wants whole lines.
    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(
        stderr=stderr,
        markup=False,
        emoji=False,
        highlight=False,
        width=None if is_terminal else 160,
    )


def cell(value: Any) -> Text:
    if isinstance(value, Text):
        return value
    text = "" if value is None else printable(value)
    return Text(text, style=_STYLES.get(text, ""))


def table(title: str | None, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> Table:
    grid = Table(
        title=title,
        title_justify="left",
        title_style="bold",
        box=box.SIMPLE_HEAD,
        show_header=any(columns),
    )
    for column in columns:
        grid.add_column(column, overflow="fold")
    for row in rows:
        grid.add_row(*map(cell, row))
    return grid


def print_json(value: Any) -> None:
    import json

    # ASCII only, so that no terminal escape or bidi control comes through.
    click.echo(json.dumps(msgspec.to_builtins(value), indent=2))


def show(
    as_json: bool, data: Any, columns: Sequence[str], rows: Sequence[Sequence[Any]], empty: str
) -> None:
    if as_json:
        print_json(data)
    else:
        console().print(table(None, columns, rows) if rows else empty)


def parse_assignments(pairs: Iterable[str]) -> dict[str, Any]:
    """`name=value` pairs. A value that reads as JSON is taken as JSON."""
    values = {}
    for pair in pairs:
        name, found, text = pair.partition("=")
        if not (name and found):
            raise click.BadParameter("Write it as name=value.")
        try:
            values[name] = msgspec.json.decode(text)
        except ValueError:
            values[name] = text
    return values


@contextmanager
def progress(
    label: str, total: int | None, in_bytes: bool = True
) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each count done. The bar shows only for long input."""
    from rich.progress import (
        BarColumn,
        DownloadColumn,
        MofNCompleteColumn,
        Progress,
        TimeRemainingColumn,
    )

    errors = console(stderr=True)
    columns = (
        label,
        BarColumn(),
        DownloadColumn() if in_bytes else MofNCompleteColumn(),
        TimeRemainingColumn(),
    )
    bar = Progress(
        *columns,
        console=errors,
        transient=True,
        disable=not errors.is_terminal,
        redirect_stdout=False,
    )
    task = bar.add_task("", total=total)

    def advance(count: int) -> None:
        bar.advance(task, count)
        if max(total or 0, bar.tasks[0].completed) >= (
            _LONG_INPUT_BYTES if in_bytes else _MANY_ENTRIES
        ):
            bar.start()

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()
