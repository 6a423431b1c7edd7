"""What the name of a result's field says that it holds."""

from functools import lru_cache
from typing import NamedTuple

from handrail.calls.names import word_set, words_of

# The last words of labels, in the singular.
_BODIES = word_set("body content text message comment html markdown stdout stderr output review")
_PROSE = _BODIES | word_set(
    "subject title description note summary snippet preview memo topic purpose bio caption"
)
_TITLES = word_set("name title subject summary filename displayname realname path event file")
_IDS = word_set("id uid uuid number ts iid")
_PEOPLE = word_set(
    "email mail address addresse phone mobile telephone number id jid participant attendee member "
    "guest invitee reviewer contact owner assignee user username login handle value result item "
    "emailaddress people with collaborator manager"
)
_OTHERS = word_set("url link href channel location date time start end status size type")
AUTHORS = word_set(
    "from sender author requester reporter creator submitter commenter organizer organiser to cc "
    "bcc recipient"
)
_USERS = word_set("user username login customer")


class Label(NamedTuple):
    """A field with no name may hold an id or a person."""

    is_prose: bool
    is_body: bool
    """Prose that may run to many lines, and that is printed last."""
    is_title: bool
    is_id: bool
    is_person: bool
    is_plural: bool
    is_place: bool
    is_known: bool
    """If not, the label may be somebody's name."""


@lru_cache(maxsize=4096)
def label_of(name: str) -> Label:
    """What a field of this name holds."""
    last = "".join(words_of(name)[-1:])
    one = last if last in ("address", "ts", "status") else last.removesuffix("s")
    is_person = not name or one in _PEOPLE or one in AUTHORS
    is_prose, is_title, is_id = one in _PROSE, one in _TITLES, not name or one in _IDS
    is_known = is_prose or is_title or is_id or is_person or one in _OTHERS
    return Label(
        is_prose, one in _BODIES, is_title, is_id, is_person, one != last, one == "location", is_known
    )  # fmt: skip


def _is_written(label: Label) -> bool:
    return label.is_body or (label.is_prose and label.is_title)


def labels_of(keys: tuple[str, ...]) -> tuple[tuple[Label, bool], ...]:
    """Each key's label, and whether it says who wrote the record, or to whom.

    Beside a text or a subject, a user is its author.
    """
    labels = list(map(label_of, keys))
    wanted = AUTHORS | _USERS if any(map(_is_written, labels)) else AUTHORS
    named = ({word.removesuffix("s") for word in words_of(key)} for key in keys)
    return tuple(zip(labels, (not wanted.isdisjoint(own) for own in named), strict=True))
