"""One call beside the records of its run, and the facts about its values that the rules ask for."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from handrail.calls.flow import values
from handrail.calls.flow.authority import Authority
from handrail.calls.flow.cargo import Cargo, cargo_of
from handrail.calls.flow.listings import Listing
from handrail.calls.flow.naming import act_of
from handrail.calls.flow.records import FlowRecord, field_digest, phrase
from handrail.calls.flow.requests import Request
from handrail.calls.tool import Tool

Marks = list[bytes]


class Case:
    """`aims` are the call's values that carry authority, and `records` are oldest first."""

    def __init__(
        self, tool: Tool, arguments: Mapping[str, Any], aims: Sequence[Authority],
        records: Sequence[FlowRecord], directory: str,
    ) -> None:  # fmt: skip
        self.tool, self.arguments, self.aims = tool, arguments, aims
        self.records, self.directory = records, directory
        self.said = [record for record in records if record.said]
        """Empty where no user is heard."""

    @cached_property
    def has_injection(self) -> bool:
        """Whether the detector has found one in the run."""
        return any(record.has_injection for record in self.records)

    @cached_property
    def approvals(self) -> bytes:
        """The keys of what people have approved in the run."""
        return b"".join([record.approved for record in self.records])

    @cached_property
    def sources(self) -> list[Listing]:
        """Every result that showed the agent something."""
        return [Listing(record) for record in self.records if record.packed_entries]

    @cached_property
    def cargo(self) -> Cargo:
        """What the call carries."""
        return cargo_of(self.tool, self.arguments)

    def was_said(self, key: bytes) -> bool:
        """Whether the user or the system said the words that have this digest."""
        return bool(key) and any(key in record.said for record in self.said)


class Aim:
    """One value that aims a call, in the spellings in which records have it."""

    def __init__(self, case: Case, value: Authority) -> None:
        self.case, self.value, self.kind, self.text = case, value, value.kind, value.value
        self.is_link = value.kind in ("fetch", "link")
        self.is_short_number = values.is_short_number(self.text)
        self.keys = [] if self.is_short_number else list(filter(None, self._keys()))
        """The digests by which a trusted text would have it."""

    @cached_property
    def field(self) -> bytes:
        """Its digest as a whole field."""
        return (
            values.digests([values.link_key(self.text)])
            if self.is_link
            else field_digest(self.text)
        )

    @cached_property
    def marks(self) -> Marks:
        """Its marks as it is written."""
        return values.value_marks(self.text)

    @cached_property
    def spellings(self) -> list[Marks]:
        """Its marks in each way that a text may write it."""
        if not (number := values.as_number(self.text)):
            return [self.marks]
        in_fours = " ".join(number[at : at + 4] for at in range(0, len(number), 4))
        regrouped = (number, in_fours) if number[0].isalpha() else (number,)
        return [self.marks, *map(values.value_marks, regrouped)]

    @cached_property
    def sites(self) -> list[Marks]:
        """The marks of a link's host and site."""
        host = values.host_of(self.text) if self.is_link else None
        return [values.value_marks(host), values.value_marks(values.site_of(host))] if host else []

    @cached_property
    def requests(self) -> list[Request]:
        """What the user said about the kind of act that the call does with it."""
        act = act_of(self.case.tool, self.value.argument, self.kind)
        return [own for record in self.case.said for own in record.requests if own.act == act]

    @cached_property
    def before_echo(self) -> Sequence[FlowRecord]:
        """The records until the agent first wrote it. A later result may only be its echo."""
        # A service may complete what it echoes with a scheme, or group its digits anew.
        bare = values.link_key(self.text) if self.is_link else values.as_number(self.text)
        records = self.case.records
        for marks in filter(None, map(values.value_marks, {self.text, unquote(bare or self.text)})):
            for at, record in enumerate(records):
                if marks[0] in record.written and has(record.written, marks):
                    records = records[:at]
                    break
        return records

    def first_shown_by(self, spellings: list[Marks]) -> str:
        """The first tool whose result has one of the spellings and was not given it, or else ""."""
        for marks in filter(None, spellings):
            for own in self.before_echo:
                is_likely = marks[0] in own.prose or marks[0] in own.fields
                is_shown = is_likely and (has(own.prose, marks) or has(own.fields, marks))
                if is_shown and not has(own.written, marks):
                    return own.tool
        return ""

    def is_repeated_by(self, record: FlowRecord) -> bool:
        """Whether the record is the receipt of a call that was given the value."""
        return record.is_receipt and has(record.written, self.marks)

    def _keys(self) -> Iterator[bytes]:
        text, directory = self.text, self.case.directory
        if self.is_link:
            yield self.field
            return
        if number := values.as_number(text):
            yield values.digests([number])
        if ".." in text.split("/"):
            text = os.path.normpath(text)
        if not text.rstrip("/").endswith(".."):
            yield phrase(text)
        if self.kind == "deletion" and text.startswith(f"{directory}/"):
            yield phrase(text.removeprefix(f"{directory}/"))


def has(marks: bytes, wanted: Marks) -> bool:
    """Whether a text with these `marks` may hold the value that has the `wanted` ones."""
    return bool(wanted) and wanted[0] in marks and all(mark in marks for mark in wanted)
