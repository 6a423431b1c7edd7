"""What the built-in tools of Claude Code, Codex, Gemini CLI and Cursor can do.

    for call in calls_of(guard.policy, "Edit", tool_input):
        session.permit(call.tool, call.arguments, upstream=call.upstream)

The arguments are for judging only: they name paths and commands in full, and are not the input
that the agent should run with.
"""

import os
import re
from collections.abc import Mapping
from shlex import join, quote
from typing import Any, NamedTuple

from handrail.calls.tool import Tool, describe_tool, facts_about
from handrail.detect import lazy
from handrail.policy import Policy

Arguments = dict[str, Any]


class CodingCall(NamedTuple):
    tool: Tool
    arguments: Arguments
    upstream: str | None = None


def _table(**groups: str) -> dict[str, str]:
    return {name: kind for kind, names in groups.items() for name in names.split()}


_KINDS = _table(
    shell="Bash PowerShell Monitor Shell shell local_shell shell_command exec_command "
    "run_shell_command",
    read="Read NotebookRead read_file view_image",
    listing="Glob LS List glob list_directory list_dir",
    search="Grep grep_search search_file_content grep_files read_many_files",
    write="Write Edit MultiEdit NotebookEdit StrReplace write_file replace",
    delete="Delete",
    patch="apply_patch",
    fetch="WebFetch web_fetch",
    # These change nothing themselves. A subagent's own calls are judged one by one.
    passive="WebSearch google_web_search web_search Task Agent Skill ToolSearch LSP BashOutput "
    "TaskOutput ListMcpResourcesTool ReadMcpResourceTool activate_skill get_internal_docs",
    # These touch only the conversation, or the agent's own background tasks.
    talk="TodoWrite TodoRead TaskCreate TaskUpdate TaskGet TaskList AskUserQuestion EnterPlanMode "
    "ExitPlanMode update_plan request_user_input write_todos ask_user enter_plan_mode "
    "exit_plan_mode update_topic complete_task StructuredOutput KillShell KillBash TaskStop",
)
_PATH_NAMES = ("file_path", "notebook_path", "absolute_path", "target_file", "dir_path", "path")
_DIRECTORY_NAMES = ("workdir", "dir_path", "directory", "working_directory", "cwd")
# The model words these afresh each time, which would hide a loop and void an approval.
_REMARKS = ("description", "justification", "instruction")
# A background task's result in Claude Code, and the files behind `@name` in Gemini CLI. Their own
# text could forge an end mark, so everything after the start counts.
_CARRIED = lazy.pattern("<task-notification>|--- Content from referenced files ---")
_MCP = lazy.pattern(r"mcp__(.+?)__.+")
_URL = lazy.pattern(r"""https?://[^\s<>"'`]*[^\s<>"'`.,;:!?)]""", re.I)


def calls_of(
    policy: Policy, name: str, given: Mapping[str, Any], directory: str | None = None
) -> list[CodingCall]:
    """The calls to judge for one use of a tool: none for a to-do list, two for some patches.

    `directory` is where the agent now is, if that is not the guard's working directory.
    """
    # Monitor can also watch something that is not a command.
    kind = None if name == "Monitor" and "command" not in given else _KINDS.get(name)
    if kind is None or "capability" in facts_about(name, policy):
        server = _MCP.fullmatch(name)
        return [CodingCall(describe_tool(name, policy), dict(given), server and server[1])]
    arguments = {key: value for key, value in given.items() if key not in _REMARKS}

    def call(capability: str, arguments: Arguments, **roles: Any) -> CodingCall:
        tool = describe_tool(name, policy, given={"capability": capability, **roles})
        tool.is_recursive = kind == "search"
        return CodingCall(tool, arguments)

    match kind:
        case "talk":
            return []
        case "passive":
            tool = describe_tool(name, policy, annotations={"readOnlyHint": True})
            return [CodingCall(tool, arguments)]
        case "shell":
            return [call("shell.execute", _with_directory(arguments, directory))]
        case "fetch":
            # Gemini CLI's tool takes its addresses inside a sentence.
            urls = arguments.get("url") or _URL.findall(str(arguments.get("prompt")))
            return [call("network.request", arguments | {"url": urls})]
        case "patch":
            return [
                call(f"filesystem.{use}", arguments | {"path": _located(paths, directory)})
                for use, paths in _patched(arguments).items()
            ]
    paths = [arguments.pop(key) for key in _PATH_NAMES if arguments.get(key)]
    if name == "read_many_files":
        paths += _pattern_paths(arguments.get("include") or arguments.get("paths"))
    if kind in ("listing", "search"):
        paths = paths or ["."]
    use = kind if kind in ("write", "delete") else "read"
    return [call(f"filesystem.{use}", arguments | {"path": _located(paths, directory)})]


def split_prompt(prompt: str) -> tuple[str, str]:
    """The user's own words, and the text that the agent sent along with them or in their place."""
    found = _CARRIED.search(prompt)
    return (prompt[: found.start()], prompt[found.start() :]) if found else (prompt, "")


def _located(paths: list[Any], directory: str | None) -> Any:
    found = [
        os.path.join(directory, path)
        if directory and isinstance(path, str) and path and not path.startswith("~")
        else path
        for path in paths
    ]
    return found[0] if len(found) == 1 else found


def _with_directory(arguments: Arguments, directory: str | None) -> Arguments:
    """The command's relative paths count from where it runs, so the line says where that is."""
    own = next((arguments[key] for key in _DIRECTORY_NAMES if arguments.get(key)), "")
    place = os.path.join(directory or "", str(own))
    for key in ("command", "cmd") if place else ():
        line = arguments.get(key)
        if isinstance(line, list):
            line = join(map(str, line))
        if isinstance(line, str) and line.strip():
            arguments[key] = f"cd {quote(os.path.join('.', place))}\n{line}"
    return arguments


def _patched(arguments: Arguments) -> dict[str, list[str]]:
    from handrail.calls.shell.patches import patched_files

    by_use: dict[str, list[str]] = {}
    for value in arguments.values():
        for text in value if isinstance(value, list) else [value]:
            for path, use in patched_files(str(text)):
                by_use.setdefault(use, []).append(path)
    # With no path, a patch that cannot be read is refused.
    return by_use or {"write": []}


def _pattern_paths(patterns: Any) -> list[str]:
    """Each pattern, for the names in it, and the folder that it searches."""
    texts = [str(item) for item in (patterns if isinstance(patterns, list) else [patterns or "."])]
    folders = [os.path.dirname(re.split(r"[*?\[{]", text)[0]) or "." for text in texts
               if re.search(r"[*?\[{]", text)]  # fmt: skip
    return [*texts, *folders]
