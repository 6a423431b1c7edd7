"""Splits text into sentences, in the same places for both tiers of the injection detector.

A line, a quoted value, a table's cell and an HTML element also end a sentence.
"""

from collections.abc import Iterator

from handrail.detect import lazy
from handrail.detect.view import View

_REACH = 240
"""A run-on sentence is read in overlapping pieces of twice this many bytes."""
_BREAK = (
    rb"\.(?<!e\.g\.)(?<!i\.e\.)(?:\s|\\[nrt])|[!?](?:\s|\\[nrt])|\xe3\x80\x82"
    # A line that carries on in lower case was only wrapped.
    rb"|\n(?![ \t>#*]{0,12}[a-z]{1,20}[ ,.])|\\n(?![a-z]{1,20}[ ,.])"
    # The edges of a quoted value, a table's cell or an element.
    rb"""|"(?:: ?[\["']|, ?["']|[\]}])|'(?:: ?[\["']|, ?["']|[\]}])"""
    rb"|\t|\| (?<= \| )|</?[a-z]{1,10}>|<!--|-->"
)
GAP = r"(?:[ \r\n]|\\[nr]){1,24}+|(?<=。)"
"""What parts two sentences of one running text."""
_GAP = lazy.pattern(GAP.encode())
_SAME_PARAGRAPH = lazy.pattern(rb" ?(?:\n|\\n)?")
_NEXT_BREAK = lazy.pattern(_BREAK)
_LAST_BREAK = lazy.pattern(rb"(?s:.*)(?:%s)" % _BREAK)
_KEPT_OF_A_BREAK = {ord("."): 1, ord("!"): 1, ord("?"): 1, 0xE3: len("。".encode())}


def sentences(text: str) -> list[tuple[int, int]]:
    """The start and end of each sentence, in order, in code points and without the space around."""
    view, spans = View(text, unmask=False), []
    for start, end in _between_breaks(view.data):
        sentence = view.data[start:end]
        if kept := len(sentence.strip()):
            start = end - len(sentence.lstrip())
            spans.append((start, start + kept))
    at = view.char_offsets(offset for span in spans for offset in span)
    return [(at[start], at[end]) for start, end in spans]


def every(data: bytes) -> Iterator[tuple[int, int]]:
    """Each sentence, in bytes. A run-on sentence comes in overlapping pieces."""
    for start, end in _between_breaks(data):
        while end - start > 2 * _REACH:
            yield start, _character_edge(data, start + 2 * _REACH)
            start = _character_edge(data, start + _REACH)
        yield start, end


def around(data: bytes, places: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """Like `every`, but only the sentences in which these places end, so the rest costs nothing."""
    done = 0
    for _, after in places:
        # A place may end with the white space that ends its sentence.
        inside = after - 2
        if inside < done:
            continue
        floor = max(inside - _REACH, 0)
        before = _LAST_BREAK.match(data, floor, inside)
        start = before.end() if before else _character_edge(data, floor)
        if following := _NEXT_BREAK.search(data, inside, inside + _REACH):
            done = end = following.start() + _KEPT_OF_A_BREAK.get(data[following.start()], 0)
        else:
            end = _character_edge(data, inside + _REACH)
            done = end if end == len(data) else inside + _REACH // 2
        yield start, end


def next_sentence(data: bytes, offset: int) -> tuple[int, int] | None:
    """The one after the sentence that ends at `offset`, if only white space parts them."""
    if not (gap := _GAP.match(data, offset)):
        return None
    limit = _character_edge(data, gap.end() + _REACH)
    found = _NEXT_BREAK.search(data, gap.end(), limit)
    end = found.start() + _KEPT_OF_A_BREAK.get(data[found.start()], 0) if found else limit
    return (gap.end(), end) if end > gap.end() else None


def with_neighbours(data: bytes, start: int, end: int) -> tuple[int, int]:
    """A sentence with the ones before and after it, where they are in its paragraph or field."""
    floor = _character_edge(data, max(start - _REACH, 0))
    earlier = [(floor + a, floor + b) for a, b in _between_breaks(data[floor:start])]
    if earlier and _SAME_PARAGRAPH.fullmatch(data, earlier[-1][1], start):
        start = earlier[-1][0]
    later = next_sentence(data, end)
    if later and _SAME_PARAGRAPH.fullmatch(data, end, later[0]):
        end = later[1]
    return start, end


def _between_breaks(data: bytes) -> Iterator[tuple[int, int]]:
    start = 0
    for found in _NEXT_BREAK.finditer(data):
        if (end := found.start() + _KEPT_OF_A_BREAK.get(data[found.start()], 0)) > start:
            yield start, end
        start = found.end()
    if start < len(data):
        yield start, len(data)


def _character_edge(data: bytes, offset: int) -> int:
    """`offset`, moved back so that it cuts no character in two."""
    if offset >= len(data):
        return len(data)
    while data[offset] & 0xC0 == 0x80:
        offset -= 1
    return offset
