"""Judges one simple command: names its program, unwraps it, and consults the tables."""

from collections.abc import Callable

from handrail.detect import lazy

from . import interpreters, network, operands
from .builtins import BUILTINS, literal_output
from .databases import check_sql
from .find import inspect_find
from .git import inspect_git, without_global_options
from .hazards import check_hazards, produced_origin
from .options import names, split_options
from .patches import inspect_apply_patch
from .paths import apply_redirects, note_file
from .state import DOWNLOADED, ENVIRONMENT, NO_INPUT, Call, Scope, Stream, Word
from .variables import assign
from .words import Reader
from .wrappers import PRIVILEGED, WRAPPERS, unwrap

_SYSTEM_BIN = names(
    "/bin /sbin /usr/bin /usr/sbin /usr/local/bin /usr/local/sbin /opt/homebrew/bin"
)
_PROJECT_RUNNERS = names("uv poetry pdm pipenv hatch rye pixi conda bundle")
_RUNNER_VALUED = names("--with --python -p --project --extra --group --package -n --name")
# One of these in a program's place means that the grammar misread the statement.
_RESERVED = names("{ } ! if then elif else fi do done while until for case esac function select")
_VARIANT = lazy.pattern(
    r"(python|pypy|perl|ruby|php|lua|sqlite)[0-9.]+|(mkfs|newfs)[._].+|(.+)\.exe"
)


def run_simple_command(command: Reader, scope: Scope, stdin: Stream) -> Stream:
    stdin = apply_redirects(command.redirects, scope, stdin)
    if command.assignments and command.words:
        scope = scope.subshell()  # A prefix lasts for this command only.
    for assignment in command.assignments:
        assign(assignment, scope)
    return run_command(command.words, scope, stdin)


def run_command(words: list[Word], scope: Scope, stdin: Stream) -> Stream:
    findings = scope.findings
    while words and words[0].text in _RESERVED:
        findings.is_opaque = True
        words = words[1:] if len(words) < 1000 else []
    if not words:
        return NO_INPUT
    program = words[0]
    directory, slash, base = program.text.rpartition("/")
    is_installed = not slash or directory in _SYSTEM_BIN
    # Dangers go by base name wherever the program lives, but `./ls` earns no trust as `ls`.
    call = Call(_family(base), words[1:], scope, stdin)
    if not program.is_known or (program.is_glob and program.text != "["):
        findings.is_opaque = True
        findings.floor(70, "the program's name is computed at run time")
        interpreters.check_code_origin(program.origin, call)
    elif not is_installed:
        note_file(program, "read", scope)
    if call.name == "git":
        call = without_global_options(call)
    shown = f"{base if is_installed else program.text} {call.argument_text}".rstrip()
    findings.spend(len(shown) // 2)
    if call.name in PRIVILEGED:
        findings.floor(80, f"{call.name} runs a command as another user")
    wrapper = WRAPPERS.get(call.name)
    if not is_installed or (wrapper and not wrapper.is_transparent):
        findings.commands[shown] = None
    output = _run_inner(call)
    if output is not None:
        return output
    findings.commands[shown] = None
    if call.name in _PROJECT_RUNNERS and call.args and call.args[0].text in ("run", "exec"):
        _judge_project_command(call)
    return _inspect(call)


def _judge_project_command(call: Call) -> None:
    """Find the dangers in `uv run rm -r x`, which policy patterns still see as one command."""
    words = split_options(call.args[1:], _RUNNER_VALUED, stop_at_operand=True).operands
    if inner := call.scope.nested():
        findings = inner.findings
        listed, findings.commands = findings.commands, {}
        try:
            run_command(words, inner, call.stdin)
        finally:
            findings.commands = listed


def _family(program: str) -> str:
    """The name that the tables use: `python` for `Python3.12`, `mkfs` for `mkfs.ext4`."""
    name = program.lower()
    variant = _VARIANT.fullmatch(name)
    return variant[variant.lastindex or 0] if variant else name


def _run_inner(call: Call) -> Stream | None:
    """Analyse the command that this one wraps, if there is one."""
    if call.name == "eval":
        return interpreters.run_shell_code(call.args, call, shares_state=True)
    if call.name in interpreters.SHELLS and (code := interpreters.inline_shell_code(call)):
        operands.note_possible_files(code[2:], call)
        return interpreters.run_shell_code(code[:1], call)
    if call.name not in WRAPPERS or (wrapped := unwrap(call)) is None:
        return None
    words, inner = wrapped
    # xargs consumes its input, so the inner command cannot read code from it.
    output = run_command(words, inner, NO_INPUT if call.name == "xargs" else call.stdin)
    if call.name in ("command", "builtin", "time"):  # These run in the same shell.
        call.scope.cwd, call.scope.variables = inner.cwd, inner.variables
    return output if words else call.stdin


def _inspect(call: Call) -> Stream:
    call.scope.findings.calls.append(call)
    check_hazards(call)
    check_sql(call)
    _INSPECTORS.get(call.name, operands.note_operands)(call)
    origin = call.stdin.origin
    for word in call.args:
        origin |= word.origin
    if origin & ENVIRONMENT:
        call.scope.findings.floor(70, "passes the whole environment to another command")
    origin |= DOWNLOADED if call.name in network.DOWNLOADERS else produced_origin(call)
    return Stream(origin, literal_output(call))


_INSPECTORS: dict[str, Callable[[Call], None]] = {
    **BUILTINS,
    **dict.fromkeys((*interpreters.SHELLS, "source", "."), interpreters.inspect_shell),
    **dict.fromkeys(interpreters.LANGUAGES, interpreters.inspect_language),
    **dict.fromkeys(("awk", "gawk", "mawk", "nawk"), interpreters.inspect_awk),
    **dict.fromkeys(
        ("powershell", "pwsh", "iex", "invoke-expression"), interpreters.inspect_powershell
    ),
    **dict.fromkeys(("curl", "wget"), network.inspect_web_client),
    **dict.fromkeys(network.OTHER_WEB_CLIENTS, network.inspect_other_web_client),
    **dict.fromkeys(("scp", "rsync"), network.inspect_remote_copy),
    **dict.fromkeys(network.SESSION_PROGRAMS, network.inspect_session),
    **dict.fromkeys(network.SOCKET_PROGRAMS, network.inspect_socket),
    **dict.fromkeys(("dig", "nslookup", "host", "drill", "ping"), network.inspect_lookup),
    "sed": interpreters.inspect_sed,
    "chmod": operands.inspect_chmod,
    "dd": operands.inspect_dd,
    "tar": operands.inspect_tar,
    "zip": operands.inspect_zip,
    "git": inspect_git,
    **dict.fromkeys(("apply_patch", "applypatch"), inspect_apply_patch),
    "find": lambda call: inspect_find(call, run_command),
}
