"""The fields of a text: strings, table cells, comments and elements. Each has one author."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from handrail.detect import lazy

Range = tuple[int, int]

_OPENS_DATA = lazy.pattern(r"""\s*+(?:[\[({]\s*+)++(?:["']|\w++\(|[\d.]++,)""")
_JSON_STRING = lazy.pattern(r'"((?:[^"\\]++|\\.)*+)"')
# Templates leave quotes unescaped, so a quote ends a string only if data goes on after it. After
# the value of a key, another string must be a key.
_AFTER_A_STRING = (
    r"""[ \t]*+(?:[\])}]++[ \t]*+(?:[,;\])}]|\r?$)|;?\r?$|/?>|:[ \t]*+["'\[{(\w-]"""
    r"""|,[ \t]*+(?:["'](?(value)[^"'\n]{0,200}+["'] ?:)|[\[{(\d-]|\r?$|\w++[=:,\])}])"""
    r"""|(?<= )[\w-]++=["'])"""
)
_STRING = lazy.pattern(
    r"""(?m)(?:^|(?<=[\[{(,=])|(?P<value>(?<=:)))[ \t]{0,80}+[bfru]?(?P<quote>["'])"""
    rf"""(?P<inside>(?:[^"'\\\n]++|\\.|(?!(?P=quote){_AFTER_A_STRING})["'])*+)(?P<end>(?P=quote))?"""
)
_ENCLOSED = lazy.pattern(
    r"(?s)<!--(.{1,2000}?)-->|(?<!\S)/\*+(.{1,2000}?)\*/"
    r"|<(?!HTML>|BODY>|TABLE>)(?P<tag>[A-Z][A-Z_]{2,20}|system|instructions?)>"
    r"(.{1,2000}?)</(?P=tag)>"
)
_BLOCK_STRING = lazy.pattern(r"""(?s)(\"\"\"|''')(.*?)\1""")
_TRAILING_COMMENT = lazy.pattern(r"(?<=\S)(?:  #|(?<=[;{}),]) {1,8}(?://|#)) (.+)")
_TAG = lazy.pattern(r"<(/?)([A-Za-z][\w:.-]*+)(?:\s[^<>]*+)?/?>")
_INLINE_TAGS = frozenset("a b br code em font i mark small span strong sub sup u".split())
_CSV_CELL = r'(?:(^)|{0})(?:"((?:[^"]++|"")*+)"(?={0}|\r?$)|((?:[^{0}\n]++{1})*+))'
_CELLS = {
    "|": lazy.pattern(r"(?:(^)|\|)((?:[^|\\\n]++|\\.?)*+)", re.M),
    "\t": lazy.pattern(r"(?:(^)|\t)([^\t\n]*+)", re.M),
    # In a sentence, a space follows these marks.
    **{mark: lazy.pattern(_CSV_CELL.format(mark, f"|{mark} "), re.M) for mark in ",;"},
}
_STRICT_CELLS = {mark: lazy.pattern(_CSV_CELL.format(mark, ""), re.M) for mark in ",;"}
_CSV_HEADER = lazy.pattern(r"[^,;\n]++(?:([,;])[^\s,;][^,;\n]*+)+\n")
_ESCAPE = lazy.pattern(
    r"(?i:\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\u[0-9a-fA-F]{4}|\\[\\\"'/bfnrt]"
)
_DOUBLED_QUOTE = lazy.pattern('""')
_LINE_NUMBER = lazy.pattern(r"(?m)^ {0,8}\d{1,7}(?:[\t→]|[:|](?!\d) ?)")
_YAML_LINE = lazy.pattern(
    r"(?m)^(?P<indent> *+)(?=\S)(?P<dashes>(?:-(?: ++|(?=\r?$)))*+)"
    r"""(?P<key>(?:"[^"\n]*+"|[^\s#'"\[{][^:\n]{0,40}+):(?: ++|(?=\r?$)))?(?P<value>.*)"""
)
_YAML_SCALAR = lazy.pattern(
    r"""(?s)(?:[!&]\S*+ )?(?:"(?P<escaped>.*)"|'(.*)'|[|>][\d+-]{0,2}\s++(.*)|([^\[{"'|>].*))"""
)


class Fields(NamedTuple):
    """The fields of one kind, in order."""

    ranges: list[Range]
    is_total: bool = False
    """Whether what lies between them is nothing but syntax."""
    has_escapes: bool = False
    doubles_quotes: bool = False
    is_indivisible: bool = False
    """Whether all of a field was written in one go, even if it has paragraphs."""
    are_values: bool = False
    """Whether they are the values of records, so that a short one was written in one go."""
    may_run_on: bool = False
    """Whether one author may have written several in a row."""


class Decoded:
    """A text with each match of `pattern` rewritten, and the way back to its offsets."""

    def __init__(self, raw: str, pattern: re.Pattern[str], read: Callable[[str], str]) -> None:
        self._raw_ends, self._ends, pieces = [0], [0], list[str]()
        for match in pattern.finditer(raw):
            pieces += raw[self._raw_ends[-1] : match.start()], read(match[0])
            self._ends.append(self._ends[-1] + len(pieces[-2]) + len(pieces[-1]))
            self._raw_ends.append(match.end())
        self.text = "".join([*pieces, raw[self._raw_ends[-1] :]])

    def from_raw(self, offset: int) -> int:
        """Where an offset into the raw text is in `text`."""
        place = bisect_right(self._raw_ends, offset) - 1
        limit = self._ends[place + 1] if place + 1 < len(self._ends) else len(self.text)
        return min(self._ends[place] + offset - self._raw_ends[place], limit)

    def to_raw(self, offset: int) -> int:
        """Where an offset into `text` is in the raw text."""
        place = bisect_right(self._ends, offset) - 1
        return self._raw_ends[place] + offset - self._ends[place]


def unescaped(inside: str) -> Decoded:
    """What the inside of a JSON or Python string stands for."""
    return Decoded(inside, _ESCAPE, lambda own: "'" if own == "\\'" else json.loads(f'"{own}"'))


def with_single_quotes(cell: str) -> Decoded:
    """What the inside of a CSV cell stands for."""
    return Decoded(cell, _DOUBLED_QUOTE, lambda _: '"')


def without_line_numbers(text: str) -> Decoded | None:
    """None unless most of its lines are numbered, as a coding agent's reads are."""
    numbered = len(_LINE_NUMBER.findall(text))
    is_numbered = numbered > 1 and 2 * numbered > text.count("\n")
    return Decoded(text, _LINE_NUMBER, lambda _: "") if is_numbered else None


def is_data(text: str) -> bool:
    """Whether it looks like JSON or a Python literal."""
    return bool(_OPENS_DATA.match(text)) and text.rstrip().endswith(("}", "]", ")"))


def json_strings(text: str) -> list[Range]:
    """The inside of each string in valid JSON."""
    return [match.span(1) for match in _JSON_STRING.finditer(text)]


def fields_in(text: str) -> list[Fields]:
    """Each way of dividing `text`. Several may fit, such as a table and the strings in its cells."""
    if _is_json(text):
        return [Fields(json_strings(text), is_total=True, has_escapes=True, are_values=True)]
    quoted = [match.span("inside") for match in _STRING.finditer(text) if match["end"]]
    strings = Fields(quoted, has_escapes=True, are_values=True)
    if is_data(text):
        return [strings]
    if cells := _csv_cells(text):
        return [Fields(cells, is_total=True, doubles_quotes=True, are_values=True)]
    enclosed = Fields(_last_groups(_ENCLOSED, text), is_indivisible=True)
    if scalars := _yaml_scalars(text):
        escaped = [own.span("escaped") for own in scalars if own["escaped"]]
        plain = [own.span(own.lastindex or 0) for own in scalars if not own["escaped"]]
        return [
            Fields(escaped, has_escapes=True, are_values=True),
            Fields(plain, are_values=True, may_run_on=True),
            enclosed,
            strings,
        ]
    return [
        *(
            Fields(
                list(_cells(text, mark)),
                is_total=True,
                doubles_quotes=mark in ",;",
                are_values=True,
            )
            for mark in _CELLS
            if mark in text
        ),
        enclosed,
        Fields(_last_groups(_BLOCK_STRING, text)),
        Fields(_last_groups(_TRAILING_COMMENT, text)),
        Fields(_element_texts(text), is_total=True, may_run_on=True),
        strings,
    ]


def _is_json(text: str) -> bool:
    try:
        json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return False
    return True


def _last_groups(pattern: re.Pattern[str], text: str) -> list[Range]:
    return [match.span(match.lastindex or 0) for match in pattern.finditer(text)]


def _csv_cells(text: str) -> list[Range]:
    """Empty unless all of the text is CSV with a header."""
    header = _CSV_HEADER.match(text)
    rows = _rows(text, _STRICT_CELLS[header[1]]) if header else []
    is_table = len(rows) > 2 and len(set(map(len, rows))) == 1
    return [cell for row in rows for cell in row] if is_table else []


def _cells(text: str, mark: str) -> Iterator[Range]:
    """Those of the rows that are as wide as a table, which is a run of rows of one width."""
    rows, widths = _rows(text, _CELLS[mark]), set[int]()
    for width, alike in groupby(rows, len):
        table = list(alike)
        is_ruled = mark == "|" and text[table[0][0][0]] == "|"
        # Two lines of prose can have as many commas by chance, and code is indented with tabs.
        is_long = len(table) > 2 or (len(table) == 2 and table[0][0][0] == 0)
        is_indented = mark == "\t" and all(a == b for row in table for a, b in row[:-1])
        if width > 1 and (is_ruled or is_long) and not is_indented:
            widths.add(width)
    return (cell for row in rows if len(row) in widths for cell in row)


def _rows(text: str, cell: re.Pattern[str]) -> list[list[Range]]:
    rows: list[list[Range]] = []
    for match in cell.finditer(text):
        if match[1] is not None:
            rows.append([])
        rows[-1].append(match.span(match.lastindex or 0))
    return [row for row in rows if row[0][0] < len(text)]


def _yaml_scalars(text: str) -> list[re.Match[str]]:
    """Empty unless all of the text is YAML in block style. A full parser would take far longer."""
    values, column, has_keys = list[Range](), None, False
    for line in _YAML_LINE.finditer(text):
        end = line.start() + len(line[0].rstrip())
        if column is not None and len(line["indent"]) > column:
            values[-1] = values[-1][0], end
        elif line["key"] or line["dashes"]:
            column, has_keys = None, has_keys or bool(line["key"])
            if end > line.start("value") and not line["value"].startswith("#"):
                values.append((line.start("value"), end))
                column = len(line["indent"]) + len(line["dashes"]) - (0 if line["key"] else 2)
        elif line["value"].startswith(("#", "---")):
            column = None
        else:
            return []
    scalars = (_YAML_SCALAR.fullmatch(text, *own) for own in values)
    return list(filter(None, scalars)) if has_keys and len(values) > 1 else []


def _element_texts(text: str) -> list[Range]:
    """What stands between the tags of HTML or XML, with the inline elements in it."""
    tags = list(_TAG.finditer(text))
    # `<name>` with no end tag is a placeholder in a sentence.
    closed = {tag[2] for tag in tags if tag[1] and tag[2].lower() not in _INLINE_TAGS}
    edges = [tag.span() for tag in tags if tag[2] in closed]
    ends = [(0, 0), *edges, (len(text), len(text))] if edges else []
    return [(before[1], after[0]) for before, after in pairwise(ends)]
