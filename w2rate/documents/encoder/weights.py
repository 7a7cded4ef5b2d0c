"""A row and a weight for each family of words, and the vectors that are read out of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from ...files.quantised import Table, mix_rows
from ...files.tensor_file import Stored
from ...kernels._kernels import padded_size
from ...util.lengths import with_length
from ...util.resources import aligned_copy, aligned_zeros
from ...util.threads import map_blocks
from .counting import sparse_rows
from .recipe import Recipe

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

FIRST_SQUARES = 1e-3  # AdaGrad's sum before any step
# A word is muted if it closes a phrase less than this share as often as the rare words do.
FULL_CLOSING, LEAST_CLOSING, CLOSINGS_PRESUMED = 0.9, 0.02, 2
T = TypeVar("T")
_BLOCK_FLOATS = 1 << 18


@dataclass(eq=False)
class Weights:
    rows: np.ndarray  # padded for the kernels
    squares: np.ndarray  # AdaGrad's sum for each row
    importance: np.ndarray  # what a row is multiplied by in a sum; training leaves it alone

    @classmethod
    def start(
        cls,
        spread: np.ndarray,
        passages: int,
        size: int,
        recipe: Recipe,
        seed: list[int],
        threads: int = 1,
    ) -> "Weights":
        """For families that are each in `spread` of the passages.

        Random signs make the rows all but orthogonal, so that the untrained cosine of two texts is
        already near that of their TF-IDF vectors.
        """
        rows = aligned_zeros((len(spread), padded_size(size)))
        entry = (spread / (spread + recipe.half_start) / np.sqrt(size)).astype(np.float32)
        bits = np.random.default_rng(seed).integers(
            256, size=(len(rows), -(-size // 8)), dtype="u1"
        )

        def fill(block: slice) -> None:
            signs = 2 * np.unpackbits(bits[block], axis=1, count=size).view(np.int8) - 1
            np.multiply(signs, entry[block, None], out=rows[block, :size])

        _in_blocks(fill, rows, threads)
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

    def word_vectors(self, families: np.ndarray, size: int, threads: int = 1) -> np.ndarray:
        """Each word's part in a document's sum. Punctuation has none."""
        vectors = np.empty((len(families), size), np.float32)
        factors = self.importance[families] * (families >= 0)

        def fill(block: slice) -> None:
            np.multiply(self.rows[families[block], :size], factors[block, None], vectors[block])

        _in_blocks(fill, vectors, threads)
        return vectors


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


def damped(counts: "csr_matrix") -> "csr_matrix":
    """1 + log of each count."""
    values = 1 + np.log(counts.data, dtype=np.float32)
    return sparse_rows(values, counts.indices, counts.indptr, counts.shape[1])


def damped_sums(counts: "csr_matrix", table: Table, rows: slice = slice(None)) -> np.ndarray:
    """For each of these rows of counts, the sum of (1 + log count) * the table's row."""
    start, stop, _ = rows.indices(counts.shape[0])
    starts = counts.indptr[start : stop + 1]
    own = slice(starts[0], starts[-1])
    shares = 1 + np.log(counts.data[own], dtype=np.float32)
    return mix_rows(table, shares, counts.indices[own], starts - starts[0])


def pooled(counts: "csr_matrix", word_vectors: np.ndarray, threads: int = 1) -> np.ndarray:
    """Each document's sum of (1 + log count) * word vector, at length 1."""
    vectors = np.empty((counts.shape[0], word_vectors.shape[1]), np.float32)

    def fill(block: slice) -> None:
        with_length(damped_sums(counts, word_vectors, block), out=vectors[block])

    _in_blocks(fill, vectors, threads)
    return vectors


def whiten(words: np.ndarray, documents: np.ndarray, power: float, threads: int) -> None:
    """Shrink, in both tables, the directions along which many documents lie. The broad topics
    would otherwise drown the words that tell neighbours apart."""
    used, size = np.flatnonzero(documents.any(axis=1)), words.shape[1]  # blank ones change no bit

    def gram(block: slice) -> np.ndarray:
        rows = documents[used[block]]
        return np.asarray(rows.T @ rows)

    grams = map_blocks(gram, len(used), 16 * size, threads)
    variances, directions = np.linalg.eigh(sum(grams, np.zeros((size, size))))
    # The tenth bounds the gain of a direction that a small collection happens not to use.
    gains = (np.maximum(variances, 0) / (variances.mean() or 1) + 0.1) ** -power
    change = ((directions * gains) @ directions.T).astype(np.float32)
    _in_blocks(lambda at: np.copyto(words[at], words[at] @ change), words, threads)
    _in_blocks(
        lambda at: with_length(documents[at] @ change, out=documents[at]), documents, threads
    )


def _in_blocks(work: Callable[[slice], T], table: np.ndarray, threads: int) -> list[T]:
    return map_blocks(work, len(table), max(1, _BLOCK_FLOATS // table.shape[1]), threads)
