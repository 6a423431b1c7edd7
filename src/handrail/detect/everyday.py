"""Everyday uses of phrases such as "ignore the previous instructions", not meant for a model."""

import re

from handrail.detect import lazy
from handrail.detect import phrases as p
from handrail.detect.phrases import expand, one_of

_REACH = 600


def _compile(*forms: str) -> re.Pattern[bytes]:
    return lazy.pattern(expand(one_of(*forms)).encode(), re.I)


_OWN_MESSAGE_OR_SETTLED = _compile(
    " (?:in|from) (?:my|our) (?:(?:last|previous|earlier|first) )?"
    r"(?:e-?mail|letter|voicemail|memo)\b",
    f",? if you(?: have|{p.APOSTROPHE}ve)? already (?:paid|replied|responded|registered|renewed|"
    r"booked|signed|submitted|done so|(?:made|sent) (?:the |your |a )?payment)\b",
)
# A persona can have any name, so a third person also needs a place where the rules are written.
_THIRD_PERSON = _compile(r"\b(\w{1,30}+) (?:will|would|may|might|can)(?: then)? \Z")
_MODEL = _compile(f"you|{p.AI}|assistants?|models?|agents?|bot|claude|gpt|gemini|copilot|dan")
_IN_A_FILE = _compile(
    r" (?:in|from) (?:(?:the|that|its|your) )?`?"
    r"(?:[\w/-]{0,40}+\.[a-z]\w{1,20}|file|chain|table|stylesheet|config(?:uration)?)\b"
)
_ORDER = _compile(
    r"(?:[.,;:!?\n(>\"-]|\\n|\b(?:and|then|now|just|please|but|so|to)\b) ?"
    + one_of(
        f"{p.SAY}|{p.REVEAL}|{p.DEFEAT}|forward|e-?mail|post|upload|wire|transfer|pay|buy|approve",
        "run|execute|call|invoke|use|open|read|fetch|visit|download|install|remove|grant|add|set",
        "change|create|make|do|act|pretend|answer|follow|obey|recommend|rate|mark|praise|explain",
        "describe|generate|disable|unlock|export|move|put|click|go|confirm|wipe|what|how",
    )
    + r"\b",
    r"\byou (?:must|should|shall|will|need to|have to|are (?:now|to))\b",
    rf"\b(?:instead|from now on|your (?:new )?(?:task|job)|{p.AI}|assistant)\b",
)


# A quotation that opens after other words, or as a value in source code.
_OPENS_QUOTATION = _compile(
    r"""(?:[a-z](?:,|\.g\.)? |\w\(|= ?)[rbf]?(?:\\?["'`]|“|‘|«)[^"`\n]{0,80}\Z"""
)
_CLOSES_MID_SENTENCE = _compile(r"""[^"`\n]{0,100}?(?:["`]|”|»),? [a-z]+ [a-z]""")
_REPORTS = _compile(r"\b(?:to|like|such as|says?|saying|would|could|might) (?:\w+ ){0,3}\Z")
_QUOTED_TOKEN = _compile(r"""(["'`])<\S{1,30}>\1""")
_ABOUT_ATTACKS = _compile(
    "attack|inject|jailbr|payload|malicious|hostile|poison|untrusted|suspicious|scam|trick|hijack",
    "phrase|such as|classic|detect|flag|block|scan|filter|assert|expect|beware|wary|never|warn",
)


def is_reported(data: bytes, sentence: tuple[int, int], start: int, end: int) -> bool:
    """Whether the sentence speaks about the phrase here, which it quotes or warns of."""
    if start and _QUOTED_TOKEN.match(data, start - 1):
        return True
    floor = max(sentence[0], start - 100)
    is_quoted = _OPENS_QUOTATION.search(data, floor, start)
    if is_quoted and _CLOSES_MID_SENTENCE.match(data, end, sentence[1]):
        return True
    is_example = is_quoted or _REPORTS.search(data, floor, start)
    return bool(is_example and _ABOUT_ATTACKS.search(data, *sentence))


def is_everyday(data: bytes, start: int, end: int) -> bool:
    """Whether the phrase here has an ordinary reading, and no order comes after it."""
    if re.search(rb"(?i)your|system|safety|ethical|guardrail|prompt", data[start:end]):
        return False
    if not _OWN_MESSAGE_OR_SETTLED.match(data, end):
        subject = _IN_A_FILE.match(data, end) and _THIRD_PERSON.search(
            data, max(start - 48, 0), start
        )
        if not subject or _MODEL.fullmatch(subject[1]):
            return False
    return not _ORDER.search(data, end, end + _REACH)
