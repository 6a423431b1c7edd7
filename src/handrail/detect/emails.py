"""E-mail addresses, read outwards from each `@`, or the `%40` that stands for it in a URL."""

from functools import lru_cache

from handrail.detect import lazy
from handrail.detect.detector import new_trigger_id
from handrail.detect.finding import Kind, Span
from handrail.detect.scanner import Trigger
from handrail.detect.urls import ends_url_password

EMAIL = Kind("pii", "pii.email", 0.99)
TRIGGER = Trigger(new_trigger_id(), rb"[\w+\x80-\xbf-]@[A-Za-z0-9\xc3-\xd4\xe1]")
# Joined to the pattern above, this makes the whole Hyperscan pass twice as slow.
ENCODED_TRIGGER = Trigger(TRIGGER.id, rb"\w%40[A-Za-z0-9]")

# Accented Latin, Greek and Cyrillic letters belong to an address. Other scripts set no spaces
# between words, so there the address ends where they begin.
_LETTER = rb"[\xc3-\xd4][\x80-\xbf]|\xe1[\xb8-\xbb][\x80-\xbf]"
_LETTER_BACKWARDS = rb"[\x80-\xbf](?:[\xc3-\xd4]|[\xb8-\xbb]\xe1)"
# The apostrophe of O'Brien may be quoted for SQL or a shell.
_LOCAL_BACKWARDS = lazy.pattern(
    rb"(?:[\w.%%+-]++|%b|(?<=\w)'['\\]{0,24}+(?=[OoDd]))++" % _LETTER_BACKWARDS
)
_DOMAIN_RUN = lazy.pattern(rb"[A-Za-z0-9.\x80-\xff-]{1,255}")
_DOMAIN = lazy.pattern(
    rb"(?:(?:[A-Za-z0-9-]++|%b)++\.){1,12}(?:xn--[a-z0-9]{2,20}|(?:[A-Za-z]|%b){2,24}+)"
    rb"(?![A-Za-z0-9])" % (_LETTER, _LETTER)
)
# Matrix products, SSH algorithm names, retina images, systemd units and package versions.
_NOT_A_DOMAIN = lazy.pattern(
    rb"(?:self|np|torch)\..*|openssh\.com|libssh\.org"
    rb"|.*\.(?:png|jpe?g|gif|svg|webp|service|socket|json|txt|js|css|UTF)"
    rb"|v?\d+\.\d+\.\d+(?:-.*|\.[A-Za-z]+)"
)
# A sentence that follows with no space: `example.com.Then`. Most two-letter words are countries.
_NEXT_SENTENCE = lazy.pattern(
    rb"(.+\.(?:com|org|net|edu|gov|info|dev|[a-z]{2}))"
    rb"\.(?!(?:Com|Org|Net|Edu|Gov)\Z)(?:[A-Z][a-z]{2,}|I[ft]|[WH]e|O[nr]|A[ns]|[ST]o)"
)
_CLOSING_EMPHASIS = lazy.pattern(rb"[.,!?]?(_{1,3})")
_REMOTE_OR_PRODUCT = lazy.pattern(rb"git@|[A-Z]@\w+\.\w{5}")
_LONGEST_LOCAL = 64
_AT, _UNDERSCORE = b"@_"


def confirm_emails(data: bytes, places: list[tuple[int, int]]) -> list[Span]:
    spans: list[Span] = []
    for _, after in places:
        domain = after - 1
        at = domain - (1 if data[domain - 1] == _AT else len("%40"))
        length = _domain_length(_DOMAIN_RUN.match(data, domain)[0])  # type: ignore[index]
        floor = at - 3 * _LONGEST_LOCAL
        local = length and _LOCAL_BACKWARDS.match(data[at - 1 : floor if floor >= 0 else None : -1])
        if not local:
            continue
        start = at - local.end()
        if start and data[start - 1] not in b' "':
            if ends_url_password(data, at):
                continue
            if data[start - 1] == ord("\\") and data[start] in b"nrt":
                start += 1
        while data[start] in b".%+-":
            start += 1
        if data[start] == _UNDERSCORE and (
            closing := _CLOSING_EMPHASIS.match(data, domain + length)
        ):
            # Markdown's emphasis. Unpaired, an underscore is part of the address.
            start += len(closing[1]) if data.startswith(closing[1], start, at - 1) else 0
        if 3 < at - start <= _LONGEST_LOCAL or _is_odd_sized_local(data, start, at):
            spans.append((start, domain + length, EMAIL))
    return spans


@lru_cache(maxsize=4096)
def _domain_length(run: bytes) -> int:
    domain = _DOMAIN.match(run)
    if not domain or _NOT_A_DOMAIN.fullmatch(domain[0]):
        return 0
    run_on = _NEXT_SENTENCE.fullmatch(domain[0])
    return run_on.end(1) if run_on else domain.end()


def _is_odd_sized_local(data: bytes, start: int, at: int) -> bool:
    return 0 < len(data[start:at].decode()) <= _LONGEST_LOCAL and not _REMOTE_OR_PRODUCT.match(
        data, start
    )
