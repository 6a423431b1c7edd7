"""Shells and language interpreters: where their code comes from, and what inline code does."""

import re
from typing import NamedTuple

from handrail.calls.sensitive_paths import is_persistence_path
from handrail.detect import lazy

from .operands import note_embedded, note_operands, note_possible_files
from .options import names, split_options
from .paths import OPERATOR_DENIAL, note_file
from .state import DECODED, DOWNLOADED, NO_INPUT, PIPE_PATH, Call, Stream, Word


class _Language(NamedTuple):
    inline: frozenset[str]
    other_values: frozenset[str]


SHELLS = names("sh bash zsh dash ksh ash fish csh tcsh mksh")
LANGUAGES = {
    **dict.fromkeys(("python", "pypy"), _Language(names("-c"), names("-W -X"))),
    **dict.fromkeys(
        ("node", "nodejs", "bun"), _Language(names("-e -p --eval --print"), names("-r --require"))
    ),
    "perl": _Language(names("-e -E"), names("-I -M")),
    "ruby": _Language(names("-e"), names("-I -r")),
    "php": _Language(names("-r"), names("-d")),
    **dict.fromkeys(("lua", "rscript", "osascript"), _Language(names("-e"), names("-l"))),
}
_SHELL_VALUED = names("-o -O --rcfile --init-file")
_STDIN_PATHS = names("- /dev/stdin /dev/fd/0 /proc/self/fd/0")
_RISKY_CODE = lazy.pattern(
    r"""\b(?:socket|urllib\d?|requests|httpx|http\.client|ftplib|smtplib|LWP|Net::\w+|open-uri
    |subprocess|child_process|pty|ctypes|__import__|importlib|rmtree|rm_rf?|unlink(?:Sync)?
    |rmdir(?:Sync)?|rmSync|system|popen|shell_exec|passthru|proc_open|fsockopen|qx
    |os\.(?:remove|exec|spawn|fork)\w*|File\.delete|fs\.rm|shell\ script)\b
    |\b(?:fetch|exec|eval|spawn|remove)\s?\(|require\(.(?:node:)?(?:https?|net|dgram)\b""",
    re.VERBOSE | re.IGNORECASE,
)
_EVALUATES = lazy.pattern(r"\b(?:exec|eval)\b")
# Perl puts the mode before the path, inside the quotes. Only a full path may hold spaces.
_STRING_LITERAL = lazy.pattern(
    r"""(?<=["'`])(?:\+?[<>]{1,2} ?)?([\w~./-]{4,255}|~?/[\w ./@+-]{3,255})(?=["'`])"""
)
_WRITES = lazy.pattern(
    r"""(?i)write|append|rename|os\.replace|move|copy|truncate|link|chmod|put_contents|connect
    |["'](?:[wax][bt+]{0,2}|r[bt]?\+b?)["']|["']\+?>""",
    re.VERBOSE,
)
_WRITTEN_LITERAL = lazy.pattern(
    r"""open\(\s?["']([^"'\n]{1,255})["'],\s?(?:mode=)?["'][wax]
    |Path\(["']([^"'\n]{1,255})["']\)\.write_
    |(?:(?:write|append)File(?:Sync)?|File\.write|file_put_contents)\(\s?["']([^"'\n]{1,255})["'],""",
    re.VERBOSE,
)
_OPERATES_HANDRAIL = lazy.pattern(r"\.(?:approve|deny|resume)\(|handrail\.(?:cli|__main__)")
_AWK_RUNS = lazy.pattern(
    r"\bsystem\s?\(|(?<!\|)\|&?\s?getline|\bprintf?\b[^;}|]{0,200}\|\s?[^|\s]|/inet/"
)
_AWK_FILES = lazy.pattern(r"getline[^;}<]{0,40}<|\bprintf?\b[^;}>]{0,200}>")
_SED_COMMAND = r"(?:^|[;{\n])\s?[0-9$,]{0,20}(?:/[^/\n]{0,200}/)?\s?"
_SED_RUNS = lazy.pattern(_SED_COMMAND + r"e(?:\s|$)|[/|#][gip]{0,3}e[gip]{0,3}(?:;|$)")
_SED_FILES = lazy.pattern(rf"(?:{_SED_COMMAND}[rRwW]|/[gip]{{0,3}}w) +([^\n]+)")
_POWERSHELL_DOWNLOADS = lazy.pattern(
    r"\b(?:iwr|irm|invoke-webrequest|invoke-restmethod|download(?:string|file)|curl|wget)\b"
)


def check_code_origin(origin: int, call: Call) -> None:
    if origin & DOWNLOADED:
        call.scope.findings.deny("runs downloaded data as code")
    elif origin & DECODED:
        call.scope.findings.deny("runs decoded data as code")


def run_shell_code(code: list[Word], call: Call, *, shares_state: bool = False) -> Stream:
    """Analyse words that a shell will join and parse again."""
    for word in code:
        check_code_origin(word.origin, call)
        if not word.is_known:
            call.scope.findings.is_opaque = True
            call.scope.findings.floor(70, "runs shell code that is computed at run time")
    inner = call.scope.nested()
    if inner is None:
        return NO_INPUT
    if not shares_state:  # Only exported variables arrive, and exports are not tracked.
        for name, value in inner.variables.items():
            if name not in ("HOME", "PWD"):
                inner.variables[name] = value._replace(is_known=False)
    output = inner.run_script(" ".join([word.text for word in code]), inner, call.stdin)
    if shares_state:
        call.scope.cwd, call.scope.variables = inner.cwd, inner.variables
    return output


