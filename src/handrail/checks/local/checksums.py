"""Check digits of national numbers. Each test takes the value without its spaces."""

from collections.abc import Callable
from importlib import import_module
from operator import mul

Validator = Callable[[str], bool]


def stdnum(module: str) -> Validator:
    """Imported on first use: most texts hold none of these numbers."""
    return lambda value: bool(import_module(f"stdnum.{module}").is_valid(value))


def _weighted(digits: str, weights: tuple[int, ...]) -> int:
    return sum(map(mul, map(int, digits), weights))


def is_dea_number(value: str) -> bool:
    return _weighted(value[2:], (1, 2, 1, 2, 1, 2)) % 10 == int(value[8])


def is_medicare_number(value: str) -> bool:
    digits = value.replace("-", "")
    return _weighted(digits, (1, 3, 7, 9) * 2) % 10 == int(digits[8])


_NRIC_SERIES = {
    "S": (0, "JZIHGFEDCBA"),
    "T": (4, "JZIHGFEDCBA"),
    "F": (0, "XWUTRQPNMLK"),
    "G": (4, "XWUTRQPNMLK"),
    "M": (3, "XWUTRQPNJLK"),
}


def is_nric(value: str) -> bool:
    value = value.upper()
    offset, letters = _NRIC_SERIES[value[0]]
    return letters[(offset + _weighted(value[1:8], (2, 7, 6, 5, 4, 3, 2))) % 11] == value[8]


def is_nino(value: str) -> bool:
    """It has no check digit, but some prefixes are never issued."""
    value = value.upper()
    unused = value[0] in "DFIQUV" or value[1] in "DFIOQUV"
    return not unused and value[:2] not in ("BG", "GB", "KN", "NK", "NT", "TN", "ZZ")


def is_bic(value: str) -> bool:
    # Words that follow "SWIFT" in a heading and happen to hold a country code.
    return value not in ("MESSAGES", "DATABASE", "INFORMATION") and stdnum("bic")(value)


def has_five_digits(value: str) -> bool:
    return sum(map(str.isdigit, value)) >= 5
