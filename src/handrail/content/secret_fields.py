"""Which fields hold secrets, going by their names, in data and in data written out as text."""

import re
from functools import lru_cache

from handrail.detect import Finding, lazy
from handrail.detect.detector import LocalDetector, new_trigger_id
from handrail.detect.finding import Kind
from handrail.detect.scanner import Marks, Trigger
from handrail.detect.view import View, decode

SECRET = Kind("fields", "secret.secret", 0.5)
DESCRIPTIVE_KEYS = frozenset({"type", "kind", "scheme", "format", "title", "description"})
"""Inside a secret field, these say what it is and not what it holds."""

# Names are matched at their ends. A space stands for any way of joining two words, or none.
_CREDENTIALS = (
    "passw(?:or)?d|passphrase|senha|secret|token|authorization|credentials?"
    "|(?:api|access|secret|private) key"
)
_OTHER_SECRETS = (
    "passw(?:or)?d (?:s|[12]|hash|confirm|confirmation)|secret (?:string|value)|pass (?:code|phrase)"
    "|(?:api|access|private) keys|(?:signing|encryption|master|account) key|seed phrase"
    "|(?:recovery|backup) codes?"
)
_NOT_A_PASSWORD = r"(?i:true|false|yes|no|y|n|ok|pass|fail|\d{1,3}(?:\.\d+)?)\Z"
_PATH = r"(?:[~.]{0,2}/|[A-Za-z]:[\\/]|[~.]\Z)[\w ./\\@+-]*\Z"
_AMBIGUOUS = {
    "pass": rf"(?!{_NOT_A_PASSWORD})",
    "pwd": rf"(?!{_PATH})",
    "pin(?: (?:code|number))?": r"\d{4,12}\Z",
    "cv[vc]2?|(?:security|card) code": r"\d{2,8}\Z",
    "t?otp|(?:t?otp|mfa|2fa|auth|verification|one time) code": r"(?=.*\d).{4}",
    "auth": r"(?![A-Za-z_ -]*[12]?\Z)",
    "mnemonic": r"(?:\w+ ){11}",
}
"""Names that have other meanings, each with how a value begins when it is a secret."""


def _joined(names: str) -> str:
    return names.replace(" ", "[ _.-]?")


_CREDENTIAL_NAME = lazy.pattern(
    rf"(?:{_joined(_CREDENTIALS)}|(?<![a-z])pw|\A(?:set-)?cookie)\Z", re.I
)
_OTHER_NAME = lazy.pattern(rf"(?:{_joined(_OTHER_SECRETS)})\Z", re.I)
_WORD_START = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
# Cursors and counts are called tokens too, and tickets, filters and rounds are passes.
_PLAIN_NAME = lazy.pattern(
    _joined(
        "(?:(?:page|paging|pagination|next|prev|previous|continuation|cursor|sync|resume|max|per|"
        "stop|start|end|pad|eos|bos|idempotency|client) token|(?:boarding|season|day|guest|first|"
        "second|last|single|multi|low|high|band|render|compiler|forward|backward|by|must|should|"
        r"tests?) pass|\Apincode)\Z"
    ),
    re.I,
)
_ANYTHING = lazy.pattern("")
_LONGEST_NAME = 64


@lru_cache(maxsize=4096)
def is_secret_field(name: str) -> bool:
    """Whether the name alone says that the field holds a credential."""
    return bool(_CREDENTIAL_NAME.search(name)) and not _PLAIN_NAME.search(name)


@lru_cache(maxsize=4096)
def secret_shape(name: str) -> re.Pattern[str] | None:
    """What a value matches if it is a secret under this name. None for an ordinary name."""
    if _PLAIN_NAME.search(name := name[-_LONGEST_NAME:]):
        return None
    if _CREDENTIAL_NAME.search(name) or _OTHER_NAME.search(name):
        return _ANYTHING
    for names, shape in _ambiguous():
        if names.search(name):
            return shape
    return None


@lru_cache(maxsize=1)
def _ambiguous() -> list[tuple[re.Pattern[str], re.Pattern[str]]]:
    return [
        (lazy.pattern(rf"{_WORD_START}(?i:{_joined(names)})\Z"), lazy.pattern(shape))
        for names, shape in _AMBIGUOUS.items()
    ]


def holds_secret(name: str, value: str) -> bool:
    """Whether `value` is a secret, given that its field is called `name`."""
    shape = secret_shape(name)
    return bool(value and shape and shape.match(value))


