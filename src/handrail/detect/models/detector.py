"""What the detectors that run a model share."""

import hashlib
import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from handrail.bounded import BoundedCache
from handrail.detect.detector import Detector
from handrail.detect.finding import Finding
from handrail.detect.view import View, decode, encode
from handrail.errors import unreadable

T = TypeVar("T")

MAX_CHARACTERS = 1_000_000
"""In one scan. A model needs minutes for that much."""

_ANSWERS_KEPT = 50_000
_ESCAPED_SPACE = re.compile(r"\\[nrt]")
_SURROGATE = re.compile("[\ud800-\udfff]")


class ModelDetector(Detector):
    """Too slow for an event loop, and quicker with many texts at once than with each alone."""

    lookback_chars = 0

    def __call__(self, text: str) -> list[Finding]:
        return self.find_all([text])[0]

    def find_all(self, texts: Sequence[str], start: int = 0) -> list[list[Finding]]:
        """Each text's findings. What ends before `start` need not be read."""
        if sum(map(len, texts)) > MAX_CHARACTERS:
            raise unreadable(
                f"A model reads at most {MAX_CHARACTERS:,} characters in a scan.", "Send less."
            )
        return self._find([View(text) for text in texts], start)

    @abstractmethod
    def _find(self, views: list[View], start: int) -> list[list[Finding]]: ...


def legible(text: str) -> str:
    """With spaces, in the same places, for what a tokenizer would misread or refuse."""
    return _SURROGATE.sub(" ", _ESCAPED_SPACE.sub("  ", text))


def unmasked(view: View) -> str:
    return decode(view.data) if view.is_unmasked else view.text


class Remembered(Generic[T]):
    """Asks `work` only about new texts: an agent sends its history again at every step."""

    def __init__(self, work: Callable[[list[str]], list[T]]) -> None:
        self._work = work
        self._answers: BoundedCache[bytes, T] = BoundedCache(_ANSWERS_KEPT)

    def __call__(self, texts: Sequence[str]) -> list[T]:
        keys = [hashlib.blake2b(encode(text), digest_size=16).digest() for text in texts]
        known = {key: answer for key in keys if (answer := self._answers.get(key)) is not None}
        if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in known}:
            for key, answer in zip(new, self._work(list(new.values())), strict=True):
                known[key] = self._answers.setdefault(key, answer)
        return [known[key] for key in keys]
