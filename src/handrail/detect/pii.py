"""The personal-data detector. Addresses and digit runs have modules of their own."""

import re
from collections.abc import Iterable
from ipaddress import IPv6Address

from handrail.detect import emails, numbers
from handrail.detect.detector import ValueDetector, new_trigger_id
from handrail.detect.finding import Kind, Span
from handrail.detect.labels import Label, is_mentioned
from handrail.detect.number_checks import may_be_tax_id
from handrail.detect.scanner import Trigger
from handrail.detect.validators import iban_length, is_valid_cnpj, is_valid_iban

_IBAN = Kind("pii", "pii.iban", 0.99)
_CNPJ = Kind("pii", "pii.cnpj", 0.98)

_IBAN_TRIGGER = Trigger(
    new_trigger_id(),
    rb"(?:^|[^A-Za-z0-9]|\\[nrt])[A-Za-z]{2}\d\d ?[A-Za-z0-9]{4} ?[A-Za-z0-9]{4} ?[A-Za-z0-9]{3}",
)
_CNPJ_TRIGGER = Trigger(
    new_trigger_id(), rb"[0-9A-Z]{3}(?:[0-9A-Z]{9}|\\?/[0-9A-Z]{4}-?)\d\d(?:[^0-9A-Za-z]|\z)"
)
_IPV6_TRIGGER = Trigger(
    new_trigger_id(), rb"[0-9a-fA-F]{2}::|[0-9a-fA-F]:[0-9a-fA-F]{1,4}::|(?::[0-9a-fA-F]{1,4}){7}"
)

_OPEN = rb"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_IBAN_HEAD = re.compile(_OPEN + rb"([A-Za-z]{2})\d\d")
_CNPJ_LAYOUT = re.compile(
    _OPEN + rb"(?<!\d[.-])[0-9A-Z]{2}\.?[0-9A-Z]{3}\.?[0-9A-Z]{3}(?:\\?/)?[0-9A-Z]{4}-?\d\d"
    rb"(?![0-9A-Za-z]|[.-]\d)"
)
_TIMESTAMP_OR_HEX = re.compile(rb"(?:19|20)\d\d[01]\d[0-3]\d[0-2]\d{5}|\d*+[A-F][0-9A-F]*|.*0{6}.*")
_IPV6 = re.compile(
    _OPEN + rb"(?<![0-9a-fA-F:]:)(?<!_)[0-9a-fA-F]{3,4}(?:::?[0-9a-fA-F]{1,4}){1,7}+"
    rb"(?:(?:\.\d{1,3}){3}|::)?+(?!\w|:[\w:])"
)
_LONGEST_IPV6 = 46


def _confirm_ibans(data: bytes, places: list[tuple[int, int]]) -> list[Span]:
    spans: set[Span] = set()
    for _, after in places:
        for head in _IBAN_HEAD.finditer(data, max(after - 18, 0), after - 11):
            # Hashes and words can begin like an IBAN, but a real one has digits in its account.
            country = head[1].upper().decode()
            if not re.search(rb"\d{4}", data[head.end() : head.end() + 30]):
                continue
            if not (length := iban_length(country)):
                continue
            layout = re.compile(rb"(?: ?[A-Za-z0-9]){%d}(?![A-Za-z0-9])" % length)
            match = layout.match(data, head.start())
            if match and is_valid_iban(match[0]) and not re.fullmatch(rb"[0-9a-f]+", match[0]):
                spans.add((*match.span(), _IBAN))
    return list(spans)


def _confirm_cnpjs(data: bytes, places: list[tuple[int, int]]) -> list[Span]:
    spans: list[Span] = []
    for _, after in places:
        match = _CNPJ_LAYOUT.search(data, max(after - 20, 0), after + 1)
        if not match or not is_valid_cnpj(match[0].replace(b"\\", b"")):
            continue
        start = match.start()
        if (
            b"/" in match[0]
            or is_mentioned(Label.TAX_ID, data, start)
            or (may_be_tax_id(data, *match.span()) and not _TIMESTAMP_OR_HEX.fullmatch(match[0]))
        ):
            spans.append((start, match.end(), _CNPJ))
    return spans


def _confirm_ipv6(data: bytes, places: list[tuple[int, int]]) -> list[Span]:
    spans: list[Span] = []
    done = 0
    for _, after in places:
        if after <= done:
            continue
        for match in _IPV6.finditer(data, max(after - _LONGEST_IPV6, done), after + _LONGEST_IPV6):
            if match.start() < after <= match.end():
                done = match.end()
                if _is_ipv6(match[0].decode()):
                    spans.append((*match.span(), numbers.IP_ADDRESS))
    return spans


def _is_ipv6(text: str) -> bool:
    try:
        IPv6Address(text)
    except ValueError:
        return False
    # `x[100::2]` is a slice and `Face::add` a method; addresses have four digits up front.
    return len(text.partition(":")[0]) == 4 or "::" not in text if re.search(r"\d", text) else False


class PiiDetector(ValueDetector):
    """E-mail addresses, cards, national ids, IBANs, phone numbers and IP addresses."""

    name = "pii"
    types = ("email", "credit_card", "cpf", "cnpj", "ssn", "iban", "phone", "ip_address")
    triggers = (emails.TRIGGER, numbers.TRIGGER, _IBAN_TRIGGER, _CNPJ_TRIGGER, _IPV6_TRIGGER)
    unfinished = rf"{numbers.UNFINISHED}|[A-Za-z]{{2}}\d\d(?: ?[A-Za-z0-9]){{0,30}} ?"

    def __init__(self, types: Iterable[str] | None = None) -> None:
        super().__init__(types)
        self.confirms = {
            emails.TRIGGER.id: emails.confirm_emails,
            numbers.TRIGGER.id: numbers.confirm_numbers(self.wanted),
            _IBAN_TRIGGER.id: _confirm_ibans,
            _CNPJ_TRIGGER.id: _confirm_cnpjs,
            _IPV6_TRIGGER.id: _confirm_ipv6,
        }
