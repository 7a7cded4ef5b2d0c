"""Every pair of documents that are nearly the same, a block of the cosines at a time."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from .counting import sparse_rows
from .reading import Key
from .state import DocumentTables, State

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

MOST_PAIRS = 5_000_000
_SIDE = 1024  # of a block
_ROUNDING = 1e-5  # equal texts must pass a threshold of 1
_FEW_PAIRS = 2048  # in a block; past this, one sparse product is cheaper than a pair at a time


def find_duplicates(
    state: State, threshold: float, by_words_too: bool
) -> list[tuple[Key, Key, float]]:
    bar = min(threshold, 1 - _ROUNDING)
    words = _weighted_words(state) if by_words_too else None
    found, total = [(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0, np.float32))], 0
    for first, second, scores in _close_pairs(state.readout, bar):
        if words is not None:
            scores = np.minimum(scores, _word_cosines(words, first, second))
        kept = scores >= bar
        found.append((first[kept], second[kept], scores[kept]))
        if (total := total + len(found[-1][0])) > MOST_PAIRS:
            raise ValueError(
                f"more than {MOST_PAIRS:,} pairs reach threshold={threshold:g}. Raise it, or first "
                "drop the texts that are exact copies, as n of those make n * (n - 1) / 2 pairs."
            )
    first, second, scores = map(np.concatenate, zip(*found, strict=True))
    scores[scores > 1 - _ROUNDING] = 1
    order = np.lexsort((second, first, -scores))
    firsts, seconds = (
        map(state.keys.__getitem__, rows[order].tolist()) for rows in (first, second)
    )
    return list(zip(firsts, seconds, scores[order].tolist(), strict=True))


def _close_pairs(
    readout: DocumentTables, bar: float
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each block that has any: rows, later rows, and their cosines."""
    vectors, scales = readout.vectors, readout.scales

    def block(start: int) -> np.ndarray:
        rows = slice(start, start + _SIDE)
        return vectors[rows] if scales is None else vectors[rows] * scales[rows, None]

    for start in range(0, len(vectors), _SIDE):
        own = block(start)
        for other in range(start, len(vectors), _SIDE):
            cosines = own @ block(other).T
            hits = np.flatnonzero(cosines >= bar)
            first, second = hits // cosines.shape[1] + start, hits % cosines.shape[1] + other
            if (once := first < second).any():
                yield first[once], second[once], cosines.ravel()[hits[once]]


def _weighted_words(state: State) -> "csr_matrix":
    """Each document's families, weighted as in its vector, at length 1."""
    by_word, of_word = state.index.by_word().T.tocsr(), state.families.of_word
    rows = sparse_rows(by_word.data, of_word[by_word.indices], by_word.indptr, state.families.count)
    rows.sum_duplicates()
    rows.data = (1 + np.log(rows.data, dtype=np.float32)) * state.weights.importance[rows.indices]
    lengths = np.sqrt(np.asarray(rows.power(2).sum(axis=1)).ravel())
    rows.data /= np.repeat(lengths, np.diff(rows.indptr))
    return rows


def _word_cosines(words: "csr_matrix", first: np.ndarray, second: np.ndarray) -> np.ndarray:
    if len(first) <= _FEW_PAIRS:
        return np.asarray(words[first].multiply(words[second]).sum(axis=1)).ravel()
    (left, at_left), (right, at_right) = (
        np.unique(rows, return_inverse=True) for rows in (first, second)
    )
    return np.asarray((words[left] @ words[right].T).toarray()[at_left, at_right])
