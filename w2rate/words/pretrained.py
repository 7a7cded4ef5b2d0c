"""What pretrained vectors change in a Word2Rate: its first rows, its read-out and its bags."""

from typing import Any

import numpy as np

from ..training.pretrained import PretrainedVectors
from ..training.state import CorpusState
from ..util.lengths import with_length
from ..vectors.keyed import KeyedVectors
from ..vectors.matching import Finder
from .constants import Constants
from .weights import Weights

# Of a context vector that starts from a given one. Trained ones are 2 or 3 times as long.
FIRST_LENGTH = 0.5


def start_rows(weights: Weights, start: PretrainedVectors, first: int) -> None:
    """Point the context vectors of the words from `first` on as their given vectors do."""
    assert weights.vectors is not None and weights.layout.bag
    rows = FIRST_LENGTH * start.directions(slice(first, None))
    if weights.layout.bag.has_rates:
        rows -= rows.mean(axis=1, keepdims=True)
    has_one = np.flatnonzero(rows.any(axis=1))
    weights.vectors[first + has_one, : rows.shape[1]] = rows[has_one]


def in_given_space(
    state: CorpusState[Any], constants: Constants, learned: KeyedVectors
) -> tuple[KeyedVectors, np.ndarray]:
    """The word vectors, and the direction that the text's sentences share."""
    start, uses = state.start, state.vocabulary.counts
    assert start
    placed = start.placed(learned.vectors, uses, state.settings.freeze)
    wv = start.word_vectors(state.vocabulary, placed)
    emphasis = uses * _weights(state, wv, constants.sif)[: len(uses)]
    common = np.einsum("w,wd->d", emphasis.astype(np.float32), with_length(placed))
    return wv, common / (np.linalg.norm(common) or 1)


class BagWords:
    """Stands in for the read-out's weights, with one for every word of `wv`.

    Each program gives its vectors other lengths, so `word_weights` undo those.
    """

    def __init__(self, state: Any) -> None:
        wv, constants = state.readout.wv, state.constants
        self.word_weights = _weights(state, wv, constants.sif) * wv._scales
        self.peak_weights = _weights(state, wv, constants.peak_sif)
        self.even_weights, self.finder = np.ones(len(wv), np.float32), Finder(wv)


def _weights(state: CorpusState[Any], wv: KeyedVectors, sif: float) -> np.ndarray:
    assert state.start and wv._counts is not None
    uses = np.pad(state.vocabulary.counts, (0, len(wv) - len(state.vocabulary)))
    counts, constants = np.maximum(wv._counts[: len(wv)] - uses, 0), state.start.constants
    weights = sif / (sif + constants.frequencies(uses, counts))
    weights *= 1 + constants.novelty_weight * constants.novelties(uses, counts)
    return weights.astype(np.float32)
