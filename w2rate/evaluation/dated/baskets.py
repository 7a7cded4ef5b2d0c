"""The baskets that every method is asked for, and how its answers are scored."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...events.timeline import NEW_BASKET, Histories


class Basket(NamedTuple):
    """Its events are `start` to `stop` of the histories, and its user's begin at `first`."""

    before: int  # the events of the timeline that a method may have seen
    first: int
    start: int
    stop: int


class Figure(NamedTuple):
    mean: float
    margin: float  # half of its 95% interval, with each user's baskets taken as one draw

    def __format__(self, spec: str) -> str:
        return "-" if np.isnan(self.mean) else f"{self.mean:{spec}} ± {self.margin:{spec}}"

    @classmethod
    def of(cls, values: Sequence[float] | np.ndarray, users: np.ndarray) -> "Figure":
        """A NaN is a basket that the figure is not about."""
        numbers = np.asarray(values, np.float64)
        kept = ~np.isnan(numbers)
        if not kept.any():
            return cls(np.nan, np.nan)
        mean, owners = numbers[kept].mean(), np.unique(users[kept], return_inverse=True)[1]
        sums = np.bincount(owners, numbers[kept] - mean)
        spread = np.sqrt(sums @ sums * len(sums) / (len(sums) - 1)) if len(sums) > 1 else np.inf
        return cls(float(mean), float(1.96 * spread / kept.sum()))


class Ranking(NamedTuple):
    """NDCG of the same lists for all of a basket, for the items that its user had had, and for
    the rest; and the share of the catalogue that is in some list."""

    ndcg: Figure
    repeats: Figure
    new: Figure
    coverage: float


def baskets_between(
    histories: Histories, low: int, high: int, most: int, seed: int
) -> list[Basket]:
    """Up to `most` of those from event `low` to `high` of the timeline, in time. A user's first
    basket is left out."""
    wanted = (
        (histories.opens == NEW_BASKET) & (histories.earlier >= low) & (histories.earlier < high)
    )
    before, starts, stops = histories.some_baskets(wanted, most, np.random.default_rng(seed)).T
    firsts = histories.firsts[histories.firsts.searchsorted(starts) - 1]
    return [Basket(*row) for row in np.column_stack([before, firsts, starts, stops]).tolist()]


def ndcg(listed: Sequence[int], wanted: set[int], topn: int) -> float:
    if not wanted:
        return np.nan
    gain = sum(1 / np.log2(place + 2) for place, item in enumerate(listed) if item in wanted)
    return float(gain / sum(1 / np.log2(place + 2) for place in range(min(len(wanted), topn))))


def ranking_of(
    lists: Sequence[Sequence[int]], baskets: list[Basket], histories: Histories, topn: int
) -> Ranking:
    rows, items = [], histories.items
    for listed, (_, first, start, stop) in zip(lists, baskets, strict=True):
        wanted = set(items[start:stop].tolist())
        had = {item for item in wanted if item in items[first:start]}
        rows.append([ndcg(listed, part, topn) for part in (wanted, had, wanted - had)])
    users = np.array([basket.first for basket in baskets])
    whole, repeats, new = (Figure.of(column, users) for column in np.array(rows).T)
    shown = {item for listed in lists for item in listed}
    return Ranking(whole, repeats, new, len(shown) / len(np.unique(items)))
