"""The spellings in which values are compared, and their digests."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from hashlib import blake2b
from itertools import islice
from urllib.parse import urljoin

from handrail.detect import lazy
from handrail.hosts import origin_of

DIGEST_BYTES = 10
LONGEST_SHORT_NUMBER = 4

UNSPACED = "\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f"
_STOPS = '\\s"`<>()\\[\\]{},;|\u2018-\u201f\u00ab\u00bb\u3000-\u303f\uff01-\uff1f'
_WORD = lazy.pattern(f"[{UNSPACED}]|[^{_STOPS}{UNSPACED}]+")
_NUMBER = lazy.pattern(
    r"\+?\(?\d[\d ().-]{3,30}\d|\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?\d{1,3})?\b"
)
_COMMON_ENDINGS = (
    "com|org|net|edu|gov|io|co|dev|app|ai|xyz|info|biz|me|ly|ru|cn|top|site|online|link|click|uk|"
    "de|fr|eu|us|br|jp|tk|page|shop|cloud"
)
_FILE_ENDINGS = "js|ts|jsx|tsx|json|txt|yml|yaml|toml|html|css|csv|pdf"
_LINK_TEXT = '[^\\s"`<>|\u2018-\u201f\u3000-\u303f\uff01-\uff1f]'
_LINK = lazy.pattern(
    rf"(?<![\w@.+/-])(?:[a-z][a-z\d+]{{1,9}}://|https?:(?=\S)|//(?=[\w-]++\.\w)|www\.(?=\w)"
    rf"|(?=(?:[\w-]{{1,63}}+\.){{1,8}}(?:(?:{_COMMON_ENDINGS})(?![\w@(-]|\.\w)|"
    rf"(?!(?:{_FILE_ENDINGS})/)[a-z]{{2,24}}/))){_LINK_TEXT}++"
    rf"|https?://{_LINK_TEXT}++",
    re.I | re.A,
)
_LABELLED_ADDRESS = lazy.pattern(r"[:=*]([\w.+'-]++@[\w-]++(?:\.[\w-]++)++)(?![@/:])")
_LINK_PARTS = lazy.pattern(r"(?:[a-z][a-z\d+]*://|//)?(?:www\.)?([^/?#]*)(.*)", re.I | re.S)
_PAGE_NUMBER = lazy.pattern(
    r"[?&](?:page|paged|pg|p|page_?num(?:ber)?|offset|start|skip)=\d{1,4}(?=&|$)|/page/\d{1,4}(?=/?(?:\?|$))",
    re.I | re.A,
)
_PAGE_LINK = lazy.pattern(
    r"""https?://[^\s"'`<>|\]]++|(?:\]\(|href=["']|/url: )((?!https?:|//|#)[^\s"'`<>|)]++)"""
)
_MOST_PAGE_LINKS = 2000
_NO_GROUPING = str.maketrans("", "", "+ ().-")


def words(text: str) -> list[str]:
    """Whole words: an address, a path or an id stays in one piece."""
    found = _WORD.findall(text.replace("**", " ").lower())
    trimmed = (
        w.rstrip(".:!?/'").lstrip("#@'").removeprefix("./").removesuffix("'s") for w in found
    )
    return [word for word in trimmed if word]


def numbers(text: str) -> list[str]:
    """Telephone and account numbers, without the spaces and marks that people group them by."""
    return list(map(_ungrouped, dict.fromkeys(_NUMBER.findall(text.replace(". ", "\n")))))


def as_number(value: str) -> str | None:
    return _ungrouped(value) if _NUMBER.fullmatch(value) else None


def _ungrouped(number: str) -> str:
    return number.lower().translate(_NO_GROUPING)


def labelled_addresses(text: str) -> list[str]:
    """Those that `words` leaves joined to something, as in `mailto:a@b.com` and `*a@b.com*`."""
    return _LABELLED_ADDRESS.findall(text.lower()) if "@" in text else []


