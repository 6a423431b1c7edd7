"""Secret Keys: tokens that look random, and the key formats of known providers."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal, NamedTuple
from urllib.parse import unquote

from pydantic import AfterValidator

from handrail.checks.base import CheckResult, LocalCheck
from handrail.checks.local.masks import disjoint, masked
from handrail.checks.local.runs import Runs
from handrail.detect import Finding, SecretDetector, entropy
from handrail.detect.finding import Kind, Span
from handrail.detect.regex import compile_linear
from handrail.detect.view import View, decode, encode
from handrail.errors import PolicyError
from handrail.policy.base import Many, Section, Text


class _Threshold(NamedTuple):
    length: int
    entropy: float
    classes: int


_THRESHOLDS = {
    "strict": _Threshold(10, 3.5, 2),
    "balanced": _Threshold(15, 3.8, 3),
    "permissive": _Threshold(20, 4.0, 3),
}
_PROVIDER_PREFIXES = ("sk-", "sk_", "ghp_", "AKIA", "xox", "SG.", "hf_")
_PREFIXES = (*_PROVIDER_PREFIXES, *"key- pk_ pk- api- apikey- token- secret- SHA:".split())
_EXTENSIONS = frozenset(
    "bat c conf config cpp cs css csv dll doc docx dylib fs gif "
    "go h hpp html ini jar java jpeg jpg "
    "js json jsx kt log md pdf php png ppt pptx py rb rs rst sh so sql svg toml ts tsv tsx txt vb "
    "vue war webp xls xlsx xml yaml yml".split()
)
_WEB = re.compile(r"https?://", re.I)
_PART = re.compile(r"[\w.-]+")
_TOKEN = re.compile(r"\S+")
_MARKUP = "*#"
_ONE_A_LINE = bytes.maketrans(b" \t\r\v\f\x1c\x1d\x1e\x1f", b"\n" * 9)
_OTHER_SPACE = re.compile(rb"\xc2\x85|\xe1\x9a\x80|\xe2\x80[\xa8\xa9]")
_IGNORES_LINES = re.compile(r"\\[Az]|\(\?[a-zA-Z]*-")
_ASCII_CLASSES = bytes(
    1 if c.islower() else 2 if c.isupper() else 3 if c.isdigit() else 4
    for c in map(chr, range(256))
)
_KIND = Kind("secrets", "secret.token", 0.6)
# These two are known by their surroundings, not by a format.
_FORMATS = [name for name in SecretDetector.types if name not in ("generic_secret", "url_password")]


def _compiles(pattern: str) -> str:
    try:
        compile_linear(pattern)
    except PolicyError as error:
        raise ValueError(" ".join(str(error).split())) from None
    return pattern


class SecretKeysConfig(Section):
    threshold: Literal["strict", "balanced", "permissive"] = "balanced"
    custom_regex: Many[Annotated[Text, AfterValidator(_compiles)]] | None = None


def _without_markup(token: str) -> str:
    return token.replace("*", "").replace("#", "")


def _count_classes(token: str) -> int:
    if token.isascii():
        return len(set(token.encode().translate(_ASCII_CLASSES)))
    chars = set(token)
    cased = sum(any(map(test, chars)) for test in (str.islower, str.isupper, str.isdigit))
    return cased + (not token.isalnum())


def _is_url_or_file(token: str) -> bool:
    stem, _, extension = token.rstrip(".,;:!?)]}>\"'`”’").rpartition(".")
    return bool(stem and extension.lower() in _EXTENSIONS) or _WEB.search(token) is not None


class SecretKeys(LocalCheck):
    config_model = SecretKeysConfig
    # A token runs to the next white space in every script.
    unfinished = rf"\S|{SecretDetector.unfinished}"

    def __init__(self, config: SecretKeysConfig) -> None:
        self._least = _THRESHOLDS[config.threshold]
        self._exempts = config.threshold != "strict"
        self._providers = SecretDetector(_FORMATS)
        self._long_runs, self._all_runs = Runs(rb"\S", self._least.length), Runs(rb"\S", 1)
        sources = config.custom_regex or ()
        self._custom = [compile_linear(source) for source in sources]
        self._custom_by_line = [
            compile_linear("" if _IGNORES_LINES.search(source) else f"(?m){source}")
            for source in sources
        ]

    def find(self, text: str) -> list[Finding]:
        view = View(text)
        findings = self._providers.find(view, self._providers.marks(view))
        if spans := list(self._tokens(view.data)):
            findings += view.findings(spans)
        for finding in findings:
            finding.replacement = "<SECRET>"
        return disjoint(text, findings)

    def report(self, text: str, findings: list[Finding]) -> CheckResult:
        info = {
            "detected_secrets": [_without_markup(finding.value) for finding in findings],
            "masked_text": masked(text, findings),
        }
        return CheckResult(bool(findings), info=info)

    def _tokens(self, data: bytes) -> Iterator[Span]:
        custom = self._custom if self._custom and self._may_match_custom(data) else ()
        for start, end in (self._all_runs if custom else self._long_runs)(data):
            run, done = decode(data[start:end]), 0
            # More than one only where the run holds white space from outside ASCII.
            for match in _TOKEN.finditer(run):
                token = _without_markup(match[0])
                if self._is_secret(token) or (
                    custom and token and any(pattern.search(encode(token)) for pattern in custom)
                ):
                    first = match.end() - len(match[0].lstrip(_MARKUP))
                    start, done = start + len(encode(run[done:first])), first
                    yield start, start + len(encode(match[0].strip(_MARKUP))), _KIND

    def _may_match_custom(self, data: bytes) -> bool:
        """One search of all tokens, each on a line of its own, spares most texts a search of each."""
        lines = data.translate(_ONE_A_LINE, _MARKUP.encode())
        if not lines.isascii():
            lines = _OTHER_SPACE.sub(b"\n", lines)
        return any(pattern.search(lines) for pattern in self._custom_by_line)

    def _is_secret(self, token: str) -> bool:
        if not self._is_varied(token):
            return False
        if self._exempts and _is_url_or_file(token):
            return self._holds_key(token)
        return token.startswith(_PREFIXES) or entropy(token) >= self._least.entropy

    def _is_varied(self, token: str) -> bool:
        return len(token) >= self._least.length and _count_classes(token) >= self._least.classes

    def _holds_key(self, token: str) -> bool:
        """Whether a query value or the file's stem is a provider's key."""
        address, _, query = token.partition("?")
        stem = address.replace("\\", "/").rpartition("/")[2].rpartition(".")[0]
        decoded = unquote(query)
        parts = _PART.findall(f"{unquote(stem)} {decoded}")
        if any(part.startswith(_PROVIDER_PREFIXES) and self._is_varied(part) for part in parts):
            return True
        return decoded != query and bool(self._providers(decoded))
