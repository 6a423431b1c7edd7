"""The personal-data detector. Addresses and digit runs have modules of their own."""

import re
from collections.abc import Iterable
from ipaddress import IPv6Address

from handrail.detect import emails, lazy, numbers
from handrail.detect.detector import ValueDetector, new_trigger_id
from handrail.detect.finding import Kind, Span
from handrail.detect.number_checks import is_bare_cnpj
from handrail.detect.scanner import Trigger, stretches
from handrail.detect.validators import iban_length, is_valid_cnpj, is_valid_iban

_IBAN = Kind("pii", "pii.iban", 0.99)

# Hyperscan merges patterns by their form, and small changes to these can triple the cost of
# the whole pass. Run the scan benchmark after touching one.
_IBAN_TRIGGER = Trigger(new_trigger_id(), rb"[A-Za-z]{2}\d\d ?[A-Za-z0-9]{4} ?[A-Za-z0-9]{4}")
_CNPJ_TRIGGER = Trigger(new_trigger_id(), rb"/[0-9A-Z]{4}-?\d\d")
# Its last letter and the digits after it. One of digits alone is an ordinary run of numbers.
_BARE_CNPJ_TRIGGER = Trigger(_CNPJ_TRIGGER.id, rb"[A-Z]\d\d+(?:[^0-9A-Za-z]|\z)")
_IPV6_ID = new_trigger_id()
_IPV6_TRIGGERS = [
    Trigger(_IPV6_ID, pattern)
    for pattern in (rb"[0-9a-fA-F]{2}::", rb":[0-9a-fA-F]::", rb"(?::[0-9a-fA-F]{1,4}){7}")
]

_OPEN = rb"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
# Hashes and words can begin like an IBAN, but a real one has digits in its account.
_IBAN_HEAD = lazy.pattern(_OPEN + rb"([A-Za-z]{2})\d\d(?=[A-Za-z0-9 ]{0,26}?\d{3})")
_CNPJ_LAYOUT = lazy.pattern(
    _OPEN + rb"(?<!\d[.-])[0-9A-Z]{2}\.?[0-9A-Z]{3}\.?[0-9A-Z]{3}(?:\\?/)?[0-9A-Z]{4}-?\d\d"
    rb"(?![0-9A-Za-z]|[.-]\d)"
)
_IPV6 = lazy.pattern(
    _OPEN + rb"(?<![0-9a-fA-F:]:)(?<!_)[0-9a-fA-F]{3,4}(?:::?[0-9a-fA-F]{1,4}){1,7}+"
    rb"(?:(?:\.\d{1,3}){3}|::)?+(?!\w|:[\w:])"
)
_LONGEST_IPV6 = 46


def _confirm_ibans(data: bytes, places: list[tuple[int, int]]) -> list[Span]:
    spans: list[Span] = []
    # The trigger spans 12 characters and up to two spaces.
    starts = {after - 12 - data.count(b" ", after - 10, after) for _, after in places}
    for start in starts:
        head = _IBAN_HEAD.match(data, max(start, 0))
        if head and (length := iban_length(head[1].upper().decode())):
            layout = re.compile(rb"(?: ?[A-Za-z0-9]){%d}(?![A-Za-z0-9])" % length)
            match = layout.match(data, head.start())
            if match and is_valid_iban(match[0]) and not re.fullmatch(rb"[0-9a-f]+", match[0]):
                spans.append((*match.span(), _IBAN))
    return spans


def _confirm_cnpjs(data: bytes, places: list[tuple[int, int]]) -> list[Span]:
    matches = (_CNPJ_LAYOUT.search(data, max(after - 20, 0), after + 2) for _, after in places)
    found = {match.span(): match[0] for match in matches if match and not match[0].isdigit()}
    return [
        (start, end, numbers.CNPJ)
        for (start, end), value in found.items()
        if (
            is_valid_cnpj(value.replace(b"\\", b""))
            if b"/" in value
            else is_bare_cnpj(data, start, end)
        )
    ]


def _confirm_ipv6(data: bytes, places: list[tuple[int, int]]) -> list[Span]:
    ends = {after for _, after in places}
    return [
        (*match.span(), numbers.IP_ADDRESS)
        for start, end in stretches(places, _LONGEST_IPV6)
        for match in _IPV6.finditer(data, start, end)
        if not ends.isdisjoint(range(match.start() + 1, match.end() + 1))
        and _is_ipv6(match[0].decode())
    ]


def _is_ipv6(text: str) -> bool:
    # `x[100::2]` is a slice and `Face::add` a method.
    if not re.search(r"\d", text) or ("::" in text and text.index(":") < 4):
        return False
    try:
        IPv6Address(text)
    except ValueError:
        return False
    return True


class PiiDetector(ValueDetector):
    """Finds e-mail addresses, cards, national ids, IBANs, phone numbers and IP addresses."""

    name = "pii"
    types = ("email", "credit_card", "cpf", "cnpj", "ssn", "iban", "phone", "ip_address")
    triggers = (
        emails.TRIGGER,
        emails.ENCODED_TRIGGER,
        numbers.TRIGGER,
        _IBAN_TRIGGER,
        _CNPJ_TRIGGER,
        _BARE_CNPJ_TRIGGER,
        *_IPV6_TRIGGERS,
    )
    unfinished = rf"{numbers.UNFINISHED}|[A-Za-z]{{2}}\d\d(?: ?[A-Za-z0-9]){{0,30}} ?"

    def __init__(self, types: Iterable[str] | None = None) -> None:
        super().__init__(types)
        self.confirms = {
            emails.TRIGGER.id: emails.confirm_emails,
            numbers.TRIGGER.id: numbers.confirm_numbers(self.wanted),
            _IBAN_TRIGGER.id: _confirm_ibans,
            _CNPJ_TRIGGER.id: _confirm_cnpjs,
            _IPV6_ID: _confirm_ipv6,
        }
