"""Where the URLs of a text begin and end."""

import re
from collections.abc import Iterator
from functools import cache

from handrail.checks.local.top_level_domains import TOP_LEVEL_DOMAINS
from handrail.detect.scanner import Scanner, Trigger
from handrail.detect.view import decode, encode

HOSTLESS = ("data", "javascript", "vbscript", "mailto")

# Browsers drop these from a URL, so they can hide a scheme or the rest of a host.
_BREAK = r"[\t\r\n]"
_OPENINGS = ("https://", "http://", "ftp://", *(f"{scheme}:" for scheme in HOSTLESS))
_KNOWN = "|".join(f"{_BREAK}*".join(opening) for opening in _OPENINGS)

_LETTER = r"a-z0-9\xc0-\xd6\xd8-\xf6\xf8-\u053f\u1e00-\u1eff"
_LABEL = rf"[{_LETTER}][{_LETTER}_-]{{0,62}}+"
_NAME = rf"{_LABEL}(?:\.{_LABEL}){{1,126}}+"
_LOCAL = rf"[{_LETTER}_.%+-]"
_START = re.compile(
    rf"\\[nrt](?=https?:)|(?P<known>(?=http|(?<![a-z0-9]).)(?:{_KNOWN}))"
    r"|(?P<scheme>(?<![a-z])[a-z](?:[a-z0-9+]|-(?!http)){0,31}+:(?:\\?/){2})"
    rf"|(?:(?<!{_LOCAL})(?P<user>{_LOCAL}++@)|(?<![{_LETTER}]))(?P<name>{_NAME})",
    re.I,
)
_STOP = r"\s<>\"`\x00“”‘’«»—…，。、【】「」『』《》"
# Brackets count only in pairs, and a list of URLs needs no spaces.
_BODY = (
    rf"(?:[^{_STOP}()\[\],;|']++|\([^{_STOP}()]*+\)|\[[^{_STOP}\[\]]*+\]|[(\[]|[)\]](?=/)"
    r"|[,;|'](?![a-z]{2,10}://|(?:data|javascript|vbscript):|[,;]))*+"
)
# Nothing may end a URL before its `@`, or the user's name would pass for the host.
_AFTER_SCHEME = re.compile(rf"(?:[^\s<>\"/?#\\]*@)?{_BODY}", re.I)
_AFTER_HOSTLESS = re.compile(_BODY, re.I)
_AFTER_NAME = re.compile(rf"(?::\d++)?(?:[/?#]{_BODY})?", re.I)
_GOES_ON = re.compile(rf"(?:{_BREAK}++(?:[.@][\w-]|:\d|/?\.\./|/?%2e){_BODY})++", re.I)
_GOES_ON_IN_QUOTES = re.compile(rf"{_BREAK}[^ \"'<>()=]*?[^\s\"'<>()=](?=[\"')])")
_LINK_OPENERS = ('="', "='", "](")
_TRAILING = ".,;:!?'*_~|([{}\\"
_OCTET = r"(?:25[0-5]|2[0-4]\d|[01]?\d?\d)"
_IPV4 = re.compile(rf"(?<![^_-]){_OCTET}(?:\.{_OCTET}){{3}}(?![^_-])")
_ENDING = re.compile(r"xn--[a-z0-9-]*[a-z0-9]|[^\W\d_]{2,}+(?!\d)", re.I)

UNFINISHED = "|".join(
    [
        # A URL may hold any script, and may go on after a line break.
        r"(?:[.:][!-~\x{c0}-\x{53f}\x{1e00}-\x{1eff}]*[/?#]|(?i:data|script|mailto):)[^ ]*",
        *sorted(
            {
                f"(?i:{f'{_BREAK}*'.join(opening[:length])}){_BREAK}+"
                for opening in _OPENINGS
                for length in range(1, len(opening))
            }
        ),
        rf"(?i:{_KNOWN})[^ ]*",
    ]
)


