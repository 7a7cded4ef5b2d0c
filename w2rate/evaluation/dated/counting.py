"""The plain methods, which count what came before a basket and nothing else."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...events.timeline import Histories, Timeline
from .baskets import Basket, ndcg

Settings = dict[str, Any]

_REACH, _LAST_ITEMS, _AGEING = 5, 10, 0.6
_MOST_PAIRS, _MOST_OWN, _MOST_EVENTS = 4000, 5000, 3_000_000  # the latest: of an item, a user, all
_TREND_SPANS = (0.002, 0.01, 0.05, 0.25)  # half-lives, as shares of the log's events
# Each method tries one setting at a time, starting from the first value of each.
METHODS: dict[str, dict[str, tuple[Any, ...]]] = {
    "own frequency": {"half_life": (np.inf, 64, 32, 16, 8, 4, 2, 1), "trend": _TREND_SPANS},
    "recent popularity": {"trend": _TREND_SPANS, "exclude_seen": (False, True)},
    "live transitions": {
        "exclude_seen": (False, True),
        "reach": (_REACH, 1),
        "pair_span": (np.inf, 0.25, 0.03, 0.01),
        "trend_weight": (0.3, 0.01, 0.1, 1, 3),
        "trend": _TREND_SPANS[1:] + _TREND_SPANS[:1],
        "shrink": (10, 1, 100),
    },
}


class Counting:
    def __init__(self, timeline: Timeline, histories: Histories, items: int, topn: int) -> None:
        self._stream, self._histories = timeline.items, histories
        self._items, self._topn = items, topn
        own, columns = histories.at(histories.earlier >= len(histories) - 2 * _MOST_EVENTS), []
        for apart in range(1, _REACH + 1):
            later = np.flatnonzero(own.users[apart:] == own.users[:-apart]) + apart
            pair, when = own.items[[later - apart, later]], own.earlier[later]
            # A pair that is read backwards has a negative distance, and half the weight.
            columns += [[*pair, when, np.full_like(when, apart)]]
            columns += [[*pair[::-1], when, np.full_like(when, -2 * apart)]]
        firsts, seconds, when, distances = np.hstack(columns)
        order = np.lexsort((when, firsts))
        self._seconds, self._when, self._distances = seconds[order], when[order], distances[order]
        self._starts = firsts[order].searchsorted(np.arange(items + 1))

    def tuned(self, method: str, baskets: list[Basket]) -> Settings:
        best = {name: values[0] for name, values in METHODS[method].items()}
        top = self._mean_ndcg(method, best, baskets)
        for name, values in METHODS[method].items():
            for settings in [best | {name: value} for value in values[1:]]:
                if (found := self._mean_ndcg(method, settings, baskets)) > top:
                    best, top = settings, found
        return best

    def lists(self, method: str, settings: Settings, baskets: list[Basket]) -> list[list[int]]:
        """The best items for each basket."""
        lists, items = [], self._histories.items
        for basket, popular in zip(baskets, self._trends(settings["trend"], baskets), strict=True):
            own = slice(max(basket.first, basket.start - _MOST_OWN), basket.start)
            if method == "own frequency":
                numbers = np.cumsum(self._histories.opens[own] > 0)  # of the events' baskets
                ages, scores = numbers[-1] - numbers, 1e-9 * popular
                np.add.at(scores, items[own], 0.5 ** (ages / settings["half_life"]))
            elif method == "live transitions":
                scores = settings["trend_weight"] * popular
                scores += self._transitions(items[own][::-1], basket.before, settings)
            else:
                scores = popular
            if settings.get("exclude_seen"):
                scores[items[own]] = 0
            lists.append(_best(scores, self._topn))
        return lists

    def _mean_ndcg(self, method: str, settings: Settings, baskets: list[Basket]) -> float:
        wanted = (set(self._histories.items[b.start : b.stop].tolist()) for b in baskets)
        lists = self.lists(method, settings, baskets)
        return sum(map(ndcg, lists, wanted, itertools.repeat(self._topn))) / max(len(lists), 1)

    def _trends(self, span: float, baskets: list[Basket]) -> Iterator[np.ndarray]:
        """Each item's share of the faded events before each basket."""
        half_life, counts, seen = max(span * len(self._stream), 1), np.zeros(self._items), 0
        for before, *_ in baskets:
            if before > seen:
                counts *= 0.5 ** min((before - seen) / half_life, 200)
                ages = np.minimum(np.arange(before - seen)[::-1] / half_life, 200)
                np.add.at(counts, self._stream[seen:before], 0.5**ages)
                seen = before
            yield counts * (1 / counts.sum())

    def _transitions(self, latest: np.ndarray, before: int, settings: Settings) -> np.ndarray:
        parts, half_life = [], settings["pair_span"] * len(self._stream)
        for age, item in enumerate(latest[: _LAST_ITEMS if settings["reach"] > 1 else 1].tolist()):
            start = self._starts[item]
            stop = start + self._when[start : self._starts[item + 1]].searchsorted(np.int32(before))
            at = slice(max(start, stop - _MOST_PAIRS), stop)
            weights = (
                1 / abs(self._distances[at])
                if settings["reach"] > 1
                else 1.0 * (self._distances[at] == 1)
            )
            if half_life < np.inf:
                weights *= np.exp2((self._when[at] - before) / half_life)
            weights *= _AGEING**age / (weights.sum() + settings["shrink"])
            parts.append((self._seconds[at], weights))
        items, weights = map(np.concatenate, zip(*parts, strict=True))
        return np.bincount(items, weights, self._items)


def _best(scores: np.ndarray, topn: int) -> list[int]:
    """Of those above 0. A sample's best sets a floor that spares most of the sorting."""
    sample = np.sort(scores[:: max(len(scores) // (50 * topn), 1)])
    above = np.flatnonzero(scores >= max(sample[-min(topn, len(sample))], 1e-300))
    return list(above[np.argsort(-scores[above], kind="stable")[:topn]].tolist())
