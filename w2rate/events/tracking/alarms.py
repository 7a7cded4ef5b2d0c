"""Thresholds on surprise, set by the share of normal cases that may cross them."""

from typing import NamedTuple

import numpy as np

from ...util.checks import check_float
from ..state import SIGNALS, EventState
from ..timeline import Timeline
from .tracker import Tracker

FEWEST_CASES = 20


class Threshold(NamedTuple):
    """In nats: for an event's kind, for the gap before it, and for a case's silence. An event's
    surprise counts less an allowance for its place in the case."""

    item: float
    gap: float
    silence: float


def allowance(steps: np.ndarray, usual_length: float) -> np.ndarray:
    """It grows so that exp(-allowance) has a finite sum over all steps. A case then has a bounded
    chance of a false alarm, however long it runs."""
    logs = np.log(np.maximum((steps + 1) / usual_length, 1))
    return np.asarray(logs + 2 * np.log1p(logs))


def worst_surprises(
    state: EventState, tracker: Tracker, timeline: Timeline, now: float
) -> np.ndarray:
    """For each user of the timeline, a row of SIGNALS. The tracker is new, and knows its items."""
    places = np.arange(timeline.users.max(initial=-1) + 1)
    tracker._places = dict(zip(places.tolist(), places.tolist(), strict=True))
    surprises, worst = (
        tracker._take(timeline, True),
        np.zeros((len(places), len(SIGNALS)), np.float32),
    )
    excess = surprises[:, :2] - allowance(surprises[:, 2:], state.usual_length)
    np.maximum.at(worst[:, :2], timeline.users, excess)
    if state.constants.clock != "rows":
        worst[:, 2] = -np.log(np.maximum(tracker._silence_chances(places.tolist(), now), 1e-30))
    return worst


def threshold_for(normal: np.ndarray, false_alarms: float, timing: bool) -> Threshold:
    """`normal` is `worst_surprises` of normal cases."""
    rate, count = check_float("false_alarms", false_alarms, 0, 0.5, above=True), len(normal)
    if count < FEWEST_CASES:
        raise ValueError(
            f"a threshold needs {FEWEST_CASES} normal cases that the model has not learned, and "
            f"there are {count}: give a log of more as normal="
        )
    shares = np.array([0.5, 0.25, 0.25] if timing else [2 / 3, 0, 1 / 3])
    limits = [_limit(np.sort(normal[:, k]), rate * share) for k, share in enumerate(shares)]
    return Threshold(*limits)


def _limit(rising: np.ndarray, rate: float) -> float:
    """A new case passes the k-th highest of n with a chance of k / (n + 1). Past the highest, the
    chance of a surprise falls at least as exp(-surprise) does."""
    passing = rate * (len(rising) + 1)
    if passing >= 1:
        return float(rising[-int(passing)]) + 1e-3  # which covers the rounding of equal cases
    return float(rising[-1] - np.log(passing)) if rate else np.inf
