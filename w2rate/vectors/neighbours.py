"""Exact nearest neighbours by cosine. Ties go to the earlier row; a zero vector scores 0."""

from collections.abc import Iterator

import numpy as np

from ..files.quantised import Quantised, Table

_QUERIES_AT_ONCE = 1024
_SCORES_AT_ONCE = 1 << 20
_NUMBERS_AT_ONCE, _WIDENED_AT_ONCE = 1 << 22, 1 << 17


def _blocks(vectors: Table, most_rows: int = _NUMBERS_AT_ONCE) -> Iterator[slice]:
    numbers = _WIDENED_AT_ONCE if isinstance(vectors, Quantised) else _NUMBERS_AT_ONCE
    step = max(1, min(most_rows, numbers // vectors.shape[1]))
    return (slice(start, start + step) for start in range(0, len(vectors), step))


def inverse_norms(vectors: Table) -> np.ndarray:
    """What scales each row to length 1, and 0 for a zero row."""
    if isinstance(vectors, Quantised):
        parts = [inverse_norms(block) for _, block in vectors.blocks()]
        return np.concatenate([np.zeros(0, np.float32), *parts])
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
    if not np.isfinite(norms).all():
        raise ValueError("a vector holds NaN, infinity or a number too large to square")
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
    for block in _blocks(vectors):  # half precision is widened a block at a time
        scores[block] = vectors[block].astype(scales.dtype) @ query
    return scores * scales


def best(scores: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` highest scores, best first."""
    bar = np.partition(scores, -count)[-count] if count < len(scores) else -np.inf
    rows = np.flatnonzero(scores >= bar)
    return rows[np.argsort(-scores[rows], kind="stable")[:count]]


def nearest(
    vectors: Table, scales: np.ndarray, queries: np.ndarray, count: int
) -> Iterator[tuple[list[int], list[float]]]:
    """For each unit query in turn, its `count` nearest rows and their cosines, best first."""
    count = min(count, len(vectors))
    step = max(1, min(_QUERIES_AT_ONCE, _SCORES_AT_ONCE // max(count, 1)))
    for start in range(0, len(queries), step):
        block = queries[start : start + step].astype(scales.dtype, copy=False)
        rows, scores = _scan(vectors, scales, block, count)
        yield from zip(rows.tolist(), scores.tolist(), strict=True)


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
    for block in _blocks(vectors, _SCORES_AT_ONCE // size):
        fresh = queries @ (vectors[block] * scales[block, None]).T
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
