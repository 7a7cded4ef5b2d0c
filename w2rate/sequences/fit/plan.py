"""Everything that the forward mode's hot loop reads, built once per run."""

import math

import numpy as np

from ...text.corpus import Corpus
from ...training.chunked.plan import ChunkPlan
from ...training.communicator import Team
from ...training.schedule import Schedule
from .. import recipe
from ..events import Events
from ..state import ForwardState
from ..weights import FIRST_WORD
from ._learn import Learner

MASKS = 4096  # a dropout mask is any run of one table of random numbers
# A trained model may find a new corpus this surprising without having diverged.
SURPRISED_LOSS = 20


class Plan(ChunkPlan):
    def __init__(
        self,
        state: ForwardState,
        corpus: Corpus,
        events: Events,
        schedule: Schedule,
        team: Team,
        dropout: float,
        tie: float,
    ) -> None:
        super().__init__(state, state.weights, corpus, team, schedule.team_chunks)
        settings, constants = state.settings, state.constants
        self.events, self._log_prior = events, state.log_prior
        self._excused_loss = SURPRISED_LOSS if state.trained else 0
        self._shape = settings.vector_size, constants.scale, tie, constants.repeat_reach
        self._pool = strata(self._log_prior * settings.ns_exponent, settings.negative)
        draws = np.random.default_rng(schedule.seed).random(MASKS + self.weights.targets.shape[1])
        self._dropout = ((draws >= dropout) / (1 - dropout)).astype(np.float32)

    def worker(self) -> "Worker":
        rates = recipe.rates(self.settings.alpha, self.settings.vector_size)
        tables = tuple(self.weights.tables().values())
        learner = Learner(self.stopped, tables, self._shape, rates, self._pool, self._dropout)
        return Worker(learner, self.events)

    def updates(self, table: str) -> np.ndarray:
        return np.ones(1) if table == "repeat" else np.exp(self._log_prior)

    def untrained_loss(self) -> float:
        return max(math.log(len(self._log_prior)), self._excused_loss)


class Worker:
    def __init__(self, learner: Learner, events: Events) -> None:
        self._learner, self._events = learner, events

    def run(self, start: int, stop: int, rate: float, seed: int) -> tuple[float, int, int]:
        tokens, scored = self._events.stretch(start, stop)
        words = np.count_nonzero(tokens[len(tokens) - len(scored) :] >= FIRST_WORD)
        loss = self._learner.run(tokens, scored, rate, seed)
        return loss, int(np.count_nonzero(scored)), int(words)


def strata(log_weights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut the tokens, heaviest first, into runs of about equal weight: their order, the runs'
    bounds, and each token's run. A heavy token is alone in its run, and so always in the pool."""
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
    return order, np.array(bounds, np.int32), runs
