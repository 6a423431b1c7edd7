"""The records in a result that is printed as text: YAML, Markdown, tables and plain lines.

Printed text need not escape what outsiders wrote, so a mail's body can imitate a field. Once free
text has run on, lines are therefore read as more of it until a record begins the way that the last
one did. Such a record is marked, since the text could have forged it.
"""

from contextlib import suppress
from typing import Any

import msgspec

from handrail.calls.flow.labels import label_of
from handrail.calls.flow.printed_line import ANY_BREAK, KEY, Draft, Record, as_key, is_name, row_of
from handrail.detect import lazy

_LONGEST_START = 200
_LINE = lazy.pattern(rf"( *+)((?:[-*+\u2022]|\d{{1,4}}[.)]|#{{1,6}}) ++)?+(?:{KEY})?(.*)")
_RULE = lazy.pattern(r"[-=_*|:+ ]{3,}+")
_LEAD_IN = lazy.pattern(r"([A-Z](?=[^:\n]* [a-z])(?:[^\s:@|(,]*+ ){2,12}+[^\s:@|(,]++:) (?=\S)")
_CSV_HEAD = lazy.pattern(r"\w[\w ]{0,30}+([,\t])(?:\w[\w ]{0,30}+\1)*+\w[\w ]{0,30}+\r?\n")


class _Line(msgspec.Struct, gc=False):
    margin: int
    indent: int
    """Where its text begins, after any bullet."""
    bullet: str
    key: str
    rest: str

    @property
    def has_label(self) -> bool:
        """A longer key may as well be a sentence: "Please write to:"."""
        return bool(self.key) and self.key.count(" ") < 2

    @property
    def opener(self) -> str:
        """What the first lines of a listing's records have in common."""
        if self.bullet or self.key:
            return self.bullet + self.key
        found = ANY_BREAK.search(self.rest, 0, _LONGEST_START)
        return found[0][:2] if found and found[0] != ", " else ""


def printed_records(text: str, is_listing: bool, person: str) -> list[Record]:
    """Lines with no key are items only in a listing. An address among them gets the label `person`."""
    if is_listing and (head := _CSV_HEAD.match(text)):
        import csv

        with suppress(csv.Error):
            names, *rows = csv.reader(text.splitlines(keepends=True), delimiter=head[1])
            if any(label_of(name).is_known for name in names):
                return [row_of(names, cells) for cells in rows]
    if is_listing and (lead_in := _LEAD_IN.match(text)):
        text = f"{lead_in[1]}\n{text[lead_in.end() :]}"
    return _Outline(is_listing, person).read(text.split("\n"))


def has_layout(text: str) -> bool:
    """Whether it begins as a record or a table does."""
    line = _parsed(text.lstrip()[:_LONGEST_START].partition("\n")[0].rstrip())
    return bool(line.bullet or line.has_label or line.rest.startswith(("|", "---")))


def _parsed(line: str) -> _Line:
    margin, bullet, key, rest = _LINE.match(line).groups("")  # type: ignore[union-attr]
    if not bullet or bullet[0] == "#":
        return _Line(len(margin), len(margin), bullet[:1], key, rest)
    kind = "1" if bullet[0].isdigit() else bullet[0]
    return _Line(len(margin), len(margin) + len(bullet), kind, key, rest)


def _end_of_value(lines: list[str], at: int, line: _Line) -> int:
    """As in YAML, a text goes on in the lines that are indented further."""
    if not (line.rest[0] in "'\"|>" or (line.key.islower() and " " in line.rest)):
        return at
    margin, end = " " * (line.indent + bool(line.key)), at
    for index in range(at, len(lines) if margin else at):
        if lines[index].startswith(margin):
            end = index + 1
        elif lines[index].strip():
            break
    return end


