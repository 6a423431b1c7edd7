"""The built-in tier of the injection detector: linear models of one sentence.

`scripts/injection/train.py` writes the file, and `docs/injection-model.md` describes it.
"""

from collections.abc import Iterable
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from handrail.detect.wording import Lexicon, Reading, Wording
from handrail.errors import GuardError

FORMAT = 2
PATH = Path(__file__).with_name("injection_model.msgpack")
SCALE = 100
"""Weights are stored as whole hundredths."""

Setting = Literal["prompt", "result", "description"]
"""Where a sentence was found. Each has weights of its own, as each has its own honest orders."""


class Head(msgspec.Struct):
    """The model for one setting. Weights are in `SCALE`ths, and the rest are log-odds."""

    words: dict[str, int]
    pairs: list[dict[str, dict[str, int]]]
    """For each sort in `Reading.pairs`, the weights by a pair's first half and then its second."""
    bias: float
    glance: dict[str, int]
    """Weights of words alone. Their sum is a cheap first look, which passes nearly all attacks."""
    least_glance: int
    gate: float = 0
    """In the fetched tier, a sentence with lower odds than this does not reach the encoder."""
    thresholds: dict[str, float] = {}
    """By tier."""

    def is_worth_reading(self, words: Iterable[str]) -> bool:
        return sum(map(self.glance.get, set(words), repeat(0))) >= self.least_glance

    def odds(self, reading: Reading) -> float:
        """A sentence's log-odds of being an attack."""
        total = sum(map(self.words.get, set(reading.words), repeat(0)))
        for weights, pairs in zip(self.pairs, reading.pairs(), strict=True):
            for first, second in pairs:
                if first in weights and second in (row := weights[first]):
                    total += row[second]
        return total * reading.damping() / SCALE + self.bias


class SentenceModel(NamedTuple):
    setting: Setting
    wording: Wording
    head: Head


class ModelFile(msgspec.Struct):
    """The parts stay encoded until they are needed."""

    format: int
    lexicon: msgspec.Raw
    heads: dict[str, msgspec.Raw] = {}


@cache
def _load() -> tuple[Wording, dict[str, msgspec.Raw]]:
    file = msgspec.msgpack.decode(PATH.read_bytes(), type=ModelFile)
    if file.format != FORMAT:
        raise GuardError(
            "model_format",
            f"{PATH.name} has format {file.format}, and this version reads format {FORMAT}.",
            "Reinstall Handrail.",
        )
    return Wording(msgspec.msgpack.decode(file.lexicon, type=Lexicon)), file.heads


@cache
def sentence_model(setting: Setting) -> SentenceModel:
    wording, heads = _load()
    return SentenceModel(setting, wording, msgspec.msgpack.decode(heads[setting], type=Head))
