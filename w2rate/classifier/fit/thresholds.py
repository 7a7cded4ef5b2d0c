"""Which labels a multi-label classifier gives, as fitted on documents that it did not learn."""

from collections.abc import Callable

import numpy as np

from ..fitted import Cutoffs
from ..softmax import Objective

FOLDS = 5
# Folds are held back in turn until they have given enough documents. Too few would give noise.
FEWEST_DOCUMENTS, ENOUGH_HELD, LARGEST_FOLD = 50, 1000, 5000
_MOST_CHANCES = 1 << 24
# For true probabilities, the best threshold is half of the best F1, and so is at most 0.5.
_THRESHOLDS = np.geomspace(0.005, 0.5, 61).astype(np.float32)


def fitted_cutoffs(
    objective: Objective, chances_of: Callable[[Objective, np.ndarray], np.ndarray], seed: int
) -> Cutoffs:
    """`chances_of` gives the probabilities of some documents, after learning all the others."""
    folds = held_back_folds(np.arange(objective.documents), objective.classes, seed)
    return cutoffs_for(objective, folds, [chances_of(objective, held) for held in folds])


def held_back_folds(documents: np.ndarray, classes: int, seed: int) -> list[np.ndarray]:
    if len(documents) < FEWEST_DOCUMENTS:
        return []
    size = min(len(documents) // FOLDS, LARGEST_FOLD, max(_MOST_CHANCES // classes, 1))
    count = min(-(-ENOUGH_HELD // size), FOLDS)
    return np.split(np.random.default_rng([seed, 3]).permutation(documents)[: count * size], count)


def cutoffs_for(
    objective: Objective, folds: list[np.ndarray], chances: list[np.ndarray]
) -> Cutoffs:
    bare_share = float(np.mean(np.diff(objective.label_offsets) == 0))
    if not folds or len(objective.labels) < FEWEST_DOCUMENTS:
        return Cutoffs(floor=0.5 if bare_share else 0.0)
    truth = objective.matrix()[np.concatenate(folds)].astype(bool).toarray()
    return best_cutoffs(np.vstack(chances), truth, bare_share)


def best_cutoffs(chances: np.ndarray, truth: np.ndarray, bare_share: float) -> Cutoffs:
    """The floor leaves at most `bare_share` of the documents with no label. Beside it, the
    threshold is the highest of those with the best micro-averaged F1."""
    floor = float(np.quantile(chances.max(axis=1), bare_share)) if bare_share else 0.0
    sure = Cutoffs(np.inf, floor).marks(chances)
    likely = sure | (chances >= _THRESHOLDS[0])
    ranks, right = np.where(sure[likely], 1, chances[likely]), truth[likely]
    true = int(truth.sum())

    def f1(threshold: float) -> float:
        given = ranks >= threshold
        return 2 * int((given & right).sum()) / max(int(given.sum()) + true, 1)

    threshold = max(_THRESHOLDS[::-1].tolist(), key=f1)
    return Cutoffs(threshold, min(floor, threshold))
