"""The start for many classes: a nearest centroid, which is hard to beat with few examples each."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._classify import Worker
from ..features import Documents
from ..softmax import Network, Objective
from ..sparse import SparseTable

# With few examples, a bigram that two texts share by chance can outweigh their words. Held-back
# documents, if there are enough, choose the bigrams' weight and what turns cosines into logits.
BIGRAM_WEIGHTS, SCALES = (1.0, 0.4, 0.1), 5 * 1.6 ** np.arange(10)
USUAL_BIGRAM_WEIGHT, USUAL_SCALE = 0.4, 60.0
FEWEST_HELD, MOST_HELD = 20, 300


def centroid_table(
    network: Network,
    documents: Documents,
    is_bigram: np.ndarray,
    objective: Objective,
    most: int,
    seed: int,
) -> SparseTable:
    """The table for a network that has only its biases so far. `is_bigram` is a mask of rows, and
    each row scores `most` classes at most."""
    shares, factors = _weighted(documents, len(is_bigram))
    weight, scale = USUAL_BIGRAM_WEIGHT, USUAL_SCALE
    if len(held := held_back(objective, seed)):
        losses, undropped = {}, replace(objective, dropout=0)
        for weight in BIGRAM_WEIGHTS:
            trial = _centroids(
                shares, objective.without(held), np.where(is_bigram, weight, 1), most
            )
            for scale in SCALES.tolist():
                worker = Worker(replace(network, table=_scaled(trial, scale * factors)), documents)
                losses[weight, scale] = worker.learn(held, undropped, 0, 0, 0)
        weight, scale = min(losses, key=losses.__getitem__)
    table = _centroids(shares, objective, np.where(is_bigram, weight, 1), most)
    return _scaled(table, scale * factors)


def _weighted(documents: Documents, rows: int) -> tuple[Any, np.ndarray]:
    """The documents under TF-IDF, and a factor for each row of the table. Where a document is the
    plain mean of its rows, those must carry the weighting themselves."""
    if documents.shares is not None:
        return documents.matrix(rows), np.ones(rows)
    idf = 1 + np.log(
        (1 + len(documents)) / (1 + documents.row_counts(rows).clip(0, len(documents)))
    )
    sizes = np.diff(documents.offsets)
    owners, shares = np.repeat(np.arange(len(sizes)), sizes), idf[documents.rows]
    shares[documents.rows < 0] = 0
    lengths = np.sqrt(np.bincount(owners, shares**2, len(sizes))).clip(1)
    weighted = replace(documents, shares=(shares / lengths[owners]).astype(np.float32))
    return weighted.matrix(rows), idf * np.mean(sizes / lengths)


def _scaled(table: SparseTable, factors: np.ndarray) -> SparseTable:
    return replace(table, scores=table.scores * factors.astype(np.float32)[table.owners(), None])


def held_back(objective: Objective, seed: int) -> np.ndarray:
    """Documents whose classes all keep another, or none if they are too few to judge by."""
    marks = objective.matrix()
    used = np.ones(marks.shape[0]) if objective.weights is None else 1.0 * (objective.weights > 0)
    held = np.random.default_rng([seed, 4]).permutation(np.flatnonzero(used))
    held = held[: min(len(held) // 10, MOST_HELD)]
    used[held] = 0
    held = held[marks[held] @ (marks.T @ used == 0) == 0]
    return np.asarray(held if len(held) >= FEWEST_HELD else held[:0])


def _centroids(
    shares: Any, objective: Objective, row_weights: np.ndarray, most: int
) -> SparseTable:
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
    kept = np.ones(len(scores), bool)
    for row in np.flatnonzero(sizes > most).tolist():
        start, end = sums.indptr[row : row + 2]
        kept[start + np.argsort(-scores[start:end], kind="stable")[most:]] = False
    return SparseTable(
        scores=scores[kept, None].astype(np.float32),
        classes=sums.indices[kept].astype(np.int32),
        starts=np.append(0, sizes.clip(max=most).cumsum(dtype=np.int64)),
    )
