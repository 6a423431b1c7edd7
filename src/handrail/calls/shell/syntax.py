"""Parsing with tree-sitter, which is trusted for a line's structure but not for its words.

The grammar silently splits or joins some words (`$a/$b.x`, a line that starts with a backslash).
So it parses a copy of the same length with such spellings masked, and `words` reads the original.
"""

import re
import threading
import time
from typing import TYPE_CHECKING

from handrail.detect import lazy

from .report import TooComplexError

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

_MISREAD = lazy.pattern(
    rb"""(<<-?[ \t]?\\)  # the backslash that quotes a here-document's delimiter stays
    | \\[\\\w $] | \$\$ | \$(?![({']) | \{\} | [\x00-\x08\x0b-\x1f]""",
    re.VERBOSE,
)
# The parser is quadratic on some malformed text, so long lines get a linear allowance of time.
_UNTIMED_LENGTH = 512
_BASE_SECONDS = 0.05
_SECONDS_PER_BYTE = 4e-6
_CHUNK = 256
# Recovery from an error in a pipeline is quadratic too, and cannot be interrupted. So later bars
# are masked. That changes nothing in quoted text, and elsewhere `words` finds the line opaque.
_MAX_BARS = 400

_per_thread = threading.local()


def parse(script: str) -> "Node":
    """The syntax tree, whose byte offsets are also offsets into `script`."""
    source = _MISREAD.sub(_mask, script.encode("ascii", "replace"))
    if len(source) <= _UNTIMED_LENGTH:
        return _parser().parse(source).root_node
    *bars, rest = source.split(b"|", _MAX_BARS)
    source = b"|".join((*bars, rest.replace(b"|", b"_")))
    deadline = time.thread_time() + _BASE_SECONDS + _SECONDS_PER_BYTE * len(source)

    def read(offset: int, _point: object) -> bytes:
        return source[offset : offset + _CHUNK] if time.thread_time() < deadline else b""

    tree = _parser().parse(read)
    if time.thread_time() >= deadline:
        raise TooComplexError
    return tree.root_node


def _mask(match: re.Match[bytes]) -> bytes:
    return match[1] or b"_" * len(match[0])


def _parser() -> "Parser":
    parser: Parser | None = getattr(_per_thread, "parser", None)
    if parser is None:
        import tree_sitter
        import tree_sitter_bash

        language = tree_sitter.Language(tree_sitter_bash.language())
        parser = _per_thread.parser = tree_sitter.Parser(language)
    return parser
