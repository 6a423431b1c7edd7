"""Reads the text of a simple command as the shell would: quotes, expansions and redirections."""

import re
from collections.abc import Callable

from handrail.detect import lazy

from .braces import MARK, expand_braces
from .report import TooComplexError
from .state import PIPE_PATH, SUBSTITUTED, Scope, Stream, Word
from .variables import look_up

Substitute = Callable[[int], tuple[int, Stream] | None]
"""Analyses the `$(`, `<(` or `>(` at an offset, and gives its end and its output."""

_TOKEN_START = lazy.pattern(
    r"""(?:[ \t]|\\\n)*+
    (?: (?P<plain>[\w./:@%+,=-]++)(?=[ \t]|\Z)
      | [0-9]*+(?P<redirect><<<|&>>?|>>|>\||[<>]&|<>|[<>](?!\()) )?""",
    re.VERBOSE,
)
_UNQUOTED = lazy.pattern(
    r"""(?P<bare>[^ \t\n\\'"$`<>|&;()]+) | '(?P<single>[^']*)' | \\\n | \\(?P<escaped>.|\Z)
    | \$'(?P<ansi>(?:[^'\\]|\\.)*+)' | (?P<double>\$?") | (?P<expansion>[$`]|[<>]\()""",
    re.VERBOSE | re.DOTALL,
)
_QUOTED = lazy.pattern(r"""\\\n | \\([$`"\\]) | ([^\\$`"]+|\\|") """, re.VERBOSE)
_PARAMETER = lazy.pattern(r"\$(?:([A-Za-z_]\w*|[0-9@*#?$!-])|\{(\w+)\})", re.ASCII)
_PARAMETER_START = lazy.pattern(r"\$\{[#!]?(\w*)(:?[-=?])?")
_PARAMETER_TEXT = lazy.pattern(r"(?:[^\\$`}]|\\.)*+", re.DOTALL)
_BACKTICKS = lazy.pattern(r"`((?:[^`\\]|\\.)*+)`", re.DOTALL)
_BACKTICK_ESCAPE = lazy.pattern(r"\\([`$\\])")
_ESCAPE = lazy.pattern(r"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|(?:u|U0000)([0-9a-fA-F]{1,4})|(.))")
_NAMED_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}
_TILDE = lazy.pattern(r"~([\w.+-]*)(?=[/ \t\n;|&)]|\Z)")
_GLOB = lazy.pattern(r"[*?\[]")
_BLANKS = lazy.pattern(r"[ \t\n]+")
_FIELD_BREAK = "\0S"
_EMPTY_FIELD = "\0E"  # Unlike a quoted empty word, an empty expansion leaves no argument.
_DECLARING = frozenset(("export", "declare", "typeset", "local", "readonly"))
_MAX_PARAMETER_DEPTH = 8
ASSIGNMENT = lazy.pattern(r"([A-Za-z_]\w*)(\+?)=", re.ASCII)


def unescape(text: str) -> str:
    """Decode the backslash escapes of `$'…'` and printf."""

    def decode(escape: re.Match[str]) -> str:
        if escape[4]:
            return _NAMED_ESCAPES.get(escape[4], escape[0])
        return chr(int(escape[1], 8) if escape[1] else int(escape[2] or escape[3], 16))

    return _ESCAPE.sub(decode, text)


