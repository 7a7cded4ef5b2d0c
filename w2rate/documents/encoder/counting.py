"""Turns a stream of ids, with END after each document, into sparse matrices of counts."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from ...text._text import END
from ...util.threads import map_blocks
from .families import PUNCTUATION, Families
from .recipe import LONGEST_PASSAGE

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

T = TypeVar("T")
_BLOCK = 1 << 17


def sparse_rows(
    values: np.ndarray, columns: np.ndarray, starts: np.ndarray, width: int
) -> "csr_matrix":
    from scipy.sparse import csr_matrix  # slow to import

    return csr_matrix((values, columns, starts), (len(starts) - 1, width))


def map_runs(
    work: Callable[[np.ndarray, np.ndarray], T],
    ids: np.ndarray,
    columns: np.ndarray,
    threads: int = 1,
) -> list[T]:
    """`work` is given a few documents at a time: `columns[id]` for each token, and the offsets."""
    blocks = list(_blocks(ids))

    def of_block(one: slice) -> T:
        is_end = (block := blocks[one.start]) == END
        ends = np.flatnonzero(is_end)
        return work(columns.take(block[~is_end]), np.append(0, ends - np.arange(len(ends))))

    return map_blocks(of_block, len(blocks), 1, threads)


def stacked(parts: Iterable["csr_matrix"], width: int) -> "csr_matrix":
    """Rows that have at most `width` columns."""
    from scipy.sparse import vstack

    wide = [
        part if part.shape[1] == width else sparse_rows(part.data, part.indices, part.indptr, width)
        for part in parts
    ]
    return wide[0] if len(wide) == 1 else vstack(wide, "csr")


def count_rows(
    ids: np.ndarray, columns: np.ndarray, width: int, passages: bool = False, threads: int = 1
) -> "csr_matrix":
    """How often each document has each column. `columns[id]` is negative for an id to skip.

    With `passages`, a long document makes several rows, and an empty one none.
    """
    parts = map_runs(partial(count_runs, width=width, passages=passages), ids, columns, threads)
    return stacked(parts, width)


def count_runs(
    columns: np.ndarray, offsets: np.ndarray, width: int, passages: bool = False
) -> "csr_matrix":
    """The same, where document i is columns[offsets[i]:offsets[i + 1]]."""
    kept = np.flatnonzero(columns >= 0)
    starts = kept.searchsorted(offsets)
    if passages:
        starts = _passage_starts(starts)
    # One sort for all rows is several times as quick as SciPy's for each.
    entries = np.repeat(np.arange(len(starts) - 1, dtype=np.int64) << 32, starts[1:] - starts[:-1])
    entries |= columns[kept]
    entries.sort()
    is_edge = np.ones(len(entries) + 1, bool)
    is_edge[1:-1] = entries[1:] != entries[:-1]
    edges = np.flatnonzero(is_edge)
    counts, used = (edges[1:] - edges[:-1]).astype(np.int32), entries[edges[:-1]].astype(np.int32)
    return sparse_rows(counts, used, edges.searchsorted(starts), width)


def by_family(counts: "csr_matrix", families: Families) -> "csr_matrix":
    """Counts of words, none of them punctuation, as counts of families."""
    columns = families.of_word[counts.indices]
    rows = sparse_rows(counts.data.copy(), columns, counts.indptr.copy(), families.count)
    rows.sum_duplicates()
    return rows


def closers(words: np.ndarray, offsets: np.ndarray, of_word: np.ndarray) -> np.ndarray:
    """The words that come just before punctuation or a document's end. An unknown one, which is
    negative, is skipped, but ends no phrase."""
    is_mark = (words >= 0) & (of_word.take(words) == PUNCTUATION)
    closes = np.roll(is_mark, -1)
    closes[offsets[offsets > 0] - 1] = True
    return np.asarray(words[closes & ~is_mark & (words >= 0)])


def _blocks(ids: np.ndarray) -> Iterator[np.ndarray]:
    """Runs of whole documents, which bound the temporary arrays. There is at least one."""
    start = 0
    for at in range(_BLOCK, len(ids), _BLOCK):
        if len(ends := np.flatnonzero(ids[at : at + _BLOCK] == END)):
            yield ids[start : (start := at + int(ends[0]) + 1)]
    yield ids[start:]


def _passage_starts(starts: np.ndarray) -> np.ndarray:
    lengths = np.diff(starts)
    pieces = -(-lengths // LONGEST_PASSAGE)
    owner = np.repeat(np.arange(len(lengths)), pieces)
    number = np.arange(len(owner)) - (np.cumsum(pieces) - pieces)[owner]
    return np.append(starts[owner] + lengths[owner] * number // pieces[owner], starts[-1])