@cache
def _scanner() -> Scanner:
    patterns = (
        rb":[\t\r\n\\]*/",
        rb"(?:t[\t\r\n]*[ao]|p[\t\r\n]*t)[\t\r\n]*:",
        # Dotted names fill technical text, so only those with a chance of being a domain fire.
        rb"[\w\x80-\xbf-]\.(?:[a-z]{2,3}(?:[^a-z]|\z)|xn--|[a-z]*[\xc3-\xd4\xe1])",
        rb"www\.",
        rb"\.[\w-]+/",
        *(rb"\.%b" % top.encode() for top in sorted(TOP_LEVEL_DOMAINS) if len(top) > 3),
        rb"\d\.\d{1,3}\.\d{1,3}\.\d",
    )
    return Scanner(Trigger(0, pattern, caseless=True) for pattern in patterns)


def url_spans(data: bytes) -> Iterator[tuple[int, int]]:
    """Byte offsets, in order."""
    done = 0
    for _, after in _scanner().scan(data).get(0, ()):
        if after <= done:
            continue
        # The trigger's last byte may be the space after the word.
        offset = data.rfind(b" ", 0, after - 1) + 1
        done = data.find(b" ", after - 1) + 1 or len(data)
        word, read = decode(data[offset:done]), 0
        for start, end in _in_word(word):
            first = offset + len(encode(word[read:start]))
            offset, read = first + len(encode(word[start:end])), end
            yield first, offset


def _in_word(word: str) -> Iterator[tuple[int, int]]:
    position = 0
    while match := _START.search(word, position):
        position = match.end()
        if match["name"]:
            span = _bare(word, match)
            # The last label may be the scheme of a URL that follows a full stop.
            position = span[1] if span else word.rfind(".", 0, position) + 1
        elif match.lastgroup and (span := _with_scheme(word, match)):
            position = span[1]
        else:
            continue
        if span:
            yield span


def _end_of(pattern: re.Pattern[str], word: str, start: int) -> int:
    match = pattern.match(word, start)
    return match.end() if match else start


def _trimmed(word: str, start: int, end: int) -> int:
    rest = word[start:end]
    kept = rest.rstrip(_TRAILING)
    # `/..` is a step up, not the end of a sentence.
    if kept.endswith("/") and rest.startswith("..", len(kept)):
        return start + len(kept) + 2
    return start + len(kept.removesuffix("'s"))


def _with_scheme(word: str, match: re.Match[str]) -> tuple[int, int] | None:
    start, body = match.span()
    is_link = word.endswith(_LINK_OPENERS, 0, start)
    if match[0].endswith(":"):
        end = _trimmed(word, body, _end_of(_AFTER_HOSTLESS, word, body))
        # "JavaScript: a primer" is prose, but a link's script may begin with a space.
        return (start, end) if end > body or is_link else None
    end = _end_of(_GOES_ON, word, _end_of(_AFTER_SCHEME, word, body))
    if is_link:
        end = _end_of(_GOES_ON_IN_QUOTES, word, end)
    end = _trimmed(word, body, end)
    return (start, end) if end > body else None


def _bare(word: str, match: re.Match[str]) -> tuple[int, int] | None:
    start, end = match.span("name")
    name = match["name"]
    has_path = word.startswith("/", end)
    if match["user"]:
        if not has_path:
            return None
        start = match.start()
    elif address := _IPV4.search(name):
        start, end = start + address.start(), start + address.end()
        return start, _trimmed(word, end, _end_of(_AFTER_NAME, word, end))
    last = name.rfind(".") + 1
    ending = _ENDING.match(name, last)
    if not ending:
        return (start, end) if match["user"] else None
    top = ending[0].lower()
    is_domain = top in TOP_LEVEL_DOMAINS or top.startswith("xn--") or not top.isascii()
    if not (is_domain or has_path or name[:4].lower() == "www.") or word.startswith("://", end):
        return None
    end -= len(name) - ending.end()
    return start, _trimmed(word, end, _end_of(_AFTER_NAME, word, end))
