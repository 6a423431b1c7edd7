"""Where an unfinished text can be cut so that nothing which follows changes what comes before."""

from collections.abc import Iterable
from functools import lru_cache

from handrail.detect.detector import LEFT_CONTEXT, WORD
from handrail.detect.regex import compile_linear
from handrail.detect.view import View, decode
from handrail.errors import PolicyError

_SHORT = 24


class Cutter:
    def __init__(self, endings: frozenset[str]) -> None:
        # One ending may run into the next, so the whole chain waits. RE2 reads a pattern anchored
        # at the end backwards, so the cost is that of the tail, however long the text.
        chain = "|".join([WORD, *(f"(?:{ending})" for ending in sorted(endings) if ending)])
        self._tail = compile_linear(rf"(?:{chain})+\z").search
        self._cut_words = lru_cache(maxsize=4096)(self._cut)

    def cut(self, text: str) -> int:
        # Streams mostly hold one common word, a space and the start of the next word.
        words, space, rest = text.rpartition(" ")
        if space and len(words) < _SHORT and (not rest or (rest.isalpha() and rest.isascii())):
            return self._cut_words(words + space)
        return self._cut(text)

    def _cut(self, text: str) -> int:
        view = View(text)
        tail = self._tail(view.data)
        start: int = tail.start() if tail else len(view.data)
        if view.is_plain:
            return start
        # Invisible characters at the cut wait too: they may be the start of a longer run.
        return view.raw_end(len(decode(view.data[:start])))


def cutter_for(endings: Iterable[str | None]) -> Cutter | None:
    """None if some detector can judge only the whole text."""
    known = frozenset(endings)
    return None if None in known else _cutter(known)


@lru_cache(maxsize=64)
def _cutter(endings: frozenset[str]) -> Cutter | None:
    try:
        return Cutter(endings)
    except PolicyError:
        # Too large for RE2. Holding everything back is slower, and just as exact.
        return None


def context_of(text: str, size: int = LEFT_CONTEXT) -> str:
    """The end of `text` that detectors may still look back at."""
    tail = text[-size:]
    if tail.isascii() and "\\" not in tail:
        return tail
    view = View(text)
    return text[view.raw_end(max(len(decode(view.data)) - size, 0)) :]
