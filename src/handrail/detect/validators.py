"""Checksums and other tests that tell a real value from one that merely has its shape."""

import math
import re
from collections import Counter
from functools import cache
from operator import mul

from handrail.detect import lazy

SEPARATORS = b" ().-/+"

_CARD_BRANDS = {
    "elo": r"(?:40117[89]|431274|438935|451416|457393|45763[12]|504175|506699|5067[0-6]\d"
    r"|50677[0-8]|509\d{3}|627780|636297|636368|65003[1-9]|65004\d|65005[01])\d{7,13}",
    "hipercard": r"(?:606282|3841\d\d)\d{7,13}",
    "visa": r"4(?:\d{15}|\d{12}|\d{18})",
    "mastercard": r"(?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}",
    "amex": r"3[47]\d{13}",
    "discover": r"(?:6011|64[4-9]\d|65\d\d)\d{12,15}",
    "diners": r"3(?:0[0-5]|[68]\d)\d{11,16}",
    "jcb": r"35(?:2[89]|[3-8]\d)\d{12,15}",
    "unionpay": r"(?:62|81)\d{14,17}",
    "maestro": r"(?:5018|5020|5038|6304|6759|6761)\d{9,15}",
}
# The commonest brands go first.
ANY_BRAND = lazy.pattern(
    "|".join(
        dict.fromkeys([_CARD_BRANDS["visa"], _CARD_BRANDS["mastercard"], *_CARD_BRANDS.values()])
    ).encode()
)
SSN = lazy.pattern(rb"(?!000|666|9)\d{3}[ -]?(?!00)\d\d[ -]?(?!0000)\d{4}")

_DOUBLED = bytes.maketrans(b"0123456789", b"0246813579")
_LETTERS_AS_NUMBERS = {ord("A") + index: str(10 + index) for index in range(26)}
_CPF_WEIGHTS = (11, 10, 9, 8, 7, 6, 5, 4, 3, 2)
_CNPJ_WEIGHTS = (6, 5, 4, 3, 2, 9, 8, 7, 6, 5, 4, 3, 2)


def _compact(value: str | bytes) -> bytes:
    return (value.encode() if isinstance(value, str) else value).translate(None, SEPARATORS)


def entropy(text: str | bytes) -> float:
    """Shannon entropy in bits per character."""
    size = len(text)
    return sum(count / size * math.log2(size / count) for count in Counter(text).values())


def passes_luhn(digits: bytes) -> bool:
    return (sum(digits[::-2] + digits[-2::-2].translate(_DOUBLED)) - 48 * len(digits)) % 10 == 0


def is_luhn_valid(number: str | bytes) -> bool:
    """Whether the number's last digit is its Luhn check digit. Separators are ignored."""
    digits = _compact(number)
    return digits.isdigit() and passes_luhn(digits)


def card_brand(number: str | bytes) -> str | None:
    """The brand whose prefix and length `number` has, whatever its check digit."""
    digits = _compact(number)
    return next((k for k, v in _CARD_BRANDS.items() if re.fullmatch(v.encode(), digits)), None)


def is_valid_ssn(number: str | bytes) -> bool:
    """Whether a US Social Security number has nine digits, in ranges that are issued."""
    return SSN.fullmatch(_compact(number)) is not None


def is_valid_cpf(number: str | bytes) -> bool:
    """Whether a Brazilian person's tax id has the right length and check digits."""
    digits = _compact(number)
    return len(digits) == 11 and digits.isdigit() and _passes_mod_11(digits, _CPF_WEIGHTS)


def is_valid_cnpj(number: str | bytes) -> bool:
    """Whether a Brazilian company's tax id has the right length and check digits."""
    chars = _compact(number)
    return bool(re.fullmatch(rb"[0-9A-Z]{12}\d\d", chars)) and _passes_mod_11(chars, _CNPJ_WEIGHTS)


def _passes_mod_11(chars: bytes, weights: tuple[int, ...]) -> bool:
    for used in (weights[1:], weights):
        remainder = (sum(map(mul, chars, used)) - 48 * sum(used)) % 11
        if chars[len(used)] - 48 != (0 if remainder < 2 else 11 - remainder):
            return False
    return len(set(chars)) > 1


@cache
def iban_length(country: str) -> int:
    """The length of that country's IBANs, or 0 if it has none."""
    from stdnum import numdb

    layout = numdb.get("iban").info(country)[0][1].get("bban")
    return 4 + sum(map(int, re.findall(r"\d+", layout))) if layout else 0


def is_valid_iban(number: str | bytes) -> bool:
    """Whether an IBAN has its country's length and the right check digits."""
    chars = _compact(number).upper()
    if not (chars.isalnum() and chars[:2].isalpha() and chars[2:4].isdigit()):
        return False
    text = chars.decode()
    return (
        len(text) == iban_length(text[:2])
        and int((text[4:] + text[:4]).translate(_LETTERS_AS_NUMBERS)) % 97 == 1
    )
