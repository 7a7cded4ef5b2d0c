"""Short runs that choose a recipe: one change at a time, each kept if it gains.

Threads that train one small model mostly wait for each other's writes, so two trials run side by
side. The second starts from whichever recipe then leads, and a change that gains on a recipe which
is later overtaken is tried again.
"""

import threading
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ...training.communicator import Team
from ...training.loop import Run, Tally
from ...training.schedule import Schedule
from ...util.progress import logger
from ...util.threads import run_threads
from ..state import EventState
from .job import EventJob, Examples, mean_loss, of_leader
from .material import Material

MOST_EPOCHS, MOST_EVENTS_READ = 30, 20_000_000  # in one trial
MOST_COMPARED_EVENTS = 2_000_000  # a larger log gets one trial, of the usual recipe
LEAST_GAIN = 0.002  # in nats a basket
QUIET_LOSS = 0.01  # in nats, which quieter chains may lose and still be chosen
SIDE_BY_SIDE = 2


class Change(NamedTuple):
    part: str  # of a state: its "recipe" or its "constants"
    name: str
    value: Any
    least_gain: float = LEAST_GAIN
    shows_early: bool = False  # if it is good, it gains from the first epochs on

    def found_in(self, state: EventState) -> Any:
        return getattr(getattr(state, self.part), self.name)

    def made_to(self, state: EventState) -> EventState:
        part = replace(getattr(state, self.part), **{self.name: self.value})
        return replace(state, **{self.part: part})


def changes_for(material: Material) -> list[Change]:
    state, changes = material.state, list[Change]()
    if len(material.histories) > MOST_COMPARED_EVENTS:
        return changes
    if state.settings.dropout is None:
        changes += [Change("recipe", "dropout", share) for share in (0.5, 0.1)]
    if state.constants.day and "hours" not in state.settings.without:
        changes.append(Change("constants", "uses_hours", True, shows_early=True))
    if material.directions is not None:
        changes.append(Change("recipe", "words", False))
    if not state.constants.kinds:
        changes.append(Change("recipe", "tie", 2.0, shows_early=True))
        # Loud chains memorise users' own items. If quiet ones do as well, those rank better.
        changes.append(Change("constants", "scale", state.constants.scale / 4, -QUIET_LOSS))
    return changes


@dataclass(eq=False)
class Trial:
    state: EventState
    change: Change = Change("recipe", "", None)  # noqa: RUF009 (it is immutable)
    parent: "Trial | None" = None  # of which it is that change
    lows: list[float] = field(default_factory=list)  # the least loss so far, after each epoch
    is_done: bool = False

    def beats(self, other: "Trial") -> bool:
        """While either goes on, by the epochs that both have had."""
        ours, theirs = self.lows[:], other.lows[:]
        if not (self.is_done and other.is_done):
            ours, theirs = ours[: len(theirs)], theirs[: len(ours)]
        return bool(ours and ours[-1] < theirs[-1] - self.change.least_gain)

    @property
    def is_hopeless(self) -> bool:
        """Gains shrink so fast that all to come are seldom more than the last, as often again."""
        epochs, theirs = len(self.lows), self.parent.lows[:] if self.parent else []
        if epochs < 2 or not theirs:
            return False
        loss = self.lows[-1] + self.change.least_gain
        if self.change.shows_early and loss > theirs[:epochs][-1]:
            return True
        return bool(loss + epochs * np.diff(self.lows[-3:]).mean() > theirs[-1])


