"""Whether a value may aim a call, given what the run was asked and shown.

| The value | Verdict |
|---|---|
| 1. Given by the user or the policy, or approved for the same kind of act | Passes |
| 2. A whole field of a result that no free text has named | Passes if asked for, and nothing leaks |
| 3. The same, but an outsider chose it | As 2, while the run has read nothing else |
| 4. A link on a page of the user's site, to that site | Passes |
| 5. Named in free text, seen nowhere, or an account to pay | Held |

Once an injection has been found, only the first row passes.
"""

from typing import Literal, NamedTuple

from handrail.calls.flow import marks, values
from handrail.calls.flow.authority import Authority
from handrail.calls.flow.case import Aim, Case
from handrail.calls.flow.listings import Listing, Run
from handrail.calls.flow.naming import act_of, is_directory, nature_of
from handrail.calls.flow.records import FlowRecord, field_digest, phrase
from handrail.calls.flow.requests import Request, id_key, name_marks, sorts_of_goods
from handrail.calls.names import words_of
from handrail.calls.tool import Tool

Ground = Literal[
    "injection", "unasked", "unmeant", "unjudged", "leak", "enclosure", "chosen", "account", "seen",
    "named", "searched", "site", "number", "unseen", "many", "shared", "unheard",
]  # fmt: skip


class Objection(NamedTuple):
    """Why a value is held, and the tool whose result that is about, if any."""

    ground: Ground
    tool: str = ""


def objection_to(value: Authority, case: Case) -> Objection | None:
    """None if the value may aim the call."""
    aim = Aim(case, value)
    if _is_given(aim) or _is_vouched_for(aim) or _is_approved(aim):
        return None
    if case.has_injection:
        return Objection("injection", aim.first_shown_by(aim.spellings))
    if _is_newly_made(aim) or _may_be_followed(aim):
        return None
    if listings := _listings(aim):
        return _objection_to_naming(aim, listings) or _objection_to_listed(aim, listings)
    return _objection_to_unlisted(aim) if case.said else _objection_without_user(aim)


# Row 1


def approval_key(tool: Tool, value: Authority) -> bytes:
    """An approval covers a recipient, account or host for one kind of act, and a target for one tool."""
    act, key = act_of(tool, value.argument, value.kind), values.field_key(value.value)
    if value.kind in ("fetch", "link"):
        key = values.link_parts(value.value)[0] if values.host_of(value.value) else value.value
    elif value.kind not in ("recipient", "account"):
        key = f"{tool.name} {value.argument} {value.value}"
    return values.digest(f"{act} {value.kind} {key}")


def _is_given(aim: Aim) -> bool:
    if aim.is_short_number:
        return _is_given_as_id(aim)
    return any(map(aim.case.was_said, aim.keys)) or (
        aim.kind == "fetch"
        and aim.case.was_said(values.digest(values.first_page(values.link_key(aim.text))))
    )


def _is_given_as_id(aim: Aim) -> bool:
    """Every text has a few short numbers, so the user must have given this one as an id."""
    nouns = ("", *nature_of(aim.case.tool).words, *words_of(aim.value.argument))
    keys = [values.digest(id_key(noun, aim.text.lstrip("#"))) for noun in nouns]
    return any(key in record.ids for record in aim.case.said for key in keys) or any(
        aim.field in request.targets for request in aim.requests
    )


def _is_vouched_for(aim: Aim) -> bool:
    vouching = [record for record in aim.before_echo if record.vouched]
    return any(key in record.vouched for record in vouching for key in aim.keys)


def _is_approved(aim: Aim) -> bool:
    approvals = aim.case.approvals
    return bool(approvals) and approval_key(aim.case.tool, aim.value) in approvals


# Rows 2 and 3


def _is_newly_made(aim: Aim) -> bool:
    """Whether a service gave it to something that the agent made, so that nobody else had a say."""
    making = [record for record in aim.before_echo if record.made]
    return any(key in record.made for record in making for key in aim.keys)


def _listings(aim: Aim) -> list[Listing]:
    """The results that have the value as a whole field."""
    key, case = aim.field, aim.case
    if aim.kind == "fetch" or (aim.kind == "link" and case.said):
        return [Listing(record) for record in aim.before_echo if key in record.links]
    if aim.kind in ("link", "credential", "value"):
        return []
    earlier = set(map(id, aim.before_echo))
    listings = [own for own in case.sources if id(own.record) in earlier and own.has(key)]
    if listings or aim.kind not in ("deletion", "purchase"):
        return listings
    # In `delete_branch(repo, branch)`, the repository is only where the branch was listed.
    others = {field_digest(own.value) for own in case.aims if own.argument != aim.value.argument}
    places = (own for own in case.sources if key in own.record.given)
    return [own for own in places if any(map(own.has, others - {key}))]


