"""Count exactly, in bounded memory, a corpus with more different words than should be held.

The corpus is read in segments, each with a numbering of its own. A finished segment's words go to
disk in parts by their hash, so all the counts of a word lie in one part, which is added up alone.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from io import FileIO
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..files.local import write_scratch
from ._text import WordTable
from .tokens import Words

MOST_HELD = 2_000_000  # just under the size at which a WordTable doubles
FEWEST_HELD = 250_000  # shorter segments would save no memory worth having
PARTS = 256

# Gives the value of every process that reads a shard, in one order. This one's is not copied.
Each = Callable[[Any], Iterable[Any]]
Extent = tuple[int, int]


def cutoff(counts: Counter[int], room: int) -> int:
    """The lowest count that at most `room` words exceed, given how many words have each count."""
    for count in sorted(counts, reverse=True):
        room -= counts[count]
        if room < 0:
            return count
    return 0


@dataclass(frozen=True)
class Needs:
    """The words that a model could use, none of which may be left out."""

    min_count: int
    max_final_vocab: int | None
    max_vocab_size: int | None
    known: Callable[[WordTable], NDArray[np.bool_]] | None

    @property
    def held(self) -> int:
        return max(self.max_vocab_size or MOST_HELD, FEWEST_HELD)

    @property
    def segment_words(self) -> float:
        could_drop = self.min_count > 1 or self.max_final_vocab or self.max_vocab_size
        return min(self.held, MOST_HELD) if could_drop else float("inf")

    def floor(self, counts: Counter[int]) -> int:
        """The highest count to leave out. Words that are not needed stay while there is room."""
        caps = filter(None, (self.max_final_vocab, self.max_vocab_size))
        unneeded = max([self.min_count - 1, *(cutoff(counts, cap) for cap in caps)])
        return max(min(cutoff(counts, self.held), unneeded), 0)


@dataclass
class _Piece:
    """Where the file has one segment's words of one part."""

    ids: Extent
    counts: Extent
    spellings: Extent
    new_ids: Extent = (0, 0)


class Spill:
    """Call `add` for each segment, then `select`, then `renumberings`."""

    def __init__(self, file: FileIO) -> None:
        self.file = file
        self.segments: list[list[_Piece]] = []
        self.left_out = 0  # how many words `select` did not keep

    def add(self, words: Words, counts: NDArray[np.int64]) -> None:
        table, parts = words.table, (words.hashes % np.uint64(PARTS)).astype(np.uint16)
        order = np.argsort(parts, kind="stable").astype(np.int32)
        ends = np.bincount(parts, minlength=PARTS).cumsum()
        self.segments.append(
            [
                _Piece(self._put(ids), self._put(counts[ids]), self._put(table.block(ids)))
                for ids in np.split(order, ends[:-1])
            ]
        )

    def select(self, needs: Needs, each: Each) -> tuple[WordTable, NDArray[np.int64], int]:
        """The words to keep, their counts, and the highest count that any other may have."""
        histogram: Counter[int] = Counter()
        for part in range(PARTS):
            values, numbers = np.unique(self._added_up(part, each)[1], return_counts=True)
            histogram.update(dict(zip(values.tolist(), numbers.tolist(), strict=True)))
        floor = needs.floor(histogram)
        words, counts = WordTable(), []
        for part in range(PARTS):
            table, totals, own_ids = self._added_up(part, each)
            kept = np.flatnonzero((totals > floor) | (needs.known(table) if needs.known else False))
            new_ids = np.full(len(table), -1, np.int32)
            new_ids[kept] = words.absorb(table, kept.astype(np.int32))
            for segment, ids in zip(self.segments, own_ids, strict=True):
                segment[part].new_ids = self._put(new_ids[ids])
            counts.append(totals[kept])
        self.left_out = histogram.total() - len(words)
        return words, np.concatenate(counts), floor

    def renumberings(self, left_out: int) -> Iterator[NDArray[np.int32]]:
        """For each segment, the place of each of its words among those kept, or `left_out`."""
        for segment in self.segments:
            ids = np.frombuffer(b"".join(self._get(piece.ids) for piece in segment), np.int32)
            new = np.frombuffer(b"".join(self._get(piece.new_ids) for piece in segment), np.int32)
            renumbering = np.empty_like(ids)
            renumbering[ids] = np.where(new < 0, left_out, new)
            yield renumbering

    def _added_up(
        self, part: int, each: Each
    ) -> tuple[WordTable, NDArray[np.int64], list[NDArray[np.int32]]]:
        """A part's words over all shards, their counts, and where each segment's are among them."""
        table, totals, own_ids = WordTable(), np.zeros(0, np.int64), []
        pieces = (segment[part] for segment in self.segments)
        own = [(self._get(piece.spellings), self._get(piece.counts)) for piece in pieces]
        for shard in each(own):
            found = [table.scan(block, add=True).copy() for block, _ in shard]
            totals = np.pad(totals, (0, len(table) - len(totals)))
            for ids, (_, counts) in zip(found, shard, strict=True):
                totals[ids] += np.frombuffer(counts, np.int64)
            if shard is own:
                own_ids = found
        return table, totals, own_ids

    def _put(self, data: Any) -> Extent:
        view, start = memoryview(bytes(data)), self.file.seek(0, os.SEEK_END)
        write_scratch(self.file, view, "the counts of a corpus with so many different words")
        return start, len(view)

    def _get(self, extent: Extent) -> bytes:
        self.file.seek(extent[0])
        return self.file.read(extent[1])
