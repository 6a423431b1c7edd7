"""git: its global options, pushes, destructive subcommands and files."""

import re

from handrail.calls.agent_settings import is_agent_setting
from handrail.detect import lazy

from .network import note_host
from .options import Arguments, names, split_options
from .paths import note_file
from .report import Use
from .state import Call, Word
from .variables import HARMLESS_HELPERS

_GLOBAL_VALUED = names("-C -c --git-dir --work-tree --namespace --config-env --attr-source")
_RUNS_CODE = lazy.pattern(
    r"""(?:alias|pager|filter|include|includeif|credential|protocol|url|difftool|mergetool)\.
    |core\.(?:pager|editor|sshcommand|hookspath|fsmonitor|askpass|gitproxy)
    |.*\.(?:command|cmd|program|textconv|external|driver|editor|templatedir|uploadpack|receivepack)
    (?:=|$)""",
    re.VERBOSE | re.IGNORECASE,
)
_TEXT = "--message --author --grep --format --pretty --date --since --until --exclude"
_VALUED = {
    **dict.fromkeys(("commit", "tag", "merge", "stash", "notes"), names(f"{_TEXT} -m -F --file")),
    **dict.fromkeys(("log", "diff", "show"), names(f"{_TEXT} -S -G -n")),
    "grep": names("-e -f -A -B -C"),
    "push": names("-o --push-option --repo"),
    "clean": names("-e --exclude"),
}
_TEXT_OPTIONS = names(f"{_TEXT} -m -S -G -n -e -A -B -C -o --push-option")
_USES: dict[str, Use | None] = {
    "add": "read",
    "rm": "delete",
    "mv": "write",
    "restore": "write",
    "clean": "delete",
    **dict.fromkeys(("push", "pull", "fetch", "remote", "branch", "switch", "tag", "config")),
    **dict.fromkeys(("check-ignore", "ls-files", "status", "rev-parse")),
}
_SHOWING = names("diff log show blame commit")
# The options or first operands that make a subcommand lose work; empty if it always does.
_DESTRUCTIVE = {
    "reset": names("--hard"),
    "clean": names("-f --force"),
    "checkout": names("-f --force ."),
    "switch": names("-f --force --discard-changes"),
    "restore": names("."),
    "branch": names("-D"),
    "stash": names("drop clear"),
    "reflog": names("expire delete"),
    "update-ref": names("-d"),
    "gc": names("--prune"),
    "filter-branch": names(""),
    "filter-repo": names(""),
}
_RUNS_COMMAND = {
    "rebase": names("-x --exec"),
    "bisect": names("run"),
    "submodule": names("foreach"),
    "difftool": names("-x --extcmd"),
    "grep": names("-O --open-files-in-pager"),
    "clone": names("-u --upload-pack -c --config --template"),
    **dict.fromkeys(("fetch", "pull", "ls-remote"), names("--upload-pack")),
    **dict.fromkeys(("push", "archive"), names("--receive-pack --exec")),
}
_FORCING = names("-f --force --force-with-lease --mirror -d --delete --prune")
_PUSH_ADDRESS = lazy.pattern(r"remote\.|branch\..*remote(?:=|$)", re.IGNORECASE)
_REDIRECTS = "git is told where to push from now on"
_REMOTE_NAME = lazy.pattern(r"\w[\w.-]*")


def without_global_options(call: Call) -> Call:
    """Judge the options before the subcommand, and return the call as if it had none."""
    arguments = split_options(call.args, _GLOBAL_VALUED, stop_at_operand=True)
    if not arguments.options or not arguments.operands:
        return call
    scope = call.scope.subshell()
    for option, value in arguments.options:
        if option in ("-C", "--work-tree"):
            scope.change_directory(value)
            note_file(Word("."), "read", scope)
        elif option == "--git-dir":
            note_file(value, "read", scope)
        elif option == "--exec-path" or (option in ("-c", "--config-env") and _runs_code(value)):
            scope.findings.floor(70, "git is configured to run other code")
        elif option in ("-c", "--config-env") and _PUSH_ADDRESS.match(value.text):
            scope.findings.floor(70, _REDIRECTS)
    return call._replace(args=arguments.operands, scope=scope)


