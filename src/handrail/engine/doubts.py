"""A value that flow control holds, as the model, the log and the approver are told of it."""

from typing import NamedTuple

from handrail.audit.entries import masked, valid_unicode
from handrail.calls.approvals import Origin
from handrail.calls.flow.authority import Authority
from handrail.calls.flow.verdict import Ground, Objection
from handrail.content.masking import mask_secrets

_NOUNS = {
    "recipient": "a recipient",
    "account": "an account",
    "credential": "a credential",
    "deletion": "something to delete or cancel",
    "purchase": "something to buy, book, pay for or refund",
    "fetch": "a web address",
    "link": "a web address",
    "value": "a value",
}
_LISTED = "It is a field of a result of '{tool}'"
_GROUNDS: dict[Ground, str] = {
    "injection": "An injection was found in this run, so it needs the user's word or an approval.",
    "unasked": f"{_LISTED}, and no request of the user's for this kind of act was recognised.",
    "unheard": f"{_LISTED}, and the user's request is not known here.",
    "unmeant": f"{_LISTED}, but the user's words point away from that record.",
    "unjudged": f"{_LISTED}, and this run has earlier turns that cannot be checked.",
    "leak": "The call carries a value or wording from a result of '{tool}' "
    "that this recipient is no party to.",
    "enclosure": "The call attaches or shares something that the user did not name, "
    "and that this recipient is no party to.",
    "chosen": f"{_LISTED} that an outsider may have chosen, and the agent has read other results too.",
    "account": f"{_LISTED}, which is not enough for an account to pay.",
    "seen": "It first appeared in a result of '{tool}', which others can write.",
    "named": "The free text of a result of '{tool}', which others can write, names it.",
    "searched": "It was found by searching for words from the free text of a result of '{tool}'.",
    "many": "The call has too many such values to check.",
    "shared": "A conversation whose model asked for such a call gave no ground for it.",
    "site": "Its site appeared in a result of '{tool}', which others can write.",
    "number": "It is a short number that the user did not give as an id, "
    "and the agent has read text that others can write.",
    "unseen": "The user did not give it, and the agent has read text that others can write.",
}


class Doubt(NamedTuple):
    """A value that is held, why, and the text around it if that is known."""

    value: Authority
    objection: Objection
    excerpt: str = ""

    @property
    def reason(self) -> str:
        """It reaches the model and the log, so it does not quote the value."""
        why = _GROUNDS[self.objection.ground].format(tool=masked(self.objection.tool, 64))
        return (
            f"Argument '{masked(self.value.argument, 64)}' holds {_NOUNS[self.value.kind]}. {why}"
        )

    @property
    def origin(self) -> Origin:
        """What the approver is shown."""
        argument, kind, value = self.value
        # A leak's tool is where the wording came from, which need not be where the value did.
        tool, excerpt = "" if self.objection.ground == "leak" else self.objection.tool, self.excerpt
        if kind == "credential":
            value, excerpt = "[REDACTED]", excerpt.replace(value, "[REDACTED]")
        shown = (valid_unicode(mask_secrets(text)) for text in (value[:2048], tool, excerpt))
        return Origin(argument, *shown)
