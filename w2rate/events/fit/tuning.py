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
from ..tracking.engine import Engine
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
    lows: list[float]  # the least loss so far, after each epoch
    state: EventState


class Rival(NamedTuple):
    """The trial that another must beat, and by how much."""

    lows: list[float]
    least_gain: float
    shows_early: bool  # whether the change, if it is good, gains from the first epochs on

    def is_out_of_reach(self, lows: list[float]) -> bool:
        """Gains shrink so fast that all to come are seldom more than the last, as often again."""
        epochs = len(lows)
        if epochs < 2:
            return False
        if self.shows_early and lows[-1] > self.lows[:epochs][-1] - self.least_gain:
            return True
        gain = -np.diff(lows[-3:]).mean()
        return bool(lows[-1] - epochs * gain > self.lows[-1] - self.least_gain)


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
        trial = self._best_trial().state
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

    def _best_trial(self) -> Trial:
        """One change at a time, each kept if it gains."""
        state, settings = self._material.state, self._material.state.settings
        best = self._trial(state)
        if len(self._material.histories) > MOST_COMPARED_EVENTS:
            return best

        def attempt(least_gain: float = LEAST_GAIN, **changes: Any) -> bool:
            nonlocal best
            part = "constants" if changes.keys() & {"uses_hours", "scale"} else "recipe"
            like = replace(best.state, **{part: replace(getattr(best.state, part), **changes)})
            shows_early = bool(changes.keys() & {"uses_hours", "tie"})
            trial = self._trial(like, Rival(best.lows, least_gain, shows_early))
            if gains := trial.lows[-1] < best.lows[-1] - least_gain:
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

    def _trial(self, like: EventState, rival: Rival | None = None) -> Trial:
        """It stops when two epochs gain nothing, or when it cannot win."""
        state = replace(
            like, weights=self._material.first_weights(like.recipe), history=[], trained=False
        )
        given, affordable = state.settings.epochs, MOST_EVENTS_READ // len(self._material.histories)
        most = given or min(max(affordable, 1), MOST_EPOCHS)
        schedule = Schedule(most, seed=[state.settings.seed], team_chunks=0)
        lows: list[float] = []

        def judge(event: str) -> None:
            if event != "on_epoch_end":
                return
            lows.append(min([of_leader(self._team, mean_loss(state, self._judged)), *lows[-1:]]))
            is_flat = not given and len(lows) > 2 and lows[-1] > lows[-3] - LEAST_GAIN
            if is_flat or (rival and rival.is_out_of_reach(lows)):
                schedule.epochs = schedule.epoch

        job = EventJob(state, self._learned, schedule, self._team)
        Run(
            state, job, schedule, self._progress, judge, team=self._team, logs_epochs=False
        ).finish()
        state.recipe = replace(state.recipe, epochs=given or 1 + int(np.argmin(lows)))
        if self._team.leads:
            constants = f"hours={state.constants.uses_hours}, scale={state.constants.scale:g}"
            logger.info(f"trial of {state.recipe}, {constants}: {lows[-1]:.3f}")
        return Trial(lows, state)