class Trials:
    def __init__(
        self,
        material: Material,
        learned: Examples,
        judged: Examples,
        team: Team,
        progress: bool | None,
    ) -> None:
        self._material, self._learned, self._judged = material, learned, judged
        self._team, self._progress = team, progress
        self._trials: list[Trial] = []
        self._lock, self._is_cancelled = threading.Lock(), threading.Event()

    def best(self) -> EventState:
        blank, changes = self._material.state, changes_for(self._material)
        waiting: list[Change | None] = [None, *changes]
        while waiting:
            first = len(self._trials)
            self._run_all(waiting)
            waiting = [
                trial.change
                for trial in self._trials[first:]
                if trial.parent and trial.beats(trial.parent) and self._is_open(trial.change)
            ]
        return replace(self._leader().state, settings=blank.settings)

    def _leader(self) -> Trial:
        leader, *others = self._trials
        for trial in others:
            leader = trial if trial.beats(leader) else leader
        return leader

    def _is_open(self, change: Change) -> bool:
        """Whether the leader has that setting as it was at first."""
        return bool(change.found_in(self._leader().state) == change.found_in(self._material.state))

    def _run_all(self, waiting: list[Change | None]) -> None:
        threads = self._material.state.settings.threads
        lanes = min(threads, len(waiting), SIDE_BY_SIDE if self._team.size == 1 else 1)

        def work(lane: int) -> None:
            while trial := self._next(waiting):
                self._run(trial, threads // lanes, False if lane else self._progress)

        if lanes == 1:  # MPI is for the calling thread
            work(0)
        else:
            run_threads(work, lanes, self._is_cancelled.set)

    def _next(self, waiting: list[Change | None]) -> Trial | None:
        with self._lock:
            self._free_losers()
            while waiting:
                change = waiting.pop(0)
                if change is None:
                    self._trials.append(Trial(self._material.state))
                elif self._is_open(change):
                    leader = self._leader()
                    self._trials.append(Trial(change.made_to(leader.state), change, leader))
                else:
                    continue
                return self._trials[-1]
            return None

    def _free_losers(self) -> None:
        """Up to the first trial that goes on, all but the leader have lost for good."""
        leader = None
        for trial in self._trials:
            if not trial.is_done:
                return
            loser, leader = (
                (leader, trial) if not leader or trial.beats(leader) else (trial, leader)
            )
            if loser:
                loser.state = replace(loser.state, weights=self._material.state.weights)

    def _run(self, trial: Trial, threads: int, progress: bool | None) -> None:
        """It stops when two epochs gain nothing, or when it cannot win."""
        like, lows, team = trial.state, trial.lows, self._team
        state = replace(
            like,
            settings=replace(like.settings, workers=threads),
            weights=self._material.first_weights(like.recipe),
            history=[],
            trained=False,
        )
        given, affordable = state.settings.epochs, MOST_EVENTS_READ // len(self._material.histories)
        most = given or min(max(affordable, 1), MOST_EPOCHS)
        schedule = Schedule(most, seed=[state.settings.seed], team_chunks=0)

        def judge(event: str) -> None:
            if event != "on_epoch_end":
                return
            lows.append(min([of_leader(team, mean_loss(state, self._judged)), *lows[-1:]]))
            is_flat = not given and len(lows) > 2 and lows[-1] > lows[-3] - LEAST_GAIN
            if is_flat or trial.is_hopeless:
                schedule.epochs = schedule.epoch

        job = _TrialJob(state, self._learned, schedule, team)
        job.is_cancelled = self._is_cancelled
        Run(state, job, schedule, progress, judge, team=team, logs_epochs=False).finish()
        state.recipe = replace(state.recipe, epochs=given or 1 + int(np.argmin(lows)))
        trial.state, trial.is_done = state, True
        if team.leads:
            constants = f"hours={state.constants.uses_hours}, scale={state.constants.scale:g}"
            logger.info(f"trial of {state.recipe}, {constants}: {lows[-1]:.3f}")


class _TrialJob(EventJob):
    is_cancelled: threading.Event  # by Ctrl-C, or by an error in the trial beside it

    def train_chunk(self, thread: int, turn: int, schedule: Schedule) -> Tally:
        if self.is_cancelled.is_set():
            raise CancelledError
        return super().train_chunk(thread, turn, schedule)
