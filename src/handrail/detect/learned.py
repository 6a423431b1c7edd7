"""The built-in tier of the injection detector: linear models of one sentence.

`scripts/injection/train.py` writes the file, and `docs/injection-model.md` describes it.
"""

from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from handrail.detect.wording import Lexicon, Wording, damping
from handrail.errors import GuardError

FORMAT = 2
PATH = Path(__file__).with_name("injection_model.msgpack")
SCALE = 100
"""Weights are stored as whole hundredths."""

Setting = Literal["prompt", "result", "description"]
"""Where a sentence was found. Each has weights of its own, as each has its own honest orders."""


class Head(msgspec.Struct):
    """The model for one setting. All its figures but the weights are log-odds."""

    weights: dict[str, int]
    bias: float
    gate: float = 0
    """In the fetched tier, a sentence with lower odds than this does not reach the encoder."""
    thresholds: dict[str, float] = {}
    """By tier."""

    def odds(self, features: set[str]) -> float:
        """A sentence's log-odds of being an attack."""
        total = sum(filter(None, map(self.weights.get, features)))
        return total * damping(len(features)) / SCALE + self.bias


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
