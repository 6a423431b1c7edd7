"""The fields on one printed line: `Owner: ana@example.com`, or `Budget.xlsx (id: 7, 12 KB)`."""

from functools import lru_cache
from typing import Any

import msgspec

from handrail.calls.flow.labels import label_of
from handrail.detect import lazy

KEY = (
    r"\**+([\w.+-]{1,64}+@[\w.-]++|[^\W\d][\w'-]{0,30}+(?: [\w'&-]{1,20}+){0,3}+)"
    r"\**+(?::\**+(?: ++|$)|=)"
)
_DASH = r" [-|\u2013\u2014\u00b7] "
_BREAK = rf"{_DASH}|\t|[,;] |  ++| [(\[]|[)\]](?:{_DASH}|[ :(,]++|$)"
ANY_BREAK = lazy.pattern(rf"{_BREAK}| (?=\w++=)")
_BREAK_BEFORE_KEY = lazy.pattern(rf"(?:{_BREAK})(?={KEY})| \| | (?=\w++=)")
_KEYED = lazy.pattern(KEY)
_QUOTED = lazy.pattern(r"""'(?:[^'\\]|\\.|'')*+'|"(?:[^"\\]|\\.)*+\"""")
_TAG = lazy.pattern(r"\[[A-Z]++\] ")
FILE_NAME = lazy.pattern(r"(?!.*(?:  |[,:|] ))[^@\t\n]*\.[A-Za-z]\w{0,4}")
_QUOTES = ("'", '"')
_LONGEST_LINE = 4096
_MOST_WORDS_IN_A_NAME = 8
_MOST_WORDS_IN_A_DETAIL = 3


class Record(msgspec.Struct):
    """Like a dict, but a key may come twice. A value is a text, a `Record` or a list of those."""

    names: list[str] = []
    values: list[Any] = []
    may_be_forged: bool = False

    def add(self, name: str, value: Any) -> None:
        """Add a field."""
        self.names.append(name)
        self.values.append(value)


class Draft(msgspec.Struct):
    """A record that is still being read."""

    record: Record
    indent: int
    opener: str
    item_label: str
    """For a value that has no key."""
    address_label: str
    is_in_listing: bool
    keys: dict[str, int] = {}
    """Where each key is in the record."""
    open_key: str = ""
    """The latest key, if its value is on the lines below."""
    has_speaker: bool = False
    """Whether its first key is a name, as in `Ana: ana@example.com` and `bo: See you`."""
    has_link: bool = False
    has_text: bool = False
    has_body: bool = False
    """Whether it has an unescaped text, which may go on in the next lines."""

    def add_line(self, key: str, rest: str) -> None:
        """`rest` is what follows the key, if the line has one."""
        may_be_speaker, self.open_key = self.is_in_listing and not self.record.names, ""
        if key and not rest:
            self.open_key = key
            self.record.add(as_key(key), [])
        elif len(rest) > _LONGEST_LINE or "\n" in rest:
            self._add_field(key or "text", rest, may_be_speaker)
        elif key and not (": " in rest or "=" in rest or " | " in rest):
            self._add_field(key, rest, may_be_speaker)
        elif not key and FILE_NAME.fullmatch(rest := _TAG.sub("", rest, 1)) and "://" not in rest:
            self._add_item(rest)
        else:
            self._add_pieces(key, rest if key else rest.removeprefix("["), may_be_speaker)

    def _add_pieces(self, key: str, line: str, may_be_speaker: bool) -> None:
        at = 0
        while at < len(line):
            if not key and (keyed := _KEYED.match(line, at)):
                key, at = keyed[1], keyed.end()
            label, quoted = label_of(key), _QUOTED.match(line, at)
            may_be_speaker = may_be_speaker and not self.keys
            takes_rest = not quoted and (label.is_body or (may_be_speaker and _is_a_name(key)))
            breaks = ANY_BREAK if label.is_id else _BREAK_BEFORE_KEY
            cut = None if takes_rest else breaks.search(line, quoted.end() if quoted else at)
            piece = line[at : cut.start() if cut else None].strip()
            if key:
                self._add_field(key, piece if "(" in piece else piece.rstrip(")"), may_be_speaker)
            elif piece:
                self._add_item(piece)
            key, at = "", cut.end() if cut else len(line)

    def _add_item(self, text: str) -> None:
        """The first names the record. Others are details, until one reads as a sentence."""
        text, is_first = text.strip("*`'\"([]"), not self.record.names
        is_link = "://" in text
        is_long = not is_first and text.count(" ") >= _MOST_WORDS_IN_A_DETAIL and "@" not in text
        if self.has_text or not is_name(text) or (is_link and self.has_link):
            name, self.has_text = "text", True
        elif is_long and not text[-1].isdigit():
            name, self.has_text = "subject", True
        elif "@" in text:
            name = self.address_label
        else:
            name = self.item_label or ("name" if is_first and not is_link else "")
        self.has_link |= is_link
        self.record.add(name, text)

    def _add_field(self, key: str, text: str, may_be_speaker: bool) -> None:
        record, label, name = self.record, label_of(key), as_key(key)
        if key in self.keys:
            # One of the two is an imitation.
            name = record.names[self.keys[key]] = "text"
        elif may_be_speaker and _is_a_name(key):
            self.has_speaker, self.has_text = True, " " in text
            record.add("author" if self.has_text else "user" if "@" in key else "name", key)
            name = "text" if self.has_text else self.address_label if "@" in text else name
        self.keys[key] = len(record.names)
        record.add(name, _value(name, text))
        if label.is_prose and not label.is_title:
            self.has_text = True
            # YAML, which escapes its texts, is told by its keys in lower case.
            self.has_body |= label.is_body and not (key.islower() or text.startswith(_QUOTES))


def row_of(names: list[str], cells: list[str]) -> Record:
    """A table's row. If it has a cell too many, a text in it was not escaped."""
    if len(cells) != len(names):
        return Record(["text"], [" ".join(cells)])
    values = [_value(name, cell.strip()) for name, cell in zip(names, cells, strict=True)]
    return Record(list(map(as_key, names)), values)


@lru_cache(maxsize=1024)
def as_key(name: str) -> str:
    """A printed label, as an object would spell it."""
    return name if "@" in name else name.strip(" *").replace(" ", "_").replace("-", "_")


def is_name(text: str) -> bool:
    """Whether it is short, and no sentence."""
    is_sentence = text.endswith(":") or (" " in text and text.endswith((".", "!", "?")))
    return text.count(" ") < _MOST_WORDS_IN_A_NAME and not is_sentence


def _is_a_name(key: str) -> bool:
    label = label_of(key)
    return "@" in key or not (label.is_known or "_" in key or (label.is_plural and key.islower()))


def _value(key: str, text: str) -> Any:
    """A field's text without its quotes, or the items that it lists."""
    if text.startswith(_QUOTES):
        return text[1:-1] if text[-1] == text[0] else text
    label = label_of(key)
    if label.is_prose:
        return text
    if text[:1] == "[" and text[-1] == "]":
        text = text[1:-1]
    elif not ("," in text and (label.is_plural or (label.is_person and "@" in text))):
        return text.strip("*`")
    items = [item.strip(" '\"*`") for item in text.split(",")]
    is_list = "@" not in text or all("@" in own for own in items)
    return items if is_list and all(map(is_name, items)) else text
