"""Masks personal data and secrets in Handrail's own records, whatever the policy says."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import chain, starmap
from operator import is_
from typing import TYPE_CHECKING, Any, TypeVar, cast

from handrail.content.copies import Found, with_copies
from handrail.content.echoes import echoes_of
from handrail.content.exemptions import Exemptions
from handrail.content.reader import Reader, Reading
from handrail.content.secret_fields import (
    DESCRIPTIVE_KEYS,
    SECRET,
    SecretFields,
    holds_secret,
    secret_shape,
)
from handrail.content.spans import merge
from handrail.content.structured import LONG_INTEGERS, MAX_DEPTH, edit_strings, field_label
from handrail.content.types import Segment
from handrail.content.vault import ONE_WAY, Vault, label_of
from handrail.detect import (
    Finding,
    KeywordDetector,
    PiiDetector,
    RegexDetector,
    SecretDetector,
    lazy,
)
from handrail.detect.view import splice
from handrail.policy.base import NamePatterns
from handrail.policy.content import ContentRule

if TYPE_CHECKING:
    from handrail.content.verdict import Firing

T = TypeVar("T")

_SHORT = 256
_EMAIL = "pii.email"
"""The detector finds an address wherever it is, so the commonest finding needs no search for copies."""
_HIDING_ACTIONS = ("redact", "approve", "block")
_FORM = lazy.pattern(r"[\w.%-]+=\S*\+\S*\Z")
_SHELL_SYNTAX = lazy.pattern(r"[\s;|&<>`]|\$\(")
_SUBSTITUTION = lazy.pattern(r"`|\$\(")


class _Secret(str):
    """A value that its place in the data shows to be a secret."""


@cache
def _reader() -> Reader:
    return Reader([PiiDetector(), SecretDetector(), SecretFields()], None)


def _read(reader: Reader, segment: Segment) -> Reading:
    return (reader.recall if len(segment.text) < _SHORT else reader.read)(segment)


def sensitive(text: str, label: str = "") -> list[Finding]:
    """All built-in personal data and secrets in `text`, the value of a field named `label`."""
    reading = _read(_reader(), Segment(text, label=label))
    return [*reading[0], *reading[1]] if reading else []


def policy_reader(
    rules: Iterable[ContentRule], tool: str | None, exemptions: Exemptions | None
) -> Reader | None:
    """For a `Masker`: finds the keywords and patterns that these rules hide, at any stage."""
    detectors: list[Any] = [
        detector
        for rule in rules
        if rule.enabled and rule.action in _HIDING_ACTIONS
        if rule.match.tools is None or (tool and tool in NamePatterns(rule.match.tools))
        for detector in rule.detectors
        if isinstance(detector, KeywordDetector | RegexDetector)
    ]
    return Reader(list(dict.fromkeys(detectors)), exemptions) if detectors else None


class Masker:
    """Masks the records of one call. A value that it has masked once is masked wherever it recurs.

    Besides the built-in detectors and the names of fields, it knows the run's `vault`, what a
    `policy_reader` finds, and whatever it is told of. It does nothing until it is first used.
    """

    __slots__ = ("_known", "_policy", "_unread", "_vault")

    def __init__(self, vault: Vault | None = None, policy: Reader | None = None) -> None:
        self._vault, self._policy = vault if vault and vault.values else None, policy
        self._unread: list[Any] = []
        self._known: dict[str, str] = {}
        """Each value that was masked, with its category."""

    def note_arguments(self, arguments: Any) -> None:
        """From now on, mask elsewhere whatever would be masked in these."""
        self._unread.append(arguments)

    def note_firings(self, firings: Iterable["Firing"]) -> None:
        """From now on, mask what the user's own detectors found, some too slow to run again."""
        self._note(
            finding
            for firing in firings
            if firing.action in _HIDING_ACTIONS
            for finding in firing.findings
            if firing.rule.custom or finding.detector in (KeywordDetector.name, RegexDetector.name)
            # A verdict on a whole text names no value, unless the rule hides that text.
            if finding.value and (finding.spanned or firing.action == "redact")
        )

    def _note(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            self._known.setdefault(finding.value, finding.category)

    def mask(self, value: T) -> T:
        """Text or a JSON value, masked. It is the same object if nothing in it had to be."""
        self._read_arguments(value)
        knew_some = bool(self._known)
        if not (knew_some or self._policy or self._vault) and (flat := self._mask_flat(value)):
            return cast(T, flat)
        marked = value if type(value) is str else _marked(value, self._known)
        strings = self._find(marked)
        if not self._known:
            return value
        if knew_some or any(category != _EMAIL for category in self._known.values()):
            strings = with_copies(strings, self._known)
        if not any(findings for _, findings in strings):
            return value
        texts = starmap(_hide, strings)
        masked: T = edit_strings(marked, lambda _text, _label: next(texts))
        return masked

    def mask_quotes(self, texts: tuple[str, ...]) -> tuple[str, ...]:
        """Like `mask`, for Handrail's own sentences, which hold at most what the call held."""
        self._read_arguments(None)
        return tuple(map(self.mask, texts)) if self._known else texts

    def _mask_flat(self, value: Any) -> dict[str, Any] | None:
        """A quick way for the usual arguments: flat, and private at most in their addresses."""
        if type(value) is not dict:
            return None
        masked = value
        for key, item in value.items():
            kind = type(item)
            if type(key) is not str or not _is_plain_name(key):
                return None
            if kind is str and len(item) < _SHORT:
                for finding in (findings := _built_in_again(item, key)):
                    if finding.category != _EMAIL:
                        return None
                    self._known[finding.value] = _EMAIL
                if findings:
                    masked = masked | {key: _hide(item, findings)}
            elif not (item is None or kind is bool or (kind is int and item not in LONG_INTEGERS)):
                return None
        return masked

    def _read_arguments(self, about_to_mask: Any) -> None:
        while self._unread:
            if (arguments := self._unread.pop()) is not about_to_mask:
                self._find(_marked(arguments, {}))

    def _find(self, marked: Any) -> Found:
        """Each string, with what the detectors find in it."""
        strings: Found = []
        policy = self._policy
        echoes = echoes_of(self._vault) if self._vault else None

        def look(text: str, label: str) -> str:
            findings = (_built_in_again if len(text) < _SHORT else _built_in)(text, label)
            if policy:
                findings = [*findings, *chain(*_read(policy, Segment(text))[:-1])]
            if echoes:
                findings = [*findings, *echoes.find(text), *echoes.cut_short(text)]
            if findings:
                self._note(findings)
            strings.append((text, findings))
            return text

        edit_strings(marked, look)
        return strings


def mask(value: T) -> T:
    """Text or a JSON value that belongs to no call, masked."""
    return Masker().mask(value)


def mask_secrets(value: T, personal_data: bool = False) -> T:
    """For whoever judges a call: it shows where the call goes, but not its credentials.

    With `personal_data`, that is masked too.
    Copies of a secret stay, or a call could hide its target by giving it as a password too.
    """

    def edit(text: str, label: str) -> str:
        hidden = (f for f in _built_in(text, label) if personal_data or f.detector != "pii")
        return _hide(text, [finding for finding in hidden if not _may_act(finding, text)])

    masked: T = edit_strings(_marked(value, {}), edit)
    return masked


def _may_act(finding: Finding, text: str) -> bool:
    """Whether what looks like a field's value could be part of a command, and so must be seen."""
    if finding.detector != SECRET.detector or len(finding.value) == len(text):
        return False
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return bool(_SHELL_SYNTAX.search(finding.value))
    return bool(_SUBSTITUTION.search(finding.value))


def _built_in(text: str, label: str) -> Sequence[Finding]:
    if type(text) is _Secret or (label and secret_shape(label) and holds_secret(label, text)):
        return [Finding(*SECRET[:2], 0, len(text), 1, text)]
    reading = _read(_reader(), Segment(text, label=label))
    findings = [*reading[0], *reading[1], *reading[2]] if reading else []
    if label and "-" in text:
        # A name such as `ref` can talk a detector out of a value, which is no reason to log it.
        findings += (f for f in sensitive(text[: 4 * _SHORT]) if f.start < _SHORT)
    if "+" in text and _FORM.match(text):
        findings += sensitive(text.replace("+", " "))
    return findings


_built_in_again = lru_cache(maxsize=4096, typed=True)(_built_in)


@lru_cache(maxsize=4096)
def _is_plain_name(name: str) -> bool:
    return not (name.lower() == "value" or secret_shape(name) or _built_in(name, ""))


def _marked(value: Any, known: Mapping[str, str], name: str = "", depth: int = 0) -> Any:
    """`value` with a `_Secret` for each number or text below a secret's name, or known number."""
    kind = type(value)
    if kind is dict and depth < MAX_DEPTH:
        marked = value
        for key, item in value.items():
            own = field_label(key, value, "") if key in ("value", "Value") else str(key)
            own = own if secret_shape(own) else "" if not name or key in DESCRIPTIVE_KEYS else name
            if not (own or known or type(item) in (dict, list)):
                continue
            if (new := _marked(item, known, own, depth + 1)) is not item:
                marked = dict(value) if marked is value else marked
                marked[key] = new
        return marked
    if kind is list and depth < MAX_DEPTH:
        items = [
            _marked(item, known, _option(before) or name, depth + 1)
            for before, item in zip([None, *value], value, strict=False)
        ]
        return value if all(map(is_, items, value)) else items
    if kind is str:
        return _Secret(value) if name and holds_secret(name, value) else value
    if kind in (int, float) and (name or known):
        return _Secret(value) if str(value) in known or holds_secret(name, str(value)) else value
    return value


def _option(word: Any) -> str:
    """`--password` in a list of words names the next one."""
    is_option = type(word) is str and word.startswith("--") and not word.startswith("--no-")
    return word if is_option and secret_shape(word) else ""


def _hide(text: str, findings: Sequence[Finding]) -> str:
    if not findings:
        return text
    spans = merge(text, [(finding, False) for finding in findings])
    return splice(text, ((f.start, f.end, f"[{ONE_WAY}{label_of(f.category)}]") for f, _ in spans))
