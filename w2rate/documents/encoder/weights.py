"""A row and a weight for each family of words, and the vectors that are read out of them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...files.tensor_file import Stored
from ...kernels._kernels import padded_size
from ...util.lengths import with_length
from ...util.resources import aligned_copy, aligned_zeros
from .counting import sparse_rows
from .recipe import Recipe

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

FIRST_SQUARES = 1e-3  # AdaGrad's sum before any step
# A word is muted if it closes a phrase less than this share as often as the rare words do.
FULL_CLOSING, LEAST_CLOSING, CLOSINGS_PRESUMED = 0.9, 0.02, 2
_BLOCK_FLOATS = 1 << 20


@dataclass(eq=False)
class Weights:
    rows: np.ndarray  # padded for the kernels
    squares: np.ndarray  # AdaGrad's sum for each row
    importance: np.ndarray  # what a row is multiplied by in a sum; training leaves it alone

    @classmethod
    def start(
        cls, spread: np.ndarray, passages: int, size: int, recipe: Recipe, seed: list[int]
    ) -> "Weights":
        """For families that are each in `spread` of the passages.

        Random signs make the rows all but orthogonal, so that the untrained cosine of two texts is
        already near that of their TF-IDF vectors.
        """
        random, rows = np.random.default_rng(seed), aligned_zeros((len(spread), padded_size(size)))
        entry = (spread / (spread + recipe.half_start) / np.sqrt(size)).astype(np.float32)
        for block in _blocks(len(rows), size):
            signs = 2 * random.integers(2, size=(len(entry[block]), size), dtype=np.int8) - 1
            rows[block, :size] = signs * entry[block, None]
        return cls(rows, np.full(len(rows), FIRST_SQUARES, np.float32), rarities(spread, passages))

    def subset(self, families: np.ndarray) -> "Weights":
        return Weights(*(aligned_copy(array[families]) for array in vars(self).values()))

    def joined(self, more: "Weights") -> "Weights":
        return Weights(
            *map(np.concatenate, zip(vars(self).values(), vars(more).values(), strict=True))
        )

    def writable(self) -> "Weights":
        """A mapped file stays as it is."""
        if all(array.flags.writeable for array in vars(self).values()):
            return self
        return Weights(*map(aligned_copy, vars(self).values()))

    def tensors(self) -> dict[str, np.ndarray]:
        return {f"family_{name}": array for name, array in vars(self).items()}

    @classmethod
    def from_stored(cls, stored: Stored, count: int, size: int) -> "Weights":
        return cls(
            stored.tensor("family_rows", np.float32, (count, padded_size(size))),
            stored.tensor("family_squares", np.float32, (count,)),
            stored.tensor("family_importance", np.float32, (count,)),
        )

    def word_vectors(self, families: np.ndarray, size: int) -> np.ndarray:
        """Each word's part in a document's sum. Punctuation has none."""
        vectors = self.rows[families, :size]
        vectors *= (self.importance[families] * (families >= 0))[:, None]
        return np.asarray(vectors)


def rarities(spread: np.ndarray, passages: int) -> np.ndarray:
    """The inverse document frequency, from 0 to 1."""
    return np.asarray(np.log((passages + 1) / (spread + 0.5)) / np.log(passages + 1), np.float32)


def content_shares(uses: np.ndarray, closings: np.ndarray) -> np.ndarray:
    """Near 0 for function words, and 1 for words that name things, without a list of either.

    Frequency cannot tell "with" from "excel", but only the second often comes last in a phrase.
    The measure is the rarest quarter of the text, which is nearly all content. If that seldom
    closes a phrase either, as when every text ends in one signature, nothing is muted.
    """
    order = np.argsort(uses, kind="stable")
    rare = uses <= uses[order[np.cumsum(uses[order]).searchsorted(uses.sum() / 4)]]
    expected = FULL_CLOSING * uses * closings[rare].sum() / uses[rare].sum()
    rates = (closings + CLOSINGS_PRESUMED) / (expected + CLOSINGS_PRESUMED)
    return np.asarray(np.clip(rates, LEAST_CLOSING, 1))


def damped(counts: "csr_matrix", width: int) -> "csr_matrix":
    """1 + log of each count."""
    values = 1 + np.log(counts.data, dtype=np.float32)
    return sparse_rows(values, counts.indices, counts.indptr, width)


def pooled(counts: "csr_matrix", word_vectors: np.ndarray) -> np.ndarray:
    """Each document's sum of (1 + log count) * word vector, at length 1."""
    sums = damped(counts, len(word_vectors)) @ word_vectors
    return with_length(sums, out=sums)


def whiten(words: np.ndarray, documents: np.ndarray, power: float) -> None:
    """Shrink, in both tables, the directions along which many documents lie. The broad topics
    would otherwise drown the words that tell neighbours apart."""
    variances, directions = np.linalg.eigh((documents.T @ documents).astype(np.float64))
    # The tenth bounds the gain of a direction that a small collection happens not to use.
    gains = (np.maximum(variances, 0) / (variances.mean() or 1) + 0.1) ** -power
    change = ((directions * gains) @ directions.T).astype(np.float32)
    for table in (words, documents):
        for block in _blocks(*table.shape):
            table[block] = table[block] @ change
    with_length(documents, out=documents)


def _blocks(rows: int, size: int) -> list[slice]:
    step = max(1, _BLOCK_FLOATS // size)
    return [slice(start, start + step) for start in range(0, rows, step)]
