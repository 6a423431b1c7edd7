"""Contains PII: personal data by the bundle's entity names, masked or blocked."""

import re
from collections.abc import Iterator
from typing import Annotated

from pydantic import AfterValidator

from handrail.checks.base import CheckResult, LocalCheck
from handrail.checks.local import url_spans
from handrail.checks.local.encoded import MOST_BYTES, decoded_runs
from handrail.checks.local.format_table import kind_of, table_for
from handrail.checks.local.formats import FORMATS
from handrail.checks.local.masks import disjoint, masked
from handrail.detect import Finding, PiiDetector
from handrail.detect.finding import Span
from handrail.detect.models.files import DEFAULT_NAMES_MODEL
from handrail.detect.models.names import NameDetector
from handrail.detect.view import View
from handrail.policy.base import Section, Some, Text

DETECTOR_TYPES = {
    "CREDIT_CARD": "credit_card",
    "EMAIL_ADDRESS": "email",
    "IBAN_CODE": "iban",
    "IP_ADDRESS": "ip_address",
    "PHONE_NUMBER": "phone",
    "US_SSN": "ssn",
}
_CATEGORIES = {f"pii.{own}": f"pii.{entity.lower()}" for entity, own in DETECTOR_TYPES.items()}
DEFAULT_ENTITIES = tuple(sorted({*DETECTOR_TYPES, "URL", *(row.entity for row in FORMATS)}))
_NAMES = ("PERSON", "LOCATION", "NRP")
_ENTITIES = sorted({*DEFAULT_ENTITIES, *_NAMES})

_URL = kind_of("URL", 0.5)
# Masking `main.py` or `user.name` would spoil code, so a bare name needs more than a real ending.
_SURELY_A_URL = re.compile(
    rb"\A(?:[^/]*:\\?/|www\.|[^/]*[a-z]/)|\.(?:com|org|net|edu|gov|io|co\.uk)(?:\.[a-z]{2})?(?:[:?#]|\Z)",
    re.I,
)
_OVERSIZED = kind_of("OVERSIZED", 1.0)


def _detectable(entity: str) -> str:
    if entity not in _ENTITIES:
        known = ", ".join(_ENTITIES)
        raise ValueError(f"unknown entity {entity!r}. Choose from: {known}.")
    return entity


class PiiConfig(Section):
    # None, not the default list, whose LOCATION would need a model if it were written out.
    entities: Some[Annotated[str, AfterValidator(_detectable)]] | None = None
    block: bool = False
    detect_encoded_pii: bool = False
    model: Text | None = None


def _entity(finding: Finding) -> str:
    return finding.category.removeprefix("pii.").upper()


class ContainsPii(LocalCheck):
    config_model = PiiConfig

    def __init__(self, config: PiiConfig) -> None:
        self.masks = not config.block
        self._decodes = config.detect_encoded_pii
        self._entities = tuple(dict.fromkeys(config.entities or DEFAULT_ENTITIES))
        types = [DETECTOR_TYPES[entity] for entity in self._entities if entity in DETECTOR_TYPES]
        self._built_in = PiiDetector(types) if types else None
        self._table = table_for(frozenset(self._entities))
        self._wants_urls = "URL" in self._entities
        named = self._entities if config.entities or config.model else ()
        kinds = [entity.lower() for entity in named if entity in _NAMES]
        self._names = NameDetector(kinds, config.model or DEFAULT_NAMES_MODEL) if kinds else None
        self.is_slow = self._names is not None
        endings = (
            self._names and self._names.unfinished,
            self._built_in and self._built_in.unfinished,
            self._table and self._table.unfinished,
            self._wants_urls and url_spans.UNFINISHED,
        )
        self.unfinished = "|".join(ending for ending in endings if ending)

    def find(self, text: str) -> list[Finding]:
        view = View(text)
        findings = self._plain(view)
        for finding in findings:
            finding.replacement = f"<{_entity(finding)}>"
        if not (self._decodes and (spans := list(self._encoded(view.data)))):
            return disjoint(text, findings)
        encoded = view.findings(spans)
        for finding in encoded:
            finding.replacement = f"<{_entity(finding)}_ENCODED>"
            # A run too long to read has to be reported even from inside a longer finding.
            finding.spanned = finding.category != _OVERSIZED.category
        findings = disjoint(text, encoded + findings)
        for finding in findings:
            finding.spanned = True
        return findings

    def report(self, text: str, findings: list[Finding]) -> CheckResult:
        values: dict[str, dict[str, None]] = {}
        for finding in findings:
            values.setdefault(_entity(finding), {})[finding.value] = None
        oversized = values.pop("OVERSIZED", None)
        info = {
            "detected_entities": {entity: list(found) for entity, found in values.items()},
            "entity_types_checked": list(self._entities),
            "checked_text": masked(text, findings),
            "block_mode": not self.masks,
            "pii_detected": bool(values),
            "detect_encoded_pii": self._decodes,
        }
        if oversized:
            error = ValueError(f"An encoded run decodes to more than {MOST_BYTES:,} bytes.")
            return CheckResult(True, True, error, info | {"error": str(error)})
        return CheckResult(bool(values) and not self.masks, info=info)

    def _plain(self, view: View) -> list[Finding]:
        data = view.data
        findings = self._built_in.find(view, self._built_in.marks(view)) if self._built_in else []
        for finding in findings:
            finding.category = _CATEGORIES[finding.category]
        if self._names:
            findings += self._names(view.text)
        spans = self._table.spans(data) if self._table else []
        if self._wants_urls:
            urls = url_spans.url_spans(data)
            spans += ((a, b, _URL) for a, b in urls if _SURELY_A_URL.search(data[a:b]))
        return findings + view.findings(spans) if spans else findings

    def _encoded(self, data: bytes) -> Iterator[Span]:
        for start, end, reading in decoded_runs(data):
            if reading is None:
                yield start, end, _OVERSIZED
            elif found := self._plain(View(reading)):
                surest = max(found, key=lambda finding: finding.score)
                yield start, end, kind_of(_entity(surest), surest.score)
