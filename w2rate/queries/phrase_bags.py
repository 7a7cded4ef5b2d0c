"""How a sentence's bag of words takes its phrases.

Were a phrase to stand for its words, "oil prices" would share nothing with "the price of oil". So
the bag has the words, and also the phrase if they do not add up to it, as with "hat trick".
"""

from typing import Any

import numpy as np

from ..training.state import CorpusState
from ..util.lengths import with_length
from .batches import Batch

IDIOM_COSINE = 0.3  # between a phrase and the mean of its words; a fifth of those in news are below


class PhraseBags:
    def __init__(self, state: CorpusState[Any]) -> None:
        phrases, wv = state.vocabulary.phrases, state.readout.wv
        assert phrases is not None
        table, grams, numbers = wv._table(), phrases.grams, phrases.numbers
        sums = sum(with_length(table[np.maximum(at, 0)]) * (at >= 0)[:, None] for at in grams.T)
        cosines = (with_length(np.asarray(sums)) * with_length(table[numbers])).sum(axis=1)
        self._parts = np.column_stack([grams, np.where(cosines < IDIOM_COSINE, numbers, -1)])
        self._places = np.full(len(wv), -1, np.int32)
        self._places[numbers] = np.arange(len(numbers))

    def has_phrase(self, ids: np.ndarray) -> bool:
        return bool((self._places[ids[ids >= 0]] >= 0).any())

    def of(self, batch: Batch) -> Batch:
        """The batch's known words, for a bag."""
        places = self._places[batch.ids]
        if not (is_phrase := places >= 0).any():
            return batch
        rows = np.full((len(places), self._parts.shape[1]), -1, np.int32)
        rows[:, 0], rows[is_phrase] = batch.ids, self._parts[places[is_phrase]]
        starts = np.append(0, np.count_nonzero(rows >= 0, axis=1).cumsum())
        return Batch.of_ids(batch.sentences, rows[rows >= 0], starts[batch.offsets])
