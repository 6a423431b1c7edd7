"""Which one file a call reads or writes, so that a write can be matched with an earlier read.

A file is its path together with whatever else the call says, such as a repository or a bucket. An
argument counts unless it is known to say nothing of where the file is.
"""

import json
from collections.abc import Collection, Mapping
from typing import Any

from handrail.calls.names import fold_name, words_of
from handrail.calls.roles import resolve
from handrail.calls.tool import Tool

_REMARKS = frozenset(
    "message commitmessage description explanation instruction justification reason".split()
)
_NO_PLACE = _REMARKS | frozenset(
    "content contents text data body filetext inserttext edits oldstring newstring oldstr newstr "
    "oldtext newtext encoding mode sha offset limit head tail startline endline insertline "
    "viewrange expectedreplacements".split()
)
# A passage of several lines would break a diff.
_NO_CONTENT = _REMARKS | {"patch", "diff"}
_EDITOR_COMMANDS = ("view", "create", "str_replace", "insert")
_EDITING = frozenset("write edit editor save replace".split())
_CHANGING = _EDITING | {"create", "update", "append", "insert", "overwrite", "modify"}
_FILLERS = frozenset("multi str text based tool".split())


def file_read_by(
    tool: Tool, arguments: Mapping[str, Any], upstream: str | None, directory: str
) -> str | None:
    """None unless the call reads exactly one file."""
    is_read = tool.kind == "read" or arguments.get("command") == "view"
    return _file(tool, arguments, (), upstream, directory) if is_read else None


def file_written_by(
    tool: Tool, arguments: Mapping[str, Any], contents: Collection[str], upstream: str | None,
    directory: str,
) -> str | None:  # fmt: skip
    """None unless the call writes the arguments named in `contents` to exactly one file."""
    words = set(words_of(tool.name))
    is_named_so = ("file" in words and words & _CHANGING) or (
        words & _EDITING and words <= _EDITING | _FILLERS
    )
    writes = tool.capability == "filesystem.write" if tool.capability else is_named_so
    if tool.is_outbound or not writes or not _NO_CONTENT.isdisjoint(map(fold_name, contents)):
        return None
    return _file(tool, arguments, contents, upstream, directory)


def _file(
    tool: Tool, arguments: Mapping[str, Any], contents: Collection[str], upstream: str | None,
    directory: str,
) -> str | None:  # fmt: skip
    roles, paths, rest = tool.roles, [], {}
    for name, value in arguments.items():
        folded = fold_name(roles.canonical.get(name, name))
        if name in roles.paths or roles.guesses.get(folded) == "path":
            paths.append(value)
        elif not (
            name in contents
            or folded in _NO_PLACE
            or isinstance(value, bool | None)
            or (folded == "command" and value in _EDITOR_COMMANDS)
        ):
            # GitHub's tools read at a `ref`, and write to a `branch`.
            rest["ref" if folded == "branch" and "ref" not in arguments else folded] = value
    if len(paths) != 1 or not isinstance(paths[0], str) or "\0" in paths[0]:
        return None
    path = resolve(paths[0], directory)[1]
    # No folded name has a capital, so no argument can pose as this.
    rest |= {"Server": upstream} if upstream else {}
    return f"{path} {json.dumps(rest, sort_keys=True, default=str)}" if rest else path
