"""Thresholds on surprise, set by the share of normal cases that may cross them."""

from typing import NamedTuple

import numpy as np

from ...util.checks import check_float
from ..profiles import Profiles
from ..state import SIGNALS, EventState
from ..timeline import Timeline
from .engine import Engine, Judged

FEWEST_CASES = 20
# How SIGNALS share the rate of false alarms. Most faults show as a wrong step, and normal cases
# have such a long tail of those that a small share would put the limit above the faults too.
_SHARES = np.array([7, 1, 1, 1])
# A case is over when it has all but surely ended, or an event so late has next to no chance.
_ENDED, _STUCK = 0.98, 1e-4


class Threshold(NamedTuple):
    """The limit on each signal. The first three are in nats, and rise past a case's usual length.

    Attributes:
        item: For a wrong step.
        gap: For a right step at a wrong time.
        silence: For a case that is stuck.
        counts: For a step too many, or one too few when the case is over, in any order. It needs
            up to 128 kinds, and cases of which most have the same counts as another.
    """

    item: float
    gap: float
    silence: float
    counts: float


class Survey(NamedTuple):
    """Of each of some users, at one moment."""

    ended: np.ndarray  # the chance that the case has ended, given its silence
    silence: np.ndarray  # the signal
    counts: np.ndarray  # of each of a few kinds
    is_over: np.ndarray

    @classmethod
    def of(cls, engine: Engine, places: np.ndarray, now: float) -> "Survey":
        state, (silent, ended) = engine.state, engine.silences(places, now).T
        steps = np.array([engine.users.closed_baskets(place) + 1 for place in places.tolist()])
        surprises = -np.log(np.maximum(silent, 1e-30)) - allowance(steps, state.usual_length)
        counts = engine.users.totals(places.tolist(), state.constants.kinds)
        if state.constants.clock == "rows":  # a silence says only how many other cases there are
            return cls(ended, np.zeros(len(ended)), counts, ended > _ENDED)
        is_over = (ended > _ENDED * silent) | (silent - ended < _STUCK)
        return cls(ended / silent, surprises, counts, is_over)


def allowance(steps: np.ndarray, usual_length: float) -> np.ndarray:
    """It grows so that exp(-allowance) has a finite sum over all steps. A case then has a bounded
    chance of a false alarm, however long it runs."""
    logs = np.log(np.maximum((steps + 1) / usual_length, 1))
    return np.asarray(logs + 2 * np.log1p(logs))


def excess(state: EventState, surprises: Judged) -> np.ndarray:
    """Of the first three signals over their allowance."""
    return np.asarray(surprises[..., :3] - allowance(surprises[..., 3:], state.usual_length))


def profiles_of(state: EventState, timeline: Timeline, now: float) -> Profiles:
    """Of the timeline's cases. The state's timing says which of them have ended by `now`."""
    engine, (timeline, places) = Engine(state), _renumbered(timeline)
    engine.take(timeline)
    survey = Survey.of(engine, places, now)
    return Profiles.of(survey.counts, survey.ended)


def worst_surprises(engine: Engine, timeline: Timeline, now: float) -> np.ndarray:
    """For each user of the timeline, in rising order, a row of SIGNALS. The engine is new."""
    timeline, places = _renumbered(timeline)
    surprises = excess(engine.state, engine.judge(timeline))
    survey = Survey.of(engine, places, now)
    worst = np.zeros((len(places), len(SIGNALS)), np.float32)
    worst[:, 2] = survey.silence
    worst[:, 3] = engine.state.profiles.distances(survey.counts, survey.is_over)
    np.maximum.at(worst[:, :3], timeline.users, surprises)
    return worst


def _renumbered(timeline: Timeline) -> tuple[Timeline, np.ndarray]:
    """With its users in the first places, and those places."""
    users, places = np.unique(timeline.users, return_inverse=True)
    return timeline._replace(users=places.astype(np.int32)), np.arange(len(users), dtype=np.int32)


def passing(worst: np.ndarray, limits: Threshold) -> list[tuple[int, str, float]]:
    """The rows of `worst_surprises` that pass a limit, with the signal and by how much, the worst
    first. A wrong step or a stuck case also upsets the counts, so those are named only alone."""
    over = worst - np.array(limits)
    signals = np.where(over[:, :3].max(axis=1) > 0, over[:, :3].argmax(axis=1), 3)
    over = over[np.arange(len(over)), signals]
    order = np.argsort(-over, kind="stable")[: np.count_nonzero(over > 0)].tolist()
    return [(at, SIGNALS[signals[at]], float(over[at])) for at in order]


def threshold_for(normal: np.ndarray, false_alarms: float, timing: bool) -> Threshold:
    """`normal` is `worst_surprises` of normal cases. The signals that vary share the rate."""
    rate, count = check_float("false_alarms", false_alarms, 0, 0.5, above=True), len(normal)
    if count < FEWEST_CASES:
        raise ValueError(
            f"a threshold needs {FEWEST_CASES} normal cases that the model has not learned, and "
            f"there are {count}: give a log of more as normal="
        )
    is_on = np.array([True, timing, timing, True])
    rates = rate * _SHARES / np.maximum(_SHARES @ (normal.any(axis=0) & is_on), _SHARES)
    limits = np.array(list(map(_limit, np.sort(normal.T), rates)))
    # What has a greater chance than its rate is no alarm, whatever a few cases say.
    limits[:3] = np.maximum(limits[:3], -np.log(rates[:3]))
    return Threshold(*np.where(is_on, limits + 1e-3, np.inf).tolist())


def _limit(rising: np.ndarray, rate: float) -> float:
    """A new case passes the k-th highest of n with a chance of k / (n + 1). Past the highest, the
    chance of a surprise is taken to fall as exp(-surprise)."""
    passing = rate * (len(rising) + 1)
    return float(rising[-int(passing)] if passing >= 1 else rising[-1] - np.log(passing))
