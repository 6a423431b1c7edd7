"""Which arguments are SQL or shell commands, and their restoring."""

import shlex
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from handrail.calls.names import fold_name, words_of
from handrail.calls.restoring.stand_ins import Spellings, StandIns, UnquotableError, filled
from handrail.calls.roles import invalid
from handrail.calls.sql.arguments import sql_texts
from handrail.calls.tool import Tool
from handrail.content.masking import mask
from handrail.content.quoting import MAX_QUOTED_LENGTH
from handrail.content.restoring import Restorer, restore_answer
from handrail.content.vault import PLACEHOLDER, Vault

_SHELLS = frozenset("bash sh zsh shell terminal".split())
_RUNS_COMMANDS = _SHELLS | frozenset(
    "exec execute run command commands cmd cli process ssh".split()
)
_MOST_VALUES = 2000

_Speller = Callable[[list[str], StandIns], list[str]]


def restorer(
    tool: Tool, arguments: Mapping[str, Any], vault: Vault, trusts_host: Callable[[str], bool]
) -> Callable[[str], str]:
    """What restores each string of the arguments. Refuses a call where a value cannot stay one."""
    quoted: dict[str, str] = {}
    for name, split, spell in _code_in(tool, arguments):
        stand_ins = StandIns()
        marked = [
            "".join(Restorer(vault, trusts_host, stand_ins.issue).restore(own) for own in pieces)
            for pieces in split
        ]
        if not stand_ins.values:
            continue
        try:
            _check_size(stand_ins)
            restored = spell(marked, stand_ins)
        except UnquotableError as error:
            token = stand_ins.tokens[error.stand_in]
            problem = f"holds {token} {error.place}, and its value cannot be quoted safely there"
            raise invalid(mask(name)[:64], problem, error.fix) from None
        for text, result in zip(map("".join, split), restored, strict=True):
            if quoted.setdefault(text, result) != result:
                raise invalid(mask(name)[:64], "uses one text in two ways", "Make it two calls.")
    return lambda text: quoted.get(text) or restore_answer(text, vault, trusts_host)


def _check_size(stand_ins: StandIns) -> None:
    for count, (stand_in, value) in enumerate(stand_ins.values.items()):
        if count >= _MOST_VALUES:
            raise UnquotableError(stand_in, "after too many others", "Send less at a time.")
        if len(value) > MAX_QUOTED_LENGTH:
            raise UnquotableError(stand_in, "for a long text", "Pass it as an argument of its own.")


def _code_in(
    tool: Tool, arguments: Mapping[str, Any]
) -> Iterator[tuple[str, list[list[str]], _Speller]]:
    """The arguments that are code and hold a placeholder: one text, or the words of one command.

    Each text comes in pieces, such that no URL reaches from one into the next.
    """
    sql = sql_texts(tool.sql, arguments)[0]
    for name, text in sql:
        if PLACEHOLDER.search(text):
            from handrail.calls.restoring.sql import split_after_strings

            yield name, [split_after_strings(text, tool.sql.dialect)], partial(_as_sql, tool)
    for name, value in _commands(tool, arguments):
        texts = value if isinstance(value, list) else [value]
        if not all(isinstance(text, str) and (name, text) not in sql for text in texts):
            continue
        if not any(map(PLACEHOLDER.search, texts)):
            continue
        # A list is the words of one command, unless it is plainly several lines.
        if isinstance(value, list) and name != "commands" and " " not in texts[0]:
            yield name, [[word] for word in texts], _as_words
        else:
            is_powershell = "powershell" in tool.name.lower() or "pwsh" in tool.name.lower()
            yield from ((name, [[text]], partial(_as_line, is_powershell)) for text in texts)


def _commands(tool: Tool, arguments: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    if tool.roles.commands:
        yield from ((name, arguments[name]) for name in tool.roles.commands if name in arguments)
        return
    for name, value in arguments.items():
        folded = fold_name(name)
        if folded in ("cmd", "command", "commands", "commandline"):
            wanted = _RUNS_COMMANDS
        elif folded in ("script", "code", "input"):
            wanted = _SHELLS
        else:
            continue
        if not wanted.isdisjoint(words_of(tool.name)):
            yield name, value


def _as_sql(tool: Tool, texts: list[str], stand_ins: StandIns) -> list[str]:
    from handrail.calls.restoring.sql import sql_spellings

    return [filled(text, sql_spellings(text, stand_ins, tool.sql.dialect)) for text in texts]


def _as_line(is_powershell: bool, lines: list[str], stand_ins: StandIns) -> list[str]:
    from handrail.calls.restoring.foreign import foreign_spellings
    from handrail.calls.restoring.shell import shell_spellings

    spellings: Callable[[str, StandIns], Spellings]
    spellings = foreign_spellings if is_powershell else shell_spellings
    return [filled(line, spellings(line, stand_ins)) for line in lines]


def _as_words(words: list[str], stand_ins: StandIns) -> list[str]:
    """No shell reads them, but one may be a shell's code or SQL. So they are quoted as a line."""
    return shlex.split(_as_line(False, [shlex.join(words)], stand_ins)[0])
