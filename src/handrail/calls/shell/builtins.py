"""Built-in commands that change the shell's state, or whose output the line spells out."""

from collections.abc import Callable

from .interpreters import run_shell_code
from .options import names, split_options
from .paths import note_file
from .state import Call, Word
from .variables import assign, forget, look_up
from .words import ASSIGNMENT, unescape

_ELSEWHERE = Word("/$PWD", is_known=False)
_MAX_PUSHED = 32
_READ_VALUED = names("-d -n -N -p -t -u -i")


def _change_directory(call: Call) -> None:
    scope = call.scope
    operands = split_options(call.args).operands
    target = operands[0] if operands else look_up("HOME", scope)
    if call.name == "popd":
        target = scope.pushed[-1] if scope.pushed and not call.args else _ELSEWHERE
        scope.pushed = scope.pushed[:-1]
    elif call.name == "pushd":
        scope.pushed = (*scope.pushed[-_MAX_PUSHED:], scope.cwd)
        if len(call.args) != 1 or call.args[0].text.startswith(("+", "-")):
            target = _ELSEWHERE
    if target.text == "-":
        target = scope.variables.get("OLDPWD", _ELSEWHERE)
    if target.is_known and call.name != "popd":
        note_file(target, "read", scope, is_listing=True)
    scope.change_directory(target)


def _declare(call: Call) -> None:
    arguments = split_options(call.args)
    if arguments.has("-n") and call.name != "export":  # A reference to another variable.
        call.scope.findings.is_opaque = True
    for word in arguments.operands:
        if ASSIGNMENT.match(word.text):
            is_converted = arguments.has("-l", "-u", "-i")
            assign(word._replace(is_known=False) if is_converted else word, call.scope)
        elif not word.is_known:
            call.scope.findings.floor(70, "sets variables that are computed at run time")


def _read(call: Call) -> None:
    for word in split_options(call.args, _READ_VALUED).operands:
        forget(word.text.partition("=")[0], call.scope, call.stdin.origin)


def _printf(call: Call) -> None:
    for word in split_options(call.args, names("-v"), stop_at_operand=True).values("-v"):
        forget(word.text, call.scope)


def _trap(call: Call) -> None:
    operands = split_options(call.args).operands
    if len(operands) > 1 and operands[0].text != "-":
        run_shell_code(operands[:1], call)


BUILTINS: dict[str, Callable[[Call], None]] = {
    **dict.fromkeys(("cd", "pushd", "popd"), _change_directory),
    **dict.fromkeys(("export", "declare", "typeset", "local", "readonly"), _declare),
    **dict.fromkeys(("read", "mapfile", "readarray", "getopts", "unset", "let"), _read),
    "printf": _printf,
    "trap": _trap,
}


def literal_output(call: Call) -> Word | None:
    """What the call prints, in the few cases where that is plain."""
    if call.name == "pwd":
        return call.scope.cwd
    if call.name == "tee" or (call.name == "cat" and not call.args):
        return call.stdin.content
    if call.name not in ("echo", "printf"):
        return None
    words = call.args
    if words and words[0].text in ("-n", "-e", "%s", "%s\\n"):
        words = words[1:]
    text = unescape(" ".join([word.text for word in words])).replace("\0", "\n")
    is_formatted = call.name == "printf" and "%" in text
    return Word(text, not is_formatted and all(word.is_known for word in words))
