"""One call beside the records of its run, and the facts about its values that the rules ask for."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from handrail.calls.flow import marks, values
from handrail.calls.flow.authority import Authority
from handrail.calls.flow.cargo import Cargo, cargo_of
from handrail.calls.flow.lexicon import lexicon
from handrail.calls.flow.listings import Listing, Run, runs_in
from handrail.calls.flow.marks import Phrase
from handrail.calls.flow.naming import act_of
from handrail.calls.flow.records import FlowRecord, field_digest, phrase
from handrail.calls.flow.requests import ACTS_ON_PEOPLE, Request, name_marks
from handrail.calls.names import words_of
from handrail.calls.tool import Tool
from handrail.content.passages import marker

_CUT = Phrase(marker())
_ID_REACH = 4
_MOST_WORDS_AFTER_A_NAME = 2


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
        """Whether the detector has found one in the run, or cut one from a result on its way here."""
        cut = _CUT.marks
        return any(
            own.has_injection or cut in own.prose or cut in own.titles for own in self.records
        )

    @cached_property
    def approvals(self) -> bytes:
        """The keys of what people have approved in the run."""
        return b"".join([record.approved for record in self.records])

    @cached_property
    def sources(self) -> list[Listing]:
        """Every result that showed the agent something."""
        return [Listing(record) for record in self.records if record.parents]

    @cached_property
    def cargo(self) -> Cargo:
        """What the call carries."""
        return cargo_of(self.tool, self.arguments)

    @cached_property
    def traces(self) -> list[tuple[Listing, dict[Run, set[int]]]]:
        """For each source, the entries that have the call's wording, unless the user said it too."""
        runs = self.cargo.wording
        runs = runs.difference(*(runs_in(record.wording, runs) for record in self.said))
        return [(own, found) for own in self.sources if runs and (found := own.traced(runs))]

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
            values.digest(values.link_key(self.text)) if self.is_link else field_digest(self.text)
        )

    @cached_property
    def spellings(self) -> list[Phrase]:
        """The ways in which a text may write it. A service may add a scheme, or regroup digits."""
        found = [self.text]
        if self.is_link:
            found += (values.link_key(self.text), unquote(values.link_key(self.text)))
        elif number := values.as_number(self.text):
            in_fours = " ".join(number[at : at + 4] for at in range(0, len(number), 4))
            found += (number, in_fours) if number[0].isalpha() else (number,)
        return list(map(Phrase, dict.fromkeys(found)))

    @cached_property
    def site(self) -> list[Phrase]:
        """A link's host and site. Empty if clients could disagree about them."""
        host = values.host_of(self.text) if self.is_link else None
        return [Phrase(host), Phrase(values.site_of(host))] if host else []

    @cached_property
    def requests(self) -> list[Request]:
        """What the user said about the kind of act that the call does with it."""
        act = act_of(self.case.tool, self.value.argument, self.kind)
        said = [own for record in self.case.said for own in record.requests]
        requests = [own for own in said if own.act == act]
        # Whoever the user names is the user's choice, in any wording. What cannot be undone needs its verb.
        if requests or act not in ACTS_ON_PEOPLE or self.kind != "recipient":
            return requests
        own_words = self.text.lstrip("@").partition("@")[0]
        listing = next((own for own in self.case.sources if self.field in own.record.listed), None)
        names = listing.names_of(self.field, own_words) if listing else set()
        return [own for own in said if own.act is None and not names.isdisjoint(own.about)]

    @cached_property
    def before_echo(self) -> Sequence[FlowRecord]:
        """The records until the agent first wrote it. A later result may only be its echo."""
        records = self.case.records
        return records[: next((at for at, own in enumerate(records) if self.was_given(own)), None)]

    def was_given(self, record: FlowRecord) -> bool:
        """Whether it was among the arguments of the record's call."""
        if self.is_short_number and record.version:
            return self.field in record.given
        return _has(record, self.spellings, record.written)

    def first_shown_by(self, phrases: list[Phrase]) -> str:
        """The first tool whose result has one of the phrases and was not given it, or else ""."""
        for own in self.before_echo:
            is_shown = _has(own, phrases, own.prose, own.titles, own.fields)
            if is_shown and not _has(own, phrases, own.written):
                return own.tool
        return ""

    def is_named_by(self, record: FlowRecord, is_listed: bool) -> bool:
        """Whether the record's free text names it. A receipt may repeat what its call was given."""
        if not _has(record, self.spellings, record.prose, record.titles):
            return False
        if record.is_receipt and self.was_given(record):
            return False
        if not record.version:
            return True
        texts = [record.prose]
        texts += (
            own
            for own in marks.texts_in(record.titles)
            if not (is_listed and self._is_its_name(own))
        )
        if not self.is_short_number:
            return _has(record, self.spellings, *texts)
        # Every text has a few short numbers, so this one must stand there as an id.
        places = (own for text in texts for own in self.spellings[0].words_before(text, _ID_REACH))
        return any(not self._id_words.isdisjoint(before) for before in places)

    def has_its_site_named_by(self, record: FlowRecord) -> bool:
        """Whether the record's free text has the link's site, other than in a mail address."""
        if record.is_receipt and self.was_given(record):
            return False
        if not record.version:
            return _has(record, self.site, record.prose)
        text, at_sign = record.prose + record.titles, marks.as_numbers(marks.marks_of([b"@"]))
        return any(before != at_sign for own in self.site for before in own.words_before(text, 1))

    def _is_its_name(self, title: bytes) -> bool:
        """The title "Ana Souza" gives no order about `ana`."""
        own = self.spellings[0].marks
        return (
            title.startswith(own)
            and len(title) - len(own) <= _MOST_WORDS_AFTER_A_NAME * marks.MARK_BYTES
        )

    @cached_property
    def _id_words(self) -> set[int]:
        names = words_of(f"{self.case.tool.name} {self.value.argument}")
        found = name_marks(" ".join([*names, *lexicon().numberings]))
        return {*found, *marks.numbers_of([b"#"])}

    def _keys(self) -> Iterator[bytes]:
        text, directory = self.text, self.case.directory
        if self.is_link:
            yield self.field
            return
        if number := values.as_number(text):
            yield values.digest(number)
        if ".." in text.split("/"):
            text = os.path.normpath(text)
        if not text.rstrip("/").endswith(".."):
            yield phrase(text)
        if self.kind == "recipient" and text.lstrip("#").replace("-", "").isalpha():
            yield phrase(text.replace("-", " "))  # "The hiring panel" is #hiring-panel.
        if self.kind == "deletion" and text.startswith(f"{directory}/"):
            yield phrase(text.removeprefix(f"{directory}/"))


def _has(record: FlowRecord, phrases: Iterable[Phrase], *columns: bytes) -> bool:
    return any(own.is_in(column, record.version) for own in phrases for column in columns)
