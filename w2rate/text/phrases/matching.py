"""Find known phrases in text."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ._grams import Grams
from .text import Text

# A word is trained alone on half of its uses, or on this many if that is fewer.
ENOUGH_ALONE = 1000


class Phrases:
    """Phrase `numbers[i]` is the padded run `grams[i]`. Words and phrases share one numbering,
    by which `weights` goes: where phrases overlap, the weightiest are taken."""

    def __init__(
        self, grams: NDArray[np.int32], numbers: NDArray[np.int32], weights: NDArray[np.int32]
    ) -> None:
        self.grams, self.numbers, self._weights = grams, numbers, weights
        self._table = Grams.of(grams, numbers + 1)

    def join(self, words: NDArray[np.int32]) -> NDArray[np.int32]:
        """With each phrase in place of its words. Negative numbers stay."""
        return self._table.join(words, self._weights)

    def counts(self, text: Text) -> NDArray[np.int64]:
        """How often `join` gives each phrase, in all shards."""
        first = self.numbers.min(initial=len(self._weights))

        def found(words: NDArray[np.int32], _: int) -> NDArray[np.int32]:
            joined = self.join(words)
            return joined[joined >= first]

        counts = np.zeros(len(self._weights), np.int64)
        for numbers in text.map(found):
            counts += np.bincount(numbers, minlength=len(counts))
        return np.asarray(sum(text.each(counts[self.numbers])))

    def for_training(self, text: Text, counts: NDArray[np.int64]) -> Iterator[NDArray[np.int32]]:
        """The joined text, in chunks. Some uses of a phrase stay apart if one of its words would
        otherwise be seen too seldom. A word's count includes its uses within phrases."""
        is_word = self.grams >= 0
        uses = np.broadcast_to(counts[self.numbers, None], self.grams.shape)
        within = np.bincount(self.grams[is_word], uses[is_word], len(counts))
        lacking = np.minimum(counts / 2, ENOUGH_ALONE) - (counts - within)
        needs = np.clip(lacking / np.maximum(within, 1), 0, 0.5)
        apart = np.zeros(len(counts), np.float32)
        apart[self.numbers] = (needs[self.grams] * is_word).max(axis=1)
        return text.map(lambda words, start: self._table.join(words, self._weights, apart, start))
