"""Programs whose job is to run another program."""

from typing import NamedTuple

from .interpreters import run_shell_code
from .options import Arguments, names, split_options
from .paths import note_file
from .state import COMPUTED, Call, Scope, Word
from .variables import assign


class Wrapper(NamedTuple):
    valued: str = ""
    own_operands: int = 0
    """How many operands precede the inner command, as the duration does for `timeout`."""
    is_transparent: bool = True
    """Whether policy should see only the inner command."""
    code: str = ""
    """The options whose value is shell code, or `operands`."""
    directory: str = ""
    reads: str = ""
    writes: str = ""


_SUDO = "-u --user -g --group -h --host -p --prompt -C -r -t -T -U -R"
WRAPPERS = {
    **dict.fromkeys(("command", "builtin", "nohup", "setsid", "busybox", "coproc"), Wrapper()),
    "env": Wrapper("-u --unset", code="-S --split-string", directory="-C --chdir"),
    "exec": Wrapper("-a"),
    "nice": Wrapper("-n --adjustment"),
    "ionice": Wrapper("-c -n"),
    "stdbuf": Wrapper("-i -o -e"),
    "time": Wrapper("-f --format", writes="-o --output"),
    "timeout": Wrapper("-s --signal -k --kill-after", own_operands=1),
    "xargs": Wrapper(
        "-I -J -n -P -L -s -d -E --max-args --max-procs --delimiter", reads="-a --arg-file"
    ),
    "watch": Wrapper("-n --interval", is_transparent=False, code="operands"),
    "parallel": Wrapper("-j -n -N -I --jobs", is_transparent=False, code="operands"),
    "flock": Wrapper("-w -E", own_operands=1, is_transparent=False, code="-c --command"),
    "script": Wrapper(own_operands=1, is_transparent=False, code="-c --command"),
    **dict.fromkeys(("chroot", "taskset", "chrt"), Wrapper(own_operands=1, is_transparent=False)),
    "strace": Wrapper("-e -p -s", is_transparent=False, writes="-o"),
    "sudo": Wrapper(_SUDO, is_transparent=False, directory="-D --chdir"),
    **dict.fromkeys(("doas", "pkexec", "run0"), Wrapper("-u --user -C", is_transparent=False)),
    "su": Wrapper("-s --shell -g", is_transparent=False, code="-c --command"),
    "runuser": Wrapper("-u -s -g", is_transparent=False, code="-c --command"),
    "runas": Wrapper(is_transparent=False, code="operands"),
}
PRIVILEGED = names("sudo doas su runas pkexec run0 runuser sudoedit")
_VALUED = {
    name: names(f"{w.valued} {w.code} {w.directory} {w.reads} {w.writes}")
    for name, w in WRAPPERS.items()
}


def unwrap(call: Call) -> tuple[list[Word], Scope] | None:
    """The inner command and its scope. Shell code is analysed here, and leaves no command.

    None means that nothing is wrapped, as in a bare `env`.
    """
    wrapper = WRAPPERS[call.name]
    takes_options_anywhere = call.name in ("su", "script") or (
        call.name in ("flock", "runuser") and any(word.text == "-c" for word in call.args)
    )
    arguments = split_options(
        call.args, _VALUED[call.name], stop_at_operand=not takes_options_anywhere
    )
    if call.name == "command" and arguments.has("-v", "-V"):
        return None
    scope = call.scope.subshell()
    for option, value in arguments.options:
        if option in wrapper.directory.split():
            scope.change_directory(value)
        elif option in f"{wrapper.reads} {wrapper.writes}".split():
            note_file(value, "read" if option in wrapper.reads.split() else "write", scope)
    words = _after_settings(arguments.operands[wrapper.own_operands :], call.name, scope)
    code = arguments.values(*wrapper.code.split())
    if wrapper.code == "operands":
        code = [*words, COMPUTED] if call.name == "parallel" else words
    elif code and call.name == "env":
        code += words
    if code:
        run_shell_code(code, call._replace(scope=scope))
        return [], scope
    if call.name == "su" or (not words and arguments.has("-s", "-i") and call.name in PRIVILEGED):
        words = [Word("sh")]
    if not words:
        return None
    if call.name == "xargs":
        words = _with_input(words, arguments, call.stdin.origin)
    inner = scope.nested()
    return (words, inner) if inner else ([], scope)


def _after_settings(words: list[Word], name: str, scope: Scope) -> list[Word]:
    for index, word in enumerate(words):
        if "=" in word.text and name in ("env", "sudo", "time"):
            assign(word, scope)
        elif word.text != "-" and not word.text.startswith("/user:"):
            return words[index:]
    return []


def _with_input(words: list[Word], arguments: Arguments, origin: int) -> list[Word]:
    markers = [value.text or "{}" for value in arguments.values("-I", "-J", "-i", "--replace")]
    if not markers:
        return [*words, COMPUTED._replace(origin=origin)]
    # Data that makes up a whole word keeps its origin; a mention inside code is only unknown.
    marker = markers[-1]
    return [
        Word(word.text, False, False, origin if word.text == marker else word.origin)
        if marker in word.text
        else word
        for word in words
    ]
