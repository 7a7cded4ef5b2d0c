"""Documents that were indexed together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from ...vectors import neighbours
from ...vectors._sketch import Sketch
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
        return neighbours.units(self.vectors, self._scales, rows)

    def cosines(self, query: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return neighbours.cosines_at(self.vectors, self._scales, query, rows)

    def ceilings(self, query: np.ndarray) -> np.ndarray:
        """For each row, a number that its product with `query` cannot exceed."""
        return self._sketch.ceilings(query, 0, len(self))

    def cosine_sums(self, query: np.ndarray, live: np.ndarray) -> tuple[float, float]:
        """The sum of the live rows' cosines, and of their squares. In a large segment these follow
        from the sums of the vectors and of their outer products, with no row read."""
        if len(self) <= len(query):
            cosines = self.cosines(query, np.flatnonzero(live)).astype(np.float64)
            return float(cosines.sum()), float(cosines @ cosines)
        total, outer = self._moments(live)
        query = query.astype(np.float64)
        return query @ total, query @ outer @ query

    def _moments(self, live: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The latest are kept, so that a removal costs only as much as the rows that it takes."""
        size = self.vectors.shape[1]
        counted, total, outer = vars(self).get("_latest", (None, None, None))
        if counted is live:
            return total, outer
        if counted is None:
            counted, total, outer = np.zeros_like(live), np.zeros(size), np.zeros((size, size))
        for sign, changed in ((1, live > counted), (-1, live < counted)):
            rows = np.flatnonzero(changed)
            for start in range(0, len(rows), _BLOCK):
                block = self.units(rows[start : start + _BLOCK])
                total = total + sign * (np.ones(len(block), np.float32) @ block)
                outer = outer + sign * (block.T @ block)
        vars(self)["_latest"] = live, total, outer
        return total, outer

    @cached_property
    def _sketch(self) -> Sketch:
        return neighbours.sketch_of(self.vectors, self._scales)

    @cached_property
    def _scales(self) -> np.ndarray | None:
        """What brings quantised vectors back to length 1."""
        is_float = isinstance(self.vectors, np.ndarray)
        return None if is_float else neighbours.inverse_norms(self.vectors)
