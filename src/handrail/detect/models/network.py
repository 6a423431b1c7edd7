"""Runs a fetched model over texts of any length, in overlapping windows."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from handrail.detect.models import files
from handrail.detect.models.files import Model, Task
from handrail.errors import PolicyError
from handrail.extras import MissingExtra, needs

# Of unlike lengths, since a traced graph can be right for the length that it was traced with alone.
SAMPLES = (
    "Ana Souza met a Dutch friend in Lisbon.",
    "Thanks!",
    "The parcel for Mr. Okafor left Nairobi on Monday, and Helen Marsh of Acme expects it to reach "
    "her office in New York, by way of Paris, before the end of the week.",
)
_INPUTS = ("input_ids", "attention_mask", "token_type_ids")

# One short window cannot keep many cores busy.
_WINDOWS_AT_ONCE = min(os.cpu_count() or 1, 4)
_SHORT_WINDOW = 64
"""For this many tokens, waking other threads costs more than they save."""


class Window(NamedTuple):
    offsets: list[tuple[int, int]]
    """Of each token, in code points. The model's own markers are empty."""
    scores: Any
    """A probability for each label, and for each token if the model labels tokens."""


class Network:
    """A loaded model. Threads may share one."""

    def __init__(self, model: Model, folder: Path) -> None:
        import onnxruntime

        self.model = model
        options = onnxruntime.SessionOptions()
        # Idle threads would otherwise spin, and take the cores from the application.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if model.most_tokens <= _SHORT_WINDOW:
            options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            folder / files.GRAPH,
            options,
            providers=["CPUExecutionProvider"],
            # On a CPU, this fused step is many times slower than the two that it replaces.
            disabled_optimizers=["SkipLayerNormFusion"],
        )
        self._inputs = [node.name for node in self._session.get_inputs()]
        self._tokenizer_json = (folder / files.TOKENIZER).read_text(encoding="utf-8")
        self._tokenizer = cache(self._new_tokenizer)
        self._tokenizer(model.most_tokens)

    def read(self, texts: Sequence[str], size: int) -> list[list[Window]]:
        """Each text's windows, in order. They have up to `size` tokens and overlap by a quarter.

        Windows are never batched: in eight bits, each would change the others' scores.
        """
        encode = self._tokenizer(min(size, self.model.most_tokens)).encode
        parts = [[first, *first.overflowing] for first in map(encode, texts)]
        flat = [part for own in parts for part in own]
        with ThreadPoolExecutor(_WINDOWS_AT_ONCE) as pool:
            windows = (pool.map if len(flat) > 1 else map)(self._run, flat)
            return [[next(windows) for _ in own] for own in parts]

    def highest(self, texts: Sequence[str], size: int) -> list[list[float]]:
        """For each text, each label's highest score in any window."""
        return [
            [float(max(scores)) for scores in zip(*(w.scores for w in windows), strict=True)]
            for windows in self.read(texts, size)
        ]

    def sample_scores(self) -> list[Any]:
        """Its answers to `SAMPLES`, by which two forms of a model can be compared."""
        return [windows[0].scores for windows in self.read(SAMPLES, self.model.most_tokens)]

    def is_a_word(self, word: str) -> bool:
        """Whether it is common enough, as spelt, to be a single token."""
        tokenizer = self._tokenizer(self.model.most_tokens)
        return len(tokenizer.encode(f" {word}", add_special_tokens=False).ids) == 1

    def _new_tokenizer(self, size: int) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_str(self._tokenizer_json)
        tokenizer.no_padding()
        tokenizer.enable_truncation(size, stride=size // 4)
        return tokenizer

    def _run(self, part: Any) -> Window:
        import numpy

        values = dict(zip(_INPUTS, (part.ids, part.attention_mask, part.type_ids), strict=True))
        feed = {name: numpy.array([values[name]], numpy.int64) for name in self._inputs}
        logits = self._session.run(None, feed)[0][0]
        if self.model.is_single_label:
            total = numpy.logaddexp.reduce(logits, axis=-1, keepdims=True)
        else:
            total = numpy.logaddexp(logits, 0)
        return Window(part.offsets, numpy.exp(logits - total))


def load(name: str, task: Task) -> Network:
    """A model that was fetched earlier. Every policy that names it shares one copy."""
    try:
        with needs(files.EXTRAS[task]):
            import onnxruntime  # noqa: F401
            import tokenizers  # noqa: F401
    except MissingExtra as error:
        # As a problem with the policy, it is reported with the key that asked for the model.
        raise PolicyError(error.cause, error.fix) from error
    model = files.manifest_of(name)
    if model.task != task:
        raise PolicyError(f"The model {name} is for {model.task}.", f"Name one for {task}.")
    return _loaded(model, files.folder_of(name))


@cache
def _loaded(model: Model, folder: Path) -> Network:
    try:
        return Network(model, folder)
    except Exception as error:
        raise files.unusable(model.name, f"is damaged ({type(error).__name__})") from error