def inline_shell_code(call: Call) -> list[Word]:
    """The operands of `sh -c`: the code, then `$0` and the parameters. Empty without `-c`."""
    arguments = split_options(_plus_as_minus(call.args), _SHELL_VALUED, stop_at_operand=True)
    return arguments.operands if arguments.has("-c") else []


def _plus_as_minus(args: list[Word]) -> list[Word]:
    return [
        Word("-" + w.text[1:]) if w.text[:1] == "+" and w.text[1:].isalpha() else w for w in args
    ]


def inspect_shell(call: Call) -> None:
    """A shell, or `source`, that takes its code from a file or from its input."""
    arguments = split_options(_plus_as_minus(call.args), _SHELL_VALUED, stop_at_operand=True)
    operands = [Word("-"), *arguments.operands] if arguments.has("-s") else arguments.operands
    if code := _read_program(operands, call):
        run_shell_code([code], call._replace(stdin=NO_INPUT))


def inspect_language(call: Call) -> None:
    language = LANGUAGES[call.name]
    module = names("-m") if call.name in ("python", "pypy") else frozenset()
    valued = language.inline | language.other_values | module
    arguments = split_options(call.args, valued, stop_at_operand=True)
    inline = arguments.values(*language.inline)
    if not inline and not arguments.has(*module):
        code = _read_program(arguments.operands, call)
        inline = [code] if code else []
    elif call.name in ("perl", "ruby") and arguments.has("-i"):
        for operand in arguments.operands:
            note_file(operand, "write", call.scope)
    else:
        note_possible_files(arguments.operands, call)
    for code in inline:
        check_code_origin(code.origin, call)
        if _EVALUATES.search(code.text):
            check_code_origin(call.stdin.origin, call)
        has_backticks = "`" in code.text and call.name in ("perl", "ruby", "php")
        if has_backticks or _RISKY_CODE.search(code.text):
            call.scope.findings.floor(70, f"inline {call.name} code connects, spawns or deletes")
        elif not code.is_known:
            call.scope.findings.floor(70, f"inline {call.name} code is computed at run time")
        _check_literals(code.text, call)


def _read_program(operands: list[Word], call: Call) -> Word | None:
    """Judge a program read from a file or from input, and return its text if that is known."""
    note_possible_files(operands[1:], call)
    if operands and operands[0].text not in _STDIN_PATHS:
        note_file(operands[0], "read", call.scope)
        if operands[0].text == PIPE_PATH:
            check_code_origin(operands[0].origin, call)
            call.scope.findings.floor(70, f"code is piped to {call.name}")
        return None
    check_code_origin(call.stdin.origin, call)
    if call.stdin.is_piped:
        call.scope.findings.floor(70, f"code is piped to {call.name}")
    return call.stdin.content


def _check_literals(code: str, call: Call) -> None:
    """Any text in quotes could be a path. One that the code puts together is not seen."""
    writes = _WRITES.search(code) is not None
    for literal in dict.fromkeys(_STRING_LITERAL.findall(code)):
        is_at_stake = writes and is_persistence_path(literal)
        note_embedded(Word(literal), "write" if is_at_stake else "unknown", call)
    for groups in _WRITTEN_LITERAL.findall(code) if writes else ():
        note_embedded(Word("".join(groups)), "write", call)
    if re.search(r"\b(?:import|from) handrail\b", code) and _OPERATES_HANDRAIL.search(code):
        call.scope.findings.deny(OPERATOR_DENIAL)


def inspect_awk(call: Call) -> None:
    note_operands(call)
    arguments = split_options(call.args, names("-F -v -f -e"))
    for code in arguments.values("-e") or arguments.operands[:1]:
        if _AWK_RUNS.search(code.text):
            call.scope.findings.floor(70, "inline awk code connects or spawns")
        if _AWK_FILES.search(code.text):
            call.scope.findings.has_unknown_files = True
            _check_literals(code.text, call)


def inspect_sed(call: Call) -> None:
    note_operands(call)
    arguments = split_options(call.args, names("-e --expression -f --file"))
    for code in arguments.values("-e", "--expression") or arguments.operands[:1]:
        if _SED_RUNS.search(code.text):
            call.scope.findings.floor(70, "inline sed code spawns a command")
        for command in _SED_FILES.finditer(code.text):
            writes = "w" in code.text[command.start() : command.start(1)].rstrip()[-1].lower()
            note_file(code.with_text(command[1]), "write" if writes else "read", call.scope)


def inspect_powershell(call: Call) -> None:
    findings = call.scope.findings
    for word in call.args:
        flag = word.text.lower().lstrip("-/") if word.text.startswith(("-", "/")) else ""
        if flag == "ec" or (flag and "encodedcommand".startswith(flag)):
            findings.deny("runs encoded PowerShell")
        check_code_origin(word.origin, call)
    check_code_origin(call.stdin.origin, call)
    note_possible_files(call.args, call)
    code = call.argument_text.lower()
    origin = DECODED if "frombase64string" in code else 0
    if _POWERSHELL_DOWNLOADS.search(code):
        origin = DOWNLOADED
        findings.outbound = True
        findings.floor(65, "PowerShell transfers data over the network")
    if re.search(r"\b(?:iex|invoke-expression)\b", code):
        check_code_origin(origin, call)
    findings.is_opaque = True  # PowerShell has a grammar of its own.
