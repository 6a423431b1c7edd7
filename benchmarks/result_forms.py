"""A tool's result in each form in which services and frameworks hand it over."""

import io
import json
from collections.abc import Callable, Iterator
from typing import Any

from ruamel.yaml import YAML


def as_yaml(value: Any) -> str:
    dumper, stream = YAML(typ="safe"), io.StringIO()
    dumper.default_flow_style = False
    dumper.dump(value, stream)
    return stream.getvalue().removesuffix("...\n")


def _flat(value: Any) -> str:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return ", ".join(map(_flat, items))
    return str(value)


def _lines(value: Any, margin: str, bullet: str) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            first, *rest = list(_lines(item, "", bullet)) or [""]
            yield f"{margin}{bullet}{first}"
            yield from (f"{margin}{' ' * len(bullet)}{line}" for line in rest)
            yield from [""] if rest and not bullet else []
    elif isinstance(value, dict):
        for key, item in value.items():
            label = key.replace("_", " ").capitalize()
            label = f"**{label}**" if bullet else label
            if isinstance(item, dict | list) and "{" in repr(item):
                yield f"{margin}{label}:"
                yield from _lines(item, f"{margin}  ", bullet or "- ")
            else:
                yield f"{margin}{label}: {_flat(item)}"
    else:
        yield f"{margin}{value}"


def as_markdown(value: Any) -> str:
    return "\n".join(_lines(value, "", "- "))


def as_lines(value: Any) -> str:
    return "\n".join(_lines(value, "", ""))


def as_table(value: Any) -> str:
    """What is no list of flat records stays a Markdown list."""
    is_flat = isinstance(value, list) and repr(value).count("{") == len(value) > 0
    if not (is_flat and all(isinstance(row, dict) for row in value)):
        return as_markdown(value)
    names = list(dict.fromkeys(name for row in value for name in row))
    rows = [names, ["---"] * len(names)]
    rows += [[_flat(row.get(name, "")).replace("|", "\\|") for name in names] for row in value]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def as_mcp(value: Any) -> Any:
    return {"content": [{"type": "text", "text": json.dumps(value, indent=2)}], "isError": False}


FORMS: dict[str, Callable[[Any], Any]] = {
    "objects": lambda value: value,
    "JSON text": json.dumps,
    "Python literals": repr,
    "MCP content": as_mcp,
    "YAML": as_yaml,
    "Markdown lists": as_markdown,
    "Markdown tables": as_table,
    "plain lines": as_lines,
}
