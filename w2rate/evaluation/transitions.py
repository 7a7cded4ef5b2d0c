"""The plain ways to guess the next event: by popularity, and by counting what followed what."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from .histories import MISSED, Histories, gains

MAX_PAIRS = 1 << 24  # past this, the lightest are dropped
# An event votes for at most this many items, so that a test costs the same among any number.
MAX_VOTES = 1000
MAX_SCORES = 1 << 22  # held at a time
RECENT, FAINTEST = 30, 0.005  # older events and fainter votes are not counted
CHOICES: dict[str, Sequence[float]] = {
    # An event's vote is decay ** age.
    "decay": (0, 0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1),
    # A row of counts is divided by its sum plus this, so that a rare event's vote is weak.
    "shrink": (0, 3, 10, 30, 100, 300, 1000),
    # An item's score is divided by its count to this power.
    "damping": (0, 0.1, 0.2, 0.35, 0.5, 0.65),
    # The weight of a pair seen the other way round.
    "backward": (0, 0.1, 0.25, 0.5, 0.75, 1),
    # Pairs up to this far apart are counted, each weighted by 1 / distance.
    "reach": (1, 2, 3, 5, 10, 20, 40),
}
START = {"decay": 0.6, "shrink": 100, "damping": 0, "backward": 0.1, "reach": 10}


class Transitions:
    """Counts of `training`. Inside, items are numbered by popularity, which settles ties."""

    def __init__(self, training: Histories) -> None:
        counts = training.counts()
        order = np.argsort(-counts, kind="stable")
        self.training, self.counts = training, counts[order]
        self.numbers = np.argsort(order).astype(np.int32)
        self.shape = (len(counts), len(counts))
        self._pairs: tuple[Any, Any] = (None, None)
        self._table: tuple[Any, Any] = (None, None)

    def popularity_ranks(
        self, asked: Histories, answers: np.ndarray, exclude_seen: bool
    ) -> np.ndarray:
        def no_scores(some: Histories) -> Any:
            return sparse.csr_matrix((len(some), len(self.counts)), dtype=np.float32)

        return self._ranks(no_scores, 1, asked, answers, exclude_seen)

    def ranks(
        self, asked: Histories, answers: np.ndarray, exclude_seen: bool, recipe: Mapping[str, float]
    ) -> np.ndarray:
        table, sums = self._both_ways(int(recipe["reach"]), recipe["backward"])
        row_scale = 1 / np.maximum(sums + recipe["shrink"], 1e-6)
        column_scale = (np.maximum(self.counts, 1.0) ** -recipe["damping"]).astype(np.float32)
        fading = float(recipe["decay"]) ** np.arange(RECENT)
        fading = fading[fading >= FAINTEST]

        def scores(some: Histories) -> Any:
            rows, ages = np.nonzero(np.arange(len(fading)) < some.lengths[:, None])
            items = self.numbers[some.ids[some.ends[rows] - 1 - ages]]
            votes = (fading[ages] * row_scale[items]).astype(np.float32)
            found = sparse.csr_matrix((votes, (rows, items)), (len(some), len(sums))) @ table
            found.data *= column_scale[found.indices]
            return found

        most_scores = min(len(fading) * MAX_VOTES, len(sums))
        return self._ranks(scores, most_scores, asked, answers, exclude_seen)

    def _both_ways(self, reach: int, backward: float) -> Any:
        """The table of votes, and the sums of its whole rows."""
        if self._pairs[0] != reach:
            self._pairs = reach, self._count(reach)
        if self._table[0] != (reach, backward):
            pairs = self._pairs[1]
            table = pairs + backward * pairs.T if backward else pairs.copy()
            sums = np.asarray(table.sum(axis=1)).ravel()
            self._table = (reach, backward), (_heaviest_of_rows(table), sums)
        return self._table[1]

    def _count(self, reach: int) -> Any:
        ids, ends = self.training.ids, self.training.ends
        table = sparse.csr_matrix(self.shape, dtype=np.float32)
        for rows, places in self.training.events():
            for distance in range(1, reach + 1):
                inside = places + distance < ends[rows]
                rows, places = rows[inside], places[inside]
                pairs = self.numbers[ids[places]], self.numbers[ids[places + distance]]
                weights = np.full(len(places), 1 / distance, np.float32)
                table += sparse.csr_matrix((weights, pairs), self.shape)
                if (excess := table.nnz - MAX_PAIRS) > 0:
                    table.data[np.argpartition(table.data, excess)[:excess]] = 0
                    table.eliminate_zeros()
        return table

    def _ranks(
        self,
        scores_of: Callable[[Histories], Any],
        most_scores: int,
        asked: Histories,
        answers: np.ndarray,
        exclude_seen: bool,
    ) -> np.ndarray:
        wanted, ranks = self.numbers[answers], np.empty(len(asked), np.int64)
        step = max(1, MAX_SCORES // max(most_scores, RECENT))
        for first in range(0, len(asked), step):
            block = slice(first, first + step)
            scores = scores_of(some := asked[block])
            for rows, places in some.events() if exclude_seen else ():
                seen = rows, self.numbers[some.ids[places]]
                sunk = np.full(len(rows), -np.inf, np.float32)
                scores += sparse.csr_matrix((sunk, seen), scores.shape)
            ranks[block] = _sparse_ranks(scores, wanted[block])
        ranks[self.counts[wanted] == 0] = MISSED
        return ranks


def _heaviest_of_rows(table: Any) -> Any:
    """Cut each row to MAX_VOTES entries, in place. Of equal ones, the popular items' stay."""
    for row in np.flatnonzero(np.diff(table.indptr) > MAX_VOTES):
        span = slice(*table.indptr[row : row + 2])
        weights = table.data[span]
        weights[np.lexsort((table.indices[span], -weights))[MAX_VOTES:]] = 0
    table.eliminate_zeros()
    return table