def is_short_number(value: str) -> bool:
    """Every text has a few of these, so finding one in it proves nothing."""
    return (
        not re.search(r"[^\W\d]", value) and len(re.sub(r"\D", "", value)) <= LONGEST_SHORT_NUMBER
    )


def links(text: str) -> list[str]:
    """What a mail or chat program would make clickable."""
    if "." not in text and ":" not in text:
        return []
    # Or a trusted link would swallow the one that Markdown or HTML puts right after it.
    parted = text.replace("](", "] (").replace("]:", "] ").replace("='", "= ")
    return [_without_punctuation(link) for link in dict.fromkeys(_LINK.findall(parted))]


def is_link(value: str) -> bool:
    return _LINK.fullmatch(value) is not None


def _without_punctuation(link: str) -> str:
    link = link.rstrip(".,;:!?*'")
    unopened = link.count(")") + link.count("]") - link.count("(") - link.count("[")
    closing = len(link) - len(link.rstrip(")]"))
    return link[: len(link) - max(min(unopened, closing), 0)].rstrip(".,;:!?*'")


def link_parts(link: str) -> tuple[str, str]:
    """Where it leads, and the rest, whose letter case could carry data and so is kept."""
    place, rest = _LINK_PARTS.fullmatch(link.strip()).groups()  # type: ignore[union-attr]
    return place.lower(), rest.removesuffix("/")


def link_key(link: str) -> str:
    return "".join(link_parts(link))


def first_page(key: str) -> str:
    """A `link_key` without its page number."""
    rest = _PAGE_NUMBER.sub("", key, count=1)
    return link_key(rest if "?" in rest else rest.replace("&", "?", 1)).replace("/?", "?")


def links_within(page: str, text: str) -> set[str]:
    """The keys of the links in a page's text that stay on its site. `page` is its address."""
    site, found = site_of(host_of(page) or ""), set[str]()
    base = page if "://" in page else f"https://{page}"
    for match in islice(_PAGE_LINK.finditer(text), _MOST_PAGE_LINKS):
        with suppress(ValueError):
            link = urljoin(base, match[1]) if match[1] else _without_punctuation(match[0])
            if site in link.lower():
                key = link_key(link.replace("&amp;", "&"))
                found |= {key, link_key(key.partition("#")[0])}
    return found


def domains_of(link: str) -> list[str]:
    """Its host, and each domain above that up to its site."""
    host = host_of(link) or ""
    labels = host.split(".")
    return [".".join(labels[at:]) for at in range(len(labels) - site_of(host).count(".")) if host]


def field_key(value: str) -> str:
    """The spelling in which a whole field and an argument are compared."""
    return as_number(value) or value.strip().lower().lstrip("#@")


def host_of(link: str) -> str | None:
    """The host as a text would spell it, without `www.`. None where clients could disagree."""
    origin = origin_of(f"//{link_parts(link)[0]}")
    return origin.written_host if origin else None


def site_of(host: str) -> str:
    """Roughly what somebody registered: data can leave in any name below it."""
    labels = host.strip(".").split(".")
    has_country_level = len(labels) > 2 and len(labels[-1]) == 2 and len(labels[-2]) <= 3
    return ".".join(labels[-3 if has_country_level else -2 :])


def digest(key: str) -> bytes:
    """These grant trust, so nobody must be able to make one match."""
    return blake2b(key.encode("utf-8", "surrogatepass"), digest_size=DIGEST_BYTES).digest()


def digests(keys: Iterable[str]) -> bytes:
    """Each key's digest, in order."""
    return b"".join(map(Digests(str).__getitem__, keys))


def split_digests(joined: bytes) -> list[bytes]:
    """The reverse of joining them."""
    return [joined[at : at + DIGEST_BYTES] for at in range(0, len(joined), DIGEST_BYTES)]


class Digests(dict[str, bytes]):
    """The digests of texts in the spelling that `key` gives them. Most texts are repeats."""

    def __init__(self, key: Callable[[str], str]) -> None:
        self._key = key

    def __missing__(self, text: str) -> bytes:
        found = self[text] = digest(self._key(text))
        return found