_NAMES = _joined("|".join([_CREDENTIALS, _OTHER_SECRETS, *_AMBIGUOUS, "pw|cookie"])).encode()
_LINK = rb"""[\\"'\]]* ?[:=>]"""
"""What follows a name: `=`, `":`, `]=` or `>`."""
_PAIR = rb"""[\\"'], ?[\\"']+value[\\"']+:"""
"""What follows it in `{"name": "password", "value": ...}`."""
_NAME = lazy.pattern(rb"(?<![\w.-])([\w.-]++)(%b|\\*%b| )\Z" % (_LINK, _PAIR), re.I)
_QUOTED = rb"""b?(?P<quote>\\*+["'])(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\\\n]))*+)(?P=quote)"""
_VALUE = lazy.pattern(
    rb"""(?P<gap>>?\s{0,8}+)(?:%b|(?P<nested>[\[{])|(?:(?i:basic|bearer|token) )?"""
    rb"""(?P<bare>(?:[^\s&;|,"'`<>()\[\]{}\\]|[,()](?=\w))++)(?P<after>[,()\[]?))""" % _QUOTED
)
_LITERAL = lazy.pattern(
    rb"""%b(?P<key>\s?:)?|(?<![\w.])(?P<bare>\d[\d.]*+)|[\[{]|[\]}]""" % _QUOTED
)
_STAND_IN = lazy.pattern(r"[$<{]|%[rs(]|\[[A-Z0-9_]+\]\Z|(?:\*+|\.+|null|None|[Tt]rue|[Ff]alse)\Z")
_VARIABLE = lazy.pattern(rb"[A-Za-z_][\w.]*")
_CODE = lazy.pattern(
    rb"[a-z_][a-z\d_.]*\(|[A-Za-z_]\w*\.[A-Za-z_.]+\Z|[a-z_]*(?:token|key|secret)\Z"
)
_REACH = 4096
_TRIGGER = new_trigger_id()


class SecretFields(LocalDetector):
    """Finds the values of secret fields in JSON, forms, URLs, XML, options and printed objects."""

    name = config = SECRET.detector
    triggers = (
        Trigger(_TRIGGER, rb"(?:%b)%b" % (_NAMES, _LINK), caseless=True),
        Trigger(_TRIGGER, _PAIR, caseless=True),
        Trigger(_TRIGGER, rb"--(?:[a-z]+-)?(?:pass(?:word|phrase)?|secret|token|api-key|otp|pin) "),
    )

    def find(self, view: View, marks: Marks) -> list[Finding]:
        data, spans, done = view.data, [], 0
        for _, after in marks.get(_TRIGGER, ()):
            named = after > done and _NAME.search(data, max(after - 2 * _LONGEST_NAME, 0), after)
            if not named or not secret_shape(name := named[1].decode()):
                continue
            if name.startswith("--no-") or not (value := _VALUE.match(data, after, after + _REACH)):
                continue
            places, done = _values(value, named[2][-1:])
            for start, end in places:
                text = decode(data[start:end])
                if holds_secret(name, text) and not _STAND_IN.match(text):
                    spans.append((start, end, SECRET))
        return view.findings(spans) if spans else []


def _values(value: re.Match[bytes], link: bytes) -> tuple[list[tuple[int, int]], int]:
    """Where the field's value is, or those inside it, and its end. `link` ties it to its name."""
    if value["quote"]:
        return [value.span("quoted")], value.end()
    if value["bare"]:
        return [] if _is_code_or_prose(value, link) else [value.span("bare")], value.end()
    places, depth, key = [], 0, ""
    for literal in _LITERAL.finditer(value.string, value.start("nested"), value.endpos):
        if literal["key"]:
            key = decode(literal["quoted"])
        elif not literal.lastgroup:
            depth += 1 if literal[0] in b"[{" else -1
        elif key not in DESCRIPTIVE_KEYS:
            places.append(literal.span("quoted" if literal["quote"] else "bare"))
        if not depth:
            break
    return places, literal.end()


def _is_code_or_prose(value: re.Match[bytes], link: bytes) -> bool:
    """As in `f(token=token)`, `password = read()`, `token: str` and `invalid token: expired`."""
    bare, data = value["bare"], value.string
    if link == b">":
        return not data.startswith(b"</", value.end())
    if bare[:1] in b"-=:" or value["after"] in (b"(", b"[") or _CODE.match(bare):
        return True
    if link == b":" or value["gap"]:
        is_printed = data[value.pos - 2] in b"\"'"
        return not (re.search(rb"\d", bare) and (is_printed or len(bare) > 2))
    return bool(value["after"] and _VARIABLE.fullmatch(bare))
