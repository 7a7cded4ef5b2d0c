"""How fast each row learns in a further run.

The earlier corpora are gone, so nothing pulls a row back to what they taught it. Each row therefore
moves only as far as this corpus's share of its events: a new token learns at the full rate, and one
that the corpus barely has stays where it is.
"""

import numpy as np

from ...text.corpus import Corpus
from .. import recipe
from ..state import ForwardState
from ..weights import BOUNDARY, FIRST_WORD, UNKNOWN

LEAST_PACE = 1e-3


def events_by_row(state: ForwardState, corpus: Corpus) -> np.ndarray:
    """How often training on the corpus reads each row."""
    rows = state.vocabulary.translation(corpus.words) + FIRST_WORD
    counts = np.bincount(rows, corpus.counts, len(state.vocabulary) + FIRST_WORD)
    counts[BOUNDARY] = corpus.sentence_count
    counts[UNKNOWN] += recipe.UNKNOWN_CHANCE * counts[state.is_single].sum()
    return counts.astype(np.float32)


def earlier_events(present: np.ndarray, every: np.ndarray) -> np.ndarray:
    """Each row's events in the other corpora, given those in all."""
    return np.asarray(np.maximum(np.pad(every, (0, len(present) - len(every))) - present, 0))


def pace_rows(state: ForwardState, present: np.ndarray, earlier: np.ndarray) -> None:
    """Set the paces, given each row's events in the `present` corpus and in the others.

    AdaGrad divides a step by the root of the row's sum, so a pace is a factor on that sum. The
    state records the factors, and the next run takes them out again.
    """
    rows, every = len(present), present + earlier
    paces = np.divide(present, every, out=np.ones(rows, np.float32), where=every > 0)
    factors = np.maximum(paces, LEAST_PACE) ** -2
    before = np.pad(state.sum_factors, (0, rows - len(state.sum_factors)), constant_values=1)
    change = factors / before
    state.weights.sums *= change[:, None]
    state.weights.repeat[0, 1] *= change[BOUNDARY]
    state.sum_factors = factors if (factors > 1).any() else factors[:0]
