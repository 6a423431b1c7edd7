"""How a value is spelt between the quotes of SQL and of a shell."""

from collections.abc import Callable

Quote = Callable[[str], str]
MAX_SHELLS = 2
"""How many shells may read a quoted value in turn, as two do in `bash -c`."""
MAX_QUOTED_LENGTH = 1000


def _replacing(spellings: dict[str, str]) -> Quote:
    table = str.maketrans(spellings)
    return lambda value: value.translate(table)


def _backslashed(marks: str) -> dict[str, str]:
    return {mark: f"\\{mark}" for mark in marks}


def sql_quote(mark: str, has_escapes: bool = False, doubles: bool = True) -> Quote:
    """For text between two of `mark`. BigQuery alone does not take a doubled mark for one."""
    escapes = _backslashed("\\" if has_escapes else "")
    return _replacing(escapes | ({mark: mark * 2} if doubles else _backslashed(mark)))


in_single_quotes = _replacing({"'": "'\\''"})
# An interactive shell expands `!` between double quotes, and would keep a backslash before it.
in_double_quotes = _replacing(_backslashed('\\$`"') | {"!": "\"'!'\""})
in_ansi_quotes = _replacing(_backslashed("\\'"))
in_here_document = _replacing(_backslashed("\\$`"))

_IN_SHELL = (in_single_quotes, in_double_quotes, in_ansi_quotes, in_here_document)
_IN_SQL = [
    sql_quote(mark, *style)
    for mark in "'\"`"
    for style in ((False, True), (True, True), (True, False))
]


def needs_quoting(text: str) -> bool:
    return "'" in text or '"' in text or "\\" in text or "$" in text or "`" in text or "!" in text


def quoted_spellings(value: str) -> set[str]:
    """Every other way that restoring may write the value, so that it is known when it comes back."""
    if len(value) > MAX_QUOTED_LENGTH or not needs_quoting(value):
        return set()
    spellings = {value, *(quote(value) for quote in _IN_SQL)}
    for _ in range(MAX_SHELLS):
        spellings |= {quote(spelling) for spelling in spellings for quote in _IN_SHELL}
    return spellings - {value}
