"""Personal data made of digits: cards, SSNs, tax ids, phones and IPv4 addresses.

Hyperscan reports each run of digits and separators once. The run is reduced to its shape
(`000-00-0000`), and the shape gives the spans worth checking. Records repeat their shapes, so the
grammar below runs once per shape and only the checks run per value.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from operator import itemgetter
from string import ascii_letters, digits

from handrail.bounded import BoundedCache
from handrail.detect import lazy
from handrail.detect import number_checks as checks
from handrail.detect.detector import Confirm, new_trigger_id
from handrail.detect.finding import Kind, Span
from handrail.detect.labels import Label
from handrail.detect.scanner import Trigger
from handrail.detect.tables import digits_of, tables
from handrail.detect.validators import is_valid_ssn, passes_luhn

CARD = Kind("pii", "pii.credit_card", 0.97)
CNPJ = Kind("pii", "pii.cnpj", 0.98)
CPF = Kind("pii", "pii.cpf", 0.95)
SSN = Kind("pii", "pii.ssn", 0.85)
PHONE = Kind("pii", "pii.phone", 0.75)
IP_ADDRESS = Kind("pii", "pii.ip_address", 0.6)

# Seven digits or a dotted quad, the rest of the run, and what ends it.
TRIGGER = Trigger(
    new_trigger_id(),
    rb"(?:\d(?:[ ()./-]{0,2}\d){6}|\d{1,3}\.\d{1,3}\.\d{1,3}\.\d)(?:[ ()./-]{0,2}\d)*"
    rb"(?:[ ()./-]{0,2}(?:[^\d ()./-]|\z)|[ ()./-]{3})",
    with_start=True,
)
UNFINISHED = r"\d[\d ()./-]*(?:(?i:ext\.?|x) ?)?"

Check = Callable[[bytes, int, int], bool]
Candidate = tuple[int, int, Kind, Check, bool, bool]
"""Offsets from the run's first digit, what the span may be, and the check for that. Then whether
it is all of the run, and whether a phone extension may follow."""

# In a shape, a digit is `0` and a letter is `a`, or `n` if a backslash would make it white space.
_MARGIN = 4
_SHAPE = bytes(
    ord("0" if c in digits else "n" if c in "nrt" else "a" if c in ascii_letters else c)
    if c in digits + ascii_letters + " ()./-+\\_:=@"
    else ord('"')
    for c in map(chr, range(256))
)
_LOOK_BACK, _LOOK_AHEAD = 12, 52
_GROUP = lazy.pattern(rb"0++|[+(]")
_LONGEST_KEPT = 64
_SHAPES_KEPT = 8192
_RUN = lazy.pattern(rb"0(?:[ ()./-]{0,2}0)*+")

_AFTER_WORD = r"(?:(?<![0an])|(?<=\\n))"
_OPENS = lazy.pattern(rf"{_AFTER_WORD}(?<!0[.-])(?<![0an]_)".encode())
_OPENS_ADDRESS = lazy.pattern(rf"{_AFTER_WORD}(?<![0an][._])".encode())
_CLOSE = r"(?![0an]|[.-]0|_[0an])"
_CLOSE_PHONE = r"(?![0n]|a[an]|[.-]0|_[0an])"  # One letter may begin an extension: `x204`.
_ALONE = r"(?<!0[ /)])(?<!0\) )"
_ALONE_AFTER = r"(?![ /]0)"
_QUAD = r"0{1,3}(?:\.0{1,3}){3}(?![0an]|\.0|_[0an])"
_NORTH_AMERICAN = r"(?:\(000\)[ -]?000[ .-]|000-000-|000 000[ -]|000\.000[.-])0000"
_DATE_OR_DECIMAL = r"(?:0000[-/.]00?[-/.]00?|00?[-/.]00?[-/.]0000|0+\.0+(?![.0]))(?![.-]?0)"

# The first layout whose check passes takes the digits.
_LAYOUTS: list[tuple[str, Kind, Check]] = [
    (rf"\+0[ .-]?{_NORTH_AMERICAN}{_CLOSE_PHONE}", PHONE, checks.is_north_american_phone),
    (
        rf"(?:\(\+(?=0+\))|\+)(?!0+\.0+(?![.0]))0(?:[ ()./-]{{0,2}}0){{7,14}}{_CLOSE_PHONE}",
        PHONE,
        checks.is_international_phone,
    ),
    (rf"0{{15,16}}{_CLOSE}", CARD, checks.is_bare_card),
    (rf"(?<![an]-)(?:0{{12,14}}|0{{17,19}}){_CLOSE}", CARD, checks.is_rare_bare_card),
    (rf"0000(?P<s>[ -])(?:0000(?P=s)){{3}}000{_CLOSE}", CARD, checks.is_card),
    (rf"0000(?P<s>[ -])(?:(?:0000(?P=s)){{2}}0{{1,4}}|0{{6}}(?P=s)0{{4,5}}){_CLOSE}", CARD,
     checks.is_card),
    (
        # A UUID can begin with 16 digits.
        rf"{_ALONE}(?!0{{8}}-0000-0000-)(?=(?:0[ -]?){{12}})(?!(?:0[ -]?){{20}})"
        rf"0{{3,8}}(?P<s>[ -])(?:0{{2,8}}(?P=s))*0{{1,8}}{_CLOSE}{_ALONE_AFTER}",
        CARD,
        checks.is_card,
    ),
    (rf"0{{14}}{_CLOSE}", CNPJ, checks.is_bare_cnpj),
    (rf"000\.000\.000[.-]00{_CLOSE}", CPF, checks.is_punctuated_cpf),
    (rf"(?<!0{{11}} )0{{9}}-?00{_CLOSE}(?! 0{{11}})", CPF, checks.is_bare_cpf),
    (rf"000-00-0000{_CLOSE}", SSN, checks.is_ssn),
    (rf"{_ALONE}000 00 0000{_CLOSE}{_ALONE_AFTER}", SSN, checks.is_spaced_ssn),
    (rf"(?:000 00 0000|0{{9}}){_CLOSE}", SSN, checks.is_labelled_ssn),
    (rf"(?!0\.000 )(?:0|000)[ .-]{_NORTH_AMERICAN}{_CLOSE_PHONE}", PHONE, checks.is_north_american_phone),
    (rf"(?!000 000 ){_NORTH_AMERICAN}{_CLOSE_PHONE}", PHONE, checks.is_phone),
    (rf"{_ALONE}000 000 0000{_CLOSE_PHONE}", PHONE, checks.is_spaced_phone),
    (rf"\(00\) ?(?:0 ?)?0000[ -]0000{_CLOSE_PHONE}", PHONE, checks.is_phone),
    (rf"{_ALONE}00[ -]0{{5}}-0000{_CLOSE_PHONE}", PHONE, checks.is_phone),
]  # fmt: skip
_IPV4_LAYOUTS: list[tuple[str, Kind, Check]] = [
    (r"(?<!==)(?:0\.0\.0\.0(?![0an]|\.0))", IP_ADDRESS, checks.is_labelled_ipv4),
    (rf"(?<=[an0][-/@]){_QUAD}", IP_ADDRESS, checks.is_attached_ipv4),
    (rf"(?<![an0][-/@])(?<![=\"]=)(?!0\.0\.0\.0(?!0)){_QUAD}", IP_ADDRESS, checks.is_ipv4),
]
_ANY_PHONE = (
    rf"(?<![0an]/)(?<![ =(]-)(?!{_DATE_OR_DECIMAL}|{_QUAD})(?:\((?=0+\))|\+)?0(?:[ ()./-]{{0,2}}0){{6,14}}"
    rf"{_CLOSE_PHONE}(?!:0)"
)
_BY_LABEL = frozenset([checks.is_labelled_phone, checks.is_labelled_ssn])
_COLUMNS: dict[Kind, tuple[str, Callable[[bytes], bool]]] = {
    CARD: (Label.CARD, passes_luhn),
    SSN: (Label.SSN, is_valid_ssn),
    PHONE: (Label.PHONE, bool),
}
_NOT_PERSONAL = (Label.QUANTITY, Label.REFERENCE)
_EXTENSION = lazy.pattern(rb" ?(?:x|ext\.? ?)\d{1,6}(?![0-9A-Za-z])", re.I)


@cache
def _grammar() -> list[tuple[re.Pattern[bytes], Kind, Check]]:
    rows = [*_LAYOUTS, *_IPV4_LAYOUTS, (_ALONE + _ANY_PHONE, PHONE, checks.is_labelled_phone)]
    return [(re.compile(layout.encode()), kind, check) for layout, kind, check in rows]


@lru_cache(maxsize=_SHAPES_KEPT)
def _layouts_at(window: bytes) -> list[tuple[int, int]]:
    """The rank and length of each layout that begins `_LOOK_BACK` bytes into this part of a shape."""
    opens = _OPENS.match(window, _LOOK_BACK), _OPENS_ADDRESS.match(window, _LOOK_BACK)
    return [
        (rank, match.end() - _LOOK_BACK)
        for rank, (layout, kind, _) in enumerate(_grammar())
        if opens[kind is IP_ADDRESS] and (match := layout.match(window, _LOOK_BACK))
    ]


def _candidates(shape: bytes, kinds: frozenset[Kind]) -> tuple[Candidate, ...]:
    run_end = _RUN.match(shape, _MARGIN).end()  # type: ignore[union-attr]
    padded = b" " * _LOOK_BACK + shape
    ranked = sorted(
        (rank, start, start + length)
        for start in map(re.Match.start, _GROUP.finditer(shape, _MARGIN - 2))
        for rank, length in _layouts_at(padded[start : start + _LOOK_BACK + _LOOK_AHEAD])
    )
    found: list[Candidate] = []
    for rank, start, end in ranked:
        _, kind, check = _grammar()[rank]
        may_extend = kind is PHONE and shape[end : end + 2].lstrip(b" ")[:1].isalpha()
        is_all = start <= _MARGIN and end >= run_end and not may_extend
        if kind in kinds:
            found.append((start - _MARGIN, end - _MARGIN, kind, check, is_all, may_extend))
    return tuple(found)


@cache
def confirm_numbers(types: frozenset[str]) -> Confirm:
    """Leaving a type out lets the others claim its digits."""
    kinds = frozenset(
        k for k in (CARD, CNPJ, CPF, SSN, PHONE, IP_ADDRESS) if k.category[4:] in types
    )
    known: BoundedCache[bytes, tuple[Candidate, ...]] = BoundedCache(_SHAPES_KEPT)
    recall = known.peek

    def learn(shape: bytes) -> tuple[Candidate, ...]:
        candidates = _candidates(shape, kinds)
        if len(shape) <= _LONGEST_KEPT:
            known.put(shape, candidates)
        return candidates

    def confirm(data: bytes, runs: list[tuple[int, int]]) -> list[Span]:
        spans: list[Span] = []
        unsure: list[tuple[int, tuple[Candidate, ...]]] = []
        for first, last in runs:
            if first >= _MARGIN:
                shape = data[first - _MARGIN : last + 1].translate(_SHAPE)
            else:
                shape = (b" " * (_MARGIN - first) + data[: last + 1]).translate(_SHAPE)
            candidates = recall(shape)
            if candidates is None:
                candidates = learn(shape)
            for start, end, kind, check, is_all, _ in candidates:
                if not is_all:
                    spans += _divide(data, first, last, candidates)
                    unsure.append((first, candidates))
                    break
                if check(data, first + start, first + end):
                    spans.append((first + start, first + end, kind))
                    if check in _BY_LABEL:
                        unsure.append((first, candidates))
                    break
            else:
                if candidates:
                    unsure.append((first, candidates))
        if unsure and (b"\n" in data or b"\r" in data or b"\\n" in data):
            return _with_columns(data, spans, unsure)
        return spans

    return confirm


def _with_columns(
    data: bytes, spans: list[Span], unsure: list[tuple[int, tuple[Candidate, ...]]]
) -> list[Span]:
    """`spans`, corrected by the headers of tables. `unsure` has runs' starts and candidates."""
    by_start = {span[0]: span for span in spans}
    starts = [first for first, _ in unsure]
    for table in tables(data):
        rows = slice(bisect_left(starts, table.start), bisect_left(starts, table.end))
        for first, candidates in unsure[rows] if table.numbers else ():
            for start, end, kind, check, _, _ in candidates:
                span = first + start, first + end, kind
                digits = digits_of(data[span[0] : span[1]])
                label, is_valid = _COLUMNS.get(kind, ("", bool))
                if (label, digits) in table.numbers and is_valid(digits):
                    by_start[span[0]] = max(span, by_start.get(span[0], span), key=itemgetter(1))
                    break
                is_other = any((other, digits) in table.numbers for other in _NOT_PERSONAL)
                if is_other and check in _BY_LABEL and by_start.get(span[0]) == span:
                    # The label that vouched for it was the heading of another column.
                    del by_start[span[0]]
    return list(by_start.values())


def _divide(
    data: bytes, first: int, last: int, candidates: tuple[Candidate, ...]
) -> Iterator[Span]:
    """For a run that may hold several values, such as a card and its expiry."""
    taken = bytearray(last - first)
    for start, end, kind, check, _, may_extend in candidates:
        own = slice(max(start, 0), end)
        if 1 in taken[own] or not check(data, first + start, first + end):
            continue
        extension = _EXTENSION.match(data, first + end) if may_extend else None
        if extension or not data[first + end : first + end + 1].isalpha():
            taken[own] = b"\1" * (end - own.start)
            yield first + start, extension.end() if extension else first + end, kind