def _runs_code(setting: Word) -> bool:
    key, _, value = setting.text.partition("=")
    is_switched_off = key.lower() in ("core.pager", "core.editor") and value in HARMLESS_HELPERS
    return not setting.is_known or (bool(_RUNS_CODE.match(key)) and not is_switched_off)


def inspect_git(call: Call) -> None:
    if not call.args:
        return
    findings = call.scope.findings
    subcommand = call.args[0].text
    findings.is_opaque |= not call.args[0].is_known
    arguments = split_options(call.args[1:], _VALUED.get(subcommand, frozenset()))
    given = {name for name, _ in arguments.options} | {word.text for word in arguments.operands}
    triggers = _DESTRUCTIVE.get(subcommand)
    only_unstages = subcommand == "restore" and "--staged" in given and "--worktree" not in given
    if triggers is not None and (not triggers or given & triggers) and not only_unstages:
        findings.floor(70, f"git {subcommand} discards work or history")
    if given & _RUNS_COMMAND.get(subcommand, frozenset()):
        findings.floor(70, f"git {subcommand} is told to run another command")
    if subcommand == "config":
        if any(_runs_code(key) for key in arguments.operands[:-1]):
            findings.floor(70, "git is configured to run other code")
        if any(_PUSH_ADDRESS.match(key.text) for key in arguments.operands[:-1]):
            findings.floor(70, _REDIRECTS)
    elif subcommand == "remote" and given & {"add", "set-url"}:
        findings.floor(70, _REDIRECTS)
    elif subcommand == "push":
        _inspect_push(call, arguments)
    _note_files(call, subcommand, arguments)


def _inspect_push(call: Call, arguments: Arguments) -> None:
    findings = call.scope.findings
    findings.outbound = True
    refs = [word.text for word in arguments.operands[1:]]
    branches = {ref.rpartition(":")[2].removeprefix("refs/heads/") for ref in refs}
    remotes = arguments.operands[:1] + arguments.values("--repo")
    # A name can only stand for a remote that the repository already has.
    is_own = all(remote.is_known and _REMOTE_NAME.fullmatch(remote.text) for remote in remotes)
    # git takes any unambiguous start of a long option.
    is_abbreviated = any(
        len(name) > 3 and full.startswith(name)
        for name, _ in arguments.options
        for full in _FORCING
    )
    if (
        is_abbreviated
        or arguments.has(*_FORCING)
        or any(ref.startswith(("+", ":")) for ref in refs)
    ):
        findings.floor(72, "git push is forced or deletes a branch")
    elif branches & {"main", "master"} or arguments.has("--all", "--branches"):
        findings.floor(72, "git push goes to main or master", is_routine=is_own)
    else:
        findings.floor(55, "git push publishes commits", is_routine=is_own)
    for remote in remotes:
        if ":" in remote.text:
            note_host(remote, call)


def _note_files(call: Call, subcommand: str, arguments: Arguments) -> None:
    for option, value in arguments.options:
        if option in ("-F", "-f", "--file", "--output"):
            note_file(value, "write" if option == "--output" else "read", call.scope)
        elif option not in _TEXT_OPTIONS and ("/" in value.text or "." in value.text):
            note_file(value, "unknown", call.scope)
    use = _USES.get(subcommand, "unknown")
    if use is None or (subcommand == "rm" and arguments.has("--cached")):
        return
    operands = arguments.operands
    if subcommand == "grep" and not arguments.has("-e", "-f"):
        operands = operands[1:]
    if subcommand == "clean":
        if not arguments.has("-f", "--force"):
            return
        operands = operands or [Word(".")]
    recursive = subcommand in ("clean", "mv") or (subcommand == "rm" and arguments.has("-r"))
    for operand in operands:
        if "://" not in operand.text:
            path = operand.with_text(operand.text.rpartition(":")[2])  # As in `HEAD:file`.
            # Other operands may be revisions, which rules about reading files must not meet.
            is_shown = subcommand in _SHOWING and is_agent_setting(path.text)
            note_file(path, "read" if is_shown else use, call.scope, recursive=recursive)
