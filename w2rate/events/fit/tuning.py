"""Trials on the earlier part of a log, which choose the recipe and fit what needs unseen events.

Two things are held back: the latest events, which judge recipes and teach the ranker, and some
whole cases, which stop the timing network and set the thresholds. The run itself learns them all.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...training.communicator import Team
from ...training.loop import Run
from ...training.schedule import Schedule
from ...util.progress import logger
from ..state import EventState
from ..timeline import NEW_USER
from ..tracking.alarms import worst_surprises
from ..tracking.tracker import Tracker
from .job import EventJob, Examples, mean_loss, of_leader
from .material import Material
from .ranker import fitted_ranker
from .timing import fitted_profiles, fitted_timing

LATEST_SHARE, MOST_LATEST, FEWEST_LATEST = 0.1, 50_000, 100  # events, events, baskets
WANTED_LATEST = 1_200  # events, enough for a ranker: a small log gives up to a quarter
HELD_CASE_SHARE, MOST_HELD_CASES, MOST_HELD_EVENTS = 0.2, 2_000, 200_000
MOST_EPOCHS, MOST_EVENTS_READ = 30, 20_000_000  # in one trial
MOST_COMPARED_EVENTS = 2_000_000  # a larger log gets one trial, of the usual recipe
LEAST_GAIN = 0.002  # in nats a basket
QUIET_LOSS = 0.01  # in nats, which quieter chains may lose and still be chosen
DROPOUTS = (0.1, 0.3, 0.5)


class Trial(NamedTuple):
    loss: float
    state: EventState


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
        self._learned = Examples(histories, ~is_latest & ~is_held, material.negatives)
        self._judged = Examples(
            histories, is_latest & (histories.opens != NEW_USER), material.negatives
        )

    def tuned(self) -> EventState:
        """The material's state, with all that the trials found, and no weights learned."""
        blank, judged = self._material.state, self._judged
        can_judge = np.count_nonzero(judged.histories.opens[judged.scored]) >= FEWEST_LATEST
        if not (can_judge and 3 * self._learned.scored.sum() > len(judged.scored)):
            return blank
        trial = self._best_trial().state
        trial.until = float(self._material.timeline.times[self._earlier - 1])
        trial.counts = self._material.counted(trial.constants, self._earlier)
        found = self._fit_networks(trial) if self._team.leads else {}
        found = of_leader(self._team, found)
        return replace(blank, constants=trial.constants, **found)

    def _fit_networks(self, trial: EventState) -> dict[str, Any]:
        timeline, histories = self._material.timeline, self._material.histories
        earlier = histories.at(histories.times < self._cut)
        trial.timing, epochs = fitted_timing(
            trial, earlier, self._cut, held_back_users=self._held_users
        )
        held = timeline.at(np.isin(timeline.users, self._held_users, kind="table"))
        others = earlier.at(~np.isin(earlier.users, self._held_users, kind="table"))
        trial.profiles = fitted_profiles(trial, others, self._cut)
        worst = worst_surprises(Tracker(trial), held, float(timeline.times[-1]))
        ranker = None
        if "ranker" not in trial.settings.without:
            parts = timeline.at(slice(self._earlier)), timeline.at(slice(self._earlier, None))
            ranker = fitted_ranker(trial, *parts)
        recipe = replace(trial.recipe, timing_epochs=epochs)
        alarms = {"profiles": trial.profiles, "calibration": np.sort(worst, axis=0)}
        return {"recipe": recipe, "ranker": ranker} | alarms

    def _best_trial(self) -> Trial:
        """One change at a time, each kept if it gains."""
        state, settings = self._material.state, self._material.state.settings
        best = self._trial(state)
        if len(self._learned.scored) > MOST_COMPARED_EVENTS:
            return best

        def attempt(least_gain: float = LEAST_GAIN, **changes: Any) -> bool:
            nonlocal best
            part = "constants" if changes.keys() & {"uses_hours", "scale"} else "recipe"
            trial = self._trial(
                replace(best.state, **{part: replace(getattr(best.state, part), **changes)})
            )
            if gains := trial.loss < best.loss - least_gain:
                best = trial
            return gains

        if settings.dropout is None and not attempt(dropout=DROPOUTS[2]):
            attempt(dropout=DROPOUTS[0])
        if state.constants.day and "hours" not in settings.without:
            attempt(uses_hours=True)
        if self._material.directions is not None:
            attempt(words=False)
        if not state.constants.kinds:
            attempt(tie=2.0)
            # Loud chains memorise users' own items. If quiet ones do as well, those rank better.
            attempt(-QUIET_LOSS, scale=state.constants.scale / 4)
        return best

    def _trial(self, like: EventState) -> Trial:
        """It stops when two epochs gain nothing."""
        state = replace(
            like, weights=self._material.first_weights(like.recipe), history=[], trained=False
        )
        given = state.settings.epochs
        most = given or min(max(MOST_EVENTS_READ // len(self._learned.scored), 1), MOST_EPOCHS)
        schedule, losses = Schedule(most, seed=[state.settings.seed], team_chunks=0), [np.inf]

        def judge(event: str) -> None:
            if event == "on_epoch_end":
                losses.append(of_leader(self._team, mean_loss(state, self._judged)))
                if not given and min(losses[-2:]) > min(losses[:-2], default=np.inf) - LEAST_GAIN:
                    schedule.epochs = schedule.epoch

        job = EventJob(state, self._learned, schedule, self._team)
        Run(
            state, job, schedule, self._progress, judge, team=self._team, logs_epochs=False
        ).finish()
        state.recipe = replace(state.recipe, epochs=given or int(np.argmin(losses)))
        if self._team.leads:
            logger.info(
                f"trial of {state.recipe}, hours={state.constants.uses_hours}: {min(losses):.3f}"
            )
        return Trial(min(losses), state)
