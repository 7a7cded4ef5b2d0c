"""Parts a collection into topics, by k-means on its vectors, and names each by its own words."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..util.lengths import with_length
from .encoder.counting import by_family, sparse_rows
from .encoder.families import Families
from .index.segment import Key, Segment
from .state import State

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

Topic = tuple[list[Any], list[Key]]
_MOST_STUDIED, _STARTS, _ROUNDS = 20_000, 3, 30
_BLOCK = 8192


def find_topics(state: State, count: int, words: int) -> list[Topic]:
    with state.lock:
        segment = state.readout.index.whole()
        families, importance = state.families, state.weights.importance
    if count > len(rows := np.flatnonzero(segment.lengths)):
        raise ValueError(f"{len(rows):,} documents that have words cannot make {count:,} topics")
    random = np.random.default_rng(state.settings.seed)
    sample = segment.units(np.sort(random.permutation(rows)[: max(_MOST_STUDIED, 20 * count)]))
    _, centres = max(
        (_k_means(sample, count, random) for _ in range(_STARTS)), key=lambda it: it[0]
    )
    owners, cosines = _nearest(segment, rows, centres)
    order = np.lexsort((-cosines, owners))
    groups = np.split(rows[order], np.flatnonzero(np.diff(owners[order])) + 1)
    groups.sort(key=len, reverse=True)
    names = _names(segment.bags(len(families.words)).words, groups, families, importance, words)
    keys = ([segment.keys[row] for row in group.tolist()] for group in groups)
    return list(zip(names, keys, strict=True))


def _k_means(
    vectors: np.ndarray, count: int, random: np.random.Generator
) -> tuple[float, np.ndarray]:
    """The sum of the cosines with the nearest centres, and the centres."""
    centres, owners = _first_centres(vectors, count, random), np.zeros(0)
    for _ in range(_ROUNDS):
        cosines, before = vectors @ centres.T, owners
        if np.array_equal(owners := cosines.argmax(axis=1), before):
            break
        owned = sparse_rows(
            np.ones(len(owners), np.float32), owners, np.arange(len(owners) + 1), count
        )
        sums = owned.T @ vectors
        centres = np.where(sums.any(axis=1, keepdims=True), with_length(sums), centres)
    return float(cosines.max(axis=1).sum()), centres


def _first_centres(vectors: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Greedy k-means++: each is the best of a few that are drawn far from those before."""
    chosen = [int(random.integers(len(vectors)))]
    nearest = vectors @ vectors[chosen[0]]
    for _ in range(1, count):
        odds = np.maximum(1 - nearest.astype(np.float64), 1e-12)
        tried = random.choice(len(vectors), 2 + int(np.log(count)), p=odds / odds.sum())
        results = np.maximum(vectors[tried] @ vectors.T, nearest)
        winner = int(results.sum(axis=1).argmax())
        nearest = results[winner]
        chosen.append(int(tried[winner]))
    return vectors[chosen]


def _nearest(
    segment: Segment, rows: np.ndarray, centres: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    owners, cosines = np.empty(len(rows), np.intp), np.empty(len(rows), np.float32)
    for start in range(0, len(rows), _BLOCK):
        block = slice(start, start + _BLOCK)
        products = segment.units(rows[block]) @ centres.T
        owners[block], cosines[block] = products.argmax(axis=1), products.max(axis=1)
    return owners, cosines


def _names(
    counts: "csr_matrix",
    groups: list[np.ndarray],
    families: Families,
    importance: np.ndarray,
    size: int,
) -> list[list[Any]]:
    """The families that many of a topic's documents hold and few others do, each in the form that
    the topic uses most. A function word has little importance."""
    held = by_family(counts, families)
    overall = np.bincount(held.indices, minlength=families.count) / sum(map(len, groups))
    names = []
    for rows in groups:
        own, holders = np.unique(held[rows].indices, return_counts=True)
        shares = holders / len(rows)
        scores = shares * np.log(shares / overall[own] + 1e-3) * np.sqrt(importance[own])
        best = np.argsort(-scores, kind="stable")[:size]
        uses = np.bincount(counts[rows].indices, minlength=counts.shape[1])
        forms = map(families.members, own[best[scores[best] > 0]].tolist())
        names.append([families.words[each[uses[each].argmax()]] for each in forms])
    return names
