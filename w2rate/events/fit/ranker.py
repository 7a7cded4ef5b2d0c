"""Fits the last ranker, by walking through events that the chains have not seen."""

import numpy as np

from ...util.threads import map_blocks
from ..compiled._ranker import CANDIDATE_COUNT, FEATURE_COUNT
from ..network import Network, Ranker
from ..state import EventState
from ..timeline import NEW_BASKET, Timeline
from ..tracking.engine import Engine
from ._descent import RankerJudge
from .descent import Task, descend
from .job import HIDDEN_SHARE

HIDDEN, MOST_EPOCHS = 16, 12
FEWEST_BASKETS, MOST_BASKETS = 500, 12_000
LEAST_GAIN = 0.01  # in nats a basket, for which a ranker is worth its time
# A thread that walks has its own users and counts, and must first bring them to its baskets.
_MOST_WALKS, _FEWEST_WALKED = 4, 2000
_PARTS = 20  # of the held-back baskets, whose spread says whether a gain is chance


class RankerTask(Task):
    """An example is a basket. All items that are no candidate make one more class, whose logit
    the ranker leaves alone."""

    batch, rate, decay = 32, 0.01, 0.02

    def __init__(self, features: np.ndarray, chances: np.ndarray, wanted: np.ndarray) -> None:
        self.features, self.wanted = features, wanted
        self.logits = np.log(np.maximum(chances, 1e-30))
        real = features[:: 1 + len(features) // 1000].reshape(-1, features.shape[2])
        real = real[real[:, 0] > 0]
        self.ranges = np.array([real.min(axis=0), real.max(axis=0)])
        self.centre, self.spread = real.mean(axis=0), np.maximum(real.std(axis=0), 0.2)
        self.centre[0], self.spread[0] = 0, 1
        self.judge = RankerJudge(self)

    def for_raw_features(self, network: Network) -> Ranker:
        first = network.first / self.spread[:, None]
        first[0] -= self.centre @ first
        return Ranker(Network(first, network.second), self.ranges)


def fitted_ranker(state: EventState, earlier: Timeline, latest: Timeline) -> Ranker | None:
    """`state` has counted the `earlier` events, of which only those of `latest`'s users matter."""
    random = np.random.default_rng(state.settings.seed)
    features, chances, wanted = _walk(state, earlier, latest, random)
    if len(features) < FEWEST_BASKETS:
        return None
    task, rows = RankerTask(features, chances, wanted), np.arange(len(features))
    held, threads = rows % 5 == 0, state.settings.threads
    start = Network.new(FEATURE_COUNT, HIDDEN, 1, random)
    fit = descend(task, start, rows[~held], MOST_EPOCHS, threads, random, rows[held])
    gains = [part.mean() for part in np.array_split(fit.gains, _PARTS)]
    if np.mean(gains) < max(LEAST_GAIN, 3 * float(np.std(gains)) / _PARTS**0.5):
        return None
    return task.for_raw_features(descend(task, fit.network, rows, 1, threads, random).network)


def _walk(
    state: EventState, earlier: Timeline, latest: Timeline, random: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """For some baskets: the candidates' features, chances and share of the basket."""
    places = np.unique(latest.users)
    earlier = earlier.at(np.isin(earlier.users, places, kind="table"))
    earlier, latest = (
        part._replace(users=places.searchsorted(part.users).astype(np.int32))
        for part in (earlier, latest)
    )
    histories = latest.by_user(state.constants.ordered)
    follows = (histories.opens == NEW_BASKET) | np.isin(histories.users, earlier.users)
    baskets = histories.some_baskets(follows, MOST_BASKETS, random).tolist()
    features = np.zeros((len(baskets), CANDIDATE_COUNT, FEATURE_COUNT), np.float32)
    chances, wanted = np.zeros((2, len(baskets), CANDIDATE_COUNT + 1), np.float32)
    hidden = random.random(len(baskets)) < (1 if state.constants.clock == "rows" else HIDDEN_SHARE)

    def walk(rows: slice) -> None:
        engine, taken = Engine(state), 0
        engine.take(earlier)
        for row, (before, start, stop) in enumerate(baskets[rows], rows.start):
            if before > taken:
                engine.take(latest.at(slice(taken, before)))
                taken = before
            time, items = (
                np.nan if hidden[row] else latest.times[before],
                histories.items[start:stop],
            )
            candidates, own_chances, own_features = engine.scorer.example(
                histories.users[start], time
            )
            count = len(candidates)
            features[row, :count], chances[row, :count] = own_features, own_chances
            wanted[row, :count] = (candidates == items[:, None]).sum(axis=0) / len(items)

    threads = min(state.settings.threads, _MOST_WALKS)
    map_blocks(walk, len(baskets), max(-(-len(baskets) // threads), _FEWEST_WALKED), threads)
    chances[:, -1] = np.maximum(1 - chances.sum(axis=1), 1e-6)
    wanted[:, -1] = np.maximum(1 - wanted.sum(axis=1), 0)
    return features, chances, wanted
