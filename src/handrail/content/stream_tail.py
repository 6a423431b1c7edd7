"""Where an unfinished text can be split so that nothing which follows changes what comes before."""

from collections.abc import Iterable
from functools import lru_cache

from handrail.detect import lazy, pem
from handrail.detect.detector import LEFT_CONTEXT, WORD
from handrail.detect.regex import compile_linear
from handrail.detect.tables import LONGEST_HEADER, SKIP_LINE, start_of_line, tables
from handrail.detect.view import View, decode
from handrail.errors import PolicyError

_SHORT = 24
_SPARE_CONTEXT = 32
"""More context does no harm, and saves counting characters after every chunk."""
_KEY_HEADER = lazy.pattern(pem.TRIGGER.pattern)
_LINE_BREAK = lazy.pattern(r"[\r\n]|\\(?:[rn]|u000[aAdD])")
_START_OF_A_HEADER = r"-----BEGIN[A-Z0-9 ]*"
_REST_OF_A_KEY = b"\n" + b"MIIx7Q" * 11 + b"\n-----END"


def is_spelling(text: str) -> bool:
    """Whether `text` is only letters and digits of the kind that a stream holds as one word."""
    return text.isalnum() and (text.isascii() or (min(text) >= "\xc0" and max(text) <= "\u053f"))


class TailFinder:
    def __init__(self, endings: frozenset[str]) -> None:
        # One ending may run into the next, so the whole chain waits. RE2 reads a pattern anchored
        # at the end backwards, so the cost is that of the tail, however long the text.
        chain = "|".join([WORD, *(f"(?:{ending})" for ending in sorted(endings) if ending)])
        self._tail = compile_linear(rf"(?:{chain})+\z").search
        self._keyless = frozenset(e.replace(pem.UNFINISHED, _START_OF_A_HEADER) for e in endings)
        self._holds_keys = self._keyless != endings
        self._find_in_words = lru_cache(maxsize=4096)(self._find)

    def find(self, text: str) -> int:
        # Streams mostly hold one common word, a space and the start of the next word.
        words, space, rest = text.rpartition(" ")
        if space and len(words) < _SHORT and (not rest or (rest.isalpha() and is_spelling(rest))):
            return self._find_in_words(words + space)
        return self._find(text)

    def _find(self, text: str) -> int:
        view = View(text)
        start = self.start_of_tail(view.data)
        if self._holds_keys and view.data.find(b"PRIVATE KEY", start) >= 0:
            # A pattern cannot tell a key's header from a mention of one, so the detector is asked.
            keyless = _tail_finder(self._keyless)
            later = keyless.start_of_tail(view.data) if keyless else start
            start = start if _may_end_inside_a_key(view.data[:later]) else later
        if view.is_plain:
            return start
        # Invisible characters at the split wait too: they may be the start of a longer run.
        return view.raw_end(len(decode(view.data[:start])))

    def start_of_tail(self, data: bytes) -> int:
        """Where the ending that must wait begins."""
        tail = self._tail(data)
        start: int = tail.start() if tail else len(data)
        return start


def _may_end_inside_a_key(data: bytes) -> bool:
    """Whether key material that came next would still belong to one of the headers in `data`."""
    data = data.removesuffix(b"<br ")
    headers = [match.span() for match in _KEY_HEADER.finditer(data)]
    keys = pem.confirm_private_keys(data + _REST_OF_A_KEY, headers)
    return any(end >= len(data) for _, end, _ in keys)


def tail_finder_for(endings: Iterable[str | None]) -> TailFinder | None:
    """None if some detector can judge only the whole text."""
    known = frozenset(endings)
    return None if None in known else _tail_finder(known)


@lru_cache(maxsize=64)
def _tail_finder(endings: frozenset[str]) -> TailFinder | None:
    try:
        return TailFinder(endings)
    except PolicyError:
        # Too large for RE2. Holding everything back is slower, and just as exact.
        return None


def around_tables(line: str, piece: str, context: str, is_last: bool) -> tuple[str, str] | None:
    """None if `piece` ends in a table, whose header speaks for rows that are still to come.

    `line` is what came before `piece` on its first line. The result is the context that `piece`
    needs, and the `line` for the next piece.
    """
    text = line + piece
    earlier_lines = len(line) < len(context) and len(_LINE_BREAK.findall(context))
    if earlier_lines:
        context = SKIP_LINE * earlier_lines + context.lstrip(SKIP_LINE)
    if len(text) < 2 * LONGEST_HEADER and not _LINE_BREAK.search(piece):
        return context, text
    data = View(text).data
    found = list(tables(data))
    if found and found[-1].is_open and not is_last:
        return None
    last_line = decode(data[start_of_line(data, len(data)) :])[-LONGEST_HEADER - 1 :]
    return context if earlier_lines else line, last_line


def context_of(text: str, size: int = LEFT_CONTEXT) -> str:
    """The end of `text` that detectors may still look back at."""
    tail = text[-size:]
    if tail.isascii() and "\\" not in tail:
        return tail
    if len(text) < size + _SPARE_CONTEXT:
        return text
    view = View(text)
    return text[view.raw_end(max(len(decode(view.data)) - size, 0)) :]
