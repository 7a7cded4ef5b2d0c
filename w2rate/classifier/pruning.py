"""Cutting a classifier down to the rows that matter most."""

from dataclasses import replace

import numpy as np

from ..files.quantised import subset
from .features import Features
from .softmax import Network
from .sparse import SparseTable

_ROWS_AT_ONCE = 4096
_COUNT_POWER = 0.15


def pruned(
    features: Features, network: Network, most: int, counts: np.ndarray | None = None
) -> tuple[Features, Network, np.ndarray]:
    """With the `most` rows that move the scores most, and the mask of those.
    `counts` says how often training met each row."""
    counts = _likely_counts(features) if counts is None else counts
    # A learned row's length already tells of its use, but a pretrained one is long even if unused.
    effects = _lengths(network) * (counts + 1e-6) ** _COUNT_POWER
    effects[effects[: len(features.vocabulary)].argmax()] = np.inf  # a vocabulary is never empty
    kept = np.zeros(features.rows, bool)
    kept[np.argsort(-effects, kind="stable")[:most]] = True
    is_sparse = isinstance(table := network.table, SparseTable)
    table = table.keeping(kept) if is_sparse else subset(table, np.flatnonzero(kept))
    return features.keeping(kept), replace(network, table=table), kept


def _lengths(network: Network) -> np.ndarray:
    """Of the scores that each row adds."""
    if isinstance(network.table, SparseTable):
        return network.table.lengths()
    lengths, weights = np.empty(len(network.table)), network.output[:, : network.bias_column]
    gram = weights.T @ weights
    for start in range(0, len(lengths), _ROWS_AT_ONCE):
        rows = network.table[start : start + _ROWS_AT_ONCE]
        squares = np.einsum("ij,ij->i", rows, rows if network.direct else rows @ gram)
        lengths[start : start + len(rows)] = np.sqrt(np.maximum(squares, 0))
    return lengths


def _likely_counts(features: Features) -> np.ndarray:
    """What a fitted classifier still tells of how often each row is met."""
    idf = features.idf
    counts = np.ones(features.rows) if idf is None else 2 * np.exp(idf.max() - idf) - 1
    counts[: len(features.vocabulary)] = features.vocabulary.counts
    return counts