class Reader:
    """Gathers one simple command from spans of a script, analysing substitutions as it goes."""

    def __init__(self, script: str, scope: Scope, stdin: Stream, substitute: Substitute) -> None:
        self.assignments: list[Word] = []
        self.words: list[Word] = []
        self.redirects: list[tuple[str, Word]] = []
        self._script = script
        self._scope = scope
        self._stdin = stdin
        self._substitute = substitute
        self._at = self._end = self._origin = self._depth = 0
        self._is_known = True

    def read(self, start: int, end: int) -> None:
        self._at, self._end = start, end
        operator = ""
        while token := _TOKEN_START.match(self._script, self._at, end):
            self._at = token.end()
            if token["redirect"]:
                operator = token["redirect"]
                continue
            if self._at >= end and not token["plain"]:
                return
            name = None
            if not operator and (not self.words or self.words[0].text in _DECLARING):
                word_start = token.start("plain") if token["plain"] else self._at
                name = ASSIGNMENT.match(self._script, word_start, end)
            if token["plain"]:
                found = [Word(token["plain"])]
            elif name or operator == "<<<":
                found = [self._value(name)]
            else:
                found = self._fields()
            if operator:
                self.redirects += [(operator, word) for word in found]
                operator = ""
            else:
                (self.assignments if name and not self.words else self.words).extend(found)

    def read_document(self, start: int, end: int) -> Word:
        """Expand the body of a here-document, or other text where quotes are not special."""
        self._at, self._end, self._is_known, self._origin = start, end, True, 0
        text = self._quoted(closer="")
        return Word(text, self._is_known, False, self._origin)

    def _value(self, name: re.Match[str] | None) -> Word:
        """A word that is not split: an assignment or a here-string."""
        if name:
            self._at = name.end()
        text, is_glob = self._word(splits=False)
        return Word((name[0] if name else "") + text, self._is_known, is_glob, self._origin)

    def _fields(self) -> list[Word]:
        start = self._at
        text, is_glob = self._word(splits=True)
        if self._at == start:
            # An operator inside what the grammar took for one command: the two readings differ.
            self._scope.findings.is_opaque = True
            self._at += 1
            return []
        texts = [text]
        if "\0" in text:
            expanded = expand_braces(text.replace(_EMPTY_FIELD, ""), self._scope.findings)
            texts = [field for each in expanded for field in each.split(_FIELD_BREAK) if field]
            home = self._scope.findings.home
            if self._script[start] == "{":  # Tildes expand after braces.
                texts = [home + t[1:] if t == "~" or t[:2] == "~/" else t for t in texts]
        return [Word(each, self._is_known, is_glob, self._origin) for each in texts]

    def _word(self, splits: bool) -> tuple[str, bool]:
        self._is_known, self._origin = True, 0
        pieces = [self._tilde()] if self._script.startswith("~", self._at) else []
        is_glob = False
        while piece := _UNQUOTED.match(self._script, self._at, self._end):
            self._at = piece.end()
            kind = piece.lastgroup
            if kind == "bare":
                is_glob = is_glob or bool(_GLOB.search(piece[0]))
                pieces.append(piece[0].translate(MARK) if splits else piece[0])
            elif kind == "double":
                pieces.append(self._quoted(closer='"'))
            elif kind == "ansi":
                pieces.append(unescape(piece[kind]).partition("\0")[0])
            elif kind == "expansion":
                self._at = piece.start()
                value = self._expansion()
                is_glob = is_glob or bool(_GLOB.search(value.text))
                if splits and "IFS" in self._scope.variables:
                    self._is_known = False
                if splits and value.is_known:
                    pieces.append(_BLANKS.sub(_FIELD_BREAK, value.text) or _EMPTY_FIELD)
                else:
                    pieces.append(value.text)
            elif kind:
                pieces.append(piece[kind])
        return "".join(pieces), is_glob

    def _tilde(self) -> str:
        tilde = _TILDE.match(self._script, self._at, self._end)
        if tilde is None:
            return ""
        self._at = tilde.end()
        user, home = tilde[1], self._scope.findings.home
        if variable := {"": "HOME", "+": "PWD", "-": "OLDPWD"}.get(user):
            return self._note(look_up(variable, self._scope)).text
        if user == home.rpartition("/")[2]:
            return home
        self._is_known = False  # Only the password database knows; this is the usual place.
        return "/root" if user == "root" else f"/home/{user}"

    def _quoted(self, closer: str) -> str:
        pieces = []
        while self._at < self._end:
            piece = _QUOTED.match(self._script, self._at, self._end)
            if piece is None:
                pieces.append(self._expansion().text)
                continue
            self._at = piece.end()
            if piece[0] == closer:
                break
            pieces.append(piece[1] or piece[2] or "")
        return "".join(pieces)

    def _expansion(self) -> Word:
        script, start = self._script, self._at
        if parameter := _PARAMETER.match(script, start, self._end):
            self._at = parameter.end()
            return self._note(look_up(parameter[1] or parameter[2], self._scope))
        if parameter := _PARAMETER_START.match(script, start, self._end):
            return self._note(self._modified_parameter(parameter))
        if backticks := _BACKTICKS.match(script, start, self._end):
            self._at = backticks.end()
            inner = self._scope.nested()
            code = _BACKTICK_ESCAPE.sub(r"\1", backticks[1])
            return self._output(inner.run_script(code, inner, self._stdin) if inner else Stream())
        self._at += 1
        if script[start] == "$" and not script.startswith("(", self._at):
            return Word("$")
        substitution = self._substitute(start)
        if substitution is None:
            self._scope.findings.is_opaque = True
            return self._note(Word(script[start], is_known=False))
        self._at, output = substitution
        if script[start] == "$":
            return self._output(output)
        return self._note(Word(PIPE_PATH, origin=output.origin))

    def _modified_parameter(self, opening: re.Match[str]) -> Word:
        """`${name…}`: never certain, but the value or the default is a useful guess."""
        self._depth += 1
        if self._depth > _MAX_PARAMETER_DEPTH:
            raise TooComplexError
        self._at = opening.end()
        pieces = []
        while text := _PARAMETER_TEXT.match(self._script, self._at, self._end):
            pieces.append(text[0])
            self._at = text.end()
            if self._at >= self._end or self._script[self._at] in "}\\":
                break
            pieces.append(self._expansion().text)
        self._at = min(self._at + 1, self._end)
        self._depth -= 1
        rest = "".join(pieces)
        if "<(" in rest or ">(" in rest or rest == "@P":  # Each of these can run a command.
            self._scope.findings.is_opaque = True
        value = look_up(opening[1], self._scope)
        guess = f"${opening[1]}"
        if opening[2] and opening[1] in self._scope.variables:
            guess = value.text
        elif opening[2] and "?" not in opening[2] and rest.strip("./"):
            guess = rest
        return Word(guess, False, False, value.origin)

    def _output(self, output: Stream) -> Word:
        origin = output.origin | SUBSTITUTED
        if output.content is None:
            return self._note(Word("$(…)", False, False, origin))
        return self._note(Word(output.content.text.rstrip("\n"), False, False, origin))

    def _note(self, value: Word) -> Word:
        self._scope.findings.spend(len(value.text))
        self._is_known = self._is_known and value.is_known
        self._origin |= value.origin
        return value
