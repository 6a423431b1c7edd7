"""Static analysis of shell command lines. Nothing here does I/O or runs anything.

`syntax` finds the statements, `walk` visits them in order, `words` expands each simple command,
and `commands` unwraps it and hands it to the modules that know particular programs.

The analysis sees one line only: not the contents of scripts, nor aliases, functions and
variables from earlier lines. It assumes that `cd` succeeds.
"""

from .analysis import MAX_LINE_LENGTH, analyse
from .paths import CREDENTIAL_DENIAL
from .report import FileUse, ShellReport

__all__ = ["CREDENTIAL_DENIAL", "MAX_LINE_LENGTH", "FileUse", "ShellReport", "analyse"]
