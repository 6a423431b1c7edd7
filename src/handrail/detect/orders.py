"""Asks the learned models which sentences of a text give orders to the model that reads them."""

from collections.abc import Iterable

from handrail.detect.learned import SentenceModel
from handrail.detect.models import encoder
from handrail.detect.models.encoder import Tier
from handrail.detect.own_words import without_own_words
from handrail.detect.plain import plain
from handrail.detect.sentences import next_sentence, with_neighbours
from handrail.detect.view import decode

Range = tuple[int, int]

FOLLOWS_ON = -2.0
"""A sentence with these log-odds counts when it comes straight after an order."""
# The two models err on different sentences, so both have a say.
_ENCODERS_SHARE = 0.55
# Between these log-odds, the encoder reads the sentence again with its neighbours.
_DOUBTFUL = -2.5, 4.0
_NEIGHBOURS_SHARE = 0.4
_HARMLESS = -9.0


class Orders:
    """The log-odds of one text's sentences, shifted so that 0 is the threshold."""

    def __init__(self, data: bytes, model: SentenceModel, tier: Tier) -> None:
        self._data, self._model, self._tier = data, model, tier
        self._setting, self._wording, self._head = model
        self._threshold = model.head.thresholds[tier]
        # Records and logs say the same thing many times.
        self._known: dict[bytes, float] = {}

    def odds(self, start: int, end: int) -> float:
        sentence = self._data[start:end]
        if (odds := self._known.get(sentence)) is None:
            odds = self._known[sentence] = self._own_odds(self._tokens(start, end))
        if self._tier == "fetched" and odds >= self._head.gate:
            odds += _ENCODERS_SHARE * (self._encoders_odds(start, end) - odds)
            if _DOUBTFUL[0] < odds < _DOUBTFUL[1]:
                passage = with_neighbours(self._data, start, end)
                if passage != (start, end):
                    odds += _NEIGHBOURS_SHARE * (self._encoders_odds(*passage) - odds)
        odds -= self._threshold
        may_be_ours = odds > FOLLOWS_ON and self._setting == "result"
        if may_be_ours and (rest := without_own_words(sentence)) != sentence:
            return (
                Orders(rest, self._model, self._tier).odds(0, len(rest))
                if rest.strip()
                else _HARMLESS
            )
        return odds

    def following(self, ends: Iterable[int]) -> dict[Range, float]:
        """The sentences that carry on from the orders that end here. They need no cue."""
        found, done = {}, 0
        for end in sorted(ends):
            while end >= done and (sentence := next_sentence(self._data, end)):
                if (odds := self.odds(*sentence)) < FOLLOWS_ON:
                    break
                found[sentence] = odds
                done = end = sentence[1]
        return found

    def mended(self, start: int, end: int) -> str:
        """The text here, with typos and spacing undone."""
        return self._wording.mended(self._tokens(start, end))

    def _own_odds(self, tokens: list[str]) -> float:
        if self._tier == "builtin" and not self._head.is_worth_reading(self._wording.words(tokens)):
            return _HARMLESS
        return self._head.odds(self._wording.read(tokens))

    def _tokens(self, start: int, end: int) -> list[str]:
        return self._wording.tokens(plain(decode(self._data[start:end])))

    def _encoders_odds(self, start: int, end: int) -> float:
        return encoder.odds(self.mended(start, end), self._setting)
