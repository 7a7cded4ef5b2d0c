"""Everything that the forward mode's hot loop reads, built once per run."""

import math
from typing import NamedTuple

import numpy as np

from ...text.corpus import Corpus
from ...training.chunked.plan import ChunkPlan
from ...training.communicator import Team
from ...training.schedule import Schedule
from .. import recipe
from ..events import Events
from ..state import ForwardState
from ..weights import FIRST_WORD, UNKNOWN, Weights
from ._learn import Learner
from .rehearsal import Rehearsal

MASKS = 4096  # a dropout mask is any run of one table of random numbers
# A trained model may find a new corpus this surprising without having diverged.
SURPRISED_LOSS = 20


class Shape(NamedTuple):
    scale: float  # of a state, as targets see it
    tie: float  # a word's target is a vector of its own plus this much of its push
    repeat_reach: int
    grains: float  # to which a position's errors are rounded


class Pool(NamedTuple):
    """Stratum k is the tokens `order[bounds[k]:bounds[k + 1]]`."""

    order: np.ndarray
    bounds: np.ndarray
    strata: np.ndarray  # each token's


class Plan(ChunkPlan):
    def __init__(
        self,
        state: ForwardState,
        corpus: Corpus,
        events: Events,
        rehearsal: Rehearsal,
        schedule: Schedule,
        team: Team,
        dropout: float,
        tie: float,
    ) -> None:
        super().__init__(state, state.weights, corpus, team, schedule.team_chunks)
        settings, constants = state.settings, state.constants
        self.events, self.rehearsal, self._log_prior = events, rehearsal, state.log_prior
        self.is_single = state.is_single if state.is_single.any() else None
        self._excused_loss = SURPRISED_LOSS if state.trained else 0
        self._shape = Shape(constants.scale, tie, constants.repeat_reach, recipe.GRAINS)
        self._pool = strata(self._log_prior * settings.ns_exponent, settings.negative)
        draws = np.random.default_rng(schedule.seed).random(MASKS + self.weights.targets.shape[1])
        self._dropout = ((draws >= dropout) / (1 - dropout)).astype(np.float32)

    def worker(self) -> "Worker":
        return Worker(self, recipe.rates(self.settings.alpha, self.settings.vector_size))

    def learner(self, weights: Weights, rates: recipe.Rates) -> Learner:
        return Learner(self.stopped, weights, self._shape, rates, self._pool, self._dropout)

    def updates(self, table: str) -> np.ndarray:
        return np.ones(1) if table == "repeat" else np.exp(self._log_prior)

    def untrained_loss(self) -> float:
        return max(math.log(len(self._log_prior)), self._excused_loss)


class Worker:
    def __init__(self, plan: Plan, rates: recipe.Rates) -> None:
        self._events, self._is_single, self._rehearsal = plan.events, plan.is_single, plan.rehearsal
        self._stopped = plan.stopped
        self._learner, self._rehearser = plan.learner(plan.weights, rates), None
        if plan.rehearsal.is_needed:
            of_targets = recipe.Rates(keep=0, push=0, target=rates.target, repeat=0)
            self._rehearser = plan.learner(plan.rehearsal.weights, of_targets)

    def run(self, start: int, stop: int, rate: float, seed: int) -> tuple[float, int, int]:
        events = self._events
        if events.is_released:
            self.catch_up(start, stop, rate, seed)
        if self._rehearser:
            self._rehearser.run(*self._rehearsal.stretch(stop - start, seed + 1), rate, seed + 1)
        tokens, scored = events.stretch(start, stop)
        words = np.count_nonzero(tokens[len(tokens) - len(scored) :] >= FIRST_WORD)
        if self._is_single is not None:
            _hide_some(tokens, self._is_single[tokens], seed)
        loss = self._learner.run(tokens, scored, rate, seed)
        if self._stopped[0]:  # the loss may be of only some of the samples
            return 0.0, 0, int(words)
        return loss, int(np.count_nonzero(scored)), int(words)

    def catch_up(self, start: int, stop: int, rate: float, seed: int) -> None:
        """Learn the released probes among these events."""
        events = self._events
        for number, span in enumerate(events.probe_runs(start, stop)):
            self._learner.run(*events.stretch(*span), rate * recipe.CATCH_UP, seed + 2 + number)


def _hide_some(tokens: np.ndarray, is_single: np.ndarray, seed: int) -> None:
    """Make some of the tokens that occur only once unknown. One between two others of its kind
    stays, or those would learn to skip a step."""
    is_single[1:-1] &= ~(is_single[:-2] & is_single[2:])
    if len(places := np.flatnonzero(is_single)):
        draws = np.random.default_rng(seed).random(len(places))
        tokens[places[draws < recipe.UNKNOWN_CHANCE]] = UNKNOWN


def strata(log_weights: np.ndarray, count: int) -> Pool:
    """Cut the tokens, heaviest first, into runs of about equal weight. A heavy token is alone in
    its run, and so always in the pool."""
    order = np.argsort(-log_weights, kind="stable").astype(np.int32)
    totals = np.append(0, np.cumsum(np.exp(log_weights[order] - log_weights.max())))
    bounds = [0]
    for left in range(min(count, len(order)), 1, -1):
        goal = totals[bounds[-1]] + (totals[-1] - totals[bounds[-1]]) / left
        bounds.append(
            min(max(int(totals.searchsorted(goal)), bounds[-1] + 1), len(order) - left + 1)
        )
    bounds.append(len(order))
    runs = np.empty_like(order)
    runs[order] = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    return Pool(order, np.array(bounds, np.int32), runs)
