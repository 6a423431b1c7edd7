"""The secrets detector: provider keys, tokens, private keys and labelled values."""

import base64
import re
from collections import defaultdict
from functools import cache

from handrail.detect import assignments, lazy, options, pem, urls
from handrail.detect.detector import Confirm, ValueDetector, new_trigger_id
from handrail.detect.finding import Finding, Kind, Span
from handrail.detect.providers import KEY_FORMATS, KeyFormat
from handrail.detect.scanner import Marks, Trigger, literal
from handrail.detect.validators import entropy
from handrail.detect.view import View

_BASIC = Kind("secrets", "secret.basic_auth", 0.9)
_BEARER = Kind("secrets", "secret.bearer_token", 0.85)

_JWT = KeyFormat("jwt", ("eyJ",), r"[\w-]{4,4096}+\.eyJ[\w-]{2,}+\.[\w-]*+", 0.9, 0)
_FORMATS: dict[bytes, list[KeyFormat]] = defaultdict(list)
for _format in (*KEY_FORMATS, _JWT):
    for _prefix in _format.prefixes:
        _FORMATS[_prefix.encode()].append(_format)
_PREFIXES_BY_ENDING: dict[bytes, list[bytes]] = defaultdict(list)
for _bytes in sorted(_FORMATS, key=len, reverse=True):
    _PREFIXES_BY_ENDING[_bytes[-3:]].append(_bytes)

# These prefixes are also parts of everyday words, so their triggers read on into the key.
_WORDLIKE = (b"pat", b"re_", b"cal_", b"KEY", b"key_", b"key-", b"sk_", b"sl.", b"nfo_", b"cs_")
_READ_ON = 14

_KEY_ID, _WORDLIKE_KEY_ID = new_trigger_id(), new_trigger_id()
_BEARER_TRIGGER = Trigger(new_trigger_id(), rb"bearer[ \t]", caseless=True)
_BASIC_TRIGGER = Trigger(
    new_trigger_id(), rb"authorization[ \t:=,>*`\"'\\\]]{1,10}basic ", caseless=True
)

_KEY_OPENS = lazy.pattern(rb"(?<!\w)|(?<=\\[nrt])|(?<=%[0-9A-F]{2})")
_PLAIN_NAME = lazy.pattern(rb"(?:(?:[a-z]{2,14}+\d{0,3}+|v\d++)(?:[_-]++|\Z)){3,}+")
_BEARER_VALUE = lazy.pattern(rb"[ \t]{0,8}([\w.~+/-]{19,}[\w~+/-]={0,2})")
_BASIC_VALUE = lazy.pattern(rb"((?:[A-Za-z0-9+]|\\?/){8,}+)={0,2}")
# The password may be empty: some services take a key as the user's name.
_LOGIN = lazy.pattern(rb"[ -9;-~\xc2-\xdf\x80-\xbf]*+:([^\x00-\x1f]*+)\n?")
_ENTROPY_SAMPLE = 256


@cache
def _body(pattern: str) -> re.Pattern[bytes]:
    return re.compile(pattern.encode())


def _looks_random(body: bytes, min_entropy: float) -> bool:
    return not min_entropy or (entropy(body) > min_entropy and not _PLAIN_NAME.fullmatch(body))


def _confirm_keys(data: bytes, places: list[tuple[int, int]]) -> list[Span]:
    spans: dict[int, Span] = {}
    # How far each format has read. Reading on from there keeps `sk-sk-sk-...` linear.
    read_to: dict[KeyFormat, int] = {}
    for _, after in places:
        for prefix in _PREFIXES_BY_ENDING[data[after - 3 : after]]:
            start = after - len(prefix)
            if not (data.endswith(prefix, 0, after) and _KEY_OPENS.match(data, start)):
                continue
            for key in _FORMATS[prefix]:
                if start < read_to.get(key, 0) or not (body := _body(key.body).match(data, after)):
                    continue
                end = body.end()
                read_to[key] = end - _ENTROPY_SAMPLE
                sample = data[after : min(end, after + _ENTROPY_SAMPLE)]
                if not data[end : end + 1].isalnum() and _looks_random(sample, key.min_entropy):
                    # A longer prefix fires later, and knows the provider better.
                    end = max(end, spans[start][1]) if start in spans else end
                    spans[start] = start, end, Kind("secrets", f"secret.{key.name}", key.score)
                    read_to[key] = end
                    break
    return list(spans.values())


def _confirm_bearer_tokens(data: bytes, places: list[tuple[int, int]]) -> list[Span]:
    matches = (_BEARER_VALUE.match(data, after) for _, after in places)
    return [
        (*match.span(1), _BEARER)
        for match in matches
        if match
        and _looks_random(match[1][:_ENTROPY_SAMPLE], 3.5)
        and not re.fullmatch(rb"[A-Z_]+_[A-Z]+", match[1])
    ]


def _confirm_basic_auth(data: bytes, places: list[tuple[int, int]]) -> list[Span]:
    spans: list[Span] = []
    for _, after in places:
        if match := _BASIC_VALUE.match(data, after):
            digits = match[1].replace(b"\\", b"")
            whole_bytes = digits[: len(digits) - (len(digits) % 4 == 1)]
            login = _LOGIN.fullmatch(base64.b64decode(whole_bytes + b"=="))
            if login and not urls.STAND_IN.match(login[1]):
                spans.append((*match.span(), _BASIC))
    return spans


def _confirm_wordlike_keys(data: bytes, places: list[tuple[int, int]]) -> list[Span]:
    return _confirm_keys(data, [(0, after - _READ_ON) for _, after in places])


_CONFIRMS: dict[Trigger, Confirm] = {
    **{Trigger(_KEY_ID, literal(p)): _confirm_keys for p in _FORMATS if p not in _WORDLIKE},
    **{
        Trigger(_WORDLIKE_KEY_ID, rb"%b[\w-]{%d}" % (literal(p), _READ_ON)): _confirm_wordlike_keys
        for p in _WORDLIKE
    },
    **dict.fromkeys(assignments.TRIGGERS, assignments.confirm_assignments),
    urls.TRIGGER: urls.confirm_url_passwords,
    _BEARER_TRIGGER: _confirm_bearer_tokens,
    _BASIC_TRIGGER: _confirm_basic_auth,
    options.MYSQL_TRIGGER: options.confirm_mysql_passwords,
    options.LOGIN_TRIGGER: options.confirm_logins,
    options.SSHPASS_TRIGGER: options.confirm_sshpass,
    pem.TRIGGER: pem.confirm_private_keys,
}


class SecretDetector(ValueDetector):
    """Finds API keys, tokens, private keys and passwords."""

    name = "secrets"
    types = (
        "private_key",
        "aws_secret_key",
        "bearer_token",
        "basic_auth",
        "generic_secret",
        "url_password",
        *dict.fromkeys(key.name for key in (_JWT, *KEY_FORMATS)),
    )
    triggers = tuple(_CONFIRMS)
    confirms = {trigger.id: confirm for trigger, confirm in _CONFIRMS.items()}
    unfinished = f"{assignments.UNFINISHED}|{options.UNFINISHED}|{pem.UNFINISHED}"

    def find(self, view: View, marks: Marks) -> list[Finding]:
        findings = super().find(view, marks)
        if len(findings) < 2:
            return findings
        # `api_key=sk-...` is one secret: keep the surest reading of each span.
        by_score = sorted(findings, key=lambda finding: finding.score)
        surest = {(finding.start, finding.end): finding for finding in by_score}
        return [finding for finding in findings if surest[finding.start, finding.end] is finding]