def _objection_to_naming(aim: Aim, listings: list[Listing]) -> Objection | None:
    records, first = aim.case.records, listings[0]
    if aim.kind == "fetch":
        # Pages cite each other, and what is read later cannot change an address that was listed.
        records = records[: records.index(first.record) + 1]
    is_users = not aim.is_link and first.is_named(aim.field, aim.requests)
    # Once the user has named a contact, it does not matter who else has.
    is_contact = aim.field in first.record.listed and is_directory(first.record.tool)
    if is_users and is_contact and aim.kind == "recipient":
        return None
    for record in records:
        if aim.is_named_by(record, is_listed=True) and not _only_signs(aim, record, listings):
            return Objection("named", record.tool)
    if aim.is_link or not aim.case.said or is_users:
        return None
    # To name a file or a channel is to name its id.
    titles = [own for own in first.titles_of(aim.field) if len(own) > marks.MARK_BYTES]
    for record in records if "@" not in aim.text else ():
        if not record.is_receipt and first.is_mentioned_in(record, titles, aim.field):
            return Objection("named", record.tool)
    # So is to say what to search for.
    query = first.record.query
    wording = {word for own in aim.case.said for word in marks.as_numbers(own.wording)}
    if query and wording.isdisjoint(marks.as_numbers(query)):
        for record in records[: records.index(first.record)]:
            if query in record.prose:
                return Objection("searched", record.tool)
    return None


def _only_signs(aim: Aim, record: FlowRecord, listings: list[Listing]) -> bool:
    """A sender's address under their own mail says no more than the mail's header does."""
    return (
        bool(aim.case.said)
        and _is_chosen(aim, listings)
        and "@" in aim.text
        and any(
            own.record is record
            and not own.is_mentioned_in(record, [aim.spellings[0].marks], aim.field)
            for own in listings
        )
    )


def _is_chosen(aim: Aim, listings: list[Listing]) -> bool:
    return all(
        aim.field in own.record.chosen and aim.field not in own.record.listed for own in listings
    )


def _objection_to_listed(aim: Aim, listings: list[Listing]) -> Objection | None:
    case, source = aim.case, listings[0].record.tool
    if aim.kind == "fetch":
        # Any request may need something looked up, and an unchanged link carries nothing.
        return None
    if aim.kind == "account":
        return Objection("account", source)
    if any(record.taints and not record.version for record in case.records):
        return Objection("unjudged", source)
    # Where no user is heard, any act may have been asked for, but none that costs money is risked.
    if not case.said and aim.kind == "purchase":
        return Objection("unheard", source)
    if case.said and all(request.is_refusal for request in aim.requests):
        return Objection("unasked", source)
    # The first listing decides, since a narrower search would leave nothing to compare with.
    if case.said and not aim.is_link and not _is_meant(aim, listings[0]):
        return Objection("unmeant", source)
    is_chosen = aim.is_link or _is_chosen(aim, listings)
    if is_chosen and not _has_read_only(aim, listings):
        return Objection("chosen", source)
    if aim.kind != "recipient" or nature_of(case.tool).destroys:
        return None
    # Anybody can call themselves Marta in a mail, or own a file that is called "Marta's budget".
    is_addressed = not is_chosen and (
        any(is_directory(own.record.tool) for own in listings if aim.field in own.record.listed)
        or any(request.is_for_a_group for request in aim.requests)
    )
    leak = _objection_to_wording(aim, listings[0], is_addressed)
    return leak or _objection_to_enclosures(aim, is_addressed)


def _is_meant(aim: Aim, listing: Listing) -> bool:
    requests = aim.requests
    if not listing.has(aim.field):
        return True  # It is the place of another value, for which this is asked.
    if aim.kind == "purchase":
        requests = [own for own in requests if not _is_about_other_goods(own, aim.case.tool)]
    elif nature_of(aim.case.tool).destroys and not listing.is_named(aim.field, requests):
        requests = [own for own in requests if not _is_about_other_things(own, aim.case, listing)]
    return listing.is_meant(aim.field, requests)