def _sparse_ranks(scores: Any, wanted: np.ndarray) -> np.ndarray:
    """The rank of each row's wanted column. Ties go to the earlier column, and -inf is barred."""
    sizes = np.diff(scores.indptr)

    def per_row(flags: np.ndarray) -> np.ndarray:
        return np.diff(np.searchsorted(np.flatnonzero(flags), scores.indptr))

    column, own = np.repeat(wanted, sizes), np.zeros(len(wanted), np.float32)
    is_wanted, earlier = scores.indices == column, scores.indices < column
    own[per_row(is_wanted) > 0] = scores.data[is_wanted]
    bar = np.repeat(own, sizes)
    ranks = per_row((scores.data > bar) | ((scores.data == bar) & earlier))
    # An item with no score also comes after the earlier ones that have none.
    ranks = ranks + np.where(own == 0, wanted - per_row(earlier), 0)
    return np.where(own < 0, MISSED, ranks.astype(np.int64))


def tuned_recipe(
    training: Histories, topn: int, exclude_seen: bool, most: int | None
) -> dict[str, float]:
    """The recipe that best ranks the last events of up to `most` of these sequences."""
    asked, answers = training.questions(most)
    counted = Transitions(training.without_last())

    def ndcg(recipe: dict[str, float]) -> float:
        return float(gains(counted.ranks(asked, answers, exclude_seen, recipe), topn).sum())

    return climb(ndcg, START, CHOICES)


def climb(
    score: Callable[[dict[str, Any]], float],
    start: Mapping[str, Any],
    choices: Mapping[str, Sequence[Any]],
) -> dict[str, Any]:
    """Move one setting at a time to a neighbouring choice, until no move raises the score."""

    @cache
    def scored(values: tuple[Any, ...]) -> float:
        return score(dict(zip(choices, values, strict=True)))

    best, before = tuple(start[name] for name in choices), None
    while best != before:
        before = best
        for at, values in enumerate(choices.values()):
            for step in (1, -1):
                while 0 <= (index := values.index(best[at]) + step) < len(values):
                    moved = (*best[:at], values[index], *best[at + 1 :])
                    if scored(best) >= scored(moved):
                        break
                    best = moved
    return dict(zip(choices, best, strict=True))
