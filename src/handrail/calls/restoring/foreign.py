"""How to write a value in code that no parser here reads, such as that of `python -c` or `sed`.

Only a value of everyday characters passes, and only where the code around it shows it to be text.
"""

import re
from bisect import bisect

from handrail.calls.restoring.stand_ins import Spellings, StandIns, UnquotableError
from handrail.calls.shell.options import names

AS_A_WORD = "Give it to the program as an argument of its own, or in an environment variable."
PLAIN = re.compile(r"[\w@.+:/-]++")
_EVERYDAY = re.compile(r"[\w@.+:,()' -]++")
# In these, a backslash keeps an apostrophe from ending its string.
_BACKSLASH_LANGUAGES = names("python pypy node nodejs bun deno ruby php perl lua mongo mongosh")
_TOKEN = re.compile(
    r"""(?P<prefix>(?<!\w)\w{1,2}+)?(?P<mark>'{3}|"{3}|['"`])(?P<body>(?:\\.|(?!(?P=mark))[^\\])*+)
        (?:(?P=mark)|(?P<unclosed>\\?\Z))
    | (?:\#|//)[^\n]*+""",
    re.X | re.S,
)
# Such code may hand a string on to a shell or a database, where a space or a bracket means more.
_HANDS_ON = re.compile(
    r"system|popen|process|exec|eval|spawn|sh(?:ell)?\b|query|sql|passthru", re.I
)


def foreign_spellings(code: str, stand_ins: StandIns, program: str = "") -> Spellings:
    """Raises `UnquotableError`."""
    strings = [token for token in _TOKEN.finditer(code) if token["mark"]]
    starts, hands_on = [token.start() for token in strings], bool(_HANDS_ON.search(code))
    spellings = {}
    for place in stand_ins.found_in(code):
        value, index = stand_ins.values[place[0]], bisect(starts, place.start()) - 1
        string = strings[index] if index >= 0 and place.start() < strings[index].end() else None
        if PLAIN.fullmatch(value):
            spelling: str | None = value
        elif not _EVERYDAY.fullmatch(value):
            spelling = None
        elif program in _BACKSLASH_LANGUAGES and string:
            spelling = _in_string(value, place, string, hands_on)
        else:
            spelling = value if _is_between_quotes(value, place) else None
        if spelling is None:
            raise UnquotableError(place[0], "in code that another program will read", AS_A_WORD)
        spellings[place[0]] = spelling
    return spellings


def sed_spellings(script: str, stand_ins: StandIns, is_extended: bool) -> Spellings:
    """Spaces and apostrophes mean nothing to sed between two delimiters."""
    spellings = {}
    for place in stand_ins.found_in(script):
        value = spellings[place[0]] = stand_ins.values[place[0]]
        before, after = script[: place.start()], script[place.end() :]
        delimiters = [mark for mark in "/|#" if mark in before and mark in after]
        if PLAIN.fullmatch(value) and not any(mark in value for mark in delimiters):
            continue
        if not (delimiters and _EVERYDAY.fullmatch(value)) or (is_extended and "(" in value):
            raise UnquotableError(place[0], "where sed would read it as code", AS_A_WORD)
    return spellings


def _is_between_quotes(value: str, place: re.Match[str]) -> bool:
    before, after = place.string[place.start() - 1 : place.start()], place.string[place.end() :][:1]
    return before == after and before in ("'", '"') and before not in value


def _in_string(
    value: str, place: re.Match[str], string: re.Match[str], hands_on: bool
) -> str | None:
    if string["unclosed"] is not None or string["mark"] == "`":
        return None
    # Quotes inside the string may be those of another language, such as SQL.
    if hands_on and string["body"] != place[0]:
        is_safe = _is_between_quotes(value, place) and not ("'" in value and "'" in string["mark"])
        return value if is_safe else None
    if "'" not in value:
        return value
    if "'" in string["body"]:
        return None
    if string["mark"][0] == '"':
        return value
    return None if "r" in (string["prefix"] or "").lower() else value.replace("'", "\\'")
