"""The start for many classes: a nearest centroid, which is hard to beat with few examples each."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._classify import Worker
from ..features import Documents
from ..softmax import Network, Objective
from ..sparse import SparseTable, row_classes

# With few examples, a bigram that two texts share by chance can outweigh their words. Held-back
# documents, if there are enough, choose the bigrams' weight and what turns cosines into logits.
BIGRAM_WEIGHTS, SCALES = (1.0, 0.4, 0.1), 5 * 1.6 ** np.arange(10)
USUAL_BIGRAM_WEIGHT, USUAL_SCALE = 0.4, 60.0
FEWEST_HELD, MOST_HELD = 20, 300


def centroid_table(
    network: Network, documents: Documents, is_bigram: np.ndarray, objective: Objective, seed: int
) -> SparseTable:
    """The table for a network that has only its biases so far. `is_bigram` is a mask of rows."""
    shares, weight, scale = documents.matrix(len(is_bigram)), USUAL_BIGRAM_WEIGHT, USUAL_SCALE
    if len(held := _held_back(objective, seed)) >= FEWEST_HELD:
        losses, undropped = {}, replace(objective, dropout=0)
        for weight in BIGRAM_WEIGHTS:
            trial = _centroids(shares, objective.without(held), np.where(is_bigram, weight, 1))
            for scale in SCALES.tolist():
                worker = Worker(replace(network, table=_scaled(trial, scale)), documents)
                losses[weight, scale] = worker.learn(held, undropped, 0, 0, 0)
        weight, scale = min(losses, key=losses.__getitem__)
    return _scaled(_centroids(shares, objective, np.where(is_bigram, weight, 1)), scale)


def _scaled(table: SparseTable, scale: float) -> SparseTable:
    return replace(table, scores=table.scores * np.float32(scale))


def _held_back(objective: Objective, seed: int) -> np.ndarray:
    """Documents whose classes all keep another."""
    marks = objective.matrix()
    used = np.ones(marks.shape[0]) if objective.weights is None else 1.0 * (objective.weights > 0)
    held = np.random.default_rng([seed, 4]).permutation(np.flatnonzero(used))
    held = held[: min(len(held) // 10, MOST_HELD)]
    used[held] = 0
    return np.asarray(held[marks[held] @ (marks.T @ used == 0) == 0])


def _centroids(shares: Any, objective: Objective, row_weights: np.ndarray) -> SparseTable:
    """Each class's documents, summed and brought to length 1. A row keeps its largest shares."""
    marks = objective.matrix()
    if objective.weights is not None:
        marks = marks.multiply(objective.weights[:, None].astype(np.float32)).tocsr()
    sums = (shares.T @ marks).tocsr()
    sums.eliminate_zeros()
    sums.sort_indices()
    sizes = np.diff(sums.indptr)
    scores = sums.data * np.repeat(row_weights, sizes)
    scores /= np.sqrt(np.bincount(sums.indices, scores * sums.data))[sums.indices]
    kept, most = np.ones(len(scores), bool), row_classes(objective.classes)
    for row in np.flatnonzero(sizes > most).tolist():
        start, end = sums.indptr[row : row + 2]
        kept[start + np.argsort(-scores[start:end], kind="stable")[most:]] = False
    return SparseTable(
        scores=scores[kept, None].astype(np.float32),
        classes=sums.indices[kept].astype(np.int32),
        starts=np.append(0, sizes.clip(max=most).cumsum(dtype=np.int64)),
    )
