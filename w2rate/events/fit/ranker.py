"""Fits the last ranker, by walking through events that the chains have not seen."""

import numpy as np

from ..compiled._ranker import CANDIDATE_COUNT, FEATURE_COUNT
from ..network import Network, Ranker, softmax
from ..state import EventState
from ..timeline import Histories, Timeline
from ..tracking.tracker import Tracker
from .descent import Task, descend, mean_loss
from .job import HIDDEN_SHARE

HIDDEN, MOST_EPOCHS = 16, 12
FEWEST_BASKETS, MOST_BASKETS = 500, 12_000
LEAST_GAIN = 0.01  # in nats a basket, for which a ranker is worth its time
_PARTS = 20  # of the held-back baskets, whose spread says whether a gain is chance


class RankerTask(Task):
    """An example is a basket. All items that are no candidate make one more class, whose logit
    the ranker leaves alone."""

    batch, rate, decay = 32, 0.01, 0.02

    def __init__(self, features: np.ndarray, chances: np.ndarray, wanted: np.ndarray) -> None:
        self._logits, self._wanted = np.log(np.maximum(chances, 1e-30)), wanted
        real = features[:: 1 + len(features) // 1000].reshape(-1, FEATURE_COUNT)
        real = real[real[:, 0] > 0]
        self.ranges = np.array([real.min(axis=0), real.max(axis=0)])
        self.centre, self.spread = real.mean(axis=0), np.maximum(real.std(axis=0), 0.2)
        self.centre[0], self.spread[0] = 0, 1
        features -= self.centre
        features /= self.spread
        self._features = features

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        return self._features[rows].reshape(-1, FEATURE_COUNT)

    def judge(self, rows: np.ndarray, answers: np.ndarray) -> tuple[float, np.ndarray]:
        logits, wanted = self._logits[rows], self._wanted[rows]
        logits[:, :-1] += answers.reshape(len(rows), -1)
        chances = softmax(logits)
        return -float(np.vdot(wanted, np.log(chances))), (chances - wanted)[:, :-1].reshape(-1, 1)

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
    held = rows % 5 == 0
    start = Network.new(FEATURE_COUNT, HIDDEN, 1, random)
    fit = descend(task, start, rows[~held], MOST_EPOCHS, random, rows[held])
    parts = np.array_split(rows[held], _PARTS)
    gains = [mean_loss(task, start, part) - mean_loss(task, fit.network, part) for part in parts]
    if np.mean(gains) < max(LEAST_GAIN, 3 * float(np.std(gains)) / _PARTS**0.5):
        return None
    return task.for_raw_features(descend(task, fit.network, rows, 1, random).network)


def _walk(
    state: EventState, earlier: Timeline, latest: Timeline, random: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """For some baskets: the candidates' features, chances and share of the basket."""
    tracker, ordered = Tracker(state), state.constants.ordered
    places = np.unique(latest.users)
    earlier = earlier.at(np.isin(earlier.users, places, kind="table"))
    earlier, latest = (
        part._replace(users=places.searchsorted(part.users).astype(np.int32))
        for part in (earlier, latest)
    )
    tracker._take(earlier)
    baskets = _baskets(latest.by_user(ordered), np.unique(earlier.users), random)
    features = np.zeros((len(baskets), CANDIDATE_COUNT, FEATURE_COUNT), np.float32)
    chances, wanted = np.zeros((2, len(baskets), CANDIDATE_COUNT + 1), np.float32)
    hidden = random.random(len(baskets)) < (1 if state.constants.clock == "rows" else HIDDEN_SHARE)
    taken = 0
    for row, (before, user, items) in enumerate(baskets):
        if before > taken:
            tracker._take(latest.at(slice(taken, before)))
            taken = before
        time = np.nan if hidden[row] else latest.times[before]
        candidates, own_chances, own_features = tracker._catalogue.scorer.example(user, time)
        count = len(candidates)
        features[row, :count], chances[row, :count] = own_features, own_chances
        wanted[row, :count] = (candidates == items[:, None]).sum(axis=0) / len(items)
    chances[:, -1] = np.maximum(1 - chances.sum(axis=1), 1e-6)
    wanted[:, -1] = np.maximum(1 - wanted.sum(axis=1), 0)
    return features, chances, wanted


def _baskets(
    latest: Histories, known_users: np.ndarray, random: np.random.Generator
) -> list[tuple[int, int, np.ndarray]]:
    """Some baskets that follow another, in time: the events before each, its user and its items."""
    bounds = np.append(np.flatnonzero(latest.opens), len(latest))
    starts = bounds[:-1]
    follows = np.isin(latest.users[starts], known_users) | ~np.isin(starts, latest.firsts)
    chosen = random.permutation(np.flatnonzero(follows))[:MOST_BASKETS]
    chosen = chosen[np.argsort(latest.earlier[starts[chosen]], kind="stable")]
    return [
        (int(latest.earlier[start]), int(latest.users[start]), latest.items[start:stop])
        for start, stop in zip(bounds[chosen].tolist(), bounds[chosen + 1].tolist(), strict=True)
    ]
