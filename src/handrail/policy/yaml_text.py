"""YAML 1.2, of which JSON is a subset, with the line of every key."""

import re
from functools import cache
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.constructor import DuplicateKeyError

from handrail.errors import PolicyError
from handrail.policy.problems import KeyPath, LineOf, policy_error


def parse(text: str, name: str) -> tuple[Any, LineOf]:
    """The data in `text`, and a function that finds a key's line. `name` is for messages."""
    text = text.removeprefix("\ufeff")
    try:
        data = YAML(typ="safe", pure=True).load(text)
    except RecursionError:
        raise PolicyError(f"{name} is nested too deeply.", "Flatten it.") from None
    except Exception as error:  # The library lets out errors of every kind, even assertions.
        raise policy_error(name, [_syntax_problem(error, text)]) from None
    if data is None:
        raise PolicyError(
            f"{name} is empty, so it would guard nothing.",
            "Add keys to it, or leave it out to use the recommended policy.",
        )
    # The text is parsed again, with positions, only once there is a problem to report.
    root = cache(lambda: YAML(typ="safe", pure=True).compose(text))
    return data, lambda path: _line_of(root(), path)


def _syntax_problem(error: Exception, text: str) -> str:
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        return (
            "it holds a control character, a key that is not text, or an impossible date, "
            "number, escape, tag or YAML version."
        )
    line = "".join(text.split("\n")[mark.line : mark.line + 1])
    if isinstance(error, DuplicateKeyError):
        # The library's message quotes the values, which may be credentials.
        key = line[mark.column :].partition(":")[0]
        return f"line {mark.line + 1}: the key {key} appears twice. Merge the two."
    if re.search(r"[{\[].*(?<![\"'])\$\{", line):
        advice = 'Inside { } or [ ], put the variable in quotes: "${VAR}".'
    elif re.search(r"(?m)^\s*(?://|/\*|```)", text):
        advice = "Remove // comments and ``` fences. A comment begins with #."
    elif "\t" in line:
        advice = "Indent with spaces, not tabs."
    else:
        advice = "Check the indentation, and quote text that holds any of * ! : # {."
    return f"line {mark.line + 1}: {getattr(error, 'problem', '')}. {advice}"


def _line_of(root: Node, path: KeyPath) -> int:
    node, line = root, int(root.start_mark.line)
    for part in path:
        if isinstance(node, MappingNode):
            children = {k.value: (k, v) for k, v in node.value if isinstance(k, ScalarNode)}
        elif isinstance(node, SequenceNode):
            children = {str(index): (item, item) for index, item in enumerate(node.value)}
        else:
            break
        if str(part) not in children:
            break
        key, node = children[str(part)]
        line = key.start_mark.line
    return line + 1
