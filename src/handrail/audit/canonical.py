"""Canonical JSON (RFC 8785), the form that is hashed."""

import hashlib
import json
import math
import re
from decimal import Decimal
from typing import Any

import msgspec

_encode = msgspec.json.Encoder().encode
_SURROGATE = re.compile("[\ud800-\udfff]")
_AS_IS = frozenset({int, bool, type(None), msgspec.Raw})


def canonical(value: Any) -> bytes:
    """The value as RFC 8785 JSON.

    Where the RFC is silent, integers keep every digit and lone surrogates are escaped.
    """
    return _encode(_ordered(value))


def digest(value: Any) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()


def _ordered(value: Any) -> Any:
    if isinstance(value, dict):
        if not "".join(value).isascii():
            keys = sorted(value, key=lambda key: key.encode("utf-16-be", "surrogatepass"))
            members = (b"%b:%b" % (canonical(key), canonical(value[key])) for key in keys)
            return msgspec.Raw(b"{%b}" % b",".join(members))
        return {
            key: item
            if (type(item := value[key]) is str and item.isascii()) or type(item) in _AS_IS
            else _ordered(item)
            for key in sorted(value)
        }
    if isinstance(value, list | tuple):
        return [_ordered(item) for item in value]
    if isinstance(value, float):
        return msgspec.Raw(_number(value))
    if isinstance(value, str) and not value.isascii() and _SURROGATE.search(value):
        quoted = json.dumps(value, ensure_ascii=False)
        return msgspec.Raw(quoted.encode(errors="backslashreplace"))
    return value


def _number(value: float) -> str:
    """As JavaScript prints it."""
    if not math.isfinite(value):
        raise ValueError("JSON has no NaN or infinity")
    text = repr(value + 0.0)
    if "e" not in text:
        return text.removesuffix(".0")
    mantissa, _, exponent = text.partition("e")
    return f"{Decimal(text):f}" if -7 < int(exponent) < 21 else f"{mantissa}e{int(exponent):+d}"
