"""Trials on the earlier part of a log, which choose the recipe and fit what needs unseen events.

Two things are held back: the latest events, which judge recipes and teach the ranker, and some
whole cases, which stop the timing network and set the thresholds. The run itself learns them all.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ...training.communicator import Team
from ..state import EventState
from ..timeline import NEW_USER
from ..tracking.alarms import worst_surprises
from ..tracking.engine import Engine
from .job import Examples, of_leader
from .material import Material
from .ranker import fitted_ranker
from .timing import fitted_profiles, fitted_timing
from .trials import Trials

LATEST_SHARE, MOST_LATEST, FEWEST_LATEST = 0.1, 50_000, 100  # events, events, baskets
WANTED_LATEST = 1_200  # events, enough for a ranker: a small log gives up to a quarter
HELD_CASE_SHARE, MOST_HELD_CASES, MOST_HELD_EVENTS = 0.2, 2_000, 200_000


class Tuner:
    def __init__(self, material: Material, team: Team, progress: bool | None) -> None:
        self._material, self._team, self._progress = material, team, progress
        histories, times = material.histories, material.timeline.times
        wanted = max(LATEST_SHARE * len(times), min(WANTED_LATEST, len(times) / 4), 1)
        self._cut = times[-int(min(wanted, MOST_LATEST))]
        self._earlier = int(times.searchsorted(self._cut))
        random = np.random.default_rng(material.state.settings.seed)
        users = random.permutation(len(histories.firsts))
        users = users[: min(int(HELD_CASE_SHARE * len(users)), MOST_HELD_CASES)]
        users = users[histories.lengths[users].cumsum() <= MOST_HELD_EVENTS]
        self._held_users = np.sort(histories.users[histories.firsts[users]])
        is_latest = histories.times >= self._cut
        is_held = np.isin(histories.users, self._held_users, kind="table")
        self._learned = Examples(
            histories, ~is_latest & ~is_held, material.negatives
        ).of_scored_users()
        judged = is_latest & (histories.opens != NEW_USER)
        self._judged = Examples(histories, judged, material.negatives).of_scored_users()

    def tuned(self) -> EventState:
        """The material's state with its counts and all that the trials found, but no weights."""
        blank, judged = self._material.state, self._judged
        can_judge = np.count_nonzero(judged.histories.opens[judged.scored]) >= FEWEST_LATEST
        if not (can_judge and 3 * self._learned.scored.sum() > len(self._material.histories)):
            return replace(blank, counts=self._material.counted(blank.constants))
        trial = Trials(self._material, self._learned, judged, self._team, self._progress).best()
        trial.until = float(self._material.timeline.times[self._earlier - 1])
        trial.counts = self._material.counted(trial.constants, self._earlier)
        found = self._fit_networks(trial) if self._team.leads else {}
        found = of_leader(self._team, found)
        counts = self._material.counted(trial.constants, first=self._earlier, onto=trial.counts)
        return replace(blank, constants=trial.constants, counts=counts, **found)

    def _fit_networks(self, trial: EventState) -> dict[str, Any]:
        timeline, histories = self._material.timeline, self._material.histories
        earlier = histories.at(histories.times < self._cut)
        trial.timing, epochs = fitted_timing(
            trial, earlier, self._cut, held_back_users=self._held_users
        )
        held = timeline.at(np.isin(timeline.users, self._held_users, kind="table"))
        others = earlier.at(~np.isin(earlier.users, self._held_users, kind="table"))
        trial.profiles = fitted_profiles(trial, others, self._cut)
        worst = worst_surprises(Engine(trial), held, float(timeline.times[-1]))
        ranker = None
        if "ranker" not in trial.settings.without:
            parts = timeline.at(slice(self._earlier)), timeline.at(slice(self._earlier, None))
            ranker = fitted_ranker(trial, *parts)
        recipe = replace(trial.recipe, timing_epochs=epochs)
        alarms = {"profiles": trial.profiles, "calibration": np.sort(worst, axis=0)}
        return {"recipe": recipe, "ranker": ranker} | alarms
