"""The rule of formats 1 and 2. Their checkpoints and pickles may hold no word vectors, and must
still give the ones that they gave. It must never change."""

import numpy as np

from ...util.lengths import row_lengths, with_length
from .._products import pair_dots
from .candidates import Candidates

_BLOCK = 8192


def pulls(
    vectors: np.ndarray, found: Candidates, counts: np.ndarray, share: float, least_evidence: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `shrinkage.pulls`. Each pair that passes three tests is drawn together by `share`."""
    pairs, lengths = found.pairs, row_lengths(vectors)
    near = pair_dots(vectors, *pairs) > 0.15 * lengths[pairs].prod(axis=0)
    patterns = np.unique(found.patterns, return_inverse=True)[1]
    near_pairs = np.bincount(patterns, near)
    reliability = (near_pairs / np.bincount(patterns))[patterns]
    kept = near & (near_pairs >= max(10, 0.0003 * near.sum()))[patterns]
    pairs, patterns = pairs[:, kept], np.unique(patterns[kept], return_inverse=True)[1]
    if least_evidence and pairs.size:
        evidence = reliability[kept] * _nearness_and_agreement(vectors, pairs, patterns)
        pairs = pairs[:, evidence > least_evidence * np.median(evidence)]
    word, form = np.hstack([pairs, pairs[::-1]])
    weights = np.sqrt(np.minimum(counts[form] / np.maximum(counts[word], 1), 1))
    weights *= share / np.maximum(np.bincount(word, weights), 1)[word]
    return word, form, weights


def _nearness_and_agreement(
    vectors: np.ndarray, pairs: np.ndarray, patterns: np.ndarray
) -> np.ndarray:
    """A pair's cosine, plus that between its step and the sum of its pattern's other steps."""

    def measured(start: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        first, second = (with_length(vectors[side]) for side in pairs[:, start : start + _BLOCK])
        nearness = np.einsum("pd,pd->p", first, second)
        return patterns[start : start + _BLOCK], nearness, with_length(second - first)

    starts, sums = range(0, len(patterns), _BLOCK), np.zeros((patterns.max() + 1, vectors.shape[1]))
    for some, _, steps in map(measured, starts):
        np.add.at(sums, some, steps)
    return np.concatenate(
        [
            nearness + np.einsum("pd,pd->p", steps, with_length(sums[some] - steps))
            for some, nearness, steps in map(measured, starts)
        ]
    )
