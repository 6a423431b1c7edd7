"""Any Hugging Face text classifier as a detector."""

from collections.abc import Iterable
from functools import cache

from handrail.detect.finding import Finding
from handrail.detect.models.detector import ModelDetector, Remembered, legible, unmasked
from handrail.detect.models.network import Network, load
from handrail.detect.view import View
from handrail.errors import PolicyError

_FEWEST_TOKENS = 16


class ClassifierDetector(ModelDetector):
    """Reports `classifier.<label>` for the whole text when any window of it reaches `threshold`."""

    name = "classifier"

    def __init__(
        self,
        model: str,
        labels: Iterable[str] | None = None,
        threshold: float = 0.5,
        window_tokens: int = 64,
    ) -> None:
        network = load(model, "SequenceClassification")
        found = network.model
        own = [label.lower() for label in found.labels]
        choices = f"Choose from: {', '.join(found.labels)}."
        if not labels and found.is_single_label:
            raise PolicyError(f"Say in `labels` which answers of {model} are findings.", choices)
        wanted = [label.lower() for label in labels or own]
        if unknown := set(wanted).difference(own):
            raise PolicyError(f"The model {model} has no label {min(unknown)}.", choices)
        if window_tokens < _FEWEST_TOKENS:
            raise PolicyError("window_tokens is too small.", f"Use at least {_FEWEST_TOKENS}.")
        self._labels = {own.index(label): f"classifier.{label}" for label in wanted}
        self._threshold = threshold
        self._scores = _scorer(network, window_tokens)
        self.config = network, frozenset(wanted), threshold, window_tokens

    def _find(self, views: list[View], start: int) -> list[list[Finding]]:
        scored = self._scores([legible(unmasked(view)) for view in views])
        return [
            [
                Finding(self.name, category, 0, len(view.text), round(scores[at], 4), spanned=False)
                for at, category in self._labels.items()
                if scores[at] >= self._threshold and view.text.strip()
            ]
            for view, scores in zip(views, scored, strict=True)
        ]


@cache
def _scorer(network: Network, window_tokens: int) -> Remembered[list[float]]:
    return Remembered(lambda texts: network.highest(texts, window_tokens))
