"""A file of ids as chunks of word numbers, for threads to work on."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...util.threads import map_blocks
from ._grams import looked_up

T = TypeVar("T")
CHUNK = 1 << 17


class Text:
    """`numbers` has the word number of each id, or a negative one. An id of -1 ends a sentence.

    `each` gives a value of every process that holds a shard of the text.
    """

    def __init__(
        self,
        ids: NDArray[np.int32],
        numbers: NDArray[Any],
        workers: int = 1,
        each: Callable[[Any], Iterable[Any]] = lambda value: [value],
    ) -> None:
        self.ids, self.numbers, self.workers, self.each = ids, numbers, workers, each
        self._lookup = np.append(-1, numbers).astype(np.int32)
        edges = [0]
        while edges[-1] < len(ids):
            # At a sentence's end if one is near, so that no phrase is cut.
            cut = edges[-1] + CHUNK
            ahead = ids[cut : cut + CHUNK // 8] < 0
            edges.append(min(cut + (int(ahead.argmax()) if len(ahead) else 0), len(ids)))
        self.chunks = list(pairwise(edges))

    def words(self, start: int, stop: int) -> NDArray[np.int32]:
        return looked_up(self.ids[start:stop], self._lookup)

    def map(self, work: Callable[[NDArray[np.int32], int], T]) -> Iterator[T]:
        """`work(words, start)` for each chunk, in order. Only a few results are held at once."""
        wave = 8 * self.workers
        for first in range(0, len(self.chunks), wave):
            chunks = self.chunks[first : first + wave]

            def run(one: slice, chunks: list[tuple[int, int]] = chunks) -> T:
                start, stop = chunks[one.start]
                return work(self.words(start, stop), start)

            yield from map_blocks(run, len(chunks), 1, self.workers)
