"""The entry point, with its limits and its cache."""

from functools import lru_cache

from .report import Findings, ShellReport, TooComplexError
from .state import NO_INPUT, Scope, Word
from .walk import run_script

MAX_LINE_LENGTH = 256 * 1024
_MAX_CACHED_LENGTH = 4096


def analyse(line: str, cwd: str, home: str) -> ShellReport:
    """Report what a command line would do if run in `cwd`. Never raises.

    A line longer than `MAX_LINE_LENGTH` characters is reported as opaque, unread.
    """
    return (_cached if len(line) <= _MAX_CACHED_LENGTH else _analyse)(line, cwd, home)


def _analyse(line: str, cwd: str, home: str) -> ShellReport:
    findings = trace(line, cwd, home)
    # Each call refers back to the findings, and only the garbage collector would free the two.
    findings.calls.clear()
    return findings.report()


def trace(line: str, cwd: str, home: str) -> Findings:
    """All that the analysis finds, with the scripts and programs that it met."""
    findings = Findings(cwd, home, budget=200_000 + 8 * len(line))
    if len(line) > MAX_LINE_LENGTH:
        findings.is_opaque = True
        return findings
    # Shells disagree about NUL: bash drops it, and an argument vector ends at it.
    findings.is_opaque = "\0" in line
    variables = {"HOME": Word(home), "PWD": Word(cwd)}
    try:
        run_script(
            line.replace("\0", ""), Scope(findings, run_script, Word(cwd), variables), NO_INPUT
        )
    except (TooComplexError, RecursionError):
        # Depth is bounded, but the caller may have used up most of the stack already.
        findings.is_opaque = True
    return findings


_cached = lru_cache(maxsize=1024)(_analyse)
