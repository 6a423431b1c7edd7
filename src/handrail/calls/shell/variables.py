"""Reading and setting variables, some of which hold secrets or redirect later commands."""

import re

from handrail.detect import lazy

from .state import Scope, Word

_SECRET_NAME = lazy.pattern(
    r"SECRET|PASSW(?:OR)?D|CREDENTIAL|(?:API|ACCESS|PRIVATE)_?KEY|TOKEN(?:$|_)|DATABASE_URL"
)
_CHANGES_WHAT_RUNS = lazy.pattern(
    r"""PATH|CDPATH|BASH_ENV|ENV|ZDOTDIR|SHELLOPTS|PROMPT_COMMAND|PS4|HOME|XDG_CONFIG_HOME
    |LD_(?:PRELOAD|LIBRARY_PATH|AUDIT)|DYLD_\w+|NODE_OPTIONS|PYTHON(?:STARTUP|HOME)|PERL5OPT
    |RUBYOPT|JAVA_TOOL_OPTIONS|LESS(?:OPEN|CLOSE)|TAR_OPTIONS|RIPGREP_CONFIG_PATH|SSH_ASKPASS
    |(?P<helper>(?:GIT_|MAN)?PAGER|(?:GIT_(?:SEQUENCE_)?)?EDITOR|VISUAL)
    |GIT_(?:SSH|SSH_COMMAND|ASKPASS|EXTERNAL_DIFF|EXEC_PATH|PROXY_COMMAND|TEMPLATE_DIR|CONFIG\w*)""",
    re.VERBOSE,
)
HARMLESS_HELPERS = frozenset(("", "cat", "true", "false", ":"))
"""The usual ways to switch a pager or an editor off."""


def look_up(name: str, scope: Scope) -> Word:
    if name in scope.variables:
        return scope.variables[name]
    if name == "IFS":
        return Word(" ")
    check_secret_name(name, scope)
    return Word(f"${name}", is_known=False)


def check_secret_name(name: str, scope: Scope) -> None:
    if _SECRET_NAME.search(name.upper()):
        scope.findings.floor(70, "reads a variable that holds a secret")


def assign(assignment: Word, scope: Scope) -> None:
    """Apply `name=value` or `name+=value`."""
    name, _, text = assignment.text.partition("=")
    value = assignment.with_text(text)
    if name.endswith("+"):
        name = name[:-1]
        old = look_up(name, scope)
        scope.findings.spend(len(old.text))
        is_known = old.is_known and value.is_known
        value = Word(old.text + text, is_known, False, old.origin | value.origin)
    set_variable(name, value, scope)


def set_variable(name: str, value: Word, scope: Scope) -> None:
    risky = _CHANGES_WHAT_RUNS.fullmatch(name)
    # ENV names a start-up file to sh, but far more often a stage such as `test`.
    is_harmless = name == "ENV" and value.text.isalpha()
    if risky and not is_harmless and not (risky["helper"] and value.text in HARMLESS_HELPERS):
        scope.findings.floor(70, "sets a variable that changes which code commands run")
    scope.assign(name, value)


def forget(name: str, scope: Scope, origin: int = 0) -> None:
    """Note that a variable gets its value at run time."""
    set_variable(name, Word(f"${name}", False, False, origin), scope)
