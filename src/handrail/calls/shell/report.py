"""What the analysis reports, and the collector that builds the report."""

from typing import TYPE_CHECKING, Literal, NamedTuple

from handrail.calls.sql.report import TableUse

if TYPE_CHECKING:
    from .state import Call

Use = Literal["read", "write", "delete", "unknown"]


class FileUse(NamedTuple):
    """A file that a command names."""

    path: str
    """Absolute, with `..` left in place because it can only be resolved after links."""
    use: Use
    """`unknown` is an argument of an unfamiliar program, which may not be a path at all."""
    recursive: bool
    """The contents of everything below the path are touched, not merely listed."""
    is_glob: bool
    only_named: tuple[str, ...] = ()
    """If given, below the path only what has a name like one of these is touched."""


class ShellReport(NamedTuple):
    """What a command line would do."""

    commands: tuple[str, ...]
    """Each distinct simple command, unwrapped and normalised for policy patterns."""
    files: tuple[FileUse, ...]
    has_unknown_files: bool
    """Some file is only named at run time, so `files` is incomplete."""
    hosts: tuple[str, ...]
    denials: tuple[str, ...]
    """Reasons for hard denial. No reason quotes an argument, which might be a secret."""
    floors: tuple[tuple[int, str], ...]
    """Risk floors with their reasons, highest first."""
    outbound: bool
    is_opaque: bool
    """Part of the line was not understood; the other fields cover the rest."""
    routine_floors: frozenset[tuple[int, str]] = frozenset()
    """The floors that come only from a programmer's daily work, such as a plain push."""
    changes_unknown_files: bool = False
    """Some file that is only named at run time may be written or deleted, not just read."""
    sql: tuple[TableUse, ...] = ()
    """What the SQL that it gives to a database's client would do."""


class TooComplexError(Exception):
    """The line needs more work than its length justifies."""


class Findings:
    """Collects a report. Dictionaries serve as ordered sets."""

    def __init__(self, cwd: str, home: str, budget: int) -> None:
        self.cwd = cwd
        self.home = home
        self.commands: dict[str, None] = {}
        self.files: dict[FileUse, None] = {}
        self.hosts: dict[str, None] = {}
        self.sql: dict[TableUse, None] = {}
        self.scripts: list[str] = []
        """Every text that a shell reads as code, the outermost first."""
        self.calls: list[Call] = []
        """Every program that runs, without its wrappers."""
        self.has_unknown_files = self.outbound = self.is_opaque = False
        self.reads_unknown_files = False
        self._denials: dict[str, None] = {}
        self._floors: dict[tuple[int, str], bool] = {}
        self._budget = budget

    def deny(self, reason: str) -> None:
        self._denials[reason] = None

    def floor(self, risk: int, reason: str, is_routine: bool = False) -> None:
        self._floors[risk, reason] = is_routine and self._floors.get((risk, reason), True)

    def spend(self, characters: int) -> None:
        """Charge for generated text: braces and `x=$x$x` would otherwise grow exponentially."""
        self._budget -= characters
        if self._budget < 0:
            raise TooComplexError

    def report(self) -> ShellReport:
        return ShellReport(
            tuple(self.commands),
            tuple(self.files),
            self.has_unknown_files or self.reads_unknown_files,
            tuple(self.hosts),
            tuple(self._denials),
            tuple(sorted(self._floors, reverse=True)),
            self.outbound,
            self.is_opaque,
            frozenset(floor for floor, is_routine in self._floors.items() if is_routine),
            self.has_unknown_files,
            tuple(self.sql),
        )
