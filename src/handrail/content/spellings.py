"""The ways in which people write one address or number."""

import re

_SEPARATORS = str.maketrans("", "", " -./()+\u00a0")
# No country code begins another, so its first digits say how long it is.
_DIALLING_PREFIX = re.compile(
    r"(?:\+|00)(?:[17]|2[07]|3[0-469]|4[013-9]|5[1-8]|6[0-6]|8[1246]|9[0-58]|\d{3})|1(?=\D*\d{3}\D*\d{3}\D*\d{4}\Z)"
)
_GROUPED = frozenset({"CREDIT_CARD", "SSN", "IBAN", "CPF", "CNPJ"})
_SHORTEST_BARE_NUMBER = 9


def plain_spelling(label: str, value: str) -> str | None:
    """What all spellings of `value` have in common. None if its kind has only one spelling."""
    if label == "EMAIL":
        return value.lower()
    if label == "PHONE":
        prefix = _DIALLING_PREFIX.match(value)
        return (value[prefix.end() :] if prefix else value).translate(_SEPARATORS).lstrip("0")
    return value.translate(_SEPARATORS).upper() if label in _GROUPED else None


def bare_spellings(label: str, value: str) -> list[str]:
    """`value` as digits alone, which no detector could tell from any other number."""
    if label not in ("PHONE", "SSN", "CPF", "CNPJ"):
        return []
    spellings = {value.translate(_SEPARATORS), plain_spelling(label, value) or ""} - {value}
    return [digits for digits in spellings if len(digits) >= _SHORTEST_BARE_NUMBER]
