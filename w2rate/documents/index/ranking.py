"""The best documents for one query, by its words, its vector or both."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...vectors.neighbours import best, best_under
from ..encoder.recipe import Recipe
from ._match import sums
from .index import Index
from .matching import Term, match

Ranking = tuple[np.ndarray, np.ndarray]  # rows and their scores, best first
_FEW = 1 / 32  # of the rows: reading fewer one by one is quicker than a scan of the sketch
_LEAD = 1e-3  # of the last document that holds every word, over the first that does not


class Query(NamedTuple):
    terms: list[Term]
    vector: np.ndarray


@dataclass(eq=False)
class _Scores:
    """A row's score is `weight` times its cosine, plus its entry of `rest`. One whose entry is
    minus infinity is never returned."""

    index: Index
    vector: np.ndarray
    weight: float
    rest: np.ndarray

    def of(self, rows: np.ndarray) -> np.ndarray:
        if not self.weight:
            return np.asarray(self.rest[rows], np.float64)
        cosines = self.index.cosines(self.vector, rows).astype(np.float64)
        return np.asarray(self.weight * cosines + self.rest[rows])

    def best(self, count: int, among: np.ndarray | None) -> Ranking:
        """`among` are rising rows, or None for all."""
        if among is not None and (not self.weight or len(among) < _FEW * len(self.rest)):
            places = best(scores := self.of(among), count)
            rows, scores = among[places], scores[places]
        elif among is not None:
            ceilings = self._ceilings[among] + self.rest[among]
            places, scores = best_under(ceilings, count, lambda places: self.of(among[places]))
            rows = among[places]
        elif self.weight:
            rows, scores = best_under(self._ceilings + self.rest, count, self.of)
        else:
            scores = self.of(rows := best(self.rest, count))
        return rows[scores > -np.inf], scores[scores > -np.inf]

    def lowest(self, among: np.ndarray) -> float:
        return -float(
            _Scores(self.index, self.vector, -self.weight, -self.rest).best(1, among)[1][0]
        )

    @cached_property
    def _ceilings(self) -> np.ndarray:
        return self.index.ceilings(self.vector * np.float32(self.weight))


def ranked(
    index: Index, query: Query, recipe: Recipe, by: str, count: int, among: np.ndarray | None
) -> Ranking:
    """The `count` best of the live rows, or of the rising live rows `among`."""
    if by == "vectors":
        matches, whole = np.zeros(index.firsts[-1], np.float32), np.zeros(0, np.intp)
    else:
        matches, whole = match(index, query.terms, recipe)
    weight, mean = float(by == "vectors"), 0.0
    if by == "both":
        # Each is in standard deviations above the whole collection's mean, so that a restricted
        # search keeps the order of a full one.
        share, size = recipe.vector_share, len(index)
        weight, mean = _standard(*index.cosine_sums(query.vector), size, share)
        factor, own_mean = _standard(*sums(matches), size, 1 - share)
        matches *= np.float32(factor)
        mean += own_mean
    matches[index.dead_rows] = -np.inf
    if among is not None:
        whole = whole[np.append(among, -1)[among.searchsorted(whole)] == whole]
    rows, scores = _whole_first(_Scores(index, query.vector, weight, matches), whole, count, among)
    kept = scores > 0 if by == "words" else slice(None)
    return rows[kept], (scores[kept] - mean).astype(np.float32)


def _standard(total: float, squares: float, count: int, share: float) -> tuple[float, float]:
    """The factor that gives scores the deviation `share`, and their mean after it."""
    factor = share / max(squares / count - (total / count) ** 2, 1e-12) ** 0.5
    return factor, factor * total / count


def _whole_first(
    scores: _Scores, whole: np.ndarray, count: int, among: np.ndarray | None
) -> Ranking:
    """The `whole` rows are raised together, by as little as puts them ahead of all the others."""
    if not len(whole):
        return scores.best(count, among)
    rows, own = scores.best(count, whole)
    lowest = own[-1] if len(own) == len(whole) else scores.lowest(whole)
    scores.rest[whole] = -np.inf
    others, theirs = scores.best(max(count - len(rows), 1), among)
    own += max(theirs.max(initial=-np.inf) - lowest + _LEAD, 0)
    return np.append(rows, others)[:count], np.append(own, theirs)[:count]
