"""Exact nearest neighbours by cosine. Ties go to the earlier row; a zero vector scores 0.

One query reads a sketch of the rows, an eighth of their size, which gives each a ceiling on its
score. Only the few rows whose ceilings reach the best scores are then read themselves.
"""

from collections.abc import Callable, Iterator

import numpy as np

from ..files.quantised import Quantised, Table
from ._sketch import Sketch

_QUERIES_AT_ONCE = 1024
_SCORES_AT_ONCE = 1 << 20
_NUMBERS_AT_ONCE, _CACHED_NUMBERS = 1 << 22, 1 << 17
_NUMBERS_A_QUERY, _ALWAYS_BATCHED = 1 << 16, 256
_CENTRE_ROWS, _SAMPLE_STEP = 256, 32
_NOT_FINITE = "a vector holds NaN, infinity or a number too large to square"


def _blocks(count: int, step: int) -> Iterator[slice]:
    return (slice(start, start + max(step, 1)) for start in range(0, count, max(step, 1)))


def inverse_norms(vectors: Table) -> np.ndarray:
    """What scales each row to length 1, and 0 for a zero row."""
    if isinstance(vectors, Quantised):
        parts = [inverse_norms(block) for _, block in vectors.blocks()]
        return np.concatenate([np.zeros(0, np.float32), *parts])
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
    if not np.isfinite(norms).all():
        raise ValueError(_NOT_FINITE)
    dtype = np.result_type(vectors.dtype, np.float32)
    usable = norms >= np.finfo(dtype).tiny
    return np.divide(1, norms, out=np.zeros_like(norms), where=usable).astype(dtype)


def unit(vectors: np.ndarray) -> np.ndarray:
    """A vector, or each row of a matrix, at length 1. Zeros stay zeros."""
    rows = np.atleast_2d(vectors)
    return (rows * inverse_norms(rows)[:, None]).reshape(vectors.shape)


def cosines(vectors: Table, scales: np.ndarray, query: np.ndarray) -> np.ndarray:
    """Each row's cosine with a unit `query`. `scales` are the rows' inverse norms."""
    query = query.astype(scales.dtype, copy=False)
    if vectors.dtype == scales.dtype:
        return (vectors @ query) * scales
    scores = np.empty_like(scales)
    for block in _blocks(len(vectors), _CACHED_NUMBERS // len(query)):  # half precision
        scores[block] = vectors[block].astype(scales.dtype) @ query
    return scores * scales


def units(vectors: Table, scales: np.ndarray | None, rows: slice | np.ndarray) -> np.ndarray:
    """Some rows at length 1. `scales` is None if they have it already."""
    return vectors[rows] if scales is None else vectors[rows] * scales[rows, None]


def cosines_at(
    vectors: Table, scales: np.ndarray | None, query: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Of only these rows. Equal rows score the same wherever they stand, which BLAS does not do."""
    scores = np.empty(len(rows), np.result_type(vectors.dtype, np.float32))
    for block in _blocks(len(rows), _CACHED_NUMBERS // len(query)):
        scores[block] = np.einsum("ij,j->i", vectors[rows[block]], query)
    return scores if scales is None else scores * scales[rows]


def sketch_of(vectors: Table, scales: np.ndarray | None, room: int = 0) -> Sketch:
    """Of the rows at length 1, with space for `room` rows if that is more."""
    count, size = vectors.shape
    sample = units(vectors, scales, slice(0, count, count // _CENTRE_ROWS + 1))
    sketch = Sketch(max(count, room), sample.sum(axis=0) / max(len(sample), 1))
    for block in _blocks(count, _CACHED_NUMBERS // size):
        rows = np.ascontiguousarray(units(vectors, scales, block), np.float32)
        if not sketch.fill(block.start, rows):
            raise ValueError(_NOT_FINITE)
    return sketch


def best(scores: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` highest scores, best first."""
    if len(sample := scores[::_SAMPLE_STEP]) > count:  # its best are a bar that most rows fail
        rows = np.flatnonzero(scores >= np.partition(sample, -count)[-count])
    else:
        rows = np.arange(len(scores))
    if len(rows) > count:
        rows = rows[(kept := scores[rows]) >= np.partition(kept, -count)[-count]]
    return rows[np.argsort(-scores[rows], kind="stable")[:count]]


def best_under(
    ceilings: np.ndarray, count: int, scores_of: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The `count` best rows and their scores, which are asked for as few rising rows as may be.

    Any `count` scores are a bar that the best reach, so a row whose ceiling is lower is not one.
    """
    rows = np.sort(best(ceilings, 2 * count + 8))
    scores = scores_of(rows)
    if len(rows) < len(ceilings):
        bar = np.partition(scores, -count)[-count]
        bar -= 1e-6 * abs(bar)  # a ceiling may be a rounded sum
        if ceilings[rows].min() >= bar > -np.inf:
            scores = scores_of(rows := np.flatnonzero(ceilings >= bar))
    places = np.argsort(-scores, kind="stable")[:count]
    return rows[places], scores[places]


def pays_to_batch(vectors: Table, queries: int) -> bool:
    """A batch first scales every row, which takes as long as many queries through the sketch."""
    return queries >= min(len(vectors) * vectors.shape[1] // _NUMBERS_A_QUERY, _ALWAYS_BATCHED)


def nearest(
    vectors: Table, scales: np.ndarray, queries: np.ndarray, count: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each unit query in turn, its `count` nearest rows and their cosines, best first."""
    count = min(count, len(vectors))
    step = max(1, min(_QUERIES_AT_ONCE, _SCORES_AT_ONCE // max(count, 1)))
    for start in range(0, len(queries), step):
        block = queries[start : start + step].astype(scales.dtype, copy=False)
        yield from zip(*_scan(vectors, scales, block, count), strict=True)


def _scan(
    vectors: Table, scales: np.ndarray, queries: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """One pass over the rows. Only scores above a query's last kept one are ever sorted, and
    those soon become rare, so the work is nearly all in the matrix product."""
    size = len(queries)
    rows = np.zeros((size, count), np.intp)
    scores = np.full((size, count), -np.inf, scales.dtype)
    bar = scores[:, -1:].copy()
    found: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
    numbers = _CACHED_NUMBERS if isinstance(vectors, Quantised) else _NUMBERS_AT_ONCE
    for block in _blocks(len(vectors), min(_SCORES_AT_ONCE // size, numbers // vectors.shape[1])):
        fresh = queries @ units(vectors, scales, block).T
        width = fresh.shape[1]
        if block.start == 0 and count < width:
            bar = np.nextafter(np.partition(fresh, -count, axis=1)[:, [-count]], bar)
        hits = np.flatnonzero(fresh > bar)
        found.append((hits // width, hits % width + block.start, fresh.ravel()[hits]))
        if block.stop >= len(vectors) or sum(len(hit[0]) for hit in found) > 2 * scores.size:
            kept = (np.repeat(np.arange(size), count), rows.ravel(), scores.ravel())
            owner, row, score = (np.concatenate(parts) for parts in zip(kept, *found, strict=True))
            order = np.lexsort((-score, owner.astype(np.int16)))
            firsts = np.searchsorted(owner[order], np.arange(size))
            chosen = order[firsts[:, None] + np.arange(count)]
            rows, scores, found = row[chosen], score[chosen], []
            bar = scores[:, -1:].copy()
    return rows, scores
