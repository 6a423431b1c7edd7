"""The ways in which people write one address or number."""

import re
from collections.abc import Callable

_SEPARATORS = " -./()+\u00a0".encode()
# No country code begins another, so its first digits say how long it is.
_COUNTRY_CODE = re.compile(rb"[17]|2[07]|3[0-469]|4[013-9]|5[1-8]|6[0-6]|8[1246]|9[0-58]|\d{3}")
_SHORTEST_BARE_NUMBER = 9
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


def _ungrouped(value: str) -> bytes:
    return value.encode("utf-8", "replace").translate(None, _SEPARATORS)


def _national_number(value: str) -> bytes:
    digits = value.encode("utf-8", "replace").translate(None, _SEPARATORS)
    if value[0] == "+" or digits[:2] == b"00" or (len(digits) == 11 and digits[:1] == b"1"):
        digits = _COUNTRY_CODE.sub(b"", digits.lstrip(b"0"), 1)
    return digits.lstrip(b"0")


PLAIN_SPELLING: dict[str, Callable[[str], str | bytes]] = {
    "EMAIL": str.lower,
    "PHONE": _national_number,
    "IBAN": lambda value: _ungrouped(value).upper(),
    **dict.fromkeys(("CREDIT_CARD", "SSN", "CPF", "CNPJ"), _ungrouped),
}
"""By label, what all spellings of a value have in common."""


def may_be_one(first: str, second: str) -> bool:
    """Of two values with one plain spelling: phones in two countries can share their digits."""
    dialled = {
        _ungrouped(own).lstrip(b"0") for own in (first, second) if own.startswith(("+", "00"))
    }
    return len({match and match[0] for match in map(_COUNTRY_CODE.match, dialled)}) < 2


def bare_spellings(label: str, value: str) -> list[str]:
    """`value` as digits alone, which no detector could tell from any other number."""
    if label not in ("PHONE", "SSN", "CPF", "CNPJ"):
        return []
    forms = {_ungrouped(value), _national_number(value) if label == "PHONE" else b""}
    spellings = (
        own.decode() for own in forms if own.isdigit() and len(own) >= _SHORTEST_BARE_NUMBER
    )
    return [digits for digits in spellings if digits != value]


def may_hold_bare_number(text: str) -> bool:
    """Far quicker than a pattern."""
    return b"0" * _SHORTEST_BARE_NUMBER in text.encode("utf-8", "replace").translate(
        _DIGITS_AS_ZEROS
    )
