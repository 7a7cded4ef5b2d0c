"""Sequences of ids whose last events can be hidden, and the measures of a ranking."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..text._text import END
from ..text.corpus import Corpus

BLOCK = 1 << 20  # events handled at a time
MISSED = np.iinfo(np.int64).max - 2  # the rank of an item that was not offered


@dataclass(frozen=True, eq=False)
class Histories:
    """Row i is `ids[starts[i]:ends[i]]`, and `words[id]` is a token. Rows are in order."""

    words: Sequence[Any]
    ids: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, corpus: Corpus) -> Self:
        ends = np.flatnonzero(corpus.ids == END)
        return cls(corpus.words, corpus.ids, np.append(0, ends + 1)[:-1], ends)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return type(self)(self.words, self.ids, self.starts[rows], self.ends[rows])

    def tokens(self) -> Iterator[list[Any]]:
        for start, end in zip(self.starts, self.ends, strict=True):
            yield [self.words[i] for i in self.ids[start:end].tolist()]

    @property
    def lengths(self) -> np.ndarray:
        return self.ends - self.starts

    def without_last(self) -> Self:
        """A row of one event keeps it, as it is never asked about."""
        return type(self)(self.words, self.ids, self.starts, self.ends - (self.lengths > 1))

    def questions(self, most: int | None = None) -> tuple[Self, np.ndarray]:
        """Rows without their last events, and those events. Past `most`, a fixed random sample."""
        rows = np.flatnonzero(self.lengths > 1)
        if most is not None and len(rows) > most:
            rows = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
        return self[rows].without_last(), self.ids[self.ends[rows] - 1]

    def events(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The row of each event and its place in `ids`, a block at a time."""
        totals = np.cumsum(self.lengths)
        total = int(self.lengths.sum())
        for first in range(0, total, BLOCK):
            numbers = np.arange(first, min(first + BLOCK, total))
            rows = np.searchsorted(totals, numbers, side="right")
            yield rows, self.ends[rows] - (totals[rows] - numbers)

    def counts(self) -> np.ndarray:
        counts = np.zeros(len(self.words), np.int64)
        for _, places in self.events():
            counts += np.bincount(self.ids[places], minlength=len(counts))
        return counts

    def hold(self, items: np.ndarray) -> np.ndarray:
        """Whether each row holds its item."""
        found = np.zeros(len(self), bool)
        for rows, places in self.events():
            found[rows[self.ids[places] == items[rows]]] = True
        return found

    def begin_others(self) -> np.ndarray:
        """Whether each row is the start of a longer one."""
        wholes = np.zeros(len(self), np.uint64)
        for rows, places, hashes in self._prefix_hashes():
            last = places == self.ends[rows] - 1
            wholes[rows[last]] = hashes[last]
        distinct, which = np.unique(wholes, return_inverse=True)
        found = np.zeros(len(distinct), bool)
        for rows, places, hashes in self._prefix_hashes():
            starts = np.sort(hashes[places < self.ends[rows] - 1])
            at = distinct.searchsorted(starts).clip(max=len(distinct) - 1)
            found[at[distinct[at] == starts]] = True
        return np.asarray(found[which])

    def _prefix_hashes(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """`events`, with a hash of each one's row up to and including it."""
        random, so_far = np.random.default_rng(0), np.zeros(len(self), np.uint64)
        of_id, of_place = (
            random.integers(2**64, size=size, dtype=np.uint64)
            for size in (len(self.words), self.lengths.max(initial=0))
        )
        for rows, places in self.events():
            terms = of_id[self.ids[places]] * of_place[places - self.starts[rows]]
            sums = np.cumsum(terms)
            hashes = sums - (sums - terms)[rows.searchsorted(rows)] + so_far[rows]
            so_far[rows[-1]] = hashes[-1]
            yield rows, places, hashes


def gains(ranks: np.ndarray, topn: int) -> np.ndarray:
    """Each answer's NDCG, from its rank, which counts from 0."""
    return np.where(ranks < topn, 1 / np.log2(ranks + 2), 0.0)
