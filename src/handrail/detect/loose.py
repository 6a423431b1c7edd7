"""A quick first look for a phrase pattern, so that Python's slower engine rarely has to run."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

import re2

from handrail.detect import lazy

_TOKEN = lazy.pattern(
    r"\\.|\[\^?(?:\\.|[^\]\\])+\]|\(\?<?[=!]|(?:\{\d*,\d+\}|[*+?])[+?]?|\(\?:|.", re.S
)


@cache
def loosely(pattern: str) -> Callable[[bytes], Any]:
    """An RE2 search that finds whatever `pattern` would, and a little more.

    Look-arounds are dropped and counted repeats lose their limits, which RE2 needs to stay small.
    """
    kept, skipping = [], 0
    for token in _TOKEN.findall(pattern):
        if skipping:
            skipping += token.startswith("(") - (token == ")")
        elif token.startswith("(?") and token != "(?:":
            kept.append("(?:)")
            skipping = 1
        elif token.startswith("{") and len(token) > 1:
            kept.append("*" if token.startswith(("{0", "{,")) else "+")
        elif token.startswith(("*", "+", "?")):
            kept.append(token[0])
        else:
            # RE2 leaves the vertical tab out of white space.
            kept.append(r"[\s\v]" if token == r"\s" else token.replace(r"\s", r"\s\v"))
    options = re2.Options()
    options.encoding = options.Encoding.LATIN1
    options.never_capture, options.log_errors = True, False
    search: Callable[[bytes], Any] = re2.compile(b"(?im)" + "".join(kept).encode(), options).search
    return search
