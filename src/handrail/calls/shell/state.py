"""What the shell knows as it goes: words, streams, variables and the directory."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from .report import Findings, TooComplexError

# Where data came from, as bits. They follow it through pipes, substitutions and variables.
DOWNLOADED, DECODED, ENVIRONMENT, SUBSTITUTED = 1, 2, 4, 8

MAX_NESTING = 4
_MAX_VARIABLES = 256  # Every subshell copies them.


class Word(NamedTuple):
    """An expanded word. Unless it `is_known`, its text is a guess or keeps the `$name`."""

    text: str
    is_known: bool = True
    is_glob: bool = False
    origin: int = 0

    def with_text(self, text: str) -> "Word":
        return Word(text, self.is_known, self.is_glob, self.origin)


class Stream(NamedTuple):
    """A command's input or output, with its text where the line spells that out."""

    origin: int = 0
    content: Word | None = None
    is_piped: bool = False


NO_INPUT = Stream()
COMPUTED = Word("{}", is_known=False)
"""Stands for the arguments that xargs, find and the like supply."""
PIPE_PATH = "/dev/fd/63"
"""What a process substitution expands to."""


@dataclass(slots=True)
class Scope:
    """The state of one shell process."""

    findings: Findings
    run_script: "Callable[[str, Scope, Stream], Stream]"
    cwd: Word
    variables: dict[str, Word]
    pushed: tuple[Word, ...] = ()
    nesting: int = 0
    syntax_depth: int = 0

    def subshell(self) -> "Scope":
        return Scope(
            self.findings,
            self.run_script,
            self.cwd,
            self.variables.copy(),
            self.pushed,
            self.nesting,
            self.syntax_depth,
        )

    def nested(self) -> "Scope | None":
        """The scope of a wrapped or substituted command, or None if that is too deep."""
        if self.nesting >= MAX_NESTING:
            self.findings.deny("commands are nested more than four levels deep")
            self.findings.is_opaque = True
            return None
        inner = self.subshell()
        inner.nesting += 1
        return inner

    def assign(self, name: str, value: Word) -> None:
        if len(self.variables) >= _MAX_VARIABLES:
            raise TooComplexError
        self.variables[name] = value

    def locate(self, path: Word) -> Word:
        """Join a path to the directory in force."""
        if path.text.startswith("/"):
            return path
        parts = [part for part in path.text.split("/") if part not in ("", ".")]
        text = "/".join((self.cwd.text.rstrip("/"), *parts)) or "/"
        self.findings.spend(len(text) // 8)
        return Word(text, path.is_known and self.cwd.is_known, path.is_glob or self.cwd.is_glob)

    def change_directory(self, path: Word) -> None:
        self.variables["OLDPWD"] = self.cwd
        self.cwd = self.variables["PWD"] = self.locate(path)

    def doubt_changes(self, before: "Scope") -> None:
        """Keep what changed since `before` as a guess only: that code may not have run."""
        if self.cwd != before.cwd:
            self.cwd = self.cwd._replace(is_known=False)
        for name, value in self.variables.items():
            if value is not before.variables.get(name):
                self.variables[name] = value._replace(is_known=False)


class Call(NamedTuple):
    """One program with its arguments."""

    name: str
    args: list[Word]
    scope: Scope
    stdin: Stream

    @property
    def argument_text(self) -> str:
        return " ".join([word.text for word in self.args])