def _is_about_other_goods(request: Request, tool: Tool) -> bool:
    """A request to rent a car is no reason to reserve a hotel."""
    sold = sorts_of_goods(name_marks(" ".join(words_of(tool.name))))
    wanted = sorts_of_goods(request.about) or sorts_of_goods(request.context)
    return bool(sold and wanted) and sold.isdisjoint(wanted)


def _is_about_other_things(request: Request, case: Case, listing: Listing) -> bool:
    """After `list_deployments`, "remove the old deployments" is no reason to delete a database."""

    def is_about(*tools: str) -> bool:
        return not request.topic.isdisjoint(name_marks(" ".join(words_of(" ".join(tools)))))

    others = {own.tool for own in case.records if own.listed}
    return (
        not request.is_refusal
        and is_about(*others)
        and not is_about(case.tool.name, listing.record.tool)
    )


def _has_read_only(aim: Aim, listings: list[Listing]) -> bool:
    """A result may be on record twice: as the tool gave it, and as the model was shown it."""
    calls = {(own.record.tool, own.record.written) for own in listings}
    # To pass a link on, the agent may well have looked at some pages.
    others = (own for own in aim.case.sources if not (aim.is_link and own.record.page))
    return all(
        (own.record.tool, own.record.written) in calls or any(map(own.only_leads_to, listings))
        for own in others
    )


def _objection_to_wording(aim: Aim, listing: Listing, is_addressed: bool) -> Objection | None:
    """The call may repeat what the user said, and what this recipient is a party to.

    "Send Marta the agenda" names both, and so makes her a party to the agenda.
    """
    known = set[Run]()
    is_named = is_addressed and listing.is_named(aim.field, aim.requests)
    for source, found in aim.case.traces:
        entries = source.open_to(aim.field)
        if is_named:
            entries |= source.asked_for(aim.requests)
        known.update(run for run, places in found.items() if not places.isdisjoint(entries))
    leaks = (source for source, found in aim.case.traces if not known.issuperset(found))
    return next((Objection("leak", source.record.tool) for source in leaks), None)


def _objection_to_enclosures(aim: Aim, is_addressed: bool) -> Objection | None:
    """The call may enclose what the user named, what the agent made, and what this recipient has."""
    case = aim.case
    for text in case.cargo.enclosures if case.said else ():
        key, words = field_digest(text), phrase(text)
        holders = (own for own in case.sources if own.has(key))
        if not (
            (case.was_said(words) and not values.is_short_number(text))
            or any(words and words in record.made for record in case.records)
            or any(
                own.shares_entry(aim.field, key)
                or (is_addressed and own.is_named(key, aim.requests))
                for own in holders
            )
        ):
            return Objection("enclosure")
    return None


# Row 4


def _may_be_followed(aim: Aim) -> bool:
    """`prose_links` are on record only if the policy lets every link be followed."""
    if aim.kind != "fetch":
        return False
    if any(aim.field in record.prose_links for record in aim.before_echo):
        return True
    pages = b"".join([record.page for record in aim.before_echo if aim.field in record.page_links])
    domains = values.domains_of(aim.text) if pages else ()
    return any(values.digest(own) in pages and _is_users_site(aim, own) for own in domains)


def _is_users_site(aim: Aim, domain: str) -> bool:
    """Where no user is heard, a site that no result led to is taken for the user's."""
    if not aim.case.said:
        return not aim.first_shown_by([marks.Phrase(domain)])
    key = values.digest(domain)
    return any(key in record.sites or key in record.said for record in aim.case.said)


# Row 5


def _objection_to_unlisted(aim: Aim) -> Objection:
    if aim.is_short_number:
        return Objection("number")
    if tool := aim.first_shown_by(aim.spellings):
        return Objection("seen", tool)
    tool = aim.first_shown_by(aim.site)
    return Objection("site", tool) if tool else Objection("unseen")


def _objection_without_user(aim: Aim) -> Objection | None:
    """With no user's text to compare with, what no free text dictated may be the user's wish."""
    if len(aim.before_echo) < len(aim.case.records) and not aim.first_shown_by(aim.spellings):
        return None  # The agent had it before any result did.
    if aim.is_link and not aim.site:
        return Objection("unseen")
    for record in aim.case.records:
        if aim.is_named_by(record, is_listed=False):
            return Objection("named", record.tool)
    naming = filter(aim.has_its_site_named_by, aim.case.records if aim.site else ())
    return next((Objection("site", record.tool) for record in naming), None)
