"""A collection that changes: segments, and for each a mask of the rows that are still live."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from .segment import Key, Segment

# A segment is merged into the one before it when it has this share of its live rows.
_MERGE_SHARE = 0.5


def next_key_after(keys: Iterable[Key], least: int) -> int:
    return max(least, 1 + max((key for key in keys if not isinstance(key, str)), default=-1))


@dataclass(frozen=True, eq=False)
class Index:
    """It never changes: `added` and `removed` give a new one that shares the segments, so a thread
    that reads needs no lock. Rows are numbered through all segments, dead ones too."""

    segments: tuple[Segment, ...]
    live: tuple[np.ndarray, ...]
    sizes: tuple[int, ...]  # the number of live rows in each
    total_length: int  # of the live documents
    next_key: int  # for a document that comes with none; no key is ever given twice

    @classmethod
    def of(cls, segment: Segment, next_key: int) -> "Index":
        live = np.ones(len(segment), bool)
        return cls((segment,), (live,), (len(segment),), int(segment.lengths.sum()), next_key)

    def __len__(self) -> int:
        return sum(self.sizes)

    @cached_property
    def firsts(self) -> list[int]:
        """The first row of each segment, and the number of rows."""
        return [0, *accumulate(map(len, self.segments))]

    @property
    def is_whole(self) -> bool:
        """Whether it is one segment with no dead row."""
        return self.firsts == [0, self.sizes[0]]

    # Changes

    def added(self, segment: Segment) -> "Index":
        """A key that is there is replaced. Merging keeps the segments few: each document is copied
        about log2 times the number that were added."""
        rest = self.removed(segment.keys)
        segments, sizes = (*rest.segments, segment), (*rest.sizes, len(segment))
        live, start = (*rest.live, np.ones(len(segment), bool)), len(sizes) - 1
        while start and sum(sizes[start:]) >= _MERGE_SHARE * sizes[start - 1]:
            start -= 1
        if start < len(sizes) - 1:
            merged = Segment.merged(segments[start:], live[start:])
            segments, sizes = (*segments[:start], merged), (*sizes[:start], len(merged))
            live = (*live[:start], np.ones(len(merged), bool))
        next_key = next_key_after(segment.keys, self.next_key + sum(sizes) - len(self))
        return Index(
            segments, live, sizes, rest.total_length + int(segment.lengths.sum()), next_key
        )

    def removed(self, keys: Sequence[Key]) -> "Index":
        """Without those of these distinct keys that it has."""
        live, sizes, total = list(self.live), list(self.sizes), self.total_length
        for at, rows in enumerate(self._rows_in_each(keys)):
            if rows:
                live[at] = live[at].copy()
                live[at][rows] = False
                sizes[at] -= len(rows)
                total -= int(self.segments[at].lengths[rows].sum())
        return replace(self, live=tuple(live), sizes=tuple(sizes), total_length=total)

    def whole(self) -> Segment:
        return self.segments[0] if self.is_whole else Segment.merged(self.segments, self.live)

    # Keys and rows

    def __contains__(self, key: Key) -> bool:
        return any(self._rows_in_each([key]))

    def rows_of(self, keys: Sequence[Key]) -> np.ndarray:
        """The rising rows of those of the keys that it has."""
        found = zip(self._rows_in_each(keys), self.firsts, strict=False)
        return np.unique(np.concatenate([np.array(rows, np.int64) + at for rows, at in found]))

    def keys_of(self, rows: np.ndarray) -> list[Key]:
        owners = np.searchsorted(self.firsts, rows, "right") - 1
        places = zip(owners.tolist(), rows.tolist(), strict=True)
        return [self.segments[at].keys[row - self.firsts[at]] for at, row in places]

    @cached_property
    def dead_rows(self) -> np.ndarray:
        return np.flatnonzero(~np.concatenate(self.live))

    def _rows_in_each(self, keys: Sequence[Key]) -> list[list[int]]:
        return [
            [row for row in map(segment.rows.get, keys) if row is not None and live[row]]
            for segment, live in zip(self.segments, self.live, strict=True)
        ]

    # Words

    def postings(self, words: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The live rows that hold the first of these words and its counts there, and the same for
        all the others in turn."""
        lists: list[list[np.ndarray]] = [[], [], [], []]
        for segment, live, size, first in zip(
            self.segments, self.live, self.sizes, self.firsts, strict=False
        ):
            postings, has_dead = segment.words, size < len(segment)
            for place, run in enumerate(postings.runs(words)):
                rows, counts = postings.documents[run], postings.counts[run]
                if has_dead:
                    rows, counts = rows[kept := live[rows]], counts[kept]
                at = 2 if place else 0
                lists[at].append(np.asarray(rows, np.int32) + first if first else rows)
                lists[at + 1].append(counts)
        return _joined(lists[0]), _joined(lists[1]), _joined(lists[2]), _joined(lists[3])

    def holder_count(self, words: np.ndarray) -> int:
        """The sum over these words of the live documents that hold each."""
        total = 0
        for segment, live, size in zip(self.segments, self.live, self.sizes, strict=True):
            for run in segment.words.runs(words):
                own = segment.words.documents[run]
                total += len(own) if size == len(segment) else int(np.count_nonzero(live[own]))
        return total

    @cached_property
    def remembered(self) -> dict[Any, Any]:
        """For whatever a query works out from this index alone, and a later one can use."""
        return {}

    # Vectors

    def ceilings(self, query: np.ndarray) -> np.ndarray:
        """For every row, a number that its product with `query` cannot exceed."""
        parts = [segment.ceilings(query) for segment in self.segments]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def cosines(self, query: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Of rising rows."""
        if len(self.segments) == 1:
            return self.segments[0].cosines(query, rows)
        owned = np.split(rows, rows.searchsorted(self.firsts[1:-1]))
        parts = zip(self.segments, owned, self.firsts, strict=False)
        return np.concatenate([each.cosines(query, own - first) for each, own, first in parts])

    def cosine_sums(self, query: np.ndarray) -> tuple[float, float]:
        """The sum of all the live rows' cosines, and of their squares."""
        parts = zip(self.segments, self.live, strict=True)
        sums, squares = zip(*(each.cosine_sums(query, live) for each, live in parts), strict=True)
        return sum(sums), sum(squares)


def _joined(runs: list[np.ndarray]) -> np.ndarray:
    if len(runs) <= 1:
        return np.asarray(runs[0] if runs else (), np.int32)
    return np.concatenate(runs, dtype=np.int32, casting="unsafe")
