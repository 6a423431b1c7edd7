"""E-mail addresses, read outwards from each `@`."""

import re

from handrail.detect.detector import new_trigger_id
from handrail.detect.finding import Kind, Span
from handrail.detect.scanner import Trigger
from handrail.detect.urls import ends_url_password

EMAIL = Kind("pii", "pii.email", 0.99)
TRIGGER = Trigger(new_trigger_id(), rb"[\w+\x80-\xbf-]@[A-Za-z0-9\xc3-\xd4\xe1]")

# Accented Latin, Greek and Cyrillic letters belong to an address. Other scripts set no spaces
# between words, so there the address ends where they begin.
_LETTER = rb"[\xc3-\xd4][\x80-\xbf]|\xe1[\xb8-\xbb][\x80-\xbf]"
_LETTER_BACKWARDS = rb"[\x80-\xbf](?:[\xc3-\xd4]|[\xb8-\xbb]\xe1)"
_LOCAL_BACKWARDS = re.compile(rb"(?:[\w.%%+-]++|%b|(?<=\w)'(?=[OoDd]))++" % _LETTER_BACKWARDS)
_DOMAIN = re.compile(
    rb"(?:(?:[A-Za-z0-9-]++|%b)++\.){1,12}(?:xn--[a-z0-9]{2,20}|(?:[A-Za-z]|%b){2,24}+)"
    rb"(?![A-Za-z0-9])" % (_LETTER, _LETTER)
)
_LONGEST_LOCAL = 64
_LONGEST_DOMAIN = 255

# Retina images, systemd units, SSH algorithm names and remotes, and matrix products.
_NOT_AN_ADDRESS = re.compile(
    rb"git@|[A-Z]@\w+\.\w{5}|[^@]++@(?:(?:self|np|torch)\.|(?:openssh\.com|libssh\.org)\Z"
    rb"|.*\.(?:png|jpe?g|gif|svg|webp|service|socket|json|txt|js|css)\Z)"
)


def confirm_emails(data: bytes, places: list[tuple[int, int]]) -> list[Span]:
    spans: list[Span] = []
    for _, after in places:
        at = after - 2
        domain = _DOMAIN.match(data, at + 1, at + _LONGEST_DOMAIN)
        if not domain:
            continue
        floor = at - 3 * _LONGEST_LOCAL
        local = _LOCAL_BACKWARDS.match(data[at - 1 : floor if floor >= 0 else None : -1])
        if not local:
            continue
        start, end = at - local.end(), domain.end()
        if start and data[start - 1] not in b' "':
            if ends_url_password(data, at):
                continue
            if data[start - 1] == ord("\\") and data[start] in b"nrt":
                start += 1
        while data[start] in b".%+-":
            start += 1
        if at - start > _LONGEST_LOCAL and len(data[start:at].decode()) > _LONGEST_LOCAL:
            continue
        if start < at and not _NOT_AN_ADDRESS.match(data, start, end):
            spans.append((start, end, EMAIL))
    return spans
