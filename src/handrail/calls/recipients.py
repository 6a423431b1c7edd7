"""The separate addresses in a recipient argument."""

from itertools import pairwise

from handrail.detect import lazy

USUAL_RECIPIENTS = ("to", "cc", "bcc", "recipient", "recipients")
# Mailers disagree about a name or comment that holds an @, so that is kept as an address.
_NAME_OR_COMMENT = lazy.pattern(r'"[^"@]*+"\s*+(?=<)|\([^()@]*+\)')
_SEPARATOR = lazy.pattern(r"[,;\r\n]")
_WORD = lazy.pattern(r'[^\s<>():"]+')
_LOCAL_MAILBOX = lazy.pattern(r"<([^<>@]++)>")


def addresses_in(text: str) -> list[str]:
    """Everything that a mailer might deliver to, without display names. Never empty."""
    found = []
    for entry in _SEPARATOR.split(_NAME_OR_COMMENT.sub("", text)):
        joined = "@".join(piece.strip() for piece in entry.split("@"))
        if "@" in joined:
            found += _LOCAL_MAILBOX.findall(joined)
            found += [
                f"{user}@{domain.lower().rstrip('.') if user else domain}"
                for word in _WORD.findall(joined)
                for user, domain in pairwise(word.split("@"))
            ]
        elif joined:
            found.append(joined)
    return found or [text]