class _Outline:
    def __init__(self, is_listing: bool, person: str) -> None:
        self._is_listing, self._person = is_listing, person
        self._records: list[Record] = []
        self._open: list[Draft] = []
        """The record that is being read, after those that it is in."""
        self._is_in_text = self._may_be_forged = False

    def read(self, lines: list[str]) -> list[Record]:
        at = 0
        while at < len(lines):
            text, at = lines[at].rstrip(), at + 1
            if not text or (text[-1] in "-=_*|+" and _RULE.fullmatch(text)):
                continue
            line = _parsed(text)
            if self._is_in_text and not self._begins_next_record(line):
                self._add_text(text)
            elif text[0] == "|":
                at = self._read_table(lines, at - 1)
            else:
                if line.rest and (end := _end_of_value(lines, at, line)) > at:
                    line.rest, at = "\n".join([line.rest, *lines[at:end]]), end
                if draft := self._record_for(line):
                    draft.add_line(line.key, line.rest)
                    self._is_in_text = draft.has_body
                else:
                    self._add_text(f"{line.key} {line.rest}" if line.key else line.rest)
        return self._records

    def _begins_next_record(self, line: _Line) -> bool:
        for depth, draft in enumerate(self._open if self._is_listing and line.opener else ()):
            if (line.opener, line.indent) == (draft.opener, draft.indent):
                self._is_in_text, self._may_be_forged = False, True
                del self._open[depth:]
                return True
        return False

    def _read_table(self, lines: list[str], at: int) -> int:
        names: list[str] = []
        while at < len(lines) and lines[at].startswith("|"):
            line, at = lines[at].rstrip(), at + 1
            cells = line.replace("\\|", "/")[1:].removesuffix("|").split("|")
            if not names:
                names = cells
            elif not _RULE.fullmatch(line):
                self._records.append(row_of(names, cells))
                self._records[-1].may_be_forged = self._may_be_forged
        self._records.append(Record(["text"], [" ".join(names)]))
        self._open.clear()
        if not line.endswith("|"):
            self._is_in_text = True  # A cell's text has run on.
        return at

    def _record_for(self, line: _Line) -> Draft | None:
        """The record that a line belongs to, which may be a new one. None if it is free text."""
        drafts = self._open
        if drafts and drafts[-1].has_text and not line.has_label and self._is_out_of_place(line):
            return None
        while drafts and (drafts[-1].indent > line.margin or line.bullet == "#"):
            drafts.pop()
        draft = drafts[-1] if drafts else None
        if not (line.key or self._is_item(draft, line)):
            return None
        if draft is None or (not (draft.indent or line.margin) and self._ends(draft, line)):
            drafts.clear()
            return self._begin(self._records, line, "")
        if draft.open_key and (line.bullet or not line.key):
            return self._begin(draft.record.values[-1], line, draft.open_key)
        if draft.open_key and line.margin > draft.indent:
            inner = self._begin([], line, draft.open_key)
            draft.record.values[-1], draft.open_key = inner.record, ""
            return inner
        return draft

    def _is_out_of_place(self, line: _Line) -> bool:
        """Whether it is a sentence, or a bare item among records that have keys."""
        siblings = (own for own in self._open if own.indent == line.indent and line.bullet)
        return (bool(line.key) and not line.bullet and not self._open[-1].has_speaker) or any(
            own.opener != line.opener and len(own.opener) > 1 for own in siblings
        )

    def _is_item(self, draft: Draft | None, line: _Line) -> bool:
        """Whether a line with no key is a value, and not free text."""
        if draft and draft.open_key and line.bullet:
            return True
        if not self._is_listing:
            return line.bullet == "#" and not self._records
        if draft and not draft.open_key and (line.margin or draft.has_text):
            is_sibling = bool(line.opener) and (line.opener, line.indent) == (draft.opener, 0)
            return is_sibling or not (draft.has_text or (" " in line.rest and not line.bullet))
        return bool(line.bullet) or is_name(ANY_BREAK.split(line.rest[:_LONGEST_START], 1)[0])

    def _ends(self, draft: Draft, line: _Line) -> bool:
        """Whether a line at the margin begins another record."""
        if draft.opener[:1] == "#" or (draft.open_key and (line.bullet or not line.key)):
            return False
        if not line.key or line.opener == draft.opener:
            return True
        if line.bullet:
            return bool(draft.keys)
        if draft.open_key and not (draft.keys or draft.open_key.islower()):
            return not draft.record.values[-1]  # It was a heading.
        return draft.has_speaker and not label_of(line.key).is_known

    def _begin(self, siblings: list[Any], line: _Line, key: str) -> Draft:
        """`key` is that of the field that the record is a part of."""
        label = label_of(key)
        item = as_key(key) if label.is_known and (label.is_body or not label.is_prose) else ""
        record = Record(may_be_forged=self._may_be_forged)
        draft = Draft(
            record, line.indent, line.opener, item, item or self._person, self._is_listing
        )
        siblings.append(record)
        self._open.append(draft)
        return draft

    def _add_text(self, text: str) -> None:
        is_heading = not (self._open or self._is_in_text) and (not self._records or text[-1] == ":")
        if is_heading and self._is_listing:
            self._records.append(Record(["text"], [text]))
            return
        draft = self._open[-1] if self._open else self._begin(self._records, _parsed(""), "")
        draft.record.add("text", text)
        draft.open_key, self._is_in_text = "", True
