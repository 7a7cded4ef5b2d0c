"""Documents that were indexed together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from ...files.quantised import dot_rows
from ...vectors.neighbours import inverse_norms
from ..encoder.encoder import Bags
from .postings import NO_POSTINGS, Postings

Key = str | int
NO_VECTORS = np.zeros((0, 0), np.float32)
_BLOCK = 4096


@dataclass(frozen=True, eq=False)
class Segment:
    """It never changes. While a model trains, its segment has no vectors."""

    keys: list[Key]
    words: Postings
    pairs: Postings
    lengths: np.ndarray  # of each document, in words
    vectors: Any  # at length 1, or quantised

    @classmethod
    def of(cls, keys: list[Key], bags: Bags, vectors: np.ndarray = NO_VECTORS) -> "Segment":
        totals = np.append(0, np.cumsum(bags.words.data, dtype=np.int64))[bags.words.indptr]
        return cls(keys, Postings.of(bags.words), Postings.of(bags.pairs), np.diff(totals), vectors)

    @classmethod
    def without_words(cls, keys: list[Key], vectors: np.ndarray) -> "Segment":
        return cls(keys, NO_POSTINGS, NO_POSTINGS, np.zeros(len(keys), np.int64), vectors)

    @classmethod
    def merged(cls, segments: Sequence["Segment"], live: Sequence[np.ndarray]) -> "Segment":
        """The documents that `live` marks in each, in order."""
        keys: list[Key] = []
        words, pairs, size = [], [], sum(map(np.count_nonzero, live))
        vectors = np.empty((size, segments[0].vectors.shape[1]), np.float32)
        for segment, kept in zip(segments, live, strict=True):
            first, rows = len(keys), np.flatnonzero(kept)
            numbers = np.full(len(kept), -1, np.int32)
            numbers[rows] = np.arange(first, first + len(rows))
            words.append((segment.words, numbers))
            pairs.append((segment.pairs, numbers))
            keys += compress(segment.keys, kept.tolist())
            np.asarray(segment.vectors).take(rows, 0, vectors[first : len(keys)], "clip")
        lengths = [segment.lengths[kept] for segment, kept in zip(segments, live, strict=True)]
        return cls(
            keys, Postings.joined(words), Postings.joined(pairs), np.concatenate(lengths), vectors
        )

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def rows(self) -> dict[Key, int]:
        return dict(zip(self.keys, range(len(self)), strict=True))

    def bags(self, words: int, pairs: int = 0) -> Bags:
        """Given the numbers of words and of pairs that there are."""
        counts = self.words.by_word(words, len(self)).T.tocsr()
        return Bags(counts, self.pairs.by_word(pairs, len(self)).T.tocsr() if pairs else None)

    def units(self, rows: np.ndarray | slice) -> np.ndarray:
        vectors = self.vectors[rows]
        return np.asarray(vectors if self._scales is None else vectors * self._scales[rows, None])

    def cosines(self, queries: np.ndarray) -> np.ndarray:
        products = dot_rows(queries, self.vectors)
        return products if self._scales is None else np.multiply(products, self._scales, products)

    @cached_property
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The sum of the vectors and of their outer products. These give the mean and the spread
        of any query's cosines, with no document read."""
        size = self.vectors.shape[1]
        total, outer = np.zeros(size), np.zeros((size, size))
        for start in range(0, len(self), _BLOCK):
            block = self.units(slice(start, start + _BLOCK))
            total += block.sum(axis=0)
            outer += block.T @ block
        return total, outer

    @cached_property
    def _scales(self) -> np.ndarray | None:
        """What brings quantised vectors back to length 1."""
        return None if isinstance(self.vectors, np.ndarray) else inverse_norms(self.vectors)
